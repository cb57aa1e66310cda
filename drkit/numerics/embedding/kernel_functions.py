"""Kernel functions between rows, their default widths, and their centering.

Listing the methods imports this module, so its heavier imports are deferred.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import DTypeLike

from drkit.numerics.runtime.threads import count_available_cores, run_blocks
from drkit.numerics.types import Array, Matrix, Metric, to_dense

# Kernel values per task, in products and in elementwise passes. Heuristics: they trade task
# overhead against cache use.
_PRODUCT_BLOCK_ENTRIES, _ELEMENTWISE_BLOCK_ENTRIES = 2**19, 2**17
# Multiplications from which blocks are balanced over the cores. Heuristic: overhead against speed.
_MIN_PARALLEL_WORK = 2**25
# Rows sampled for the default gamma. Heuristic: it trades time against sampling error.
_GAMMA_SAMPLE_SIZE = 400


@dataclass(frozen=True)
class Kernel:
    """A kernel function with all its parameters resolved.

    Attributes
    ----------
    name : {"rbf", "polynomial", "linear", "squared_distance", "precomputed"}
        In that order: ``exp(-gamma * d ** 2)``; ``(gamma * x @ y + coef0) ** degree``; ``x @ y``;
        ``-d ** 2 / 2``, the kernel of classical MDS; and input that is already a kernel matrix.
    gamma : float, default=1.0
    degree : int, default=3
    coef0 : float, default=1.0
    metric : str, default="euclidean"
        The distance ``d`` of ``"rbf"`` and ``"squared_distance"``.
    """

    name: Literal["rbf", "polynomial", "linear", "squared_distance", "precomputed"]
    gamma: float = 1.0
    degree: int = 3
    coef0: float = 1.0
    metric: Metric = "euclidean"

    def evaluate(self, A: Matrix, B: Matrix | None = None) -> Array:
        """Compute the kernel matrix between two sets of rows.

        Parameters
        ----------
        A : ndarray or csr_array of shape (n_a, n_features)
        B : ndarray or csr_array of shape (n_b, n_features), optional
            ``A`` by default.

        Returns
        -------
        ndarray of shape (n_a, n_b)
            A new array. Linear and polynomial values span many digits and are float64; the others
            have the dtype of the rows.
        """
        if self.name == "precomputed":
            return np.array(A)
        if self.name in ("linear", "polynomial"):
            A = A.astype(np.float64, copy=False)
            products = to_dense(A @ (A if B is None else B.astype(np.float64, copy=False)).T)
            if self.name == "polynomial":
                products *= self.gamma
                products += self.coef0
                products **= self.degree
            return products
        if self.metric == "precomputed":
            return self.evaluate_squared_distances(np.square(A))
        from drkit.numerics.distances.pairwise import pairwise_distances

        return self.evaluate_squared_distances(pairwise_distances(A, B, self.metric, squared=True))

    def evaluate_squared_distances(self, D: Array) -> Array:
        """Convert squared distances to ``"rbf"`` or ``"squared_distance"`` values, in place."""

        def convert_block(start: int, stop: int) -> None:
            values = D[start:stop]
            values *= -self.gamma if self.name == "rbf" else -0.5
            if self.name == "rbf":
                np.exp(values, out=values)

        run_blocks(convert_block, len(D), _ELEMENTWISE_BLOCK_ENTRIES // max(1, D.shape[1]))
        return D

    def evaluate_diagonal(self, A: Matrix) -> Array:
        """Compute ``k(a, a)`` for each row of ``A``."""
        if self.name == "precomputed":
            return np.array(A.diagonal())
        if self.name in ("rbf", "squared_distance"):
            return np.full(A.shape[0], self.name == "rbf", A.dtype)
        dots: Array = (A * A).sum(axis=1, dtype=np.float64)
        return dots if self.name == "linear" else (self.gamma * dots + self.coef0) ** self.degree

    def multiply(self, A: Matrix, B: Matrix | None, weights: Array) -> Array:
        """Compute ``evaluate(A, B) @ weights`` in blocks of rows, without the full matrix."""
        # Each block prepares B again, so wide rows use few blocks, but at least one for each core.
        (n, d), m, entries = A.shape, len(weights), _PRODUCT_BLOCK_ENTRIES
        n_blocks = math.ceil(n / max(128, entries // m, min(d, 4 * entries // m)))
        if n * m * d > _MIN_PARALLEL_WORK and n >= 128:
            n_blocks += -n_blocks % min(count_available_cores(), n // 64)

        def multiply_block(start: int, stop: int) -> Array:
            return self.evaluate(A[start:stop], B) @ weights

        return np.vstack(run_blocks(multiply_block, n, math.ceil(n / n_blocks)))


def compute_default_gamma(X: Matrix, name: str = "rbf", D: Array | None = None) -> float:
    """Compute ``gamma`` by the median heuristic, which ignores outliers, on a fixed sample of rows.

    Parameters
    ----------
    X : ndarray or csr_array of shape (n_samples, n_features)
    name : str, default="rbf"
        The name of the kernel.
    D : ndarray of shape (n_samples, n_samples), optional
        All squared distances, if they are already computed.

    Returns
    -------
    float
        The reciprocal of the median nonzero squared distance; for ``"polynomial"``, of the median
        nonzero squared norm.
    """
    from drkit.numerics.distances.pairwise import pairwise_distances

    n = X.shape[0]
    for size in (min(n, _GAMMA_SAMPLE_SIZE), n):  # All rows only if the sampled ones are equal.
        sample = np.sort(np.random.default_rng(0).choice(n, size, replace=False))
        if D is not None:
            squared = D[0] if size > _GAMMA_SAMPLE_SIZE else D[sample].take(sample, axis=1)
        else:
            rows = X[sample].astype(np.float64, copy=False)
            if name == "polynomial":
                squared = (rows * rows).sum(axis=1)
            else:
                others = rows[:1] if size > _GAMMA_SAMPLE_SIZE else None
                squared = pairwise_distances(rows, others, squared=True)
        if squared.any():
            ordered = np.sort(squared[squared > 0])  # Several times faster than np.median.
            return 2 / (float(ordered[len(ordered) // 2]) + float(ordered[(len(ordered) - 1) // 2]))
    return 1.0


def compute_kernel_roundoff(diagonal: Array, dtype: DTypeLike) -> float:
    """Compute the largest eigenvalue that round-off in a kernel matrix can produce.

    Independent errors in the entries move an eigenvalue by a multiple of ``n ** 0.5``, and fully
    correlated errors by a multiple of ``n``. The exponent 0.75 is a heuristic between the two.

    Parameters
    ----------
    diagonal : ndarray of shape (n_samples,)
        The diagonal of the kernel matrix, before centering.
    dtype : data-type
        The precision in which the entries were computed or stored.

    Returns
    -------
    float
        The threshold at or below which an eigenvalue counts as zero.
    """
    magnitude = float(np.abs(diagonal).mean(dtype=np.float64))
    return float(10 * float(np.finfo(dtype).eps) * magnitude * len(diagonal) ** 0.75)


def center_kernel(K: Array) -> Array:
    """Center a kernel matrix in place: replace it by ``H K H``, with ``H = I - 1 / n``.

    Parameters
    ----------
    K : ndarray of shape (n_samples, n_samples)
        A symmetric matrix.

    Returns
    -------
    ndarray of shape (n_samples,)
        The column means before centering, in float64.
    """
    n, size = len(K), _ELEMENTWISE_BLOCK_ENTRIES // len(K)
    means = np.concatenate(run_blocks(lambda i, j: K[i:j].mean(axis=1, dtype=np.float64), n, size))
    offsets = (means - means.mean() / 2).astype(K.dtype)

    def center_block(start: int, stop: int) -> None:
        K[start:stop] -= offsets
        K[start:stop] -= offsets[start:stop, None]

    run_blocks(center_block, n, size)
    return means


def absorb_centering(weights: Array, means: Array) -> tuple[Array, Array]:
    """Convert weights on the centered kernel to weights and an offset on the uncentered one.

    Parameters
    ----------
    weights : ndarray of shape (n_samples, n_components)
        Weights on a centered kernel row, ``(k - means) @ H``.
    means : ndarray of shape (n_samples,)
        The result of `center_kernel`.

    Returns
    -------
    weights : ndarray of shape (n_samples, n_components)
    offset : ndarray of shape (n_components,)
    """
    centered = weights - weights.mean(axis=0)
    return centered, -means @ centered
