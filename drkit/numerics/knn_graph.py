"""The k-nearest-neighbor graph. Importing it loads neither SciPy nor numba."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from drkit.numerics.types import Array, Metric, Sparse


@dataclass(frozen=True, eq=False, repr=False)
class KnnGraph:
    """The k nearest other rows of each row.

    Attributes
    ----------
    indices : ndarray of int32, shape (n_samples, n_neighbors)
        The neighbors of each row, sorted by distance and then by index.
    distances : ndarray, shape (n_samples, n_neighbors)
        The distances to them, in the precision of the data.
    metric : str or callable
        The metric of the distances.
    exact : bool
        Whether the search was exact.
    order : ndarray of int, shape (n_samples,), or None
        A permutation of the rows that keeps neighbors close in memory, if the search produced one.
    """

    indices: Array
    distances: Array
    metric: Metric = "euclidean"
    exact: bool = True
    order: Array | None = None

    @property
    def n_neighbors(self) -> int:
        """The number of neighbors of each row."""
        return int(self.indices.shape[1])

    def nearest(self, n_neighbors: int) -> KnnGraph:
        """Return the graph with at most the nearest ``n_neighbors`` of each row."""
        if n_neighbors >= self.n_neighbors:
            return self
        return replace(
            self,
            indices=self.indices[:, :n_neighbors].copy(),
            distances=self.distances[:, :n_neighbors].copy(),
        )

    def to_sparse(self, weights: Array | None = None) -> Sparse:
        """Return the directed graph as a sparse matrix.

        Parameters
        ----------
        weights : ndarray, shape (n_samples, n_neighbors), optional
            The value of each edge. The default is its distance.

        Returns
        -------
        csr_array, shape (n_samples, n_samples)
        """
        from scipy.sparse import csr_array

        n, k = self.indices.shape
        values = self.distances if weights is None else weights
        indptr = np.arange(0, n * k + 1, k, dtype=np.int32 if n * k < 2**31 else np.int64)
        return csr_array((values.flatten(), self.indices.flatten(), indptr), shape=(n, n))

    @cached_property
    def piece_of_row(self) -> Array:
        """The connected component (0, 1, ...) of each row, with edges taken as undirected."""
        from scipy.sparse.csgraph import connected_components

        adjacency = self.to_sparse(np.ones(self.indices.shape))
        return np.asarray(connected_components(adjacency, connection="weak")[1])

    @property
    def n_connected_components(self) -> int:
        """The number of connected components, with edges taken as undirected."""
        return int(self.piece_of_row.max()) + 1

    def __repr__(self) -> str:
        search = "exact" if self.exact else "approximate"
        return (
            f"KnnGraph({len(self.indices):,} rows, {self.n_neighbors} neighbors, "
            f"{getattr(self.metric, '__name__', self.metric)}, {search})"
        )
