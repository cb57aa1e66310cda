// Finds rows by ID: one ID, a list of them, or else a part of one.
import { getElement } from "dom";
import { data, getRowId } from "payload";
import { revealRows, selectRows, state, watchState } from "state";

const MAX_LISTED_TERMS = 5;
let rowKeys = null;

/** Remove the differences that a search ignores: case, surrounding spaces and leading zeros. */
const normalizeId = (id) => id.trim().toLowerCase().replace(/^0+(?=\d+$)/, "");

export const quoteText = (text) => `"${text.replaceAll('"', '""')}"`;

/** Join IDs to a list that parseIdList splits again. */
export const formatIdList = (ids) =>
  ids.map((id) => (/[",;\t\r\n]/.test(id) ? quoteText(id) : id)).join(", ");

function parseIdList(text) {
  const matches = text.matchAll(/"((?:[^"]|"")*)"|[^,;\s][^,;\t\r\n]*/g);
  return [...matches].map(([term, quoted]) => (quoted?.replaceAll('""', '"') ?? term).trim());
}

/** Return the matching rows, and the terms that match none. */
function searchRows(query) {
  rowKeys ??= Array.from({ length: data.rowCount }, (_, row) => normalizeId(getRowId(row)));
  const splitWords = (term) => term.split(/\s+/);
  const terms = parseIdList(query);
  const candidates = [query, ...terms, ...terms.flatMap(splitWords)];
  const rowsByKey = new Map(candidates.map((term) => [normalizeId(term), []]));
  rowKeys.forEach((key, row) => rowsByKey.get(key)?.push(row));
  const findRows = (term) => {
    const rows = rowsByKey.get(normalizeId(term));
    const exactRows = rows.filter((row) => getRowId(row).trim() === term);
    return exactRows.length ? exactRows : rows;
  };
  const hasRows = (term) => findRows(term).length > 0;
  // Commas and spaces separate IDs only where they are not part of one.
  const resolveTerm = (term) =>
    !hasRows(term) && splitWords(term).some(hasRows) ? splitWords(term) : [term];
  const ids = hasRows(query) ? [query] : terms.flatMap(resolveTerm);
  const unmatched = ids.filter((id) => !hasRows(id));
  if (terms.length === 1 && unmatched.length) {
    const part = query.toLowerCase();
    const rows = [...rowKeys.keys()].filter((row) => getRowId(row).toLowerCase().includes(part));
    if (rows.length) return { rows, unmatched: [] };
  }
  return { rows: ids.flatMap(findRows), unmatched };
}

const input = getElement("find");
input.oninput = () => {
  const query = input.value;
  const text = (data.ids ? query : query.replace(/row/gi, "")).trim();
  const { rows, unmatched } = text ? searchRows(text) : { unmatched: [] };
  if (rows) revealRows(rows, { query });
  else selectRows(null, { query });
  const ellipsis = unmatched.length > MAX_LISTED_TERMS ? `, … (${unmatched.length} IDs)` : "";
  const list = formatIdList(unmatched.slice(0, MAX_LISTED_TERMS));
  getElement("unmatched").textContent = list && `Not found: ${list}${ellipsis}`;
};
watchState(["query"], () => {
  if (input.value !== state.query) input.value = state.query;
  getElement("unmatched").textContent = "";
});
