// Draws the named density of each class above the points of a one-axis embedding.
import { getStyles } from "coloring";
import { createProjection, STRIP_HEIGHT } from "panels";
import { state } from "state";

const BIN_COUNT = 160;
const LINE_HEIGHT = 15; // Of a class name, in pixels.

/** Smooth a histogram by a Gaussian of Silverman's bandwidth, and scale it to unit area. */
function estimateDensity(counts) {
  const sumOver = (getWeight) =>
    counts.reduce((sum, count, bin) => sum + count * getWeight(bin), 0);
  const total = sumOver(() => 1);
  const mean = sumOver((bin) => bin) / total;
  const deviation = Math.sqrt(sumOver((bin) => (bin - mean) ** 2) / total);
  const bandwidth = Math.max(1.5, 0.9 * deviation * total ** -0.2);
  const computeKernel = (distance) => Math.exp(-0.5 * (distance / bandwidth) ** 2) / bandwidth;
  return counts.map((_, center) => sumOver((bin) => computeKernel(bin - center)) / total);
}

function computeCurves(panel, width, height) {
  const { classes, colors } = state.coloring;
  const { getX } = createProjection(panel, width, height);
  const styles = getStyles(state.coloring, panel.index);
  const histograms = colors.map(() => new Float64Array(BIN_COUNT));
  for (const row of state.visibleRows) {
    const bin = Math.floor((getX(row) / width) * BIN_COUNT);
    if (bin >= 0 && bin < BIN_COUNT) histograms[classes.length ? styles[row] : 0][bin]++;
  }
  return (classes.length ? classes : [{ name: "", style: 0 }])
    .filter(({ style }) => histograms[style].some(Boolean))
    .map(({ name, style }) => ({
      name,
      color: classes.length ? colors[style] : "#777777",
      density: estimateDensity(histograms[style]),
    }));
}

export function drawDensities(panel, context, width, height) {
  const curves = computeCurves(panel, width, height);
  const baseline = (1 - STRIP_HEIGHT) * height;
  const peaks = curves.map(({ density }) => Math.max(...density));
  const scale = (baseline - 2 * LINE_HEIGHT) / Math.max(...peaks);
  const getBinX = (bin) => ((bin + 0.5) * width) / BIN_COUNT;
  for (const { color, density } of curves) {
    const path = new Path2D(`M0 ${baseline}`);
    density.forEach((value, bin) => path.lineTo(getBinX(bin), baseline - value * scale));
    path.lineTo(width, baseline);
    Object.assign(context, { fillStyle: `${color}26`, strokeStyle: color, lineWidth: 1.5 });
    context.fill(path);
    context.stroke(path);
  }
  // Each name goes above its peak, or on the next free line below that.
  const boxes = [];
  Object.assign(context, { font: "600 12px system-ui, sans-serif", textAlign: "center" });
  curves.forEach(({ name, color, density }, i) => {
    const halfWidth = Math.min(context.measureText(name).width + 4, width) / 2;
    const peakX = getBinX(density.indexOf(peaks[i]));
    const x = Math.max(halfWidth, Math.min(width - halfWidth, peakX));
    let y = baseline - peaks[i] * scale - 5;
    const overlaps = (box) =>
      Math.abs(box.x - x) < box.halfWidth + halfWidth && Math.abs(box.y - y) < LINE_HEIGHT;
    while (boxes.some(overlaps)) y += LINE_HEIGHT;
    if (y > baseline) return; // The legend names the class.
    boxes.push({ x, y, halfWidth });
    Object.assign(context, { fillStyle: color, strokeStyle: "#fff", lineWidth: 3 });
    context.strokeText(name, x, y, width);
    context.fillText(name, x, y, width);
  });
}
