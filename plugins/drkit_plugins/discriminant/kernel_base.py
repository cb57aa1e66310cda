"""Ridge regression of the class responses in a kernel's feature space."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce
from typing import Any

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array, Kernel, Solver, require_memory
from drkit_plugins.discriminant import base, regression

#: From the centered kernel matrix, the responses and the round-off threshold.
type RidgeSolver = Callable[[Array, Array, float], numerics.RidgeSolution]

KERNEL_TRAITS = replace(base.DISCRIMINANT_TRAITS, precomputed=True)

# solver="auto" is exact up to this many rows, and uses this many landmarks above. Heuristic:
# accuracy against a cost that is cubic in either count.
_MAX_EXACT_ROWS, _DEFAULT_LANDMARKS = 3000, 2000
# Nystrom features per block, 256 MiB in float64. Heuristic: memory against merges of moments.
_BLOCK_ENTRIES = 2**25


class KernelDiscriminant(drkit.KernelMethod):
    """A discriminant in a kernel's feature space, solved exactly or on landmarks."""

    alpha: regression.Alpha = pydantic.Field(
        "auto", description="The ridge added to the centered kernel; 'auto' cross-validates."
    )
    solver: Solver = pydantic.Field("auto", description="The full kernel matrix, or landmarks.")
    n_landmarks: pydantic.PositiveInt | None = pydantic.Field(
        None, description="Landmarks of the approximate solver, drawn at random; None is 2,000."
    )

    def resolve_solver(self, task: drkit.Task) -> int | None:
        """Record the solver, and return its landmark count or None. Raise if it cannot run."""
        n = task.n_rows
        base.limit_components_to_classes(task)
        if self.solver == "exact" and self.n_landmarks:
            raise task.refusal("takes n_landmarks only with solver='approximate' or 'auto'")
        is_small = n <= _MAX_EXACT_ROWS and not self.n_landmarks
        if self.solver == "exact" or (self.solver == "auto" and is_small):
            require_memory(
                48 * n * n, f"An exact kernel of {n:,} rows", "Pass solver='approximate'."
            )
            task.record(solver="exact", n_landmarks=None)
            return None
        m = task.limit("n_landmarks", n) if self.n_landmarks else min(_DEFAULT_LANDMARKS, n)
        require_memory(56 * m * m, f"A basis of {m:,} landmarks", "Decrease n_landmarks.")
        task.record(solver="approximate", n_landmarks=m)
        return m

    def fit_discriminant(
        self,
        task: drkit.Task,
        kernel: Kernel,
        landmark_count: int | None,
        solve_ridge: RidgeSolver | None = None,
    ) -> drkit.Fit:
        """Fit the ranked axes under this kernel. ``solve_ridge`` replaces the exact regression."""
        if landmark_count:
            return self._fit_nystrom(task, kernel, landmark_count)
        # A small alpha gives large weights, which would amplify the round-off of float32 values.
        X = task.X.astype(np.float64, copy=False)
        Y, K = base.build_class_responses(task.target, task.n_classes), kernel.evaluate(X)
        means, roundoff = self.center_kernel(task, K)
        if solve_ridge:
            ridge = solve_ridge(K, Y, roundoff)
        else:
            ridge = numerics.solve_gram_ridge(
                K, Y, regression.get_fixed_alpha(self.alpha), roundoff
            )
        axes, diagnostics = self._extract_axes(task, ridge)
        weights, offset = numerics.absorb_centering(axes, means)
        mapping = drkit.KernelMap(kernel, None if self.pairwise else X, weights, offset)
        fit = drkit.Fit(K @ axes, diagnostics, mapping)
        return regression.attach_validation(fit, task.target, ridge)

    def scale_axes(self, axes: Array, eigenvalues: Array, task: drkit.Task) -> Array:
        """Scale ranked ridge axes to unit penalized within-class variance."""
        return base.whiten_axes(axes, eigenvalues, task.n_rows - task.n_classes)

    def center_kernel(self, task: drkit.Task, K: Array) -> tuple[Array, float]:
        """Center a float64 kernel matrix in place. Return its means and its round-off threshold."""
        dtype = task.X.dtype if self.pairwise else np.float64
        roundoff = numerics.compute_kernel_roundoff(K.diagonal(), dtype)
        return numerics.center_kernel(K), roundoff

    def _fit_nystrom(self, task: drkit.Task, kernel: Kernel, m: int) -> drkit.Fit:
        """Solve the linear problem on Nystrom features, whose moments accumulate by block."""
        X, codes, n = task.X, task.target, task.n_rows
        basis = numerics.NystromBasis.from_random_landmarks(kernel, X, m, task.rng)
        if not basis.whitening.size:
            raise task.refusal(f"finds that the kernel matrix of its {m:,} landmarks is zero")
        block_rows = max(m, _BLOCK_ENTRIES // m)
        starts = task.progress(range(0, n, block_rows), f"{m:,} landmarks")
        block_moments = (
            numerics.Moments.from_rows(basis.transform(X[rows]), codes[rows], task.n_classes)
            for rows in (slice(start, start + block_rows) for start in starts)
        )
        moments = reduce(numerics.Moments.merge, block_moments)
        ridge = regression.regress_classes(moments, self.alpha, X.dtype)
        axes, diagnostics = self._extract_axes(task, ridge)
        # Signs follow the weights of the landmarks, so that they do not depend on the basis.
        axes *= numerics.compute_axis_signs(basis.whitening @ axes)
        mapping = self.build_landmark_map(basis, axes, -moments.mean @ axes)
        fit = drkit.Fit(mapping.transform(X), diagnostics, mapping)
        return regression.attach_validation(fit, task.target, ridge)

    def _extract_axes(
        self, task: drkit.Task, ridge: numerics.RidgeSolution
    ) -> tuple[Array, dict[str, Any]]:
        """Return the ranked axes of a ridge regression, and its diagnostics."""
        k = base.resolve_axis_count(task, ridge.explained)
        axes, eigenvalues = base.compute_ranked_axes(ridge.weights, ridge.explained, k)
        diagnostics = {"eigenvalues": eigenvalues, **regression.record_ridge(task, ridge)}
        return self.scale_axes(axes, eigenvalues, task), diagnostics
