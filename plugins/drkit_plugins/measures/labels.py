"""Measures of how an embedding shows the classes. Unlabeled rows are ignored."""

import numpy as np

import drkit
from drkit.numerics import Array
from drkit_plugins.measures import solvers

# Heuristic: with more rows, k-means takes longer than most fits, and the index hardly changes.
_MAX_CLUSTERED_ROWS = 10_000


class CentroidRankCorrelation(drkit.Measure):
    """Spearman's correlation between the distances of class centroids in the data and embedding.

    It needs at least three classes (Huang, Wang, Rudin and Browne 2022).
    """

    name = "centroid_rank_correlation"
    group = "label"
    is_default = False

    def measure(self, embedding: drkit.Embedding) -> float:
        if _count_classes(embedding.labels) < 3:
            return np.nan
        original, embedded = _compute_centroid_distances(embedding)
        return solvers.correlate_ranks(original[1], embedded[1])


class LabelTrustworthiness(drkit.Measure):
    """How little the classes that are separate in the data overlap in the embedding. 1 is best.

    The separation of two classes is their distance consistency: the fraction of their rows that
    are nearer to their own centroid. This is 1 less the mean loss of separation over the pairs of
    classes (Jeon, Kuo, Aupetit, Ma and Seo 2024).
    """

    name = "label_trustworthiness"
    group = "label"
    is_default = False

    def measure(self, embedding: drkit.Embedding) -> float:
        return float(1 - np.maximum(-_compute_separation_gains(embedding), 0).mean())


class LabelContinuity(drkit.Measure):
    """How little the classes that overlap in the data separate in the embedding. 1 is best.

    This is 1 less the mean gain of separation, as `label_trustworthiness` defines it. An embedding
    that mixes all classes also scores 1, so read the two together.
    """

    name = "label_continuity"
    group = "label"
    is_default = False

    def measure(self, embedding: drkit.Embedding) -> float:
        return float(1 - np.maximum(_compute_separation_gains(embedding), 0).mean())


class ClusterAgreement(drkit.Measure):
    """The adjusted Rand index of k-means clusters of the embedding. 1 is best; chance is 0."""

    name = "cluster_agreement"
    group = "label"
    is_default = False

    def measure(self, embedding: drkit.Embedding) -> float:
        if embedding.labels is None:
            return np.nan
        rows = embedding.sample_rows(_MAX_CLUSTERED_ROWS)
        rows = rows[embedding.labels[rows] >= 0]
        if _count_classes(labels := embedding.labels[rows]) < 2:
            return np.nan
        return solvers.score_kmeans_clusters(embedding.scores[rows], labels)


def _count_classes(labels: Array | None) -> int:
    return 0 if labels is None else len(np.unique(labels[labels >= 0]))


def _compute_centroid_distances(embedding: drkit.Embedding) -> list[tuple[Array, Array]]:
    """Return the result of `compute_centroid_distances` in the data and in the embedding."""
    labels = embedding.labels
    assert labels is not None
    original = embedding.compute_once(
        __name__, lambda: solvers.compute_centroid_distances(embedding.X, labels, embedding.metric)
    )
    scores = embedding.scores.astype(np.float64)
    return [original, solvers.compute_centroid_distances(scores, labels, "euclidean")]


def _compute_separation_gains(embedding: drkit.Embedding) -> Array:
    """For each pair of classes, subtract the consistency in the data from that in the embedding."""
    if (labels := embedding.labels) is None or _count_classes(labels) < 2:
        return np.array([np.nan])
    original, embedded = (
        solvers.compute_pairwise_consistency(to_centroids, labels)
        for to_centroids, _ in _compute_centroid_distances(embedding)
    )
    return np.asarray(embedded - original)
