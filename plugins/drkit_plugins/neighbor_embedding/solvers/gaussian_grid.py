"""The repulsion of SNE and symmetric SNE on a grid, in time linear in the number of rows.

Up to a constant, exp(-|x - y|^2) is the integral over u of g(x - u) g(u - y), for the narrower
Gaussian g(r) = exp(-2 r^2). So each row scatters its g to the surrounding grid points, and gathers
the sum through the same g. Eight points an axis, half a unit apart, give about four decimals.
"""

import math

import numpy as np

from drkit.numerics import Array, KernelCall, jit_inline, jit_kernel, run_kernels, simd
from drkit_plugins.neighbor_embedding.solvers.memory_layout import BLOCK_ROWS
from drkit_plugins.neighbor_embedding.solvers.repulsion import GaussianRepulsion, count_grid_layers

_SPACING = 0.5  # In units of the embedding: the standard deviation of g.
_NODES = _SPACING * (np.arange(simd.VECTOR_WIDTH, dtype=np.float32) - (simd.VECTOR_WIDTH // 2 - 1))
_EXPONENT = -2 * math.log2(math.e)  # g(r) = 2^(_EXPONENT r^2)
_AMPLITUDE = math.sqrt(2 * _SPACING / math.sqrt(math.pi))  # Then g^2 sums to 1 along an axis.
_PAIRS_PER_CELL = 8  # A heuristic: the number of exact pairs that take as long as one grid cell.
_MAX_CELLS = 2**27  # 512 MiB of float32.


class GaussianGridRepulsion(GaussianRepulsion):
    """Uses the grid, or all pairs in an iteration where the embedding is too wide for it to pay."""

    def __init__(self, positions: Array, n_rows: int, conditional: bool, n_axes: int) -> None:
        super().__init__(positions, n_rows, conditional)
        self.n_axes = n_axes

    def compute_sums(self) -> None:
        n = self.n_rows
        axes = np.array([self.positions[i // 2, :n, i % 2] for i in range(max(self.n_axes, 2))])
        self.coordinates = (axes - axes.min(axis=1, keepdims=True)) / _SPACING
        x, y, *z = (self.coordinates.max(axis=1).astype(int) + simd.VECTOR_WIDTH).tolist()
        self.shape = (z[0] if z else 1, x, y)
        if math.prod(self.shape) > min(n * n / _PAIRS_PER_CELL, _MAX_CELLS):
            super().compute_sums()
        else:
            self._compute_grid_sums()

    def _compute_grid_sums(self) -> None:
        """Compute sum_j (weight_i + weight_j) w_ij (y_i - y_j) from two Gauss transforms."""
        n = self.n_rows
        sums, forces = self._apply_gauss_transform(np.ones(n, np.float32))
        self.row_sums[:n] = sums - 1
        if self.conditional:
            self.update_weights()
            forces = self.weights[:n] * forces + self._apply_gauss_transform(self.weights[:n])[1]
        for axis, force in enumerate(forces[: self.n_axes]):
            self.raw_forces[axis // 2, :n, axis % 2] = force

    def _apply_gauss_transform(self, charges: Array) -> tuple[Array, Array]:
        """Return sum_j c_j w_ij, and sum_j c_j w_ij (y_i - y_j) of shape (n_axes, n_rows)."""
        n = self.n_rows
        grids = np.zeros((count_grid_layers(n, math.prod(self.shape)), *self.shape), np.float32)
        block_rows = math.ceil(n / len(grids))
        scatter = KernelCall(_scatter_charges, self.coordinates, charges, grids, block_rows)
        run_kernels([scatter], n, block_rows)
        sums, forces = np.empty_like(charges), np.empty_like(self.coordinates)
        grid = grids.sum(axis=0) if len(grids) > 1 else grids[0]
        run_kernels([KernelCall(_gather_sums, self.coordinates, grid, sums, forces)], n, BLOCK_ROWS)
        return sums, forces


@jit_inline
def _compute_window(coordinate: float) -> tuple[int, simd.Float32x8, simd.Float32x8]:
    """Return a row's first grid index along one axis, and g and -g' / 2 at its eight points."""
    offsets = _SPACING * (coordinate - int(coordinate)) - simd.load(_NODES, 0)
    weights = _AMPLITUDE * simd.exp2(_EXPONENT * offsets * offsets)
    return int(coordinate), weights, 2.0 * offsets * weights


@jit_inline
def _compute_z_window(coordinates: Array, row: int) -> tuple[int, simd.Float32x8, simd.Float32x8]:
    """Return the window along the third axis. A 2-D embedding has a single layer."""
    if len(coordinates) == 3:
        return _compute_window(coordinates[2, row])
    return 0, simd.broadcast_scalar(1.0), simd.broadcast_scalar(0.0)


@jit_kernel
def _scatter_charges(
    coordinates: Array, charges: Array, grids: Array, block_rows: int, start: int, stop: int
) -> None:
    grid = grids[start // block_rows]
    depth, height, width = grid.shape
    for row in range(start, stop):
        x, g_x, _ = _compute_window(coordinates[0, row])
        y, g_y, _ = _compute_window(coordinates[1, row])
        z, g_z, _ = _compute_z_window(coordinates, row)
        for layer in range(min(depth, simd.VECTOR_WIDTH)):
            line = charges[row] * simd.extract_lane(g_z, layer) * g_y
            for k in range(simd.VECTOR_WIDTH):
                cell = ((z + layer) * height + x + k) * width + y
                simd.store(grid, cell, simd.load(grid, cell) + simd.extract_lane(g_x, k) * line)


@jit_kernel
def _gather_sums(
    coordinates: Array, grid: Array, sums: Array, forces: Array, start: int, stop: int
) -> None:
    depth, height, width = grid.shape
    for row in range(start, stop):
        x, g_x, grad_x = _compute_window(coordinates[0, row])
        y, g_y, grad_y = _compute_window(coordinates[1, row])
        z, g_z, grad_z = _compute_z_window(coordinates, row)
        total = force_x = force_z = simd.broadcast_scalar(0.0)
        for layer in range(min(depth, simd.VECTOR_WIDTH)):
            layer_sum = layer_force = simd.broadcast_scalar(0.0)
            for k in range(simd.VECTOR_WIDTH):
                values = simd.load(grid, ((z + layer) * height + x + k) * width + y)
                layer_sum += simd.extract_lane(g_x, k) * values
                layer_force += simd.extract_lane(grad_x, k) * values
            total += simd.extract_lane(g_z, layer) * layer_sum
            force_x += simd.extract_lane(g_z, layer) * layer_force
            force_z += simd.extract_lane(grad_z, layer) * layer_sum
        sums[row] = simd.reduce_sum(total * g_y)
        forces[0, row] = simd.reduce_sum(force_x * g_y)
        forces[1, row] = simd.reduce_sum(total * grad_y)
        if len(coordinates) == 3:
            forces[2, row] = simd.reduce_sum(force_z * g_y)
