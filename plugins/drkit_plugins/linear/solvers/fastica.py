"""Hyvarinen's fixed-point iteration, w <- E[z g(w'z)] - E[g'(w'z)] w, on whitened signals z."""

from typing import Literal

import numpy as np

from drkit.numerics import Array, run_blocks

type Contrast = Literal["logcosh", "exp", "cube"]

# Source values per block, 512 KiB in float64. Heuristic: cache misses against per-block overhead.
_BLOCK_ENTRIES = 2**16


def run_fastica(
    Z: Array, initial: Array, contrast: Contrast, symmetric: bool, max_iter: int, tol: float
) -> tuple[Array, int, bool]:
    """Find the orthonormal rows that unmix Z (signals x samples), jointly or by deflation.

    Also returns the largest iteration count, and whether every row converged.
    """
    unmixing, n_iter, all_converged = np.empty((0, len(Z))), 0, True

    def orthonormalize_rows(W: Array) -> Array:
        """Return the nearest orthonormal rows that are orthogonal to the finished ones."""
        deflated = W - (W @ unmixing.T) @ unmixing if len(unmixing) else W
        left, _, right = np.linalg.svd(deflated, full_matrices=False)
        return left @ right

    def update_rows(W: Array) -> Array:
        def sum_block(start: int, stop: int) -> Array:
            g, g_prime_sums = _evaluate_contrast(W.astype(Z.dtype) @ Z[:, start:stop], contrast)
            return np.asarray(g @ Z[:, start:stop].T - g_prime_sums[:, None] * W)

        block_sums = run_blocks(sum_block, Z.shape[1], _BLOCK_ENTRIES // len(W))
        return orthonormalize_rows(np.asarray(sum(block_sums)))

    for W in [initial] if symmetric else initial[:, None]:
        W, iteration, change, converged = orthonormalize_rows(W), 0, -np.inf, False
        step_size, previous_step = 1.0, np.zeros_like(W)
        while not converged and iteration < max_iter:
            updated, iteration = update_rows(W), iteration + 1
            cosines = np.vecdot(updated, W)
            change, previous_change = 1 - np.abs(cosines).min(), change
            # Small changes that grow mean that the iteration is leaving a saddle point.
            converged = change < tol and change <= previous_change
            step = np.where(cosines[:, None] < 0, -updated, updated) - W
            # On nearly Gaussian signals, full steps overshoot and oscillate indefinitely.
            is_reversal = np.vdot(step, previous_step) < 0
            step_size = step_size / 2 if is_reversal else min(1.0, 1.1 * step_size)
            W = orthonormalize_rows(W + step_size * step) if step_size < 1 else W + step
            previous_step = step
        unmixing, n_iter = np.vstack([unmixing, W]), max(n_iter, iteration)
        all_converged &= bool(converged)
    return unmixing, n_iter, all_converged


def _evaluate_contrast(u: Array, contrast: Contrast) -> tuple[Array, Array]:
    """Return g(u), and the sum of g'(u) along each row. May overwrite u."""
    if contrast == "logcosh":
        g = np.tanh(u, out=u)
        return g, u.shape[1] - np.vecdot(g, g)
    if contrast == "cube":
        return u * u * u, 3 * np.vecdot(u, u)
    gaussian = np.exp(-0.5 * u * u)
    g = u * gaussian
    return g, gaussian.sum(axis=1) - np.vecdot(u, g)
