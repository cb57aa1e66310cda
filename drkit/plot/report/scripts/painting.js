// Paints the points pixel by pixel. As SVG, a million points stall a browser, and WebGL allows
// only a few contexts per page and is missing on many remote desktops.
import { getStyles } from "coloring";
import { drawDensities } from "densities";
import { getElement } from "dom";
import { createProjection, panels } from "panels";
import { data, filterRows } from "payload";
import { state, watchState } from "state";

export const UNSELECTED_COLOR = "#dedede";
export const REFERENCE_COLOR = "#555555";
const SELECTED_GRAY = "#8c8c8c"; // For a selected row without a value.

const parseColor = (hex) => [1, 3, 5].map((i) => parseInt(hex.slice(i, i + 2), 16));

/** Rasterize a marker to the offsets and the coverage of its pixels. */
function rasterizeMarker(path, size) {
  const radius = Math.ceil(size * 0.75);
  const side = 2 * radius + 1;
  const context = new OffscreenCanvas(side, side).getContext("2d", { willReadFrequently: true });
  context.setTransform(size, 0, 0, size, side / 2, side / 2);
  context.fill(new Path2D(path));
  const pixels = context.getImageData(0, 0, side, side).data;
  const offsets = [];
  const coverages = [];
  for (let i = 0; i < side * side; i++) {
    const coverage = pixels[4 * i + 3] / 255;
    if (coverage < 0.05) continue;
    offsets.push((i % side) - radius, Math.floor(i / side) - radius);
    coverages.push(coverage);
  }
  return { offsets: Int32Array.from(offsets), coverages: Float32Array.from(coverages) };
}

function paintRows(panel, image, rows, size, opacity, color) {
  const { width, height, data: pixels } = image;
  const { getX, getY } = createProjection(panel, width, height);
  const { colors, markers } = state.coloring;
  const spriteByMarker = new Map(
    [...new Set(markers)].map((marker) => [marker, rasterizeMarker(data.markers[marker], size)]),
  );
  const sprites = markers.map((marker) => spriteByMarker.get(marker));
  const rgbs = colors.map((styleColor) => parseColor(color ?? styleColor));
  const styles = getStyles(state.coloring, panel.index);
  for (let r = 0; r < rows.length; r++) {
    const row = rows[r];
    const x = Math.floor(getX(row));
    const y = Math.floor(getY(row));
    const rgb = rgbs[styles[row]];
    const { offsets, coverages } = sprites[styles[row]];
    for (let i = 0; i < coverages.length; i++) {
      const column = x + offsets[2 * i];
      const scanline = y + offsets[2 * i + 1];
      if (column < 0 || column >= width || scanline < 0 || scanline >= height) continue;
      const offset = 4 * (scanline * width + column);
      const alpha = coverages[i] * opacity;
      for (let c = 0; c < 3; c++) pixels[offset + c] += (rgb[c] - pixels[offset + c]) * alpha;
    }
  }
}

/** Draw a panel on a canvas of this size in CSS pixels, with pixelRatio pixels for each. */
export function drawPanel(panel, canvas, width, height, pixelRatio) {
  const image = new ImageData(Math.round(width * pixelRatio), Math.round(height * pixelRatio));
  image.data.fill(255);
  const { coloring, visibleRows, selectedRows, referenceRows } = state;
  const [fullWidth, viewWidth] = [panel.fullView, panel.view].map(([[low, high]]) => high - low);
  // The default diameter suits a frame of 300 pixels, and grows with the frame and with the zoom.
  const enlargement = Math.sqrt(Math.max(1, ((width / 300) * fullWidth) / viewWidth));
  const defaultSize = Math.min(7, Math.max(1.5, 1.2 * data.diameter * enlargement));
  const styles = getStyles(coloring, panel.index);
  const paint = (rows, size, ...style) =>
    paintRows(panel, image, rows, size * pixelRatio, ...style);
  const paintGrayFirst = (rows, size, opacity, gray) => {
    const isGray = (row) => styles[row] === coloring.grayStyle;
    if (coloring.hasGray) paint(filterRows(rows, isGray), size, opacity, gray);
    paint(coloring.hasGray ? filterRows(rows, (row) => !isGray(row)) : rows, size, opacity);
  };
  // A small selection gets larger points, so that it is visible among thousands of rows.
  const computeSize = ({ length }) => Math.max(defaultSize, Math.min(8, 20 * length ** -0.28));
  if (selectedRows?.length || referenceRows) {
    paint(visibleRows, defaultSize, data.opacity, UNSELECTED_COLOR);
    if (referenceRows) paint(referenceRows, computeSize(referenceRows), 1, REFERENCE_COLOR);
    if (selectedRows) paintGrayFirst(selectedRows, computeSize(selectedRows), 1, SELECTED_GRAY);
  } else {
    paintGrayFirst(visibleRows, defaultSize, data.opacity);
  }
  Object.assign(canvas, { width: image.width, height: image.height });
  const context = canvas.getContext("2d");
  context.putImageData(image, 0, 0);
  context.scale(pixelRatio, pixelRatio);
  if (panel.hasOneAxis) drawDensities(panel, context, width, height);
}

// Panels are painted one per task, visible ones first, so that the page stays responsive.
const stalePanels = new Set();

export function scheduleRepaint(changedPanels) {
  if (!stalePanels.size) setTimeout(paintNextPanel);
  for (const panel of changedPanels) stalePanels.add(panel);
  getElement("embeddings").ariaBusy = true;
}

function paintNextPanel() {
  const isOnScreen = ({ frame }) => {
    const box = frame.getBoundingClientRect();
    return box.bottom > 0 && box.top < innerHeight;
  };
  const panel = [...stalePanels].find(isOnScreen) ?? [...stalePanels][0];
  stalePanels.delete(panel);
  if (stalePanels.size) setTimeout(paintNextPanel);
  const { clientWidth: width, clientHeight: height } = panel.frame;
  if (width && height) drawPanel(panel, panel.canvas, width, height, devicePixelRatio);
  getElement("embeddings").ariaBusy = stalePanels.size > 0;
}

watchState(["coloring", "visibleRows", "selectedRows"], () => scheduleRepaint(panels));
for (const panel of panels) new ResizeObserver(() => scheduleRepaint([panel])).observe(panel.frame);
