"""The heat map of each method's rank on each data set."""

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

from drkit.evaluate.benchmark.result import Benchmark, DimensionFilter
from drkit.plot.benchmark import rankings
from drkit.plot.figure import prepare_axes
from drkit.plot.fonts import render_literally
from drkit.plot.style import MUTED_COLOR, SMALL_FONT, TEXT_COLOR
from drkit.plot.text import truncate_label

# From the best rank to the worst. Each shade is light enough for dark text.
RANK_COLORMAP = ListedColormap(colormaps["Blues"](np.linspace(0.62, 0.03, 16)))
_FAILURE_COLOR = "#F8D3B8"
_CELL_WIDTH, _CELL_HEIGHT = 0.27, 0.16  # In inches: a cell fits "10.5".


def draw_rank_heatmap(
    result: Benchmark, measure: str = "cv_score", *, n_components: DimensionFilter = "auto"
) -> Figure:
    """Draw the rank of each method (row, best first) on each data set (column).

    A cell is marked where the method failed, timed out or does not apply.

    Parameters
    ----------
    result : Benchmark
        The result of `drkit.run_benchmark`.
    measure : str, default="cv_score"
        A measure or a group, as in `Benchmark.rank_methods`.
    n_components : int, "auto" or "any", default="auto"
        As in `Benchmark.rank_methods`.

    Returns
    -------
    matplotlib.figure.Figure

    Raises
    ------
    InputError
        If an argument is invalid, or no method can be ranked by ``measure``.
    """
    ranking = rankings.check_benchmark(result).rank_methods(measure, n_components)
    means = ranking.mean_ranks
    ranks = ranking.ranks[means.index].to_numpy().T
    statuses = rankings.tabulate_statuses(result, ranking)[means.index].to_numpy().T
    row_labels = [truncate_label(name, 44) for name in means.index]
    column_labels = [truncate_label(name) for name in ranking.ranks.index]
    failures = sorted(set(statuses.flat) - {"", rankings.NOT_APPLICABLE})
    footnotes = ["1, the darkest, is best. The mean rank is on the right."]
    if failures:
        key = ", ".join(f"{status[0].upper()}: {status}" for status in failures)
        footnotes.append(f"{key}. These rank last.")
    if np.isnan(ranks).any():
        footnotes.append(f"n/a: not applicable. The other ranks then span 1 to {len(means)}.")
    figure = rankings.create_captioned_figure(
        max(4.8, 1.2 + 0.06 * max(map(len, row_labels)) + _CELL_WIDTH * len(column_labels)),
        0.5 + 0.045 * max(map(len, column_labels)) + _CELL_HEIGHT * len(row_labels),
        f"Rank by {rankings.format_measure(measure)}",
        footnotes + rankings.describe_exclusions(ranking),
    )
    ax = prepare_axes(figure.add_subplot())
    colors = RANK_COLORMAP.with_extremes(bad="white", over=_FAILURE_COLOR)
    shades = np.where(np.isin(statuses, failures), 2, (ranks - 1) / len(means))
    ax.pcolormesh(shades, cmap=colors, vmin=0, vmax=1, edgecolors="white", linewidth=0.5)
    for (row, column), status in np.ndenumerate(statuses):
        label = status[0].upper() if status in failures else status
        ax.text(
            column + 0.5,
            row + 0.53,
            label or format_rank(ranks[row, column]),
            color=MUTED_COLOR if status == rankings.NOT_APPLICABLE else TEXT_COLOR,
            size=SMALL_FONT - 1.5,
            ha="center",
            va="center",
            in_layout=False,
        )
    rows = np.arange(len(means)) + 0.5
    ax.invert_yaxis()
    ax.xaxis.tick_top()
    ax.set_yticks(rows, row_labels)
    columns = np.arange(len(column_labels)) + 0.5
    ax.set_xticks(columns, column_labels, rotation=55, ha="left", rotation_mode="anchor")
    mean_axis = ax.secondary_yaxis("right")
    mean_axis.set_yticks(rows, [f"{mean:.2f}" for mean in means])
    for panel in (ax, mean_axis):
        panel.tick_params(length=0, labelsize=SMALL_FONT)
        panel.spines[:].set_visible(False)
    render_literally([*ax.get_xticklabels(), *ax.get_yticklabels()])
    return figure


def format_rank(rank: float) -> str:
    """Format a rank with one decimal if it is fractional, as in a tie."""
    return f"{rank:.1f}".removesuffix(".0")
