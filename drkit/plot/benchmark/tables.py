"""Build the tables of a benchmark as plain text cells, for LaTeX, Markdown and HTML."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from drkit.evaluate.benchmark.ranking import Ranking
from drkit.evaluate.benchmark.result import GROUPS, Benchmark, DimensionFilter
from drkit.plot.benchmark import rankings
from drkit.plot.benchmark.heatmap import RANK_COLORMAP, format_rank

CONTROL_NAME = "random (control)"
_NOT_RANKED = "excluded"
_PARTIAL_MARK = "*"
_CONTROL_NOTE = "The control is a random embedding. It shows chance, and is not ranked."


@dataclass(frozen=True)
class Cell:
    text: str
    is_best: bool = False
    is_failure: bool = False
    shade: int | None = None  #: an index into RANK_COLORMAP


@dataclass(frozen=True)
class TextTable:
    """A table with one row for each method. No text is escaped."""

    caption: str
    methods: Sequence[str]
    columns: Sequence[tuple[str, Sequence[Cell]]]  #: the headers, which can repeat, and the cells
    notes: Sequence[str]
    has_control: bool = False  #: whether the last row is the control

    def list_rows(self) -> list[tuple[str, list[Cell]]]:
        return [
            (method, [cells[index] for _, cells in self.columns])
            for index, method in enumerate(self.methods)
        ]


def build_table(result: Benchmark, measure: str | None, n_components: DimensionFilter) -> TextTable:
    """Build the summary if ``measure`` is None, else the table of that group or measure."""
    if measure is None:
        return _build_summary(result, n_components)
    ranking = result.rank_methods(measure, n_components)
    build = _build_group_table if measure in GROUPS else _build_measure_table
    return build(result, ranking)


def build_rank_table(result: Benchmark, ranking: Ranking) -> TextTable:
    """Tabulate the rank on each data set, with the shades of the heat map."""
    names = ranking.mean_ranks.index
    statuses = rankings.tabulate_statuses(result, ranking)[names]
    columns = [_build_mean_rank_column(ranking)]
    for dataset, ranks in ranking.ranks[names].iterrows():
        cells = [
            _build_status_cell(status)
            if status
            else Cell(format_rank(rank), shade=int((rank - 1) / len(names) * RANK_COLORMAP.N))
            for rank, status in zip(ranks, statuses.loc[str(dataset)], strict=True)
        ]
        columns.append((str(dataset), cells))
    caption = f"Rank by {rankings.format_measure(ranking.measure)} on each data set; 1 is best."
    return TextTable(caption, list(names), columns, _describe_statuses(statuses))


def _build_summary(result: Benchmark, n_components: DimensionFilter) -> TextTable:
    summary = result.summarize_ranks(n_components)
    columns, notes = [], []
    for name in ("cv_score", *GROUPS):
        if name in summary:
            header = "held-out" if name == "cv_score" else name
            cells = _build_cells(summary[name], "{:.2f}".format, False, _NOT_RANKED)
            columns.append((header, cells))
            exclusions = rankings.describe_exclusions(result.rank_methods(name, n_components))
            notes += exclusions
    columns.append(("seconds", _build_cells(summary["seconds"], _format_seconds, None)))
    for header, name in (("data sets", "datasets"), ("failures", "failures")):
        columns.append((header, _build_cells(summary[name], str, None)))
    legend = (
        "seconds: the median time of a fit. data sets: those to which the method applies. "
        "failures: those on which a seed failed or timed out, and the method ranks last."
    )
    caption = "Mean rank over the data sets; 1 is best."
    return TextTable(caption, list(summary.index), columns, [legend, *dict.fromkeys(notes)])


def _build_measure_table(result: Benchmark, ranking: Ranking) -> TextTable:
    names, measure = ranking.mean_ranks.index, ranking.measure
    statuses = rankings.tabulate_statuses(result, ranking)[names]
    control = result.control.groupby("dataset")[measure].mean().reindex(statuses.index)
    format_number = _format_seconds if measure == "seconds" else _format_score
    header, cells = _build_mean_rank_column(ranking)
    columns = [(header, [*cells, Cell("")])]
    for dataset in statuses.index:
        values = ranking.values[names].loc[dataset]
        cells = _build_cells(values, format_number, ranking.higher_is_better)
        pairs = zip(cells, statuses.loc[dataset], strict=True)
        cells = [_build_status_cell(status) if status else cell for cell, status in pairs]
        columns.append((dataset, cells + _build_cells(control[[dataset]], format_number, None)))
    direction = "higher" if ranking.higher_is_better else "lower"
    caption = f"Mean {rankings.format_measure(measure)} over the seeds; {direction} is better."
    notes = [_CONTROL_NOTE, *_describe_statuses(statuses), *rankings.describe_exclusions(ranking)]
    return TextTable(caption, [*names, CONTROL_NAME], columns, notes, has_control=True)


def _build_group_table(result: Benchmark, ranking: Ranking) -> TextTable:
    names = ranking.mean_ranks.index
    header, cells = _build_mean_rank_column(ranking)
    columns, notes = [(header, [*cells, Cell("")])], [_CONTROL_NOTE]
    members = result.measures[result.measures["group"] == ranking.measure]
    for measure, higher_is_better in members["higher_is_better"].items():
        values = result.table.groupby(["dataset", "method"])[str(measure)].mean(skipna=False)
        values_by_method = values.unstack().reindex(columns=names).dropna(how="all")
        if values_by_method.empty:
            continue
        means, is_complete = values_by_method.mean(), values_by_method.notna().all()
        # A mean over fewer data sets is not comparable, so it is never marked as the best.
        cells = _build_cells(means.where(is_complete), _format_score, higher_is_better)
        for index in np.flatnonzero(~is_complete & means.notna()):
            cells[index] = Cell(_format_score(means.iloc[index]) + _PARTIAL_MARK)
            notes.append(f"{_PARTIAL_MARK}: the method has no value on some of the data sets.")
        control = result.control[result.control["dataset"].isin(values_by_method.index)]
        cells += _build_cells(control[[measure]].mean(), _format_score, None)
        columns.append((str(measure), cells))
        if not higher_is_better:
            notes.append(f"Lower is better for {measure}.")
    caption = f"Mean of the {ranking.measure} measures over the data sets and seeds."
    notes = [*dict.fromkeys(notes), *rankings.describe_exclusions(ranking)]
    return TextTable(caption, [*names, CONTROL_NAME], columns, notes, has_control=True)


def _build_mean_rank_column(ranking: Ranking) -> tuple[str, list[Cell]]:
    return "mean rank", _build_cells(ranking.mean_ranks, "{:.2f}".format, False)


def _build_cells(
    values: pd.Series,
    format_number: Callable[[float], str],
    higher_is_better: bool | None,
    missing_text: str = rankings.NOT_APPLICABLE,
) -> list[Cell]:
    """Format a column. Unless ``higher_is_better`` is None, mark all that print as its best."""
    best, finite = None, values[np.isfinite(values)]
    if higher_is_better is not None and len(finite):
        best = format_number(finite.max() if higher_is_better else finite.min())
    texts = [format_number(value) if math.isfinite(value) else missing_text for value in values]
    return [Cell(text, text == best) for text in texts]


def _build_status_cell(status: str) -> Cell:
    return Cell(status, is_failure=status != rankings.NOT_APPLICABLE)


def _describe_statuses(statuses: pd.DataFrame) -> list[str]:
    present = set(statuses.to_numpy().flat)
    notes = ["n/a: the method does not apply."] if rankings.NOT_APPLICABLE in present else []
    if failures := sorted(present - {"", rankings.NOT_APPLICABLE}):
        notes.append(f"{', '.join(failures)}: a seed has no value, and the method ranks last.")
    return notes


def _format_score(value: float) -> str:
    return f"{value:z.3f}" if abs(value) < 100 else f"{value:.3g}"


def _format_seconds(value: float) -> str:
    return f"{value:.3f}" if value >= 0.01 else f"{value:.4f}"
