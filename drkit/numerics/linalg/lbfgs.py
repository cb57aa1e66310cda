"""L-BFGS minimization of a smooth function of an array.

SciPy's L-BFGS-B makes the same progress per step. Its overhead triples the time of an unfolding,
and exceeds that of the stress gradient with many components.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from drkit.numerics.runtime.jit import jit_inline, jit_kernel
from drkit.numerics.runtime.threads import limit_blas_to_one_thread
from drkit.numerics.types import Array

# Iterations over which the decrease of the loss is averaged. Heuristic: a longer window tolerates
# more short steps, and stops later.
_WINDOW_SIZE = 5
# The conventional constants of the Wolfe conditions: the least fraction of the predicted decrease,
# and the largest fraction of the initial slope that may remain.
_ARMIJO_CONSTANT, _CURVATURE_CONSTANT = 1e-4, 0.9
_MAX_TRIALS = 40  # Each about halves the step or more, so the last is under 1e-12 of the first.
_EXTRAPOLATION_FACTOR = 4  # Lengthens a step that is too short, as in Moré and Thuente (1994).


class LbfgsIterate(NamedTuple):
    """One iterate of `iterate_lbfgs`.

    Attributes
    ----------
    point : ndarray
    loss : float
    gradient : ndarray
        As the objective returned it.
    """

    point: Array
    loss: float
    gradient: Array


@dataclass(frozen=True, eq=False, repr=False)
class LbfgsResult:
    """The result of `minimize_lbfgs`.

    Attributes
    ----------
    point : ndarray
        The last iterate, in the shape of the initial point.
    losses : ndarray of shape (n_iter + 1,)
        The loss at the initial point and after each iteration.
    converged : bool
        False if the iteration limit was reached, or the last loss or gradient is not finite.
    """

    point: Array
    losses: Array
    converged: bool

    @property
    def diagnostics(self) -> dict[str, object]:
        """``loss_history``, ``n_iter`` and ``converged``, for ``Fit.diagnostics``."""
        n_iter = len(self.losses) - 1
        return {"loss_history": self.losses, "n_iter": n_iter, "converged": self.converged}


def minimize_lbfgs(
    objective: Callable[[Array], tuple[float, Array]],
    initial_point: Array,
    steps: Iterable[int],
    tol: float,
    loss_offset: float = 0.0,
) -> LbfgsResult:
    """Minimize a smooth function with L-BFGS. The first step has length 1.

    Parameters
    ----------
    objective : callable
        ``objective(point)`` returns the loss and its gradient, in the shape of ``point``.
    initial_point : ndarray
        The first iterate, of any shape.
    steps : iterable of int
        One item for each allowed iteration, such as ``task.progress(range(max_iter), ...)``.
    tol : float
        Convergence is reached when the mean decrease over the last five iterations is at most
        ``tol * (loss + loss_offset)``, or when no step decreases the loss.
    loss_offset : float, default=0.0
        Keeps the relative tolerance attainable for a loss that tends to 0 or is negative.

    Returns
    -------
    LbfgsResult
    """
    with limit_blas_to_one_thread():
        iterates = iterate_lbfgs(objective, initial_point)
        point, loss, gradient = next(iterates)
        losses = [loss]
        for _ in steps:
            if (iterate := next(iterates, None)) is None:
                break
            point, loss, gradient = iterate
            losses.append(loss)
            min_decrease = _WINDOW_SIZE * tol * (loss + loss_offset)
            if len(losses) > _WINDOW_SIZE and losses[-1 - _WINDOW_SIZE] - loss <= min_decrease:
                break
        else:
            return LbfgsResult(point, np.array(losses), converged=False)
    is_finite = bool(np.isfinite(loss) and np.isfinite(gradient).all())
    return LbfgsResult(point, np.array(losses), converged=is_finite)


def iterate_lbfgs(
    objective: Callable[[Array], tuple[float, Array]],
    initial_point: Array,
    history_size: int = 10,
    initial_length: float = 1.0,
    compute_displacement: Callable[[Array], Array] = np.asarray,
) -> Iterator[LbfgsIterate]:
    """Yield the initial iterate, then one for each step, until no step decreases the loss.

    Parameters
    ----------
    objective : callable
        ``objective(point)`` returns the loss, and its gradient with respect to a step.
    initial_point : ndarray
        The first iterate, of any shape.
    history_size : int, default=10
        The number of past steps that estimate the curvature.
    initial_length : float, default=1.0
        The norm of the first step that is tried.
    compute_displacement : callable, optional
        A preconditioner: the linear map from a step, in the shape of the gradient, to the change
        of the point. By default, they are equal.

    Yields
    ------
    LbfgsIterate
    """

    def evaluate_step(step: Array) -> LbfgsIterate:
        point = current.point + compute_displacement(step.reshape(current.gradient.shape))
        return LbfgsIterate(point, *objective(point))

    current = LbfgsIterate(initial_point, *objective(initial_point))
    # float32 halves the memory traffic.
    steps, gradient_changes = np.empty((2, history_size, current.gradient.size), np.float32)
    curvatures, pair_count = np.empty(history_size), 0
    while True:
        yield current
        gradient = current.gradient.ravel().astype(np.float64, copy=False)
        if pair_count:
            step = _compute_direction(gradient, steps, gradient_changes, curvatures, pair_count)
        else:
            step = -gradient * (initial_length / (np.linalg.norm(gradient) or 1))
        if not (accepted := _search_line(evaluate_step, current, step)):
            return
        current, step = accepted
        change = current.gradient.ravel() - gradient
        if (curvature := change @ step) > 0:
            slot = pair_count % history_size
            steps[slot], gradient_changes[slot], curvatures[slot] = step, change, curvature
            pair_count += 1


def _search_line(
    evaluate_step: Callable[[Array], LbfgsIterate], start: LbfgsIterate, step: Array
) -> tuple[LbfgsIterate, Array] | None:
    """Return an iterate with a sufficient decrease and the multiple of ``step`` that reaches it."""
    accepted, was_shortened = None, False
    for _ in range(_MAX_TRIALS):
        predicted = -float(start.gradient.ravel() @ step)
        if not start.loss - predicted < start.loss:  # It is uphill, below round-off, or NaN.
            break
        trial = evaluate_step(step)
        decrease = start.loss - trial.loss
        if accepted and not trial.loss < accepted[0].loss:
            break
        if accepted or decrease >= _ARMIJO_CONSTANT * predicted:
            accepted = trial, step
            if was_shortened or -(trial.gradient.ravel() @ step) <= _CURVATURE_CONSTANT * predicted:
                break
            step = step * _EXTRAPOLATION_FACTOR
        else:
            parabola_minimum = predicted / (2 * (predicted - decrease))
            step = step * max(0.1, parabola_minimum)
            was_shortened = True
    return accepted


@jit_kernel
def _compute_direction(
    gradient: Array, steps: Array, gradient_changes: Array, curvatures: Array, pair_count: int
) -> Array:
    """Compute -H gradient by the two-loop recursion (Nocedal 1980), from circular buffers."""
    history_size, size = steps.shape
    newest, oldest = pair_count - 1, max(0, pair_count - history_size)
    direction, alphas = np.empty(size), np.empty(history_size)
    for i in range(size):
        direction[i] = -gradient[i]
    for pair in range(newest, oldest - 1, -1):
        slot = pair % history_size
        alpha = alphas[slot] = _compute_dot(steps[slot], direction) / curvatures[slot]
        for i in range(size):
            direction[i] -= alpha * gradient_changes[slot, i]
    slot = newest % history_size
    scale = curvatures[slot] / _compute_dot(gradient_changes[slot], gradient_changes[slot])
    for i in range(size):
        direction[i] *= scale
    for pair in range(oldest, pair_count):
        slot = pair % history_size
        weight = alphas[slot] - _compute_dot(gradient_changes[slot], direction) / curvatures[slot]
        for i in range(size):
            direction[i] += weight * steps[slot, i]
    return direction


@jit_inline
def _compute_dot(a: Array, b: Array) -> float:
    total = 0.0
    for i in range(len(a)):
        total += a[i] * b[i]
    return total
