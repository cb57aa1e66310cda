// Decodes the data that payload.py wrote: JSON that refers to typed arrays in one buffer.

async function decompressElement(id) {
  const bytes = Uint8Array.fromBase64(document.getElementById(id).textContent);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate")));
}

const buffer = await (await decompressElement("arrays")).arrayBuffer();

export const data = JSON.parse(await (await decompressElement("data")).text(), (_, value) =>
  value?.arrayType ? new globalThis[value.arrayType](buffer, value.offset, value.length) : value,
);

/** Shuffle the row indices with a fixed seed. */
function shuffleRows(rowCount) {
  const rows = new Int32Array(rowCount);
  for (let i = 0, seed = 1; i < rowCount; i++) {
    seed = (seed * 48271) % 2147483647; // The MINSTD generator.
    const j = seed % (i + 1);
    rows[i] = rows[j];
    rows[j] = i;
  }
  return rows;
}

/** All rows in drawing order, which is random so that no class hides another. */
export const allRows = shuffleRows(data.rowCount);
export const labelColumn = data.columns.find(({ role }) => role === "label");

/** Return the ID of a row, or without IDs its number from 1. */
export const getRowId = (row) => (data.ids ? data.ids[row] : String(row + 1));
export const formatRowName = (row) => (data.ids ? data.ids[row] : `row ${row + 1}`);

/** Return a column's numbers. A quality column has one array for each embedding. */
export const getValues = (column, panelIndex = 0) => column.values[panelIndex] ?? column.values[0];

/** Return the text or number in a row of a column, or null if it is missing. */
export function getCell(column, row, panelIndex) {
  if (column.levels) return column.levels[column.codes[row]] ?? null;
  const value = getValues(column, panelIndex)[row];
  return Number.isNaN(value) ? null : value;
}

/** Like TypedArray.filter, which is several times slower because it collects a generic list. */
export function filterRows(rows, predicate) {
  const matches = new Int32Array(rows.length);
  let count = 0;
  for (let i = 0; i < rows.length; i++) if (predicate(rows[i])) matches[count++] = rows[i];
  return matches.subarray(0, count);
}

/** Build a mask over all rows that is 1 at these rows. */
export function buildMask(rows) {
  const mask = new Uint8Array(data.rowCount);
  for (let i = 0; i < rows.length; i++) mask[rows[i]] = 1;
  return mask;
}
