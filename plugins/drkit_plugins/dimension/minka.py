"""Minka's Bayesian selection of the number of principal components."""

import math

import numpy as np

import drkit
from drkit import numerics
from drkit.numerics import Array


class Minka(drkit.DimensionEstimator):
    """The number of principal components with the highest Bayesian evidence.

    Minka's (2000) Laplace approximation to the evidence of probabilistic PCA, which is
    scikit-learn's `PCA("mle")`. It assumes that the noise has the same variance in every column,
    and needs at least as many rows as columns. A constant or collinear column has no noise, so the
    evidence is then unbounded at the rank of the data, which is returned with a note.
    """

    name = "minka"
    traits = drkit.Traits(sparse=True, shift_invariant=True, linear=True, reference="Minka 2000")

    def estimate(self, task: drkit.Task, method: drkit.Method | None) -> drkit.Dimension:
        n, d = task.X.shape
        if n < d:
            raise task.refusal(f"needs at least as many rows as columns; got {n:,} x {d:,}")
        variances = numerics.compute_principal_axes(task.X, d, solver="exact").variances
        if (rank := len(variances)) < d:
            task.note(
                "dimension_is_rank",
                f"The {d:,} columns have rank {rank:,}, where the evidence is unbounded. Remove "
                "constant and collinear columns to estimate the dimension above the noise.",
            )
        if rank < d or d == 1:
            return drkit.Dimension(rank, {})
        evidence = _compute_log_evidence(variances.astype(np.float64), n)
        curve = {"component": np.arange(1, d), "log_evidence": evidence}
        return drkit.Dimension(int(evidence.argmax()) + 1, curve)


def _compute_log_evidence(variances: Array, n: int) -> Array:
    """Evaluate Minka's equation 30 for each k from 1 to d - 1, in O(d^2) time in all."""
    d, logs = len(variances), np.log(variances)
    k = np.arange(1, d)
    noise = np.cumsum(variances[::-1])[::-1][1:] / (d - k)
    parameter_count = d * k - k * (k + 1) / 2

    def compute_log_differences(larger: Array, smaller: Array | float) -> Array:
        # The Hessian is singular at tied eigenvalues, so a difference is at least round-off.
        return np.log(np.maximum(larger - smaller, np.finfo(float).eps * larger))

    # The log determinant of the Hessian has a term for each pair i < j with i retained:
    # log((v_i - v_j) n), plus log(1 / v_j - 1 / v_i), in which a discarded v_j is the noise.
    row_terms, retained_terms, discarded_terms = np.zeros((3, d - 1))
    for i in range(d - 1):
        row_terms[i] = compute_log_differences(
            np.full(d - i - 1, variances[i]), variances[i + 1 :]
        ).sum()
        retained_terms[i] = (
            compute_log_differences(variances[:i], variances[i]) - logs[:i] - logs[i]
        ).sum()
        log_differences = compute_log_differences(variances[: i + 1], noise[i])
        discarded_terms[i] = (d - i - 1) * (
            log_differences - logs[: i + 1] - math.log(noise[i])
        ).sum()
    log_determinant = (
        np.cumsum(row_terms + retained_terms) + discarded_terms + parameter_count * math.log(n)
    )
    halves = (d - k + 1) / 2
    log_prior = np.cumsum(
        [math.lgamma(h) for h in halves] - halves * math.log(math.pi) - math.log(2)
    )
    log_likelihood = -n / 2 * (np.cumsum(logs[:-1]) + (d - k) * np.log(noise))
    log_volume = (parameter_count + k) * math.log(2 * math.pi) - log_determinant - k * math.log(n)
    return np.asarray(log_prior + log_likelihood + log_volume / 2)
