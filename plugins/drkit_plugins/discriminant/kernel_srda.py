from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array, Kernel
from drkit_plugins.discriminant import base, regression, solvers
from drkit_plugins.discriminant.kernel_base import KERNEL_TRAITS, KernelDiscriminant

# Multiples of the default gamma to try, from 1/27 to 81. Heuristic: each costs one decomposition.
_GAMMA_FACTORS = 3.0 ** np.arange(-3, 5)
# Rows on which each gamma's alpha is selected, from an eigendecomposition. Heuristic: it costs as
# much as the Cholesky factorization of _MAX_SEARCH_ROWS rows that then validates the pair.
_MAX_PILOT_ROWS = 300
# The factor between the penalties that are tried on the larger sample, and the most steps in one
# direction. Heuristic: the error is flat within a factor of 3 of its minimum.
_ALPHA_STEP, _MAX_ALPHA_STEPS = 3.0, 8
# A relative change of the error that counts as none. Heuristic: the curve has a plateau toward
# alpha = 0, on which the steps could neither stop nor return.
_ERROR_TOLERANCE = 1e-3
# Rows on which gamma is selected. Heuristic: a noisier selection against a cubic cost.
_MAX_SEARCH_ROWS = 800
# Rows that a class contributes at a time. Heuristic: a class of one row cannot be validated.
_CLASS_GROUP_SIZE = 5


class KernelSRDA(KernelDiscriminant):
    """SRDA in the feature space of a kernel, for curved class boundaries.

    It regresses the class responses on the centered kernel. By default it tries eight values of
    `gamma` around the median heuristic, each with its best `alpha`, and selects the smallest whose
    leave-one-out error is within a fraction 1 / sqrt(rows) of the least. Small tables thus get a
    nearly linear kernel unless they show a curved boundary. `gammas`, `gamma_errors` and `alphas`,
    `cv_errors` are the curves. The search uses a class-balanced sample of at most 800 rows. Above
    300 rows, it starts each `alpha` from 300 of them and refines that of the selected `gamma`.

    The axes have equal (penalized) within-class variance, as in `srda`. It is 1, or higher if the
    first axis would otherwise have a total variance below 1. `whiten=False` gives the fitted
    responses of the paper.

    `solver="auto"` is exact up to 3,000 rows. Above that it fits all rows on the features of 2,000
    landmarks (Nystrom), at a cost linear in the rows, and selects `alpha` by generalized
    cross-validation. More `n_landmarks` give a finer boundary. The model holds training rows.
    """

    name = "kernel_srda"
    axis_prefix = "LD"
    aliases = ("ksrda", "srkda")
    traits = replace(KERNEL_TRAITS, reference="Cai, He and Han 2011")

    gamma: pydantic.PositiveFloat | None = pydantic.Field(
        None, description="The kernel's scale; None cross-validates it together with alpha."
    )
    whiten: bool = pydantic.Field(
        True, description="Scale the axes to equal (penalized) within-class variance, as in LDA."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        landmark_count, kernel = self.resolve_solver(task), self.resolve_kernel(task)
        if self.gamma or kernel.name not in ("rbf", "polynomial"):
            return self.fit_discriminant(task, kernel, landmark_count)
        gammas, rows = kernel.gamma * _GAMMA_FACTORS, _sample_search_rows(task)
        pilot = _SearchSample(self, task, kernel, np.sort(rows[:_MAX_PILOT_ROWS]))
        alpha = regression.get_fixed_alpha(self.alpha)
        ridges = numerics.run_tasks([partial(pilot.solve_ridge, g, alpha) for g in gammas])
        sample = None
        if len(rows) > _MAX_PILOT_ROWS:
            sample = _SearchSample(self, task, kernel, np.sort(rows))
            pairs = zip(gammas, map(_select_largest_alpha, ridges), strict=True)
            ridges = numerics.run_tasks([partial(sample.solve_ridge, *pair) for pair in pairs])
        errors = np.array([_get_least_error(ridge) for ridge in ridges])
        best = int(np.argmax(errors <= errors.min() * (1 + task.n_rows**-0.5)))
        kernel, ridge = replace(kernel, gamma=float(gammas[best])), ridges[best]
        task.record(gamma=kernel.gamma)
        if sample and alpha is None and not landmark_count:
            ridge = sample.refine_alpha(kernel.gamma, ridge)

        def solve_ridge(K: Array, Y: Array, roundoff: float) -> numerics.RidgeSolution:
            if len(rows) == task.n_rows:
                return ridge
            solution = solvers.solve_validated_ridge(K, Y, ridge.alpha, roundoff)
            return replace(solution, alphas=ridge.alphas, errors=ridge.errors)

        fit = self.fit_discriminant(task, kernel, landmark_count, solve_ridge)
        curve = {"gammas": gammas, "gamma_errors": errors}
        return replace(fit, diagnostics={**fit.diagnostics, **curve})

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {**super().search_space(n_rows, n_features), "alpha": ["auto", 0.01, 1.0]}

    def scale_axes(self, axes: Array, eigenvalues: Array, task: drkit.Task) -> Array:
        if not self.whiten:
            return axes
        # A large alpha shrinks all scores. With its eigenvalue t, a whitened axis has a
        # between-class variance of t / (1 - t).
        factor = np.sqrt(max(1, (1 - eigenvalues[0]) / eigenvalues[0]))
        return np.asarray(super().scale_axes(axes, eigenvalues, task) * factor)


class _SearchSample:
    """Cross-validated regressions on some rows, from one pass over their features."""

    def __init__(self, method: KernelSRDA, task: drkit.Task, kernel: Kernel, rows: Array) -> None:
        self.center_kernel, self.kernel = partial(method.center_kernel, task), kernel
        self.X = task.X[rows].astype(np.float64, copy=False)
        classes, codes = np.unique(task.target[rows], return_inverse=True)
        self.Y = base.build_class_responses(codes, len(classes))
        is_rbf = kernel.name == "rbf"
        self.D2 = numerics.pairwise_distances(self.X, squared=True) if is_rbf else None

    def solve_ridge(self, gamma: float, alpha: float | None) -> numerics.RidgeSolution:
        K, roundoff = self._compute_kernel(gamma)
        if alpha is None:
            return numerics.solve_gram_ridge(K, self.Y, None, roundoff)
        return solvers.solve_validated_ridge(K, self.Y, alpha, roundoff)

    def refine_alpha(self, gamma: float, start: numerics.RidgeSolution) -> numerics.RidgeSolution:
        """Step alpha while the error falls. Return the best solution, with the curve."""
        (K, roundoff), best, trials = self._compute_kernel(gamma), start, [start]
        for factor in (1 / _ALPHA_STEP, _ALPHA_STEP):
            for _ in range(_MAX_ALPHA_STEPS):
                trials.append(
                    solvers.solve_validated_ridge(K, self.Y, best.alpha * factor, roundoff)
                )
                if _get_least_error(trials[-1]) >= (1 - _ERROR_TOLERANCE) * _get_least_error(best):
                    break
                best = trials[-1]
            if best is not start:
                break
        curve = sorted(((trial.alpha, _get_least_error(trial)) for trial in trials), reverse=True)
        alphas, errors = np.array(curve).T.copy()
        return replace(best, alphas=alphas, errors=errors)

    def _compute_kernel(self, gamma: float) -> tuple[Array, float]:
        """Return the centered kernel matrix and its round-off threshold."""
        kernel, D2 = replace(self.kernel, gamma=gamma), self.D2
        K = kernel.evaluate(self.X) if D2 is None else kernel.evaluate_squared_distances(D2.copy())
        return K, self.center_kernel(K)[1]


def _get_least_error(ridge: numerics.RidgeSolution) -> float:
    return np.inf if ridge.errors is None else float(ridge.errors.min())


def _select_largest_alpha(ridge: numerics.RidgeSolution) -> float:
    """Select the largest penalty whose error equals the least, within the tolerance."""
    if ridge.alphas is None or ridge.errors is None:
        return ridge.alpha
    return float(ridge.alphas[ridge.errors <= (1 + _ERROR_TOLERANCE) * ridge.errors.min()].max())


def _sample_search_rows(task: drkit.Task) -> Array:
    """List rows round-robin over the classes, without duplicates, which leak in leave-one-out.

    Each class contributes in groups, so that a sample of many classes has several rows of each.
    """
    order = task.rng.permutation(task.n_rows)
    groups = numerics.rank_within_class(task.target[order]) // _CLASS_GROUP_SIZE
    class_ranks = task.rng.permutation(task.n_classes)[task.target[order]]
    rows = order[np.lexsort((class_ranks, groups))[:_MAX_SEARCH_ROWS]]
    keys = numerics.find_duplicate_rows(task.X[rows]) * task.n_classes + task.target[rows]
    return rows[np.sort(np.unique(keys, return_index=True)[1])]
