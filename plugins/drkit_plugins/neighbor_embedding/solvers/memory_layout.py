"""The memory layout of the SIMD kernels.

Rows form groups of eight with similar edge counts, and are padded to a multiple of eight. The
*positions* of an embedding are float32 in one of two formats, padded with axes of zeros, which no
force changes:

- Planar, of shape (n_planes, n_padded, 2). One load fetches both axes of a plane. It holds
  at most three axes.
- Row-major, of shape (1, n_padded, a multiple of 8). One load fetches eight axes of a row.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from drkit.numerics import (
    Array,
    KernelCall,
    Sparse,
    invert_permutation,
    jit_kernel,
    run_kernels,
    simd,
)

_SORT_WINDOW_ROWS = 512  # A heuristic: a larger window needs less padding, and loses locality.
#: Rows in a block of ``run_kernels``. Their edges take microseconds, far longer than its claim.
BLOCK_ROWS = 256
_CACHE_LINE_BYTES = 64


@dataclass(frozen=True, eq=False)
class Edges:
    """Weighted edges in sliced ELLPACK format: each group's rows are interleaved and padded."""

    offsets: Array  #: int64: the first slot of each group of eight rows
    targets: Array  #: int32
    weights: Array  #: float32; 0 for padding
    row_sums: Array  #: float32: the total weight of each row


@dataclass(frozen=True, eq=False)
class MemoryLayout:
    """Converts scores and graphs between the order of the graph's rows and the kernels' format."""

    order: Array  #: the graph's row at each index

    @classmethod
    def from_graph(cls, graph: Sparse) -> Self:
        """Sort the rows by degree within windows, which preserves their locality."""
        order = np.empty(graph.shape[0], np.int32)
        sort_window = KernelCall(_sort_by_degree, graph.indptr.astype(np.int64, copy=False), order)
        run_kernels([sort_window], len(order), _SORT_WINDOW_ROWS)
        return cls(order)

    @cached_property
    def inverse(self) -> Array:
        """The index of each row of the graph."""
        return invert_permutation(self.order)

    @property
    def n_rows(self) -> int:
        return len(self.order)

    @property
    def n_padded(self) -> int:
        return math.ceil(self.n_rows / simd.VECTOR_WIDTH) * simd.VECTOR_WIDTH

    def pack_rows(self, values: Array) -> Array:
        """Reorder ``values`` along its first axis, and pad it with zeros."""
        padded = np.zeros((self.n_padded, *values.shape[1:]), values.dtype)
        padded[: self.n_rows] = values.take(self.order, axis=0)
        return padded

    def pack_scores(self, scores: Array, row_major: bool = False) -> Array:
        """Convert scores of shape (n_rows, n_components) to positions.

        One or two components are always planar.
        """
        axis_count, width = scores.shape[1], 2
        if row_major and axis_count > width:
            width = math.ceil(axis_count / simd.VECTOR_WIDTH) * simd.VECTOR_WIDTH
        rows = self.pack_rows(np.pad(scores.astype(np.float32), ((0, 0), (0, -axis_count % width))))
        positions = allocate_aligned((rows.shape[1] // width, self.n_padded, width))
        positions[...] = rows.reshape(self.n_padded, -1, width).transpose(1, 0, 2)
        return positions

    def unpack_scores(self, positions: Array, n_components: int) -> Array:
        """Convert positions to scores of shape (n_rows, n_components)."""
        rows = positions[:, : self.n_rows].transpose(1, 0, 2).reshape(self.n_rows, -1)
        return np.ascontiguousarray(rows.take(self.inverse, axis=0)[:, :n_components])

    def pack_edges(self, graph: Sparse) -> Edges:
        degrees = self.pack_rows(np.diff(graph.indptr)).reshape(-1, simd.VECTOR_WIDTH)
        # A reduction along the short axis would be several times slower.
        max_degrees = np.ascontiguousarray(degrees.T).max(axis=0)
        offsets = np.append(0, np.cumsum(max_degrees, dtype=np.int64) * simd.VECTOR_WIDTH)
        targets, weights = np.empty(offsets[-1], np.int32), np.empty(offsets[-1], np.float32)
        packed = (offsets, targets, weights, np.empty(self.n_padded, np.float32))
        csr = (
            graph.indptr.astype(np.int64, copy=False),
            graph.indices.astype(np.int32, copy=False),
            graph.data.astype(np.float32, copy=False),
        )
        pack_block = KernelCall(_interleave_edges, csr, self.order, self.inverse, packed)
        run_kernels([pack_block], self.n_padded, BLOCK_ROWS)
        return Edges(*packed)


def allocate_aligned(shape: tuple[int, ...], allocate: Callable[..., Array] = np.zeros) -> Array:
    """Allocate float32 values at the start of a cache line, so that no vector spans two lines."""
    byte_count = 4 * math.prod(shape)
    buffer = allocate(byte_count + _CACHE_LINE_BYTES, np.uint8)
    start = -buffer.ctypes.data % _CACHE_LINE_BYTES
    return buffer[start : start + byte_count].view(np.float32).reshape(shape)


@jit_kernel
def _sort_by_degree(indptr: Array, order: Array, start: int, stop: int) -> None:
    """Sort one window by descending degree, with a stable counting sort."""
    max_degree = 0
    for row in range(start, stop):
        max_degree = max(max_degree, indptr[row + 1] - indptr[row])
    ends = np.zeros(max_degree + 2, np.int64)
    for row in range(start, stop):
        ends[indptr[row + 1] - indptr[row]] += 1
    for degree in range(max_degree, -1, -1):
        ends[degree] += ends[degree + 1]
    for row in range(stop - 1, start - 1, -1):
        ends[indptr[row + 1] - indptr[row]] -= 1
        order[start + ends[indptr[row + 1] - indptr[row]]] = row


@jit_kernel
def _interleave_edges(
    csr: tuple[Array, ...],
    order: Array,
    inverse: Array,
    packed: tuple[Array, ...],
    start: int,
    stop: int,
) -> None:
    indptr, indices, data = csr
    offsets, targets, weights, row_sums = packed
    for index in range(start, stop):
        group, total = index // simd.VECTOR_WIDTH, 0.0
        slot = offsets[group] + index % simd.VECTOR_WIDTH
        if index < len(order):
            for edge in range(indptr[order[index]], indptr[order[index] + 1]):
                targets[slot], weights[slot] = inverse[indices[edge]], data[edge]
                total += data[edge]
                slot += simd.VECTOR_WIDTH
        for padding in range(slot, offsets[group + 1], simd.VECTOR_WIDTH):
            targets[padding], weights[padding] = 0, 0
        row_sums[index] = total
