"""Gaussian affinities on a neighbor graph, and the eigenvectors of its Laplacian."""

import operator
from dataclasses import replace

import numpy as np
from scipy import sparse

from drkit.numerics.distances.metrics import ANGULAR_METRICS
from drkit.numerics.eigen.dispatch import Eigenpairs, compute_bottom_eigenpairs
from drkit.numerics.graph.adaptive_neighbors import build_truncated_adjacency
from drkit.numerics.graph.components import label_components
from drkit.numerics.graph.sparse_blocks import symmetrize_graph
from drkit.numerics.knn_graph import KnnGraph
from drkit.numerics.types import Array, Sparse

# Weights are at least exp(-20), about 2e-9. Heuristic: far above the eigensolvers' round-off.
_MAX_EXPONENT = 20


def compute_affinities(graph: KnnGraph, counts: Array | None = None, width: float = 1.0) -> Sparse:
    """Compute locally scaled Gaussian affinities, averaged over both directions of each edge.

    The directed weight is ``exp(-(d_ij / (width * s_i)) ** 2)``, where ``s_i`` is the distance to
    row i's farthest neighbor. It follows the local density and never underflows, even for outliers.

    Parameters
    ----------
    graph : KnnGraph
    counts : ndarray of int of shape (n_samples,), optional
        The number of neighbors of each row; all by default.
    width : float, default=1.0

    Returns
    -------
    csr_array of shape (n_samples, n_samples)
        Symmetric, in float64.
    """
    n, k = graph.indices.shape
    counts = np.full(n, k) if counts is None else counts
    squared_radii = compute_squared_distances(graph)[np.arange(n), counts - 1]
    directed = build_gaussian_adjacency(graph, counts, width**2 * squared_radii) / 2
    return symmetrize_graph(directed, operator.add)


def compute_squared_distances(graph: KnnGraph) -> Array:
    """Compute the squared edge lengths for a Gaussian.

    Parameters
    ----------
    graph : KnnGraph

    Returns
    -------
    ndarray of shape (n_samples, n_neighbors)
        In float64. An angular distance is unchanged: it is already half a squared chord length.
    """
    return graph.distances.astype(np.float64) ** (1 if graph.metric in ANGULAR_METRICS else 2)


def build_gaussian_adjacency(graph: KnnGraph, counts: Array, squared_widths: Array) -> Sparse:
    """Build the directed weights ``exp(-d_ij ** 2 / squared_widths[i])``.

    Weights are clipped from below, so that no eigensolver mistakes an edge for a cut.

    Parameters
    ----------
    graph : KnnGraph
    counts : ndarray of int of shape (n_samples,)
        The number of neighbors of each row.
    squared_widths : ndarray of shape (n_samples,)

    Returns
    -------
    csr_array of shape (n_samples, n_samples)
    """
    divisors = np.where(squared_widths > 0, squared_widths, 1)[:, None]
    exponents = np.minimum(compute_squared_distances(graph) / divisors, _MAX_EXPONENT)
    return build_truncated_adjacency(graph, counts, np.exp(-exponents))


def build_laplacian(W: Sparse) -> tuple[Sparse, Array]:
    """Build the unnormalized graph Laplacian.

    Parameters
    ----------
    W : sparse array of shape (n_samples, n_samples)
        Symmetric edge weights.

    Returns
    -------
    laplacian : csr_array of shape (n_samples, n_samples)
        ``diag(degrees) - W``.
    degrees : ndarray of shape (n_samples,)
    """
    degrees = np.asarray(W.sum(axis=1), np.float64)
    return sparse.csr_array(sparse.diags_array(degrees) - W), degrees


def compute_laplacian_eigenpairs(W: Sparse, k: int) -> Eigenpairs:
    """Compute the smallest nontrivial eigenpairs of ``(D - W) v = t D v``.

    Parameters
    ----------
    W : sparse array of shape (n_samples, n_samples)
        Symmetric edge weights, with the degree matrix ``D``.
    k : int
        At most ``n_samples`` minus the number of connected components.

    Returns
    -------
    Eigenpairs
        Without the vectors that are constant on every connected component. Each vector has mean 0
        and mean square 1, weighted by degree.
    """
    laplacian, degrees = build_laplacian(W)
    labels = label_components(W)
    indicators = labels[:, None] == np.arange(labels.max() + 1)
    pairs = compute_bottom_eigenpairs(laplacian, k, np.where(degrees > 0, degrees, 1), indicators)
    return replace(pairs, vectors=pairs.vectors * np.sqrt(degrees.sum()))
