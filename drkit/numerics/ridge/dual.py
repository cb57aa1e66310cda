"""Ridge regression from the Gram matrix of the rows, with exact leave-one-out errors."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from drkit.numerics.eigen.dense import EPS, MIN_THREADED_SIZE, limit_lapack_threads
from drkit.numerics.linalg.matmul import combine_rows
from drkit.numerics.ridge.direct import ROUNDOFF_MARGIN, solve_shifted
from drkit.numerics.ridge.solution import RidgeSolution, build_alpha_grid
from drkit.numerics.ridge.tridiagonal import Eigenbasis, Tridiagonal
from drkit.numerics.runtime.threads import split_row_blocks
from drkit.numerics.statistics.columns import compute_sum_of_squares
from drkit.numerics.statistics.moments import compute_row_gram
from drkit.numerics.types import Array, Matrix, Sparse

type _Factorization = Tridiagonal | Eigenbasis
# From this order, a Gram matrix of at most this condition number is solved without eigenvectors.
# Heuristics: the second bounds the float32 error of Tridiagonal.compute_inverse_diagonals.
_MIN_TRIDIAGONAL_SIZE, _MAX_CONDITION = 1001, 1e9
# Entries of the solutions that are held at once: 16 MiB. Heuristic: memory against call overhead.
_BLOCK_ENTRIES = 2**21


def solve_gram_ridge(
    gram: Array, Y: Array, alpha: float | None, roundoff: float = 0.0, validate: bool = False
) -> RidgeSolution:
    """Solve ``(gram + alpha I) A = Y`` for the dual weights ``A``.

    Parameters
    ----------
    gram : ndarray of shape (n_samples, n_samples)
        A centered Gram or kernel matrix.
    Y : ndarray of shape (n_samples, n_targets)
        Targets with zero column means.
    alpha : float or None
        The penalty. If None, exact leave-one-out errors (Rifkin and Lippert 2007) select it.
    roundoff : float, default=0.0
        Eigenvalues up to this value count as zero.
    validate : bool, default=False
        Compute the leave-one-out error of a supplied ``alpha`` too.

    Returns
    -------
    RidgeSolution
    """
    n, trace = len(gram), float(np.abs(gram.diagonal()).sum())
    noise_floor = max(roundoff, 10 * np.sqrt(n) * EPS * trace)
    if alpha is not None and not validate and alpha > ROUNDOFF_MARGIN * noise_floor:
        with suppress(np.linalg.LinAlgError):  # An indefinite kernel needs its spectrum.
            weights = solve_shifted(gram, alpha, Y)
            return RidgeSolution(weights, Y.T @ (Y - alpha * weights), alpha)
    with limit_lapack_threads(n, MIN_THREADED_SIZE):
        factors, values = _decompose_gram(gram, 2 * trace, noise_floor)
        if not len(values):
            return RidgeSolution(np.zeros_like(Y), np.zeros((Y.shape[1],) * 2), alpha or 0.0)
        alphas = errors = held_out = None
        if alpha is None or validate:
            min_alpha = 10 * noise_floor
            alphas = build_alpha_grid(values, min_alpha) if alpha is None else np.array([alpha])
            penalties = np.maximum(alphas, noise_floor)
            errors, held_out = _cross_validate_loo(factors, 2 * trace, Y, penalties)
            alpha = float(alphas[errors.argmin()])
        if isinstance(factors, Tridiagonal):
            weights = factors.solve_shifted(np.array([alpha]), Y)[:, 0]
            explained = Y.T @ (Y - alpha * weights)
        else:
            spectrum, rotated = factors.values[:, None], factors.to_coordinates(Y)
            solved = rotated / np.where(spectrum > 0, spectrum + alpha, np.inf)
            weights, explained = factors.combine_vectors(solved), rotated.T @ (solved * spectrum)
    return RidgeSolution(weights, explained, alpha, alphas, errors, held_out=held_out)


def _decompose_gram(gram: Array, shift: float, noise_floor: float) -> tuple[_Factorization, Array]:
    """Return a factorization, and the eigenvalues above ``noise_floor`` or their two extremes.

    The constant vector gets the eigenvalue ``shift``, the largest, so that it cannot mix with null
    vectors.
    """
    n = len(gram)
    shifted = gram + shift / n
    if n < _MIN_TRIDIAGONAL_SIZE:
        values, vectors = np.linalg.eigh(shifted)
    else:
        tridiagonal = Tridiagonal.from_matrix(shifted)
        extremes = np.array([tridiagonal.compute_eigenvalue(index) for index in (0, n - 2)])
        if extremes[0] > max(noise_floor, extremes[1] / _MAX_CONDITION):
            return tridiagonal, extremes
        basis = tridiagonal.compute_eigenbasis()
        values, vectors = basis.values, basis.compute_vectors()
    values = np.where(values > noise_floor, values, 0)[:-1]
    return Eigenbasis(values, vectors[:, :-1]), values[values > 0]


def _cross_validate_loo(
    factors: _Factorization, shift: float, Y: Array, alphas: Array
) -> tuple[Array, Array]:
    """Return the relative leave-one-out error at each penalty, and the best one's fitted values.

    A row's residual is its dual weights over its diagonal entry of ``inv(gram + alpha I)``.
    """
    diagonals = factors.compute_inverse_diagonals(alphas)
    if isinstance(factors, Tridiagonal):  # It still contains the constant vector.
        diagonals -= 1 / (len(Y) * (shift + alphas[:, None]))
    squared_norms = np.empty(diagonals.shape)
    for start, stop in split_row_blocks(len(alphas), _BLOCK_ENTRIES // Y.size):
        weights = factors.solve_shifted(alphas[start:stop], Y)
        squared_norms[start:stop] = np.einsum("isr,isr->si", weights, weights)
    errors = (squared_norms / np.square(diagonals)).sum(axis=1) / np.square(Y).sum()
    best = errors.argmin()
    return errors, Y - factors.solve_shifted(alphas[[best]], Y)[:, 0] / diagonals[best, :, None]


def solve_dual_ridge(
    X: Matrix, mean: Array, Y: Array, alpha: float | None, row_weights: Array | None = None
) -> RidgeSolution:
    """Solve ridge regression from the (n_samples, n_samples) Gram matrix.

    Parameters
    ----------
    X : ndarray or csr_array of shape (n_samples, n_features)
    mean : ndarray of shape (n_features,)
        The column means of ``X``.
    Y : ndarray of shape (n_samples, n_targets)
        Targets with zero column means.
    alpha : float or None
        The penalty. If None, exact leave-one-out errors select it.
    row_weights : ndarray of shape (n_samples,), optional
        The positive weight of each row's squared error. The means are then weighted too.

    Returns
    -------
    RidgeSolution
        With weights on the columns of ``X``.
    """
    # Storing x rounds it by eps * |x|, which matters for data far from the origin.
    count = len(Y) if row_weights is None else row_weights.sum()
    roundoff = 10 * float(np.finfo(X.dtype).eps) ** 2 * count * compute_sum_of_squares(mean)
    solve = solve_gram_ridge if row_weights is None else partial(_solve_weighted_gram, row_weights)
    if isinstance(X, np.ndarray):
        ridge = solve(compute_row_gram(X, mean), Y, alpha, roundoff)
        return replace(ridge, weights=combine_rows(ridge.weights.T, X, mean).T)
    S = center_dense_columns(X, mean)
    gram = (S @ S.T).toarray()
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    ridge = solve(gram, Y, alpha, roundoff)
    return replace(ridge, weights=S.T @ ridge.weights)


def _solve_weighted_gram(
    row_weights: Array, gram: Array, Y: Array, alpha: float | None, roundoff: float
) -> RidgeSolution:
    """Reduce a weighted regression to `solve_gram_ridge`.

    Scaling the rows by the roots of their weights turns the intercept's column into those roots.
    A Householder reflection makes it constant again, and changes no squared error.
    """
    roots = np.sqrt(row_weights[:, None])
    normal = roots / np.linalg.norm(roots) + 1 / np.sqrt(len(roots))
    normal *= np.sqrt(2) / np.linalg.norm(normal)

    def reflect_rows(rows: Array) -> Array:
        return np.asarray(rows - normal * (normal.T @ rows))

    gram = reflect_rows(roots * reflect_rows(roots * gram).T)
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    ridge = solve_gram_ridge(gram, reflect_rows(roots * Y), alpha, roundoff)
    return replace(ridge, weights=roots * reflect_rows(ridge.weights), held_out=None)


def center_dense_columns(X: Sparse, mean: Array) -> Sparse:
    """Center the columns of a sparse matrix that contain no zero.

    Only those can lie so far from the origin that centering after a product causes cancellation.

    Parameters
    ----------
    X : csr_array of shape (n_samples, n_features)
    mean : ndarray of shape (n_features,)

    Returns
    -------
    csr_array of shape (n_samples, n_features)
        A float64 copy with the same sparsity pattern.
    """
    centered = X.astype(np.float64)
    is_dense = np.bincount(centered.indices, minlength=X.shape[1]) == X.shape[0]
    if is_dense.any():
        centered.data -= (mean * is_dense)[centered.indices]
    return centered
