// Finds the rows at a pixel or inside a polygon of a panel.
import { createProjection } from "panels";
import { state } from "state";

/** Find the nearest row within the radius, or null. A highlighted row precedes a gray one. */
export function findNearestRow(panel, [x, y], radius) {
  const { getX, getY } = createProjection(panel);
  for (const rows of [state.selectedRows, state.referenceRows, state.visibleRows]) {
    let nearest = null;
    let minSquaredDistance = radius ** 2;
    for (let i = 0; i < (rows?.length ?? 0); i++) {
      const squaredDistance = (getX(rows[i]) - x) ** 2 + (getY(rows[i]) - y) ** 2;
      if (squaredDistance > minSquaredDistance) continue;
      nearest = rows[i];
      minSquaredDistance = squaredDistance;
    }
    if (nearest !== null) return nearest;
  }
  return null;
}

/** Return the test of whether a row is inside a polygon of pixels, by the even-odd rule. */
export function buildPolygonTest(panel, polygon) {
  // Edges are intersected once for each scanline, so a row's cost does not grow with their count.
  const crossings = Array.from({ length: panel.frame.clientHeight }, (_, scanline) => {
    const y = scanline + 0.5;
    return polygon.flatMap(([x1, y1], i) => {
      const [x0, y0] = polygon.at(i - 1);
      return y0 > y === y1 > y ? [] : [x0 + ((y - y0) / (y1 - y0)) * (x1 - x0)];
    });
  });
  const { getX, getY } = createProjection(panel);
  return (row) => {
    const x = getX(row);
    let isInside = false;
    for (const crossing of crossings[Math.floor(getY(row))] ?? []) {
      if (x < crossing) isInside = !isInside;
    }
    return isInside;
  };
}
