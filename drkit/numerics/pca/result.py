"""The request that every PCA solver takes, and the result that it returns."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from drkit.errors import Message, Parameter
from drkit.numerics.linalg.matmul import multiply_thin
from drkit.numerics.linalg.orientation import compute_axis_signs
from drkit.numerics.statistics.columns import compute_noise_floor, compute_sum_of_squares
from drkit.numerics.types import Array, Matrix

MEMORY_ADVICE = Message(t"Lower {Parameter('n_components')}, or use fewer columns.")


@dataclass(frozen=True, eq=False, repr=False)
class PrincipalAxes:
    """The leading principal axes of a data matrix.

    Attributes
    ----------
    mean : ndarray of shape (n_features,)
        The column means; zeros for axes through the origin.
    components : ndarray of shape (n_components, n_features)
        Orthonormal rows, in descending order of variance.
    variances : ndarray of shape (n_components,)
        With the denominator ``n_samples - 1``.
    total_variance : float
        The variance along all axes together.
    solver : {"exact", "approximate"}
        Whether a direct or an iterative solver was used.
    """

    mean: Array
    components: Array
    variances: Array
    total_variance: float
    solver: Literal["exact", "approximate"] = "exact"

    def project(self, X: Matrix) -> Array:
        """Compute the scores of rows, with the same bits on any thread count.

        Parameters
        ----------
        X : ndarray or csr_array of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            In the dtype of ``X``.
        """
        weights = np.ascontiguousarray(self.components.T, X.dtype)
        origin, shift = None, self.mean
        # Far from the origin, centering after the product would cancel the significant digits.
        if isinstance(X, np.ndarray) and compute_sum_of_squares(shift) > 16 * self.total_variance:
            origin = self.mean.astype(X.dtype)
            shift = self.mean - origin
        return multiply_thin(X, weights, -np.einsum("i,ij->j", shift, weights), origin)


@dataclass(frozen=True)
class PcaRequest:
    """The axes requested of ``n_samples`` rows that are stored in ``dtype``.

    In this package, ``values`` are eigenvalues of the scatter matrix, ``diagonal`` is its diagonal
    (each column's sum of squares about the mean), and ``trace`` is its trace.
    """

    n_samples: float
    dtype: np.dtype
    max_components: int
    variance_ratio: float | None = None
    center: bool = True
    weights: Array | None = None  #: of the rows; ``n_samples`` is then their sum

    def scale_rows(self, rows: Array, indices: slice = slice(None)) -> Array:
        """Multiply the rows at ``indices`` by the square roots of their weights."""
        return rows if self.weights is None else rows * np.sqrt(self.weights[indices, None])

    def count_axes(self, values: Array, trace: float) -> int:
        """Count the axes to keep. The count exceeds ``len(values)`` if those are too few."""
        if self.variance_ratio is None:
            return self.max_components
        count = count_components(values / (trace or np.inf), self.variance_ratio)
        return min(self.max_components, count)

    def compute_noise_floor(self, mean: Array, diagonal: Array) -> Array:
        """Compute the sum of squares that round-off can account for in each column."""
        return compute_noise_floor(diagonal + self.n_samples * mean**2, self.dtype)

    def build_result(self, mean: Array, axes: Array, values: Array, trace: float) -> PrincipalAxes:
        """Truncate the eigenpairs, fix their signs, and convert the values to variances."""
        k, denominator = self.count_axes(values, trace), max(1, self.n_samples - 1)
        components = axes[:k] * compute_axis_signs(axes[:k].T)[:, None]
        return PrincipalAxes(mean, components, values[:k] / denominator, float(trace) / denominator)


def is_well_conditioned(values: Array, precision: float) -> bool:
    """Whether the last of descending values exceeds the round-off of products of ``precision``."""
    return bool(values[-1] > max(1e3 * precision, 1e-10) * values[0])


def is_resolved(values: Array, axes: Array, noise_floor: Array, precision: float) -> bool:
    """Whether every value exceeds the round-off of the products and of the stored columns."""
    return is_well_conditioned(values, precision) and bool(
        values[-1] > noise_floor.max() or (values > axes**2 @ noise_floor).all()
    )


def count_components(variance_ratios: Array, threshold: float) -> int:
    """Count the leading components whose variance ratios sum to a threshold.

    Parameters
    ----------
    variance_ratios : ndarray of shape (n_components,)
        Each component's fraction of the total variance, in descending order.
    threshold : float
        The fraction to reach, up to round-off.

    Returns
    -------
    int
        ``n_components + 1`` if all components together fall short.
    """
    return int(np.searchsorted(np.cumsum(variance_ratios), threshold - 1e-12)) + 1
