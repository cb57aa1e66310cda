"""The out-of-sample mappings of Isomap and of the stress methods."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal

import numpy as np

import drkit
from drkit import numerics
from drkit.numerics import Array, Matrix, Metric, Sparse
from drkit_plugins.distance import solvers

_GEODESIC_BLOCK_ENTRIES = 2**16  # Path lengths in a block: 512 KiB of float64, to stay in cache.
_STRESS_BLOCK_ROWS = 256
# A heuristic. A new row whose nearest landmark is closer than this fraction of the distance to the
# second nearest is interpolated toward that landmark's scores.
_SNAP_RATIO = 0.1
_DROPPED_BITS = 13  # Of a float32's 24 significant bits. The rest index a table of 1 MiB.


@dataclass(frozen=True, eq=False, repr=False)
class GeodesicMap(drkit.Map):
    """Triangulate a row from its shortest paths to the landmarks, which pass through a neighbor.

    The model stores the graph, not the far larger matrix of path lengths, which the first call
    recomputes.
    """

    key = "geodesic"
    rows: Matrix | None  #: None where X is precomputed
    metric: Metric
    n_neighbors: int
    edges: Sparse
    landmarks: Array | None  #: None if every row is a landmark
    weights: Array
    offset: Array

    # The cached search index of `rows` under `metric`. A subclass would store other fields.
    index: ClassVar[Any] = drkit.NeighborMap.index

    @property
    def kind(self) -> Literal["nystrom"]:
        return "nystrom"

    @cached_property
    def path_lengths(self) -> Array:
        return numerics.compute_shortest_paths(self.edges, self.landmarks)

    def transform(self, X: Matrix) -> Array:
        indices, distances = self.index.query(X, self.n_neighbors)
        path_lengths = self.path_lengths

        def transform_block(start: int, stop: int) -> Array:
            neighbors, first_edges = indices[start:stop].T, distances[start:stop].T[:, :, None]
            geodesics = path_lengths[neighbors[0]] + first_edges[0]
            for neighbor, first_edge in zip(neighbors[1:], first_edges[1:], strict=True):
                np.minimum(geodesics, path_lengths[neighbor] + first_edge, out=geodesics)
            # The triangle inequality at the nearest neighbor: a new row creates no shortcut.
            np.maximum(geodesics, path_lengths[neighbors[0]] - first_edges[0], out=geodesics)
            return np.asarray(np.square(geodesics, dtype=np.float64) @ self.weights + self.offset)

        block_rows = _GEODESIC_BLOCK_ENTRIES // len(self.weights)
        return np.vstack(numerics.run_blocks(transform_block, X.shape[0], block_rows))


@dataclass(frozen=True, eq=False, repr=False)
class StressMap(drkit.Map):
    """Map a row to the point with the minimum stress against the fixed landmarks."""

    key = "stress"
    rows: Matrix | None  #: the landmarks; None where X is precomputed
    columns: Array | None  #: where X is precomputed, the columns that are landmarks
    metric: Metric
    unit: float  #: the distance that equals 1 in the fields below
    scores: Array
    inverse_weights: bool  #: whether a pair's weight is the reciprocal of its dissimilarity
    reach: Array | None  #: each landmark's cutoff radius, beyond which it only repels
    #: Shape (2, n_knots): dissimilarities, and their disparities. With a third row, the last two
    #: are the bounds of the disparities that tied dissimilarities may take.
    curve: Array | None

    def transform(self, X: Matrix) -> Array:
        def transform_block(start: int, stop: int) -> Array:
            if self.metric == "precomputed":
                distances = X[start:stop][:, self.columns]
            else:
                distances = numerics.pairwise_distances(X[start:stop], self.rows, self.metric)
            return self._embed_rows(np.asarray(distances / self.unit, np.float32, order="C"))

        blocks = numerics.run_blocks(transform_block, X.shape[0], _STRESS_BLOCK_ROWS)
        return np.asarray(np.vstack(blocks) * self.unit)

    @cached_property
    def _disparity_tables(self) -> list[Array]:
        """``curve`` at every float32 of 11 significant bits: a lookup is faster than a search."""
        assert self.curve is not None
        bit_patterns = np.arange(2**31 >> _DROPPED_BITS, dtype=np.uint32) << _DROPPED_BITS
        with np.errstate(invalid="ignore"):  # The last bit patterns are NaN.
            return [
                np.asarray(np.interp(bit_patterns.view(np.float32), self.curve[0], row), np.float32)
                for row in self.curve[1:]
            ]

    def _embed_rows(self, distances: Array) -> Array:
        """Optimize each row from its nearest landmark's scores. Overwrites ``distances``."""
        nearest = np.arange(len(distances)), distances.argmin(axis=1)
        initial = self.scores[nearest[1]]
        targets = distances
        upper: list[Array] = []
        if self.curve is not None:
            keys = np.abs(distances).view(np.uint32) >> _DROPPED_BITS
            targets, *upper = (table.take(keys) for table in self._disparity_tables)
        points = solvers.optimize_points(
            nearest[1], self.scores, targets, self.reach, self.inverse_weights, *upper
        )
        # A fit ends near its optimum, not on it. Damping the displacement close to a landmark makes
        # the mapping pass continuously through the fitted scores.
        min_distances = distances[nearest]
        distances[nearest] = np.inf
        radii = np.maximum(_SNAP_RATIO * distances.min(axis=1), np.maximum(min_distances, 1e-6))
        return np.asarray(initial + (min_distances / radii)[:, None] * (points - initial))
