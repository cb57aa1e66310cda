"""A permutation of the rows that stores neighbors close together, for cache locality.

It makes each pass over the edges of a large graph several times faster.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse.csgraph import reverse_cuthill_mckee

from drkit.numerics import (
    Array,
    KernelCall,
    KnnGraph,
    Sparse,
    invert_permutation,
    jit_kernel,
    run_kernels,
)
from drkit_plugins.neighbor_embedding.solvers.memory_layout import BLOCK_ROWS
from drkit_plugins.neighbor_embedding.solvers.symmetrization import build_csr

# The 2-D positions of this many rows take 240 kB, which fit a typical L2 cache in any order.
_MAX_UNPERMUTED_ROWS = 30_000
_ORDERING_NEIGHBORS = 10  # A heuristic: more edges improve the order, and take longer to sort.


@dataclass(frozen=True, eq=False)
class RowPermutation:
    """``values[order]`` permutes one value per row, and ``values[inverse]`` restores the order."""

    order: Array  #: the original row at each index

    @classmethod
    def from_graph(cls, graph: KnnGraph) -> Self:
        if len(graph.indices) <= _MAX_UNPERMUTED_ROWS:
            return cls(np.arange(len(graph.indices)))
        if graph.order is not None:
            return cls(graph.order)
        return cls(reverse_cuthill_mckee(graph.nearest(_ORDERING_NEIGHBORS).to_sparse()))

    @cached_property
    def inverse(self) -> Array:
        """The permuted index of each original row."""
        return invert_permutation(self.order)

    def restore_graph(self, graph: Sparse) -> Sparse:
        """Return the rows and the columns of a permuted square matrix to their original order."""
        indptr = np.append(0, np.cumsum(np.diff(graph.indptr).take(self.inverse), dtype=np.int64))
        restored = (indptr, np.empty(indptr[-1], np.int32), np.empty_like(graph.data))
        csr = (
            graph.indptr.astype(np.int64),
            graph.indices.astype(np.int32, copy=False),
            graph.data,
        )
        order = self.order.astype(np.int32, copy=False)
        run_kernels([KernelCall(_restore_rows, csr, order, restored)], len(order), BLOCK_ROWS)
        return build_csr(*restored)

    def permute_indices(self, indices: Array, start: int = 0, stop: int | None = None) -> Array:
        """Permute the rows and the values of a table of row indices, and return a block of it."""
        return self.inverse.take(indices.take(self.order[start:stop], axis=0))


@jit_kernel
def _restore_rows(
    csr: tuple[Array, ...], order: Array, restored: tuple[Array, ...], start: int, stop: int
) -> None:
    indptr, indices, data = csr
    offsets, restored_indices, restored_data = restored
    for row in range(start, stop):
        shift = offsets[order[row]] - indptr[row]
        for edge in range(indptr[row], indptr[row + 1]):
            restored_indices[edge + shift] = order[indices[edge]]
            restored_data[edge + shift] = data[edge]
