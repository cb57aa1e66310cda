"""The error of reconstructing the data from the scores."""

import numpy as np

import drkit
from drkit import numerics
from drkit.numerics import Array, compute_mean_and_variance, split_row_blocks, to_dense

# Float64 entries per block: 16 MiB. Heuristic: it trades memory against call overhead.
_BLOCK_ENTRIES = 2**21


class ReconstructionError(drkit.Measure):
    """The fraction of the variance that the inverse transform loses. 0 is best; the mean has 1."""

    name = "reconstruction_error"
    higher_is_better = False
    needs_info = True

    def measure(self, embedding: drkit.Embedding) -> float:
        info, X = embedding.info, embedding.X
        # Under Gower's distance, X holds level codes and missing values, which have no variance.
        if info is None or info.inverse is None or embedding.metric in ("precomputed", "gower"):
            return np.nan
        mean = compute_mean_and_variance(X)[0]
        residual = total = 0.0
        for start, stop in split_row_blocks(len(embedding.rows), _BLOCK_ENTRIES // X.shape[1]):
            rows = embedding.rows[start:stop]
            scores = embedding.scores[rows].astype(X.dtype)
            original = to_dense(X[rows]).astype(np.float64)
            residual += float(np.square(original - _reconstruct_rows(info.inverse, scores)).sum())
            total += float(np.square(original - mean).sum())
        return residual / total if total else np.nan


def _reconstruct_rows(inverse: drkit.Map, scores: Array) -> Array:
    """Apply the inverse. Interpolation omits the row itself, which it would reproduce exactly."""
    if not isinstance(inverse, drkit.NeighborMap):
        return inverse.transform(scores)
    k = min(inverse.n_neighbors, inverse.scores.shape[0] - 1)
    indices, distances = inverse.index.query(scores, k + 1)
    ranks = np.arange(k) + (distances[:, :1] == 0)
    indices, distances = (np.take_along_axis(array, ranks, 1) for array in (indices, distances))
    weights = numerics.compute_interpolation_weights(scores, inverse.rows, indices, distances)
    return numerics.interpolate_rows(inverse.scores, indices, weights)
