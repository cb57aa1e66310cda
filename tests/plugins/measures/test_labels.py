import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr

import drkit

Y = np.repeat(np.arange(5), [8, 12, 20, 5, 15])
X = np.random.default_rng(0).normal(size=(60, 6)) + np.random.default_rng(1).normal(size=(5, 6))[Y]
SCORES = X[:, :2] + np.column_stack([3 * (Y == 1), 0 * Y])
NAMES = ["label_trustworthiness", "label_continuity", "centroid_rank_correlation"]


def compute_centroids(rows):
    return np.array([rows[label == Y].mean(axis=0) for label in range(5)])


def compute_consistency(rows, pair):
    is_member = np.isin(Y, pair)
    nearest = cdist(rows[is_member], compute_centroids(rows)[list(pair)]).argmin(axis=1)
    return np.mean(np.take(pair, nearest) == Y[is_member])


@pytest.mark.parametrize("form", ["dense", "sparse", "precomputed", "partly labeled"])
def test_centroid_measures_match_definitions(form):
    pairs = itertools.combinations(range(5), 2)
    losses = np.array([compute_consistency(X, p) - compute_consistency(SCORES, p) for p in pairs])
    correlation = spearmanr(pdist(compute_centroids(X)), pdist(compute_centroids(SCORES)))[0]
    expected = [1 - losses.clip(0).mean(), 1 - (-losses).clip(0).mean(), correlation]
    assert max(expected) < 1
    arguments = {"X": X, "scores": SCORES, "labels": Y}
    arguments |= {
        "dense": {"X": drkit.Table(X, y=Y), "labels": None},
        "sparse": {"X": sparse.csr_array(X)},
        "precomputed": {"X": cdist(X, X), "metric": "precomputed"},
        "partly labeled": {
            "X": np.vstack([X[:3] + 9, X]),
            "scores": np.vstack([SCORES[:3] - 9, SCORES]),
            "labels": [None] * 3 + list(Y),
        },
    }[form]
    assert list(drkit.quality(**arguments, measures=NAMES).values()) == pytest.approx(expected)


def test_cluster_agreement_is_adjusted_rand_index():
    scores = np.repeat([[0.0, 0], [9, 0]], 4, axis=0) + np.arange(8)[:, None] / 100
    values = [
        drkit.quality(X[:8], scores, labels=list(labels), measures="cluster_agreement")
        for labels in ("aaaabbbb", "aaabbbbb")
    ]
    chance = 12 * 13 / 28  # Of 28 pairs, 12 share a cluster, 13 share a label, and 9 share both.
    expected = [1, (9 - chance) / (12.5 - chance)]
    assert [value["cluster_agreement"] for value in values] == pytest.approx(expected)


def test_collapsed_embedding_separates_no_classes():
    values = drkit.quality(X, 0 * SCORES, labels=Y, measures=[*NAMES, "cluster_agreement"])
    pairs = itertools.combinations(range(5), 2)
    expected = 1.5 - np.mean([compute_consistency(X, pair) for pair in pairs])
    assert list(values.values()) == pytest.approx([expected, 1, np.nan, 0], nan_ok=True)


def test_triplet_accuracy_matches_all_triplets():
    X_tied = X.round()
    original, embedded = (cdist(rows, rows) for rows in (X_tied, SCORES))
    orders = [np.sign(d[:, :, None] - d[:, None]) for d in (original, embedded)]
    i, j, k = np.indices(orders[0].shape)
    is_counted = (i != j) & (i != k) & (orders[0] != 0)
    expected = np.mean((orders[0] == orders[1])[is_counted])
    for scores, value in [(SCORES, expected), (-3 * X_tied, 1), (0 * SCORES, 0.5)]:
        actual = drkit.quality(X_tied, scores, measures="triplet_accuracy")["triplet_accuracy"]
        assert actual == pytest.approx(value, abs=0.007)


def test_label_measures_run_only_on_request():
    assert not {*NAMES, "triplet_accuracy"} & set(drkit.quality(drkit.Table(X, y=Y), SCORES))
    with pytest.raises(drkit.InputError, match="needs labels="):
        drkit.quality(X, SCORES, measures=NAMES)
    with pytest.raises(drkit.InputError, match="labels has no effect"):
        drkit.quality(X, SCORES, labels=Y)
