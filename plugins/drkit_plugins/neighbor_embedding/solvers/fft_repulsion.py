"""t-SNE's repulsion in one or two dimensions, by smooth particle-mesh Ewald (Essmann et al. 1995).

Rows are scattered to a grid with B-splines, and one FFT convolution gives the potential
phi(y) = sum_j 1 / (1 + |y - y_j|^2). Its sum over the rows is Z + n, and the force is proportional
to its negative gradient, which is interpolated with the derivatives of the same splines.
"""

import math

import numpy as np

from drkit.numerics import Array, KernelCall, KernelSequence, jit_inline, jit_kernel, simd
from drkit_plugins.neighbor_embedding.solvers.grid_convolution import (
    GridConvolution,
    find_transform_size,
)
from drkit_plugins.neighbor_embedding.solvers.repulsion import Repulsion, count_grid_layers

# These three heuristics trade time for accuracy. The tests hold the force's error under 2%.
_SPLINE_ORDER = 6  # Grid points along each axis that a row touches; at most the vector width.
_BASE_SPACING = 0.5  # In units of the embedding, where the kernel's half-width is 1.
_MIN_SIDE_CELLS = 24  # A small embedding gets a finer grid, with this many cells across.
_MAX_SIDE_CELLS = 2048  # Bounds memory: beyond the area of such a square, the grid gets coarser.
_HEADROOM = 1.08  # Both axes grow at once, so a new grid for one usually suits the other too.
_BOUNDS_BLOCK_ROWS = 4096
_LANES = simd.VECTOR_WIDTH


def _compute_spline_coefficients() -> Array:
    """Return the weight of grid point k, in column k, as a polynomial in the row's offset."""
    coefficients = np.zeros((_SPLINE_ORDER, _SPLINE_ORDER))
    for k in range(_SPLINE_ORDER):
        for j in range(_SPLINE_ORDER - k):
            power = np.poly([j + k + 1 - _SPLINE_ORDER] * (_SPLINE_ORDER - 1))
            coefficients[:, k] += (-1) ** j * math.comb(_SPLINE_ORDER, j) * power
    return (coefficients / math.factorial(_SPLINE_ORDER - 1)).astype(np.float32)


_SPLINE_COEFFICIENTS = _compute_spline_coefficients()


class FftRepulsion(Repulsion):
    """t-SNE's w = 1 / (1 + d^2), convolved on a grid that follows the embedding's bounding box."""

    def __init__(self, positions: Array, n_rows: int, n_axes: int = 2) -> None:
        super().__init__(positions, n_rows)
        self.n_axes = n_axes
        #: The x and the y of the grid's origin, and the number of cells per unit of the embedding.
        self.frame = np.zeros(3, np.float32)
        self.shape, self.spacing, self.factors = (0, 0), 0.0, np.zeros(2, np.float32)
        self.bounds = np.empty((4, math.ceil(n_rows / _BOUNDS_BLOCK_ROWS)), np.float32)
        find_bounds = KernelCall(_find_bounds, positions, self.bounds)
        self.measure = KernelSequence(([find_bounds], n_rows, _BOUNDS_BLOCK_ROWS))

    def compute_log_normalizer(self) -> float:
        n = self.n_rows
        self._fit_grid()
        self.convolve.run_stages()
        normalizer = max(self.grid.sum_energies() + n * (self.grid.offset * n - 1), 1.0)
        # In one dimension the second factor stays 0, or interpolation error would move rows in y.
        self.factors[: self.n_axes] = -0.5 * n / normalizer / self.spacing
        return math.log(normalizer)

    def _fit_grid(self) -> None:
        """Move the grid to the bounding box, and replace it if that needs another one."""
        self.measure.run_stages()
        min_x, min_y, negated_max_x, negated_max_y = map(min, self.bounds.tolist())
        span_x, span_y = -negated_max_x - min_x, -negated_max_y - min_y
        span = max(span_x, span_y, 1e-6)
        # The spacing is a power of 2^(1/4), so that one kernel spectrum serves many iterations.
        refinement = min(0, math.floor(math.log2(span / _MIN_SIDE_CELLS / _BASE_SPACING)))
        side = math.sqrt(span * max(min(span_x, span_y), _SPLINE_ORDER * _BASE_SPACING))
        coarsening = max(0, math.ceil(4 * math.log2(side / _MAX_SIDE_CELLS / _BASE_SPACING)))
        spacing = _BASE_SPACING * 2.0 ** (refinement + coarsening / 4)
        height = int(span_x / spacing) + _SPLINE_ORDER + 1
        width = int(span_y / spacing) + _SPLINE_ORDER + 1
        fits = height <= self.shape[0] < 2 * height and width <= self.shape[1] < 2 * width
        if spacing != self.spacing or not fits:
            x_size, y_size = (find_transform_size(int(_HEADROOM * n)) for n in (height, width))
            self._build_grid((x_size, y_size), spacing)
        self.frame[:], self.grid.extent[:] = (min_x, min_y, 1 / spacing), (height, width)

    def _build_grid(self, shape: tuple[int, int], spacing: float) -> None:
        n, self.shape, self.spacing = self.n_rows, shape, spacing
        layer_rows = math.ceil(n / count_grid_layers(n, math.prod(shape)) / _LANES) * _LANES
        self.grid = grid = GridConvolution(
            shape,
            math.ceil(n / layer_rows),
            lambda squared_cells: 1 / (1 + spacing**2 * squared_cells),
            window=tuple(_SPLINE_COEFFICIENTS[-1].tolist()),
        )
        rows = (self.positions, self.frame)
        scatter = KernelCall(_scatter_charges, *rows, grid.charges, grid.extent, layer_rows)
        self.convolve = KernelSequence(([scatter], n, layer_rows), *grid.stages)
        self.add_forces = KernelCall(
            _add_gradients, *rows, n, grid.potential, self.factors, self.forces
        )


@jit_inline
def _evaluate_spline(k: int, t: simd.Float32x8) -> tuple[simd.Float32x8, simd.Float32x8]:
    """Return the weight of grid point k at the offsets ``t`` in a cell, and its derivative."""
    weight = simd.broadcast_scalar(_SPLINE_COEFFICIENTS[0, k])
    weight, derivative = weight * t + _SPLINE_COEFFICIENTS[1, k], weight
    for power in range(2, _SPLINE_ORDER):
        derivative = derivative * t + weight
        weight = weight * t + _SPLINE_COEFFICIENTS[power, k]
    return weight, derivative


@jit_inline
def _locate_rows(
    positions: Array, row: int, frame: Array, stride: int
) -> tuple[simd.Float32x8, simd.Float32x8, simd.Float32x8]:
    """Return the cells of eight rows, which float32 holds exactly, and their offsets in those."""
    x, y = simd.load_pairs(positions, row)
    u, v = (x - frame[0]) * frame[2], (y - frame[1]) * frame[2]
    return simd.floor(u) * stride + simd.floor(v), u - simd.floor(u), v - simd.floor(v)


@jit_kernel
def _find_bounds(positions: Array, bounds: Array, start: int, stop: int) -> None:
    """Store the minima of x, y, -x and -y over a block of rows."""
    min_x, min_y = simd.load_pairs(positions, stop - _LANES)
    max_x, max_y = min_x, min_y
    for row in range(start, stop - _LANES, _LANES):
        x, y = simd.load_pairs(positions, row)
        min_x, max_x = simd.minimum(min_x, x), simd.maximum(max_x, x)
        min_y, max_y = simd.minimum(min_y, y), simd.maximum(max_y, y)
    for index, values in enumerate((min_x, min_y, 0.0 - max_x, 0.0 - max_y)):
        bounds[index, start // _BOUNDS_BLOCK_ROWS] = simd.reduce_min(values)


@jit_kernel
def _scatter_charges(
    positions: Array,
    frame: Array,
    layers: Array,
    extent: Array,
    block_rows: int,
    start: int,
    stop: int,
) -> None:
    """Overwrite the rows in use of the block's layer with its charges."""
    grid, stride = layers[start // block_rows], layers.shape[2]
    for cell in range(0, extent[0] * stride, _LANES):
        simd.store(grid, cell, 0.0)
    # Tiles of 8 x 8: the weights along x and along y, the latter transposed, and the cells.
    x_weights, y_weights, transposed, cells = 0, 64, 128, 192
    tiles = np.zeros(cells + _LANES, np.float32)
    for row in range(start, stop, _LANES):
        first_cells, u, v = _locate_rows(positions, row, frame, stride)
        simd.store(tiles, cells, first_cells)
        for k in range(_SPLINE_ORDER):
            simd.store(tiles, x_weights + k * _LANES, _evaluate_spline(k, u)[0])
            simd.store(tiles, y_weights + k * _LANES, _evaluate_spline(k, v)[0])
        simd.transpose_tile(tiles, y_weights, _LANES, tiles, transposed, _LANES)
        for lane in range(min(_LANES, stop - row)):
            cell, line = int(tiles[cells + lane]), simd.load(tiles, transposed + lane * _LANES)
            for k in range(_SPLINE_ORDER):
                charges = simd.load_scalar(tiles, x_weights + k * _LANES + lane) * line
                simd.store(grid, cell + k * stride, simd.load(grid, cell + k * stride) + charges)


@jit_kernel
def _add_gradients(
    positions: Array,
    frame: Array,
    n_rows: int,
    potential: Array,
    factors: Array,
    forces: Array,
    start: int,
    stop: int,
) -> None:
    """Add the factors times the potential's gradient, per cell, at each row to ``forces``."""
    stride = potential.shape[1]
    # Tiles of 8 x 8: the splines along x, their sums over the potential, and the cells.
    weights, slopes, values, derivatives, cells = 0, 64, 128, 192, 256
    tiles = np.zeros(cells + _LANES, np.float32)
    for row in range(start, stop, _LANES):
        first_cells, u, v = _locate_rows(positions, row, frame, stride)
        simd.store(tiles, cells, first_cells)
        for k in range(_SPLINE_ORDER):
            weight, slope = _evaluate_spline(k, u)
            simd.store(tiles, weights + k * _LANES, weight)
            simd.store(tiles, slopes + k * _LANES, slope)
        for lane in range(min(_LANES, n_rows - row)):
            cell, value = int(tiles[cells + lane]), simd.broadcast_scalar(0.0)
            derivative = value
            for k in range(_SPLINE_ORDER):
                line = simd.load(potential, cell + k * stride)
                value += simd.load_scalar(tiles, weights + k * _LANES + lane) * line
                derivative += simd.load_scalar(tiles, slopes + k * _LANES + lane) * line
            simd.store(tiles, values + lane * _LANES, value)
            simd.store(tiles, derivatives + lane * _LANES, derivative)
        simd.transpose_tile(tiles, values, _LANES, tiles, weights, _LANES)
        simd.transpose_tile(tiles, derivatives, _LANES, tiles, slopes, _LANES)
        force_x = force_y = simd.broadcast_scalar(0.0)
        for k in range(_SPLINE_ORDER):
            weight, slope = _evaluate_spline(k, v)
            force_x += simd.load(tiles, slopes + k * _LANES) * weight
            force_y += simd.load(tiles, weights + k * _LANES) * slope
        simd.add_pairs(forces, row, factors[0] * force_x, factors[1] * force_y)
