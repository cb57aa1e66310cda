import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist
from scipy.stats import spearmanr
from sklearn.manifold import trustworthiness

import drkit
from drkit.numerics.distances import ranks

X = np.random.default_rng(0).normal(size=(200, 8)) * np.arange(8, 0, -1)
SCORES = X[:, :2] + np.random.default_rng(1).normal(size=(200, 2))
SCALARS = ["trustworthiness", "continuity", "neighbor_recall", "rnx_auc", "stress"]


class FirstColumns(drkit.Method):
    name = "first_columns"

    def fit(self, task):
        return drkit.Fit(task.X[:, : task.n_components])


def assert_measures_close(actual, expected):
    assert list(actual) == list(expected)
    for name in actual:
        np.testing.assert_allclose(actual[name], expected[name], atol=1e-6, err_msg=name)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "manhattan"])
def test_trustworthiness_matches_sklearn(metric):
    expected = trustworthiness(X, SCORES, n_neighbors=7, metric=metric)
    actual = drkit.quality(X, SCORES, 7, metric=metric)
    assert actual["trustworthiness"] == pytest.approx(expected, abs=1e-12)
    assert actual["row_trustworthiness"].mean() == pytest.approx(expected)


def test_measures_match_their_definitions():
    actual, n = drkit.quality(X, SCORES), len(X)
    neighbor_lists = [np.argsort(cdist(rows, rows))[:, 1:] for rows in (X, SCORES)]
    pairs, sizes = list(zip(*neighbor_lists, strict=True)), np.arange(1, n - 1)
    recall = np.array([np.mean([len({*a[:k]} & {*b[:k]}) / k for a, b in pairs]) for k in sizes])
    curve = ((n - 1) * recall - sizes) / (n - 1 - sizes)
    residual = np.linalg.lstsq(pdist(SCORES)[:, None], pdist(X))[1][0]
    np.testing.assert_allclose(actual["rnx_curve"], curve, atol=1e-12)
    assert actual["rnx_auc"] == pytest.approx((curve / sizes).sum() / (1 / sizes).sum())
    assert actual["neighbor_recall"] == pytest.approx(recall[9])
    assert actual["continuity"] == pytest.approx(trustworthiness(SCORES, X, n_neighbors=10))
    assert actual["stress"] == pytest.approx(np.sqrt(residual / (pdist(X) ** 2).sum()))


def test_rank_correlation_averages_tied_ranks():
    rows, scores = np.round(X / 4), np.round(SCORES / 4)
    expected = spearmanr(pdist(rows), pdist(scores)).statistic
    assert drkit.quality(rows, scores)["distance_rank_correlation"] == pytest.approx(expected)


@pytest.mark.parametrize("rows", [X, np.round(X / 4), np.repeat(X[:50, :3], 3, axis=0)])
def test_scaled_data_is_perfect_embedding(rows):
    actual = drkit.quality(rows, 2 * rows)
    assert [actual[name] for name in SCALARS] == pytest.approx([1, 1, 1, 1, 0], abs=1e-9)


@pytest.mark.parametrize("scores", [np.zeros((200, 2)), SCORES[::-1]])
def test_collapsed_or_unrelated_embedding_scores_at_chance(scores):
    actual = drkit.quality(X, scores)
    assert actual["trustworthiness"] == pytest.approx(0.52, abs=0.06)
    assert actual["rnx_auc"] == pytest.approx(0, abs=0.03)


def test_quality_is_independent_of_container_offset_and_scale():
    expected = drkit.quality(X, SCORES)
    for rows in (pd.DataFrame(X), sparse.csr_matrix(X), drkit.Table(X), X + 1e7, X * 1e-8):
        assert_measures_close(drkit.quality(rows, pd.DataFrame(SCORES), n_jobs=1), expected)
    distances = cdist(X, X)
    assert_measures_close(drkit.quality(distances, SCORES, metric="precomputed"), expected)
    assert not distances.diagonal().any()


def test_info_applies_preprocessing_of_fit():
    incomplete = np.where(np.random.default_rng(2).random(X.shape) < 0.02, np.nan, X)
    scores, info = drkit.reduce(incomplete, "pca", 3, standardize=True, missing="median")
    actual = dict(drkit.quality(incomplete, scores, info=info))
    unexplained = 1 - info.explained_variance_ratio.sum()
    assert actual.pop("reconstruction_error") == pytest.approx(unexplained)
    assert_measures_close(
        actual, drkit.quality(incomplete, scores, standardize=True, missing="median")
    )


def test_reconstruction_error_excludes_row_itself():
    noise = np.random.default_rng(3).normal(size=(200, 20))
    scores, info = drkit.reduce(noise, FirstColumns())
    assert drkit.quality(noise, scores, info=info)["reconstruction_error"] > 0.85
    planar = noise[:, :2] @ noise[:2]
    scores, info = drkit.reduce(planar, FirstColumns())
    assert drkit.quality(planar, scores, info=info)["reconstruction_error"] < 0.02


def test_sampled_rows_are_ranked_among_all_rows():
    full, sampled = drkit.quality(X, SCORES), drkit.quality(X, SCORES, sample_size=100)
    is_sampled = np.isfinite(sampled["row_trustworthiness"])
    assert is_sampled.sum() == 100
    assert (sampled["row_trustworthiness"] == full["row_trustworthiness"])[is_sampled].all()
    for name in SCALARS:
        assert sampled[name] == pytest.approx(full[name], abs=0.04)


def test_quality_allocates_no_square_array():
    rows = np.random.default_rng(4).normal(size=(5000, 6))
    drkit.quality(rows[:50], rows[:50, :2])
    tracemalloc.start()
    drkit.quality(rows, rows[:, :2], n_jobs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5000**2 * 8 / 4


def test_custom_measure_shares_cached_ranks(monkeypatch):
    class WorstRank(drkit.Measure):
        name = "worst_rank"

        def measure(self, embedding):
            return float(embedding.data_ranks.max())

    calls, original = [], ranks.compute_neighbor_ranks
    monkeypatch.setattr(
        drkit.numerics, "compute_neighbor_ranks", lambda *a: calls.append(1) or original(*a)
    )
    actual = drkit.quality(X, X, measures=[WorstRank(), "recall", "continuity"])
    assert dict(actual) == {"worst_rank": 10, "neighbor_recall": 1, "continuity": 1}
    assert len(calls) == 1


def test_default_neighbor_count_shrinks_on_tiny_data():
    expected = trustworthiness(X[:10], SCORES[:10], n_neighbors=4)
    assert drkit.quality(X[:10], SCORES[:10])["trustworthiness"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"scores": SCORES[1:]}, "199 rows"),
        ({"scores": SCORES * np.nan}, "missing"),
        ({"n_neighbors": 100}, "at most 99"),
        ({"n_neighbors": 2.5}, "an integer"),
        ({"metric": "nearest"}, "metric must"),
        ({"metric": "precomputed"}, "square"),
        ({"measures": "trustworthines"}, "Did you mean"),
        ({"measures": "reconstruction_error"}, "needs info"),
        ({"X": X * 0}, "equal"),
    ],
)
def test_quality_rejects_invalid_input(overrides, message):
    with pytest.raises(drkit.InputError, match=message):
        drkit.quality(**{"X": X, "scores": SCORES} | overrides)


def test_categorical_columns_are_measured_as_in_the_fit():
    frame = pd.DataFrame(X[:40, :3]).add_prefix("x").assign(kind=list("abcd") * 10)
    scores, info = drkit.reduce(frame, "pca", 6, categorical="one_hot")
    assert drkit.quality(frame, scores, info=info, measures="stress")["stress"] < 1e-6
    columns = [cdist(X[:40, [j]], X[:40, [j]]) / np.ptp(X[:40, j]) for j in range(3)]
    gower = np.mean([*columns, np.arange(40) % 4 != np.arange(40)[:, None] % 4], axis=0)
    expected = drkit.quality(gower, scores, measures="stress", metric="precomputed")
    for model in (info, None):
        actual = drkit.quality(frame, scores, measures="stress", metric="gower", info=model)
        assert_measures_close(actual, expected)
