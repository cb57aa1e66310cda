"""Control charts of outlier scores, and the contributions of the features to one row's score."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drkit.core.inputs.validation import check_integer
from drkit.errors import InputError
from drkit.numerics import Array
from drkit.plot.annotations import PointAnnotations
from drkit.plot.colors import BLUE, RED
from drkit.plot.figure import check_type, label_axes, prepare_axes
from drkit.plot.fonts import render_literally
from drkit.plot.style import MUTED_COLOR
from drkit.plot.text import truncate_label

_AXIS_LABELS = {
    "t2": "Hotelling's T²",
    "q": "Q (squared residual)",
    "distance": "distance to the training rows",
}
# Heuristics for legibility.
_MAX_NAMED_ROWS = 10
_MAX_LINEAR_RATIO = 8  # An axis that extends beyond this multiple of its limit is logarithmic.
_MAX_VECTOR_POINTS = 5_000  # More points are rasterized in a vector file.


def outliers(result: pd.DataFrame, *, ax: Axes | None = None) -> Figure:
    """Draw Q against Hotelling's T², or the one statistic of each row, with the control limits.

    The most extreme outliers are named by the frame's index.

    Parameters
    ----------
    result : pandas.DataFrame
        The result of `Info.score_outliers`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that contains ``ax``.
    """
    names, ax = _list_statistics(result), prepare_axes(ax)
    is_outlier = result["is_outlier"].to_numpy(bool)
    points = result[names].to_numpy(float)
    if len(names) == 1:
        points = np.column_stack([np.arange(len(result)), points])
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    is_large = len(points) > _MAX_VECTOR_POINTS
    for rows, color, marker in ((~is_outlier, BLUE, "o"), (is_outlier, RED, "^")):
        x, y = points[rows].T
        size = 3 if is_large else 14
        ax.scatter(x, y, size, color, marker=marker, linewidths=0, alpha=0.8, rasterized=is_large)
    axis_methods: tuple[Any, ...] = (
        (ax.axhline, ax.set_yscale, ax.set_ylim),
        (ax.axvline, ax.set_xscale, ax.set_xlim),
    )
    for name, (draw_line, set_scale, set_range) in zip(names[::-1], axis_methods, strict=False):
        limit = float(result[f"{name}_limit"].iloc[0])
        if np.isfinite(limit):
            draw_line(limit, color=MUTED_COLOR, linestyle="--", linewidth=0.8)
        if 0 < _MAX_LINEAR_RATIO * limit < result[name].max():
            set_scale("symlog", linthresh=10 ** np.floor(np.log10(limit)))
        set_range(0, None)
    order = np.argsort(-_compute_limit_ratios(result, names).max(axis=1), kind="stable")
    named = order[is_outlier[order] & np.isfinite(points[order]).all(axis=1)][:_MAX_NAMED_ROWS]
    PointAnnotations(ax).add_names("row", points[named], list(result.index[named]))
    title = f"{is_outlier.sum():,} of {len(result):,} rows exceed a control limit"
    x_label = _AXIS_LABELS[names[0]] if len(names) == 2 else "row"
    return label_axes(ax, title, x_label, _AXIS_LABELS[names[-1]])


def outlier_contributions(
    result: pd.DataFrame, row: Hashable | None = None, *, top: int = 15, ax: Axes | None = None
) -> Figure:
    """Draw the features that contribute most to one row's statistic.

    Of T² and Q, it is the one that is larger relative to its limit.

    Parameters
    ----------
    result : pandas.DataFrame
        The result of `Info.score_outliers` with ``contributions=True``.
    row : hashable, optional
        A label of the frame's index. By default, the most extreme row.
    top : int, default 15
        The number of features to draw.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that contains ``ax``.
    """
    names, top = _list_statistics(result), check_integer("top", top, 1)
    if row is not None:
        if row not in result.index:
            raise InputError(f"row={row!r} is not in the index of the result.")
        result = result.loc[[row]]
    ratios = _compute_limit_ratios(result, names)
    index, statistic = divmod(int(ratios.argmax()), len(names))
    name, record = names[statistic], result.iloc[index]
    terms = record[result.columns.str.startswith(f"{name}: ")].astype(float)
    if terms.empty:
        raise InputError("The result has no contributions: score it with contributions=True.")
    terms = terms.iloc[np.argsort(-np.abs(terms.to_numpy()), kind="stable")[:top]]
    ax = prepare_axes(ax, (4.8, 1.1 + 0.17 * len(terms)))
    ax.barh(np.arange(len(terms)), terms.to_numpy(), color=BLUE)
    labels = [truncate_label(label.removeprefix(f"{name}: "), 30) for label in terms.index]
    ax.set_yticks(np.arange(len(terms)), labels)
    ax.invert_yaxis()
    render_literally(ax.get_yticklabels())
    title = f"row {record.name}: {record[name]:.3g}, with the limit {record[f'{name}_limit']:.3g}"
    return label_axes(ax, title, f"contribution to {_AXIS_LABELS[name]}")


def _list_statistics(result: pd.DataFrame) -> list[str]:
    """Return the statistics of a result, without a Q that is 0 because all axes were kept."""
    requirement = "result must be a frame from info.score_outliers"
    columns = set(check_type(result, pd.DataFrame, requirement).columns)
    names = [name for name in _AXIS_LABELS if {name, f"{name}_limit", "is_outlier"} <= columns]
    if not names or result.empty:
        raise InputError(f"{requirement}, with at least one row.")
    return [name for name in names if name != "q" or result["q"].any() or len(names) == 1]


def _compute_limit_ratios(result: pd.DataFrame, names: list[str]) -> Array:
    limits = result[[f"{name}_limit" for name in names]].to_numpy(float)
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        return np.asarray(np.nan_to_num(result[names].to_numpy(float) / limits))
