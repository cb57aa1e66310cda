"""Nystrom features: a low-rank approximation of a kernel through landmarks.

Listing the methods imports this module, so its heavier imports are deferred.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drkit.numerics.embedding.kernel_functions import Kernel
from drkit.numerics.runtime.threads import run_blocks, split_row_blocks
from drkit.numerics.types import Array, Matrix

# Rows per task, and columns per product with the triangular factor. Heuristics: narrow panels skip
# more zeros, and wide ones use BLAS better.
_BLOCK_ROWS, _PANEL_COLUMNS = 1024, 256


@dataclass(frozen=True, eq=False, repr=False)
class NystromBasis:
    """Features ``f(x) = k(x, landmarks) @ whitening``, for which ``f(x) @ f(y) ~ k(x, y)``.

    Weights ``W`` on the features equal weights ``whitening @ W`` on the kernel to the landmarks.

    Attributes
    ----------
    kernel : Kernel
    indices : ndarray of int of shape (n_landmarks,)
        The indices of the landmarks among the training rows.
    rows : ndarray or csr_array of shape (n_landmarks, n_features), or None
        The landmarks; None for a precomputed kernel.
    whitening : ndarray of shape (n_landmarks, rank)
        Zero below the diagonal that ends in its last entry.
    """

    kernel: Kernel
    indices: Array
    rows: Matrix | None
    whitening: Array

    @classmethod
    def from_random_landmarks(
        cls, kernel: Kernel, X: Matrix, count: int, rng: np.random.Generator
    ) -> Self:
        """Build a basis on at most ``count`` uniformly drawn rows (Williams and Seeger 2001)."""
        from scipy import linalg

        from drkit.numerics.eigen.dense import limit_lapack_threads
        from drkit.numerics.embedding.landmarks import select_random_landmarks

        indices = select_random_landmarks(X.shape[0], count, rng)
        precomputed = kernel.name == "precomputed"
        K = X[np.ix_(indices, indices)] if precomputed else kernel.evaluate(X[indices])
        roundoff = max(1e-13, float(np.finfo(K.dtype).eps))
        with limit_lapack_threads(count):
            if precomputed or kernel.coef0 < 0:  # These can be indefinite; keep the positive part.
                values, vectors = np.linalg.eigh(K.astype(np.float64))
                keep = values > roundoff * np.abs(values).max()
                whitening = linalg.rq(vectors[:, keep] / np.sqrt(values[keep]), mode="r")
            else:  # Pivoted Cholesky, K = U.T U, drops the landmarks that the others span.
                U, pivots, rank, _ = linalg.lapack.dpstrf(K, roundoff * K.trace(dtype=np.float64))
                whitening = linalg.solve_triangular(U[:rank, :rank], np.eye(rank))
                indices = indices[pivots[:rank] - 1]
        return cls(kernel, indices, None if precomputed else X[indices], whitening)

    def compute_similarities(self, X: Matrix) -> Array:
        """Compute ``k(X, landmarks)``, of shape (n_samples, n_landmarks)."""
        return self.kernel.evaluate(X[:, self.indices] if self.rows is None else X, self.rows)

    def transform(self, X: Matrix) -> Array:
        """Compute uncentered features of shape (n_samples, rank), in the kernel's dtype."""
        whitening = self.whitening.astype(self.compute_similarities(X[:1]).dtype)
        features = np.empty((X.shape[0], whitening.shape[1]), whitening.dtype)

        def fill_block(start: int, stop: int) -> None:
            values = self.compute_similarities(X[start:stop])
            for left, right in split_row_blocks(whitening.shape[1], _PANEL_COLUMNS):
                end = right + len(whitening) - whitening.shape[1]  # The remaining rows are zero.
                features[start:stop, left:right] = values[:, :end] @ whitening[:end, left:right]

        run_blocks(fill_block, X.shape[0], _BLOCK_ROWS)
        return features
