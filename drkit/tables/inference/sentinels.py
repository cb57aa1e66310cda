"""Detect sentinel values: numbers such as -999 that stand for a missing value."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from drkit.core.contract.notes import Note
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.numerics import Array

type _Evidence = Literal["conclusive", "ambiguous", "weak"]

# With fewer rows, the range of a column is too uncertain to call any value an outlier.
_MIN_ROWS = 10
_NEGATIVE_CODES = (-9, -99, -999, -9999, -99999, -999999, -99.9, -99.99, -999.9, -999.25, -9999.9)
# Surveys use these for further reasons of a missing answer. They count only beside one above.
_COMPANION_CODES = (-7, -8, -77, -88, -97, -98, -777, -888, -997, -998, -8888, -9997, -9998)
_POSITIVE_CODES = (999, 9999, 99999, 999999)
_CODES = np.array([*_NEGATIVE_CODES, *_COMPANION_CODES, *_POSITIVE_CODES])
# A positive code may be the top of a scale, unless it is this many ranges above the other values.
_MIN_POSITIVE_DISTANCE = 3


@dataclass(frozen=True)
class Sentinel:
    """A conventional code that is an outlier in ``columns``."""

    value: float
    evidence: _Evidence
    columns: list[int]
    inlier_columns: list[int]  #: those in which it is a plausible measurement


class SentinelCounts:
    """How often each possible code occurs in each column, and the range of the other values."""

    def __init__(self, column_count: int) -> None:
        self.low, self.high = np.full((2, column_count), np.nan)
        #: Exact for the codes outside the range of their column, which are the only ones used.
        self.counts: defaultdict[float, Counter[int]] = defaultdict(Counter)
        self.row_count = 0

    def add_rows(self, numbers: Array, minima: Array, maxima: Array) -> None:
        """Add rows whose columns have these extremes."""
        low, high = minima.copy(), maxima.copy()
        if len(columns := find_columns_with_codes(minima, maxima)):
            values = numbers[:, columns]
            is_code = _may_be_code(values)
            others = np.where(is_code, np.nan, values)
            low[columns], high[columns] = np.fmin.reduce(others), np.fmax.reduce(others)
            is_code &= ~((values > low[columns]) & (values < high[columns]))
            for code in np.unique(values[is_code]):
                counts = np.sum(is_code & (values == code), axis=0)
                pairs = zip(columns[counts > 0].tolist(), counts[counts > 0].tolist(), strict=True)
                self.counts[float(str(code))].update(dict(pairs))  # str rounds a float32.
        self.low, self.high = np.fmin(self.low, low), np.fmax(self.high, high)
        self.row_count += len(numbers)

    def find_sentinels(self, features: Sequence[int]) -> list[Sentinel]:
        """Return the codes that are outliers in some of the columns ``features``."""
        if self.row_count < _MIN_ROWS or not (self.counts and features):
            return []
        sentinels = list(self._iterate_sentinels(np.array(features)))
        primary = [sentinel for sentinel in sentinels if sentinel.value not in _COMPANION_CODES]
        companions = [
            Sentinel(sentinel.value, other.evidence, sentinel.columns, sentinel.inlier_columns)
            for sentinel in sentinels
            for other in [other for other in primary if other.value in _NEGATIVE_CODES][:1]
            if sentinel.value in _COMPANION_CODES and sentinel.evidence != "weak"
        ]
        return primary + companions

    def _iterate_sentinels(self, features: Array) -> Iterator[Sentinel]:
        low, high = self._compute_ranges()
        low, high = low[features], high[features]
        for code in sorted(self.counts):
            counts = np.zeros(len(self.low), np.intp)
            counts[list(self.counts[code])] = list(self.counts[code].values())
            counts = counts[features]
            distances, spans = np.maximum(low - code, code - high), high - low
            # Log doses such as -9, -6, -5 have a gap too, so a small code must differ in sign.
            is_far = (distances > spans) & (abs(code) > 9)
            is_outlier = (counts > 0) & (is_far | ((code < 0) & (low >= 0)))
            if not is_outlier.any():
                continue
            is_inlier = (distances <= 0) | ((counts > 0) & (distances > 0) & ~is_outlier)
            outliers = counts[is_outlier], distances[is_outlier], spans[is_outlier]
            if evidence := _weigh_evidence(code, *outliers, inlier_count=int(is_inlier.sum())):
                columns = features[is_outlier].tolist(), features[is_inlier].tolist()
                yield Sentinel(code, evidence, *columns)

    def _compute_ranges(self) -> tuple[Array, Array]:
        """Return the ranges. Several negative hundreds in one column are measurements."""
        low, high = self.low.copy(), self.high.copy()
        hundreds = defaultdict(list)
        for code in self.counts.keys() - set(_CODES):
            for j in self.counts[code]:
                hundreds[j].append(code)
        for j, codes in hundreds.items():
            if sum(not low[j] <= code <= high[j] for code in codes) > 1:
                low[j], high[j] = np.fmin(low[j], min(codes)), np.fmax(high[j], max(codes))
        return low, high


def _weigh_evidence(
    code: float, counts: Array, distances: Array, spans: Array, inlier_count: int
) -> _Evidence | None:
    """Judge a code from the columns in which it is an outlier. None means a chance extreme.

    ``distances`` separate it from the other values of each column, whose ranges are ``spans``.
    """
    recurs = (counts > 1) & (spans > 0)
    recurs_far, is_isolated = np.any(recurs & (distances > spans)), inlier_count <= len(counts)
    if code > 0:
        is_conclusive: Any = False
        is_ambiguous: Any = is_isolated and np.any(
            recurs & (distances > _MIN_POSITIVE_DISTANCE * spans)
        )
    elif code >= -9:
        is_conclusive = recurs.sum() > 1 and not inlier_count
        is_ambiguous = is_isolated and np.any(counts > 1)
    elif code in _CODES:
        is_conclusive = is_isolated and counts.sum() > 1
        is_conclusive |= code <= -999 and (recurs_far or not inlier_count)
        is_ambiguous = recurs.any()
    else:  # -100 may be a total loss in percent.
        is_plausible = -10_000 < code < -100 and not inlier_count
        is_conclusive, is_ambiguous = is_plausible and len(counts) > 2, is_plausible and recurs_far
    if is_conclusive or is_ambiguous:
        return "conclusive" if is_conclusive else "ambiguous"
    return "weak" if is_isolated else None


def find_columns_with_codes(minima: Array, maxima: Array) -> Array:
    """Return the indices of the columns of which an extreme may be a sentinel."""
    return np.flatnonzero(_may_be_code(np.array([minima, maxima])).any(axis=0))


def _may_be_code(values: Array) -> Array:
    is_code = (values <= -7) | (values >= 999)
    if not len(large := values[is_code]):
        return np.asarray(is_code)
    is_hundreds = (large <= -100) & (large >= -10_000) & (large / 100 == np.round(large / 100))
    is_code[is_code] = is_hundreds | np.isin(large, _CODES.astype(values.dtype))
    return np.asarray(is_code)


def resolve_sentinels(
    sentinels: list[Sentinel], names: Sequence[str], may_convert: bool
) -> tuple[list[Sentinel], list[Note]]:
    """Return the sentinels to read as missing, and a warning for each sentinel.

    If ``may_convert`` is set, a sentinel with ambiguous evidence raises.
    """
    converted = [s for s in sentinels if may_convert and s.evidence == "conclusive"]
    ambiguous = [s for s in sentinels if may_convert and s.evidence == "ambiguous"]
    keep = Parameter("missing_codes", "none")
    if ambiguous:
        columns = format_list(names[j] for j in ambiguous[0].columns)
        raise InputError(
            t"{ambiguous[0].value:g} recurs in {columns}, far from the other values, so it may "
            t"mean missing or be a measurement. Pass {_to_parameter(converted + ambiguous)} to "
            t"read it as missing, or {_to_parameter(converted) if converted else keep} to keep it."
        )
    notes = []
    for sentinel in sentinels:
        columns = format_list(names[j] for j in sentinel.columns)
        if sentinel in converted:
            inliers = format_list(names[j] for j in sentinel.inlier_columns)
            outcome = (
                t"It was read as missing{f', except in {inliers}' if inliers else ''}: "
                t"{_to_parameter(converted)} confirms that, and {keep} keeps it."
            )
        else:
            outcome = t"If it means missing, pass {_to_parameter([*converted, sentinel])}."
        message = t"{sentinel.value:g} is far from the other values in {columns}. {outcome}"
        notes.append(Note("missing_code", Message(message), serious=True))
    return converted, notes


def _to_parameter(sentinels: list[Sentinel]) -> Parameter:
    codes = [int(s.value) if s.value.is_integer() else s.value for s in sentinels]
    return Parameter("missing_codes", codes if len(codes) > 1 else codes[0])
