"""Replace missing values by the median or the mean of their column."""

from typing import Literal

import numpy as np

from drkit.core.inputs.column_statistics import ColumnStatistics
from drkit.core.inputs.features import Features
from drkit.numerics import Array, Matrix, compute_weighted_median

type Missing = Literal["error", "median", "mean"]


def compute_fill_values(
    features: Features, statistic: Missing, weights: Array | None = None
) -> Array:
    """Compute the median or mean of each column's observed values; 0 if there are none."""
    X = features.X
    if weights is not None:
        if statistic == "mean":
            return ColumnStatistics.from_features(features, weights).mean
        return _compute_weighted_medians(X, weights)
    if not isinstance(X, np.ndarray):
        from sklearn.impute import SimpleImputer

        imputer = SimpleImputer(strategy=statistic, keep_empty_features=True)
        return np.asarray(imputer.fit(X).statistics_, np.float64)
    counts = len(X) - np.isnan(X).sum(axis=0)
    if statistic == "mean":
        return np.asarray(np.nansum(X, axis=0, dtype=np.float64) / np.maximum(counts, 1))
    ordered = X.T.copy()
    ordered.sort()  # NaN sorts last.
    middle = np.take_along_axis(ordered, np.stack([(counts - 1) // 2, counts // 2], axis=1), axis=1)
    return np.where(counts > 0, middle.mean(axis=1, dtype=np.float64), 0.0)


def fill_missing(X: Matrix, fill: Array) -> Matrix:
    """Return a copy of ``X`` with each NaN set to its column's value in ``fill``."""
    if isinstance(X, np.ndarray):
        return np.where(np.isnan(X), fill.astype(X.dtype), X)
    X = X.copy()
    is_missing = np.isnan(X.data)
    X.data[is_missing] = fill[X.indices[is_missing]]
    return X


def _compute_weighted_medians(X: Matrix, weights: Array) -> Array:
    if isinstance(X, np.ndarray):
        return np.array([compute_weighted_median(column, weights) for column in X.T])
    columns, medians, total = X.tocsc(), np.zeros(X.shape[1]), weights.sum()
    zero_weights = total - np.bincount(X.indices, np.repeat(weights, np.diff(X.indptr)), X.shape[1])
    observed_weights = total - weights @ (X != X)
    # Where the implicit zeros have most of the weight, the median is 0.
    for j in np.flatnonzero(2 * zero_weights <= observed_weights):
        entries = slice(*columns.indptr[j : j + 2])
        medians[j] = compute_weighted_median(
            np.append(columns.data[entries], 0),
            np.append(weights[columns.indices[entries]], zero_weights[j]),
        )
    return medians
