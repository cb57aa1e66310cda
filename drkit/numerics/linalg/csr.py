"""Construction of sparse matrices whose rows have equally many entries."""

import numpy as np
from scipy.sparse import csr_array

from drkit.numerics.types import Array, Sparse


def build_csr_rows(values: Array, indices: Array, column_count: int) -> Sparse:
    """Build a CSR array from the same number of entries in each row.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_entries)
        The entries, which the result may share.
    indices : ndarray of int, shape (n_rows, n_entries)
        The column of each entry.
    column_count : int
        The width of the result.

    Returns
    -------
    csr_array of shape (n_rows, column_count)
    """
    index_type = np.int32 if max(values.size, column_count) < 2**31 else np.int64
    pointers = np.arange(0, values.size + 1, values.shape[1], dtype=index_type)
    columns = indices.astype(index_type, copy=False).ravel()
    return csr_array((values.ravel(), columns, pointers), (len(values), column_count))
