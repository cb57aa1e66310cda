"""Classify each column as measurements, text, dates, IDs, labels or a row counter."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drkit.core.contract.notes import Note
from drkit.errors import Message, Parameter, format_list
from drkit.numerics import Array
from drkit.tables.columns import is_explicit_id_name, is_id_name, is_label_name, is_unnamed
from drkit.tables.inference.profile import TableProfile
from drkit.tables.numbers import NUMBER_PATTERN, is_missing, match_cells
from drkit.tables.options import ReadOptions
from drkit.tables.row_block import ColumnKind, TableSource, is_digit_code

_DATE_OR_TIME_PATTERN = (
    r"^([0-9]{1,4}[-/.年][0-9]{1,2}[-/.月][0-9]|[0-9]{1,2}:[0-9]{2}|[0-9]{4}-[0-9]{2}$"
    r"|[A-Za-z.]+ [0-9]{1,2},? [0-9]{4}|[0-9]{1,2}[- ][A-Za-z]{3,9}[- ][0-9])"
)
# "<5", "2.5V", "12 g" and "12kg", but not a microplate well such as "12B".
_QUANTITY_PATTERN = (
    r"^([<>≤≥~] ?-?[0-9.,]+|[-+]?[0-9]+([.,][0-9]+[^0-9]|[.,0-9]* [^0-9]|[a-z]{2}|[gms°元]))"
    r"[^0-9]{0,7}$"
)
# Up to this many distinct quantities, such as "10 mg", are group names and not measurements.
_MAX_DOSE_LEVELS = 12
# Cells of the table that are compared with the first column, to decide whether it holds IDs.
_MAX_COMPARED_CELLS = 500_000
# With fewer rows, increasing or distinct integers are too likely to be measurements.
_MIN_ROWS_FOR_IDS = 20
_MIN_ROWS_FOR_LEADING_COUNTER = 5
# A counter starts at up to this value, if the first rows were removed, or else at 100 or more.
_MAX_COUNTER_START = 10
# The least integer that can be a date: a year, a spreadsheet's serial number or a Unix time.
_MIN_DATE = 1000
_is_counter_name = re.compile(r"No\.?|no\.?|(?i:nr\.?|num(ber)?|seq|line)").fullmatch
_is_calendar_name = re.compile(r"(?i)year|yr|jahr|année|año|年份?").fullmatch


@dataclass
class ColumnSample:
    """Lazily computed statistics of the sampled cells of a column that may not be a feature."""

    name: str
    cells: pa.Array
    values: Array
    options: ReadOptions
    is_leading: bool  #: whether no column of measurements precedes it

    @cached_property
    def is_filled(self) -> Array:
        return ~is_missing(self.cells, self.options.missing_tokens)

    @cached_property
    def filled_cells(self) -> pa.Array:
        return self.cells.filter(self.is_filled)

    @cached_property
    def distinct_count(self) -> int:
        return int(pc.count_distinct(self.filled_cells).as_py())

    def mostly_matches(self, pattern: str) -> bool:
        return 0 < len(self.filled_cells) <= 2 * int(match_cells(self.filled_cells, pattern).sum())

    @property
    def holds_codes(self) -> bool:
        """Whether leading zeros are systematic: in most cells, or padding to a fixed width."""
        is_code = is_digit_code(self.filled_cells)
        lengths = np.asarray(pc.binary_length(self.filled_cells))
        return bool(is_code.mean() > 0.5 or (is_code.any() and lengths.min() == lengths.max() > 2))

    @property
    def is_distributed_like_ids(self) -> bool:
        """Whether integers are sorted, distinct or equally frequent, which counts seldom are."""
        values = self.values[self.is_filled]
        levels, counts = np.unique(values, return_counts=True)
        is_grouped = np.count_nonzero(np.diff(values)) < len(levels)
        is_regular = is_grouped or len(levels) > 0.9 * len(values) or np.ptp(counts) == 0
        is_count_like = levels[0] == 0 and counts.max() > 3 * counts.min()
        return bool(is_regular or (self.is_leading and not is_count_like))

    @cached_property
    def kind(self) -> ColumnKind:
        if not self.is_filled.any():
            return "empty"
        values = self.values[self.is_filled]
        # Distinct cells count too, because a word for "not detected" may fill most of a column.
        has_numeric_levels = match_cells(pc.unique(self.filled_cells), NUMBER_PATTERN).mean() > 0.5
        is_finite = np.isfinite(values)
        if not (has_numeric_levels or self.mostly_matches(NUMBER_PATTERN) or is_finite.all()):
            if self.mostly_matches(_DATE_OR_TIME_PATTERN):
                return "date"
            if is_id_name(self.name):
                return "id"
            # Measurements with units count as a feature, so that parsing them raises an error.
            is_varied = self.distinct_count > min(_MAX_DOSE_LEVELS, len(values) / 2)
            return "number" if is_varied and self.mostly_matches(_QUANTITY_PATTERN) else "text"
        if not np.any(is_finite & (values != np.round(values))):
            is_named_date = self.name.lower() in ("date", "timestamp")
            if is_named_date and not np.any(values < _MIN_DATE):
                return "date"
            may_be_id = is_id_name(self.name) and not is_named_date
            is_id = may_be_id and (is_explicit_id_name(self.name) or self.is_distributed_like_ids)
            if is_id or self.holds_codes:
                return "id"
        return "label" if is_label_name(self.name) else "number"


class ColumnClassifier:
    """Classifies the columns of a source and then its row metadata, which ``names`` lists."""

    def __init__(self, source: TableSource, profile: TableProfile, options: ReadOptions) -> None:
        self.source, self.profile, self.options = source, profile, options
        self.names = [*source.names, *source.row_metadata]
        self._samples: dict[int, ColumnSample] = {}
        #: The kind of each column that is not a feature by default.
        self.kinds: dict[int, ColumnKind] = {}
        self._classify_columns()

    def get_sample(self, j: int) -> ColumnSample:
        if j not in self._samples:
            is_leading = all(previous in self.kinds for previous in range(j))
            cells, values = self.profile.get_sampled_column(j)
            self._samples[j] = ColumnSample(self.names[j], cells, values, self.options, is_leading)
        return self._samples[j]

    def _classify_columns(self) -> None:
        source, profile, names = self.source, self.profile, self.names
        kinds, column_count = self.kinds, len(source.names)
        kinds |= dict.fromkeys(profile.find_empty_columns(), "empty")
        kinds |= dict.fromkeys(self._find_counters(), "counter")
        for j in sorted({*profile.sample.text, *range(column_count, len(names))}):
            kind = self.get_sample(j).kind
            if kind == "text" or (kind != "number" and j not in kinds):
                kinds[j] = kind
            elif j >= column_count:
                kinds[j] = "text"
        is_anonymous = source.has_header and is_unnamed(names[0])
        may_name_rows = is_anonymous and kinds.get(0) in (None, "text", "label")
        if may_name_rows and not np.any(self.get_sample(0).values % 1 > 0):
            kinds[0] = "id"
        for j in [j for j, kind in kinds.items() if kind == "label" and self._is_count(j)]:
            del kinds[j]
        if declared := source.declared_kinds:
            kinds |= {j: declared[name] for j, name in enumerate(names) if name in declared}
            # A declared category may become the labels or the IDs, like any other text.
            kinds |= {j: "text" for j, kind in kinds.items() if kind == "category"}
        self.kinds = {j: kinds[j] for j in sorted(kinds) if kinds[j] != "number"}

    def _is_count(self, j: int) -> bool:
        """Return whether a column that is named as labels is one of many columns of counts."""
        others = [k for k in range(len(self.source.names)) if k not in self.kinds]
        if not (others and others[0] < j < others[-1]) or self.get_sample(j).distinct_count <= 2:
            return False
        values = self.profile.sample.numbers[:, [*others, j]]
        return isinstance(values, np.ndarray) and not np.any((values < 0) | (values % 1 > 0))

    def _find_counters(self) -> list[int]:
        """Find the columns that number the rows, of which up to half may have been removed."""
        profile, counters = self.profile, []
        has_enough_rows = profile.row_count >= _MIN_ROWS_FOR_IDS
        for j in profile.increasing_columns.tolist():
            start, span = profile.minima[j], profile.maxima[j] - profile.minima[j] + 1
            if has_enough_rows:
                has_counter_start = 0 <= start <= _MAX_COUNTER_START or (j == 0 and start >= 100)
                is_dense = has_counter_start and span <= 2 * profile.row_count
                is_counter = is_dense or bool(_is_counter_name(self.names[j]))
            else:
                is_counter = j == 0 and start in (0, 1) and span == profile.row_count
                is_counter &= profile.row_count >= _MIN_ROWS_FOR_LEADING_COUNTER
            counters += [j] * bool(is_counter)
        return counters

    def has_id_like_first_column(self) -> bool:
        """Return whether the first column holds mostly unique integers, 100 times all others."""
        if self.source.is_matrix or 0 in self.kinds or self.names[0] in self.source.declared_kinds:
            return False
        numbers = self.profile.sample.numbers
        if not isinstance(numbers, np.ndarray):
            return False
        sample = numbers[: 1 + _MAX_COMPARED_CELLS // numbers.shape[1]]
        values = sample[:, 0]
        return bool(
            len(values) >= _MIN_ROWS_FOR_IDS
            and numbers.shape[1] > 1
            and np.all((values == np.round(values)) & (values >= 100))
            and len(np.unique(values)) >= 0.8 * len(values)
            and np.median(values) > 100 * np.fmax.reduce(np.abs(sample[:, 1:]), axis=None)
        )

    def check_feature_names(self, features: list[int]) -> list[Note]:
        """Warn of the integer features that are named as IDs, labels or years."""
        if not self.source.has_header or self.source.is_matrix or self.options.transpose:
            return []
        text_columns = self.profile.sample.text
        names = [
            name
            for j in features
            if _is_calendar_name(name := self.names[j])
            or (j in text_columns and (is_id_name(name) or is_label_name(name)))
            if not np.any(self.get_sample(j).values % 1 > 0)
        ]
        if not names:
            return []
        message = Message(
            t"Took {format_list(names, 8)} as measurements, although named like IDs, labels or "
            t"dates. {Parameter('exclude', names[0])} leaves a column out, and "
            t"{Parameter('features', ...)} confirms it."
        )
        return [Note("suspect_feature", message, serious=True)]
