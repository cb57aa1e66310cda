"""The titles, labels and footnotes that all outputs of a ranking share."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from drkit.evaluate.benchmark.ranking import Ranking
from drkit.evaluate.benchmark.result import GROUPS, Benchmark
from drkit.plot.figure import check_type, create_figure
from drkit.plot.fonts import render_literally
from drkit.plot.style import LARGE_FONT, MUTED_COLOR, SMALL_FONT
from drkit.plot.text import truncate_label, wrap_text

NOT_APPLICABLE = "n/a"
_MAX_NAME_LENGTH = 44  # In characters: it fits a method with two parameters.
_MARGIN = 0.08  # In inches, around the title and the footnotes.
_LINE_HEIGHT = 1.3 / 72  # In inches per point of font size.


def check_benchmark(result: Benchmark) -> Benchmark:
    return check_type(result, Benchmark, "result must be the result of drkit.run_benchmark")


def list_rankings(result: Benchmark, summary: pd.DataFrame) -> list[str]:
    """List the rankings in ``summary``, and the measures outside the groups that have values."""
    others = result.measures.index[result.measures["group"] == "other"]
    names = [name for name in ("cv_score", *GROUPS) if name in summary]
    return names + [name for name in others if result.table[name].notna().any()]


def format_measure(measure: str) -> str:
    """Format the name of a measure or a group for use in a sentence."""
    if measure in GROUPS:
        return f"{measure} measures"
    return "held-out score" if measure == "cv_score" else measure


def format_method_labels(ranking: Ranking) -> list[str]:
    """Label the methods, best first, with the data set count of each that is not ranked on all."""
    counts, total = ranking.ranks.count(), len(ranking.ranks)
    return [
        truncate_label(name, _MAX_NAME_LENGTH)
        + f" [{counts[name]}/{total}]" * int(counts[name] < total)
        for name in ranking.mean_ranks.index
    ]


def describe_coverage(ranking: Ranking) -> list[str]:
    """Explain the counts in `format_method_labels`, if there are any."""
    is_partial = ranking.ranks.isna().any(axis=None)
    return ["[m/n]: the method applies to m of the n data sets."] if is_partial else []


def describe_exclusions(ranking: Ranking) -> list[str]:
    """Format one line for each reason for which methods are not ranked."""
    names: dict[str, list[str]] = {}
    for name, reason in ranking.excluded.items():
        names.setdefault(reason, []).append(name)
    return [f"Not ranked: {', '.join(names[reason])}. {reason}" for reason in names]


def tabulate_statuses(result: Benchmark, ranking: Ranking) -> pd.DataFrame:
    """Return why each data set (row) and method (column) has no value; "" if it has one."""
    values = ranking.values
    failures = result.table[~result.table["status"].isin(["ok", "not_applicable"])]
    statuses = failures.groupby(["dataset", "method"])["status"].first().unstack()
    defaults = np.select([values.isna(), np.isinf(values)], [NOT_APPLICABLE, "undefined"], "")
    statuses = statuses.reindex(index=values.index, columns=values.columns).astype(object)
    return statuses.where(statuses.notna(), defaults)


def create_captioned_figure(
    width: float, height: float, title: str, footnotes: Iterable[str]
) -> Figure:
    """Create a figure with this size in inches for its axes, plus a title and footnotes.

    These span the figure, since long method names can leave the axes too narrow for them.
    """
    text_width = 0.95 * 72 * width
    title = wrap_text(title, text_width / LARGE_FONT)
    footnote = "\n".join(wrap_text(line, text_width / SMALL_FONT) for line in footnotes)
    top = len(title.splitlines()) * LARGE_FONT * _LINE_HEIGHT + _MARGIN
    bottom = len(footnote.splitlines()) * SMALL_FONT * _LINE_HEIGHT + _MARGIN
    total = top + height + bottom
    figure = create_figure(width, total)
    figure.set_layout_engine("constrained", rect=(0, bottom / total, 1, height / total))
    footnote_position = (_MARGIN / width, (bottom - _MARGIN / 2) / total)
    texts = [
        figure.text(0.5, 1 - _MARGIN / total, title, size=LARGE_FONT, ha="center", va="top"),
        figure.text(*footnote_position, footnote, size=SMALL_FONT, color=MUTED_COLOR, va="top"),
    ]
    render_literally(texts)
    return figure
