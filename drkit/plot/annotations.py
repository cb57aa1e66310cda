"""Point annotations, laid out at draw time so that none overlaps another at any figure size."""

from collections.abc import Sequence
from itertools import product
from typing import Any, Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Bbox, IdentityTransform
from mpl_toolkits.mplot3d import proj3d  # type: ignore[import-untyped]

from drkit.numerics import Array
from drkit.plot.fonts import render_literally
from drkit.plot.style import MUTED_COLOR, SMALL_FONT, TEXT_COLOR
from drkit.plot.text import truncate_label

type AnnotationKind = Literal["row", "class", "arrow"]

_NEAR = 3.5  # In points; a style choice. At a larger offset, a leader line points to the anchor.
_ANGLES = (0, 1, -1, 2, -2, 3, -3, 4)  # In multiples of 45 degrees from the outward direction.
# The (offset, angle) pairs to try for each kind of annotation, in order.
_CANDIDATES: dict[AnnotationKind, list[tuple[float, int]]] = {
    "row": [*product((_NEAR, 10, 18), _ANGLES)],
    "class": [(0, 0), *product((8, 16, 24), _ANGLES)],
}
_GRID_STEP = 2.0  # In points: the spacing of the positions that are tried for an arrow's label.
_SHAFT_SAMPLES = 40  # Points that stand for an arrow, so that a label does not cover it.
_BACKGROUND = {"boxstyle": "round,pad=0.12", "facecolor": "white", "linewidth": 0, "alpha": 0.75}
_STYLES: dict[AnnotationKind, dict[str, Any]] = {
    "row": {"fontsize": SMALL_FONT - 1},
    "class": {"fontsize": SMALL_FONT - 1.5, "bbox": _BACKGROUND},
    "arrow": {"fontsize": SMALL_FONT, "bbox": _BACKGROUND},
}


class PointAnnotations(Artist):
    """All annotations of one axes. Earlier ones have priority; a footer counts the omitted ones."""

    zorder = 10

    def __init__(self, ax: Axes) -> None:
        super().__init__()
        self._ax = ax
        self._anchors: list[Array] = []
        self._kinds: dict[Text, AnnotationKind] = {}  # In the order of the anchors.
        self._points, self._point_diameter = np.empty((0, 2)), 0.0
        self._footer = Text(0.995, 0.005, fontsize=SMALL_FONT - 1.5, color=MUTED_COLOR, ha="right")
        self._footer.set(figure=ax.figure, transform=ax.transAxes, va="bottom")
        self.set_in_layout(False)
        ax.add_artist(self)

    def add_names(self, kind: AnnotationKind, anchors: Array, names: Sequence[Any]) -> None:
        """Annotate each anchor, given in data coordinates, with its name."""
        texts = [Text(0, 0, truncate_label(name, 26), ha="center", va="center") for name in names]
        for anchor, text in zip(anchors, texts, strict=True):
            text.set(figure=self._ax.figure, transform=IdentityTransform(), color=TEXT_COLOR)
            text.set(**_STYLES[kind])
            self._anchors.append(anchor)
            self._kinds[text] = kind
        render_literally(texts)

    def avoid_points(self, positions: Array, diameter: float) -> None:
        """Keep arrow labels off markers at these data coordinates, with this diameter in points."""
        self._points, self._point_diameter = positions, diameter

    def get_children(self) -> list[Artist]:
        return [self._footer, *self._kinds]

    def draw(self, renderer: RendererBase) -> None:
        if not self._anchors or not self.get_visible():
            return
        anchors = np.array(self._anchors)
        if self._ax.name == "3d":
            anchors = np.transpose(proj3d.proj_transform(*anchors.T, vars(self._ax)["M"])[:2])
        pixels = self._ax.transData.transform(anchors)
        point = float(np.asarray(renderer.points_to_pixels(1.0)))
        is_arrow = np.array([kind == "arrow" for kind in self._kinds.values()])
        free_space = self._build_free_space(anchors[is_arrow], point) if is_arrow.any() else None
        occupied: list[Bbox] = []
        for (text, kind), anchor in zip(self._kinds.items(), pixels, strict=True):
            text.set_visible(True)
            size = np.add(text.get_window_extent(renderer).size, point)
            if free_space and kind == "arrow":
                box = free_space.find_nearest_box(anchor, size + point, occupied)
            else:
                box = _select_adjacent_box(
                    self._ax.bbox, kind, anchor, pixels, size, occupied, point
                )
            if box is None or not self._ax.bbox.contains(*anchor):
                text.set_visible(False)
                continue
            edge = anchor.clip(*box.get_points())
            if np.linalg.norm(edge - anchor) > 1.5 * _NEAR * point:
                x, y = zip(anchor, edge, strict=True)
                Line2D(x, y, linewidth=0.4, color=MUTED_COLOR, figure=self.figure).draw(renderer)
            occupied.append(box)
            text.set_position(tuple(box.get_points().mean(axis=0)))
            text.draw(renderer)
        omitted = sum(kind != "class" and not t.get_visible() for t, kind in self._kinds.items())
        self._footer.set_text(f"{omitted} of the names did not fit" if omitted else "")
        self._footer.draw(renderer)

    def _build_free_space(self, tips: Array, pixels_per_point: float) -> _FreeSpace:
        shafts = (tips * np.linspace(0, 1, _SHAFT_SAMPLES)[:, None, None]).reshape(-1, 2)
        obstacles = self._ax.transData.transform(np.vstack([self._points, shafts]))
        step, padding = _GRID_STEP * pixels_per_point, self._point_diameter / 2 * pixels_per_point
        return _FreeSpace(self._ax.bbox, obstacles, step, padding)


class _FreeSpace:
    """Counts the obstacles in any box of a pixel grid, by a summed-area table."""

    def __init__(self, bounds: Bbox, obstacles: Array, step: float, padding: float) -> None:
        self._step, self._padding = step, padding
        self._edges = [np.arange(low, high, step) for low, high in bounds.get_points().T]
        counts = np.histogramdd(obstacles, self._edges)[0]
        self._sums = np.pad(counts.cumsum(axis=0).cumsum(axis=1), (1, 0))

    def find_nearest_box(self, anchor: Array, size: Array, occupied: list[Bbox]) -> Bbox | None:
        """Of the unoccupied boxes that cover the fewest obstacles, return the nearest, if any."""
        cell_counts = np.ceil((size + 2 * self._padding) / self._step).astype(int)
        (width, height), sums = cell_counts, self._sums
        covered = sums[width:, height:] - sums[:-width, height:]
        covered -= sums[width:, :-height] - sums[:-width, :-height]
        corners = np.meshgrid(self._edges[0][:-width], self._edges[1][:-height], indexing="ij")
        lows = np.stack(corners, axis=-1) + (cell_counts * self._step - size) / 2
        for box in occupied:
            covered[((lows <= box.max) & (lows + size >= box.min)).all(axis=-1)] = np.inf
        if not np.isfinite(covered).any():
            return None
        lows = lows[covered == covered.min()]
        distances = np.linalg.norm(anchor.clip(lows, lows + size) - anchor, axis=1)
        low = lows[np.argmin(distances)]
        return Bbox([low, low + size])


def _select_adjacent_box(
    bounds: Bbox,
    kind: AnnotationKind,
    anchor: Array,
    anchors: Array,
    size: Array,
    occupied: list[Bbox],
    pixels_per_point: float,
) -> Bbox | None:
    """Of the unoccupied boxes next to an anchor, return the one that covers the fewest others."""
    angle_step, outward = np.pi / 4, anchor - anchors.mean(axis=0)
    outward_step = round(np.arctan2(outward[1], outward[0]) / angle_step)
    boxes = []
    for offset, step in _CANDIDATES[kind]:
        angle = (outward_step + step) * angle_step
        direction = np.array([np.cos(angle), np.sin(angle)]) * (offset > 0)
        center = anchor + offset * pixels_per_point * direction + np.round(direction) * size / 2
        box = Bbox([center - size / 2, center + size / 2])
        if bounds.count_contains(box.get_points()) == 2 and not box.count_overlaps(occupied):
            boxes.append(box)
    others = anchors[(anchors != anchor).any(axis=1)]
    return min(boxes, key=lambda b: b.padded(pixels_per_point).count_contains(others), default=None)
