"""Scatter plots of one embedding, or of the embeddings of several methods."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from drkit.core.inputs.alignment import check_row_alignment
from drkit.core.inputs.validation import check_integer
from drkit.core.model.info import Info
from drkit.core.registry.discovery import get_registry
from drkit.errors import InputError, format_count, format_list
from drkit.evaluate.compare_result import Comparison
from drkit.numerics import Array
from drkit.plot import points
from drkit.plot.annotations import PointAnnotations
from drkit.plot.colors import GRAY, Coloring, ColorKind, Palette, read_coloring, read_column
from drkit.plot.ellipses import draw_ellipses
from drkit.plot.figure import check_type, create_figure, label_axes, prepare_axes
from drkit.plot.fonts import render_literally
from drkit.plot.style import MUTED_COLOR, NORMAL_FONT, SMALL_FONT
from drkit.plot.text import format_params, truncate_label, wrap_text

_TRAINING_CAVEAT = (
    "Training scores of a supervised fit: it used the labels, and can separate even random ones. "
    "Evaluate it on held-out rows."
)
_SUPERVISED_CAVEAT = "A supervised fit: any rows that it was trained on overstate the separation."
# Heuristics for legibility. Of more rows than the first, only the most outlying are annotated.
_MAX_ANNOTATED_ROWS = 100
_ANNOTATED_OUTLIER_COUNT = 15
# A heuristic: with more rows, markers are too small to distinguish classes of one color.
_MAX_ROWS_FOR_MARKERS = 500
_PANEL_INCHES = 2.2  # The width of one panel of a grid; a style choice.
_MAX_PANEL_STRIPS = 16  # The class names that fit a panel's height. More classes share one strip.
# The defaults of an unregistered method are unknown, and a title fits about this many parameters.
_MAX_UNREGISTERED_PARAMS = 4


def embedding(
    scores: Any,
    color: Any = None,
    *,
    info: Info | None = None,
    ids: Any = None,
    color_name: str | None = None,
    color_kind: ColorKind = "auto",
    palette: Palette = None,
    marker_size: float | None = None,
    ellipses: bool | float = False,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw an embedding: one, two or three columns of scores, or the first two of more.

    Parameters
    ----------
    scores : array-like of shape (n_samples, n_components) or (n_samples,)
        The embedding. One column is drawn as a strip plot, and three in 3-D.
    color : array-like of shape (n_samples,) or mapping, optional
        A label or a value for each row, or the result of `drkit.quality`. Rows with None or NaN
        are gray.
    info : Info, optional
        The fit. It supplies the title and each axis's fraction of the variance, and adds a footnote
        to the training scores of a supervised method.
    ids : array-like of shape (n_samples,), optional
        A name for each row. Of more than 100 rows, only the 15 most outlying are annotated.
    color_name : str, optional
        The title of the legend or color bar. The default is the name of a ``color`` Series.
    color_kind : {"auto", "labels", "values"}, default "auto"
        Whether numbers in ``color`` are classes or continuous values.
    palette : str, Colormap, sequence or mapping, optional
        A matplotlib color map or its name, a list of colors, or a mapping from class to color.
        Classes past the end of a list reuse its colors with other markers.
    marker_size : float, optional
        The diameter of a marker in points. The default decreases with the row count.
    ellipses : bool or float, default False
        Draw each class's normal-theory confidence ellipse at this level; True means 0.95.
    title : str, optional
        Replaces the default title, which is the method and its parameters.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, instead of a new figure. 2-D axes show the first two of three columns.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that contains ``ax``.

    Raises
    ------
    InputError
        If ``scores`` has missing values, or ``color`` or ``ids`` has the wrong length.
    """
    check_row_alignment(scores, color, "color", "scores")
    check_row_alignment(scores, ids, "ids", "scores")
    scores = points.read_scores(scores)
    coloring = read_coloring(color, len(scores), color_name, color_kind, palette)
    height = 4.4 if scores.shape[1] > 1 else max(2.4, 1.6 + 0.14 * len(coloring.classes))
    ax = prepare_axes(ax, (4.8, height), projection="3d" if scores.shape[1] == 3 else None)
    footnote = draw_ellipses(ax, scores, coloring, ellipses)
    annotations = PointAnnotations(ax)
    return draw_embedding(
        ax, annotations, scores, coloring, info, ids, title, marker_size, footnote
    )


def draw_embedding(
    ax: Axes,
    annotations: PointAnnotations,
    scores: Array,
    coloring: Coloring,
    info: Info | None,
    ids: Any,
    title: str | None,
    marker_size: float | None,
    footnote: str,
) -> Figure:
    """Draw the points, annotations, labels and color key of `embedding` on prepared axes."""
    n_rows, axis_count = scores.shape
    footnotes = [footnote]
    if info is not None and check_type(info, Info, "info must come from drkit.reduce").supervised:
        footnotes.insert(0, _TRAINING_CAVEAT if n_rows == info.n_samples else _SUPERVISED_CAVEAT)
    names = None if ids is None else read_column(ids, n_rows, "ids")
    if ax.name == "3d" and axis_count < 3:
        raise InputError(f"3-D axes need three columns of scores; got {axis_count}.")
    positions = scores[:, :3] if ax.name == "3d" else points.compute_2d_positions(scores, coloring)
    visible = scores[:, : positions.shape[1]]
    annotations.avoid_points(positions, points.draw_points(ax, positions, coloring, marker_size))
    x, y, z = (format_axis_name(info, j, axis_count) if j < axis_count else "" for j in range(3))
    if ax.name == "3d":
        _style_3d_axes(ax, z, visible)
    elif points.is_to_scale(visible):
        ax.set_aspect("equal", adjustable="datalim")

    if axis_count > 1 and (caveat := format_view_caveat(scores, visible.shape[1])):
        footnotes.append(f"{caveat.capitalize()}.")
    if coloring.scale is not None and coloring.is_gray.any():
        footnotes.append(f"Gray: {format_count(coloring.is_gray.sum(), 'row')} without a value.")
    if axis_count > 1 and n_rows > _MAX_ROWS_FOR_MARKERS and len(set(coloring.markers)) > 1:
        _annotate_classes(annotations, positions, coloring)
    if names is not None:
        standardized = (visible - np.median(visible, axis=0)) / (visible.std(axis=0) + 1e-300)
        rows = np.argsort(-np.linalg.norm(standardized, axis=1), kind="stable")
        if n_rows > _MAX_ANNOTATED_ROWS:
            rows = rows[:_ANNOTATED_OUTLIER_COUNT]
            footnotes.append("Only the most outlying rows are named.")
        annotations.add_names("row", positions[rows], list(names[rows]))
    if title is None and info is not None:
        title = ": ".join(filter(None, [info.method, format_params(_select_title_params(info))]))
    if axis_count == 1:
        points.label_strips(ax, coloring)
        ax.spines["left"].set_visible(False)
        y = truncate_label(coloring.name) if coloring.classes else ""
    figure = label_axes(ax, str(title or ""), x, y, footnotes)
    if axis_count > 1 or not coloring.classes:
        points.draw_color_key([ax], coloring)
    return figure


def grid(
    maps: Comparison | Mapping[Any, Any],
    color: Any = None,
    *,
    color_name: str | None = None,
    color_kind: ColorKind = "auto",
    palette: Palette = None,
    marker_size: float | None = None,
    ellipses: bool | float = False,
    n_columns: int | None = None,
) -> Figure:
    """Draw several embeddings of the same rows in a grid of panels, with one legend.

    Parameters
    ----------
    maps : Comparison or mapping
        The result of `drkit.compare`, or a mapping from a name to scores of shape
        (n_samples, n_components) or to the ``(scores, info)`` of `drkit.reduce`. A panel shows the
        first two columns, and its title has an asterisk if the fit was supervised.
    color : array-like of shape (n_samples,) or mapping, optional
        As in `embedding`. The default for a comparison is its ``y``.
    color_name : str, optional
        The title of the legend or color bar.
    color_kind : {"auto", "labels", "values"}, default "auto"
        Whether numbers in ``color`` are classes or continuous values.
    palette, marker_size, ellipses : optional
        As in `embedding`. A panel with one axis has no ellipses.
    n_columns : int, optional
        Panels per row. The default is one row for up to three panels, and otherwise a near square.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure.

    Raises
    ------
    InputError
        If there is no embedding, or the embeddings differ in their number of rows.
    """
    captions: dict[Any, str] = {}
    footnotes = []
    if isinstance(maps, Comparison):
        if color is None and maps.y is not None:
            color, color_name = maps.y, color_name or maps.label_name
            color_kind = "labels" if maps.target == "labels" else "values"
        supervised = {name for name, result in maps.results.items() if result.supervised}
        captions = {name: format_criterion(maps, name) for name in maps.scores}
        if failed := [name for name, r in maps.results.items() if r.method and r.scores is None]:
            footnotes.append(f"No embedding from {format_list(failed, 20)}.")
        panels: Mapping[Any, Any] = maps.scores
    elif isinstance(maps, Mapping):
        fits = {n: m for n, m in maps.items() if isinstance(m, tuple) and isinstance(m[-1], Info)}
        supervised = {name for name, (_, info) in fits.items() if info.supervised}
        panels = {name: fits[name][0] if name in fits else maps[name] for name in maps}
    else:
        raise InputError(f"maps must be a comparison or a dict; got a {type(maps).__name__}.")
    for name, panel in panels.items():
        check_row_alignment(panel, color, "color", f"maps[{name!r}]")
    panels = {name: points.read_scores(panels[name], f"The embedding {name!r}") for name in panels}
    row_counts = sorted({len(scores) for scores in panels.values()})
    if not panels:
        raise InputError("maps holds no embedding to draw.")
    if len(row_counts) > 1:
        raise InputError(f"maps must embed the same rows; got {format_list(row_counts)} rows.")
    if n_columns is None:
        n_columns = len(panels) if len(panels) < 4 else math.ceil(math.sqrt(len(panels)))
    grid_rows = math.ceil(len(panels) / check_integer("n_columns", n_columns, 1))
    coloring = read_coloring(color, row_counts[0], color_name, color_kind, palette)

    figure = create_figure(_PANEL_INCHES * n_columns, (_PANEL_INCHES + 0.3) * grid_rows + 0.2)
    axes = [figure.add_subplot(grid_rows, n_columns, i + 1) for i in range(len(panels))]
    for ax, (name, scores) in zip(axes, panels.items(), strict=True):
        title = truncate_label(name, 60) + (" *" if name in supervised else "")
        _draw_panel(ax, scores, coloring, title, captions.get(name, ""), marker_size)
        footnote = draw_ellipses(ax, scores, coloring, scores.shape[1] > 1 and ellipses)
        if footnote and footnote not in footnotes:
            footnotes.append(footnote)
    if supervised & set(panels):
        footnotes.insert(0, f"* {_TRAINING_CAVEAT}")
    if footnotes:
        text = wrap_text("\n".join(footnotes), 68 * figure.get_figwidth() / SMALL_FONT)
        footer = figure.supxlabel(text, x=0.01, ha="left", fontsize=SMALL_FONT, color=MUTED_COLOR)
        render_literally([footer])
    points.draw_color_key(axes, coloring)
    return figure


def format_criterion(comparison: Comparison, name: str) -> str:
    """Format the name and value of the score by which a comparison ranks a method."""
    criterion = comparison.criterion
    if criterion is None or np.isnan(value := comparison.table.loc[name, criterion]):
        return ""
    return f"{f'held-out {comparison.scoring}' if comparison.folds else criterion} {value:.3f}"


def format_axis_name(info: Info | None, column: int, column_count: int) -> str:
    """Name a column of the scores, with its fraction of the variance where that is known."""
    if info is None or info.n_components != column_count:  # A subset could be any of its columns.
        return f"dim{column + 1}"
    methods = get_registry().methods
    prefix = methods[info.method].axis_prefix if info.method in methods.entries else "dim"
    ratios = info.diagnostics.get("explained_variance_ratio")
    if ratios is None or len(ratios) != column_count:
        return f"{prefix}{column + 1}"
    return f"{prefix}{column + 1} ({ratios[column]:.1%})"


def format_view_caveat(scores: Array, visible_count: int = 2) -> str:
    """Describe what a plot without ticks does not show: omitted axes and unequal scales."""
    axis_count = scores.shape[1]
    if axis_count == 1:
        return "1 axis; only the horizontal position is a score"
    parts = [f"first {visible_count} of {axis_count} axes"] if axis_count > visible_count else []
    parts += [] if points.is_to_scale(scores[:, :visible_count]) else ["axes not to scale"]
    return "; ".join(parts)


def _select_title_params(info: Info) -> Mapping[str, Any]:
    """Select the parameters of the method's search space, and any that differ from the default."""
    if info.method not in get_registry().methods.entries:
        return info.params if len(info.params) <= _MAX_UNREGISTERED_PARAMS else {}
    method = get_registry().methods[info.method].model_construct()
    tunable, defaults = method.search_space(info.n_samples, info.n_features), dict(method)
    # The value that "auto" resolved to was not the user's choice.
    changed = [k for k, v in info.params.items() if defaults.get(k) not in (v, "auto")]
    return {k: v for k, v in info.params.items() if k in tunable or k in changed}


def _draw_panel(
    ax: Axes, scores: Array, coloring: Coloring, title: str, caption: str, marker_size: float | None
) -> None:
    has_strips = scores.shape[1] == 1 and len(coloring.classes) <= _MAX_PANEL_STRIPS
    positions = points.compute_2d_positions(scores, coloring if has_strips else None)
    points.draw_points(ax, positions, coloring, marker_size, scale=0.65)
    if points.is_to_scale(scores[:, :2]):
        ax.set_aspect("equal", adjustable="datalim")
    ax.set(xticks=[], yticks=[])
    if has_strips:
        ax.tick_params(labelsize=SMALL_FONT - 1)
        points.label_strips(ax, coloring, max_length=12)
    ax.spines[:].set(color=GRAY, linewidth=0.6)
    width = 68 * _PANEL_INCHES  # In points, less the margins.
    caption = "\n".join(filter(None, [caption, format_view_caveat(scores)]))
    caption = wrap_text(caption, width / SMALL_FONT)
    label = ax.set_xlabel(caption, fontsize=SMALL_FONT, color=MUTED_COLOR, labelpad=3)
    heading = ax.set_title(wrap_text(title, width / NORMAL_FONT), fontsize=NORMAL_FONT, pad=4)
    render_literally([heading, label])


def _style_3d_axes(ax: Any, z_name: str, scores: Array) -> None:
    ax.set_zlabel(z_name, fontsize=NORMAL_FONT)
    ax.tick_params(labelsize=SMALL_FONT, pad=0)
    ax.set_box_aspect(np.ptp(scores, axis=0) if points.is_to_scale(scores) else None, zoom=0.92)
    ax.grid(False)
    for axis, shade in zip((ax.xaxis, ax.yaxis, ax.zaxis), (0.95, 0.97, 0.92), strict=True):
        axis.set_pane_color((shade, shade, shade, 1))
        axis.set_major_locator(MaxNLocator(5))
        axis.labelpad = 0


def _annotate_classes(annotations: PointAnnotations, positions: Array, coloring: Coloring) -> None:
    """Write each compact class's name on it, for plots with repeated colors and tiny markers."""
    max_radius = np.median(np.linalg.norm(positions - np.median(positions, axis=0), axis=1)) / 2
    anchors, names = [], []
    for style in np.argsort(-np.bincount(coloring.codes[~coloring.is_gray]), kind="stable"):
        members = positions[coloring.codes == style]
        radii = np.linalg.norm(members - np.median(members, axis=0), axis=1)
        if np.median(radii) <= max_radius:
            anchors.append(members[radii.argmin()])
            names.append(coloring.classes[style])
    annotations.add_names("class", np.array(anchors), names)
