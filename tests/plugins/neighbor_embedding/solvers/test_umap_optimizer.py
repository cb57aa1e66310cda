"""The parts of UMAP's optimizer, and the effect of each tuned step on the embedding.

Each threshold on an embedding lies between the values with and without the step. The comment
beside it gives their ranges over four seeds.
"""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.sparse import diags_array
from sklearn.cluster import HDBSCAN
from sklearn.datasets import load_digits, make_blobs, make_swiss_roll
from sklearn.manifold import trustworthiness
from sklearn.metrics import adjusted_rand_score, silhouette_score

import drkit
from drkit_plugins.neighbor_embedding.solvers import MemoryLayout, umap_optimizer
from drkit_plugins.neighbor_embedding.solvers.umap_optimizer import (
    apply_heat_kernel,
    estimate_flatness,
)

DIGITS, LABELS = load_digits(return_X_y=True)


def compute_neighbor_recall(X, scores):
    expected, actual = (drkit.knn_graph(rows, 10).indices for rows in (X, scores))
    return (expected[:, :, None] == actual[:, None]).any(axis=2).mean()


def test_initial_smoothing_gathers_clusters_from_random_initialization():
    scores, _ = drkit.reduce(DIGITS, "umap", init="random", n_epochs=30)
    # 0.39 to 0.40, and 0.22 to 0.25 without smoothing.
    assert compute_neighbor_recall(DIGITS, scores) > 0.3


def test_small_data_has_enough_negative_samples_to_preserve_neighbors():
    X, _ = make_blobs(2000, 30, centers=40, cluster_std=3, random_state=0)
    scores, _ = drkit.reduce(X, "umap")
    # 0.383 to 0.387, and 0.356 to 0.363 with 16 negative samples.
    assert compute_neighbor_recall(X, scores) > 0.373


@pytest.mark.parametrize(
    ("constant", "disabled", "n_components"),
    [
        ("_FINAL_REPULSIONS", (2.5, 2.5), 2),
        ("_SCALE_1D", 1, 1),
    ],
)
def test_step_preserves_more_neighbors_of_large_data(constant, disabled, n_components, monkeypatch):
    X = np.random.default_rng(0).normal(size=(10_001, 4))
    actual, _ = drkit.reduce(X, "umap", n_components)
    monkeypatch.setattr(umap_optimizer, constant, disabled)
    baseline, _ = drkit.reduce(X, "umap", n_components)
    assert compute_neighbor_recall(X, actual) > 1.02 * compute_neighbor_recall(X, baseline)


@pytest.mark.parametrize("n_components", [2, 5, 10])
def test_clusters_are_as_well_separated_as_in_umap_learn(n_components):
    """umap-learn gives 18 clusters, an index of 0.81 and a silhouette of 0.69 in 5-D."""
    scores, _ = drkit.reduce(DIGITS, "umap", n_components, metric="cosine", min_dist=0)
    clusters = HDBSCAN(min_cluster_size=10, min_samples=11, copy=True).fit_predict(scores)
    assert clusters.max() + 1 <= 18
    assert adjusted_rand_score(LABELS, clusters) > 0.8
    # 0.688 to 0.709, and 0.658 to 0.678 with a constant repulsion. 2-D varies most.
    assert silhouette_score(scores, LABELS) > (0.65 if n_components == 2 else 0.68)


def test_weak_initial_repulsion_gathers_scattered_clusters():
    initial = np.random.default_rng(0).normal(size=(len(DIGITS), 2))
    scores, _ = drkit.reduce(DIGITS, "umap", init=initial)
    # 0.60 to 0.64, and 0.42 to 0.54 if the repulsion starts at its peak.
    assert silhouette_score(scores, LABELS) > 0.55


def test_repulsion_peak_is_omitted_on_few_rows(monkeypatch):
    def compute_mean_recall():
        fits = (drkit.reduce(DIGITS[:40], "umap", random_state=seed) for seed in range(32))
        return np.mean([compute_neighbor_recall(DIGITS[:40], scores) for scores, _ in fits])

    actual = compute_mean_recall()
    monkeypatch.setattr(umap_optimizer, "_MAX_CONSTANT_REPULSION_ROWS", 0)
    assert actual > compute_mean_recall() + 0.005  # Means of 0.72 and 0.70.


def test_surface_is_not_torn_by_repulsion_peak():
    def compute_stretched_fraction(seed):
        X, _ = make_swiss_roll(1500, random_state=seed)
        scores, _ = drkit.reduce(X, "umap", random_state=seed)
        lengths = np.linalg.norm(scores[drkit.knn_graph(X, 10).indices] - scores[:, None], axis=2)
        return np.mean(lengths > 8 * np.median(lengths))

    # The mean is 0.0043, and 0.0078 with the peak.
    assert np.mean([compute_stretched_fraction(seed) for seed in range(4)]) < 0.006


def test_one_component_preserves_neighborhoods():
    scores, _ = drkit.reduce(DIGITS, "umap", 1)
    assert trustworthiness(DIGITS, scores) > 0.95  # 0.97, and 0.91 with the repulsion's peak.


@pytest.mark.parametrize("time", [0.1, 3, 50])
def test_heat_kernel_matches_matrix_exponential(time):
    rng = np.random.default_rng(0)
    weights, values = rng.uniform(0.2, 1, 99), rng.normal(size=(100, 2))
    path_graph = diags_array([weights, weights], offsets=[-1, 1]).tocsr()
    transitions = path_graph.toarray() / path_graph.sum(axis=1)[:, None]
    expected = expm(time * (transitions - np.eye(100))) @ values
    layout = MemoryLayout.from_graph(path_graph)
    actual = apply_heat_kernel(layout.pack_edges(path_graph), layout.pack_scores(values), time)
    np.testing.assert_allclose(layout.unpack_scores(actual, 2), expected, atol=1e-3)


@pytest.mark.parametrize(
    ("n_features", "metric", "n_components", "expected"),
    [
        (2, "euclidean", 2, 1),
        (3, "cosine", 2, 1),
        (5, "euclidean", 2, 0),
        (6, "cosine", 2, 0),
        (4, "euclidean", 1, 0),
    ],
)
def test_flatness_is_one_only_for_surfaces(n_features, metric, n_components, expected):
    X = np.random.default_rng(0).normal(size=(500, n_features))
    assert estimate_flatness(drkit.knn_graph(X, 14, metric=metric), n_components) == expected
