"""UMAP's repulsion from negative samples, which the eight rows of a group share.

A shared sample is a broadcast load, where a sample for each row would be a gather.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from drkit.numerics import (
    Array,
    KernelCall,
    KernelSequence,
    jit_inline,
    jit_kernel,
    run_kernels,
    simd,
)
from drkit_plugins.neighbor_embedding.solvers.edge_forces import Scalar, compile_variant
from drkit_plugins.neighbor_embedding.solvers.memory_layout import BLOCK_ROWS, allocate_aligned

_MAX_POOL_ROWS = 16384  # Bounds the copy of each epoch, which every thread reads.
_POOL_BLOCK_ROWS = 1024
_EPSILON = 1e-3  # Added to s, as in umap-learn.
# umap-learn clips each coordinate of a pair's force at 2, which is a norm of up to 2.8 in a plane.
_MAX_REPULSION = 3.0
_BATCH_SIZE = 4  # Samples in each pass over the axes, whose independent sums hide latency.
_LN2 = math.log(2)


class NegativeSampling:
    """The loss w_i log(1 + 1 / (a s^b)) of each row i, averaged over randomly sampled rows.

    Group g takes ``sample_count`` consecutive rows of ``pool``, cyclically from g * sample_count.
    """

    def __init__(
        self,
        row_weights: Array,
        n_rows: int,
        n_axes: int,
        curve: tuple[float, float],
        sample_count: int,
        width: int,
    ) -> None:
        """``sample_count`` is a multiple of four, and ``width`` the last axis of the positions."""
        self.row_weights, self.n_rows = row_weights.astype(np.float32), n_rows
        group_count = min(len(row_weights) // simd.VECTOR_WIDTH, _MAX_POOL_ROWS // sample_count)
        self.pool = allocate_aligned((sample_count * group_count, width))
        self.kernel = _build_kernel(width == 2)
        self.arguments = (n_axes, self.pool, sample_count, self.row_weights, *curve)
        self.seed = np.zeros((), np.uint64)
        self.draws: dict[int, KernelSequence] = {}

    def draw_samples(self, positions: Array, seed: int) -> None:
        """Fill ``pool`` with random rows, for a random ``seed`` of 63 bits."""
        if id(positions) not in self.draws:
            copy = KernelCall(_copy_random_rows, positions, self.n_rows, self.seed, self.pool)
            self.draws[id(positions)] = KernelSequence(([copy], len(self.pool), _POOL_BLOCK_ROWS))
        self.seed[()] = seed
        self.draws[id(positions)].run_stages()

    def bind_forces(self, positions: Array, forces: Array, factor: Scalar) -> KernelCall:
        """Return the call that adds ``factor`` times the force on a block of rows to ``forces``."""
        return KernelCall(
            self.kernel, positions, *self.arguments, np.asarray(factor, float), False, forces
        )

    def compute_loss(self, positions: Array) -> float:
        """Sum the loss over all rows."""
        losses = np.zeros((1, 1, positions.shape[1]), np.float32)
        add_losses = KernelCall(self.kernel, positions, *self.arguments, np.ones(()), True, losses)
        run_kernels([add_losses], losses.size, BLOCK_ROWS)
        return _LN2 * float(losses.sum())


@jit_kernel
def _copy_random_rows(
    positions: Array, n_rows: int, seed: Array, pool: Array, start: int, stop: int
) -> None:
    """Select each row by hashing its index in ``pool``, as in SplitMix64 (Steele et al. 2014)."""
    for index in range(start, stop):
        bits = seed[()] + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
        bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
        bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
        row = ((bits >> np.uint64(32)) * np.uint64(n_rows)) >> np.uint64(32)
        if pool.shape[1] == 2:
            pool[index, 0], pool[index, 1] = positions[0, row, 0], positions[0, row, 1]
            continue
        for axis in range(0, pool.shape[1], simd.VECTOR_WIDTH):
            vector = simd.load(positions, np.int64(row) * pool.shape[1] + axis)
            simd.store(pool, index * pool.shape[1] + axis, vector)


@jit_inline
def _evaluate_repulsion(s: simd.Float32x8, a: float, b: float) -> simd.Float32x8:
    """Return -f'(s), clipped so that the norm of the force is at most ``_MAX_REPULSION``."""
    denominator = s + a * simd.approximate_power(s, 1 + b)
    return b / simd.maximum(denominator, b / _MAX_REPULSION * simd.approximate_power(s, 0.5))


@cache
def _build_kernel(is_planar: bool) -> Callable[..., None]:
    """Compile for a single plane or for row-major positions, with a row in each lane.

    The kernel adds forces to ``output``, or with ``loss_only`` the loss of each row in bits.
    """

    def add_repulsion(
        positions: Array,
        n_axes: int,
        pool: Array,
        sample_count: int,
        row_weights: Array,
        a: float,
        b: float,
        factor: Array,
        loss_only: bool,
        output: Array,
        start: int,
        stop: int,
    ) -> None:
        lanes = simd.VECTOR_WIDTH
        width, axis_count = (2, 2) if is_planar else (positions.shape[2], n_axes)
        # A group's coordinates and forces, with a vector for each axis.
        own, sums = np.empty((width, lanes), np.float32), np.zeros((width, lanes), np.float32)
        tile = np.empty((lanes, lanes), np.float32)
        first = start // lanes * sample_count % len(pool)
        for row in range(start, stop, lanes):
            if is_planar:
                x, y = simd.load_pairs(positions, row)
                simd.store(own, 0, x)
                simd.store(own, lanes, y)
            else:
                for axis in range(0, width, lanes):
                    offset = row * width + axis
                    simd.transpose_tile(positions, offset, width, own, axis * lanes, lanes)
            for axis in range(axis_count):
                simd.store(sums, axis * lanes, 0.0)
            weight = simd.load(row_weights, row) * (factor[()] / sample_count)
            for sample in range(first * width, (first + sample_count) * width, _BATCH_SIZE * width):
                s0 = s1 = s2 = s3 = simd.broadcast_scalar(_EPSILON)
                for axis in range(axis_count):
                    x = simd.load(own, axis * lanes)
                    d0, d1, d2, d3 = _subtract_samples(x, pool, sample + axis, width)
                    s0, s1, s2, s3 = s0 + d0 * d0, s1 + d1 * d1, s2 + d2 * d2, s3 + d3 * d3
                if loss_only:
                    for s in s0, s1, s2, s3:
                        f = simd.log2(1.0 + simd.approximate_power(s, -b) * (1 / a))
                        simd.store(output, row, simd.load(output, row) + weight * f)
                    continue
                g0, g1 = _evaluate_repulsion(s0, a, b), _evaluate_repulsion(s1, a, b)
                g2, g3 = _evaluate_repulsion(s2, a, b), _evaluate_repulsion(s3, a, b)
                for axis in range(axis_count):
                    x = simd.load(own, axis * lanes)
                    d0, d1, d2, d3 = _subtract_samples(x, pool, sample + axis, width)
                    total = simd.load(sums, axis * lanes) + weight * (
                        g0 * d0 + g1 * d1 + g2 * d2 + g3 * d3
                    )
                    simd.store(sums, axis * lanes, total)
            first = first + sample_count if first + sample_count < len(pool) else 0
            if loss_only:
                continue
            if is_planar:
                simd.add_pairs(output, row, simd.load(sums, 0), simd.load(sums, lanes))
                continue
            for axis in range(0, width, lanes):
                simd.transpose_tile(sums, axis * lanes, lanes, tile, 0, lanes)
                for lane in range(lanes):
                    offset = (row + lane) * width + axis
                    total = simd.load(output, offset) + simd.load(tile, lane * lanes)
                    simd.store(output, offset, total)

    return compile_variant(add_repulsion, is_planar)


@jit_inline
def _subtract_samples(
    x: simd.Float32x8, pool: Array, offset: int, width: int
) -> tuple[simd.Float32x8, ...]:
    """Subtract from ``x`` one coordinate of each of four consecutive rows of ``pool``."""
    return (
        x - simd.load_scalar(pool, offset),
        x - simd.load_scalar(pool, offset + width),
        x - simd.load_scalar(pool, offset + 2 * width),
        x - simd.load_scalar(pool, offset + 3 * width),
    )
