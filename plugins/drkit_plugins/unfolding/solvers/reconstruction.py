"""Reconstruct each row from a few landmarks, through its LLE weights."""

import numpy as np

from drkit import numerics
from drkit.numerics import Array, Sparse
from drkit_plugins.unfolding.solvers.preconditioned_lbfgs import Preconditioner


def build_landmark_preconditioner(R: Sparse, landmarks: Array, laplacian: Sparse) -> Preconditioner:
    """Restrict the points to reconstructions from the landmarks. R is I - W, for LLE's W."""
    Q = _compute_landmark_weights(R, landmarks)
    # The rows of Q sum to 1, so its centered columns span one dimension fewer.
    basis = np.linalg.qr(Q[:, 1:] - Q[:, 1:].mean(axis=0))[0]
    values, vectors = np.linalg.eigh(basis.T @ (laplacian @ basis))
    modes = numerics.Eigenpairs(values, basis @ vectors, True, "dense")
    return Preconditioner(modes, is_restricted=True)


def _compute_landmark_weights(R: Sparse, landmarks: Array) -> Array:
    """Find the Q of shape (rows, landmarks) with Q[landmarks] = I that minimizes norm(R Q)."""
    row_count, landmark_count = R.shape[0], len(landmarks)
    cost = R.T.tocsr() @ R
    byte_count = 24 * numerics.estimate_separator_size(cost) ** 2 + 64 * row_count * landmark_count
    operation = f"Reconstructing {row_count:,} rows from landmarks"
    numerics.require_memory(byte_count, operation, "Lower max_rows.")
    Q = np.zeros((row_count, landmark_count))
    Q[landmarks, np.arange(landmark_count)] = 1
    free_rows = np.setdiff1d(np.arange(row_count), landmarks)
    if len(free_rows):
        free_cost = numerics.extract_submatrix(cost, free_rows)
        solve = numerics.factorize_shifted(free_cost, cost.diagonal().max())
        Q[free_rows] = -solve((cost @ Q)[free_rows].T).T
    return Q
