"""Classical MDS: coordinates from squared distances D, as eigenvectors of ``B = -J D J / 2``.

``J`` is the centering matrix. Every variant ends in a triangulation: an affine function from a
row's squared distances to the landmarks to its coordinates, for training rows and new rows alike.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.sparse.linalg import LinearOperator

from drkit.numerics.eigen.dispatch import compute_top_eigenpairs
from drkit.numerics.embedding.kernel_functions import center_kernel
from drkit.numerics.linalg.matmul import multiply_thin
from drkit.numerics.linalg.orientation import compute_axis_signs, compute_principal_rotation
from drkit.numerics.linalg.tall_qr import orthonormalize_columns
from drkit.numerics.runtime.threads import limit_blas_to_one_thread, run_blocks
from drkit.numerics.statistics.columns import select_spaced_indices
from drkit.numerics.types import Array

# The constants are heuristics that trade time against accuracy.
_MIN_BASIS_SIZE, _BASIS_SIZE_PER_AXIS = 128, 8  # vectors in the Rayleigh-Ritz basis
_MAX_FULL_SPECTRUM_ROWS = 1000  # for a dense eigendecomposition of B
_MAX_RESIDUAL_ROWS = 500  # whose pairs give the residual variance
_BLOCK_ROWS, _RESIDUAL_BLOCK_ROWS = 1024, 64  # per task


@dataclass(frozen=True, eq=False, repr=False)
class MdsSolution:
    """The axes whose eigenvalue exceeds round-off: ``scores = D @ weights + offset``.

    Attributes
    ----------
    scores : ndarray of shape (n_samples, n_axes)
        With zero column means.
    weights : ndarray of shape (n_landmarks, n_axes)
        The weights on ``D``, the squared distances to the landmarks.
    offset : ndarray of shape (n_axes,)
    converged : bool
        Whether the eigensolver converged.
    """

    scores: Array
    weights: Array
    offset: Array
    converged: bool = True

    @property
    def eigenvalues(self) -> Array:
        """The sum of squares of each axis."""
        return np.asarray(np.square(self.scores).sum(axis=0))


def compute_classical_mds(D: Array, k: int) -> MdsSolution:
    """Compute Torgerson's classical MDS.

    Parameters
    ----------
    D : ndarray of shape (n_samples, n_samples)
        Squared distances.
    k : int
        The maximum number of axes.

    Returns
    -------
    MdsSolution
    """
    return _build_solution(D, *_compute_triangulation(D, k))


def compute_landmark_mds(D: Array, landmarks: Array, k: int) -> MdsSolution:
    """Compute de Silva and Tenenbaum's landmark MDS, rotated onto the principal axes of all rows.

    Parameters
    ----------
    D : ndarray of shape (n_samples, n_landmarks)
        Squared distances to the landmarks.
    landmarks : ndarray of int of shape (n_landmarks,)
        Their row indices.
    k : int
        The maximum number of axes.

    Returns
    -------
    MdsSolution
    """
    weights, converged = _compute_triangulation(D[landmarks], k)
    scores = _multiply_to_float64(D, weights)
    rotation = compute_principal_rotation(scores - scores.mean(axis=0))
    return _build_solution(D, weights @ rotation, converged)


def compute_sampled_mds(D: Array, landmarks: Array, k: int) -> MdsSolution:
    """Estimate `compute_classical_mds` of all rows from the distances to some landmarks.

    Landmark MDS takes its axes from the landmarks alone, so their sampling error rotates the axes.
    Here the eigenproblem is that of all rows, and only the missing columns are estimated.

    Parameters
    ----------
    D : ndarray of shape (n_samples, n_landmarks)
        Squared distances to the landmarks.
    landmarks : ndarray of int of shape (n_landmarks,)
        Their row indices.
    k : int
        The maximum number of axes.

    Returns
    -------
    MdsSolution
    """
    with limit_blas_to_one_thread():
        values, weights = _estimate_spectrum(D, landmarks, k)
    axes = np.flatnonzero(values > _compute_roundoff(D, np.abs(values).max()))[:k]
    return _build_solution(D, weights[:, axes] / np.sqrt(values[axes]), True)


def compute_negative_eigenvalues(D: Array, landmarks: Array | None, k: int) -> Array:
    """Compute the negative eigenvalues of classical MDS, which show non-Euclidean distances.

    Parameters
    ----------
    D : ndarray of shape (n_samples, n_landmarks)
        Squared distances to the landmarks.
    landmarks : ndarray of int of shape (n_landmarks,) or None
        Their row indices; None if every row is a landmark.
    k : int
        The maximum number of eigenvalues.

    Returns
    -------
    ndarray
        In ascending order. With landmarks, or above ``max(1000, k)`` rows, they are estimates.
    """
    with limit_blas_to_one_thread():
        if landmarks is None and len(D) <= max(_MAX_FULL_SPECTRUM_ROWS, k):
            B = np.multiply(D, -0.5, dtype=np.float64)
            center_kernel(B)
            values = np.linalg.eigvalsh(B)
        else:
            columns = np.arange(len(D)) if landmarks is None else landmarks
            values = _estimate_spectrum(D, columns, k)[0][::-1]
    return values[values < -_compute_roundoff(D, values[-1])][:k]


def compute_residual_variance(D: Array, landmarks: Array | None, scores: Array) -> Array:
    """Compute ``1 - r ** 2`` between the distances and those in the first 1, 2, ... axes.

    The pairs are those of at most 500 evenly spaced rows with as many landmarks.

    Parameters
    ----------
    D : ndarray of shape (n_samples, n_landmarks)
        Squared distances to the landmarks.
    landmarks : ndarray of int of shape (n_landmarks,) or None
        Their row indices; None if every row is a landmark.
    scores : ndarray of shape (n_samples, n_components)

    Returns
    -------
    ndarray of shape (n_components,)
    """
    # This loads numba, which classical MDS itself does not need.
    from drkit.numerics.embedding.distance_sums import sum_distances_by_axis_count

    rows, columns = (select_spaced_indices(size, _MAX_RESIDUAL_ROWS) for size in D.shape)
    landmark_rows = columns if landmarks is None else landmarks[columns]
    is_distinct = rows[:, None] != landmark_rows
    original = np.sqrt(D[np.ix_(rows, columns)], dtype=np.float64)
    original = (original - original.mean(where=is_distinct)) * is_distinct
    points = np.ascontiguousarray(scores[rows], np.float64)
    axes = np.ascontiguousarray(scores[landmark_rows].T, np.float64)

    def sum_block(start: int, stop: int) -> Array:
        return sum_distances_by_axis_count(points[start:stop], axes, original[start:stop])

    totals, squares, products = np.sum(run_blocks(sum_block, len(rows), _RESIDUAL_BLOCK_ROWS), 0)
    norms = np.square(original).sum() * (squares - totals**2 / is_distinct.sum())
    explained = np.divide(products**2, norms, out=np.ones_like(norms), where=norms > 0)
    return np.asarray(np.maximum(1 - explained, 0))


def _compute_triangulation(D: Array, k: int) -> tuple[Array, bool]:
    """Return ``-V / (2 sqrt(values))`` for the leading eigenpairs of B, and their convergence."""

    def apply_b(vectors: Array) -> Array:
        product = _multiply_to_float64(D, vectors - vectors.mean(axis=0))
        return np.asarray(-0.5 * (product - product.mean(axis=0)))

    B = LinearOperator(D.shape, apply_b, matmat=apply_b, dtype=D.dtype)
    pairs = compute_top_eigenpairs(B, min(k, len(D)))
    keep = pairs.values > _compute_roundoff(D, pairs.values[0])
    vectors = pairs.vectors[:, keep] - pairs.vectors[:, keep].mean(axis=0)
    return -0.5 * vectors / np.sqrt(pairs.values[keep]), pairs.converged


def _estimate_spectrum(D: Array, landmarks: Array, k: int) -> tuple[Array, Array]:
    """Estimate descending eigenvalues of B, and weights with ``J D weights = B vectors``.

    With ``Q`` a basis for the main directions of the known columns, every row of the full matrix is
    regressed on ``Q`` through its known entries: ``full @ Q ~ D @ pinv(Q[landmarks]).T``.
    Rayleigh-Ritz in ``Q`` then gives the eigenpairs.
    """
    n, m = D.shape
    rank = min(max(_MIN_BASIS_SIZE, _BASIS_SIZE_PER_AXIS * k), m - 1)
    landmark_block = D[landmarks] - _sum_blocks(lambda rows: D[rows].sum(axis=0), n) / n
    directions = np.random.default_rng(0).standard_normal((m, rank), landmark_block.dtype)
    for factor in (landmark_block, landmark_block.T):
        directions = linalg.qr(
            multiply_thin(factor, directions), mode="economic", check_finite=False
        )[0]
    basis = np.empty((n, rank + 1))

    def sketch_block(start: int, stop: int) -> None:
        basis[start:stop, 0], basis[start:stop, 1:] = 1, D[start:stop] @ directions

    run_blocks(sketch_block, n, _BLOCK_ROWS)
    orthonormalize_columns(basis)
    # Omitting the first basis vector, the constant one, centers on both sides.
    regression = -0.5 * np.linalg.pinv(basis[landmarks], rtol=1e-6)[1:].T
    projected = _sum_blocks(lambda rows: basis[rows, 1:].T @ multiply_thin(D[rows], regression), n)
    values, vectors = np.linalg.eigh((projected + projected.T) / 2)
    return values[::-1], regression @ vectors[:, ::-1]


def _sum_blocks(function: Callable[[slice], Array], row_count: int) -> Array:
    """Sum a function over the blocks of rows, on the thread pool."""
    terms = run_blocks(lambda start, stop: function(slice(start, stop)), row_count, _BLOCK_ROWS)
    return np.asarray(sum(terms))


def _build_solution(D: Array, weights: Array, converged: bool) -> MdsSolution:
    scores = _multiply_to_float64(D, weights)
    mean = scores.mean(axis=0)
    signs = compute_axis_signs(scores - mean)
    return MdsSolution((scores - mean) * signs, weights * signs, -mean * signs, converged)


def _multiply_to_float64(D: Array, columns: Array) -> Array:
    """Compute ``D @ columns`` as float64, without a float64 copy of ``D``."""
    return multiply_thin(D, columns).astype(np.float64, copy=False)


def _compute_roundoff(D: Array, largest_value: float) -> float:
    """Compute the magnitude below which an eigenvalue of B is round-off."""
    return max(10 * float(np.finfo(D.dtype).eps), 1e-13) * abs(largest_value)
