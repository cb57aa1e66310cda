"""The statistics to which the estimators of intrinsic dimension fit a power law."""

import numpy as np
import scipy  # Each submodule loads at its first use.

from drkit.numerics import Array, search_graph

# A longer tree edge, in median edge lengths, is attributed to an outlier. Heuristic: it trades
# robustness against truncating the edges of sparse regions.
_MAX_EDGE_RATIO = 20


def compute_gamma_correction(k: Array, exponent: float) -> Array:
    """Compute the ratio of ``k ** exponent`` to ``Gamma(k + exponent) / Gamma(k)``."""
    log_ratio = scipy.special.gammaln(k) - scipy.special.gammaln(k + exponent)
    return np.asarray(np.exp(log_ratio) * k**exponent)


def find_halving_radius(distances: Array) -> float:
    """Find the radius at which a greedy packing keeps half of the rows."""

    def count_excess(radius: float) -> float:
        is_available, packing_size = np.ones(len(distances), bool), 0
        for row, row_distances in enumerate(distances):
            if is_available[row]:
                is_available &= row_distances >= radius
                packing_size += 1
        return packing_size - len(distances) / 2

    if not (bound := 2 * distances.max()):
        return 0.0
    return float(scipy.optimize.brentq(count_excess, 0, bound, xtol=1e-300, rtol=1e-3, disp=False))


def compute_geodesics(distances: Array, n_neighbors: int) -> Array:
    """Compute all shortest-path distances in the neighbor graph of a distance matrix."""
    edges = search_graph(distances, n_neighbors, "precomputed").to_sparse()
    return np.asarray(scipy.sparse.csgraph.shortest_path(edges, directed=False))


def compute_tree_length(distances: Array) -> float:
    """Compute the length of the minimum spanning forest, without the edges to outliers."""
    condensed = np.nan_to_num(scipy.spatial.distance.squareform(distances, checks=False))
    lengths = scipy.cluster.hierarchy.linkage(condensed, "single")[:, 2]
    return float(lengths[lengths <= _MAX_EDGE_RATIO * np.median(lengths)].sum())
