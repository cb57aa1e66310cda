"""Plots of scores and of agreement against the values of a parameter."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drkit.evaluate.model_selection.candidates import get_method_name
from drkit.evaluate.stability import Stability
from drkit.evaluate.tune_result import Tuning
from drkit.plot.colors import BLUE, GRAY, ORANGE, RED
from drkit.plot.figure import check_type, create_figure, label_axes, prepare_axes
from drkit.plot.fonts import render_literally
from drkit.plot.style import LARGE_FONT, MUTED_COLOR, SMALL_FONT
from drkit.plot.text import format_value, truncate_label, wrap_text

_MAX_TICKS = 12  # A heuristic: more tick labels would overlap.
# The squares are larger and lie underneath, so that both are visible where they coincide.
_AGREEMENT_STYLES: list[tuple[str, dict[str, Any]]] = [
    ("neighbors", {"color": BLUE, "marker": "o", "ms": 3.5, "lw": 1.2, "zorder": 3}),
    ("clusters", {"color": ORANGE, "marker": "s", "ms": 5.5, "lw": 1.2}),
]


def tuning(result: Tuning) -> Figure:
    """Draw the score against each searched parameter, with the others at their best values.

    The dashed line is the nested cross-validated score, which is the one to report. The dotted
    line is chance.

    Parameters
    ----------
    result : Tuning
        The result of `drkit.tune`.

    Returns
    -------
    matplotlib.figure.Figure
        A new figure, with one panel for each parameter that was varied.

    Raises
    ------
    InputError
        If ``result`` has another type.
    """
    table = check_type(result, Tuning, "tuning takes the result of drkit.tune").table
    scores, stds = table.cv_score.to_numpy(), table.cv_std.to_numpy()
    columns = {name: table[name].tolist() for name in result.parameters}
    at_best = {
        name: np.array([value == result.best_params[name] for value in column])
        for name, column in columns.items()
    }
    is_best = np.all(list(at_best.values()), axis=0)
    varied = [name for name in columns if not at_best[name].all()] or [*columns][:1]
    figure = create_figure(max(4.8, 0.6 + 2.6 * len(varied)), 3.6)
    panels = figure.subplots(1, len(varied), sharey=True, squeeze=False)[0]
    for ax, name in zip(panels, varied, strict=True):
        values = _sort_distinct(columns[name])
        x = np.array([values.index(value) for value in columns[name]])
        in_slice = np.all([np.ones(len(x), bool), *(at_best[n] for n in columns if n != name)], 0)
        rows = np.flatnonzero(in_slice)[np.argsort(x[in_slice])]
        prepare_axes(ax)
        if not in_slice.all():
            ax.plot(x[~in_slice], scores[~in_slice], ".", color=GRAY, label="other settings")
        style = {"color": BLUE, "marker": "o", "markersize": 3.5, "lw": 1.2, "elinewidth": 0.7}
        style["linestyle"] = "-" if all(isinstance(value, Real) for value in values) else ""
        ax.errorbar(x[rows], scores[rows], stds[rows], label="mean ± SD over folds", **style)
        ax.plot(x[is_best], scores[is_best], "o", color=RED, fillstyle="none", ms=9, label="best")
        label = f"nested score {result.score:.3f}"
        ax.axhline(result.score, color=RED, linestyle="--", linewidth=1, label=label)
        if np.isfinite(result.chance):
            label = f"chance {result.chance:.3f}"
            ax.axhline(result.chance, color=MUTED_COLOR, linestyle=":", linewidth=1, label=label)
        _set_value_ticks(ax, values)
        label_axes(ax, "", name, truncate_label(result.scoring, 40) * (name == varied[0]))
    assignments = [f"{name}={format_value(value)}" for name, value in result.best_params.items()]
    title = f"{get_method_name(result.method)}: best at {', '.join(assignments)}"
    if result.recommended is None:
        title += ", not clearly above chance"
    if failed := int((table.status != "ok").sum()):
        title += f" ({failed} of {len(table)} settings failed)"
    title = wrap_text(title, 66 * figure.get_figwidth() / LARGE_FONT)
    render_literally([figure.suptitle(title, fontsize=LARGE_FONT)])
    entries = figure.axes[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=3, frameon=False, fontsize=SMALL_FONT)
    return figure


def stability(result: Stability, *, ax: Axes | None = None) -> Figure:
    """Draw the agreement of embeddings between seeds, and between consecutive parameter values.

    Parameters
    ----------
    result : Stability
        The result of `drkit.stability`. Its stable range is shaded.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that contains ``ax``.

    Raises
    ------
    InputError
        If ``result`` has another type.
    """
    table = check_type(result, Stability, "stability takes the result of drkit.stability").table
    ax = prepare_axes(ax, (5.2, 3.9))
    x = np.arange(len(table))
    for name, style in _AGREEMENT_STYLES:
        ax.plot(x, table[f"seed_{name}"], label=f"{name}, between seeds", **style)
        if len(x) > 1:
            y, label = table[f"step_{name}"].to_numpy()[1:], f"{name}, between values"
            ax.plot(x[1:] - 0.5, y, ls="--", mfc="white", label=label, **style)
    ax.axhline(result.threshold, color=MUTED_COLOR, linestyle=":", linewidth=1, label="threshold")
    if len(stable := x[table.stable.to_numpy(bool)]):
        ax.axvspan(stable[0] - 0.3, stable[-1] + 0.3, color=BLUE, alpha=0.08, lw=0, label="stable")
    ax.set_ylim(min(0, ax.get_ylim()[0]), 1.05)
    _set_value_ticks(ax, table.index.tolist())
    ax.legend(loc="best", frameon=False, fontsize=SMALL_FONT)
    if result.stable_range is None:
        summary = "not stable"
    elif result.parameter is None:
        summary = "stable across seeds"
    else:
        bounds = " to ".join(dict.fromkeys(map(format_value, result.stable_range)))
        summary = f"stable at {result.parameter} {bounds}"
    footnotes = [f"{result.n_seeds} seeds, {result.n_clusters} clusters; 0 is chance."]
    if len(failed := table.index[table.status != "ok"]):
        footnotes.append(f"No embedding at {', '.join(map(format_value, failed))}.")
    title = f"{result.method}: {summary}"
    return label_axes(ax, title, result.parameter or "", "agreement of embeddings", footnotes)


def _sort_distinct(column: Sequence[Any]) -> list[Any]:
    """Deduplicate values that need not be hashable: sorted numbers, then the rest in order."""
    distinct = [value for i, value in enumerate(column) if column.index(value) == i]
    numbers = sorted(value for value in distinct if isinstance(value, int | float))
    return numbers + [value for value in distinct if not isinstance(value, int | float)]


def _set_value_ticks(ax: Axes, values: Sequence[Any]) -> None:
    """Space the values evenly, which suits a linear, geometric or partly non-numeric grid."""
    ticks = range(0, len(values), math.ceil(len(values) / _MAX_TICKS))
    names = [format_value(values[tick]) for tick in ticks]
    is_crowded = len(names) * max(map(len, names)) > 36
    rotated: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    ax.set_xticks(ticks, names, **(rotated if is_crowded else {}))
    ax.set_xlim(-0.5, len(values) - 0.5)
    render_literally(ax.get_xticklabels())
