from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import rankdata

import drkit
from drkit_plugins.neighbor_embedding import solvers

X = np.random.default_rng(0).normal(size=(200, 4))
DISTANCES = cdist(X, X)


def test_near_pairs_are_nearest_after_scaling_by_density():
    scales = np.sort(DISTANCES)[:, 4:7].mean(axis=1)
    expected = np.argsort(DISTANCES**2 / np.outer(scales, scales))[:, 1:11]
    actual = solvers.select_near_pairs(drkit.knn_graph(X, 199), 10)
    assert np.array_equal(np.sort(actual), np.sort(expected))


def test_mid_near_pairs_have_mean_rank_of_two_sevenths():
    task = SimpleNamespace(X=X, n_rows=200, metric="euclidean", rng=np.random.default_rng(1))
    partners = solvers.sample_mid_near_pairs(task, 20)
    ranks = np.take_along_axis(rankdata(DISTANCES, axis=1) - 1, partners, 1)
    assert ranks.min() > 0
    assert ranks.mean() / 200 == pytest.approx(2 / 7, abs=0.01)


@pytest.mark.parametrize("pair_count", [20, 450])  # The second wraps around the cycle.
def test_far_pairs_exclude_row_and_its_neighbors(pair_count):
    rng, rows = np.random.default_rng(1), np.arange(200)
    neighbors = (rows[:, None] + np.r_[-20:0, 1:21]) % 200  # A symmetric relation.
    permutation = solvers.RowPermutation(rng.permutation(200))
    far = solvers.sample_far_pairs(neighbors, pair_count, permutation, rng)
    counts = np.zeros((200, 200))
    for shift in range(1, pair_count + 1):
        counts[far.cycle, np.roll(far.cycle, -shift)] += 1
    counts = (counts + counts.T + far.corrections)[permutation.inverse][:, permutation.inverse]
    assert counts.min() == 0
    assert counts.sum() == 2 * 200 * pair_count
    assert not counts.trace()
    assert not np.take_along_axis(counts, neighbors, 1).any()
