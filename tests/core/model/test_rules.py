import numpy as np
import pytest
from scipy.spatial.distance import cdist

from drkit.core.model.rules import VoteIndex


def count_votes_naively(distances, codes, k):
    is_voter = distances <= np.sort(distances, axis=1)[:, k - 1, None] + 1e-9
    return is_voter @ np.eye(3)[codes]


@pytest.mark.parametrize("k", [1, 3, 9])
@pytest.mark.parametrize("decimals", [0, 1])
def test_votes_match_brute_force_with_ties(k, decimals):
    rng = np.random.default_rng(k)
    scores, new = rng.normal(0, 2, (2, 80, 2)).round(decimals)
    codes = np.arange(80) % 3
    index = VoteIndex(scores, codes)
    expected = count_votes_naively(cdist(new, scores), codes, k)
    np.testing.assert_array_equal(index.count_votes(new, k), expected)
    for held_out in (scores, new):
        distances = cdist(held_out, scores) + np.diag(np.full(80, np.inf))
        actual = index.build_held_out_counter(held_out, np.arange(80), 9)(k)
        np.testing.assert_array_equal(actual, count_votes_naively(distances, codes, k))


def test_held_out_votes_exclude_the_whole_fold():
    rng = np.random.default_rng(0)
    scores, codes, folds = rng.normal(size=(60, 2)), np.arange(60) % 3, rng.integers(5, size=60)
    rows = rng.permutation(60)[:40]
    distances = np.linalg.norm(scores[rows, None] - scores, axis=2)
    distances[folds[rows, None] == folds] = np.inf
    expected = np.eye(3)[codes[distances.argsort(axis=1)[:, :5]]].sum(axis=1)
    count_votes = VoteIndex(scores, codes).build_held_out_counter(scores[rows], rows, 9, folds)
    np.testing.assert_array_equal(count_votes(5), expected)
