// Downloads an embedding as it is shown, with its title, axis names and legend, as PNG.
import { downloadBlob, formatCount } from "dom";
import { listVisibleClasses } from "legend";
import { drawPanel, REFERENCE_COLOR, UNSELECTED_COLOR } from "painting";
import { panels } from "panels";
import { data } from "payload";
import { state } from "state";

// The layout in CSS pixels. The image has PIXEL_RATIO times as many: 8 inches at 300 dpi.
const PIXEL_RATIO = 3;
const PLOT = { left: 40, top: 62, width: 600, height: 600 };
const LEGEND_LEFT = PLOT.left + PLOT.width + 18;
const LINE_HEIGHT = 20;
const LEGEND_ROWS = PLOT.height / LINE_HEIGHT - 1;
const MAX_TEXT_WIDTH = 260; // Of a legend entry; a longer one is condensed.
const COLORBAR_ROWS = 9;

function setFont(context, size, weight = 400, fillStyle = "#222") {
  return Object.assign(context, { font: `${weight} ${size}px system-ui, sans-serif`, fillStyle });
}

/** List the lines of the legend. Those beside a color bar have no color. */
function listLegendLines() {
  const { coloring, selectedRows, referenceRows } = state;
  const { column, colors, markers, grayStyle, hasGray } = coloring;
  const toLine = ({ name, style }) => ({ name, color: colors[style], marker: markers[style] });
  const lines = listVisibleClasses().map(toLine);
  if (column?.scaleLabels) {
    const [low, high] = column.scaleLabels;
    lines.push(...[high, ...Array(COLORBAR_ROWS - 2).fill(""), low].map((name) => ({ name })));
    if (hasGray) lines.push(toLine({ name: "no value", style: grayStyle }));
  }
  const marker = markers[grayStyle];
  if (referenceRows) lines.push({ name: "first selection", color: REFERENCE_COLOR, marker });
  if (selectedRows?.length) lines.push({ name: "not selected", color: UNSELECTED_COLOR, marker });
  return lines;
}

function drawLegend(context, lines, columnWidth) {
  const { column, colors } = state.coloring;
  setFont(context, 14, 600).fillText(column?.name ?? "", LEGEND_LEFT, PLOT.top + 8, MAX_TEXT_WIDTH);
  const top = PLOT.top + LINE_HEIGHT;
  lines.forEach(({ name, color, marker }, i) => {
    const x = LEGEND_LEFT + Math.floor(i / LEGEND_ROWS) * columnWidth;
    const y = top + ((i % LEGEND_ROWS) + 0.5) * LINE_HEIGHT;
    setFont(context, 14).fillText(name, x + 20, y, MAX_TEXT_WIDTH);
    if (!color) return;
    const path = new Path2D();
    path.addPath(new Path2D(data.markers[marker]), new DOMMatrix([10, 0, 0, 10, x + 7, y]));
    Object.assign(context, { fillStyle: color }).fill(path);
  });
  if (!column?.scaleLabels) return;
  const height = COLORBAR_ROWS * LINE_HEIGHT - 8;
  const gradient = context.createLinearGradient(0, top + height, 0, top);
  colors.slice(0, -1).forEach((color, i) => gradient.addColorStop(i / (colors.length - 2), color));
  Object.assign(context, { fillStyle: gradient }).fillRect(LEGEND_LEFT, top + 4, 14, height);
}

function drawLabels(context, panel, width) {
  const hiddenCount = data.rowCount - state.visibleRows.length;
  const caption = [panel.caption, hiddenCount && `${formatCount(hiddenCount)} rows hidden`];
  const [bottom, textWidth] = [PLOT.top + PLOT.height, width - PLOT.left - 10];
  setFont(context, 18, 600).fillText(panel.title, PLOT.left, 22, textWidth);
  setFont(context, 13, 400, "#666");
  context.fillText(caption.filter(Boolean).join("; "), PLOT.left, 45, textWidth);
  context.fillText(panel.footnote, PLOT.left, bottom + 44, textWidth);
  const [xName, yName = ""] = panel.axes.map(({ name }) => name);
  setFont(context, 14).textAlign = "center";
  context.fillText(xName, PLOT.left + PLOT.width / 2, bottom + 18);
  context.rotate(-Math.PI / 2);
  context.fillText(yName, -PLOT.top - PLOT.height / 2, PLOT.left - 16);
}

async function exportPanel(panel) {
  const lines = listLegendLines();
  const plot = new OffscreenCanvas(1, 1);
  const ruler = setFont(plot.getContext("2d"), 14, 600);
  const texts = [state.coloring.column?.name ?? "", ...lines.map(({ name }) => name)];
  const textWidths = texts.map((text) => Math.min(MAX_TEXT_WIDTH, ruler.measureText(text).width));
  const columnWidth = Math.max(...textWidths) + 32;
  const width = Math.ceil(LEGEND_LEFT + Math.ceil(lines.length / LEGEND_ROWS) * columnWidth);
  const height = PLOT.top + PLOT.height + (panel.footnote ? 62 : 40);
  drawPanel(panel, plot, PLOT.width, PLOT.height, PIXEL_RATIO);

  const canvas = new OffscreenCanvas(width * PIXEL_RATIO, height * PIXEL_RATIO);
  const context = canvas.getContext("2d");
  context.scale(PIXEL_RATIO, PIXEL_RATIO);
  Object.assign(context, { fillStyle: "#fff", strokeStyle: "#bbb", textBaseline: "middle" });
  context.fillRect(0, 0, width, height);
  context.drawImage(plot, PLOT.left, PLOT.top, PLOT.width, PLOT.height);
  context.strokeRect(PLOT.left, PLOT.top, PLOT.width, PLOT.height);
  drawLegend(context, lines, columnWidth);
  drawLabels(context, panel, width);
  downloadBlob(await canvas.convertToBlob(), `${panel.name.replace(/[^\p{L}\p{N}]+/gu, "_")}.png`);
}

for (const panel of panels) {
  panel.card.querySelector(".export-png").onclick = () => exportPanel(panel);
}
