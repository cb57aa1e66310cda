"""Solve MVU in low rank: maximize the trace of K = Y Y' subject to the edge constraints.

The Burer-Monteiro method minimizes the augmented Lagrangian over Y. A minimum at which Y is
rank-deficient is the optimum over all K, so the number of columns grows until it is.
"""

from functools import partial
from itertools import islice

import numpy as np

import drkit
from drkit.numerics import Array
from drkit_plugins.unfolding.solvers.edges import Edges
from drkit_plugins.unfolding.solvers.preconditioned_lbfgs import Preconditioner, iterate_lbfgs
from drkit_plugins.unfolding.solvers.solution import Solution

_INITIAL_RANK = 6  # Columns of Y. A heuristic: more slow each step, fewer need more rank increases.
# Slack is the inverse of an edge's penalty weight, as a relative length error. The initial value
# is a heuristic that trades the conditioning of the first rounds against their number.
_INITIAL_SLACK = 1e-2
_MIN_SLACK = 1e-14  # About 50 times the float64 machine epsilon.
# The lowest limit on the L-BFGS steps between multiplier updates. A heuristic: fewer make the
# updates inaccurate.
_MIN_INNER_STEP_LIMIT = 200


def solve_mvu(
    task: drkit.Task,
    edges: Edges,
    preconditioner: Preconditioner,
    tol: float,
    max_iter: int,
    is_equality: bool = False,
) -> Solution:
    """Maximize the variance of the points, in at most ``max_iter`` steps over all rounds.

    The solve has converged when no relative length error exceeds ``tol``, and a round changes the
    estimate of the optimal trace by at most the fraction ``tol / 10``.
    """
    modes = preconditioner.modes.vectors[:, :_INITIAL_RANK]
    points = edges.rescale_points(modes / np.arange(1, modes.shape[1] + 1))
    multipliers = np.zeros(len(edges.squared_lengths))
    step_budget, losses = iter(task.progress(range(max_iter), "unfolding")), list[float]()
    slack, log_trace = np.full(len(multipliers), _INITIAL_SLACK), np.inf
    # A change propagates across a 2-D manifold in about sqrt(n) steps. Shorter rounds would
    # mistake slow progress for convergence.
    inner_step_limit = max(_MIN_INNER_STEP_LIMIT, int(5 * np.sqrt(preconditioner.dimension)))
    while True:
        # At the optimum sum(multiplier d^2) = 1, so slack approximates the first round's error.
        weights = 1 / (slack * edges.squared_lengths.sum() * edges.constraint_scales)
        bounds = edges.squared_lengths - multipliers / weights
        objective = partial(_compute_lagrangian, edges, bounds, weights, is_equality)
        trace_gradient = preconditioner.precondition_gradient(2 * points / np.vdot(points, points))
        gradient_tolerance = 0.3 * np.sqrt(tol) * np.linalg.norm(trace_gradient)
        iterates = islice(iterate_lbfgs(objective, points, preconditioner), inner_step_limit)
        previous_step_count = len(losses)
        for iterate, _ in zip(iterates, step_budget, strict=False):
            points = iterate.point
            losses.append(iterate.loss)
            if np.linalg.norm(iterate.gradient) <= gradient_tolerance:
                break

        errors = edges.compute_relative_errors(points)
        excess = 2 * edges.constraint_scales * errors
        multipliers = np.maximum(multipliers + weights * excess, -np.inf if is_equality else 0)
        spectrum = np.linalg.eigvalsh(points.T @ points)
        violations = np.abs(errors) if is_equality else errors
        max_violation = float(violations.max(initial=0))
        if next(step_budget, None) is None:
            return Solution(points, max_violation, False, losses)
        # To first order, log(trace) falls by this much when every active constraint is met.
        correction = multipliers @ excess
        previous_log_trace, log_trace = log_trace, np.log(spectrum.sum()) - correction
        is_feasible = max(max_violation, abs(correction)) <= tol
        if spectrum[0] > tol / 10 * spectrum.sum() and len(spectrum) < preconditioner.dimension:
            points = _increase_rank(points, edges, preconditioner, task.rng)
        elif is_feasible and abs(log_trace - previous_log_trace) <= tol / 10:
            return Solution(points, max_violation, True, losses)
        elif not is_feasible:
            # Penalties that grow faster than the inner solve converges would stall the points.
            if len(losses) - previous_step_count < inner_step_limit:
                slack /= 4
            else:
                slack[(slack > tol / 10) | (violations > tol)] /= 2
            np.maximum(slack, _MIN_SLACK, out=slack)


def _compute_lagrangian(
    edges: Edges, bounds: Array, weights: Array, is_equality: bool, points: Array
) -> tuple[float, Array]:
    """Return penalty - log(trace) and its gradient. The log makes the multipliers scale-free."""
    trace = np.vdot(points, points)
    gradient = points * (-2 / trace)
    penalty = edges.compute_penalty(points, bounds, weights, is_equality, gradient)
    return penalty - np.log(trace), gradient


def _increase_rank(
    points: Array, edges: Edges, preconditioner: Preconditioner, rng: np.random.Generator
) -> Array:
    """Append 50% more columns, filled with smooth noise of low amplitude."""
    rank = points.shape[1]
    noise = rng.standard_normal((len(points), min(rank // 2, preconditioner.dimension - rank)))
    noise = preconditioner.compute_displacement(preconditioner.precondition_gradient(noise))
    return np.hstack([points, 0.05 * edges.rescale_points(noise)])
