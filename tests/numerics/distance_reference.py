"""Brute-force references and data sets for the tests of distances and neighbors."""

import numpy as np
from scipy.spatial.distance import cdist

METRICS = ["euclidean", "cosine", "correlation", "manhattan"]


def compute_reference_distances(A, B, metric="euclidean"):
    return cdist(A, B, "cityblock" if metric == "manhattan" else metric)


def compute_reference_graph(X, k, metric="euclidean", rows=None):
    rows = np.arange(len(X)) if rows is None else rows
    distances = compute_reference_distances(X[rows], X, metric)
    distances[np.arange(len(rows)), rows] = np.inf
    indices = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return indices, np.take_along_axis(distances, indices, axis=1)


def compute_recall(X, graph):
    rows = np.arange(0, len(X), len(X) // 200)
    _, distances = compute_reference_graph(X, graph.n_neighbors, graph.metric, rows)
    return np.mean(graph.distances[rows] <= distances[:, -1:] * (1 + 1e-5))


def make_manifold(n, d, seed=0):
    """Sample a curved five-dimensional manifold in d columns."""
    rng = np.random.default_rng(seed)
    return np.sin(rng.normal(size=(n, 5)) @ rng.normal(0, 0.5, (5, d)))


def make_integers(*shape, dtype=np.float64):
    """Draw small integers, whose sums and products are exact in floating point."""
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


def add_outlier(X, magnitude):
    X = X.copy()
    X[0] = magnitude
    return X


def split_into_clusters(X, dtype, separation):
    return (X + separation * (np.arange(len(X)) % 3)[:, None]).astype(dtype)


EDGE_CASES = {
    "float32 offset": lambda X: (X + 1e4).astype(np.float32),
    "float64 offset": lambda X: X + 1e8,
    "tiny": lambda X: (X * 1e-30).astype(np.float32),
    "huge": lambda X: (X * 1e30).astype(np.float32),
    "mixed units": lambda X: (X * np.logspace(-6, 6, X.shape[1])).astype(np.float32),
    "outlier": lambda X: add_outlier(X, 1e7).astype(np.float32),
    "outlier whose square overflows": lambda X: add_outlier(X, 1e30).astype(np.float32),
    "float32 clusters": lambda X: split_into_clusters(X, np.float32, 1e5),
    "float64 clusters": lambda X: split_into_clusters(X, np.float64, 1e9),
    "ties": lambda X: np.round(X),
    "duplicates": lambda X: X[np.arange(len(X)) % 40],
}
