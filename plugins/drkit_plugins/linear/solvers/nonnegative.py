"""Non-negative least squares (NNLS) for many rows at once, and alternating NNLS for X = W H."""

from collections.abc import Iterable

import numpy as np
import scipy  # It loads scipy.optimize, which is slow to import and rarely needed, on first use.

from drkit.numerics import Array, Matrix, multiply_thin
from drkit_plugins.linear.solvers.coordinate_descent import refine_weights

# All of these are heuristics.
# Coordinate-descent sweeps per round, and the rounds before a row falls back to the exact, but
# unvectorized, active set.
_ROUND_SWEEPS, _MAX_ROUNDS = 25, 40
# A row has converged when a round changes its weights by this fraction of their sum.
_TOLERANCE = 1e-8
# Sweeps per NMF half-step at first, and iterations per added sweep: the accuracy of a half-step
# against its cost. A long run implies nearly collinear components, which need more sweeps.
_INITIAL_SWEEPS, _ITERATIONS_PER_ADDED_SWEEP = 6, 10
# With many components, some are always in motion while the error hardly falls. So NMF also stops
# when the error changes by a fraction tol per _INITIAL_SWEEPS sweeps, over a window. With fewer
# components than this, the fraction shrinks as their square, like the cost of crossing a plateau.
_WINDOW_SIZE, _FULL_TOLERANCE_COMPONENTS = 10, 150


def solve_nnls(gram: Array, products: Array) -> Array:
    """For each row p of products, find the w >= 0 that minimizes w gram w' / 2 - w p'."""
    weights, active = np.zeros(products.shape), np.arange(len(products))
    for _ in range(_MAX_ROUNDS):
        previous = weights[active]
        weights[active] = refined = refine_weights(gram, products[active], previous, _ROUND_SWEEPS)
        active = active[np.abs(refined - previous).sum(axis=1) > _TOLERANCE * refined.sum(axis=1)]
        if not len(active):
            return weights
    # Coordinate descent converges slowly on nearly collinear components.
    values, vectors = np.linalg.eigh(gram)
    scales = np.sqrt(np.maximum(values, 1e-14 * values[-1]))
    A, targets = (vectors * scales).T, products[active] @ (vectors / scales)
    weights[active] = [scipy.optimize.nnls(A, b, maxiter=50 * len(gram))[0] for b in targets]
    return weights


def factorize_nonnegative(
    X: Matrix, squared_norm: float, W: Array, Ht: Array, iterations: Iterable[int], tol: float
) -> tuple[Array, Array, Array, bool]:
    """Refine X = W Ht'. Return W, Ht, the error of each iteration, and whether it converged.

    Each iteration fits W to Ht and Ht to W, then extrapolates Ht along its last change. The
    momentum grows until a step reverses, and then restarts (after Ang and Gillis 2019). It shrinks
    while the error rises: the projection onto Ht >= 0 can sustain an overshoot that never reverses.
    """
    extrapolated, momentum_steps = Ht, 0
    roundoff = max(1e-14, (4 * float(np.finfo(X.dtype).eps)) ** 2) * squared_norm
    window_tol = 2 * _WINDOW_SIZE * tol * min(1, Ht.shape[1] / _FULL_TOLERANCE_COMPONENTS) ** 2
    squared_errors: list[float] = []
    for iteration in iterations:
        sweep_count = _INITIAL_SWEEPS + iteration // _ITERATIONS_PER_ADDED_SWEEP
        h_gram, products = extrapolated.T @ extrapolated, multiply_thin(X, extrapolated)
        W = refine_weights(h_gram, products, W, sweep_count)
        w_gram, previous = W.T @ W, Ht
        squared_errors.append(compute_squared_error(squared_norm, W, w_gram, h_gram, products))
        Ht = refine_weights(w_gram, multiply_thin(X.T, W), extrapolated, sweep_count)
        step = Ht - extrapolated
        weighted_step = step @ w_gram
        window = squared_errors[-1 - _WINDOW_SIZE :]
        max_ratio = 1 + window_tol * sweep_count / _INITIAL_SWEEPS
        is_flat = len(window) > _WINDOW_SIZE and max(window) < max_ratio * min(window)
        if is_flat or np.vdot(weighted_step, step) <= tol**2 * squared_errors[-1] + roundoff:
            return W, Ht, np.sqrt(squared_errors), True
        if np.vdot(weighted_step, Ht - previous) <= 0:
            momentum_steps = 0
        elif iteration and squared_errors[-1] > squared_errors[-2]:
            momentum_steps //= 2
        else:
            momentum_steps += 1
        extrapolated = np.maximum(Ht + momentum_steps / (momentum_steps + 3) * (Ht - previous), 0)
        # The momentum shifts scale from W to Ht without bound. A power of two changes no digit.
        scales = np.ldexp(1.0, np.frexp(Ht.max(axis=0))[1])
        W, Ht, extrapolated = W * scales, Ht / scales, extrapolated / scales
    return W, Ht, np.sqrt(squared_errors), False


def compute_squared_error(
    squared_norm: float, W: Array, w_gram: Array, h_gram: Array, products: Array
) -> float:
    """Compute |X - W H|^2 from |X|^2, w_gram = W'W, h_gram = H H' and products = X H'."""
    explained = 2 * np.einsum("ij,ij", W, products) - np.vdot(w_gram, h_gram)
    return max(0.0, squared_norm - float(explained))
