"""Measure the agreement of two embeddings of the same rows, in neighborhoods and in clusters.

scikit-learn and SciPy are imported inside the functions: the plots and the command line import
this module for `Stability`, and do not need them.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drkit.numerics import Array, search_graph

# Heuristic: each candidate cluster count costs one clustering and one silhouette.
_MAX_CLUSTER_COUNT = 12


@dataclass(frozen=True, eq=False)
class EmbeddingSignature:
    """A summary of an embedding that is invariant to translation, rotation and scale."""

    neighbor_indices: Array
    cluster_labels: Array

    @classmethod
    def from_embedding(cls, embedding: Array, n_neighbors: int, n_clusters: int) -> Self:
        graph = search_graph(embedding, n_neighbors, exact=True)
        return cls(graph.indices, _find_ward_clusters(embedding, n_clusters))

    def compare_neighbors(self, other: Self) -> float:
        """Compute the fraction of shared neighbors, rescaled so that chance is 0."""
        row_count, k = self.neighbor_indices.shape
        merged = np.sort(np.hstack([self.neighbor_indices, other.neighbor_indices]))
        shared_fraction = np.count_nonzero(merged[:, 1:] == merged[:, :-1]) / (row_count * k)
        chance = k / (row_count - 1)
        return float((shared_fraction - chance) / (1 - chance))

    def compare_clusters(self, other: Self) -> float:
        """Compute the adjusted Rand index (Hubert and Arabie 1985)."""
        from sklearn.metrics import adjusted_rand_score

        return float(adjusted_rand_score(self.cluster_labels, other.cluster_labels))


def select_cluster_count(embedding: Array) -> int:
    """Return the number of Ward clusters with the highest silhouette score."""
    from sklearn.metrics import pairwise_distances, silhouette_score

    distances = pairwise_distances(embedding.astype(np.float64))
    silhouettes = {
        count: silhouette_score(distances, labels, metric="precomputed")
        for count in range(2, min(_MAX_CLUSTER_COUNT, len(embedding) - 1) + 1)
        if (labels := _find_ward_clusters(embedding, count)).any()
    }
    return max(silhouettes, key=silhouettes.__getitem__, default=2)


def _find_ward_clusters(embedding: Array, n_clusters: int) -> Array:
    """Cluster deterministically, so that any disagreement comes from the embeddings."""
    from scipy.cluster.hierarchy import fcluster, ward

    return np.asarray(fcluster(ward(embedding), n_clusters, "maxclust") - 1)
