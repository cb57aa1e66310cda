"""Draw the rows of an embedding as points, with a legend or a color bar."""

import math
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap
from matplotlib.legend import Legend
from matplotlib.lines import Line2D

from drkit.core.inputs.features import read_features
from drkit.errors import InputError
from drkit.numerics import Array, to_dense
from drkit.plot.colors import GRAY, Coloring
from drkit.plot.figure import NotebookFigure, add_colorbar, get_root_figure
from drkit.plot.fonts import render_literally
from drkit.plot.style import SMALL_FONT
from drkit.plot.text import truncate_label

# A heuristic: more points are rasterized, which bounds the size of a vector file.
_MAX_VECTOR_POINTS = 5_000
# The ratio of the longest to the shortest axis range that still gets one scale. A heuristic that
# trades faithful distances against a readable short axis.
_MAX_RANGE_RATIO = 5
_LAYER_COUNT = 8  # Scatter calls per marker. A heuristic: more mix the markers better, but slower.
_LEGEND_ROWS = 21  # Entries per column; about what fits next to a single embedding.


def read_scores(scores: Any, name: str = "scores") -> Array:
    """Convert scores to a float64 matrix without missing values. Errors call them ``name``."""
    if isinstance(scores, tuple) and scores and hasattr(scores[-1], "diagnostics"):
        raise InputError("drkit.reduce returns scores and info: pass them as (scores, info=info).")
    if getattr(scores, "ndim", None) == 1:
        scores = np.asarray(scores)[:, None]
    features = read_features(scores, name=name)
    if features.has_missing:
        raise InputError(f"{name} has missing values (NaN) in {features.format_missing_columns()}.")
    return to_dense(features.X).astype(np.float64)


def compute_2d_positions(scores: Array, coloring: Coloring | None) -> Array:
    """Take the first two columns. A single column is jittered within one strip for each class."""
    if scores.shape[1] > 1:
        return scores[:, :2]
    jitter = np.random.default_rng(0).uniform(-0.3, 0.3, len(scores))
    strips = coloring.codes if coloring and coloring.classes else 0
    return np.column_stack([scores[:, 0], jitter - strips])


def is_to_scale(scores: Array) -> bool:
    """Return whether the axes can have one scale, which preserves distances, and stay readable."""
    ranges = np.ptp(scores, axis=0)
    return len(ranges) > 1 and bool(0 < ranges.max() <= _MAX_RANGE_RATIO * ranges.min())


def compute_point_style(n_rows: int) -> tuple[float, float]:
    """Return a diameter in points and an opacity that keep dense regions readable."""
    diameter = np.clip(24 * n_rows**-0.28, 0.9, 5.5)
    return float(diameter), float(np.interp(np.log10(n_rows), [2, 5], [0.9, 0.6]))


def draw_points(
    ax: Axes,
    positions: Array,
    coloring: Coloring,
    marker_size: float | None = None,
    scale: float = 1.0,
) -> float:
    """Draw each row in its style, and return the diameter. ``scale`` multiplies the default one."""
    diameter, opacity = compute_point_style(len(positions))
    if marker_size is None:
        marker_size = diameter * scale
    elif not (isinstance(marker_size, Real) and 0 < marker_size < math.inf):
        raise InputError(f"marker_size must be a positive number of points; got {marker_size!r}.")
    markers = np.array(coloring.markers)[coloring.codes]
    options_3d: dict[str, Any] = {"depthshade": False} if ax.name == "3d" else {}
    # One call draws one marker. Interleaved layers keep the last marker from hiding the others.
    layer_count = _LAYER_COUNT if len(set(coloring.markers)) > 1 and not options_3d else 1
    for layer in np.array_split(coloring.compute_drawing_order(), layer_count):
        for marker in np.unique(markers[layer]):
            rows = layer[markers[layer] == marker]
            ax.scatter(  # type: ignore[misc]  # 3-D axes take a third column
                *positions[rows].T,
                c=coloring.colors[coloring.codes[rows]],
                s=marker_size**2,
                marker=marker,
                alpha=opacity,
                linewidths=0,
                rasterized=len(positions) > _MAX_VECTOR_POINTS,
                **options_3d,
            )
    return marker_size


def label_strips(ax: Axes, coloring: Coloring, max_length: int = 32) -> None:
    """Name and separate the strips of a one-axis plot, so that none is taken for a cluster."""
    strip_count = max(1, len(coloring.classes))
    names = [truncate_label(name, max_length) for name in coloring.classes]
    ax.set_yticks(-np.arange(len(names)), names)
    ax.set_ylim(0.5 - strip_count, 0.5)
    ax.tick_params(axis="y", length=0)
    for strip in range(1, strip_count):
        ax.axhline(0.5 - strip, color=GRAY, linewidth=0.6)
    render_literally(ax.get_yticklabels())


def draw_color_key(axes: list[Axes], coloring: Coloring) -> None:
    """Draw a legend or a color bar to the right of the axes. A figure that drkit created widens."""
    figure, pad = get_root_figure(axes[0]), 0.14 if axes[0].name == "3d" else 0.02
    key_width = 0.0  # In inches.
    if coloring.scale is not None:
        mappable, key_width = (
            ScalarMappable(coloring.scale, ListedColormap(coloring.colors[:-1])),
            0.7,
        )
        shrink = min(0.85, 3.2 / figure.get_figheight())
        add_colorbar(mappable, axes, coloring.name, extend=coloring.clipped, pad=pad, shrink=shrink)
    elif coloring.classes:
        key_width = _draw_legend(axes, coloring, pad).get_window_extent().width / figure.dpi
    if isinstance(figure, NotebookFigure):
        figure.set_figwidth(figure.get_figwidth() + key_width)


def _draw_legend(axes: list[Axes], coloring: Coloring, pad: float) -> Legend:
    figure = get_root_figure(axes[0])
    styles = zip(coloring.classes, coloring.colors, coloring.markers, strict=False)
    handles = [
        Line2D([], [], color=color, marker=marker, linestyle="", markeredgewidth=0)
        for _, color, marker in styles
    ]
    grid_rows = max(_LEGEND_ROWS, int(5 * figure.get_figheight()))
    options: dict[str, Any] = {
        "title": truncate_label(coloring.name),
        "ncols": math.ceil(len(handles) / (grid_rows if len(axes) > 1 else _LEGEND_ROWS)),
        "fontsize": SMALL_FONT,
        "title_fontsize": SMALL_FONT + 1,
        "alignment": "left",
        "frameon": False,
        "handletextpad": 0.1,
        "columnspacing": 0.6,
        "labelspacing": 0.4,
        "borderaxespad": 0,
    }
    # matplotlib may drop an entry whose name starts with "_", so the names are set afterward.
    blanks = ["-"] * len(handles)
    if len(axes) > 1:
        legend = figure.legend(handles, blanks, loc="outside right center", **options)
    else:
        legend = axes[0].legend(handles, blanks, loc=2, bbox_to_anchor=(1 + pad, 1), **options)
    for text, name in zip(legend.get_texts(), coloring.classes, strict=True):
        text.set_text(truncate_label(name, 44 if options["ncols"] == 1 else 24))
    render_literally([*legend.get_texts(), legend.get_title()])
    return legend
