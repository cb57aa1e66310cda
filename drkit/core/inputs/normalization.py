"""Normalizations of count data. Each transforms a row from its own values and stored constants."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from drkit.core.contract.notes import Note
from drkit.core.inputs.features import Features
from drkit.errors import InputError, Message, Parameter, format_count
from drkit.numerics import Array, Matrix, compute_weighted_median

type NormalizationName = Literal["log1p_total", "tfidf", "clr", "hellinger", "l2"]


@dataclass(frozen=True, eq=False)
class CountStatistics:
    """What a normalization learns from the rows, in a form that merges across blocks of rows."""

    total: float  #: the weight of all rows
    document_counts: Array  #: the weight of the rows in which each column is positive
    row_sums: Array  #: the distinct positive row sums
    row_sum_weights: Array
    min_positive: float
    has_zeros: bool

    @classmethod
    def from_rows(cls, X: Matrix, name: NormalizationName, weights: Array | None = None) -> Self:
        """Collect what the normalization ``name`` needs, and leave the rest empty."""
        weights = np.ones(X.shape[0]) if weights is None else weights
        empty = np.empty(0)
        statistics = cls(float(weights.sum()), empty, empty, empty, np.inf, False)
        if name == "tfidf":
            return replace(statistics, document_counts=weights @ (X > 0))
        if name == "log1p_total":
            sums = _sum_rows(X, _get_values(X))
            is_counted = (sums > 0) & (weights > 0)
            return statistics._with_row_sums(sums[is_counted], weights[is_counted])
        if name == "clr":
            X = X if weights.all() else X[weights > 0]
            values = _get_values(X)
            has_zeros = values.size < X.shape[0] * X.shape[1] or bool((values == 0).any())
            min_positive = float(values.min(where=values > 0, initial=np.inf))
            return replace(statistics, min_positive=min_positive, has_zeros=has_zeros)
        return statistics

    def merge(self, other: CountStatistics) -> CountStatistics:
        """Return the statistics of both sets of rows."""
        merged = replace(
            self,
            total=self.total + other.total,
            document_counts=self.document_counts + other.document_counts,
            min_positive=min(self.min_positive, other.min_positive),
            has_zeros=self.has_zeros or other.has_zeros,
        )
        return merged._with_row_sums(
            np.concatenate([self.row_sums, other.row_sums]),
            np.concatenate([self.row_sum_weights, other.row_sum_weights]),
        )

    def _with_row_sums(self, sums: Array, weights: Array) -> Self:
        distinct_sums, indices = np.unique(sums, return_inverse=True)
        return replace(self, row_sums=distinct_sums, row_sum_weights=np.bincount(indices, weights))


@dataclass(frozen=True, eq=False, repr=False)
class Normalization:
    """A normalization with its learned constants. Model files store the field names.

    A missing value stays missing, and is left out of its row's sum, norm or mean.
    """

    name: NormalizationName
    target_sum: float = 1.0  #: for "log1p_total", the median of the positive row sums
    idf: Array | None = None  #: for "tfidf", each column's smoothed inverse document frequency
    pseudocount: float = 0.0  #: for "clr", added to every value
    min_positive: float = 1.0  #: for "clr", the smallest positive training value

    @classmethod
    def from_statistics(cls, name: NormalizationName, statistics: CountStatistics) -> Self:
        if name == "tfidf":
            return cls(
                name, idf=1 + np.log((1 + statistics.total) / (1 + statistics.document_counts))
            )
        if len(sums := statistics.row_sums):
            return cls(name, compute_weighted_median(sums, statistics.row_sum_weights))
        if np.isfinite(smallest := statistics.min_positive):
            return cls(name, pseudocount=smallest * statistics.has_zeros, min_positive=smallest)
        return cls(name)

    def describe_formula(self) -> str:
        """Describe the step for a note."""
        pseudocount = f", after adding {self.pseudocount:g}" if self.pseudocount else ""
        return {
            "log1p_total": f"Scaled each row to a sum of {self.target_sum:g}, and took log(1 + x).",
            "tfidf": "Weighted the columns by idf, and scaled each row to unit length.",
            "clr": f"Took the centered log ratios of each row{pseudocount}.",
            "hellinger": "Took the square roots of each row's proportions.",
            "l2": "Scaled each row to unit length.",
        }[self.name]

    def normalize_rows(self, features: Features, notes: list[Note]) -> Matrix:
        """Return the normalized rows, and note the zero rows. "clr" needs dense rows."""
        X, option = features.X, Parameter("normalization", self.name)
        values = _get_values(X)
        if self.name != "l2" and np.fmin.reduce(values, axis=None, initial=0) < 0:
            columns = features.format_columns(np.flatnonzero((X < 0).sum(axis=0)))
            raise InputError(t"{option} needs counts, but X has negative values in {columns}.")
        if self.idf is not None:
            idf = self.idf.astype(X.dtype)
            values = values * (idf if isinstance(X, np.ndarray) else idf[X.indices])
        is_norm = self.name in ("tfidf", "l2")
        sizes = _compute_row_norms(X, values) if is_norm else _sum_rows(X, values)
        if not np.isfinite(sizes).all():
            raise InputError(t"X has values too large for {option}. Rescale them.")
        if len(zero_rows := np.flatnonzero(sizes == 0)):
            rows = format_count(len(zero_rows), "row")
            message = Message(t"X has {rows} with only zeros; {option} keeps such a row at zero.")
            notes.append(Note("zero_rows", message, serious=True))
            sizes[zero_rows] = 1
        if self.name == "clr":
            return self._compute_log_ratios(values)
        values = _divide_rows(X, values, sizes / self.target_sum)
        if not is_norm:
            (np.log1p if self.name == "log1p_total" else np.sqrt)(values, out=values)
        if isinstance(X, np.ndarray):
            return values
        return type(X)((values, X.indices.copy(), X.indptr.copy()), X.shape)

    def restore_rows(self, X: Array) -> Array:
        """Undo all but the scaling of each row, whose size the normalization discards."""
        if self.name == "log1p_total":
            return np.asarray(np.expm1(np.maximum(X, 0)))
        if self.name == "hellinger":
            return np.asarray(np.square(np.maximum(X, 0)))
        if self.name == "clr":
            parts = np.exp(X - np.fmax.reduce(X, axis=1, keepdims=True))
            return np.asarray(parts / np.nansum(parts, axis=1, keepdims=True))
        return X if self.idf is None else X / self.idf

    def _compute_log_ratios(self, X: Array) -> Array:
        logs = np.add(X, self.pseudocount, dtype=np.float64)
        logs[logs == 0] = self.min_positive / 2  # A new row's zero, if no training row had one.
        np.log(logs, out=logs)
        counts = np.maximum((logs == logs).sum(axis=1), 1)
        logs -= (_sum_rows(logs, logs) / counts)[:, None]
        return logs.astype(X.dtype, copy=False)


def _get_values(X: Matrix) -> Array:
    return X if isinstance(X, np.ndarray) else X.data


def _reduce_rows(ufunc: np.ufunc, X: Matrix, values: Array) -> Array:
    """Reduce ``values``, which has the layout of ``X``, over each row in float64."""
    if isinstance(X, np.ndarray):
        return np.asarray(ufunc.reduce(values, axis=1, dtype=np.float64))
    results, has_values = np.zeros(X.shape[0]), np.diff(X.indptr) > 0
    results[has_values] = ufunc.reduceat(values, X.indptr[:-1][has_values], dtype=np.float64)
    return results


@np.errstate(over="ignore")
def _sum_rows(X: Matrix, values: Array) -> Array:
    sums = _reduce_rows(np.add, X, values)
    if np.isnan(sums).any():
        return _reduce_rows(np.add, X, np.where(np.isnan(values), 0, values))
    return sums


def _compute_row_norms(X: Matrix, values: Array) -> Array:
    """Compute the Euclidean norms, in units of each row's 1-norm so that no square overflows."""
    units = _sum_rows(X, np.abs(values))
    ratios = _divide_rows(X, values, np.where(units > 0, units, 1))
    return np.asarray(units * np.sqrt(_sum_rows(X, np.square(ratios, out=ratios))))


def _divide_rows(X: Matrix, values: Array, divisors: Array) -> Array:
    divisors = divisors.astype(values.dtype)
    if isinstance(X, np.ndarray):
        return np.asarray(values / divisors[:, None])
    repeated = np.repeat(divisors, np.diff(X.indptr))
    return np.asarray(np.divide(values, repeated, out=repeated))
