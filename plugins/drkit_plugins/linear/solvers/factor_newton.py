"""Projected Newton's method for the uniquenesses of a small correlation matrix R.

The exact Hessian of the discrepancy needs every eigenpair of psi^-1/2 R psi^-1/2 (Clarke 1970), so
a step costs O(k d^3). The variables are log(psi + offset).
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack

from drkit.numerics import Array, jit_inline, jit_kernel

# All of these are heuristics, checked against the minima of R's factanal.
# The largest change of a variable in one step, and the most halvings of a step. At 0.5, a step can
# leave the basin of its initialization, and one of 128 models ends worse than factanal's.
_MAX_STEP, _MAX_HALVINGS = 0.3, 20
# A variable this near to a bound moves to it, if its own Newton step would cross the bound.
_BOUND_MARGIN = 0.05
# The least damping, as a fraction of the gradient. An unidentified model has a singular Hessian.
_MIN_DAMPING = 0.01
# The round-off in the discrepancy, as a fraction of the largest eigenvalue.
_ROUNDOFF = 1e-14


def minimize_discrepancy(
    R: Array,
    k: int,
    offset: Array,
    bounds: Array,
    point: Array,
    max_iter: int,
    tol: float,
    should_stop: Callable[[Array, float], bool],
) -> tuple[Array, float, float, int]:
    """Descend from ``point``, within the lower and upper ``bounds`` of shape (2, d).

    Returns the last point, its discrepancy, the largest entry of its projected gradient, and the
    number of iterations. ``should_stop(point, discrepancy)`` is called after each iteration.
    """
    d = len(R)
    step, scaled = np.zeros(d), np.empty((d, d))
    discrepancy = gradient = np.inf
    for iteration in range(max_iter + 1):
        trial, psi = np.empty(d), np.empty(d)
        for halving_count in range(_MAX_HALVINGS):
            _apply_step(R, offset, bounds, point, step, 0.5**halving_count, trial, psi, scaled)
            values, vectors, _ = lapack.dsyev(scaled.T, overwrite_a=True)
            trial_discrepancy = _compute_discrepancy(values, psi, k)
            if trial_discrepancy <= discrepancy + _ROUNDOFF * values[-1]:
                break
        else:
            break
        point, discrepancy = trial, trial_discrepancy
        derivatives = _compute_derivatives(values, vectors.T, psi, offset, k)
        gradient = _compute_step(*derivatives, bounds, point, step)
        if gradient <= tol or (iteration and should_stop(point, discrepancy)):
            break
    return point, discrepancy, gradient, iteration


@jit_kernel
def _apply_step(
    R: Array,
    offset: Array,
    bounds: Array,
    point: Array,
    step: Array,
    length: float,
    trial: Array,
    psi: Array,
    scaled: Array,
) -> None:
    """Write the projected point to ``trial``, with its ``psi`` and its psi^-1/2 R psi^-1/2."""
    weights = np.empty(len(R))
    for i in range(len(R)):
        trial[i] = min(max(point[i] + length * step[i], bounds[0, i]), bounds[1, i])
        psi[i] = np.exp(trial[i]) - offset[i]
        weights[i] = 1 / np.sqrt(psi[i])
        for j in range(i + 1):
            scaled[i, j] = scaled[j, i] = R[i, j] * weights[i] * weights[j]


@jit_inline
def _find_first_factor(values: Array, k: int) -> int:
    """Return the index of the first of the top k ascending eigenvalues that exceeds 1."""
    first = len(values) - k
    while first < len(values) and values[first] <= 1:
        first += 1
    return first


@jit_kernel
def _compute_discrepancy(values: Array, psi: Array, k: int) -> float:
    first, total = _find_first_factor(values, k), 0.0
    for n in range(len(values)):
        total += np.log(psi[n]) + (values[n] if n < first else np.log(values[n]) + 1)
    return total


@jit_kernel
def _compute_derivatives(
    values: Array, vectors: Array, psi: Array, offset: Array, k: int
) -> tuple[Array, Array]:
    """Compute the gradient and the Hessian's lower triangle, from the eigenvectors as rows."""
    d, first = len(values), _find_first_factor(values, k)
    columns, couplings = np.empty((d, d)), np.empty((d, first))
    for n in range(d):
        for i in range(d):
            columns[i, n] = vectors[n, i]
    for m in range(first, d):
        for n in range(first):
            gap = min(values[n] - values[m], -1e-12)
            couplings[m, n] = (values[n] - 1) * (values[n] + values[m]) / gap
    gradient, hessian, products = np.empty(d), np.empty((d, d)), np.empty(first)
    for i in range(d):
        slope = 1 + offset[i] / psi[i]  # The derivative of log(psi) by the variable.
        for j in range(i + 1):
            projector = residual = 0.0
            for n in range(first):
                products[n] = columns[i, n] * columns[j, n]
                projector += products[n]
                residual += products[n] * values[n]
            entry = projector * residual
            for m in range(first, d):
                coupling = 0.0
                for n in range(first):
                    coupling += products[n] * couplings[m, n]
                entry += coupling * columns[i, m] * columns[j, m]
            hessian[i, j] = entry * slope * (1 + offset[j] / psi[j])
        gradient[i] = (projector - residual) * slope
        hessian[i, i] += gradient[i] * (1 - slope)
    return gradient, hessian


@jit_kernel
def _compute_step(
    gradient: Array, hessian: Array, bounds: Array, point: Array, step: Array
) -> float:
    """Write the damped Newton step to ``step``. Return the projected gradient's largest entry."""
    d, norm = len(point), 0.0
    is_free = np.empty(d, np.bool_)
    for i in range(d):
        to_bound = bounds[0 if gradient[i] > 0 else 1, i] - point[i]
        norm = max(norm, min(abs(gradient[i]), abs(to_bound)))
        is_free[i] = abs(to_bound) > min(_BOUND_MARGIN, abs(gradient[i]) / max(hessian[i, i], 1e-9))
        step[i] = 0.0 if is_free[i] else to_bound
    factor, solution = np.empty((d, d)), np.empty(d)
    damping = _MIN_DAMPING * norm + 1e-12
    while not _factorize_damped(hessian, is_free, damping, factor):
        damping = 4 * damping + 1e-4
    for i in range(d):
        total = -gradient[i] if is_free[i] else 0.0
        for j in range(i):
            total -= factor[i, j] * solution[j]
        solution[i] = total / factor[i, i]
    length = _MAX_STEP
    for i in range(d - 1, -1, -1):
        solution[i] /= factor[i, i]
        length = max(length, abs(solution[i]))
        for j in range(i):
            solution[j] -= factor[i, j] * solution[i]
    for i in range(d):
        step[i] += solution[i] * _MAX_STEP / length
    return norm


@jit_inline
def _factorize_damped(hessian: Array, is_free: Array, damping: float, factor: Array) -> bool:
    """Write the Cholesky factor of the free variables' damped Hessian, if it is definite."""
    for i in range(len(hessian)):
        for j in range(i + 1):
            total = hessian[i, j] if is_free[i] and is_free[j] else 0.0
            for m in range(j):
                total -= factor[i, m] * factor[j, m]
            if j < i:
                factor[i, j] = total / factor[j, j]
                continue
            total += damping * max(1.0, abs(hessian[i, i]))
            if total <= 0:
                return False
            factor[i, i] = np.sqrt(total)
    return True
