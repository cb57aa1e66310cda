"""Distances to the centroids of the classes."""

import numpy as np
from scipy import sparse, stats

from drkit import numerics
from drkit.numerics import Array, Matrix, Metric


def compute_centroid_distances(X: Matrix, labels: Array, metric: Metric) -> tuple[Array, Array]:
    """Compute the distances from the labeled rows to the centroids, and between the centroids.

    The shapes are (n_labeled, n_classes) and (n_classes, n_classes). Precomputed distances, and
    those of a metric under which a mean has no meaning, are read as Euclidean distances, which
    determine both results.
    """
    rows = np.flatnonzero(labels >= 0)
    _, codes, sizes = np.unique(labels[rows], return_inverse=True, return_counts=True)
    means = sparse.csr_array((1 / sizes[codes], (codes, rows)), (len(sizes), len(labels)))
    if metric != "precomputed":
        metric = numerics.fit_metric(metric, X)
        properties = numerics.get_metric_properties(metric)
        if not (properties.is_norm or properties.is_angular):
            X, metric = numerics.pairwise_distances(X, metric=metric), "precomputed"
    if metric != "precomputed":
        centroids = (means @ X).astype(X.dtype)
        to_centroids = numerics.pairwise_distances(X, centroids, metric)[rows]
        return to_centroids, numerics.pairwise_distances(centroids, metric=metric)
    to_classes = (means @ np.square(X, dtype=np.float64)).T
    between_classes = means @ to_classes
    variances = np.diagonal(between_classes) / 2
    squared = to_classes[rows] - variances, between_classes - variances - variances[:, None]
    return np.sqrt(np.maximum(squared[0], 0)), np.sqrt(np.maximum(squared[1], 0))


def compute_pairwise_consistency(to_centroids: Array, labels: Array) -> Array:
    """For each pair of classes, compute the fraction of their rows nearer to their own centroid.

    The shape is (n_pairs,). A row at equal distance from both centroids counts half.
    """
    _, codes, sizes = np.unique(labels[labels >= 0], return_inverse=True, return_counts=True)
    own = np.take_along_axis(to_centroids, codes[:, None], axis=1)
    counts = np.zeros((len(sizes), len(sizes)))
    np.add.at(counts, codes, (1 + np.sign(to_centroids - own)) / 2)
    fractions = (counts + counts.T) / (sizes + sizes[:, None])
    return np.asarray(fractions[np.triu_indices(len(sizes), 1)])


def correlate_ranks(first: Array, second: Array) -> float:
    """Compute Spearman's correlation between the upper triangles; NaN if one is constant."""
    pairs = np.triu_indices(len(first), 1)
    if not (np.ptp(first[pairs]) and np.ptp(second[pairs])):
        return np.nan
    return float(stats.spearmanr(first[pairs], second[pairs]).statistic)
