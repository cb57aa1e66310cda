"""Transform a row to the latent position at which a fitted Gaussian process predicts it best."""

from dataclasses import dataclass

import numpy as np

import drkit
from drkit.numerics import Array, Matrix, run_blocks
from drkit_plugins.latent.covariance import Covariance

# A heuristic that trades time against accuracy. The count is fixed, so that a row's result does
# not depend on its batch.
_GAUSS_NEWTON_STEPS = 12
_BLOCK_ENTRIES = 2**16  # 512 KiB of float64. A heuristic, so that a block stays in the CPU cache.
# In squared units of the rows, whose mean square is 1. A heuristic bound on round-off in the loss.
_ROUNDOFF_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False, repr=False)
class ProcessMap(drkit.Map):
    """y -> the x that minimizes the expected squared error, norm(y - mean(x))^2 + d variance(x).

    Here d is the number of columns of y. At a maximum of the likelihood, each training row is at
    such a minimum. The search takes damped Gauss-Newton steps from the nearest training row.
    """

    key = "gaussian_process"
    start: drkit.Map  #: gives the initial position
    linear: bool
    amplitude: float
    support: Array  #: the inducing points, or the training positions if there are none
    weights: Array  #: with k = k(x, support), the posterior mean is k weights
    explained: Array  #: the posterior variance is k(x, x) - k explained k'

    def transform(self, X: Matrix) -> Array:
        Y = np.asarray(X, np.float64)
        initial = self.start.transform(Y)

        def transform_block(start: int, stop: int) -> Array:
            return self._optimize_positions(Y[start:stop], initial[start:stop])

        block_size = max(64, _BLOCK_ENTRIES // self.support.size)
        return np.vstack(run_blocks(transform_block, len(Y), block_size))

    def _optimize_positions(self, Y: Array, x: Array) -> Array:
        identity, damping = np.eye(x.shape[1]), np.full(len(x), 1e-3)
        state = (x, *self.evaluate_objective(Y, x))
        for _ in range(_GAUSS_NEWTON_STEPS):
            x, losses, gradients, hessians = state
            scales = np.trace(hessians, axis1=1, axis2=2) + _ROUNDOFF_TOLERANCE
            damped = hessians + (damping * scales)[:, None, None] * identity
            trial_x = x - np.linalg.solve(damped, gradients[:, :, None])[:, :, 0]
            trial = (trial_x, *self.evaluate_objective(Y, trial_x))
            is_accepted = trial[1] <= losses + _ROUNDOFF_TOLERANCE
            for values, trial_values in zip(state, trial, strict=True):
                values[is_accepted] = trial_values[is_accepted]
            damping *= np.where(is_accepted, 0.3, 10)
        return state[0]

    def evaluate_objective(self, Y: Array, x: Array) -> tuple[Array, Array, Array]:
        """Return each row's half expected squared error, gradient and Gauss-Newton matrix."""
        covariance, d = Covariance(self.linear, self.amplitude), Y.shape[1]
        K = covariance.compute_matrix(x, self.support)
        jacobian = covariance.compute_jacobian(x, self.support, K)
        variances, grad_variances = covariance.compute_diagonal(x)
        residuals, KE = K @ self.weights - Y, K @ self.explained
        losses = 0.5 * ((residuals**2).sum(axis=1) + d * (variances - (KE * K).sum(axis=1)))
        tangents = np.tensordot(jacobian, self.weights, 1)
        gradients = tangents @ residuals[:, :, None] - d * (jacobian @ KE[:, :, None])
        return losses, gradients[:, :, 0] + 0.5 * d * grad_variances, tangents @ tangents.mT
