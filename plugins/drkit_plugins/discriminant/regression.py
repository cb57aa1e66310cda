"""The ridge regression step of spectral regression: its parameters and the choice of solver."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array, Solver
from drkit_plugins.discriminant.base import build_class_responses, compute_class_products

type Alpha = Annotated[float, pydantic.Field(ge=0)] | Literal["auto"]

# These are assignments because pydantic does not read a description through a `type` alias.
AlphaField = Annotated[
    Alpha,
    pydantic.Field(
        description="The ridge penalty, as in scikit-learn's Ridge; 'auto' cross-validates."
    ),
]
SolverField = Annotated[
    Solver, pydantic.Field(description="A direct solution, or conjugate gradients ('approximate').")
]

# solver="auto" is exact up to these sizes. Heuristic: the direct solver is cubic in the shorter
# side, and conjugate gradients are linear in the non-zeros, so they win earlier on sparse data.
_MAX_EXACT_DENSE_SIDE = 5000
_MAX_EXACT_SPARSE_ROWS, _MAX_EXACT_SPARSE_COLUMNS = 1000, 500
# Rows per block of X'Y. Heuristic: the size of a float64 copy against per-block overhead.
_BLOCK_ROWS = 4096
# Heuristic: above it, dividing by 1 - leverage amplifies the error of using the mean leverage.
_MAX_LEVERAGE = 0.9


def get_fixed_alpha(alpha: Alpha) -> float | None:
    """Return alpha as the ridge solvers take it, where None requests cross-validation."""
    return None if alpha == "auto" else alpha


def resolve_solver(task: drkit.Task, solver: Solver) -> Solver:
    """Choose and record the solver. The moments of streamed rows can only be solved exactly."""
    n, d = task.X.shape
    if task.streamed:
        solver = "exact"
    elif solver == "auto" and numerics.is_sparse(task.X):
        is_small = n <= _MAX_EXACT_SPARSE_ROWS or d <= _MAX_EXACT_SPARSE_COLUMNS
        solver = "exact" if is_small else "approximate"
    elif solver == "auto":
        solver = "exact" if min(n, d) <= _MAX_EXACT_DENSE_SIDE else "approximate"
    task.record(solver=solver)
    return solver


def regress_responses(
    task: drkit.Task, Y: Array, alpha: Alpha, solver: Solver
) -> tuple[Array, numerics.RidgeSolution]:
    """Return the mean of task.X, and the ridge regression of the centered responses Y on it."""
    X, (n, d), penalty = task.X, task.X.shape, get_fixed_alpha(alpha)
    weights = task.weights
    if resolve_solver(task, solver) == "approximate":
        mean, variance = numerics.compute_mean_and_variance(X, weights)
        return mean, numerics.solve_iterative_ridge(
            X, mean, variance, Y, penalty, task.rng, task.progress, weights
        )
    if n >= d:
        moments = numerics.compute_invertible_moments(X, weights=weights)
        products = np.zeros((d, Y.shape[1]))
        weighted = Y if weights is None else Y * weights[:, None]
        for start in range(0, n, _BLOCK_ROWS):
            products += X[start : start + _BLOCK_ROWS].T @ weighted[start : start + _BLOCK_ROWS]
        total = float((weighted * Y).sum())
        return moments.mean, numerics.solve_primal_ridge(moments, products, total, penalty, X.dtype)
    numerics.require_memory(48 * n * n, f"An exact fit to {n:,} rows", "Pass solver='approximate'.")
    mean = X.mean(axis=0, dtype=np.float64) if weights is None else weights @ X / weights.sum()
    return mean, numerics.solve_dual_ridge(X, mean, Y, penalty, weights)


def regress_classes(
    moments: numerics.Moments, alpha: Alpha, dtype: np.dtype
) -> numerics.RidgeSolution:
    """Solve the ridge regression of the class responses, from moments of rows stored in dtype."""
    products = compute_class_products(moments)
    total = float(np.count_nonzero(moments.class_counts) - 1)  # c - 1 orthonormal responses
    return numerics.solve_primal_ridge(moments, products, total, get_fixed_alpha(alpha), dtype)


def record_ridge(task: drkit.Task, ridge: numerics.RidgeSolution) -> dict[str, Any]:
    """Record the penalty, and return the diagnostics of the regression."""
    task.record(alpha=ridge.alpha)
    diagnostics: dict[str, Any] = {}
    if ridge.alphas is not None:
        diagnostics |= {"alphas": ridge.alphas, "cv_errors": ridge.errors}
    if ridge.n_iter is not None:
        diagnostics |= {"n_iter": ridge.n_iter, "converged": ridge.converged}
    return diagnostics


def attach_validation(fit: drkit.Fit, codes: Array, ridge: numerics.RidgeSolution) -> drkit.Fit:
    """Add the held-out scores, if the regression of the class responses determines them."""
    if ridge.held_out is not None:
        compute = partial(_rotate_held_out_responses, ridge.held_out)
    elif ridge.mean_leverage is not None and ridge.mean_leverage < _MAX_LEVERAGE:
        compute = partial(_remove_own_responses, ridge.mean_leverage)
    else:
        return fit
    eigenvalues = fit.diagnostics["eigenvalues"]
    return replace(fit, held_out_scores=partial(compute, fit.scores, codes, eigenvalues))


def _rotate_held_out_responses(
    held_out: Array, scores: Array, codes: Array, eigenvalues: Array
) -> Array:
    """Express the held-out fitted values of the responses Y on the axes of the scores.

    The scores are the fitted responses times a matrix R, whose columns are eigenvectors of
    ``ridge.explained``. Hence Y' scores = R diag(eigenvalues), however the axes were scaled.
    """
    responses = build_class_responses(codes, held_out.shape[1])
    return np.asarray(held_out @ (responses.T @ scores / eigenvalues))


def _remove_own_responses(
    leverage: float, scores: Array, codes: Array, eigenvalues: Array
) -> Array:
    """Estimate leave-one-out scores at the mean leverage h, as generalized cross-validation does.

    A score is h times the row's response plus 1 - h times its leave-one-out score. On each axis,
    the response is the class centroid over the eigenvalue.
    """
    sums = np.column_stack([np.bincount(codes, column) for column in scores.T])
    responses = sums[codes] / np.bincount(codes)[codes, None] / eigenvalues
    return np.asarray((scores - leverage * responses) / (1 - leverage))
