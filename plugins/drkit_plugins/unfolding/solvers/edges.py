"""The edges of a connected neighbor graph, and the penalty on errors in their lengths."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy import sparse

from drkit import numerics
from drkit.numerics import Array, Eigenpairs, Neighborhoods, Sparse, jit_kernel

# In median edge lengths. Errors of shorter edges count relative to this length, so that
# near-duplicate rows get no tighter bound. A heuristic: a lower value makes the problem stiffer.
_MIN_REFERENCE_LENGTH = 0.5


@dataclass(frozen=True, eq=False, repr=False)
class Edges:
    """Each pair of neighbors once. Below, d is an edge's length in the data, l in the embedding."""

    n_rows: int
    sources: Array
    targets: Array
    squared_lengths: Array  #: d^2, in units of the median edge
    unit: float  #: the median edge length, in the units of the data

    @classmethod
    def from_neighborhoods(cls, neighborhoods: Neighborhoods) -> Self:
        """Join each row to its retained neighbors. At least one distance must be positive."""
        graph, row_count = neighborhoods.graph, len(neighborhoods.counts)
        squared_distances = numerics.compute_squared_distances(graph)
        adjacency = sparse.coo_array(
            numerics.build_truncated_adjacency(graph, neighborhoods.counts, squared_distances)
        )
        pairs = np.sort(np.array([adjacency.row, adjacency.col], np.int64), axis=0)
        unique_indices = np.unique(pairs[0] * row_count + pairs[1], return_index=True)[1]
        squared_lengths = adjacency.data[unique_indices]
        median = np.median(squared_lengths[squared_lengths > 0])
        sources, targets = pairs[:, unique_indices].astype(np.uint32, order="C")
        return cls(row_count, sources, targets, squared_lengths / median, float(np.sqrt(median)))

    @cached_property
    def constraint_scales(self) -> Array:
        """The squared length that each edge's error is relative to."""
        return np.maximum(self.squared_lengths, _MIN_REFERENCE_LENGTH**2)

    @cached_property
    def laplacian(self) -> Sparse:
        """The matrix L for which y' L y is the sum of (y_i - y_j)^2 over the edges."""
        entries = (np.ones(len(self.sources)), (self.sources, self.targets))
        upper = sparse.csr_array(entries, shape=(self.n_rows, self.n_rows))
        return numerics.build_laplacian(upper + upper.T)[0]

    def compute_modes(self, max_count: int) -> Eigenpairs:
        """Compute the Laplacian's lowest orthonormal eigenpairs, without the constant one."""
        count, constant = min(max_count, self.n_rows - 1), np.ones(self.n_rows)
        return numerics.compute_bottom_eigenpairs(self.laplacian, count, null_space=constant)

    def compute_differences(self, points: Array) -> Array:
        """Compute y_i - y_j for each edge."""
        return np.asarray(points.take(self.sources, axis=0) - points.take(self.targets, axis=0))

    def compute_squared_lengths(self, points: Array) -> Array:
        """Compute l^2 for each edge."""
        differences = self.compute_differences(points)
        return np.asarray(np.einsum("ij,ij->i", differences, differences))

    def compute_relative_errors(self, points: Array) -> Array:
        """Compute (l^2 - d^2) / (2 d^2) for each edge, which is (l - d) / d to first order."""
        excess = self.compute_squared_lengths(points) - self.squared_lengths
        return np.asarray(excess / (2 * self.constraint_scales))

    def rescale_points(self, points: Array) -> Array:
        """Scale the points so that the sum of l^2 equals the sum of d^2."""
        ratio = self.squared_lengths.sum() / self.compute_squared_lengths(points).sum()
        return points * float(np.sqrt(ratio))

    def compute_penalty(
        self, points: Array, bounds: Array, weights: Array, is_equality: bool, gradient: Array
    ) -> float:
        """Return the sum of weight (l^2 - bound)^2 / 2, and add its gradient to ``gradient``.

        Unless ``is_equality`` is set, an edge with l^2 below its bound contributes nothing.
        """
        edge_data = self.sources, self.targets, bounds, weights
        return _compute_penalty(points, *edge_data, is_equality, gradient)


@jit_kernel
def _compute_penalty(
    points: Array,
    sources: Array,
    targets: Array,
    bounds: Array,
    weights: Array,
    is_equality: bool,
    gradient: Array,
) -> float:
    penalty = 0.0
    for edge in range(len(sources)):
        i, j = sources[edge], targets[edge]
        excess = -bounds[edge]
        for axis in range(points.shape[1]):
            excess += (points[i, axis] - points[j, axis]) ** 2
        if is_equality or excess > 0:
            weighted_excess = weights[edge] * excess
            penalty += weighted_excess * excess / 2
            for axis in range(points.shape[1]):
                derivative = 2 * weighted_excess * (points[i, axis] - points[j, axis])
                gradient[i, axis] += derivative
                gradient[j, axis] -= derivative
    return penalty
