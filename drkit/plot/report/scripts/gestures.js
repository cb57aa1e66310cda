// Mouse and touch input on the panels: hovering, pinning, selecting, zooming and panning.
import { buildPolygonTest, findNearestRow } from "hit_testing";
import { drawMarks, showHover } from "marks";
import { scheduleRepaint } from "painting";
import { createProjection, panels } from "panels";
import { buildMask } from "payload";
import { clearSelection, selectRows, state, updateState, watchState } from "state";

// In pixels. Heuristics that trade easy pointing against false hits.
const MOUSE_RADIUS = 12;
const TOUCH_RADIUS = 22;
const MIN_DRAG_DISTANCE = 5;

const getTool = (isTouch) => state.tool ?? (isTouch ? null : "lasso");

function getPixel({ frame }, { clientX, clientY }) {
  const box = frame.getBoundingClientRect();
  return [clientX - box.left, clientY - box.top];
}

function setView(panel, view) {
  panel.view = view;
  scheduleRepaint([panel]);
  drawMarks(panel);
}

const buildBox = ([x0, y0], [x1, y1]) => [[x0, y0], [x1, y0], [x1, y1], [x0, y1]];

/** Return the polygon of a drag. With one axis it spans the height, which has no meaning. */
function getOutline(panel, { tool, pixels }) {
  if (!panel.hasOneAxis) return tool === "lasso" ? pixels : buildBox(pixels[0], pixels.at(-1));
  const xs = (tool === "lasso" ? pixels : [pixels[0], pixels.at(-1)]).map(([x]) => x);
  return buildBox([Math.min(...xs), 0], [Math.max(...xs), panel.frame.clientHeight]);
}

function continueDrag(panel, drag, [x, y]) {
  const [startX, startY] = drag.pixels[0];
  drag.pixels.push([x, y]);
  drag.hasMoved ||= Math.hypot(x - startX, y - startY) >= MIN_DRAG_DISTANCE;
  if (!drag.hasMoved || !drag.tool) return;
  if (drag.tool === "pan") {
    const [left, top] = [startX - x, startY - y];
    const corner = [left + panel.frame.clientWidth, top + panel.frame.clientHeight];
    setView(panel, drag.projection.computeView([left, top], corner));
  } else {
    const points = getOutline(panel, drag).join(" ");
    panel.overlay.querySelector(".outline").setAttribute("points", points);
  }
}

function finishDrag(panel, drag, event) {
  if (drag.tool === "zoom") {
    const view = drag.projection.computeView(drag.pixels[0], drag.pixels.at(-1));
    if (view.every(([low, high]) => low < high)) setView(panel, view);
  } else if (drag.tool === "lasso" || drag.tool === "box") {
    const isInside = buildPolygonTest(panel, getOutline(panel, drag));
    const isRetained = buildMask((event.shiftKey && state.selectedRows) || []);
    selectRows((row) => isRetained[row] || isInside(row));
  }
  if (drag.isTouch) updateState({ tool: null }); // The next swipe scrolls the page again.
}

function listenToPointer(panel) {
  const { frame } = panel;
  let drag = null;
  let wasDragged = false;
  const endDrag = () => {
    drag = null;
    panel.overlay.querySelector(".outline").removeAttribute("points");
  };
  frame.onpointerdown = (event) => {
    if (event.button !== 0 || !event.isPrimary) return;
    const isTouch = event.pointerType === "touch";
    const pixels = [getPixel(panel, event)];
    drag = { isTouch, pixels, tool: getTool(isTouch), projection: createProjection(panel) };
    frame.setPointerCapture(event.pointerId);
    showHover(null);
  };
  frame.onpointermove = (event) => {
    if (!event.isPrimary) return;
    const pixel = getPixel(panel, event);
    if (drag) continueDrag(panel, drag, pixel);
    else showHover(findNearestRow(panel, pixel, MOUSE_RADIUS), panel, event);
  };
  frame.onpointerup = (event) => {
    if (!drag || !event.isPrimary) return;
    const radius = drag.isTouch ? TOUCH_RADIUS : MOUSE_RADIUS;
    wasDragged = drag.hasMoved;
    if (wasDragged) finishDrag(panel, drag, event);
    else updateState({ pinnedRow: findNearestRow(panel, drag.pixels[0], radius) });
    endDrag();
  };
  frame.onpointercancel = endDrag;
  frame.onpointerleave = () => showHover(null);
  // A drag that starts soon after a click ends with this event too.
  frame.ondblclick = () => wasDragged || clearSelection();
}

const toolButtons = document.querySelectorAll("[data-tool]");

function showTool() {
  const tool = getTool(matchMedia("(pointer: coarse)").matches);
  for (const button of toolButtons) button.ariaPressed = button.dataset.tool === tool;
  for (const { frame } of panels) frame.classList.toggle("captures-touch", state.tool !== null);
}

for (const button of toolButtons) {
  const { tool } = button.dataset;
  button.onclick = () => updateState({ tool: tool === state.tool ? null : tool });
}
for (const panel of panels) {
  listenToPointer(panel);
  panel.card.querySelector(".reset").onclick = () => setView(panel, panel.fullView);
}
addEventListener("keydown", ({ key }) => key === "Escape" && clearSelection());
watchState(["tool"], showTool);
showTool();
