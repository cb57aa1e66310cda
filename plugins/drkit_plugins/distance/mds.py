from functools import partial

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array
from drkit_plugins.distance.base import count_uniform_landmarks, solve_classical_mds

# The rows whose full spectrum is computed, by default and with solver="exact". Heuristic bounds on
# its cubic time, which is about 0.1 s for the first.
_SPECTRUM_ROWS, _EXACT_SPECTRUM_ROWS = 1000, 5000


class ClassicalMDS(drkit.MetricMethod):
    """Coordinates from any distance matrix, in closed form.

    Classical multidimensional scaling, or principal coordinates analysis: the leading eigenvectors
    of the double-centered squared distances. Use it for precomputed distances, or a metric other
    than the Euclidean one, under which it equals `pca` and is computed that way. To match the
    distances themselves as closely as possible, use `metric_mds`.

    `explained_variance_ratio` divides each eigenvalue by the sum of the positive ones, so it adds
    up to the second `GOF` of R's `cmdscale`. Non-Euclidean distances also give negative
    eigenvalues: `negative_variance_ratio` is their fraction of the sum of all magnitudes, and the
    lowest are in `negative_eigenvalues`. A note reports when one is larger in magnitude than a
    retained eigenvalue. These three are estimates above 1,000 rows, but `solver="exact"` keeps the
    two ratios exact up to 5,000.

    New rows are triangulated from their distances to the training rows or the landmarks, which the
    model stores.

    Departures from the paper: `solver="auto"` is exact up to 3,072 rows (192 per component, if that
    is more). Above that it estimates the eigenvectors from the distances to a third as many rows as
    that limit, with a note. The Euclidean metric is always exact.
    """

    name = "mds"
    aliases = ("classical_mds", "classical", "cmds", "pcoa")
    traits = drkit.Traits(
        sparse=True, precomputed=True, shift_invariant=True, reference="Torgerson 1952; Gower 1966"
    )

    solver: numerics.Solver = pydantic.Field(
        "auto", description="Use the distances between all rows, or to a sample of them."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        if self.metric == "euclidean":
            return _fit_by_pca(task)
        metric = numerics.fit_metric(self.metric, task.X)
        compute_distances = partial(numerics.compute_landmark_distances, task.X, metric=metric)
        solution, squared, landmarks = solve_classical_mds(task, self.solver, compute_distances)
        eigenvalues = solution.eigenvalues
        negative, negative_sum, trace = self._summarize_spectrum(task, squared, landmarks)
        positive_sum = max(trace + negative_sum, eigenvalues.sum())
        if len(negative) and -negative[0] > eigenvalues[-1]:
            task.note(
                "non_euclidean",
                f"The eigenvalue {negative[0]:.3g} is larger in magnitude than that of the last "
                f"component, {eigenvalues[-1]:.3g}, so these distances are far from Euclidean. "
                "nonmetric_mds may suit them better.",
            )
        rows = None if self.pairwise else task.X if landmarks is None else task.X[landmarks]
        triangulation = drkit.KernelMap(
            numerics.Kernel("squared_distance", metric=metric),
            rows,
            -2 * solution.weights,
            solution.offset,
            columns=landmarks if self.pairwise else None,
            nystrom=landmarks is not None,
        )
        diagnostics = {
            "eigenvalues": eigenvalues,
            "explained_variance_ratio": eigenvalues / positive_sum,
            "negative_eigenvalues": negative,
            "negative_variance_ratio": negative_sum / (positive_sum + negative_sum),
            "converged": solution.converged,
        }
        return drkit.Fit(solution.scores, diagnostics, triangulation)

    def _summarize_spectrum(
        self, task: drkit.Task, squared: Array, landmarks: Array | None
    ) -> tuple[Array, float, float]:
        """Return the lowest negative eigenvalues, their total magnitude, and the trace."""
        n, k = task.n_rows, task.n_components
        column_count = n if landmarks is None else count_uniform_landmarks(len(landmarks))
        trace = n * float(squared[:, :column_count].mean(dtype=np.float64)) / 2
        max_rows = _EXACT_SPECTRUM_ROWS if self.solver == "exact" else _SPECTRUM_ROWS
        columns = numerics.select_spaced_indices(column_count, max_rows)
        block = squared[np.ix_(columns if landmarks is None else landmarks[columns], columns)]
        negative = numerics.compute_negative_eigenvalues(block, None, len(block))
        negative_sum = float(np.abs(negative).sum()) * n / len(block)
        if len(block) < n and len(negative):
            task.note(
                "sampled",
                f"The negative eigenvalues are summed on {len(block):,} of the {n:,} rows, so "
                "negative_variance_ratio tends to be too low and explained_variance_ratio too "
                f"high. solver='exact' uses up to {_EXACT_SPECTRUM_ROWS:,} rows.",
            )
        if len(block) < n:
            negative = numerics.compute_negative_eigenvalues(squared, landmarks, k)
        return negative[:k], negative_sum, trace


def _fit_by_pca(task: drkit.Task) -> drkit.Fit:
    """Fit without any distance: under the Euclidean metric, B = X X' for centered X."""
    task.record(solver="exact")
    axes = numerics.compute_principal_axes(task.X, task.n_components)
    task.limit_components(len(axes.variances))
    scores = axes.project(task.X)
    signs = numerics.compute_axis_signs(scores)
    diagnostics = {
        "eigenvalues": axes.variances * (task.n_rows - 1),
        "explained_variance_ratio": axes.variances / axes.total_variance,
        "negative_eigenvalues": np.empty(0),
        "negative_variance_ratio": 0.0,
        "converged": True,
    }
    projection = drkit.LinearMap.from_mean(axes.mean, axes.components.T * signs)
    return drkit.Fit(scores * signs, diagnostics, projection)
