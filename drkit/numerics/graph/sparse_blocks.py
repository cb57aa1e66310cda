"""SciPy's operations on sparse matrices, by blocks of rows on the thread pool."""

from collections.abc import Callable

from scipy import sparse

from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.types import Sparse

# Heuristics. A task outweighs the construction of its SciPy matrices, and the work arrays of a
# product, which have an entry for every column.
_MIN_BLOCK_ROWS, _MAX_BLOCK_COUNT = 1024, 32


def symmetrize_graph(directed: Sparse, combine: Callable[[Sparse, Sparse], Sparse]) -> Sparse:
    """Return ``combine(directed, directed.T)`` for an elementwise function."""
    transposed = directed.T.tocsr()

    def combine_block(start: int, stop: int) -> Sparse:
        block = directed[start:stop]
        block.sort_indices()  # SciPy merges sorted rows without a work array for all columns.
        return combine(block, transposed[start:stop])

    return _stack_blocks(combine_block, directed.shape[0])


def multiply_sparse(left: Sparse, right: Sparse) -> Sparse:
    """Return ``left @ right``."""
    return _stack_blocks(lambda start, stop: left[start:stop] @ right, left.shape[0])


def _stack_blocks(compute_block: Callable[[int, int], Sparse], row_count: int) -> Sparse:
    block_size = max(_MIN_BLOCK_ROWS, -(-row_count // _MAX_BLOCK_COUNT))
    blocks = run_blocks(compute_block, row_count, block_size)
    return blocks[0] if len(blocks) == 1 else sparse.vstack(blocks, format="csr")
