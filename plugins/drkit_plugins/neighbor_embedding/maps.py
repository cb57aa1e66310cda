"""The out-of-sample mapping of the neighbor embeddings."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

import drkit
from drkit import numerics
from drkit.numerics import Array, Matrix, Metric

# Heuristics. More neighbors smooth the mapping at a quadratic cost; a higher exponent concentrates
# the weight on the nearest training row; more iterations come closer to the minimum.
_NEIGHBOR_COUNT = 10
_WEIGHT_EXPONENT = 8
_ITERATION_COUNT = 8
_BLOCK_ENTRIES = 2**18  # Bounds the float64 temporaries of one block of rows at 2 MiB each.


@dataclass(frozen=True, eq=False, repr=False)
class FrozenLayoutMap(drkit.Map):
    """x -> the y that minimizes sum_j p_j log(1 + |y - y_j|^2 / width^2) over x's neighbors j.

    This is the attractive loss of the fit, with the training rows fixed. Because of its heavy tail,
    a row whose neighbors lie in two clusters is mapped into one of them, not between them. The
    weights p_j ~ 1 / d_j^8 concentrate on a training row as x approaches it.
    """

    key = "frozen_layout"
    rows: Matrix | None  #: None where X is precomputed
    scores: Array
    metric: Metric
    width: float  #: the length scale of the similarity kernel in the embedding

    # The cached search index of `rows` under `metric`. A subclass would store other fields.
    index: ClassVar[Any] = drkit.NeighborMap.index

    def transform(self, X: Matrix) -> Array:
        k = min(_NEIGHBOR_COUNT, len(self.scores))
        indices, distances = self.index.query(X, k)
        transformed = np.empty((len(indices), self.scores.shape[1]), self.scores.dtype)

        def transform_block(start: int, stop: int) -> None:
            block = distances[start:stop].astype(np.float64)
            ratios = np.divide(block[:, :1], block, np.ones_like(block), where=block > 0)
            anchors = self.scores[indices[start:stop]].astype(np.float64)
            transformed[start:stop] = self._optimize_points(anchors, ratios**_WEIGHT_EXPONENT)

        block_rows = _BLOCK_ENTRIES // (k * k * transformed.shape[1])
        numerics.run_blocks(transform_block, len(transformed), block_rows)
        return transformed

    def _optimize_points(self, anchors: Array, weights: Array) -> Array:
        """Run iteratively reweighted least squares from the neighbor with the lowest loss."""

        def compute_denominators(differences: Array) -> Array:
            squared_distances: Array = np.einsum("...d,...d->...", differences, differences)
            return 1 + squared_distances / self.width**2

        pair_losses = np.log(compute_denominators(anchors[:, :, None] - anchors[:, None]))
        losses = np.vecdot(pair_losses, weights[:, None])
        points: Array = anchors[np.arange(len(anchors)), losses.argmin(axis=1)]
        for _ in range(_ITERATION_COUNT):
            differences = anchors - points[:, None]
            factors = weights / compute_denominators(differences)
            points += np.einsum("nk,nkd->nd", factors, differences) / factors.sum(1, keepdims=True)
        return points
