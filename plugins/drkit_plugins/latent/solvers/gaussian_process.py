"""Maximize the likelihood of a Gaussian process over its latent positions and hyperparameters.

Each of the d columns of Y, which has n rows, is an independent draw with covariance K + noise I.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dtrtri

from drkit.numerics import Array, LbfgsResult, minimize_lbfgs
from drkit_plugins.latent.covariance import Covariance

# Relative to the amplitude. A heuristic that keeps the covariance of nearly equal inducing points
# positive definite; a larger value loosens the bound.
_JITTER = 1e-6
# Noise variances, for rows with a mean square of 1. Heuristics: the floor keeps the likelihood
# bounded and the covariance well conditioned on noise-free data.
_INITIAL_NOISE = 0.1
_MIN_NOISE = 1e-3
_MIN_LOSS = 0.5 * float(np.log(2 * np.pi * _MIN_NOISE))  # Per entry, for an exact fit at the floor.
_MAX_ABS_LOG = 10.0  # A heuristic bound on the log hyperparameters, against overflow.
# L-BFGS steps and relative tolerance for the hyperparameters alone. Heuristics: this stage only
# initializes the joint fit.
_WARMUP_STEPS = 50
_WARMUP_TOL = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """-log p(Y), its gradients, and the posterior process, in the fields of `ProcessMap`."""

    loss: float
    grad_positions: Array  #: for the latent positions, then for any inducing points
    grad_log_amplitude: float
    grad_log_noise: float
    support: Array
    weights: Array
    explained: Array


@dataclass(frozen=True, eq=False, repr=False)
class NegativeLogLikelihood:
    """-log p(Y) per entry of Y, and its gradient, as a function of one parameter vector.

    The vector holds the logs of the inverse length scale, the amplitude and the noise, then the
    positions. Every row depends on the logs, so they are scaled by sqrt(n) to equalize curvature.
    """

    Y: Array
    linear: bool
    n_components: int

    def minimize_loss(self, positions: Array, steps: Iterable[int], tol: float) -> LbfgsResult:
        """Fit the hyperparameters first: too long a length scale would destroy good positions."""

        def compute_loss(logs: Array) -> tuple[float, Array]:
            loss, gradient = self(np.append(logs, positions))
            return loss, gradient[:3]

        logs, offset = np.log([1, 1, _INITIAL_NOISE]) * np.sqrt(len(self.Y)), -_MIN_LOSS
        warmup = minimize_lbfgs(compute_loss, logs, range(_WARMUP_STEPS), _WARMUP_TOL, offset)
        return minimize_lbfgs(self, np.append(warmup.point, positions), steps, tol, offset)

    def unpack_parameters(self, point: Array) -> tuple[Array, Covariance, float]:
        """Return the positions in units of the length scale, the covariance and the noise."""
        inverse_length_scale, amplitude, noise = np.exp(self._clip_logs(point)).tolist()
        positions = inverse_length_scale * point[3:].reshape(-1, self.n_components)
        return positions, Covariance(self.linear, amplitude), noise + _MIN_NOISE

    def compute_evidence(self, positions: Array, covariance: Covariance, noise: float) -> Evidence:
        """Compute the exact evidence, or its lower bound if there are inducing points."""
        if len(positions) == len(self.Y):
            return compute_exact_evidence(self.Y, positions, covariance, noise)
        return compute_sparse_evidence(self.Y, positions, covariance, noise)

    def __call__(self, point: Array) -> tuple[float, Array]:
        logs = self._clip_logs(point)
        positions, covariance, noise = self.unpack_parameters(point)
        try:
            evidence = self.compute_evidence(positions, covariance, noise)
        except np.linalg.LinAlgError:  # The line search then shortens its step.
            return np.inf, np.zeros_like(point)
        grad_log_scale = np.vdot(evidence.grad_positions, positions)
        grad_log_noise = evidence.grad_log_noise * (1 - _MIN_NOISE / noise)
        grad_logs = np.array([grad_log_scale, evidence.grad_log_amplitude, grad_log_noise])
        grad_logs = grad_logs / np.sqrt(len(self.Y)) * (abs(logs) < _MAX_ABS_LOG)
        gradient = np.append(grad_logs, evidence.grad_positions * np.exp(logs[0]))
        return evidence.loss / self.Y.size, gradient / self.Y.size

    def _clip_logs(self, point: Array) -> Array:
        return np.asarray(np.clip(point[:3] / np.sqrt(len(self.Y)), -_MAX_ABS_LOG, _MAX_ABS_LOG))


def compute_exact_evidence(Y: Array, latent: Array, kernel: Covariance, noise: float) -> Evidence:
    """Compute the marginal likelihood (Lawrence 2005), in O(n^3) time."""
    n, d = Y.shape
    K = kernel.compute_matrix(latent, latent)
    factor, log_det = _invert_cholesky(K + noise * np.eye(n))
    inverse = factor.T @ factor
    weights = inverse @ Y
    loss = 0.5 * (d * (n * np.log(2 * np.pi) + log_det) + np.vdot(Y, weights))
    grad_k = 0.5 * (d * inverse - weights @ weights.T)
    grad_positions = 2 * kernel.apply_chain_rule(latent, latent, K, grad_k)[0]
    grad_logs = float(np.vdot(grad_k, K)), noise * grad_k.trace()
    return Evidence(float(loss), grad_positions, *grad_logs, latent, weights, inverse)


def compute_sparse_evidence(Y: Array, points: Array, kernel: Covariance, noise: float) -> Evidence:
    """Compute the variational bound (Titsias 2009), in O(n m^2) time.

    ``points`` holds the n latent positions, then m inducing points. With P = k(latent, inducing)
    and Q = k(inducing, inducing), P Q^-1 P' replaces K, and each column adds the penalty
    tr(K - P Q^-1 P') / (2 noise).
    """
    n, d = Y.shape
    latent, inducing, identity = points[:n], points[n:], np.eye(len(points) - n)
    P = kernel.compute_matrix(latent, inducing)
    Q = kernel.compute_matrix(inducing, inducing) + _JITTER * kernel.amplitude * identity
    whitening, _ = _invert_cholesky(Q)
    whitened_gram = whitening @ (P.T @ P) @ whitening.T / noise
    factor, log_det = _invert_cholesky(identity + whitened_gram)
    posterior_factor = factor @ whitening  # R with R' R = (Q + P' P / noise)^-1
    projected = posterior_factor @ (P.T @ Y) / noise
    weights = posterior_factor.T @ projected
    explained = whitening.T @ whitening - posterior_factor.T @ posterior_factor
    variances, grad_variances = kernel.compute_diagonal(latent)
    trace_term = variances.sum() / noise - whitened_gram.trace()
    data_term = np.vdot(Y, Y) / noise - np.vdot(projected, projected)
    loss = 0.5 * (d * (n * np.log(2 * np.pi * noise) + log_det + trace_term) + data_term)

    coupling = weights @ weights.T - d * explained
    grad_p = P @ (coupling / noise)
    grad_p -= Y @ (weights.T / noise)
    grad_q = 0.5 * (coupling + d * whitening.T @ whitened_gram @ whitening)
    grad_latent, grad_inducing = kernel.apply_chain_rule(latent, inducing, P, grad_p)
    grad_latent += 0.5 * d / noise * grad_variances
    grad_inducing += 2 * kernel.apply_chain_rule(inducing, inducing, Q, grad_q)[0]
    grad_log_amplitude = np.vdot(grad_p, P) + np.vdot(grad_q, Q) + 0.5 * d * variances.sum() / noise
    # Scaling the amplitude and the noise together changes only the determinant and the data term.
    grad_logs = float(grad_log_amplitude), float(0.5 * (n * d - data_term) - grad_log_amplitude)
    grad_positions = np.vstack([grad_latent, grad_inducing])
    return Evidence(float(loss), grad_positions, *grad_logs, inducing, weights, explained)


def _invert_cholesky(matrix: Array) -> tuple[Array, float]:
    """Return R with R' R = matrix^-1, and the log-determinant of the matrix."""
    lower = np.linalg.cholesky(matrix)
    return dtrtri(lower, lower=1)[0], 2 * float(np.log(lower.diagonal()).sum())
