"""Measures of the distances between all pairs of rows."""

import numpy as np

import drkit
from drkit.numerics import Array

# The standard error that this many triplets add is at most 0.0025.
_TRIPLET_COUNT = 40_000


class DistanceRankCorrelation(drkit.Measure):
    """Spearman's correlation between distances in the data and in the embedding."""

    name = "distance_rank_correlation"
    group = "global"
    aliases = ("spearman",)

    def measure(self, embedding: drkit.Embedding) -> float:
        original, embedded = (ranks - ranks.mean() for ranks in embedding.distance_ranks)
        norms = np.linalg.norm(original) * np.linalg.norm(embedded)
        return float(np.clip(original @ embedded / norms, -1, 1)) if norms else np.nan


class Stress(drkit.Measure):
    """The relative error of the embedding's distances, at their optimal scale. 0 is best.

    The minimum over `a` of `|d - a e| / |d|`, for distances `d` in the data and `e` in the
    embedding. Without `a`, the arbitrary scale of t-SNE or UMAP would determine the value.
    """

    name = "stress"
    group = "global"
    higher_is_better = False

    def measure(self, embedding: drkit.Embedding) -> float:
        original, embedded = embedding.data_distances, embedding.embedding_distances
        if not original.any():
            return np.nan
        scale = (original @ embedded) / (embedded @ embedded) if embedded.any() else 0.0
        return float(np.linalg.norm(original - scale * embedded) / np.linalg.norm(original))


class TripletAccuracy(drkit.Measure):
    """How often the nearer of two rows to a third is also nearer in the embedding. Chance is 0.5.

    The triplets are random (Wang, Huang, Rudin and Shaposhnik 2021). Those that are tied in the
    data are omitted, and a tie in the embedding counts half.
    """

    name = "triplet_accuracy"
    group = "global"
    is_default = False

    def measure(self, embedding: drkit.Embedding) -> float:
        nearer, farther = embedding.compute_once(
            TripletAccuracy, lambda: _draw_triplets(embedding.data_distances)
        )
        distances = embedding.embedding_distances
        signs = np.sign(distances[farther] - distances[nearer])
        return float((1 + signs.mean()) / 2) if len(signs) else np.nan


def _draw_triplets(distances: Array) -> tuple[Array, Array]:
    """Return the indices in condensed ``distances`` of each triplet's nearer and farther pair."""
    n = int(np.sqrt(2 * len(distances))) + 1
    rng = np.random.default_rng(0)
    anchors = rng.integers(n, size=_TRIPLET_COUNT)
    others = (anchors + rng.integers(1, n, (2, _TRIPLET_COUNT))) % n
    low, high = np.minimum(anchors, others), np.maximum(anchors, others)
    first, second = low * (2 * n - low - 3) // 2 + high - 1
    is_nearer, is_farther = (
        distances[first] < distances[second],
        distances[first] > distances[second],
    )
    nearer = np.concatenate([first[is_nearer], second[is_farther]])
    return nearer, np.concatenate([second[is_nearer], first[is_farther]])
