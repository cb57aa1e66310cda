"""The extremes and sums of columns, which a parser computes while its block is in the cache."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from drkit.numerics import Array

# Heuristic: a row of this length amortizes NumPy's overhead for each row of a reduction.
_FOLDED_ROW_CELLS = 2048


class ColumnStatistics(NamedTuple):
    """One entry for each column."""

    minima: Array  #: NaN only if all values are
    maxima: Array
    sums: Array  #: of the finite values, as float64
    counts: Array  #: of the finite values

    @classmethod
    def from_rows(cls, numbers: Array) -> Self:
        """Compute the statistics of one or more rows."""
        minima, maxima = compute_extremes(numbers)
        is_empty = np.isnan(minima)
        with np.errstate(over="ignore", invalid="ignore"):
            sums = np.where(is_empty, 0, _reduce_columns(np.add, numbers).astype(np.float64))
            counts = np.where(is_empty, 0, len(numbers))
            if len(columns := np.flatnonzero(~np.isfinite(sums))):  # This is several times slower.
                values = numbers[:, columns]
                is_finite = np.isfinite(values)
                sums[columns] = _reduce_columns(np.add, np.where(is_finite, values, 0))
                counts[columns] = _reduce_columns(np.add, is_finite)
        return cls(minima, maxima, sums, counts)

    @classmethod
    def from_parts(cls, parts: Sequence[Self]) -> Self:
        """Combine the statistics of several blocks of rows."""
        minima, maxima, sums, counts = map(np.array, zip(*parts, strict=True))
        with np.errstate(over="ignore", invalid="ignore"):
            return cls(np.fmin.reduce(minima), np.fmax.reduce(maxima), sums.sum(0), counts.sum(0))


def compute_extremes(numbers: Array) -> tuple[Array, Array]:
    """Return the minimum and the maximum of each column, ignoring NaN."""
    return _reduce_columns(np.fmin, numbers), _reduce_columns(np.fmax, numbers)


def _reduce_columns(function: np.ufunc, numbers: Array) -> Array:
    """Return ``function.reduce(numbers)`` for an associative function, faster if rows are short."""
    row_count, column_count = numbers.shape
    fold = _FOLDED_ROW_CELLS // column_count
    if not (numbers.flags.c_contiguous and 1 < fold < row_count):
        return np.asarray(function.reduce(numbers))
    stop = row_count - row_count % fold
    partial = function.reduce(numbers[:stop].reshape(-1, fold * column_count))
    return np.asarray(function.reduce(np.vstack([partial.reshape(fold, -1), numbers[stop:]])))
