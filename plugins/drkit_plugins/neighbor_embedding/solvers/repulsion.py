"""The repulsion between all pairs of rows in the SNE methods: its interface and exact sums."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np

from drkit.numerics import Array, KernelCall, jit_inline, jit_kernel, run_kernels, simd
from drkit_plugins.neighbor_embedding.solvers.memory_layout import allocate_aligned

_VECTORS_PER_BLOCK = 2**13  # Of eight pairs each: about ten microseconds.
# Blocks of rows scatter their charges to separate layers of a grid. A layer has at most this many
# cells for each of its rows, so that clearing and adding it takes less time than the scattering.
_CELLS_PER_ROW, _MAX_LAYER_COUNT = 32, 16
# A heuristic floor on Z_i. An outlier's Z_i is lost in round-off, and its repulsion is unbounded.
_MIN_ROW_NORMALIZER = 0.01
_LOG2_E = math.log2(math.e)
_OFF_DIAGONAL = 1 - np.eye(simd.VECTOR_WIDTH, dtype=np.float32)


class Repulsion(ABC):
    """The term log Z of the divergence, which normalizes the embedding's similarities w_ij.

    Z is the sum of w_ij over all pairs, and the force on row i is -(n / 4) d log Z / d y_i.
    """

    #: Adds the last evaluated force on a block of rows to ``forces``, reading only their positions.
    add_forces: KernelCall

    def __init__(self, positions: Array, n_rows: int) -> None:
        self.positions, self.n_rows = positions, n_rows
        self.forces = allocate_aligned(positions.shape)

    @abstractmethod
    def compute_log_normalizer(self) -> float:
        """Evaluate the term at the current positions, and return log Z."""


def count_grid_layers(n_rows: int, cell_count: int) -> int:
    """Count the blocks that scatter in parallel. A power of two divides evenly among most cores."""
    count = min(max(1, _CELLS_PER_ROW * n_rows // cell_count), _MAX_LAYER_COUNT)
    return 1 << (count.bit_length() - 1)


class SummedRepulsion(Repulsion):
    """A repulsion that stores each row's sum of w_ij, and its force before division by Z."""

    def __init__(self, positions: Array, n_rows: int) -> None:
        super().__init__(positions, n_rows)
        self.raw_forces = np.zeros_like(positions)
        self.row_sums = np.zeros(positions.shape[1], np.float32)
        self.scale = np.ones(())
        self.add_forces = KernelCall(_add_scaled_forces, self.raw_forces, self.scale, self.forces)
        self.block_rows = math.ceil(_VECTORS_PER_BLOCK / n_rows) * simd.VECTOR_WIDTH

    @abstractmethod
    def compute_sums(self) -> None:
        """Set ``row_sums`` and ``raw_forces``."""

    def compute_log_normalizer(self) -> float:
        self.compute_sums()
        normalizer = max(float(self.row_sums[: self.n_rows].sum(dtype=np.float64)), 1e-30)
        self.scale[()] = self.n_rows / normalizer
        return math.log(normalizer)

    def run_kernel(self, kernel: Callable[..., None], *inputs: object) -> None:
        """Clear ``raw_forces``, and run ``kernel(*inputs, raw_forces, row_sums, start, stop)``."""
        self.raw_forces.fill(0)
        call = KernelCall(kernel, *inputs, self.raw_forces, self.row_sums)
        run_kernels([call], len(self.row_sums), self.block_rows)


class ExactRepulsion(SummedRepulsion):
    """t-SNE's w = 1 / (1 + d^2), summed over all pairs."""

    def compute_sums(self) -> None:
        self.run_kernel(_sum_cauchy_pairs, self.positions, self.n_rows)


class GaussianRepulsion(SummedRepulsion):
    """w = exp(-d^2), summed over all pairs.

    With ``conditional``, each row has its own Z_i, and log Z denotes the mean of log(n Z_i).
    """

    def __init__(self, positions: Array, n_rows: int, conditional: bool) -> None:
        super().__init__(positions, n_rows)
        self.conditional = conditional
        self.weights = np.full_like(self.row_sums, 0.5)

    def compute_sums(self) -> None:
        if self.conditional:  # The forces depend on every Z_i, which takes a first pass.
            self.run_kernel(_sum_gaussian_pairs, self.positions, self.n_rows, self.weights)
            self.update_weights()
        self.run_kernel(_sum_gaussian_pairs, self.positions, self.n_rows, self.weights)

    def update_weights(self) -> None:
        """Set each row's weight to 1 / (2 Z_i)."""
        np.divide(0.5, np.maximum(self.row_sums, _MIN_ROW_NORMALIZER), out=self.weights)

    def compute_log_normalizer(self) -> float:
        if not self.conditional:
            return super().compute_log_normalizer()
        self.compute_sums()
        return float(np.log(0.5 * self.n_rows / self.weights[: self.n_rows]).mean(dtype=float))


@jit_kernel
def _add_scaled_forces(
    raw_forces: Array, scale: Array, forces: Array, start: int, stop: int
) -> None:
    for first_row in range(0, len(forces) * forces.shape[1], forces.shape[1]):
        for offset in range(2 * (first_row + start), 2 * (first_row + stop), simd.VECTOR_WIDTH):
            total = simd.load(forces, offset) + scale[()] * simd.load(raw_forces, offset)
            simd.store(forces, offset, total)


@jit_inline
def _load_xyz(positions: Array, row: int) -> tuple[simd.Float32x8, simd.Float32x8, simd.Float32x8]:
    """Load the coordinates of eight rows, with z = 0 in a single plane."""
    x, y = simd.load_pairs(positions, row)
    if len(positions) == 1:
        return x, y, simd.broadcast_scalar(0.0)
    return x, y, simd.load_pairs(positions, positions.shape[1] + row)[0]


@jit_kernel
def _sum_cauchy_pairs(
    positions: Array, n_rows: int, forces: Array, row_sums: Array, start: int, stop: int
) -> None:
    """Compute sum_j w_ij and sum_j w_ij^2 (y_i - y_j), over j other than i."""
    is_3d = len(positions) > 1
    for row in range(start, stop, simd.VECTOR_WIDTH):
        x, y, z = _load_xyz(positions, row)
        force_x = force_y = force_z = total = simd.broadcast_scalar(0.0)
        for j in range(n_rows):
            dx, dy, dz = x - positions[0, j, 0], y - positions[0, j, 1], z
            denominator = 1.0 + dx * dx + dy * dy
            if is_3d:
                dz = z - positions[1, j, 0]
                denominator += dz * dz
            w = 1.0 / denominator
            total += w
            w *= w
            force_x += w * dx
            force_y += w * dy
            if is_3d:
                force_z += w * dz
        simd.store(row_sums, row, total - 1.0)  # Subtract w_ii = 1.
        simd.add_pairs(forces, row, force_x, force_y)
        if is_3d:
            simd.add_pairs(forces, positions.shape[1] + row, force_z, 0.0)


@jit_kernel
def _sum_gaussian_pairs(
    positions: Array, n_rows: int, weights: Array, forces: Array, sums: Array, start: int, stop: int
) -> None:
    """Compute sum_j w_ij and sum_j (weight_i + weight_j) w_ij (y_i - y_j), over j other than i."""
    is_3d = len(positions) > 1
    for row in range(start, stop, simd.VECTOR_WIDTH):
        x, y, z = _load_xyz(positions, row)
        row_weight = simd.load(weights, row)
        force_x = force_y = force_z = total = simd.broadcast_scalar(0.0)
        for j in range(n_rows):
            dx, dy = x - positions[0, j, 0], y - positions[0, j, 1]
            dz = z - positions[1, j, 0] if is_3d else z
            w = simd.exp2(-_LOG2_E * (dx * dx + dy * dy + dz * dz))
            if row <= j < row + simd.VECTOR_WIDTH:
                w *= simd.load(_OFF_DIAGONAL, (j - row) * simd.VECTOR_WIDTH)
            total += w
            w *= row_weight + weights[j]
            force_x += w * dx
            force_y += w * dy
            force_z += w * dz
        simd.store(sums, row, total)
        simd.add_pairs(forces, row, force_x, force_y)
        if is_3d:
            simd.add_pairs(forces, positions.shape[1] + row, force_z, 0.0)
