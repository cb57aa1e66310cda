"""Forces along weighted edges. Each row sums its own edges, so threads never share a write."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np

from drkit.numerics import Array, KernelCall, jit_inline, jit_kernel, run_kernels, simd
from drkit_plugins.neighbor_embedding.solvers.memory_layout import BLOCK_ROWS, Edges

#: A number, or a float64 array of shape () whose value may change between the runs of a call.
type Scalar = float | Array

#: Iterations between evaluations of the loss. A heuristic: each costs one more pass over the edges.
LOSS_PERIOD = 25

# Added to s in UMAP's attraction, whose derivative is otherwise infinite at 0. That contracts
# groups of a few rows into spurious clusters, which the umap-clusters/* benchmark cases count.
# Larger values merge more of them, and blur more detail.
_UMAP_SOFTENING = 0.03
# Row-major positions up to this width get a kernel of their own, whose loop over axes is unrolled.
_MAX_UNROLLED_WIDTH = 16
_PREFETCH_SLOTS = 512  # Saves 15% of the time on 70,000 rows, as do 256 and 1,024.
# Planes beyond a typical L2 cache of 1 MiB are prefetched for the edges this many slots ahead.
# That saves 45% of the time on 500,000 rows.
_MAX_CACHED_ROWS, _LOOKAHEAD_SLOTS = 2**17, 128
_LN2 = math.log(2)
# What a kernel writes: it adds forces, stores the loss of each edge slot, or adds that of each row.
_FORCES, _EDGE_LOSSES, _ROW_LOSSES = range(3)


class Potential(IntEnum):
    """The function f in the loss w f(s) of an edge with weight w and squared length s.

    The force on row i is w f'(s) (y_j - y_i), which is half of the negative gradient.
    """

    CAUCHY = 0  # f = log(1 + s)
    GAUSSIAN = 1  # f = s
    SATURATING = 2  # f = -1 / (a + s)
    UMAP = 3  # f = log(1 + a (s + 0.03)^b), with the power from ``simd.approximate_power``


@dataclass(frozen=True, eq=False)
class EdgeForces:
    """One term of a loss: a potential, summed over weighted edges."""

    edges: Edges
    potential: Potential
    a: float = 1.0
    b: float = 1.0

    def bind_forces(self, positions: Array, forces: Array, factor: Scalar) -> KernelCall:
        """Return the call that adds ``factor`` times the force on a block of rows to ``forces``."""
        return self._bind_kernel(positions, factor, _FORCES, forces)

    def bind_edge_losses(self, positions: Array, losses: Array) -> KernelCall:
        """Return the call that stores w f(s) for each edge slot of a block in ``losses``."""
        return self._bind_kernel(positions, 1, _EDGE_LOSSES, losses[None, None])

    def compute_loss(self, positions: Array) -> float:
        """Sum w f(s) over all edges."""
        losses = np.zeros((1, 1, positions.shape[1]), np.float32)
        run_kernels([self._bind_kernel(positions, 1, _ROW_LOSSES, losses)], losses.size, BLOCK_ROWS)
        return float(losses.sum())

    def _bind_kernel(
        self, positions: Array, factor: Scalar, mode: int, output: Array
    ) -> KernelCall:
        plane_count, _, width = positions.shape
        if width == 2:
            kernel = _build_planar_kernel(self.potential, plane_count)
        else:
            unrolled_width = width if width <= _MAX_UNROLLED_WIDTH else 0
            kernel = _build_row_major_kernel(self.potential, unrolled_width)
        edges = (self.edges.offsets, self.edges.targets, self.edges.weights)
        scalars = (float(self.a), float(self.b), np.asarray(factor, np.float64))
        return KernelCall(kernel, positions, *edges, *scalars, mode, output)


@jit_inline
def _evaluate_derivative(potential: int, s: simd.Float32x8, a: float, b: float) -> simd.Float32x8:
    if potential == Potential.CAUCHY.value:
        return 1.0 / (1.0 + s)
    if potential == Potential.GAUSSIAN.value:
        return simd.broadcast_scalar(1.0)
    if potential == Potential.SATURATING.value:
        return 1.0 / ((a + s) * (a + s))
    s += _UMAP_SOFTENING
    return b / (s + (1 / a) * simd.approximate_power(s, 1 - b))


@jit_inline
def _evaluate_potential(potential: int, s: simd.Float32x8, a: float, b: float) -> simd.Float32x8:
    if potential == Potential.GAUSSIAN.value:
        return s
    if potential == Potential.SATURATING.value:
        return -1.0 / (a + s)
    if potential == Potential.UMAP.value:
        s = a * simd.approximate_power(s + _UMAP_SOFTENING, b)
    return _LN2 * simd.log2(1.0 + s)


@jit_inline
def _store_loss(losses: Array, mode: int, row: int, slot: int, loss: simd.Float32x8) -> None:
    if mode == _EDGE_LOSSES:
        simd.store(losses, slot, loss)
    else:
        simd.store(losses, row, simd.load(losses, row) + loss)


def compile_variant[Function: Callable[..., Any]](function: Function, *constants: int) -> Function:
    """Compile a kernel that closes over ``constants``."""
    # The name selects the cache file, so processes that compile different variants never share one.
    function.__qualname__ = "_".join(map(str, (function.__name__, *constants)))
    return jit_kernel(function)


@cache
def _build_planar_kernel(potential: Potential, plane_count: int) -> Callable[..., None]:
    """Compile for up to three axes, with a row in each lane and the sums in registers."""
    potential_code, has_z = potential.value, plane_count > 1

    def add_planar_forces(
        positions: Array,
        offsets: Array,
        targets: Array,
        weights: Array,
        a: float,
        b: float,
        force_factor: Array,
        mode: int,
        output: Array,
        start: int,
        stop: int,
    ) -> None:
        row_count, factor = positions.shape[1], force_factor[()]
        is_large = row_count > _MAX_CACHED_ROWS
        last_lookahead_slot = len(targets) - _LOOKAHEAD_SLOTS if is_large else 0
        for row in range(start, stop, simd.VECTOR_WIDTH):
            x, y = simd.load_pairs(positions, row)
            force_x = force_y = force_z = dz = simd.broadcast_scalar(0.0)
            z = simd.load_pairs(positions, row_count + row)[0] if has_z else dz
            group = row // simd.VECTOR_WIDTH
            for slot in range(offsets[group], offsets[group + 1], simd.VECTOR_WIDTH):
                simd.prefetch_line(targets, slot + _PREFETCH_SLOTS)
                simd.prefetch_line(weights, slot + _PREFETCH_SLOTS)
                if slot < last_lookahead_slot:
                    for lane in range(simd.VECTOR_WIDTH):
                        target = simd.load_index(targets, slot + _LOOKAHEAD_SLOTS + lane)
                        simd.prefetch_line(positions, 2 * target)
                        if has_z:
                            simd.prefetch_line(positions, 2 * (row_count + target))
                to_x, to_y = simd.gather_pairs(positions, 0, targets, slot)
                dx, dy = to_x - x, to_y - y
                s = dx * dx + dy * dy
                if has_z:
                    dz = simd.gather_pairs(positions, row_count, targets, slot)[0] - z
                    s += dz * dz
                weight = simd.load(weights, slot)
                if mode != _FORCES:
                    loss = weight * _evaluate_potential(potential_code, s, a, b)
                    _store_loss(output, mode, row, slot, loss)
                    continue
                gradient = weight * _evaluate_derivative(potential_code, s, a, b)
                force_x += gradient * dx
                force_y += gradient * dy
                force_z += gradient * dz
            if mode == _FORCES:
                simd.add_pairs(output, row, factor * force_x, factor * force_y)
                if has_z:
                    simd.add_pairs(output, row_count + row, factor * force_z, 0.0)

    return compile_variant(add_planar_forces, potential_code, plane_count)


@cache
def _build_row_major_kernel(potential: Potential, unrolled_width: int) -> Callable[..., None]:
    """Compile with an axis in each lane. ``unrolled_width`` is the row's width, or 0 for any."""
    potential_code = potential.value

    def add_row_major_forces(
        positions: Array,
        offsets: Array,
        targets: Array,
        weights: Array,
        a: float,
        b: float,
        force_factor: Array,
        mode: int,
        output: Array,
        start: int,
        stop: int,
    ) -> None:
        width = unrolled_width if unrolled_width else positions.shape[2]
        slot_count, factor = 0, force_factor[()]
        for group in range(start // simd.VECTOR_WIDTH, stop // simd.VECTOR_WIDTH):
            slot_count = max(slot_count, offsets[group + 1] - offsets[group])
        gradients = np.empty(slot_count, np.float32)

        def find_target(slot: int) -> int:
            """Return the offset in ``positions`` of the row at which an edge ends."""
            offset: int = simd.load_index(targets, slot) * width
            return offset

        for row in range(start, stop, simd.VECTOR_WIDTH):
            first, last = offsets[row // simd.VECTOR_WIDTH], offsets[row // simd.VECTOR_WIDTH + 1]
            for slot in range(first, last, simd.VECTOR_WIDTH):
                s = simd.gather_squared_distances(positions, width, row, targets, slot)
                simd.store(gradients, slot - first, s)
            if mode != _FORCES:
                for slot in range(first, last, simd.VECTOR_WIDTH):
                    f = _evaluate_potential(
                        potential_code, simd.load(gradients, slot - first), a, b
                    )
                    _store_loss(output, mode, row, slot, simd.load(weights, slot) * f)
                continue
            for slot in range(first, last, simd.VECTOR_WIDTH):
                s = simd.load(gradients, slot - first)
                derivative = _evaluate_derivative(potential_code, s, a, b)
                simd.store(gradients, slot - first, factor * simd.load(weights, slot) * derivative)
            for axis in range(0, width, simd.VECTOR_WIDTH):
                # Two rows at a time, whose sums are independent, hide the latency of an addition.
                for lane in range(0, simd.VECTOR_WIDTH, 2):
                    own = (row + lane) * width + axis
                    y0, y1 = simd.load(positions, own), simd.load(positions, own + width)
                    force0, force1 = simd.load(output, own), simd.load(output, own + width)
                    for slot in range(first + lane, last, simd.VECTOR_WIDTH):
                        to0 = simd.load(positions, find_target(slot) + axis)
                        to1 = simd.load(positions, find_target(slot + 1) + axis)
                        # The next group's reads would miss the cache, which doubles the time.
                        ahead = min(slot + last - first, len(targets) - 2)
                        simd.prefetch_line(positions, find_target(ahead) + axis)
                        simd.prefetch_line(positions, find_target(ahead + 1) + axis)
                        force0 += simd.load_scalar(gradients, slot - first) * (to0 - y0)
                        force1 += simd.load_scalar(gradients, slot - first + 1) * (to1 - y1)
                    simd.store(output, own, force0)
                    simd.store(output, own + width, force1)

    return compile_variant(add_row_major_forces, potential_code, unrolled_width)
