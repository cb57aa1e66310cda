import math
from typing import Literal

import numpy as np
import pydantic

import drkit
from drkit.numerics import Array, Matrix, is_sparse, require_memory, select_spaced_indices, to_dense
from drkit_plugins.linear import solvers

# Pairs of rows behind `distortion`. Heuristic: its sampling error against the time of a small fit.
_MAX_DISTORTION_PAIRS = 100


class RandomProjection(drkit.Method):
    """Random directions, which preserve distances if there are enough.

    The directions do not depend on the data, so the fit costs one product. Squared distances are
    unbiased, with a relative error of about sqrt(2 / n_components): use hundreds of components, as
    a first step on very wide data. Two components give a poor visualization. There can be more
    components than rows or features.

    `distortion` is the root mean square relative error of the distances between up to 100 pairs
    of rows. The reconstruction is fitted by least squares to a sample of 200 to 1,000 rows, or
    four for each component if that is more.

    Departures from the paper: each sparse direction has exactly the expected number of non-zero
    weights, so that none is empty. Dense directions are Gaussian, and are not orthogonalized.
    """

    name = "random_projection"
    aliases = ("rp",)
    traits = drkit.Traits(
        linear=True,
        sparse=True,
        overcomplete=True,
        reference="Johnson and Lindenstrauss 1984; Li, Hastie and Church 2006",
    )

    density: float | Literal["auto"] = pydantic.Field(
        1.0,
        description="The fraction of non-zero weights: 1 is Gaussian; less gives sparse weights of "
        "equal magnitude, which suit sparse data; 'auto' is 1 / sqrt(features).",
    )

    @pydantic.field_validator("density")
    @classmethod
    def _check_density(cls, density: float | str) -> float | str:
        if isinstance(density, float) and not 0 < density <= 1:
            raise ValueError("it should be above 0 and at most 1")
        return density

    def fit(self, task: drkit.Task) -> drkit.Fit:
        (n, d), k = task.X.shape, task.n_components
        advice = "Request fewer components."
        require_memory(8 * k * (3 * d + 2 * n), f"A projection to {k:,} columns", advice)
        density = d**-0.5 if self.density == "auto" else self.density
        task.record(density=density)
        if density == 1:
            weights: Matrix = task.rng.standard_normal((d, k))
            weights /= np.sqrt(k)
        else:
            weights = solvers.draw_sparse_weights(d, k, density, task.rng)
            weights = weights if is_sparse(task.X) else to_dense(weights)
        projection = drkit.LinearMap(weights)
        scores = projection.transform(task.X)
        rows = select_spaced_indices(n, max(200, min(20 * k, 1000), 4 * k))
        sample, sample_scores = task.X if len(rows) == n else task.X[rows], scores[rows]
        distortion = _estimate_distortion(sample, sample_scores)
        inverse = drkit.LinearMap.from_least_squares(sample_scores, sample)
        diagnostics = {"components": weights.T, "distortion": distortion}
        return drkit.Fit(scores, diagnostics, projection, inverse)


def _estimate_distortion(X: Matrix, scores: Array) -> float:
    """Compute the RMS relative error of distances from the first half of the rows to the second."""
    half = len(scores) // 2
    stride = math.ceil(half / _MAX_DISTORTION_PAIRS)

    def compute_squared_distances(rows: Matrix) -> Array:
        D = rows[:half:stride] - rows[half : 2 * half : stride]
        return np.asarray((D * D).sum(axis=1) if is_sparse(D) else np.einsum("ij,ij->i", D, D))

    original, projected = compute_squared_distances(X), compute_squared_distances(scores)
    errors = np.sqrt(projected[original > 0] / original[original > 0]) - 1
    return math.sqrt(errors @ errors / max(1, len(errors)))
