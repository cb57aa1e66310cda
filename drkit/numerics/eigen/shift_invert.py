"""Shift-invert preconditioners from a sparse LU factorization, and an estimate of its cost.

On a Swiss roll of 8,000 rows, Davidson iteration with them takes 0.3 to 0.5 times as long as
``eigsh`` in shift-invert mode on the matrix of LLE, and 0.4 to 0.6 times on that of LTSA (2 and 10
eigenpairs, CPU time, one thread; benchmark cases ``eigen/swiss-roll-*``).
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, connected_components
from scipy.sparse.linalg import SuperLU, splu

from drkit.numerics.eigen.davidson import Operator
from drkit.numerics.types import Array, Sparse

#: The separator size, in rows, at which a factorization takes a minute or more. Its time grows as
#: the cube of `estimate_separator_size`.
SLOW_SEPARATOR_SIZE = 7000


def factorize_shifted(M: Sparse, norm: float) -> Operator:
    """Factorize ``M + shift * I``, with a shift just above round-off.

    Parameters
    ----------
    M : sparse array of shape (n, n)
        A positive semidefinite matrix.
    norm : float
        The magnitude of the largest eigenvalue of ``M``. The shift is ``1e-13 * norm``.

    Returns
    -------
    callable
        Takes right-hand sides as rows, of shape (n_vectors, n), and returns the solutions as rows.
    """
    lu = _factorize_lu(M, 1e-13 * norm, pivot_threshold=0)  # A definite matrix needs no pivoting.
    return lambda rows: lu.solve(rows.T).T


def build_gram_inverse(R: Sparse, norm: float, null_basis: Array) -> Operator:
    """Build an approximate inverse of ``R.T @ R`` from the square ``R``, which has less fill-in.

    It applies to vectors orthogonal to the rows of ``null_basis``, which are null vectors of ``R``.
    """
    lu = _factorize_lu(R, 1e-8 * np.sqrt(norm), pivot_threshold=1e-4)
    # R has as many left null vectors, which the second solve would amplify.
    left_null = np.linalg.qr(lu.solve(null_basis.T, "T"))[0]

    def apply_inverse(rows: Array) -> Array:
        intermediate = lu.solve(rows.T, "T")
        return np.asarray(lu.solve(intermediate - left_null @ (left_null.T @ intermediate)).T)

    return apply_inverse


def _factorize_lu(M: Sparse, shift: float, pivot_threshold: float) -> SuperLU:
    """Factorize with diagonal pivots, which keep the symmetric ordering that limits fill-in."""
    shifted = sparse.csc_array(M + shift * sparse.eye_array(M.shape[0]))
    return splu(shifted, "MMD_AT_PLUS_A", pivot_threshold, options={"SymmetricMode": True})


def estimate_separator_size(M: Sparse) -> int:
    """Estimate the order of the dense block that a factorization of ``M`` creates.

    Each level of a breadth-first search is a vertex separator, and elimination fills in a separator
    completely. Its size is about ``sqrt(n)`` on a 2-D manifold, but a fixed fraction of ``n`` on
    data of high intrinsic dimension.

    Parameters
    ----------
    M : csr_array of shape (n, n)
        A matrix with a symmetric sparsity pattern.

    Returns
    -------
    int
        The number of rows in the largest level of the largest connected component.
    """
    n = M.shape[0]
    order = breadth_first_order(M, 0, return_predecessors=False)
    if 2 * len(order) <= n:  # Row 0 may lie outside the largest component.
        labels = connected_components(M, connection="strong")[1]
        source = np.argmax(labels == np.bincount(labels).argmax())
        order = breadth_first_order(M, source, return_predecessors=False)
    order, predecessors = breadth_first_order(M, order[-1])
    # Children are appended in turn, so a level ends with those of the previous level's last row.
    child_ends = 1 + np.cumsum(np.bincount(predecessors[order[1:]], minlength=n)[order])
    level_ends = [0, 1]
    while level_ends[-1] < len(order):
        level_ends.append(child_ends[level_ends[-1] - 1])
    return int(np.diff(level_ends).max())
