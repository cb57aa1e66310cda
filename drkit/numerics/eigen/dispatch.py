"""A few eigenpairs from either end of a symmetric spectrum, by the solver that suits the matrix.

Results are deterministic, have fixed signs, and contain every copy of a repeated eigenvalue. BLAS
is limited to one thread: on a few thin vectors its threads mostly wait for each other, and on a
loaded machine they wait long. Each solver's module states how it compares with ``eigsh``.
"""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy import sparse

from drkit.errors import Message, Parameter
from drkit.numerics.eigen import dense, shift_invert
from drkit.numerics.eigen.davidson import Tolerance, run_davidson
from drkit.numerics.linalg.matmul import multiply_thin
from drkit.numerics.linalg.orientation import compute_axis_signs
from drkit.numerics.runtime.memory import require_memory
from drkit.numerics.runtime.threads import limit_blas_to_one_thread, run_blocks
from drkit.numerics.types import Array, Sparse, is_sparse, to_dense

type _SolverName = Literal["dense", "iterative", "factored"]

# Matrix orders up to which LAPACK is the first choice, and the fallback of a stalled iteration.
# Heuristics: they bound its cubic cost to milliseconds and to seconds.
_MAX_DENSE_SIZE, _MAX_FALLBACK_SIZE = 300, 4000
# LAPACK is also faster up to this many rows per block vector, and up to fewer for a Laplacian.
# Measured on 1,000 to 4,000 rows of neighbor graphs and kernels.
_DENSE_ROWS_PER_VECTOR, _LAPLACIAN_ROWS_PER_VECTOR = 20, 10
# Block vectors beyond k. Heuristic: they widen the gap that sets the convergence rate.
_EXTRA_VECTORS = 2
# Davidson iterations: at most; at least, for the polynomial to be tried before a factorization; and
# at most with the inverse of a square factor. Heuristics: they bound the time lost to a failure.
_MAX_ITER, _MIN_POLYNOMIAL_ITER, _MAX_FACTOR_ITER = 500, 15, 40
# Sparse products per Davidson iteration. Heuristic: a high degree suits small eigenvalues, and
# wastes products on large ones.
_POLYNOMIAL_DEGREE = 24
# Sparse products up to which subspace iteration is used. Heuristic: where it would need more, the
# gaps are so small that the larger search space of Davidson iteration pays off.
_MAX_SUBSPACE_PRODUCTS = 1500
# Measured: the iterations on one vector and one stored entry that take as long as one unit of
# separator_size ** 3 in a factorization.
_ITERATIONS_PER_FACTORIZATION = 0.03
# A Laplacian needs a few products per level of a breadth-first search. Up to this many rows per
# separator row, it gets this many iterations. Measured on Swiss rolls: they beat a factorization.
_MAX_LAPLACIAN_DEPTH, _MIN_LAPLACIAN_ITER = 70, 30
# Rows in the largest separator that is factorized. Heuristic: that takes 3.5 GB, and minutes.
_MAX_SEPARATOR_SIZE = 12_000
# Rows per task. Heuristic: it trades task overhead against load balance.
_BLOCK_ROWS = 2048


@dataclass(frozen=True, eq=False, repr=False)
class Eigenpairs:
    """Eigenpairs from one end of a spectrum.

    Attributes
    ----------
    values : ndarray of shape (k,)
        From the requested end inward.
    vectors : ndarray of shape (n, k)
        One float64 column for each value.
    converged : bool
        Whether every pair met the solver's tolerance.
    solver : {"dense", "iterative", "factored"}
        LAPACK, iteration on products alone, or iteration with a sparse factorization.
    """

    values: Array
    vectors: Array
    converged: bool
    solver: _SolverName


def compute_top_eigenpairs(A: Any, k: int) -> Eigenpairs:
    """Compute the algebraically largest eigenpairs of a symmetric matrix.

    Parameters
    ----------
    A : ndarray, sparse array or LinearOperator of shape (n, n)
        It is multiplied by blocks of columns in its own dtype, so an operator should define
        ``matmat``. A large float32 matrix is solved to float32 accuracy.
    k : int
        The number of eigenpairs.

    Returns
    -------
    Eigenpairs
        Descending values, with orthonormal vectors.
    """
    n = A.shape[0]
    if not _prefers_dense(n, k):
        dtype = np.result_type(A.dtype, np.float32)
        tolerance = Tolerance(1e-8, 30 * float(np.finfo(dtype).eps))

        def apply_negated(rows: Array) -> Array:
            columns = rows.T.astype(dtype, order="C")
            return -(multiply_thin(A, columns) if isinstance(A, np.ndarray) else A @ columns).T

        with limit_blas_to_one_thread():
            rows = _draw_initial_rows(k, n)
            values, rows, converged = run_davidson(apply_negated, rows, k, tolerance, _MAX_ITER)
        if converged or n > _MAX_FALLBACK_SIZE:
            return _orient_eigenpairs(-values[:k], rows[:k].T, converged, "iterative")
    _require_dense_memory(n, k)
    if not (isinstance(A, np.ndarray) or is_sparse(A)):
        A = A @ np.eye(n, dtype=A.dtype)
    return _orient_eigenpairs(*_solve_dense(np.asarray(to_dense(A), np.float64), k), True, "dense")


def compute_bottom_eigenpairs(
    M: Sparse,
    k: int,
    mass: Array | None = None,
    null_space: Array | None = None,
    factor: Sparse | None = None,
) -> Eigenpairs:
    """Compute the smallest eigenpairs of ``M v = t diag(mass) v``.

    Parameters
    ----------
    M : sparse array of shape (n, n)
        A positive semidefinite matrix.
    k : int
        The number of eigenpairs, at most ``n - p``.
    mass : ndarray of shape (n,), optional
        Positive weights; all ones by default.
    null_space : ndarray of shape (n,) or (n, p), optional
        Linearly independent null vectors of ``M``, to exclude from the result.
    factor : sparse array of shape (n, n), optional
        An ``R`` with ``M = R.T @ R`` and no zero on its diagonal. It factorizes faster than ``M``.

    Returns
    -------
    Eigenpairs
        Ascending values. In the inner product of ``mass``, the vectors are orthonormal and
        orthogonal to ``null_space``.
    """
    n = M.shape[0]
    scale = np.ones(n) if mass is None else np.sqrt(mass, dtype=np.float64)
    M, norm = _scale_symmetrically(sparse.csr_array(M), scale)
    null_space = np.empty((n, 0)) if null_space is None else np.reshape(null_space, (n, -1))
    null_basis = np.ascontiguousarray(np.linalg.qr(null_space * scale[:, None])[0].T)
    rows_per_vector = _LAPLACIAN_ROWS_PER_VECTOR if _is_laplacian(M) else _DENSE_ROWS_PER_VECTOR
    if not _prefers_dense(n - len(null_basis), k, rows_per_vector):
        R = None if factor is None else factor / scale
        with limit_blas_to_one_thread():
            values, rows, converged, solver = _solve_sparse(M, R, k, norm, null_basis)
        if converged or n > _MAX_FALLBACK_SIZE:
            vectors = rows[:k].T / scale[:, None]
            return _orient_eigenpairs(np.maximum(values[:k], 0), vectors, converged, solver)
    _require_dense_memory(n, k)
    # Shifting the null vectors above the spectrum excludes them.
    values, vectors = _solve_dense(-M.toarray() - (2 * norm * null_basis.T) @ null_basis, k)
    return _orient_eigenpairs(np.maximum(-values, 0), vectors / scale[:, None], True, "dense")


def _scale_symmetrically(M: Sparse, scale: Array) -> tuple[Sparse, float]:
    """Return ``M / outer(scale, scale)`` in float64, and Gershgorin's bound on its eigenvalues."""
    data = np.empty(M.nnz)

    def scale_rows(start: int, stop: int) -> float:
        entries, counts = slice(*M.indptr[[start, stop]]), np.diff(M.indptr[start : stop + 1])
        divisors = np.repeat(scale[start:stop], counts) * scale.take(M.indices[entries])
        magnitudes = np.abs(np.divide(M.data[entries], divisors, out=data[entries]))
        row_starts = M.indptr[start:stop][counts > 0] - entries.start
        return float(np.add.reduceat(magnitudes, row_starts).max(initial=0))

    norm = max(run_blocks(scale_rows, M.shape[0], _BLOCK_ROWS)) or 1.0
    return sparse.csr_array((data, M.indices.copy(), M.indptr.copy()), M.shape), norm


def _solve_sparse(
    M: Sparse, R: Sparse | None, k: int, norm: float, null_basis: Array
) -> tuple[Array, Array, bool, _SolverName]:
    """Iterate on products alone while that is expected to beat a factorization; then factorize.

    A factorization costs the cube of the separator size, and iteration ``sqrt(norm / eigenvalue)``.
    Return at least k values, their vectors as rows, the convergence flag and the solver's name.
    """
    tolerance, width = Tolerance(1e-6, 30 * dense.EPS, norm), k + _EXTRA_VECTORS
    iterate = partial(run_davidson, lambda rows: (M @ rows.T).T, deflation_basis=null_basis)
    separator_size = shift_invert.estimate_separator_size(M if R is None else abs(R) + abs(R).T)
    can_factorize = separator_size <= _MAX_SEPARATOR_SIZE
    budget = int(_ITERATIONS_PER_FACTORIZATION * separator_size**3 / (M.nnz * width + 1))
    budget = min(budget, _MAX_ITER) if can_factorize else _MAX_ITER
    if M.shape[0] <= _MAX_LAPLACIAN_DEPTH * separator_size and _is_laplacian(M):
        budget = max(budget, _MIN_LAPLACIAN_ITER)
    if budget >= _MIN_POLYNOMIAL_ITER:
        # These load numba.
        from drkit.numerics.eigen.chebyshev import ChebyshevSolver
        from drkit.numerics.eigen.subspace import run_subspace_iteration

        solver, max_products = ChebyshevSolver(M, norm), _POLYNOMIAL_DEGREE * budget
        values, rows, done = run_subspace_iteration(
            solver, k, tolerance, null_basis, min(max_products, _MAX_SUBSPACE_PRODUCTS)
        )
        # Davidson iteration takes about 4 * sqrt(norm / eigenvalue) products.
        min_value = norm * (4 / max_products) ** 2 if can_factorize else -np.inf
        if not done:
            values, rows, done = iterate(
                rows[:width],
                k,
                tolerance,
                budget,
                solver.build_preconditioner(_POLYNOMIAL_DEGREE),
                min_value=min_value,
            )
        if done or not can_factorize:
            return values, rows, done, "iterative"
    else:
        rows = _draw_initial_rows(k, M.shape[0])
    require_memory(24 * separator_size**2, "Factorizing the graph's matrix", "Fit on fewer rows.")
    if R is not None:
        inverse = shift_invert.build_gram_inverse(R, norm, null_basis)
        values, rows, done = iterate(rows, k, tolerance, _MAX_FACTOR_ITER, inverse)
        if done:
            return values, rows, done, "factored"
    inverse = shift_invert.factorize_shifted(M, norm)
    return *iterate(rows, k, tolerance, _MAX_ITER, inverse), "factored"


def _is_laplacian(M: Sparse) -> bool:
    """Return whether a semidefinite matrix has no more positive entries than its diagonal holds."""
    return bool(np.count_nonzero(M.data > 0) <= M.shape[0])


def _prefers_dense(n: int, k: int, rows_per_vector: int = _DENSE_ROWS_PER_VECTOR) -> bool:
    return n <= max(_MAX_DENSE_SIZE, rows_per_vector * (k + _EXTRA_VECTORS))


def _draw_initial_rows(k: int, n: int) -> Array:
    return np.random.default_rng(0).standard_normal((k + _EXTRA_VECTORS, n))


def _require_dense_memory(n: int, k: int) -> None:
    advice = Message(t"Lower {Parameter('n_components')}.")
    require_memory(32 * n * n, f"Solving for {k:,} of {n:,} eigenvectors", advice)


def _solve_dense(A: Array, k: int) -> tuple[Array, Array]:
    with dense.limit_lapack_threads(len(A), dense.MIN_THREADED_SIZE):
        values, rows = dense.compute_dense_eigenpairs(A, k)
    return values, rows.T


def _orient_eigenpairs(
    values: Array, vectors: Array, converged: bool, solver: _SolverName
) -> Eigenpairs:
    vectors = np.ascontiguousarray(vectors * compute_axis_signs(vectors))
    return Eigenpairs(values, vectors, converged, solver)
