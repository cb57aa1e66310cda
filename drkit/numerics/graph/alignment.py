"""Alignment matrices: sums of local quadratic costs, as in LLE, LTSA and Hessian LLE.

Row i's neighborhood is the row itself, then its neighbors. A method gives each neighborhood a
factor ``F_i`` of a few columns. The cost of a coordinate ``y`` is
``y.T M y = sum_i |F_i.T y[neighborhood i]|^2``.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from drkit.numerics.graph.local_gram import center_grams, map_neighborhoods
from drkit.numerics.graph.sparse_blocks import multiply_sparse
from drkit.numerics.knn_graph import KnnGraph
from drkit.numerics.runtime.memory import require_memory
from drkit.numerics.types import Array, Matrix, Sparse

# Neighborhoods sampled for a median. Heuristic: it trades time against sampling error.
_SAMPLE_SIZE = 500


@dataclass(frozen=True, eq=False, repr=False)
class Neighborhoods:
    """The neighborhood of every row: the row itself, then its nearest ``counts[i]`` neighbors.

    Attributes
    ----------
    X : ndarray or csr_array of shape (n_samples, n_features)
        The rows, or their distance matrix if the graph's metric is ``"precomputed"``.
    graph : KnnGraph
    counts : ndarray of int of shape (n_samples,)
    """

    X: Matrix
    graph: KnnGraph
    counts: Array

    def compute_factors(self, factorize: Callable[[Array], Array], n_columns: int) -> Array:
        """Compute the factor ``F_i`` of every neighborhood's local cost.

        Parameters
        ----------
        factorize : callable
            Takes local Gram matrices of shape (m, count, count), scaled to trace 1, and returns
            factors of shape (m, count + 1, at most ``n_columns``).
        n_columns : int

        Returns
        -------
        ndarray of shape (n_samples, n_neighbors + 1, n_columns)
            With zeros for the neighbors beyond ``counts``.
        """
        n, k = self.graph.indices.shape
        n_bytes = (40 * n_columns + 12 * k) * n * k
        require_memory(n_bytes, f"Aligning {n:,} neighborhoods of {k} rows", "Lower n_neighbors.")

        def factorize_block(grams: Array, rows: slice) -> Array:
            factors = np.zeros((len(grams), k + 1, n_columns))
            for count in np.unique(self.counts[rows]):
                has_count = self.counts[rows] == count
                truncated = grams[has_count, :count, :count]
                traces = np.trace(truncated, axis1=1, axis2=2)
                local = factorize(truncated / np.where(traces > 0, traces, 1)[:, None, None])
                factors[has_count, : count + 1, : local.shape[2]] = local
            return factors

        return map_neighborhoods(self.X, self.graph, factorize_block)

    def compute_residual_coefficients(self, reg: float) -> Sparse:
        """Compute LLE's ``I - W``, with ``W`` from `compute_reconstruction_weights`."""

        def factorize_lle(grams: Array) -> Array:
            return build_residual_coefficients(compute_reconstruction_weights(grams, reg))

        return self.stack_factors(self.compute_factors(factorize_lle, 1))

    def stack_factors(self, factors: Array) -> Sparse:
        """Stack the factors' columns as the rows of ``R``, where ``M = R.T @ R``.

        ``factors`` is a result of `compute_factors`. ``R`` has the shape
        (n_samples * n_columns, n_samples).
        """
        n, size, n_columns = factors.shape
        members = np.column_stack([np.arange(n, dtype=np.int32), self.graph.indices])
        indices = np.repeat(members, n_columns, axis=0).ravel()
        index_dtype = sparse.get_index_dtype(maxval=factors.size)
        indptr = np.arange(0, factors.size + 1, size, dtype=index_dtype)
        data = factors.transpose(0, 2, 1).flatten()
        return sparse.csr_array((data, indices, indptr), shape=(n * n_columns, n))

    def assemble_matrix(self, factors: Array, weights: Array | None = None) -> Sparse:
        """Sum ``F_i diag(weights) F_i.T``, each in the rows and columns of its neighborhood."""
        R = self.stack_factors(factors)
        weighted = R if weights is None else self.stack_factors(factors * weights)
        return multiply_sparse(R.T.tocsr(), weighted)

    def assemble_spectrum(self, bases: Array, costs: Array, complement_cost: float) -> Sparse:
        """Sum local costs that are specified by their eigendecompositions.

        Parameters
        ----------
        bases : ndarray of shape (n_samples, n_neighbors + 1, n_columns)
            The orthonormal eigenvectors of each local cost.
        costs : ndarray of shape (n_columns,)
            Their eigenvalues.
        complement_cost : float
            The eigenvalue of every direction orthogonal to ``bases``.

        Returns
        -------
        sparse array of shape (n_samples, n_samples)
        """
        diagonal = sparse.diags_array(complement_cost * self.count_memberships())
        return self.assemble_matrix(bases, costs - complement_cost) + diagonal

    def count_memberships(self) -> Array:
        """Count the neighborhoods that contain each row."""
        keep_mask = np.arange(self.graph.n_neighbors) < self.counts[:, None]
        return 1.0 + np.bincount(self.graph.indices[keep_mask], minlength=len(keep_mask))

    def compute_residual_fraction(self, dimension: int) -> float:
        """Compute the median fraction of local variance outside ``dimension`` principal axes."""

        def compute_fractions(grams: Array, rows: slice) -> Array:
            values = np.linalg.eigvalsh(center_grams(grams))
            total = values.sum(axis=1)
            return np.asarray(values[:, :-dimension].sum(axis=1) / np.where(total > 0, total, 1))

        stride = math.ceil(len(self.counts) / _SAMPLE_SIZE)
        return float(np.median(map_neighborhoods(self.X, self.graph, compute_fractions, stride)))


def compute_reconstruction_weights(grams: Array, reg: float) -> Array:
    """Compute LLE's weights: the ``w`` with sum 1 that minimizes ``w.T (G + reg I) w``.

    Parameters
    ----------
    grams : ndarray of shape (n_samples, n_neighbors, n_neighbors)
        The local Gram matrices ``G``, as in `map_neighborhoods`.
    reg : float

    Returns
    -------
    ndarray of shape (n_samples, n_neighbors, 1)
    """
    k = grams.shape[1]
    weights = np.linalg.solve(grams + reg * np.eye(k), np.ones((k, 1)))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))


def build_residual_coefficients(weights: Array) -> Array:
    """Build the coefficients of the residual ``sum_j w_j (x_i - x_j)``.

    Parameters
    ----------
    weights : ndarray of shape (n_samples, n_neighbors, n_columns)

    Returns
    -------
    ndarray of shape (n_samples, n_neighbors + 1, n_columns)
        The coefficient of the row itself comes first.
    """
    return np.concatenate([weights.sum(axis=1, keepdims=True), -weights], axis=1)


def compute_tangent_coordinates(grams: Array, dimension: int) -> Array:
    """Project each neighborhood onto the leading principal axes of the neighbors.

    The row itself is excluded from the fit. An outlier would otherwise tilt the tangent space
    toward itself, and could then take any coordinate at no cost.

    Parameters
    ----------
    grams : ndarray of shape (n_samples, n_neighbors, n_neighbors)
        The local Gram matrices, as in `map_neighborhoods`, scaled to trace 1.
    dimension : int
        The dimension of the tangent spaces.

    Returns
    -------
    ndarray of shape (n_samples, n_neighbors + 1, dimension)
        The row itself comes first. Axes beyond the local rank are zero.
    """
    means = grams.mean(axis=2, keepdims=True)
    row_products = means.mean(axis=1, keepdims=True) - means  # (x_a - mean).(x_row - mean)
    values, vectors = np.linalg.eigh(grams + row_products - means.transpose(0, 2, 1))
    values, vectors = values[:, None, : -dimension - 1 : -1], vectors[:, :, : -dimension - 1 : -1]
    is_significant = values > 1e-14
    norms = np.sqrt(np.where(is_significant, values, 1))
    row_coordinates = row_products.transpose(0, 2, 1) @ vectors / norms
    return np.concatenate([row_coordinates, vectors * norms], axis=1) * is_significant


def orthonormalize_with_constant(columns: Array) -> Array:
    """Run Gram-Schmidt on a constant column, followed by each neighborhood's columns.

    Parameters
    ----------
    columns : ndarray of shape (n_samples, size, n_columns)

    Returns
    -------
    ndarray of shape (n_samples, size, n_columns + 1)
        A linearly dependent column becomes zero.
    """
    bases = np.concatenate([np.ones((*columns.shape[:2], 1)), columns], axis=2)
    for j in range(bases.shape[2]):
        column, previous = bases[:, :, j : j + 1], bases[:, :, :j]
        initial_norm = np.linalg.norm(column, axis=1, keepdims=True)
        for _ in range(2):
            column -= previous @ (previous.transpose(0, 2, 1) @ column)
        norm = np.linalg.norm(column, axis=1, keepdims=True)
        column /= np.where(norm > 1e-7 * initial_norm, norm, np.inf)
    return bases
