"""The result of a ridge regression, and the penalties that its solvers try."""

from dataclasses import dataclass

import numpy as np

from drkit.numerics.types import Array

# Candidate penalties per decade. Heuristic: it trades time against the resolution of alpha.
_ALPHAS_PER_DECADE = 4


@dataclass(frozen=True, eq=False, repr=False)
class RidgeSolution:
    """A ridge regression fit.

    Attributes
    ----------
    weights : ndarray of shape (n_features, n_targets)
        From `solve_gram_ridge`, the dual weights, of shape (n_samples, n_targets).
    explained : ndarray of shape (n_targets, n_targets)
        ``Y.T`` times the fitted values.
    alpha : float
        The penalty used.
    alphas : ndarray of shape (n_alphas,) or None
        The penalties tried, in descending order; None if ``alpha`` was supplied.
    errors : ndarray of shape (n_alphas,) or None
        The validation error at each penalty, relative to that of predicting the mean.
    n_iter : int or None
        The number of iterations of an iterative solver.
    converged : bool
    held_out : ndarray of shape (n_samples, n_targets) or None
        Each row's fitted values from a fit without that row, or NaN, if the validation gave them.
    mean_leverage : float or None
        The mean diagonal entry of the hat matrix, if the spectrum of the scatter was computed.
    """

    weights: Array
    explained: Array
    alpha: float
    alphas: Array | None = None
    errors: Array | None = None
    n_iter: int | None = None
    converged: bool = True
    held_out: Array | None = None
    mean_leverage: float | None = None


def build_alpha_grid(values: Array, min_alpha: float = 0.0) -> Array:
    """Build descending penalties, from one that shrinks every axis to one that shrinks none."""
    max_alpha = 10 * values.max()
    decades = np.log10(max_alpha / min(max(values.min() / 100, min_alpha), max_alpha))
    exponents = np.arange(decades * _ALPHAS_PER_DECADE + 1) / _ALPHAS_PER_DECADE
    return np.asarray(max_alpha * 10**-exponents)
