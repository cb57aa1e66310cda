// Lists the features that distinguish the selection from the other rows, or from the reference.
import { createButton, createElement, createSvgElement, getElement } from "dom";
import { formatCount, formatNumber, formatShare } from "dom";
import { colorByColumn } from "legend";
import { buildMask, data, filterRows, labelColumn } from "payload";
import { state, watchState } from "state";
import { computeHistogram, computeShares, contrastGroups } from "statistics";

const BIN_COUNT = 24;
const PAGE_SIZE = 8; // Features that are listed at once.
const LISTED_CLASS_COUNT = 4;
const GROUP_CLASSES = ["selected-group", "other-group"];

const features = data.columns.filter(({ role }) => role === "feature");
const orderedRows = new Int32Array(data.rowCount).map((_, row) => row);

/** Return the two groups in row order, in which columns are read several times faster. */
function listGroups() {
  const isSelected = buildMask(state.selectedRows);
  const isOther = state.referenceRows ? buildMask(state.referenceRows) : isSelected.map((v) => !v);
  return [isSelected, isOther].map((mask) => filterRows(orderedRows, (row) => mask[row]));
}

/** Draw one SVG path for each group, in a box of unit width and height. */
function createChart(outlines) {
  const paths = outlines.map((d, i) => createSvgElement("path", { d, class: GROUP_CLASSES[i] }));
  const attributes = { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": true };
  return createSvgElement("svg", attributes, ...paths.reverse());
}

function describeNumbers({ column, means }, groups) {
  const histograms = groups.map((rows) => [...computeHistogram(column, rows, BIN_COUNT)]);
  const peak = Math.max(...histograms.flat()) || 1;
  const formatStep = (share, bin) => `V${1 - share / peak}H${(bin + 1) / BIN_COUNT}`;
  const formatMean = (mean) => (Number.isNaN(mean) ? "none" : formatNumber(mean, column.deviation));
  const [first, second] = means.map(formatMean);
  return {
    name: column.name,
    chart: createChart(histograms.map((shares) => `M0 1${shares.map(formatStep).join("")}V1Z`)),
    captions: [column.scaleLabels[0], `mean ${first} vs ${second}`, column.scaleLabels[1]],
  };
}

function describeLevel({ column, level, shares }) {
  return {
    name: `${column.name} = ${column.levels[level]}`,
    chart: createChart(shares.map((share, i) => `M0 ${0.1 + i / 2}H${share}v0.4H0Z`)),
    captions: ["0%", shares.map(formatShare).join(" vs "), "100%"],
  };
}

function createItem(contrast, groups) {
  const { column, effect } = contrast;
  const describe = column.levels ? describeLevel : describeNumbers;
  const { name, chart, captions } = describe(contrast, groups);
  const button = createButton(() => colorByColumn(column), name);
  const effectText = `${effect < 0 ? "−" : "+"}${Math.abs(effect).toFixed(2)} SD`;
  const heading = [button, createElement("data", { value: effect }, effectText)];
  const footer = captions.map((caption) => createElement("span", {}, caption));
  const createLine = (children) => createElement("div", {}, ...children);
  return createElement("li", {}, createLine(heading), chart, createLine(footer));
}

function formatComposition(rows) {
  const classes = [...computeShares(labelColumn, rows).entries()]
    .filter(([, share]) => share > 0)
    .sort(([, a], [, b]) => b - a)
    .map(([level, share]) => `${labelColumn.levels[level]} ${formatShare(share)}`);
  const ellipsis = classes.length > LISTED_CLASS_COUNT ? ", …" : "";
  const list = classes.slice(0, LISTED_CLASS_COUNT).join(", ") || "none";
  return `${labelColumn.name}: ${list}${ellipsis}`;
}

function showExplanation() {
  const list = getElement("contrasts");
  list.replaceChildren();
  if (!state.selectedRows?.length) return;
  const groups = listGroups();
  const otherCount = groups[1].length;
  getElement("composition").textContent = labelColumn?.levels ? formatComposition(groups[0]) : "";
  getElement("explanation").hidden = !features.length || !otherCount;
  getElement("other-group").textContent = state.referenceRows
    ? `the first selection (${formatCount(otherCount)} rows)`
    : `the other ${formatCount(otherCount)} rows`;
  const contrasts = otherCount ? contrastGroups(features, groups) : [];
  const appendPage = () => {
    list.append(...contrasts.splice(0, PAGE_SIZE).map((contrast) => createItem(contrast, groups)));
    getElement("more-features").hidden = !contrasts.length;
  };
  getElement("more-features").onclick = appendPage;
  appendPage();
}

watchState(["selectedRows"], showExplanation);
