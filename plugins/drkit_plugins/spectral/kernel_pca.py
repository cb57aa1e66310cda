from functools import reduce

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Kernel, Solver, require_memory
from drkit_plugins.spectral import solvers

# All of these are heuristics that trade accuracy against time and memory.
# solver="auto" is always exact up to the first row count, and falls back to exact up to the second,
# where the float64 kernel matrix takes 1.2 GB.
_ALWAYS_EXACT_ROWS, _MAX_EXACT_ROWS = 2000, 12_000
# The landmark count starts from so many per component, and doubles within the bounds. The time is
# quadratic in it for each row.
_LANDMARKS_PER_COMPONENT, _MIN_LANDMARKS, _MAX_LANDMARKS = 30, 500, 4000
# The accepted relative residual of an eigenvector.
_MAX_ERROR = 0.02
# Subspace iterations with the exact kernel, and the row limit: each takes time quadratic in rows.
_MAX_REFINEMENTS, _MAX_REFINED_ROWS = 3, 100_000
# Rows per block of Nystrom features, 260 MB in float64 at the maximum landmark count.
_BLOCK_ROWS = 8192


class KernelPCA(drkit.KernelMethod):
    """PCA in the feature space of a kernel.

    It finds smooth nonlinear features without a neighbor graph, and transforms new rows by the same
    formula as training rows.

    An indefinite kernel has negative eigenvalues, which no axis can hold. `negative_variance_ratio`
    is their fraction of the sum of all magnitudes, and `explained_variance_ratio` divides by the
    sum of the positive ones. For such a kernel both are estimates above 1,000 rows, or above 5,000
    with `solver="exact"`.

    Departures from the paper: `solver="auto"` is exact up to 2,000 rows and on a precomputed
    kernel. Above that it uses landmarks (Nystrom) with a note, checks the result against the exact
    kernel on 200 rows, and doubles the landmarks until its `approximation_error` is under 2%. If
    that takes too many, as with text or a very narrow kernel, it solves exactly up to 12,000 rows.
    Up to 100,000 it refines the result with the exact kernel, and warns if the error remains.
    """

    name = "kernel_pca"
    aliases = ("kpca",)
    traits = drkit.Traits(
        variances=True,
        sparse=True,
        precomputed=True,
        shift_invariant=True,
        reference="Schölkopf, Smola and Müller 1998; Williams and Seeger 2001",
    )

    solver: Solver = pydantic.Field("auto", description="The full kernel matrix, or landmarks.")
    n_landmarks: pydantic.PositiveInt | None = pydantic.Field(
        None, description="Landmarks of the approximate solver; None is as many as 2% error needs."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        n = task.n_rows
        prefers_exact = not self.n_landmarks and (n <= _ALWAYS_EXACT_ROWS or self.pairwise)
        if self.solver == "exact" or (self.solver == "auto" and prefers_exact):
            return self._fit_exact(task)
        fit = self._fit_approximate(task)
        is_default = self.solver == "auto" and not self.n_landmarks
        if is_default and (error := fit.diagnostics.get("approximation_error")) is not None:
            task.note(
                "approximate_solver",
                f"Above {_ALWAYS_EXACT_ROWS:,} rows, the kernel matrix is approximated from "
                f"landmarks, here with an estimated error of {error:.2%}. solver='exact' "
                "computes all of it.",
            )
        return fit

    def _fit_approximate(self, task: drkit.Task) -> drkit.Fit:
        """Fit on as many landmarks as the error needs, or exactly if that is cheaper."""
        n, kernel = task.n_rows, self.resolve_kernel(task)
        negative_sum = solvers.sum_negative_eigenvalues(task, kernel, is_exact=False)
        if self.n_landmarks:
            return self._fit_nystrom(task, kernel, task.limit("n_landmarks", n), negative_sum)

        can_be_exact = self.solver == "auto" and n <= _MAX_EXACT_ROWS
        k = 1 if task.variance_ratio else task.n_components
        initial_count = max(_MIN_LANDMARKS, min(_LANDMARKS_PER_COMPONENT * k, _MAX_LANDMARKS))
        landmark_count = min(n, max(initial_count, 2 * k))
        while not (can_be_exact and 4 * landmark_count > n):
            fit = self._fit_nystrom(task, kernel, landmark_count, negative_sum)
            if fit.diagnostics["approximation_error"] <= _MAX_ERROR or landmark_count == n:
                return fit
            if landmark_count >= _MAX_LANDMARKS:
                return _refine_or_warn(task, kernel, fit)
            landmark_count = min(2 * landmark_count, n, _MAX_LANDMARKS)
        return self._fit_exact(task, negative_sum)

    def _fit_exact(self, task: drkit.Task, negative_sum: float | None = None) -> drkit.Fit:
        """Solve H K H v = t v. The scores are v sqrt(t), or the centered kernel at v / sqrt(t)."""
        n = task.n_rows
        itemsize = task.X.dtype.itemsize if self.kernel in ("rbf", "precomputed") else 8
        advice = 'Use solver="approximate".'
        require_memory(itemsize * n * n, f"The kernel matrix of {n:,} rows", advice)
        task.record(solver="exact", n_landmarks=None)
        kernel, K = self.compute_kernel_matrix(task)
        roundoff = numerics.compute_kernel_roundoff(K.diagonal(), K.dtype)
        means = numerics.center_kernel(K)
        if negative_sum is None:
            negative_sum = solvers.sum_negative_eigenvalues(task, kernel, self.solver == "exact")
        positive_sum = float(K.diagonal().sum(dtype=np.float64)) + negative_sum
        eigenpairs = solvers.compute_leading_eigenpairs(task, K, positive_sum, roundoff)
        norms = np.sqrt(eigenpairs.values)
        weights, offset = numerics.absorb_centering(eigenpairs.vectors / norms, means)
        diagnostics = solvers.build_spectrum_diagnostics(
            eigenpairs.values, positive_sum, n, negative_sum
        )
        diagnostics["converged"] = eigenpairs.converged
        mapping = self.build_kernel_map(task, kernel, weights, offset)
        return drkit.Fit(eigenpairs.vectors * norms, diagnostics, mapping)

    def _fit_nystrom(
        self, task: drkit.Task, kernel: Kernel, m: int, negative_sum: float
    ) -> drkit.Fit:
        """Run PCA on the Nystrom features of m landmarks, whose scatter accumulates by block."""
        X, n = task.X, task.n_rows
        byte_count = 8 * m * (5 * m + _BLOCK_ROWS)
        require_memory(byte_count, f"A basis of {m:,} landmarks", "Decrease n_landmarks.")
        task.record(solver="approximate", n_landmarks=m)
        basis = numerics.NystromBasis.from_random_landmarks(kernel, X, m, task.rng)
        starts = task.progress(range(0, n, _BLOCK_ROWS), f"{m:,} landmarks")
        blocks = (basis.transform(X[start : start + _BLOCK_ROWS]) for start in starts)
        moments = reduce(numerics.Moments.merge, map(numerics.Moments.from_rows, blocks))
        diagonal = kernel.evaluate_diagonal(X)
        trace = float(diagonal.sum(dtype=np.float64) - n * moments.mean @ moments.mean)
        positive_sum = trace + negative_sum
        roundoff = numerics.compute_kernel_roundoff(diagonal, diagonal.dtype)
        eigenpairs = solvers.compute_leading_eigenpairs(
            task, moments.scatter, positive_sum, roundoff
        )
        values, axes = eigenpairs.values, eigenpairs.vectors
        scores = self.build_landmark_map(basis, axes, -moments.mean @ axes).transform(X)
        signs = numerics.compute_axis_signs(scores)
        axes, scores = axes * signs, scores * signs
        error = solvers.estimate_eigenvector_error(task, kernel, scores, values)
        diagnostics = solvers.build_spectrum_diagnostics(values, positive_sum, n, negative_sum)
        diagnostics |= {"converged": eigenpairs.converged, "approximation_error": error}
        mapping = self.build_landmark_map(basis, axes, -moments.mean @ axes)
        return drkit.Fit(scores, diagnostics, mapping)


def _refine_or_warn(task: drkit.Task, kernel: Kernel, fit: drkit.Fit) -> drkit.Fit:
    """Refine a Nystrom fit with the exact kernel, and warn if its error stays too large."""
    can_refine = solvers.is_always_semidefinite(kernel) and task.n_rows <= _MAX_REFINED_ROWS
    for _ in task.progress(range(_MAX_REFINEMENTS if can_refine else 0), "refining"):
        fit = solvers.refine_fit(task, kernel, fit)
        if fit.diagnostics["approximation_error"] <= _MAX_ERROR:
            return fit
    error = fit.diagnostics["approximation_error"]
    advice = 'Try a smaller gamma, more n_landmarks or solver="exact".'
    message = f"{_MAX_LANDMARKS:,} landmarks leave an error of {error:.0%}. {advice}"
    task.note("poor_approximation", message, serious=True)
    return fit
