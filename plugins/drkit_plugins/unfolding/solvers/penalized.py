"""Solvers for FastMVU's objective, sum (l^2 - d^2)^2 / 2 - trace_weight * trace."""

import numpy as np

import drkit
from drkit.numerics import Array, Eigenpairs, split_row_blocks
from drkit_plugins.unfolding.solvers import interior_point
from drkit_plugins.unfolding.solvers.edges import Edges
from drkit_plugins.unfolding.solvers.preconditioned_lbfgs import Preconditioner, iterate_lbfgs

_BLOCK_EDGES = 2048  # A heuristic that trades temporary memory against the overhead of a block.
_STOPPING_WINDOW = 10  # Steps. A heuristic, so that a single short step does not stop the descent.
# Added to the normalized loss in the stopping rule, so that a loss near 0 can meet a relative
# tolerance. A heuristic: a larger value stops sooner.
_LOSS_OFFSET = 1e-2


def solve_penalized_program(
    edges: Edges, modes: Eigenpairs, trace_weight: float
) -> tuple[Array, bool]:
    """Find the optimal points in the span of the modes. Return them and convergence."""
    Q = modes.vectors / np.sqrt(modes.values)  # Every column then has unit Dirichlet energy.
    differences = edges.compute_differences(Q)
    c = trace_weight * interior_point.pack_symmetric(np.diag(1 / modes.values))
    H = np.zeros((len(c), len(c)))
    for start, stop in split_row_blocks(len(differences), _BLOCK_EDGES):
        design = interior_point.pack_outer_products(differences[start:stop])
        H += design.T @ design
        c += edges.squared_lengths[start:stop] @ design
    factor, converged = interior_point.minimize_over_psd_cone(H, c)
    return Q @ factor, converged


def refine_points(
    task: drkit.Task,
    edges: Edges,
    modes: Eigenpairs,
    tol: float,
    max_iter: int,
    points: Array,
    trace_weight: float,
) -> tuple[Array, list[float], bool]:
    """Minimize the objective over all coordinates. Return the points, losses and convergence.

    The losses are divided by the sum of d^4.
    """
    bounds = edges.squared_lengths
    normalizer = 1 / (bounds @ bounds)
    weights = np.full(len(bounds), normalizer)

    def compute_objective(points: Array) -> tuple[float, Array]:
        gradient = points * (-2 * normalizer * trace_weight)
        trace_term = np.vdot(gradient, points) / 2
        return trace_term + edges.compute_penalty(points, bounds, weights, True, gradient), gradient

    iterates = iterate_lbfgs(compute_objective, points, Preconditioner(modes, is_restricted=False))
    losses: list[float] = []
    for step in task.progress(range(max_iter), "refining"):
        if (iterate := next(iterates, None)) is None:
            return points, losses, True
        points = iterate.point
        losses.append(iterate.loss)
        min_decrease = _STOPPING_WINDOW * tol * (abs(iterate.loss) + _LOSS_OFFSET)
        if step >= _STOPPING_WINDOW and losses[-1 - _STOPPING_WINDOW] - losses[-1] <= min_decrease:
            return points, losses, True
    return points, losses, False
