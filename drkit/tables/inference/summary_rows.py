"""Leave out first and last rows that hold statistics of the others, such as a total or a mean."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import dropwhile

import numpy as np

from drkit.core.contract.notes import Note
from drkit.errors import Message, Parameter, format_list
from drkit.numerics import Array, is_sparse
from drkit.tables.column_statistics import ColumnStatistics
from drkit.tables.concatenation import mark_last
from drkit.tables.row_block import RowBlock, TableSource

#: The rows at each end of a table that are examined, so the least size of a block.
MIN_BLOCK_ROWS = 100
# Without a name that says so, a sum of fewer terms may be chance, as in 10, 20, 30, 60.
_MIN_TERMS = 5
# Trailing rows that are examined: enough for a full list of descriptive statistics.
_MAX_SUMMARY_ROWS = 12
# Heuristic: bounds the copy that is made of the columns with missing values.
_STEP_ROWS = 2**13
# A printed statistic is rounded. The absolute tolerance covers two decimals.
_RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE = 0.02, 0.005
_is_total_or_mean = re.compile(
    r"(?i)((grand |sub)?totals?|sum|mean|average|avg|summe|gesamt|mittelwert"
    r"|合计|总计|合計|總計|平均值?|均值):?"
).fullmatch
_is_total = re.compile("(?i)total|summe|gesamt|[计計]").search
_may_be_total = re.compile(r"(?i)^$|^(all|overall|sum)\b|total|gesamt|[计計]").search
_is_other_statistic = re.compile(
    r"(?i)(median|min(imum)?|max(imum)?|count|n|range|s\.?[de]\.?(m\.?)?|std?\.? ?(dev\.?)?"
    r"|standard (deviation|error)|var(iance)?|%?(cv|rsd)%?|标准差|標準差|最[大小]值):?"
).fullmatch


class _ColumnSums:
    """The sums and counts of the finite values in the rows seen so far."""

    def __init__(self, column_count: int) -> None:
        self.sums, self.counts = np.zeros((2, column_count))

    def add_rows(self, block: RowBlock, stop: int | None = None) -> None:
        """Add the rows up to ``stop``."""
        stop = block.row_count if stop is None else stop
        if block.statistics:
            self._add_statistics(block.statistics)
            if stop < block.row_count:
                self._add_statistics(ColumnStatistics.from_rows(block.numbers[stop:]), sign=-1)
        else:
            for start in range(0, stop, _STEP_ROWS):
                rows = block.numbers[start : min(stop, start + _STEP_ROWS)]
                self._add_statistics(ColumnStatistics.from_rows(rows))

    def _add_statistics(self, statistics: ColumnStatistics, sign: int = 1) -> None:
        with np.errstate(over="ignore", invalid="ignore"):
            self.sums += sign * statistics.sums
        self.counts += sign * statistics.counts

    def without_row(self, row: Array) -> _ColumnSums:
        result, is_finite = _ColumnSums(len(row)), np.isfinite(row)
        result.sums, result.counts = (
            self.sums - np.where(is_finite, row, 0),
            self.counts - is_finite,
        )
        return result

    def match_statistics(self, row: Array) -> bool:
        """Return whether most numbers of ``row`` are the rounded sums or means."""
        expected = np.array([self.sums, self.sums / np.maximum(self.counts, 1)])
        is_close = np.isclose(row, expected, _RELATIVE_TOLERANCE, _ABSOLUTE_TOLERANCE).any(axis=0)
        return bool(np.sum(is_close & (self.counts > 1)) > np.sum(~np.isnan(row)) / 2)

    def match_exact_sums(self, row: Array, neighbors: Array, name: str | None) -> bool:
        """Return whether most numbers of ``row`` are exact sums of too many terms to be chance."""
        min_term_count = 2 if name is not None and _may_be_total(name) else _MIN_TERMS
        has_terms = np.sum(abs(neighbors) > 0, axis=0) >= min_term_count
        is_sum = np.isclose(row, self.sums, 1e-9, 0) & has_terms & (row != 0)
        return bool(is_sum.sum() > max(1, np.sum(~np.isnan(row)) / 2))


def drop_summary_rows(
    source: TableSource, read_blocks: Callable[[], Iterable[RowBlock]]
) -> Iterator[tuple[RowBlock, bool]]:
    """Yield each block without the summary rows, and whether it is the last one.

    Every block must have `MIN_BLOCK_ROWS` rows, or else be the only one. ``read_blocks`` is called
    again, to sum the columns, only if the first row may hold totals.
    """
    for index, (block, is_last) in enumerate(_drop_last_rows(source, read_blocks())):
        if index == 0 and _may_lead_with_total(block):
            sums = _ColumnSums(len(source.names))
            for other, _ in [(block, True)] if is_last else _drop_last_rows(source, read_blocks()):
                sums.add_rows(other)
            block = _drop_first_row(block, sums.without_row(block.numbers[0]), source.sample_noun)
        yield block, is_last


def _drop_last_rows(
    source: TableSource, blocks: Iterable[RowBlock]
) -> Iterator[tuple[RowBlock, bool]]:
    sums, first_row = _ColumnSums(len(source.names)), None
    for block, is_last in mark_last(blocks):
        if is_sparse(block.numbers):
            yield block, is_last
            continue
        first_row = block.numbers[0].copy() if first_row is None else first_row
        if not is_last:
            sums.add_rows(block)
            yield block, False
            continue
        names = _find_summary_names(block)
        stop = block.row_count - max(1, len(names))
        sums.add_rows(block, stop)
        candidates = sums, sums.without_row(first_row)  # The first row may hold the totals too.
        if names:
            rows = block.numbers[stop:]
            is_summary = any(other.match_statistics(row) for row in rows for other in candidates)
        else:
            row, neighbors = block.numbers[-1], block.numbers[-MIN_BLOCK_ROWS:-1]
            name = _get_row_name(block, stop)
            is_summary = any(other.match_exact_sums(row, neighbors, name) for other in candidates)
        location = f"from {source.sample_noun} {block.row_numbers[stop]:,} on"
        yield _apply_verdict(block, slice(stop), is_summary, names, location), True


def _may_lead_with_total(block: RowBlock) -> bool:
    if is_sparse(block.numbers) or block.row_count < 3:
        return False
    if (name := _get_row_name(block, 0)) is not None and _may_be_total(name):
        return True
    row, neighbors = block.numbers[0], block.numbers[1:MIN_BLOCK_ROWS]
    with np.errstate(over="ignore", invalid="ignore"):
        is_dominant = abs(row) >= 0.999 * np.nansum(abs(neighbors), axis=0)
    return bool(is_dominant.sum() > np.sum(~np.isnan(row)) / 2)


def _drop_first_row(block: RowBlock, sums: _ColumnSums, sample_noun: str) -> RowBlock:
    name, row = _get_row_name(block, 0), block.numbers[0]
    # A name such as "average" that recurs is a class label.
    recurs = any(name in cells[1:MIN_BLOCK_ROWS].to_pylist() for cells in block.text.values())
    names = [name] if name and _is_total_or_mean(name) and not recurs else []
    if names:
        is_summary = sums.match_statistics(row)
    else:
        is_summary = sums.match_exact_sums(row, block.numbers[1:MIN_BLOCK_ROWS], name)
    location = f"in {sample_noun} {block.row_numbers[0]:,}"
    return _apply_verdict(block, slice(1, None), is_summary, names, location)


def _apply_verdict(
    block: RowBlock, sample_rows: slice, is_summary: bool, names: list[str], location: str
) -> RowBlock:
    """Keep only ``sample_rows`` if the others are a summary, and warn if they are only so named."""
    description = f"{format_list(names) or 'the sums'} {location}"
    if is_summary:
        block = block.take(sample_rows)
        message = f"Left out the statistics of the other rows: {description}."
        message += "" if names else " A schema with drop_totals=False keeps that row."
        block.notes.append(Note("summary_row", message, serious=not names))
    elif names:
        advice = t"To leave them out, pass {Parameter('skip_rows', ...)}."
        message = Message(t"Kept as samples: {description}. {advice}")
        block = replace(block, notes=[*block.notes, Note("summary_row", message, serious=True)])
    return block


def _get_row_name(block: RowBlock, row: int) -> str | None:
    """Return the first text of a row: empty if it has none, and None if no row has any."""
    cells = [block.text[j][row].as_py() for j in sorted(block.text)]
    return next(filter(None, cells), "") if cells else None


def _find_summary_names(block: RowBlock) -> list[str]:
    """Return the names of the trailing statistics rows, starting at the first total or mean.

    Above that row, "SD" may as well be a US state. A name that also occurs in an earlier row is a
    class label, unless it denotes a total, since subtotals repeat.
    """
    names: list[str] = []
    for row in reversed(range(block.row_count)[-_MAX_SUMMARY_ROWS:]):
        row_names = [
            name
            for j, cells in block.text.items()
            if (_is_total_or_mean(name := cells[row].as_py()) or _is_other_statistic(name))
            and (block.get_cells(j).index(name).as_py() == row or _is_total(name))
        ]
        if not row_names:
            break
        names.insert(0, row_names[0])
    return list(dropwhile(lambda name: not _is_total_or_mean(name), names))
