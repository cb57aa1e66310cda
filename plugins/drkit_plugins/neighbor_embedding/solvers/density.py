"""densMAP's term: the correlation between the log local radii in the data and in the embedding.

Row i's squared radius is r_i = sum_j q_ij s_ij / sum_j q_ij over its edges. In the embedding, q is
the similarity 1 / (1 + a s^b); in the data, it is the fuzzy edge weight.
"""

from dataclasses import dataclass, replace

import numpy as np

from drkit.numerics import Array, KernelCall, Sparse, jit_kernel, run_kernels, simd
from drkit_plugins.neighbor_embedding.solvers.edge_forces import EdgeForces, Potential
from drkit_plugins.neighbor_embedding.solvers.memory_layout import BLOCK_ROWS, Edges, MemoryLayout

_EPSILON = 1e-8  # Added to each squared radius and length; umap-learn adds it to the radii.
# For an edge of weight 1. umap-learn clips its gradient at 4, and a force is half a gradient.
_MAX_FORCE = 2.0


@dataclass(frozen=True, eq=False)
class DensityOptions:
    """The parameters of densMAP, and the symmetric input distances in the permuted order."""

    distances: Sparse
    weight: float
    epoch_fraction: float
    variance_shift: float


class DensityCorrelation:
    """Maximize cov(R, log r) / sqrt(var(log r) + shift), for standardized input log radii R."""

    def __init__(
        self,
        options: DensityOptions,
        affinities: Sparse,
        layout: MemoryLayout,
        edges: Edges,
        a: float,
        b: float,
    ) -> None:
        self.options, self.edges, self.curve = options, edges, (a, b)
        degrees = affinities.sum(axis=1, dtype=np.float64)
        squared_distances = options.distances.astype(np.float64).power(2)
        logs = np.log(_EPSILON + affinities.multiply(squared_distances).sum(axis=1) / degrees)
        self.input_radii = (logs[layout.order] - logs.mean()) / (logs.std() or 1)
        # umap-learn's scale of the term, relative to the attraction.
        self.factor = options.weight * degrees.mean() / 2
        is_edge = (edges.weights > 0).astype(np.float32)
        self.length_term = EdgeForces(replace(edges, weights=is_edge), Potential.GAUSSIAN)
        # The squared length of each edge after ``update_radii``, and then its weight in the force.
        self.edge_values = np.empty_like(is_edge)
        self.force_term = EdgeForces(replace(edges, weights=self.edge_values), Potential.GAUSSIAN)
        self.sums, self.coefficients = (np.zeros((layout.n_padded, 2), "f4") for _ in range(2))

    def update_radii(self, positions: Array) -> None:
        """Compute each row's radius, and from it the coefficients of its edges' forces."""
        edges = (self.edges.offsets, self.edges.weights, self.edge_values)
        store_lengths = self.length_term.bind_edge_losses(positions, self.edge_values)
        sum_similarities = KernelCall(_sum_similarities, *edges, *self.curve, self.sums)
        self.sums.fill(0)
        run_kernels([store_lengths, sum_similarities], len(self.sums), BLOCK_ROWS)
        n_rows = len(self.input_radii)
        similarity_sums, weighted_sums = self.sums[:n_rows].T
        radii = _EPSILON + weighted_sums / similarity_sums
        logs = np.log(radii, dtype=np.float64)
        logs -= logs.mean()
        variance = logs @ logs / n_rows + self.options.variance_shift
        covariance = logs @ self.input_radii / (n_rows - 1)
        # n times the derivative of the correlation with respect to each log radius.
        derivatives = (self.input_radii - covariance / variance * logs) / np.sqrt(variance)
        self.coefficients[:n_rows, 0] = self.factor * derivatives / similarity_sums
        self.coefficients[:n_rows, 1] = self.coefficients[:n_rows, 0] / radii

    def bind_forces(self, positions: Array, forces: Array) -> list[KernelCall]:
        """Return the calls that add the force on a block of rows, once after ``update_radii``."""
        edges = (self.edges.offsets, self.edges.targets, self.edges.weights, self.edge_values)
        convert = KernelCall(_convert_lengths_to_weights, *edges, self.coefficients, *self.curve)
        return [convert, self.force_term.bind_forces(positions, forces, -1.0)]


@jit_kernel
def _sum_similarities(
    offsets: Array,
    weights: Array,
    lengths: Array,
    a: float,
    b: float,
    sums: Array,
    start: int,
    stop: int,
) -> None:
    """Add the pair (sum_j q_ij, sum_j q_ij s_ij) of each row to ``sums``."""
    for row in range(start, stop, simd.VECTOR_WIDTH):
        total = weighted_total = simd.broadcast_scalar(0.0)
        group = row // simd.VECTOR_WIDTH
        for slot in range(offsets[group], offsets[group + 1], simd.VECTOR_WIDTH):
            s = simd.load(lengths, slot) + _EPSILON
            q = 1.0 / (1.0 + a * simd.approximate_power(s, b))
            q = simd.select_if_positive(simd.load(weights, slot), q, 0.0)
            total += q
            weighted_total += q * s
        simd.add_pairs(sums, row, total, weighted_total)


@jit_kernel
def _convert_lengths_to_weights(
    offsets: Array,
    targets: Array,
    weights: Array,
    values: Array,
    coefficients: Array,
    a: float,
    b: float,
    start: int,
    stop: int,
) -> None:
    """Replace each s in ``values`` with the clipped derivative of the term with respect to s.

    With e = b (1 - q), d log r_i / d s_ij = q (e / s + (1 - e) / r_i) / sum_j q_ij. Row i's
    ``coefficients`` are the factors on q e / s and on q (1 - e).
    """
    for row in range(start, stop, simd.VECTOR_WIDTH):
        own_first, own_second = simd.load_pairs(coefficients, row)
        group = row // simd.VECTOR_WIDTH
        for slot in range(offsets[group], offsets[group + 1], simd.VECTOR_WIDTH):
            first, second = simd.gather_pairs(coefficients, 0, targets, slot)
            s = simd.load(values, slot) + _EPSILON
            q = 1.0 / (1.0 + a * simd.approximate_power(s, b))
            e = b * (1.0 - q)
            derivative = q * ((own_first + first) * e / s + (own_second + second) * (1.0 - e))
            bound = _MAX_FORCE * simd.load(weights, slot) * simd.approximate_power(s, -0.5)
            simd.store(values, slot, simd.maximum(simd.minimum(derivative, bound), 0.0 - bound))
