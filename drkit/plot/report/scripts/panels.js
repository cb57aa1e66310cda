// The embeddings on the page, and the mapping of their coordinates to pixels.
import { allRows, data } from "payload";

const MARGIN = 0.04; // Around the points, as a fraction of their range.
/** The fraction of a one-axis panel's height that holds the points; the rest holds densities. */
export const STRIP_HEIGHT = 0.4;

function computeRange(values) {
  let [low, high] = [Infinity, -Infinity];
  for (let row = 0; row < values.length; row++) {
    low = Math.min(low, values[row]);
    high = Math.max(high, values[row]);
  }
  const margin = MARGIN * (high - low || Math.abs(low) || 1);
  return [low - margin, high + margin];
}

/** Draw heights that are independent of every column, so that classes overlap as on the axis. */
function computeJitter() {
  const heights = new Float32Array(data.rowCount);
  allRows.forEach((row, rank) => {
    heights[row] = MARGIN + ((STRIP_HEIGHT - 2 * MARGIN) * rank) / data.rowCount;
  });
  return heights;
}

export const panels = [...document.querySelectorAll("article")].map((card, index) => {
  const embedding = data.embeddings[index];
  const hasOneAxis = embedding.axes.length === 1;
  const [x, y = computeJitter()] = embedding.axes.map(({ values }) => values[0]);
  const fullView = [computeRange(x), hasOneAxis ? [0, 1] : computeRange(y)];
  const [frame, canvas, overlay] = [".embedding", "canvas", ".overlay"].map((selector) =>
    card.querySelector(selector),
  );
  const elements = { card, frame, canvas, overlay };
  return { ...embedding, ...elements, index, hasOneAxis, x, y, fullView, view: fullView };
});

/** Map the panel's view to an image of this size, by default its frame in CSS pixels. */
export function createProjection(
  panel,
  width = panel.frame.clientWidth,
  height = panel.frame.clientHeight,
) {
  const [[left, right], [bottom, top]] = panel.view;
  let scaleX = width / (right - left);
  let scaleY = height / (top - bottom);
  if (panel.toScale) scaleX = scaleY = Math.min(scaleX, scaleY);
  const originX = (left + right - width / scaleX) / 2;
  const originY = (bottom + top + height / scaleY) / 2;
  const { x, y } = panel;
  return {
    getX: (row) => (x[row] - originX) * scaleX,
    getY: (row) => (originY - y[row]) * scaleY,
    /** Return the view that shows the rectangle between two pixels. */
    computeView: ([x0, y0], [x1, y1]) => [
      [Math.min(x0, x1), Math.max(x0, x1)].map((pixel) => originX + pixel / scaleX),
      panel.hasOneAxis
        ? panel.view[1]
        : [Math.max(y0, y1), Math.min(y0, y1)].map((pixel) => originY - pixel / scaleY),
    ],
  };
}
