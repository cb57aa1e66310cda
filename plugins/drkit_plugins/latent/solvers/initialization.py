"""Initialization for models whose optimizer finds only a local optimum."""

import numpy as np

import drkit
from drkit import numerics
from drkit.numerics import Array

_MIN_LANDMARKS = 256  # A heuristic that trades the time of Isomap against its accuracy.
# A standard deviation, for scores with a mean square of 1. A heuristic: enough to give every axis
# a positive variance, and too small to change the layout.
_JITTER = 1e-3
_NEIGHBOR_COUNT = 12  # The default n_neighbors of `drkit.GraphMethod`.
# The fraction of the local variance outside the tangent spaces, up to which the data counts as a
# manifold. The value at which the tangent methods stop trusting their tangent spaces.
_MAX_LOCAL_RESIDUAL = 0.1
# The fraction of the variance outside the principal axes, from which a manifold counts as curved.
# A heuristic: below it, a projection rarely maps two parts of a manifold onto each other.
_MIN_GLOBAL_RESIDUAL = 0.1


def search_init_graph(X: Array) -> drkit.KnnGraph:
    """Search the neighbor graph for `compute_isomap_init`."""
    return numerics.search_graph(X, min(_NEIGHBOR_COUNT, len(X) - 1))


def is_curved_manifold(X: Array, graph: drkit.KnnGraph, dimension: int) -> bool:
    """Test whether principal scores X have ``dimension`` dimensions locally, but not globally."""
    variances = X.var(axis=0)
    is_curved = variances[dimension:].sum() > _MIN_GLOBAL_RESIDUAL * variances.sum()
    # With fewer neighbors, the neighborhoods of any data are nearly flat.
    if not is_curved or graph.n_neighbors < 2 * dimension:
        return False
    neighborhoods = numerics.Neighborhoods(X, graph, np.full(len(X), graph.n_neighbors))
    return neighborhoods.compute_residual_fraction(dimension) < _MAX_LOCAL_RESIDUAL


def exclude_outliers(
    task: drkit.Task, X: Array, graph: drkit.KnnGraph
) -> tuple[Array, drkit.KnnGraph]:
    """Drop the rows that lie far from all their neighbors. Return the rest and their graph."""
    is_outlier = numerics.find_graph_outliers(graph)
    if not is_outlier.any():
        return X, graph
    task.note(
        "outliers_set_aside",
        f"{is_outlier.sum():,} of the rows lie far from all their neighbors. They were excluded "
        "from the fit, and then transformed as new rows.",
    )
    X = X[~is_outlier]
    return X, numerics.search_graph(X, min(graph.n_neighbors, len(X) - 1))


def compute_isomap_init(
    X: Array, graph: drkit.KnnGraph, n_components: int, rng: np.random.Generator
) -> Array:
    """Compute landmark Isomap with a mean square of 1, jittered so that no axis is constant."""
    landmarks = numerics.select_random_landmarks(len(X), max(_MIN_LANDMARKS, 4 * n_components), rng)
    distances = numerics.compute_shortest_paths(numerics.build_bridged_graph(X, graph), landmarks)
    scores = numerics.compute_landmark_mds(distances**2, landmarks, n_components).scores
    positions = rng.normal(0, _JITTER, (len(X), n_components))
    positions[:, : scores.shape[1]] += scores / np.sqrt(np.square(scores).sum() / positions.size)
    return positions


def select_covering_rows(X: Array, max_count: int, rng: np.random.Generator) -> Array:
    """Select the indices of distinct rows that cover X evenly, by max-min sampling."""
    return numerics.select_maxmin_landmarks(
        lambda row, _: np.linalg.norm(X - X[row], axis=1), len(X), max_count, rng
    )
