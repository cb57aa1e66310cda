"""The distance from a row to its nearest training rows, or to centroids of them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from drkit import numerics
from drkit.numerics import Array, Matrix, Metric, select_spaced_indices, to_dense

# Training rows whose distances are averaged. Heuristic: with one, an outlier among the training
# rows would be at distance 0 from itself; with many, small clusters would be outliers.
_NEIGHBOR_COUNT = 5
# Rows whose distances calibrate the limit. Heuristic: its standard error against the search time.
_MAX_CALIBRATION_ROWS = 2000
# A centroid is the mean of at least the first number of rows, so that it discloses none, and of the
# second on average. Heuristics: the resolution of the rule against the size of the model.
_MIN_CELL_ROWS, _MEAN_CELL_ROWS = 3, 8


@dataclass(frozen=True, eq=False, repr=False)
class DistanceStatistics:
    """Reference points, and the distances of held-out rows to them. Model files store the names."""

    points: Matrix | None  #: training rows or centroids; None if the input is precomputed distances
    metric: Metric
    neighbor_count: int
    held_out_distances: Array  #: ascending
    scale: Array | None = None  #: the divisor of each column, already applied to ``points``

    @classmethod
    def from_rows(cls, rows: Matrix, metric: Metric) -> Self:
        """Refer to the rows themselves, which are distances if ``metric`` is "precomputed"."""
        if metric != "precomputed":  # A copy of a row would be its own neighbor.
            distinct_rows = np.unique(numerics.find_duplicate_rows(rows))
            if _NEIGHBOR_COUNT < len(distinct_rows) < rows.shape[0]:
                rows = rows[distinct_rows]
        n, points = rows.shape[0], None if metric == "precomputed" else rows
        k = min(_NEIGHBOR_COUNT, n - 1)
        queries = rows if n <= _MAX_CALIBRATION_ROWS else sample_calibration_rows(rows)
        distances = numerics.NeighborIndex(points, metric, exact=True).query(queries, k + 1)[1]
        return cls(points, metric, k, np.sort(distances[:, 1:].mean(axis=1, dtype=np.float64)))

    @classmethod
    def from_codes(cls, rows: Array, categorical_columns: list[int]) -> Self:
        """Refer to rows that have level codes in some columns, under the Gower distance."""
        ranges = np.fmax.reduce(rows) - np.fmin.reduce(rows)
        ranges[categorical_columns] = 1
        scale = np.where(ranges > 0, ranges, 1)
        return replace(cls.from_rows(rows / scale, "gower"), scale=scale)

    @classmethod
    def from_centroids(cls, X: Matrix) -> Self:
        """Refer to centroids of one half of the rows, and calibrate on the other half."""
        indices = select_spaced_indices(X.shape[0], _MAX_CALIBRATION_ROWS)
        # A fixed shuffle, because alternate rows may differ, as before and after a treatment.
        indices = np.random.default_rng(0).permutation(indices)
        rows, held_out = X[indices[::2]], X[indices[1::2]]
        centroids = to_dense(rows[: max(1, rows.shape[0] // _MEAN_CELL_ROWS)])
        for _ in range(2):  # Lloyd iterations
            cells = numerics.pairwise_distances(rows, centroids, squared=True).argmin(axis=1)
            counts = np.bincount(cells)
            kept = np.flatnonzero(counts >= min(_MIN_CELL_ROWS, int(counts.max())))
            weights = (cells == kept[:, None]) / counts[kept, None]
            centroids = numerics.multiply_thin(rows.T, weights.T).T.copy()
        distances = numerics.pairwise_distances(held_out, centroids).min(axis=1)
        return cls(centroids, "euclidean", 1, np.sort(distances).astype(np.float64))

    def compute_distances(self, X: Matrix) -> Array:
        """Compute each preprocessed row's mean distance to its nearest points."""
        distances = self._index.query(self._scale_rows(X), self.neighbor_count)[1]
        return np.asarray(distances.mean(axis=1, dtype=np.float64))

    def compute_contributions(self, X: Matrix) -> Array:
        """Split each row's distance over the features, in proportion to the metric's terms."""
        assert self.points is not None
        assert self.metric != "precomputed"
        X, metric = self._scale_rows(X), numerics.fit_metric(self.metric, self.points)
        indices, distances = self._index.query(X, self.neighbor_count)
        rows, contributions = to_dense(X), np.zeros(X.shape)
        for neighbors, distance in zip(indices.T, distances.T, strict=True):
            terms = numerics.compute_distance_terms(rows, to_dense(self.points[neighbors]), metric)
            totals = terms.sum(axis=1)
            contributions += terms * (distance / np.where(totals > 0, totals, 1))[:, None]
        return contributions / self.neighbor_count

    def _scale_rows(self, X: Matrix) -> Matrix:
        return X if self.scale is None else X / self.scale

    @cached_property
    def _index(self) -> numerics.NeighborIndex:
        # An approximate search is calibrated for ordinary rows, and would overstate some distances.
        return numerics.NeighborIndex(self.points, self.metric, exact=True)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}


def sample_calibration_rows(X: Matrix) -> Matrix:
    """Copy as many evenly spaced rows as calibrate a limit."""
    return X[select_spaced_indices(X.shape[0], _MAX_CALIBRATION_ROWS)]
