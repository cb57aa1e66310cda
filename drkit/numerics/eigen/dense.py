"""The largest eigenpairs of a dense symmetric matrix, through LAPACK."""

from contextlib import AbstractContextManager, nullcontext

import numpy as np
from scipy import linalg

from drkit.numerics.runtime.threads import limit_blas_to_one_thread
from drkit.numerics.types import Array

EPS = float(np.finfo(np.float64).eps)
#: The matrix order up to which a decomposition runs on one thread. Heuristic: it trades the speed
#: of large decompositions for results that do not depend on the thread count.
MAX_SERIAL_SIZE = 2048
#: The matrix order above which a decomposition uses BLAS threads, if no later iteration amplifies
#: the last bits of its result. The same heuristic, weighted toward speed.
MIN_THREADED_SIZE = 999


def limit_lapack_threads(
    size: int, max_serial_size: int = MAX_SERIAL_SIZE
) -> AbstractContextManager[None]:
    """Limit BLAS to one thread for the decomposition of a matrix of order ``size``, unless large.

    No bit then depends on the thread count, and NumPy's idle BLAS threads cannot stall SciPy's.
    """
    return limit_blas_to_one_thread() if size <= max_serial_size else nullcontext()


def compute_dense_eigenpairs(matrix: Array, k: int) -> tuple[Array, Array]:
    """Compute the largest eigenpairs of a dense symmetric matrix.

    Parameters
    ----------
    matrix : ndarray of shape (n, n)
    k : int
        The number of eigenpairs. At most ``n`` are returned.

    Returns
    -------
    values : ndarray of shape (k,)
        In descending order.
    vectors : ndarray of shape (k, n)
        Orthonormal rows, of arbitrary sign.
    """
    n = len(matrix)
    if n > 20 and 0 < k < n // 5:
        values, vectors = linalg.eigh(matrix.T, subset_by_index=(n - k, n - 1), check_finite=False)
        if len(values) == k:  # LAPACK can return too few from a cluster of equal eigenvalues.
            return values[::-1], np.ascontiguousarray(vectors.T[::-1])
    values, vectors = np.linalg.eigh(matrix)
    return values[::-1][:k], np.ascontiguousarray(vectors.T[::-1][:k])
