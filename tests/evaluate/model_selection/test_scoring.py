import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from drkit.evaluate.model_selection.dataset import Fold
from drkit.evaluate.model_selection.scoring import DownstreamScorer
from drkit.evaluate.model_selection.target import read_target


@pytest.mark.parametrize("kind", ["labels", "numbers", "columns"])
@given(seed=st.integers(0, 999), n_train=st.integers(3, 40), precomputed=st.booleans())
def test_default_scorer_matches_sklearn(kind, seed, n_train, precomputed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 3))
    y = {
        "labels": rng.choice(list("dcba"), 50),
        "numbers": X[:, 0] + rng.normal(size=50),
        "columns": np.column_stack([X[:, 1], np.ones(50), np.arange(50) >= n_train]),
    }[kind]
    scorer = DownstreamScorer(read_target(y, 50), "knn")
    reference = DownstreamScorer(scorer.target, "knn", scorer.scoring_name)
    fold = Fold(*np.split(np.arange(50), [n_train]))
    rows, metric = (cdist(X, X[fold.train]), "precomputed") if precomputed else (X, "euclidean")
    arguments = fold, rows[fold.train], rows[fold.test], metric
    for actual, expected in (
        (scorer.score_features(*arguments), reference.score_features(*arguments)),
        (scorer.score_chance(fold), reference.score_chance(fold)),
    ):
        assert actual.score == pytest.approx(expected.score)
        np.testing.assert_array_equal(actual.predictions, expected.predictions)
