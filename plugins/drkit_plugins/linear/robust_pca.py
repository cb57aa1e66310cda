from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.errors import format_count
from drkit.numerics import Array
from drkit_plugins.linear import solvers

# The MCD alone fits data up to this rank, with this many rows per dimension, as in rrcov.
_MAX_MCD_RANK, _MIN_MCD_ROWS_PER_DIMENSION = 10, 5
# Rows that give the origin of the computation, and a lower bound of the rank. Heuristic: few, but
# enough to outvote outliers.
_SAMPLE_ROWS = 31
# Rows are clipped to this multiple of the median distance before their rank is computed. Heuristic:
# it alters only rows whose round-off would hide directions of the others.
_MAX_RELATIVE_DISTANCE = 100


class RobustPCA(drkit.Method):
    """PCA whose axes a few outlying rows cannot rotate.

    ROBPCA, as `PcaHubert` of R's rrcov computes it. The rows that are least outlying along 250
    lines through two rows give a subspace, which is refitted to all rows near it. Within it, the
    reweighted minimum covariance determinant (MCD) gives the center, the axes and their variances.

    All rows get scores. `outliers` marks the rows whose `score_distance` (within the subspace)
    exceeds `score_distance_cutoff`, or whose `orthogonal_distance` (from it) exceeds
    `orthogonal_distance_cutoff`; `drkit.plot.outlier_map` draws them. Each cutoff also flags
    1 - `quantile` of clean Gaussian rows. `explained_variance_ratio` refers to the variances plus
    the mean squared orthogonal distance of the rows within that cutoff.

    A small, distant cluster counts as outliers. The method is for corrupted rows, not for scattered
    corrupted cells (principal component pursuit, which is also called robust PCA).

    Departures from the paper: three follow rrcov. Data of rank at most 10, with five rows for each
    dimension, gets the MCD of all dimensions and no projection step, with a note. The subspace is
    refitted once. The cutoff of the orthogonal distance comes from the median and the median
    absolute deviation. Unlike rrcov, this estimates each line's scale from at most 2,000 rows, and
    draws fewer random subsets for the MCD of more than 10 components. If the inliers span too few
    dimensions, the result is classical PCA, with a note.
    """

    name = "robust_pca"
    axis_prefix = "PC"
    aliases = ("robpca",)
    traits = drkit.Traits(
        linear=True,
        shift_invariant=True,
        reference="Hubert, Rousseeuw and Vanden Branden 2005",
    )

    contamination: float = pydantic.Field(
        0.25, gt=0, lt=0.5, description="The fraction of outliers to resist: the paper's 1 - alpha."
    )
    quantile: float = pydantic.Field(
        0.975, gt=0.5, lt=1, description="The fraction of Gaussian rows within each cutoff."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        X = numerics.to_dense(task.X)
        with numerics.limit_blas_to_one_thread():
            axes = self._fit_robust_axes(task, X)
        if axes is None or len(axes.variances) < task.n_components:
            axes = numerics.compute_principal_axes(X, task.n_components)
            k = task.limit_components(len(axes.variances))
            message = (
                f"The inliers span fewer than {k} dimensions, so the axes are classical PCA's."
            )
            task.note("few_regular_directions", message)

        scores, orthogonal_distances = _project_rows(X, axes)
        score_distances = np.sqrt(scores**2 @ (1 / axes.variances))
        score_cutoff, orthogonal_cutoff = solvers.compute_outlier_cutoffs(
            orthogonal_distances, task.n_components, self.quantile
        )
        is_near = orthogonal_distances <= orthogonal_cutoff
        outliers = (score_distances > score_cutoff) | ~is_near
        if outliers.any():
            count = format_count(outliers.sum(), "outlier")
            task.note("outliers", f"Flagged {count} at the {self.quantile:g} quantile.")
        total_variance = axes.variances.sum() + np.mean(orthogonal_distances[is_near] ** 2)
        return drkit.Fit(
            scores,
            {
                "components": axes.components,
                "loadings": axes.components.T * np.sqrt(axes.variances),
                "explained_variance": axes.variances,
                "explained_variance_ratio": axes.variances / total_variance,
                "score_distance_cutoff": score_cutoff,
                "orthogonal_distance_cutoff": orthogonal_cutoff,
            },
            map=drkit.LinearMap.from_mean(axes.mean, axes.components.T),
            inverse=drkit.LinearMap(axes.components, axes.mean),
            row_diagnostics={
                "outliers": outliers,
                "score_distance": score_distances,
                "orthogonal_distance": orthogonal_distances,
            },
        )

    def _fit_robust_axes(self, task: drkit.Task, X: Array) -> numerics.PrincipalAxes | None:
        """Fit up to n_components axes. Return None if the inliers span no such subspace."""
        # The rank matters only up to this limit.
        n, limit = len(X), max(_MAX_MCD_RANK + 1, task.n_components)
        span = _compute_span(X, limit)
        rank = len(span.variances)
        k = task.limit_components(rank)
        h = solvers.compute_subset_size(1 - self.contamination, n, max(k, min(rank, _MAX_MCD_RANK)))
        if rank <= min(_MAX_MCD_RANK, n // _MIN_MCD_ROWS_PER_DIMENSION):
            message = f"With {n:,} rows of rank {rank}, the MCD replaces the projection step."
            task.note("variant_changed", message)
        else:
            is_central = solvers.find_least_outlying(X, span.mean.astype(X.dtype), h, task.rng)
            span = numerics.compute_principal_axes(X[is_central], k)
            distances = _project_rows(X, span)[1]
            is_near = distances <= solvers.compute_subspace_cutoff(distances, h)
            span = numerics.compute_principal_axes(X[is_near], k)
            if len(span.variances) < k:
                return None

        scores = _project_rows(X, span)[0]
        is_inlier, factor = solvers.find_mcd_inliers(scores, h / n, task.rng)
        # Round-off in the rows sets the rank of the inliers, so it is not taken from their scores.
        if len(span.variances) == rank < limit:
            axes = numerics.compute_principal_axes(X[is_inlier], k)
            return replace(axes, variances=factor * axes.variances)
        axes = numerics.compute_principal_axes(scores[is_inlier], k)
        components = axes.components @ span.components
        components *= numerics.compute_axis_signs(components.T)[:, None]
        center = span.mean + axes.mean @ span.components
        return replace(axes, mean=center, components=components, variances=factor * axes.variances)

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"contamination": [0.1, 0.25, 0.45]}


def _compute_span(X: Array, limit: int) -> numerics.PrincipalAxes:
    """Compute up to ``limit`` axes of the rows' affine span, through a central row."""
    sample = X[numerics.select_spaced_indices(len(X), _SAMPLE_ROWS)]
    offsets = sample - numerics.compute_upper_median(sample)
    origin = sample[np.linalg.norm(offsets, axis=1).argmin()]
    radius = _MAX_RELATIVE_DISTANCE * np.median(np.linalg.norm(sample - origin, axis=1))
    for rows in (sample, X):  # The sample alone usually reaches the limit.
        clipped = rows - origin
        norms = np.linalg.norm(clipped, axis=1)
        is_far = (norms > radius) & (radius > 0)
        clipped[is_far] *= radius / norms[is_far, None]
        clipped += origin  # The offset sets the level of round-off.
        span = numerics.compute_principal_axes(clipped, limit)
        if len(span.variances) == limit:
            break
    return replace(span, mean=origin.astype(np.float64))


def _project_rows(X: Array, axes: numerics.PrincipalAxes) -> tuple[Array, Array]:
    """Return each row's scores and its distance from the subspace, which is 0 if only round-off."""
    scores, distances = np.empty((len(X), len(axes.components))), np.empty(len(X))
    center = axes.mean
    roundoff = max(1e-14, (8 * float(np.finfo(X.dtype).eps)) ** 2)

    def project_block(start: int, stop: int) -> None:
        centered = X[start:stop] - center
        scores[start:stop] = block_scores = centered @ axes.components.T
        squared_norms = np.einsum("ij,ij->i", centered, centered)
        residuals = squared_norms - np.einsum("ij,ij->i", block_scores, block_scores)
        is_significant = residuals > roundoff * (squared_norms + center @ center)
        distances[start:stop] = np.sqrt(np.where(is_significant, residuals, 0))

    numerics.run_blocks(project_block, len(X), max(16, 2**17 // X.shape[1]))
    return scores, distances
