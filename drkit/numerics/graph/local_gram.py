"""The Gram matrix of each row's neighborhood, from coordinates or from distances alone."""

import math
from collections.abc import Callable

import numpy as np

from drkit.numerics.distances.metrics import ANGULAR_METRICS, fit_metric, get_metric_properties
from drkit.numerics.distances.pairwise import normalize_rows, paired_distances
from drkit.numerics.knn_graph import KnnGraph
from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.types import Array, Matrix, Metric, is_sparse

# Float64 entries per task: 1 MiB. Heuristic: it trades task overhead against cache use.
_BLOCK_ENTRIES = 2**17


def map_neighborhoods(
    X: Matrix, graph: KnnGraph, function: Callable[[Array, slice], Array], stride: int = 1
) -> Array:
    """Apply a function to blocks of local Gram matrices, on the thread pool.

    ``grams[i, a, b]`` is ``(x_a - x_i) @ (x_b - x_i)`` for the neighbors a and b of row i. Under an
    angular metric the ``x`` are normalized rows, and under a norm the plain coordinates. Under any
    other metric they are the Euclidean points that fit the neighborhood's distances best.

    Parameters
    ----------
    X : ndarray or csr_array of shape (n_samples, n_features)
        The rows, or their distance matrix if the graph's metric is ``"precomputed"``.
    graph : KnnGraph
    function : callable
        ``function(grams, rows)`` takes float64 matrices of shape (m, n_neighbors, n_neighbors) and
        the slice of their rows, and returns an array of length m.
    stride : int, default=1
        Use only every ``stride``-th row.

    Returns
    -------
    ndarray
        The results, concatenated in row order.
    """
    n, k = graph.indices.shape
    is_norm = get_metric_properties(graph.metric).is_norm
    metric = "euclidean" if is_norm else fit_metric(graph.metric, X)
    uses_distances = is_sparse(X) or not _is_euclidean(metric)
    if metric in ANGULAR_METRICS and not uses_distances:
        X = normalize_rows(X, metric)

    def process_block(start: int, stop: int) -> Array:
        rows = slice(start * stride, min(n, stop * stride), stride)
        if uses_distances:
            members = np.column_stack([np.arange(start, stop) * stride, graph.indices[rows]])
            return function(_compute_grams_from_distances(X, members, metric), rows)
        offsets = np.subtract(X[graph.indices[rows]], X[rows, None], dtype=np.float64)
        return function(offsets @ offsets.transpose(0, 2, 1), rows)

    block_size = max(8, _BLOCK_ENTRIES // (k * (k if uses_distances else max(k, X.shape[1]))))
    return np.concatenate(run_blocks(process_block, math.ceil(n / stride), block_size))


def center_grams(grams: Array) -> Array:
    """Convert to Gram matrices of each row (first) and its neighbors, about their common mean."""
    centered = np.pad(grams, ((0, 0), (1, 0), (1, 0)))
    centered -= centered.mean(axis=1, keepdims=True)
    centered -= centered.mean(axis=2, keepdims=True)
    return centered


def _is_euclidean(metric: Metric) -> bool:
    """Return whether the metric is a function of Euclidean distances between (normalized) rows."""
    return metric == "euclidean" or metric in ANGULAR_METRICS


def _compute_grams_from_distances(X: Matrix, members: Array, metric: Metric) -> Array:
    """Apply the law of cosines. The first index in each row of ``members`` is the origin."""
    m, size = members.shape
    a, b = np.triu_indices(size, 1)
    squared = np.zeros((m, size, size))
    if metric == "precomputed":
        squared[:, a, b] = np.square(X[members[:, a], members[:, b]], dtype=np.float64)
    else:
        unique_indices, inverse = np.unique(members, return_inverse=True)
        rows = X[unique_indices].astype(np.float64)
        distances = paired_distances(rows, rows, inverse[:, a], inverse[:, b], metric)
        squared[:, a, b] = 2 * distances if metric in ANGULAR_METRICS else distances**2
    squared[:, b, a] = squared[:, a, b]
    grams: Array = (squared[:, :1, 1:] + squared[:, 1:, :1] - squared[:, 1:, 1:]) / 2
    if _is_euclidean(metric):
        return grams
    # Non-Euclidean distances give negative eigenvalues, which are clipped.
    values, vectors = np.linalg.eigh(grams)
    return np.asarray((vectors * np.maximum(values, 0)[:, None, :]) @ vectors.transpose(0, 2, 1))
