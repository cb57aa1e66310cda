"""Heat maps and biplots of the feature weights of a linear method."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drkit.core.inputs.alignment import check_row_alignment
from drkit.core.inputs.validation import check_integer
from drkit.core.model.info import Info
from drkit.errors import InputError
from drkit.numerics import Array, to_dense
from drkit.plot.annotations import PointAnnotations
from drkit.plot.colors import ColorKind, Palette, read_coloring
from drkit.plot.ellipses import draw_ellipses
from drkit.plot.embeddings import draw_embedding, format_axis_name
from drkit.plot.figure import add_colorbar, check_type, get_axes_width, label_axes, prepare_axes
from drkit.plot.fonts import render_literally
from drkit.plot.points import read_scores
from drkit.plot.style import SMALL_FONT, TEXT_COLOR
from drkit.plot.text import truncate_label

_MAX_AXES = 10  # Columns of the heat map. A heuristic that keeps it within a page's width.
_LABEL_MARGIN = 0.1  # Free space around a biplot's points, as a fraction of their range.
# In points. In narrower axes, ten names found no free space near their arrows on wine and wdbc.
_MIN_WIDTH_FOR_NAMES = 260


def loadings(info: Info, *, n_features: int = 30, ax: Axes | None = None) -> Figure:
    """Draw a heat map of the features' loadings on the first ten axes of a linear method.

    The features are grouped by the axis on which they load most strongly.

    Parameters
    ----------
    info : Info
        The fit. If it has no ``loadings``, its ``components`` are drawn.
    n_features : int, default 30
        The maximum number of features to show. Each axis contributes its strongest ones.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that contains ``ax``.

    Raises
    ------
    InputError
        If the fit has neither ``loadings`` nor ``components``.
    """
    kind, weights, names = _get_weights(info)
    axis_count = weights.shape[1]
    weights = weights[:, :_MAX_AXES]
    magnitudes = np.abs(weights)
    # Round robin: each axis's strongest feature, then each one's second strongest, and so on.
    ranking = np.argsort(-magnitudes, axis=0, kind="stable").ravel().tolist()
    rows = np.array(list(dict.fromkeys(ranking))[: check_integer("n_features", n_features, 1)])
    rows = rows[np.lexsort((-magnitudes[rows].max(axis=1), magnitudes[rows].argmax(axis=1)))]
    visible, limit = weights[rows], magnitudes.max() or 1.0
    labels = [truncate_label(names[row]) for row in rows]

    width = 1.7 + 0.055 * max(map(len, labels)) + 0.55 * visible.shape[1]
    ax = prepare_axes(ax, (width, max(2.2, 1.1 + 0.17 * len(rows))))
    cells = ax.pcolormesh(visible, cmap="RdBu_r", vmin=-limit, vmax=limit, ec="white", lw=0.5)
    spec = ".2f" if 0.1 <= limit < 100 else ".2g"
    for (i, j), value in np.ndenumerate(visible):
        color = "white" if abs(value) > 0.6 * limit else TEXT_COLOR
        text = f"{value:z{spec}}".replace("-", "\N{MINUS SIGN}")
        ax.text(j + 0.5, i + 0.5, text, ha="center", va="center", size=SMALL_FONT - 1, color=color)
    columns = [format_axis_name(info, j, axis_count) for j in range(visible.shape[1])]
    ax.set_xticks(np.arange(len(columns)) + 0.5, [name.replace(" (", "\n(") for name in columns])
    ax.set_yticks(np.arange(len(rows)) + 0.5, labels)
    ax.set_ylim(len(rows), 0)
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    render_literally([*ax.get_xticklabels(), *ax.get_yticklabels()])
    footnotes = [
        f"The strongest {len(rows)} of {len(names):,} features." * (len(rows) < len(names)),
        f"The first {_MAX_AXES} of {axis_count} axes." * (axis_count > _MAX_AXES),
    ]
    figure = label_axes(ax, f"{info.method}: {kind}s", footnotes=footnotes)
    add_colorbar(cells, [ax], kind, shrink=min(1, 14 / len(rows)))
    return figure


def biplot(
    scores: Any,
    info: Info,
    color: Any = None,
    *,
    n_features: int = 10,
    ids: Any = None,
    color_name: str | None = None,
    color_kind: ColorKind = "auto",
    palette: Palette = None,
    marker_size: float | None = None,
    ellipses: bool | float = False,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the first two axes of a linear method, with arrows for the strongest features.

    Parameters
    ----------
    scores : array-like of shape (n_samples, n_components)
        All columns of the fit's scores; at least two.
    info : Info
        The fit. If it has no ``loadings``, the arrows show its ``components``.
    color : array-like of shape (n_samples,) or mapping, optional
        As in `embedding`.
    n_features : int, default 10
        The maximum number of arrows. All are scaled by one factor, which a footnote states.
        In axes narrower than 3.6 inches, the arrows are numbered and the footnote names them.
    ids : array-like of shape (n_samples,), optional
        A name for each row, as in `embedding`.
    color_name : str, optional
        The title of the legend or color bar.
    color_kind : {"auto", "labels", "values"}, default "auto"
        Whether numbers in ``color`` are classes or continuous values.
    palette, marker_size, ellipses : optional
        As in `embedding`.
    title : str, optional
        Replaces the default title, which is the method and its parameters.
    ax : matplotlib.axes.Axes, optional
        The 2-D axes to draw on, instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that contains ``ax``.

    Raises
    ------
    InputError
        If the fit has no feature weights or only one axis, or ``scores`` has other columns.
    """
    kind, weights, names = _get_weights(info)
    check_row_alignment(scores, color, "color", "scores")
    scores = read_scores(scores)
    if weights.shape[1] < 2:
        raise InputError("A biplot needs two axes, and this fit has one. Use plot.loadings.")
    if scores.shape[1] != weights.shape[1]:
        raise InputError(f"scores has shape {scores.shape}; expected {weights.shape[1]} columns.")
    coloring = read_coloring(color, len(scores), color_name, color_kind, palette)
    norms = np.linalg.norm(weights[:, :2], axis=1)
    rows = np.argsort(-norms, kind="stable")[: check_integer("n_features", n_features, 1)]
    rows = rows[norms[rows] > 0]
    # One factor for all arrows preserves their angles and their relative lengths.
    radius = np.quantile(np.linalg.norm(scores[:, :2], axis=1), 0.98)
    factor = float(f"{(radius or 1) / (norms.max() or 1):.2g}")
    tips = factor * weights[rows, :2]

    ax = prepare_axes(ax, (5.2, 4.8))
    if ax.name == "3d":
        raise InputError("A biplot needs 2-D axes, but ax is 3-D.")
    arrow = {"arrowstyle": "-|>", "color": TEXT_COLOR, "linewidth": 0.7, "shrinkA": 0, "shrinkB": 0}
    for tip in tips:
        ax.annotate("", tip, (0, 0), arrowprops=arrow | {"mutation_scale": 7})
    ax.update_datalim([(0, 0), *tips])
    ax.margins(_LABEL_MARGIN)
    annotations = PointAnnotations(ax)
    labels, key = [truncate_label(names[row], 26) for row in rows], ""
    if get_axes_width(ax) < _MIN_WIDTH_FOR_NAMES and max(map(len, labels), default=0) > 3:
        key = "; ".join(f"{i}\N{NO-BREAK SPACE}{label}" for i, label in enumerate(labels, 1)) + "."
        labels = [str(i + 1) for i in range(len(rows))]
    annotations.add_names("arrow", tips, labels)
    selection = f", the longest {len(rows)} of {len(names):,}" * (len(rows) < len(names))
    footnote = f"Arrows: {kind}s \N{MULTIPLICATION SIGN} {factor:g}{selection}."
    footnote = " ".join(
        filter(None, [footnote, key, draw_ellipses(ax, scores, coloring, ellipses)])
    )
    return draw_embedding(
        ax, annotations, scores, coloring, info, ids, title, marker_size, footnote
    )


def _get_weights(info: Info) -> tuple[str, Array, tuple[str, ...]]:
    """Return "loading" or "weight", the (features, axes) matrix, and the feature names."""
    diagnostics = check_type(info, Info, "info must come from drkit.reduce").diagnostics
    if "loadings" in diagnostics:
        kind, weights = "loading", diagnostics["loadings"]
    elif "components" in diagnostics:
        kind, weights = "weight", diagnostics["components"].T
    else:
        raise InputError(
            f"{info.method} has no loadings: its axes are not weighted sums of the features. "
            "drkit.explain finds the features that matter to any embedding."
        )
    names = info.encoded_names or tuple(f"column {j}" for j in range(weights.shape[0]))
    return kind, to_dense(weights).astype(np.float64), names
