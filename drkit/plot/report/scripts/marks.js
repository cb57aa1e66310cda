// The hovered row, and the pinned row with its nearest neighbors, in every panel.
import { createButton, createElement, createSvgElement, formatNumber, getElement } from "dom";
import { createProjection, panels } from "panels";
import { data, formatRowName, getCell, labelColumn } from "payload";
import { revealRows, state, updateState, watchState } from "state";

let hoveredRow = null;

function getNeighbors(row) {
  const count = data.neighbors.length / data.rowCount;
  return [...data.neighbors.subarray(row * count, (row + 1) * count)];
}

function formatCell(column, row, panelIndex) {
  const cell = getCell(column, row, panelIndex);
  return typeof cell === "number" ? formatNumber(cell, column.deviation / 10) : (cell ?? "none");
}

/** Format "name: value" for each distinct column. */
function formatCells(columns, row, panelIndex) {
  return [...new Set(columns.filter(Boolean))].map(
    (column) => `${column.name}: ${formatCell(column, row, panelIndex)}`,
  );
}

export function drawMarks(panel) {
  const { getX, getY } = createProjection(panel);
  const createRing = (row, name, r) =>
    createSvgElement("circle", { class: name, cx: getX(row), cy: getY(row), r });
  const marks = hoveredRow === null ? [] : [createRing(hoveredRow, "hovered", 7)];
  const { pinnedRow } = state;
  if (pinnedRow !== null) {
    const start = { x1: getX(pinnedRow), y1: getY(pinnedRow) };
    for (const row of getNeighbors(pinnedRow)) {
      const line = createSvgElement("line", { ...start, x2: getX(row), y2: getY(row) });
      marks.push(line, createRing(row, "neighbor", 4));
    }
    marks.push(createRing(pinnedRow, "pinned", 8));
  }
  panel.overlay.querySelector("g").replaceChildren(...marks);
}

/** Mark a row, or none, and describe it next to the pointer. */
export function showHover(row, panel, event) {
  const tooltip = getElement("tooltip");
  tooltip.hidden = row === null;
  if (row !== hoveredRow) {
    hoveredRow = row;
    panels.forEach(drawMarks);
  }
  if (row === null) return;
  const cells = formatCells([labelColumn, state.coloring.column], row, panel.index);
  tooltip.textContent = [formatRowName(row), ...cells].join("\n");
  const left = Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20);
  const top = Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 4);
  Object.assign(tooltip.style, { left: `${left}px`, top: `${top}px` });
}

function createNeighborItem(row) {
  const button = createButton(() => updateState({ pinnedRow: row }), formatRowName(row));
  const label = labelColumn ? ` ${formatCell(labelColumn, row)}` : "";
  return createElement("li", {}, button, label);
}

function showPinnedRow() {
  const { pinnedRow, coloring } = state;
  getElement("pinned").hidden = pinnedRow === null;
  panels.forEach(drawMarks);
  if (pinnedRow === null) return;
  const metadata = data.columns.filter(({ role }) => role === "metadata");
  const isPerPanel = coloring.styles.length > 1;
  const cells = formatCells([labelColumn, !isPerPanel && coloring.column, ...metadata], pinnedRow);
  getElement("pinned-name").textContent = formatRowName(pinnedRow);
  getElement("pinned-cells").textContent = cells.join("\n");
  getElement("neighbors").replaceChildren(...getNeighbors(pinnedRow).map(createNeighborItem));
}

getElement("unpin").onclick = () => updateState({ pinnedRow: null });
getElement("select-neighbors").onclick = () =>
  revealRows([state.pinnedRow, ...getNeighbors(state.pinnedRow)]);
watchState(["pinnedRow", "coloring"], showPinnedRow);
for (const panel of panels) new ResizeObserver(() => drawMarks(panel)).observe(panel.frame);
