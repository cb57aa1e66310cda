"""The plot of quality against time, with its Pareto front."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter

from drkit.evaluate.benchmark.result import Benchmark, DimensionFilter
from drkit.numerics import Array
from drkit.plot.annotations import PointAnnotations
from drkit.plot.benchmark import rankings
from drkit.plot.colors import BLUE, RED
from drkit.plot.figure import label_axes, prepare_axes
from drkit.plot.style import SMALL_FONT


def draw_pareto_front(
    result: Benchmark, measure: str = "cv_score", *, n_components: DimensionFilter = "auto"
) -> Figure:
    """Draw each method's mean rank against its fit time, and join those that none dominates.

    The time is the geometric mean over the data sets. If a method has no time on some, it is
    adjusted by how long the other methods take on those, so that omitting a large one is no gain.
    It is CPU time if each fit has a measurable one, and wall time otherwise.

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
    # A clock with a coarse resolution, as on Windows, gives a short fit a CPU time of 0.
    has_cpu_times = (result.table.query("status == 'ok'")["cpu_seconds"] > 0).all()
    column, unit = ("cpu_seconds", "CPU seconds") if has_cpu_times else ("seconds", "seconds")
    times = result.table.groupby(["dataset", "method"])[column].mean(skipna=False).unstack()
    times = times.reindex(index=ranking.ranks.index, columns=means.index)
    seconds = compute_typical_times(times).dropna()
    names = seconds.index
    points = np.column_stack([seconds, means[names]])
    is_optimal, is_complete = find_pareto_front(points), times[names].notna().all().to_numpy()
    footnotes = ["No method is both faster and better ranked than one on the Pareto front."]
    if not is_complete.all():
        footnotes.append("Hollow: failed or not applicable on some data sets; time is estimated.")
    if len(untimed := means.index.difference(names)):
        footnotes.append(f"Failed on every data set: {', '.join(untimed)}.")
    width = float(np.clip(4.5 + len(names) / 12, 5, 9))  # In inches: names need area.
    title = f"Rank by {rankings.format_measure(measure)} against time"
    footnotes += rankings.describe_exclusions(ranking)
    figure = rankings.create_captioned_figure(width, 0.7 * width, title, footnotes)
    ax = prepare_axes(figure.add_subplot(xscale="log"))
    colors = np.where(is_optimal, RED, BLUE)
    fills = np.where(is_complete, colors, "white")
    ax.scatter(points[:, 0], points[:, 1], 18, c=list(fills), edgecolors=list(colors), zorder=3)
    front = np.unique(points[is_optimal], axis=0)
    ax.step(front[:, 0], front[:, 1], where="post", color=RED, alpha=0.45, label="Pareto front")
    ax.legend(loc="lower left", bbox_to_anchor=(0, 1), frameon=False, fontsize=SMALL_FONT)
    if len(names):
        # A margin for the names. It also makes the axis span at least two labeled ticks.
        ax.set_xlim(seconds.min() / 3, seconds.max() * 3)
    ax.set_ylim(1.04 * len(means) + 0.3, 0.7 - 0.04 * len(means))
    ax.yaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1))
    ax.set_yticks([1, *(tick for tick in ax.get_yticks() if 1 < tick <= len(means))])
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    ax.xaxis.set_major_formatter("{x:g}")
    ax.xaxis.set_minor_formatter(NullFormatter())
    order = np.argsort(~is_optimal, kind="stable")
    PointAnnotations(ax).add_names("row", points[order], list(names[order]))
    return label_axes(ax, "", f"{unit} per fit (geometric mean)", "mean rank (1 is best)")


def compute_typical_times(times: pd.DataFrame) -> pd.Series:
    """Fit log time as a method (column) effect plus a data set (row) effect with a mean of 0."""
    logs = times.clip(lower=1e-9).apply(np.log).dropna(how="all")
    is_timed = logs.notna().to_numpy()
    if logs.empty:
        return pd.Series(np.nan, times.columns)
    # The normal equations of the row effects, after elimination of the column means.
    weights = is_timed / np.maximum(is_timed.sum(axis=0), 1)
    matrix = np.diag(is_timed.sum(axis=1)) - weights @ is_timed.T
    residuals = (logs - logs.mean()).sum(axis=1).to_numpy()
    effects = np.linalg.lstsq(matrix, residuals, rcond=1e-10)[0]  # The least norm has a mean of 0.
    return logs.sub(effects, axis=0).mean().apply(np.exp)


def find_pareto_front(points: Array) -> Array:
    """Return the mask of the points that no other dominates; lower is better in each column."""
    differences = points[:, None] - points
    return np.asarray(~((differences >= 0).all(axis=2) & (differences > 0).any(axis=2)).any(axis=1))
