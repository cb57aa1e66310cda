"""The critical-difference diagram (Demšar 2006)."""

import math
from typing import Literal, get_args

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from drkit.core.inputs.validation import check_choice
from drkit.errors import InputError, format_count
from drkit.evaluate.benchmark.ranking import Ranking, check_probability
from drkit.evaluate.benchmark.result import Benchmark, DimensionFilter
from drkit.numerics import Array
from drkit.plot.benchmark import rankings
from drkit.plot.colors import BLUE, GRAY
from drkit.plot.figure import prepare_axes
from drkit.plot.fonts import render_literally
from drkit.plot.style import MUTED_COLOR, SMALL_FONT, TEXT_COLOR

type PairwiseTest = Literal["wilcoxon", "nemenyi"]
type Clique = tuple[int, int]  # The first and the last index, in the order of the mean ranks.

# With more methods, the lines from one axis to the names are too dense to follow.
_MAX_SINGLE_AXIS_METHODS = 12
_ROW_HEIGHT = 0.15  # In inches: one line of SMALL_FONT with spacing.
_CHARACTER_WIDTH = 0.06  # In inches, at SMALL_FONT.


def draw_critical_difference(
    result: Benchmark,
    measure: str = "cv_score",
    *,
    test: PairwiseTest = "wilcoxon",
    alpha: float = 0.05,
    n_components: DimensionFilter = "auto",
) -> Figure:
    """Draw the mean ranks, with a bar across each run of methods that the test does not separate.

    Up to 12 methods share one rank axis. With more, each has a row, and the bars are vertical.

    Parameters
    ----------
    result : Benchmark
        The result of `drkit.run_benchmark`.
    measure : str, default="cv_score"
        A measure or a group, as in `Benchmark.rank_methods`.
    test : {"wilcoxon", "nemenyi"}, default="wilcoxon"
        Wilcoxon's signed-rank test of each pair with Holm's correction, or Nemenyi's test of the
        mean ranks. The footnote names it.
    alpha : float, default=0.05
        The family-wise error rate.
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
    check_choice("test", test, get_args(PairwiseTest.__value__))
    check_probability("alpha", alpha)
    ranking = rankings.check_benchmark(result).rank_methods(measure, n_components)
    run_tests = _run_wilcoxon_tests if test == "wilcoxon" else _run_nemenyi_tests
    is_different, description = run_tests(ranking, alpha)
    cliques = find_cliques(is_different)
    means, labels = ranking.mean_ranks.to_numpy(), rankings.format_method_labels(ranking)
    dataset_count = format_count(len(ranking.ranks), "data set")
    title = f"Mean rank by {rankings.format_measure(measure)} on {dataset_count}; 1 is best"
    footnotes = [
        f"A bar joins methods of which no two differ significantly by {description}",
        *_describe_friedman_test(ranking),
        *rankings.describe_coverage(ranking),
        *rankings.describe_exclusions(ranking),
    ]
    label_width = _CHARACTER_WIDTH * (max(map(len, labels)) + 7)
    if len(means) <= _MAX_SINGLE_AXIS_METHODS:
        size = max(6, 3 + 2 * label_width), 0.6 + _ROW_HEIGHT * (len(means) + len(cliques)) / 2
        figure = rankings.create_captioned_figure(*size, title, footnotes)
        _draw_single_axis(figure.add_subplot(), means, labels, cliques)
    else:
        size = max(6.5, 4.5 + label_width), 0.5 + _ROW_HEIGHT * len(means)
        figure = rankings.create_captioned_figure(*size, title, footnotes)
        _draw_rows(figure, means, labels, cliques)
    return figure


def find_cliques(is_different: Array) -> list[Clique]:
    """Find the maximal runs of two or more consecutive methods without a significant pair."""
    cliques: list[Clique] = []
    last = 0
    for first in range(len(is_different)):
        last = previous = max(last, first)
        while last + 1 < len(is_different) and not is_different[first : last + 1, last + 1].any():
            last += 1
        if last > previous:
            cliques.append((first, last))
    return cliques


def _run_wilcoxon_tests(ranking: Ranking, alpha: float) -> tuple[Array, str]:
    """Return the upper triangular matrix of significant pairs, and a description of the test."""
    names, tests = ranking.mean_ranks.index, ranking.run_wilcoxon_tests()
    significant = tests[tests["p_holm"] <= alpha]
    is_different = np.zeros((len(names), len(names)), bool)
    is_different[tuple(names.get_indexer(significant[key]) for key in ("method", "other"))] = True
    description = f"Wilcoxon signed-rank tests with Holm's correction (alpha = {alpha:g})."
    # The smallest two-sided p-value on n data sets is 2 ** (1 - n).
    required_count = math.ceil(1 + math.log2(max(len(tests), 1) / alpha))
    if len(ranking.ranks) < required_count:
        description += f" No pair can be significant on fewer than {required_count} data sets."
    return is_different, description


def _run_nemenyi_tests(ranking: Ranking, alpha: float) -> tuple[Array, str]:
    """Return the matrix of significant pairs, and a description of the test."""
    means, difference = ranking.mean_ranks, ranking.compute_critical_difference(alpha)
    counts = ranking.ranks.count()[means.index].to_numpy()
    scales = np.sqrt(len(ranking.ranks) / np.minimum.outer(counts, counts))
    rank_differences = np.abs(np.subtract.outer(means.to_numpy(), means.to_numpy()))
    description = f"Nemenyi's test (alpha = {alpha:g}, critical difference {difference:.2f}"
    if scales.max() > 1:
        description += ", times sqrt(n/m) for a method marked [m/n]"
    return rank_differences > difference * scales, f"{description})."


def _describe_friedman_test(ranking: Ranking) -> list[str]:
    try:
        test = ranking.run_friedman_test()
    except InputError:  # There are too few data sets or methods.
        return []
    methods = f"the {len(test.methods)} methods that apply to every data set"
    return [f"Friedman test of {methods}: p = {test.p_value:.2g}."]


def _draw_single_axis(ax: Axes, means: Array, labels: list[str], cliques: list[Clique]) -> None:
    count, left_count = len(means), math.ceil(len(means) / 2)
    first_row = 1.2 + len(cliques) / 2
    prepare_axes(ax).set(xlim=(0.7, count + 0.3), ylim=(first_row + left_count - 0.5, 0))
    ax.set(xticks=range(1, count + 1), yticks=[])
    ax.xaxis.tick_top()
    ax.spines[:].set_visible(False)
    ax.spines["top"].set(visible=True, bounds=(1, count))
    for index, (mean, label) in enumerate(zip(means, labels, strict=True)):
        is_left = index < left_count
        x, row = (0.7, index) if is_left else (count + 0.3, count - 1 - index)
        y = first_row + row
        ax.plot([mean, mean, x], [0, y, y], color=MUTED_COLOR, linewidth=0.7)
        text = ax.annotate(
            f"{label}  {mean:.2f}" if is_left else f"{mean:.2f}  {label}",
            (x, y),
            (-3 if is_left else 3, 0),
            textcoords="offset points",
            annotation_clip=False,
        )
        text.set(ha="right" if is_left else "left", va="center", size=SMALL_FONT, color=TEXT_COLOR)
    for index, clique in enumerate(cliques):
        y = 0.6 + index / 2
        ax.plot(means[list(clique)], [y, y], color=BLUE, linewidth=3, gid=f"clique-{index}")
    render_literally(ax.texts)


def _draw_rows(figure: Figure, means: Array, labels: list[str], cliques: list[Clique]) -> None:
    rows = np.arange(len(means))
    ratios = (50, min(40, len(cliques) + 2))
    ax, bar_ax = figure.subplots(1, 2, width_ratios=ratios)
    for panel in (ax, bar_ax):
        prepare_axes(panel).set_ylim(len(means) - 0.4, -0.6)
        panel.hlines(rows, 0, 1, GRAY, lw=0.4, transform=panel.get_yaxis_transform(), zorder=0)
    ax.plot(means, rows, "o", color=TEXT_COLOR, markersize=3.5)
    ax.set_yticks(rows, [f"{name}  {mean:.2f}" for name, mean in zip(labels, means, strict=True)])
    ticks = np.asarray(MaxNLocator(6, steps=[1, 2, 5, 10], integer=True).tick_values(0, len(means)))
    ax.set(xticks=[1, *ticks[ticks > 1]], xlim=(0.5, len(means) + 0.5))
    ax.tick_params(top=True, labeltop=True, left=False)
    ax.spines["top"].set_visible(True)
    render_literally(ax.get_yticklabels())
    for index, clique in enumerate(cliques):
        bar_ax.plot([index, index], clique, color=BLUE, linewidth=2.2, gid=f"clique-{index}")
    bar_ax.set_xlim(-1, len(cliques))
    bar_ax.set_axis_off()
