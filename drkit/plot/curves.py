"""Scree plots, residual variance curves and Shepard diagrams."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from drkit.core.contract.dimension_estimator import Dimension
from drkit.core.contract.measure import Embedding, Measure
from drkit.core.inputs.alignment import check_row_alignment
from drkit.core.model.info import Info
from drkit.errors import InputError
from drkit.evaluate.quality import quality
from drkit.numerics import Array
from drkit.plot.colors import BLUE, ORANGE, PALETTE, RED
from drkit.plot.figure import add_colorbar, check_type, label_axes, prepare_axes
from drkit.plot.fonts import render_literally
from drkit.plot.points import read_scores
from drkit.plot.style import MUTED_COLOR, SMALL_FONT

# Heuristics for legibility.
_MIN_SCREE_COMPONENTS = 30  # A scree curve is never truncated to fewer components.
_MAX_MARKED_POINTS = 60  # On a longer curve, markers would overlap.
_MAX_SCATTERED_PAIRS = 2_000  # More pairs are drawn as a hexagonal histogram.
_COMPONENT_COLUMNS = ("component", "n_components")
_AXIS_LABELS = {
    "n_components": "number of components",
    "n_neighbors": "number of neighbors",
    "n_rows": "number of rows",
    "variance_share": "fraction of variance",
    "cv_score": "held-out score",
}


def scree(result: Info | Dimension, *, ax: Axes | None = None) -> Figure:
    """Draw the variance or eigenvalue of each axis of a fit, or a dimension estimator's curve.

    Parameters
    ----------
    result : Info or Dimension
        A fit with ``explained_variance_ratio`` or ``eigenvalues``, or the result of
        `drkit.estimate_dimension`, which is drawn with its noise level if it has one.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that contains ``ax``.

    Raises
    ------
    InputError
        If the fit has neither diagnostic, or the estimate has no curve.
    """
    if isinstance(result, Dimension):
        return _draw_dimension_curve(result, ax)
    info = check_type(result, Info, "scree takes an info or the result of drkit.estimate_dimension")
    ratios = info.diagnostics.get("explained_variance_ratio")
    values = info.diagnostics.get("eigenvalues") if ratios is None else ratios
    if values is None:
        raise InputError(
            f"{info.method} has no variances or eigenvalues to draw. "
            "Pass the result of drkit.estimate_dimension(X) instead."
        )
    ax = prepare_axes(ax)
    x = np.arange(1, len(values) + 1)
    ax.bar(x, values, color=BLUE, label="each component")
    _set_component_ticks(ax, len(x))
    if ratios is None:
        return label_axes(ax, info.method, "component", "eigenvalue")
    _draw_line(ax, x, np.cumsum(ratios), color=ORANGE, label="cumulative")
    ax.yaxis.set_major_formatter(_format_percent)
    _draw_legend(ax)
    title = f"{info.method}: {ratios.sum():.1%} of the variance is kept"
    return label_axes(ax, title, "component", _AXIS_LABELS["variance_share"])


def residual_variance(info: Info, *, ax: Axes | None = None) -> Figure:
    """Draw the variance that the first 1, 2, ... axes leave unexplained.

    The curve flattens at the intrinsic dimension.

    Parameters
    ----------
    info : Info
        A fit with the diagnostic ``residual_variance`` or ``explained_variance_ratio``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that contains ``ax``.

    Raises
    ------
    InputError
        If the fit has neither diagnostic.
    """
    diagnostics = check_type(info, Info, "info must come from drkit.reduce").diagnostics
    if "residual_variance" in diagnostics:
        y, name = diagnostics["residual_variance"], "residual variance of distances"
    elif "explained_variance_ratio" in diagnostics:
        y, name = 1 - np.cumsum(diagnostics["explained_variance_ratio"]), "residual variance"
    else:
        raise InputError(
            f"{info.method} reports no residual variance. plot.shepard shows how any embedding "
            "preserves distances."
        )
    ax = prepare_axes(ax)
    _draw_line(ax, np.arange(1, len(y) + 1), np.maximum(y, 0), color=BLUE, clip_on=False)
    _set_component_ticks(ax, len(y))
    ax.set_ylim(bottom=0)
    return label_axes(ax, info.method, _AXIS_LABELS["n_components"], name)


class _PairDistances(Measure):
    """Each pair's two distances and their ranks, under the measures' sampling and preprocessing."""

    name = "pair_distances"
    scalar = False

    def measure(self, embedding: Embedding) -> Array:
        distances = embedding.data_distances, embedding.embedding_distances
        return np.array([*distances, *embedding.distance_ranks])


def shepard(
    X: Any, scores: Any, *, info: Info | None = None, ax: Axes | None = None, **options: Any
) -> Figure:
    """Draw the distances in an embedding against those in the data, for all pairs of rows.

    Parameters
    ----------
    X : array-like, sparse matrix or Table of shape (n_samples, n_features)
        The data. By default, more than 1,000 rows are sampled down to that many.
    scores : array-like of shape (n_samples, n_components)
        The embedding of the same rows.
    info : Info, optional
        The fit. With it, ``X`` gets the fit's preprocessing and metric.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, instead of a new figure.
    **options
        Passed to `drkit.quality`: ``metric``, ``standardize``, ``missing``, ``sample_size`` and
        ``random_state``.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that contains ``ax``.

    Raises
    ------
    InputError
        If ``scores`` has missing values, or not as many rows as ``X``.
    """
    check_row_alignment(X, scores, "scores")
    scores = read_scores(scores)
    measures = quality(X, scores, measures=_PairDistances(), info=info, **options)
    x, y, *ranks = measures[_PairDistances.name]
    ax = prepare_axes(ax, (4.8, 4.0))
    if len(x) <= _MAX_SCATTERED_PAIRS:
        ax.scatter(x, y, s=7, color=BLUE, alpha=0.5, linewidths=0)
    else:
        blues = ListedColormap(colormaps["Blues"](np.linspace(0.2, 1, 128)))
        cells = ax.hexbin(x, y, gridsize=70, mincnt=1, cmap=blues, norm=LogNorm(), lw=0.1)
        add_colorbar(cells, [ax], "pairs", shrink=0.85)
    bins = np.array_split(np.argsort(x), int(np.clip(len(x) // 40, 1, 40)))
    medians = np.array([(np.median(x[pairs]), np.median(y[pairs])) for pairs in bins])
    ax.plot(*medians.T, color=RED, linewidth=1.4, label="median")
    ax.set_xlim(left=0)
    ax.set_ylim(bottom=0)
    _draw_legend(ax, loc="upper left")
    title = [] if info is None else [info.method]
    if np.ptp(ranks, axis=1).all():
        title.append(f"rank correlation {np.corrcoef(ranks)[0, 1]:.3f}")
    n_rows = round((1 + np.sqrt(1 + 8 * len(x))) / 2)  # The pair count is n (n - 1) / 2.
    footnote = f"All pairs of {n_rows:,} rows sampled from {len(scores):,}."
    labels = "distance in the data", "distance in the embedding"
    return label_axes(ax, ": ".join(title), *labels, [footnote] if n_rows < len(scores) else [])


def _draw_dimension_curve(result: Dimension, ax: Axes | None) -> Figure:
    if len(result.curve) < 2:
        raise InputError("result has no curve to draw: its estimator does not report one.")
    (x_name, x), *others = ((name, np.asarray(column)) for name, column in result.curve.items())
    is_component_axis, point_count = x_name in _COMPONENT_COLUMNS, len(x)
    if x_name == "component":  # A long, flat tail would compress the elbow.
        x = x[: max(_MIN_SCREE_COMPONENTS, 2 * result.dimension)]
    columns = {name: column[: len(x)] for name, column in others}
    noise, std = columns.pop("noise", None), columns.pop("cv_std", None)
    ax = prepare_axes(ax)
    for i, (name, y) in enumerate(columns.items()):
        _draw_line(ax, x, y, color=PALETTE[i % len(PALETTE)], label=_format_column_name(name))
        if std is not None and name == "cv_score":
            label = "± 1 SD over folds"
            ax.fill_between(x, y - std, y + std, color=BLUE, alpha=0.15, lw=0, label=label)
    if noise is not None:
        ax.plot(x, noise, color=RED, linestyle="--", linewidth=1.2, label="noise")
    if x.dtype.kind in "iu":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if is_component_axis and result.dimension:
        label = f"{result.dimension} kept"
        ax.axvline(result.dimension, color=MUTED_COLOR, linestyle=":", linewidth=1, label=label)
    if list(columns) == ["variance_share"]:
        ax.yaxis.set_major_formatter(_format_percent)
        ax.set_ylim(bottom=0)
    if len(ax.get_legend_handles_labels()[1]) > 1:
        _draw_legend(ax)
    suffix = "" if result.estimate is None else f" (estimate {result.estimate:.2f})"
    footnote = f"The first {len(x)} of {point_count:,} components." * (len(x) < point_count)
    labels = _format_column_name(x_name), ", ".join(map(_format_column_name, columns))
    return label_axes(ax, f"Dimension {result.dimension}{suffix}", *labels, [footnote])


def _format_percent(fraction: float, position: float) -> str:
    return f"{100 * fraction:.4g}%"


def _format_column_name(name: str) -> str:
    return _AXIS_LABELS.get(name, name.replace("_", " "))


def _draw_line(ax: Axes, x: Array, y: Array, **style: Any) -> None:
    marker = "o" if len(x) <= _MAX_MARKED_POINTS else ""
    ax.plot(x, y, marker=marker, markersize=3.5, linewidth=1.2, **style)


def _set_component_ticks(ax: Axes, component_count: int) -> None:
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.set_xlim(0.4, component_count + 0.6)


def _draw_legend(ax: Axes, loc: Any = "best") -> None:
    render_literally(ax.legend(loc=loc, frameon=False, fontsize=SMALL_FONT).get_texts())
