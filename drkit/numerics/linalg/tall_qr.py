"""An orthonormal basis of a tall matrix on the thread pool, by TSQR (Demmel et al. 2012)."""

import numpy as np

from drkit.numerics.runtime.threads import limit_blas_to_one_thread, run_blocks
from drkit.numerics.types import Array

# Rows per task and column. Heuristic: the serial step costs the inverse of this, as a fraction.
_BLOCK_ROWS_PER_COLUMN = 12


def orthonormalize_columns(A: Array) -> None:
    """Overwrite ``A`` with the Q of its QR factorization. It has no fewer rows than columns."""
    n, width = A.shape
    block_size = _BLOCK_ROWS_PER_COLUMN * width
    factors = run_blocks(lambda start, stop: np.linalg.qr(A[start:stop]), n, block_size)
    with limit_blas_to_one_thread():
        rotations = np.linalg.qr(np.vstack([factor.R for factor in factors])).Q

    def rotate_block(start: int, stop: int) -> None:
        index = start // block_size
        A[start:stop] = factors[index].Q @ rotations[index * width : (index + 1) * width]

    run_blocks(rotate_block, n, block_size)
