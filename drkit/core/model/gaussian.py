"""A Gaussian model of the scores, with one covariance, fitted to held-out scores.

New rows fall short of the training centroids, so the class means are the centroids times the slope
of the held-out scores on them, and the covariance is that of the held-out residuals.

The logits are the log prior plus a calibrated sum of three terms: the log density, and the
projection on the class's mean, in standard deviations and as a fraction of that mean. The last two
serve the classes whose rows spread along their mean, as rare classes do.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from drkit.core.model.rules import sum_by_class
from drkit.core.model.softmax import fit_softmax
from drkit.numerics import Array

# The correlations are halved at this many rows per axis. Chosen on the small-sample benchmark.
_SHRINKAGE_ROWS_PER_AXIS = 5
# Label smoothing costs the mean margin of the log densities, which would flatten the logits of
# well-separated classes until priors override them. That cost is limited to this margin. Of 1, 2, 4
# and 8, it has the least log loss on the small-sample benchmark.
_MAX_SMOOTHED_MARGIN = 2.0
# Lower bounds that keep a divisor positive where the classes collapse or do not differ.
_MIN_VARIANCE_FRACTION, _MIN_SLOPE = 1e-12, 0.01
# The ridge that keeps a difference of scatters positive definite: about 5e3 float64 epsilons.
_ROUNDOFF_FRACTION = 1e-12
# For a class mean of squared Mahalanobis norm m, term j of a projection p is p m^exponent + m c.
_TERM_EXPONENTS, _TERM_CONSTANTS = np.array([0, -0.5, -1]), np.array([-0.5, 0, 0])


class ValidationSample(NamedTuple):
    """Held-out rows, sorted by class. Each one's class has another training row."""

    held_out: Array
    scores: Array  #: the training scores of the same rows
    codes: Array
    own_centroids: Array  #: for each row, the centroid of its class without that row
    folds: Sequence[slice | Array]  #: the rows of each fold, for cross-validating this model


def fit_gaussian(
    scores: Array, centroids: Array, counts: Array, sample: ValidationSample
) -> tuple[Array, Array, Array]:
    """Return the weights and offsets of the logits, and the sample's cross-validated logits."""
    center, scales = scores.mean(axis=0, dtype=np.float64), scores.std(axis=0, dtype=np.float64)
    scales[scales == 0] = 1
    rows, means, own_means = (
        (points - center) / scales for points in (sample.held_out, centroids, sample.own_centroids)
    )
    slope = np.clip(np.vdot(rows, own_means) / (np.vdot(own_means, own_means) or 1), _MIN_SLOPE, 1)
    means *= slope
    codes = sample.codes
    residuals = _Residuals(rows - means[codes], codes, len(means))

    terms = np.empty((len(rows), len(means), 3))
    # The model is itself cross-validated, because with many axes it overfits the held-out scores.
    for test in sample.folds:
        # Without the fold, each class's mean is lower by its shift.
        sums = sum_by_class(sample.scores[test] - centroids[codes[test]], codes[test], len(means))
        fold_counts = counts - np.bincount(codes[test], minlength=len(counts))
        shifts = sums * (slope / scales) / fold_counts[:, None]
        directions = residuals.solve_covariance(means - shifts, test, shifts)
        factors, constants = _build_terms(means - shifts, directions)
        terms[test] = (rows[test] @ directions.T)[..., None] * factors + constants

    log_priors = np.log(counts / counts.sum())
    log_densities = terms[..., 0]
    margin = log_densities[np.arange(len(codes)), codes].mean() - log_densities.mean()
    smoothing = _MAX_SMOOTHED_MARGIN / max(margin, _MAX_SMOOTHED_MARGIN)
    coefficients = fit_softmax(terms, log_priors, codes, smoothing)
    directions = residuals.solve_covariance(means, slice(0), np.zeros_like(means))
    factors, constants = _build_terms(means, directions)
    weights = (directions / scales).T * (factors @ coefficients)
    offsets = log_priors + constants @ coefficients - center @ weights
    return weights, offsets, terms @ coefficients + log_priors


def _build_terms(means: Array, directions: Array) -> tuple[Array, Array]:
    """Return the factors and constants that give the three terms, from each class's projection."""
    squared_norms = np.vecdot(means, directions)[:, None]
    factors = np.maximum(squared_norms, _MIN_VARIANCE_FRACTION) ** _TERM_EXPONENTS
    return factors, squared_norms * _TERM_CONSTANTS


class _Residuals:
    """The held-out rows minus their class means. The folds share one scatter matrix."""

    def __init__(self, values: Array, codes: Array, class_count: int) -> None:
        self._values, self._codes, self._scatter = values, codes, None
        if values.shape[1] <= len(values):
            self._scatter, self._sums = values.T @ values, sum_by_class(values, codes, class_count)

    def solve_covariance(self, vectors: Array, excluded: slice | Array, shifts: Array) -> Array:
        """Multiply row vectors by the inverse covariance, with shrunk correlations.

        The covariance is that of the rows outside ``excluded``, each plus its class's shift.
        """
        codes = np.delete(self._codes, excluded)
        n_rows, n_axes = len(codes), vectors.shape[1]
        if not n_rows:
            return vectors
        shrinkage = 1 / (1 + n_rows / (_SHRINKAGE_ROWS_PER_AXIS * n_axes))
        # For the scatter S, the shrunk covariance is factor * (S + diag(ridges)).
        factor = (1 - shrinkage) / n_rows
        if self._scatter is not None:
            scatter = self._update_scatter(excluded, shifts, np.bincount(codes, None, len(shifts)))
            diagonal = scatter.diagonal()
        else:
            rows = np.delete(self._values, excluded, axis=0)
            rows += shifts[codes]
            diagonal = np.einsum("ij,ij->j", rows, rows)
        ridges = (np.maximum(diagonal, 0) / n_rows + _MIN_VARIANCE_FRACTION) * (shrinkage / factor)
        if self._scatter is not None:
            ridges += _ROUNDOFF_FRACTION * self._scatter.diagonal()
            return np.asarray(_solve_shifted(scatter, ridges, vectors) / factor)
        deviations = np.sqrt(ridges)  # The Woodbury identity.
        rows /= deviations
        scaled = vectors / deviations
        scaled -= _solve_shifted(rows @ rows.T, 1.0, scaled @ rows.T) @ rows
        return np.asarray(scaled / (factor * deviations))

    def _update_scatter(self, excluded: slice | Array, shifts: Array, counts: Array) -> Array:
        rows = self._values[excluded]
        sums = self._sums - sum_by_class(rows, self._codes[excluded], len(shifts))
        left, right = [shifts, sums + counts[:, None] * shifts], [sums, shifts]
        scatter: Array = np.concatenate(left).T @ np.concatenate(right)
        scatter -= rows.T @ rows
        scatter += self._scatter
        return scatter


def _solve_shifted(matrix: Array, shifts: Array | float, vectors: Array) -> Array:
    """Multiply row vectors by ``inv(matrix + diag(shifts))``, and overwrite ``matrix``.

    It calls LAPACK directly, because at a few axes `numerics.solve_shifted` is mostly overhead.
    """
    from scipy.linalg.lapack import dposv

    matrix.flat[:: len(matrix) + 1] += shifts
    _, solution, status = dposv(matrix.T, vectors.T, lower=True, overwrite_a=True)
    if status:
        raise np.linalg.LinAlgError("The covariance of the held-out scores is singular.")
    return np.asarray(solution.T)
