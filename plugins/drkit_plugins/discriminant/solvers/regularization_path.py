"""The warm-started path of a group lasso from its largest penalty down, and the choice of alpha."""

from copy import copy
from functools import partial
from typing import NamedTuple

import numpy as np

import drkit
from drkit.numerics import Array, run_tasks
from drkit_plugins.discriminant.base import compute_rank
from drkit_plugins.discriminant.solvers.group_lasso import GroupLasso

# All of these are heuristics that trade the precision of alpha against the time of the search.
# The ratio of consecutive penalties. It rises toward 1 as the path nears max_features, and the
# search ends at the maximum.
_ALPHA_RATIO, _MAX_ALPHA_RATIO = 0.7, 0.995
# Penalties on a path: 0.7 ** 25 is about 1e-4 of the largest.
_MAX_PATH_LENGTH = 25
# Violations of the optimality conditions, as fractions of l1, along the path and at its end.
_PATH_TOLERANCE, _FINAL_TOLERANCE = 1e-2, 1e-4
# A validation error within this ratio of the minimum ties with it, so the sparser model wins.
_ERROR_TIE_RATIO = 1.01
# The search stops after this many penalties without an improvement beyond a tie.
_N_ITER_NO_CHANGE = 3


class _PathPoint(NamedTuple):
    alpha: float
    error: float  #: the validation error, as a fraction of that of the mean
    model: GroupLasso  #: fitted to all rows
    is_full_rank: bool  #: whether it gives all the requested axes


def solve_along_path(task: drkit.Task, model: GroupLasso, alpha: float) -> bool:
    """Solve the model at alpha, in place, from larger penalties. Return whether it converged."""
    if alpha >= (max_alpha := model.max_alpha):
        raise task.refusal(f"selects no feature at alpha={alpha:g}; use alpha < {max_alpha:.3g}")
    exponents = np.arange(1, np.log(alpha / max_alpha) / np.log(_ALPHA_RATIO))
    alphas = max_alpha * _ALPHA_RATIO**exponents
    for path_alpha in task.progress(alphas[:_MAX_PATH_LENGTH], "regularization path"):
        model.solve_at(path_alpha, _PATH_TOLERANCE)
    return model.solve_at(alpha, _FINAL_TOLERANCE)


def cross_validate_alpha(
    task: drkit.Task, null_model: GroupLasso, folds: list[GroupLasso], max_features: int
) -> tuple[float, GroupLasso, bool, dict[str, Array]]:
    """Return the largest of the best penalties, its model, whether it converged, and the curve."""
    path = _trace_path(task, null_model, folds, max_features)
    curve = {
        "alphas": np.array([point.alpha for point in path]),
        "cv_errors": np.array([point.error for point in path]),
        "n_selected": np.array([len(point.model.active_set) for point in path]),
    }
    errors = {index: point.error for index, point in enumerate(path) if point.is_full_rank}
    max_error = _ERROR_TIE_RATIO * min(errors.values(), default=0.0)
    best = next((index for index, error in errors.items() if error <= max_error), len(path))
    # The final tolerance can select too many features, so larger penalties follow as fallbacks.
    candidates = [(point.alpha, point.model) for point in path[best::-1]]
    # Near-duplicates of the best feature all enter just below the largest penalty.
    max_alpha = null_model.max_alpha
    candidates += [(max_alpha * _ALPHA_RATIO ** (0.5**i), copy(null_model)) for i in range(1, 12)]
    for alpha, model in candidates:
        converged = model.solve_at(alpha, _FINAL_TOLERANCE)
        if 0 < len(model.active_set) <= max_features:
            return alpha, model, converged, curve
    raise task.refusal(f"finds more than max_features={max_features} equally good features")


def _trace_path(
    task: drkit.Task, model: GroupLasso, folds: list[GroupLasso], max_features: int
) -> list[_PathPoint]:
    """Decrease alpha from where no feature is selected, in smaller steps near max_features."""
    null_error = sum(np.square(fold.Y[fold.validation_rows]).sum() for fold in folds)
    path: list[_PathPoint] = []
    alpha, ratio = model.max_alpha, _ALPHA_RATIO
    for _ in task.progress(range(_MAX_PATH_LENGTH), "choosing alpha"):
        trials = [copy(problem) for problem in (model, *folds)]
        if _solve_within_limit(trials, alpha * ratio, max_features):
            alpha, (model, *folds) = alpha * ratio, trials
            error = sum(fold.compute_validation_error() for fold in folds) / null_error
            is_full_rank = compute_rank(model.explained) >= task.n_components
            path.append(_PathPoint(alpha, error, model, is_full_rank))
        else:
            ratio **= 0.5
        errors = [point.error for point in path if point.is_full_rank]
        earlier_min = min(errors[:-_N_ITER_NO_CHANGE], default=np.inf)
        if ratio > _MAX_ALPHA_RATIO or earlier_min < _ERROR_TIE_RATIO * min(errors, default=np.inf):
            break
    return path


def _solve_within_limit(problems: list[GroupLasso], alpha: float, max_features: int) -> bool:
    """Solve the problems in parallel. Stop and return False if the first exceeds max_features."""
    is_within_limit = True

    def solve_problem(problem: GroupLasso) -> None:
        nonlocal is_within_limit
        if is_within_limit:
            problem.solve_at(alpha, _PATH_TOLERANCE)
        if problem is problems[0]:
            is_within_limit = len(problem.active_set) <= max_features

    run_tasks([partial(solve_problem, problem) for problem in problems])
    return is_within_limit
