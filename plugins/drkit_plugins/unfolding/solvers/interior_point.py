"""A primal-dual interior-point method for a convex quadratic of a small semidefinite matrix.

A symmetric matrix P is packed as the vector p of its upper triangle, with the off-diagonal entries
multiplied by sqrt(2), so that the dot product of two vectors equals that of their matrices.
"""

from functools import cache

import numpy as np
from scipy import linalg

from drkit.numerics import Array

_MAX_ITERATIONS = 100  # Newton steps. A heuristic safeguard against a stalled solve.
# The duality gap at convergence, relative to the linear term. A heuristic: the error of P can be
# as large as the square root of the gap.
_GAP_TOLERANCE = 1e-10
_RIDGE = 1e-13  # Relative to trace(H); about 500 times the float64 machine epsilon.


@cache
def _build_triangle_indices(size: int) -> tuple[Array, Array, Array]:
    """Return the row, the column and the scale factor of each entry of a packed matrix."""
    i, j = np.triu_indices(size)
    return i, j, np.where(i == j, 1, np.sqrt(2))


def pack_symmetric(P: Array) -> Array:
    """Pack a symmetric matrix as a vector."""
    i, j, scales = _build_triangle_indices(len(P))
    return np.asarray(P[i, j] * scales)


def pack_outer_products(vectors: Array) -> Array:
    """Pack v v' for each v along the last axis. Its dot product with p is v' P v."""
    i, j, scales = _build_triangle_indices(vectors.shape[-1])
    return np.asarray(vectors[..., i] * vectors[..., j] * scales)


def _unpack_symmetric(p: Array, size: int) -> Array:
    i, j, scales = _build_triangle_indices(size)
    P = np.empty((size, size))
    P[i, j] = P[j, i] = p / scales
    return P


def minimize_over_psd_cone(H: Array, c: Array) -> tuple[Array, bool]:
    """Minimize p' H p / 2 - c' p over P = R R'. Return the square factor R and convergence.

    At the optimum the gradient Z = H p - c is semidefinite too, and P Z = 0. Each Newton step
    targets P Z = mu I for a smaller mu, under Nesterov-Todd scaling, which makes P and Z equal.
    """
    size = int(np.sqrt(2 * len(c)))
    i, j, scales = _build_triangle_indices(size)
    # A ridge at the level of round-off keeps the solution bounded when an exact fit exists.
    H = H + _RIDGE * np.trace(H) * np.eye(len(c))
    # Infeasible steps are long only from an initial point that is larger than the solution.
    radius = np.linalg.norm(np.linalg.solve(H, c))
    primal, dual = np.eye(size) * np.sqrt(radius), np.eye(size) * np.sqrt(radius * np.trace(H))
    residual = H @ pack_symmetric(primal @ primal.T) - c - pack_symmetric(dual @ dual.T)
    cholesky_factor = linalg.cholesky(H)
    for _ in range(_MAX_ITERATIONS):
        U, values, Vt = np.linalg.svd(dual.T @ primal)
        duality_gap = values @ values
        if duality_gap <= _GAP_TOLERANCE * abs(c @ pack_symmetric(primal @ primal.T)):
            return primal, True
        # P = G diag(values) G', Z = F diag(values) F', and T maps packed S to packed G S G'.
        G, F = primal @ Vt.T / np.sqrt(values), dual @ U / np.sqrt(values)
        T = (G[i][:, i] * G[j][:, j] + G[i][:, j] * G[j][:, i]) * np.outer(scales, scales) / 2
        # The triangular factor of T' H T + I. Forming the sum would lose I to round-off.
        newton_factor = np.linalg.qr(np.vstack([cholesky_factor @ T, np.eye(len(c))]), "r")
        mu = 0.0
        for _ in range(2):  # The length of a predictor step toward mu = 0 determines mu.
            step_sum = np.diag(mu / values - values)
            rhs = pack_symmetric(step_sum) - T.T @ residual
            primal_step = _unpack_symmetric(linalg.cho_solve((newton_factor, False), rhs), size)
            steps = np.array([primal_step, step_sum - primal_step])
            max_decrease = -np.linalg.eigvalsh(steps / np.sqrt(np.outer(values, values))).min()
            step_size = 0.9 / max(0.9, max_decrease)  # At most 90% of the way to the boundary.
            mu = duality_gap / size * max(0.03, (1 - step_size) ** 2)
        primal, dual = np.array([G, F]) @ np.linalg.cholesky(np.diag(values) + step_size * steps)
        residual *= 1 - step_size  # Recomputing it would give only round-off near an exact fit.
    return primal, False
