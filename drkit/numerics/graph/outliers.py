"""Detection of rows that distort a fit to a neighbor graph, and are better transformed after it."""

import numpy as np

from drkit.numerics.graph.laplacian import compute_squared_distances
from drkit.numerics.knn_graph import KnnGraph
from drkit.numerics.types import Array

# An outlier's neighborhood radius exceeds this multiple of its neighbors' median radius, and at
# most this fraction of the rows are outliers. Heuristics: sensitivity against false positives.
_MIN_RADIUS_RATIO, _MAX_OUTLIER_FRACTION = 4, 0.05
# A jump is a ratio of consecutive neighbor distances above this value. Heuristic, as above.
_MIN_JUMP_RATIO = 3
# On a 1-D manifold without duplicates, about 0.44 of the rows have a jump.
_MAX_CHANCE_JUMP_FRACTION = 0.6


def find_graph_outliers(graph: KnnGraph) -> Array:
    """Flag each row whose neighborhood radius is several times those of its neighbors.

    Its long edges would outweigh all others, and may short-circuit the manifold.

    Parameters
    ----------
    graph : KnnGraph

    Returns
    -------
    ndarray of bool of shape (n_samples,)
        All False if more than 5% of the rows qualify: they are then a diffuse part of the data.
    """
    squared_radii = compute_squared_distances(graph)[:, -1]
    medians = np.median(squared_radii[graph.indices], axis=1)
    is_outlier = (squared_radii > _MIN_RADIUS_RATIO**2 * medians) & (medians > 0)
    return np.asarray(is_outlier & (is_outlier.mean() <= _MAX_OUTLIER_FRACTION))


def find_near_duplicates(graph: KnnGraph) -> Array:
    """Flag each row that is a near-duplicate of a row with a lower index.

    Near-duplicates are the neighbors that precede a jump in a row's sorted distances. They occupy
    neighbor slots and reconstruct each other without constraining the manifold.

    Parameters
    ----------
    graph : KnnGraph

    Returns
    -------
    ndarray of bool of shape (n_samples,)
        All False if no more rows have a jump than chance explains.
    """
    squared_distances = compute_squared_distances(graph)
    is_jump = _MIN_JUMP_RATIO**2 * squared_distances[:, :-1] < squared_distances[:, 1:]
    if is_jump.any(axis=1).mean() <= _MAX_CHANCE_JUMP_FRACTION:
        return np.zeros(len(is_jump), bool)
    precedes_jump = np.logical_or.accumulate(is_jump[:, ::-1], axis=1)[:, ::-1]
    has_lower_index = graph.indices[:, :-1] < np.arange(len(is_jump))[:, None]
    return np.asarray((precedes_jump & has_lower_index).any(axis=1))
