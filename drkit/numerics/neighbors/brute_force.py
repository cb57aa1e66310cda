"""The backends that compute or read every distance: for sparse rows, and precomputed distances."""

import numpy as np

from drkit.numerics.distances.sparse import SparseRows
from drkit.numerics.neighbors.intrinsics import insert_sorted
from drkit.numerics.neighbors.packing import allocate_queues
from drkit.numerics.neighbors.reranking import BatchCallback, make_read_only_view
from drkit.numerics.runtime.jit import jit_kernel
from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.types import Array, Matrix, to_dense

# Distances per task: 4 MB in float64. A heuristic that trades cache misses against dispatches.
_BLOCK_ENTRIES = 2**19


class PrecomputedBackend:
    is_exact = True

    def process_queries(self, queries: Matrix, k: int, store_batch: BatchCallback) -> None:
        def process_batch(start: int, stop: int) -> None:
            store_batch(np.arange(start, stop), *select_smallest(to_dense(queries[start:stop]), k))

        run_blocks(process_batch, queries.shape[0], _BLOCK_ENTRIES // queries.shape[1])


class SparseBackend:
    is_exact = True

    def __init__(self, rows: Matrix, metric: str) -> None:
        self.rows, self.targets = rows, SparseRows(rows, metric)
        self.targets.build_column_index()

    def process_queries(self, queries: Matrix, k: int, store_batch: BatchCallback) -> None:
        targets = self.targets
        sources = targets if queries is self.rows else SparseRows(queries, targets.metric)

        def process_batch(start: int, stop: int) -> None:
            batch = np.arange(start, stop)
            _, ids = select_smallest(sources.compute_pairwise_reduced(targets, batch), k)
            distances = sources.compute_paired_distances(targets, np.repeat(batch, k), ids.ravel())
            store_batch(batch, distances.reshape(ids.shape), ids)

        run_blocks(process_batch, queries.shape[0], max(8, _BLOCK_ENTRIES // targets.shape[0]))


def select_smallest(matrix: Array, k: int) -> tuple[Array, Array]:
    """Return the k smallest values of each row and their columns, sorted, with ties by column."""
    values, columns = allocate_queues(len(matrix), k, matrix.dtype)
    _insert_smallest(make_read_only_view(matrix), k - 1, values, columns)
    return values[:, :k], columns[:, :k]


@jit_kernel
def _insert_smallest(matrix: Array, last: int, values: Array, columns: Array) -> None:
    for i in range(len(matrix)):
        bound = values[i, last]
        for j in range(matrix.shape[1]):
            if matrix[i, j] < bound or j <= last:
                insert_sorted(values, columns, i, matrix[i, j], j)
                bound = values[i, last]
