// Downloads the selected rows as CSV.
import { downloadBlob, getElement } from "dom";
import { data, getCell, getRowId, getValues } from "payload";
import { quoteText } from "search";
import { state } from "state";

const BLOCK_ROWS = 10_000; // The whole file can exceed the maximum length of a string.
const BYTE_ORDER_MARK = "\ufeff"; // Without it, Excel does not read UTF-8.
// The texts that a spreadsheet would evaluate, as drkit.tables.formula_escaping decides.
const formulas = new Set(data.formulas);

function formatText(text) {
  const escaped = formulas.has(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(escaped) ? quoteText(escaped) : escaped;
}

/** Return the function from a row to its text in this column. */
function createFormatter(column, panelIndex) {
  const isFloat32 = !column.levels && getValues(column, panelIndex) instanceof Float32Array;
  return (row) => {
    const cell = getCell(column, row, panelIndex);
    if (typeof cell !== "number") return formatText(cell ?? "");
    return isFloat32 && !Number.isInteger(cell) ? Number(cell.toPrecision(7)) : cell;
  };
}

function exportSelection() {
  const axes = data.embeddings.flatMap((embedding) => embedding.axes);
  const [features, others] = [true, false].map((isFeature) =>
    data.columns.filter(({ role }) => (role === "feature") === isFeature),
  );
  const columns = [...others, ...axes, ...features];
  const header = [data.idName, ...columns.flatMap(({ csvNames }) => csvNames)].map(formatText);
  const formatters = [
    (row) => formatText(getRowId(row)),
    ...columns.flatMap((column) => column.csvNames.map((_, i) => createFormatter(column, i))),
  ];
  const formatLine = (row) => `${formatters.map((format) => format(row)).join(",")}\r\n`;
  const rows = state.selectedRows.toSorted();
  const parts = [BYTE_ORDER_MARK, `${header.join(",")}\r\n`];
  for (let start = 0; start < rows.length; start += BLOCK_ROWS) {
    parts.push(Array.from(rows.subarray(start, start + BLOCK_ROWS), formatLine).join(""));
  }
  downloadBlob(new Blob(parts, { type: "text/csv" }), "selection.csv");
}

getElement("export-csv").onclick = exportSelection;
