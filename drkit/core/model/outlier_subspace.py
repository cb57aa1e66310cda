"""Hotelling's T2 and the Q statistic, for a model whose inverse mapping is linear."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drkit.core.contract.component import Traits
from drkit.core.contract.maps import LinearMap
from drkit.core.model.outlier_limits import compute_t2_limit, estimate_limit
from drkit.numerics import (
    Array,
    Matrix,
    multiply_thin,
    run_blocks,
    select_spaced_indices,
    to_dense,
)

# Rows whose statistics calibrate the limits: this many entries of the scores, within the bounds.
# Heuristic: at 2,000 rows, one model's false-alarm rate has a standard deviation of 0.2 points.
_CALIBRATION_ENTRIES, _MIN_CALIBRATION_ROWS, _MAX_CALIBRATION_ROWS = 50_000, 500, 2000
# The covariance of scores that are not principal components comes from this many rows, or from this
# many per axis. Heuristic: its error against the time of a fit that is one matrix product.
_SCATTER_ROWS, _SCATTER_ROWS_PER_AXIS = 5000, 10
# Rows per product of the scores. Heuristic: the round-off of float32 sums against call overhead.
_BLOCK_ROWS = 8192
# Relative to the diagonal, the ridge that keeps a singular Gram matrix invertible.
_RIDGE = 1e-13
# Below this value of 1 - leverage, a row alone spans an axis. Heuristic: above float32 round-off.
_MIN_LEVERAGE_COMPLEMENT = 1e-5
# The residual scatter reduces that of a principal axis by at most this fraction. Heuristic: it
# bounds the correction where an axis is no stronger than the noise.
_MAX_NOISE_FRACTION = 0.7
# Per dtype, two fractions of a row's squared norm. Below the first, Q as a difference of squared
# norms keeps under three digits (nine in float64). Below the second, a residual is round-off.
_Q_THRESHOLDS: dict[type, tuple[float, float]] = {
    np.float32: (1e-3, 1e-11),
    np.float64: (1e-6, 1e-22),
}
# Entries of the residuals that are held at once: 8 MiB. Heuristic: memory against call overhead.
_BLOCK_ENTRIES = 2**20


@dataclass(frozen=True, eq=False, repr=False)
class SubspaceStatistics:
    """What T2, Q and their limits need: aggregates, and three numbers for some training rows.

    Q is the squared distance to the affine subspace that the inverse mapping spans. Model files
    store the field names.
    """

    row_count: int  #: of the rows in ``inverse_scatter``
    score_mean: Array
    inverse_scatter: Array  #: of the scores
    inverse_gram: Array  #: of the axes, which are the rows of the inverse mapping's weights
    q: Array  #: of each calibration row
    distances: Array  #: its ``t @ inverse_scatter @ t``, for its centered scores t
    curvatures: Array  #: its ``u @ inverse_gram @ u``, for ``u = inverse_scatter @ t``
    fitted_row_count: int
    is_principal: bool  #: whether the axes maximize the variance

    @classmethod
    def from_fit(cls, X: Matrix, scores: Array, inverse: LinearMap, traits: Traits) -> Self:
        """Summarize the scores of all rows, and the rows ``X`` of `select_calibration_rows`."""
        (n, k), axes = scores.shape, inverse.weights.astype(np.float64, copy=False)
        scatter_rows, is_sampled = scores, n > X.shape[0]
        if is_sampled:
            scatter_rows = scores if traits.variances else scores[_select_scatter_rows(n, k)]
            scores = scores[select_calibration_rows(n, k, traits)]
        mean, scatter = _compute_scatter(scatter_rows, is_centered=traits.variances and is_sampled)
        inverse_scatter, inverse_gram = _invert_grams(scatter, to_dense(axes @ axes.T))
        centered = scores - mean
        solved = centered @ inverse_scatter
        distances, curvatures = (
            np.vecdot(solved, centered),
            np.vecdot(solved @ inverse_gram, solved),
        )
        if X.shape[1] > k:
            X = _impute_missing(X, scores, inverse) if traits.missing else X
            q = _compute_q(X, inverse, inverse_gram, X.dtype.type)
        else:
            q = np.zeros(len(scores))
        matrices = (mean, inverse_scatter, inverse_gram)
        return cls(len(scatter_rows), *matrices, q, distances, curvatures, n, traits.variances)

    def estimate_held_out_q(self, feature_count: int) -> Array:
        """Estimate, in ascending order, each row's Q against the subspace of the other rows.

        Training residuals are optimistic, by far in wide data. Deleting a row from the regression
        of X on the scores moves the subspace by a rank-one term, after which the row's squared
        distance is ``q / ((1 - h)^2 + q c)``. Along orthonormal axes with the scatters s, a row
        with the scores t has the leverage ``h = 1 / n + sum(t^2 / s)`` and the curvature
        ``c = sum(t^2 / s^2)``.

        Principal axes also rotate toward a row, as if each s were lower by the scatter of a
        residual direction. That is applied to each row's typical s, its distance over curvature.
        """
        n, residual_count = self.fitted_row_count, feature_count - len(self.score_mean)
        if residual_count <= 0:
            return self.q
        factors: Array | float = n / self.row_count
        if self.is_principal:
            noise_scatter = n * self.q.mean() / residual_count
            fractions = noise_scatter * self.curvatures / (self.distances + _RIDGE)
            factors = 1 - np.minimum(fractions, _MAX_NOISE_FRACTION)
        complements = 1 - 1 / n - self.distances / factors
        spans_axis = complements < _MIN_LEVERAGE_COMPLEMENT  # The formula then tends to 1 / c.
        q, complements = np.where(spans_axis, 1, self.q), np.where(spans_axis, 0, complements)
        held_out_q: Array = q / (complements**2 + q * self.curvatures / factors**2)
        return np.sort(held_out_q)

    def compute_limits(self, rate: float, feature_count: int) -> dict[str, float]:
        """Compute limits such that a new row exceeds either with the probability ``rate``."""
        n, k = self.row_count, len(self.score_mean)
        held_out_q = self.estimate_held_out_q(feature_count)
        if k < n and held_out_q.any():
            rate = 1 - np.sqrt(1 - rate)
        complements = np.maximum(1 - 1 / n - self.distances, _MIN_LEVERAGE_COMPLEMENT)
        held_out_t2 = np.sort((n - 2) * n / (n - 1) * self.distances / complements)
        t2_limit = compute_t2_limit(held_out_t2, n, k, rate)
        return {"t2": t2_limit, "q": estimate_limit(held_out_q, rate)}

    def compute_statistics(self, X: Matrix, scores: Array, inverse: LinearMap) -> list[Array]:
        """Compute T2 and Q of preprocessed rows, each of shape (n_rows,)."""
        centered = scores - self.score_mean
        t2 = (self.row_count - 1) * np.vecdot(centered @ self.inverse_scatter, centered)
        if len(self.score_mean) >= X.shape[1]:
            return [t2, np.zeros(len(t2))]
        filled = _impute_missing(X.astype(np.float64), scores, inverse)
        return [t2, _compute_q(filled, inverse, self.inverse_gram, X.dtype.type)]

    def compute_contributions(
        self, X: Matrix, scores: Array, inverse: LinearMap, weights: Matrix | None
    ) -> list[Array]:
        """Split T2 and Q over the features, into two arrays of shape (n_rows, n_features).

        ``weights`` are those of a linear mapping; without them, the scores are taken as the
        least-squares coordinates of the rows.
        """
        X = _impute_missing(to_dense(X).astype(np.float64), scores, inverse)
        solved = (self.row_count - 1) * (scores - self.score_mean) @ self.inverse_scatter
        center = inverse.transform(self.score_mean[None])
        if weights is None:
            gradients = solved @ self.inverse_gram @ inverse.weights
            deviations = inverse.transform(scores.astype(np.float64)) - center
        else:
            gradients, deviations = solved @ weights.T, X - center
        residuals = _compute_residuals(X, inverse, self.inverse_gram)
        return [gradients * deviations, np.square(residuals)]


def select_calibration_rows(n: int, k: int, traits: Traits) -> Array:
    """Return the indices of the rows that calibrate the limits, for scores of shape (n, k)."""
    count = min(max(_CALIBRATION_ENTRIES // k, _MIN_CALIBRATION_ROWS), _MAX_CALIBRATION_ROWS)
    if traits.variances:
        return select_spaced_indices(n, count)
    rows = _select_scatter_rows(n, k)
    return rows[select_spaced_indices(len(rows), count)]


def _select_scatter_rows(n: int, k: int) -> Array:
    return select_spaced_indices(n, max(_SCATTER_ROWS, _SCATTER_ROWS_PER_AXIS * k))


def _compute_scatter(scores: Array, is_centered: bool) -> tuple[Array, Array]:
    """Compute the mean and the scatter. Scores that are nearly centered need no float64 copy."""
    n = len(scores)
    if not is_centered:
        mean = np.ones(n) @ scores / n
        centered = scores - mean
        return mean, centered.T @ centered

    def sum_block(start: int, stop: int) -> tuple[Array, Array]:
        block = scores[start:stop]
        return np.ones(len(block), block.dtype) @ block, block.T @ block

    terms = zip(*run_blocks(sum_block, n, _BLOCK_ROWS), strict=True)
    total, scatter = (np.sum(term, axis=0, dtype=np.float64) for term in terms)
    return total / n, scatter - np.outer(total, total / n)


def _invert_grams(*grams: Array) -> Array:
    """Invert positive semidefinite matrices of one order, in one call."""
    stacked = np.array(grams)
    diagonals = stacked.reshape(len(grams), -1)[:, :: stacked.shape[1] + 1]
    diagonals += _RIDGE * diagonals + (diagonals == 0)
    return np.linalg.inv(stacked)


def _impute_missing(X: Matrix, scores: Array, inverse: LinearMap) -> Matrix:
    """Replace each NaN, which only a method that models them receives, by its reconstruction."""
    if not isinstance(X, np.ndarray) or not (is_missing := np.isnan(X)).any():
        return X
    return np.where(is_missing, inverse.transform(scores), X)


def _compute_q(X: Matrix, inverse: LinearMap, inverse_gram: Array, storage_type: type) -> Array:
    """Compute the squared distances to the subspace, as differences of norms where that is exact.

    That takes two passes over X and no copy of it, and keeps a sparse X sparse.
    """
    axes, origin = inverse.weights, inverse.offset
    squared_norms = _sum_squares(X).astype(np.float64, copy=False)
    if origin is None:
        q, products = squared_norms, multiply_thin(X, axes.T)
    else:
        vectors = np.concatenate([to_dense(axes), origin[None]])
        products, shifts = multiply_thin(X, vectors.T), vectors @ origin.astype(np.float64)
        squared_norms += shifts[-1]
        q, products = squared_norms - 2 * products[:, -1], products[:, :-1] - shifts[:-1]
    q = q - np.vecdot(products @ inverse_gram, products)
    # Nearly parallel axes, as from columns in very different units, amplify the round-off.
    condition = inverse_gram.diagonal() @ _sum_squares(axes) / len(inverse_gram)
    threshold = _Q_THRESHOLDS[X.dtype.type][0] * condition
    inexact_rows = (q <= threshold * squared_norms).nonzero()[0]
    for start in range(0, len(inexact_rows), step := 1 + _BLOCK_ENTRIES // X.shape[1]):
        rows = inexact_rows[start : start + step]
        residuals = _compute_residuals(to_dense(X[rows]), inverse, inverse_gram)
        exact = np.vecdot(residuals, residuals)
        q[rows] = exact * (exact > _Q_THRESHOLDS[storage_type][1] * squared_norms[rows])
    return np.asarray(q)


def _sum_squares(X: Matrix) -> Array:
    return np.asarray(np.vecdot(X, X) if isinstance(X, np.ndarray) else (X * X).sum(axis=1))


def _compute_residuals(X: Array, inverse: LinearMap, inverse_gram: Array) -> Array:
    origin = 0 if inverse.offset is None else inverse.offset
    residuals: Array = np.subtract(X, origin, dtype=np.float64)
    for _ in range(3):  # Each repetition removes the round-off that the last left in the subspace.
        residuals -= residuals @ inverse.weights.T @ inverse_gram @ inverse.weights
    return residuals
