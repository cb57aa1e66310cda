// The choice of the coloring, and its legend, whose classes can be selected and merged.
import { buildColoring, getStyles, mergeClasses } from "coloring";
import { createButton, createElement, createSvgElement, getElement } from "dom";
import { allRows, data, filterRows } from "payload";
import { revealRows, selectRows, state, updateState, watchState } from "state";

const GROUP_NAMES = {
  label: "Labels",
  prediction: "Predictions",
  quality: "Quality of each row",
  metadata: "Other columns",
  feature: "Features",
};

const setColoring = (coloring) => updateState({ coloring, selectedStyles: new Set() });
export const colorByColumn = (column) => setColoring(buildColoring(column));

function createSwatch(style) {
  const { colors, markers } = state.coloring;
  const path = createSvgElement("path", { d: data.markers[markers[style]], fill: colors[style] });
  return createSvgElement("svg", { viewBox: "-0.7 -0.7 1.4 1.4" }, path);
}

/** Return the legend entries that have a visible row. */
export function listVisibleClasses() {
  const { coloring, visibleRows } = state;
  const styles = getStyles(coloring);
  const isVisible = new Uint8Array(coloring.colors.length);
  for (let i = 0; i < visibleRows.length; i++) isVisible[styles[visibleRows[i]]] = 1;
  return coloring.classes.filter(({ style }) => isVisible[style]);
}

/** Add a class to the selection or remove it. A hidden class is shown again. */
function toggleClass(style, isHidden) {
  const styles = getStyles(state.coloring);
  const selectedStyles = state.selectedStyles.symmetricDifference(new Set([style]));
  const isSelected = (row) => selectedStyles.has(styles[row]);
  if (isHidden) revealRows(filterRows(allRows, isSelected), { selectedStyles });
  else selectRows(selectedStyles.size ? isSelected : null, { selectedStyles });
}

function createColorbar({ column, colors, grayStyle, hasGray }) {
  const colorbar = createElement("span", { className: "colorbar" });
  colorbar.style.background = `linear-gradient(to right, ${colors.slice(0, -1)})`;
  const [minLabel, maxLabel] = column.scaleLabels;
  const entries = [[minLabel, colorbar, maxLabel]];
  if (hasGray) entries.push([createSwatch(grayStyle), "no value"]);
  return entries.map((children) => createElement("span", {}, ...children));
}

function showLegend() {
  const { coloring } = state;
  const visibleClasses = new Set(listVisibleClasses());
  const buttons = coloring.classes.map((entry) => {
    const isHidden = !visibleClasses.has(entry);
    const { name, style } = entry;
    const button = createButton(() => toggleClass(style, isHidden), createSwatch(style), name);
    return Object.assign(button, { value: style, className: isHidden ? "hidden-class" : "" });
  });
  const entries = coloring.column?.scaleLabels ? createColorbar(coloring) : buttons;
  getElement("legend").replaceChildren(...entries);
  getElement("coloring").value = data.columns.indexOf(coloring.column);
  getElement("unmerge").hidden = !coloring.isMerged;
}

function showSelectedClasses() {
  for (const button of getElement("legend").querySelectorAll("button")) {
    button.ariaPressed = state.selectedStyles.has(Number(button.value));
  }
  getElement("merge").hidden = state.selectedStyles.size < 2;
}

const optionsByRole = Object.groupBy(
  data.columns.map(({ name }, index) => new Option(name, index)),
  (_, index) => data.columns[index].role,
);
getElement("coloring").append(
  new Option("nothing", -1),
  ...Object.entries(optionsByRole).map(([role, options]) =>
    createElement("optgroup", { label: GROUP_NAMES[role] }, ...options),
  ),
);
getElement("coloring").onchange = ({ target }) => colorByColumn(data.columns[target.value]);
getElement("merge").onclick = () =>
  selectRows(null, { coloring: mergeClasses(state.coloring, state.selectedStyles) });
getElement("unmerge").onclick = () => colorByColumn(state.coloring.column);
watchState(["coloring", "visibleRows"], showLegend);
watchState(["coloring", "visibleRows", "selectedStyles"], showSelectedClasses);
