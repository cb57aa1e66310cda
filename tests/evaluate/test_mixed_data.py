import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, balanced_accuracy_score, r2_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import drkit
from drkit.core.registry.discovery import resolve_method
from drkit.evaluate.model_selection.candidates import Candidate, resolve_candidates
from drkit.evaluate.model_selection.dataset import Fold, read_dataset
from drkit.evaluate.model_selection.scoring import DownstreamScorer
from drkit.evaluate.model_selection.trials import Trial, fit_fold, score_fold

pytestmark = pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")

RNG = np.random.default_rng(0)
Y = np.arange(60) % 3
COLORS = np.array(["red", "green", "blue"], object)[Y]
FRAME = pd.DataFrame({"mass": RNG.normal(4000, 500, 60), "color": COLORS, "age": RNG.random(60)})
COUNTS = RNG.poisson(RNG.gamma(0.6, 2, (3, 20))[Y]).astype(float)
WEIGHTS = RNG.integers(0, 5, 60)
FOLD = Fold(np.arange(40), np.arange(40, 60))


def build_trial(name):
    return Trial(Candidate(name, resolve_method(name, {}), 2), FOLD)


@pytest.mark.parametrize("name", ["pca", "nmf"])
def test_idf_is_learned_from_training_rows(name):
    data = read_dataset(COUNTS, None, "auto", False, "error", 0, normalization="tfidf")
    rows = TfidfTransformer().fit(COUNTS[:40]).transform(COUNTS).toarray()
    expected = drkit.reduce(rows[:40], name, 2)[1].transform(rows[40:])
    _, info, test_rows = fit_fold(data, build_trial(name))
    np.testing.assert_allclose(info.transform(test_rows), expected, atol=1e-6)


@pytest.mark.parametrize("name", ["pca", "famd"])
def test_level_of_test_rows_does_not_reach_fit(name):
    frame = FRAME.assign(color=[*COLORS[:50], *["amber"] * 10])
    data = read_dataset(frame, None, "auto", True, "error", 0, categorical="one_hot")
    expected = drkit.reduce(frame[:40], name, 2, categorical="one_hot", standardize=True)[1]
    _, info, test_rows = fit_fold(data, build_trial(name))
    assert info.preprocessing.encoded_width == expected.preprocessing.encoded_width
    np.testing.assert_allclose(info.transform(test_rows), expected.transform(frame[40:]), atol=1e-9)


def test_compare_measures_mixed_methods_under_gower():
    methods = [drkit.Reducer("famd", 4), drkit.Reducer("mds", metric="gower"), "pca", "mca"]
    result = drkit.compare(FRAME, Y, methods, 2, scoring="f1_macro", n_jobs=1)
    table = result.table
    assert table.loc[["famd", "mds", "no_reduction"], "cv_score"].min() > 0.9
    assert "one_hot" in table.loc["pca", "reason"]
    assert "famd" in table.loc["mca", "reason"]
    expected = drkit.quality(FRAME, result.results["famd"].scores, metric="gower")
    assert table.loc["famd", "trustworthiness"] == pytest.approx(expected["trustworthiness"])


def test_compare_fits_each_method_to_columns_that_reduce_takes_from_table():
    numbers, ids = FRAME[["mass", "age"]].to_numpy(), np.arange(60) // 2
    table = drkit.Table(numbers, ("mass", "age"), Y, ids=ids, categories={"color": COLORS})
    result = drkit.compare(table, methods=["pca", "famd"], cv=2, n_jobs=1)
    for name in ("pca", "famd"):
        assert result.results[name].status == "ok"
        np.testing.assert_allclose(result.results[name].scores, drkit.reduce(table, name)[0])
    assert "unused_categories" in {note.code for note in result.notes}


def test_compare_passes_raw_counts_to_correspondence_analysis():
    result = drkit.compare(COUNTS, Y, ["ca", "pca"], 2, normalization="log1p_total", n_jobs=1)
    ca, pca = (result.results[name].scores for name in ("correspondence_analysis", "pca"))
    np.testing.assert_allclose(ca, drkit.reduce(COUNTS, "ca")[0])
    np.testing.assert_allclose(pca, drkit.reduce(COUNTS, normalization="log1p_total")[0])
    expected = drkit.quality(COUNTS, pca, normalization="log1p_total")["trustworthiness"]
    assert result.table.loc["pca", "trustworthiness"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("X", "options", "included", "excluded"),
    [
        (COUNTS, {}, {"pca", "umap"}, {"famd", "mca"}),
        (COUNTS, {"sample_weight": WEIGHTS}, {"pca", "lda"}, {"umap"}),
        (FRAME, {"categorical": "one_hot"}, {"pca", "famd", "umap"}, {"mca"}),
        (FRAME[["color"]], {"categorical": "one_hot"}, {"pca", "mca"}, {"famd"}),
        (FRAME, {"metric": "gower"}, {"famd", "umap"}, {"pca", "lda"}),
    ],
)
def test_default_methods_suit_columns(X, options, included, excluded):
    data = read_dataset(X, COLORS, "auto", False, "error", 0, **options)
    labels = {item.label for item in resolve_candidates(None, None, options.get("metric"), data)}
    assert included <= labels
    assert not excluded & labels


@pytest.mark.parametrize(
    ("y", "model", "scoring", "reference", "compute_score"),
    [
        (COLORS, "knn", None, KNeighborsClassifier(), accuracy_score),
        (COLORS, "knn", "balanced_accuracy", KNeighborsClassifier(), balanced_accuracy_score),
        (COLORS, LogisticRegression(), None, LogisticRegression(), accuracy_score),
        (FRAME["age"].to_numpy(), "auto", None, KNeighborsRegressor(), r2_score),
    ],
)
def test_fits_and_scores_are_weighted(y, model, scoring, reference, compute_score):
    X, weights = np.random.default_rng(1).normal(size=(60, 4)), WEIGHTS + 1
    data = read_dataset(X, y, "auto", True, "error", 0, sample_weight=weights)
    scorer = DownstreamScorer(data.target, model, scoring, data.weights)
    scores, info = drkit.reduce(X[:40], standardize=True, sample_weight=weights[:40])
    reference.fit(scores, y[:40], *([] if isinstance(model, str) else [weights[:40]]))
    predictions = reference.predict(info.transform(X[40:]))
    expected = compute_score(y[40:], predictions, sample_weight=weights[40:])
    assert score_fold(data, build_trial("pca"), scorer).score == pytest.approx(expected)


def test_compare_weights_chance_and_skips_rows_of_weight_zero():
    weights = np.where(Y == 2, 10, WEIGHTS)
    methods = ["pca", "isomap"]
    result = drkit.compare(COUNTS, COLORS, methods, 2, sample_weight=weights, model="svm", n_jobs=1)
    tests = [fold.test for fold in result.folds]
    assert sorted(np.concatenate(tests)) == list(np.flatnonzero(weights))
    expected = [np.average(Y[rows] == 2, weights=weights[rows]) for rows in tests]
    np.testing.assert_allclose(result.results["chance"].fold_scores, expected)
    assert list(result.table.loc[["pca", "no_reduction"], "status"]) == ["ok", "ok"]
    assert "takes no sample_weight" in result.table.loc["isomap", "reason"]


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        (drkit.tune, {"grid": {"n_components": [1]}}, "no weighted form"),
        (drkit.tune, {"y": COLORS, "model": KNeighborsClassifier()}, "takes no sample_weight"),
        (drkit.stability, {"method": "isomap"}, "takes no sample_weight"),
        (drkit.stability, {"method": drkit.Reducer(normalization="l2")}, "Pass normalization"),
        (drkit.estimate_dimension, {}, "takes no sample_weight"),
        (drkit.stability, {"method": "ca", "normalization": "l2"}, "raw counts"),
    ],
)
def test_options_without_meaning_are_rejected(function, keywords, message):
    with pytest.raises(drkit.InputError, match=message):
        function(COUNTS, sample_weight=WEIGHTS, **keywords)


def test_tune_stability_and_dimension_take_categories():
    tuning = drkit.tune(FRAME, None, "mds", {"metric": ["gower"]}, cv=2, inner_cv=2, n_jobs=1)
    assert tuning.score > 0.7
    tuning = drkit.tune(FRAME, COLORS, "famd", cv=2, inner_cv=2, model="knn", n_jobs=1)
    assert list(tuning.table["n_components"]) == [2, 4]
    result = drkit.stability(FRAME, "famd", sample_weight=WEIGHTS, sweep={}, n_jobs=1)
    expected = drkit.reduce(FRAME, "famd", sample_weight=WEIGHTS)[0]
    np.testing.assert_allclose(result.scores["as given"], expected)
    options = {"categorical": "one_hot", "standardize": True, "threshold": 0.999}
    assert drkit.estimate_dimension(FRAME, "variance", **options).dimension == 4


def test_benchmark_subsample_keeps_levels():
    datasets = {"birds": {"data": (FRAME, COLORS), "metric": "gower", "max_rows": 45}}
    result = drkit.run_benchmark(datasets, ["famd", "pca"], n_components=4, cv=2, n_jobs=1)
    rows = result.table.set_index("method")
    assert rows.loc[["famd"], "cv_score"].min() > 0.9
    assert rows.loc[["pca"], "reason"].str.contains("one_hot").all()


def test_benchmark_of_scaled_counts_does_not_apply_to_correspondence_analysis():
    result = drkit.run_benchmark({"counts": COUNTS}, ["ca"], 1, standardize=True, n_jobs=1)
    assert set(result.table["status"]) == {"not_applicable"}
