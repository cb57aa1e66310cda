"""PaCMAP's far pairs: each row with the next rows of a random cyclic order.

A row's partners are as random as independent samples, and in that order they are contiguous. So a
step gathers each row once, instead of once for each of its pairs.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from drkit.numerics import (
    Array,
    KernelCall,
    KernelSequence,
    Sparse,
    invert_permutation,
    jit_kernel,
    run_blocks,
    run_kernels,
    simd,
)
from drkit_plugins.neighbor_embedding.solvers.memory_layout import BLOCK_ROWS
from drkit_plugins.neighbor_embedding.solvers.pacmap_pairs import sample_other_rows
from drkit_plugins.neighbor_embedding.solvers.row_order import RowPermutation

# Bounds the rejection sampling. With half of the rows as neighbors, 2^-20 of the pairs stay near.
_MAX_RESAMPLING_ROUNDS = 20
_SEARCH_BLOCK_ROWS = 8192
_LANES = simd.VECTOR_WIDTH
_BATCH_SIZE = 4  # Partners in each pass over the axes, whose independent sums hide latency.
_NO_LOSSES = np.empty(0)


@dataclass(frozen=True, eq=False)
class FarPairs:
    """Row ``cycle[i]`` is paired with the ``pair_count`` next ones, apart from ``corrections``."""

    cycle: Array
    pair_count: int
    #: Symmetric counts: -1 for a pair of neighbors in the cycle, and 1 for its replacement.
    corrections: Sparse


def sample_far_pairs(
    neighbors: Array, pair_count: int, permutation: RowPermutation, rng: np.random.Generator
) -> FarPairs:
    """Sample partners that are not among a row's ``neighbors``, in the permuted order."""
    n = len(neighbors)
    cycle = rng.permutation(n)
    ranks = invert_permutation(cycle)

    def find_rejected_pairs(start: int, stop: int) -> Array:
        excluded = np.column_stack([np.arange(start, stop, dtype=np.int32), neighbors[start:stop]])
        shifts = (ranks.take(excluded) - ranks[start:stop, None] - 1) % n + 1
        rows, columns = np.nonzero(shifts <= pair_count)
        repeats = 1 + (pair_count - shifts[rows, columns]) // n  # A short cycle wraps around.
        return np.repeat([start + rows, excluded[rows, columns]], repeats, axis=1)

    rows, rejected = np.hstack(run_blocks(find_rejected_pairs, n, _SEARCH_BLOCK_ROWS))
    replacements, pending = rejected.copy(), np.arange(len(rows))
    for _ in range(_MAX_RESAMPLING_ROUNDS):
        replacements[pending] = sample_other_rows(rows[pending], pending.shape, n, rng)
        pending = pending[(neighbors[rows[pending]] == replacements[pending, None]).any(axis=1)]
        if not len(pending):
            break
    pairs = permutation.inverse[np.hstack([[rows, rejected], [rows, replacements]])]
    counts = np.tile(np.repeat(np.array([-1, 1], np.float32), len(rows)), 2)
    corrections = csr_array((counts, tuple(np.hstack([pairs, pairs[::-1]]))), (n, n))
    return FarPairs(permutation.inverse[cycle], pair_count, corrections)


class CyclicRepulsion:
    """The loss 1 / (2 + s) of each row of ``cycle`` with the ``pair_count`` next ones."""

    def __init__(self, cycle: Array, pair_count: int, n_axes: int) -> None:
        self.n_rows, self.arguments = len(cycle), (cycle, pair_count, n_axes)
        self.sequences: dict[tuple[int, int], KernelSequence] = {}

    def add_forces(self, positions: Array, forces: Array) -> None:
        """Add half of the negative gradient to ``forces``."""
        if (key := (id(positions), id(forces))) not in self.sequences:
            repel = KernelCall(_repel_partners, positions, *self.arguments, forces, _NO_LOSSES)
            self.sequences[key] = KernelSequence(([repel], self.n_rows, BLOCK_ROWS))
        self.sequences[key].run_stages()

    def compute_loss(self, positions: Array) -> float:
        losses = np.zeros(1 + self.n_rows // BLOCK_ROWS)
        sum_losses = KernelCall(_repel_partners, positions, *self.arguments, positions, losses)
        run_kernels([sum_losses], self.n_rows, BLOCK_ROWS)
        return float(losses.sum())


@jit_kernel
def _repel_partners(
    positions: Array,
    cycle: Array,
    pair_count: int,
    n_axes: int,
    forces: Array,
    losses: Array,
    start: int,
    stop: int,
) -> None:
    """Add the forces on ``cycle[start:stop]``, or if ``losses`` is given, store their sum there."""
    margin = -(-pair_count // _LANES) * _LANES  # On each side of the block.
    last = margin + stop - start
    length, axis_count = -(-last // _LANES) * _LANES + margin, n_axes + n_axes % 2
    axes, index = np.empty((axis_count, length), np.float32), (start - margin) % len(cycle)
    width, rows = positions.shape[2], np.empty(length, np.int64)
    for i in range(length):
        rows[i] = cycle[index] * width
        simd.prefetch_line(positions, rows[i])
        index = index + 1 if index + 1 < len(cycle) else 0
    flat_positions, flat_forces = positions.reshape(-1), forces.reshape(-1)
    for axis in range(axis_count):
        for i in range(length):
            axes[axis, i] = flat_positions[np.uint64(rows[i] + axis)]

    factors = np.empty((margin, length), np.float32)  # Of the pairs (i, i + 1 + shift).
    for i in range(0, last, _LANES):
        for shift in range(0, pair_count, _BATCH_SIZE):
            s0 = s1 = s2 = s3 = simd.broadcast_scalar(2.0)
            for axis in range(axis_count):  # A variable step would cost a division.
                own = axis * length + i
                x, other = simd.load(axes, own), own + 1 + shift
                d0, d1 = x - simd.load(axes, other), x - simd.load(axes, other + 1)
                d2, d3 = x - simd.load(axes, other + 2), x - simd.load(axes, other + 3)
                s0, s1, s2, s3 = s0 + d0 * d0, s1 + d1 * d1, s2 + d2 * d2, s3 + d3 * d3
            simd.store(factors, shift * length + i, 1.0 / (s0 * s0))
            simd.store(factors, (shift + 1) * length + i, 1.0 / (s1 * s1))
            simd.store(factors, (shift + 2) * length + i, 1.0 / (s2 * s2))
            simd.store(factors, (shift + 3) * length + i, 1.0 / (s3 * s3))
    if losses.size:
        loss = 0.0
        for shift in range(pair_count):
            for factor in factors[shift, margin:last]:
                loss += np.sqrt(factor)
        losses[start // BLOCK_ROWS] = loss
        return

    sums = np.empty((axis_count, length), np.float32)
    for i in range(margin, last, _LANES):
        for lane in range(_LANES):
            simd.prefetch_line(forces, rows[i + lane])
        for axis in range(0, axis_count, 2):
            own = axis * length + i
            x, y = simd.load(axes, own), simd.load(axes, own + length)
            x0 = x1 = y0 = y1 = simd.broadcast_scalar(0.0)
            for shift in range(1, pair_count + 1):
                forward = simd.load(factors, (shift - 1) * length + i)
                backward = simd.load(factors, (shift - 1) * length + i - shift)
                x0 += forward * (x - simd.load(axes, own + shift))
                x1 += backward * (x - simd.load(axes, own - shift))
                y0 += forward * (y - simd.load(axes, own + length + shift))
                y1 += backward * (y - simd.load(axes, own + length - shift))
            simd.store(sums, own, x0 + x1)
            simd.store(sums, own + length, y0 + y1)
    for axis in range(n_axes):
        for i in range(np.uint64(margin), np.uint64(last)):
            flat_forces[np.uint64(rows[i] + axis)] += sums[axis, i]
