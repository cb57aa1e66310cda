import pickle

import numpy as np
import pytest
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_wine, make_circles
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV

import drkit
from drkit.core.model.prediction import LabeledScores

RULES = ["auto", "gaussian", "vote", "nearest", "centroid"]


def make_ordinal_data(n_rows, seed):
    """Four answers on a scale of 1 to 3, so that most rows have duplicates in both classes."""
    rng = np.random.default_rng(seed)
    X = rng.integers(1, 4, (n_rows, 4)).astype(float)
    return X, (X[:, 0] + X[:, 1] + rng.normal(0, 0.8, n_rows) > 4).astype(int)


def make_shifted(n_rows, n_features, shift, seed, n_informative=1, period=2):
    """Standard normal rows. Every ``period``-th is of class 1, and is shifted."""
    X, y = np.random.default_rng(seed).normal(size=(n_rows, n_features)), np.arange(n_rows) % period
    X[y == 0, :n_informative] += shift
    return X, (y == 0).astype(int)


@pytest.mark.parametrize("rule", RULES)
def test_tied_rows_vote_in_any_order(rule):
    (X, y), (new, new_y) = make_ordinal_data(2000, 0), make_ordinal_data(2000, 1)
    order = np.argsort(y, kind="stable")
    shuffled, ordered = (drkit.reduce(X[i], "lda", y=y[i])[1] for i in (slice(None), order))
    np.testing.assert_array_equal(ordered.predict(new, rule), shuffled.predict(new, rule))
    expected = LinearDiscriminantAnalysis().fit(X, y).score(new, new_y)
    assert np.mean(ordered.predict(new, rule) == new_y) > expected - 0.02


@pytest.mark.parametrize("method", ["srda", "lda", "pca"])
def test_probabilities_do_not_depend_on_row_order(method):
    X, y = make_shifted(60, 100, 1.0, 0, n_informative=10)
    order = np.random.default_rng(0).permutation(50)
    models = (drkit.reduce(X[i], method, y=y[i])[1] for i in (np.arange(50), order))
    np.testing.assert_allclose(*(model.predict_proba(X[50:]) for model in models), atol=1e-4)


def test_probabilities_match_posterior_of_gaussian_classes():
    (X, y), (new, _) = (make_shifted(3000, 5, 1.5, seed, period=3) for seed in (0, 1))
    info = drkit.reduce(X, "lda", y=y)[1]
    log_odds = 1.5 * (new[:, 0] - 0.75) + np.log(1 / 2)
    assert info.default_rule == "gaussian"
    assert np.abs(info.predict_proba(new)[:, 1] - expit(log_odds)).mean() < 0.02
    assert np.abs(info.decision_function(new) - log_odds).mean() < 0.15


def test_default_rule_uses_neighbors_for_curved_classes():
    X, y = make_circles(400, noise=0.05, factor=0.6, random_state=0)
    info = drkit.reduce(X[:200], y=y[:200])[1]
    assert info.default_rule in ("vote", "nearest")
    assert np.mean(info.predict(X[200:]) == y[200:]) > 0.98
    assert log_loss(y[200:], info.predict_proba(X[200:])) < 0.05


@pytest.mark.parametrize("method", ["srda", "lda"])
def test_minority_class_is_predicted_when_training_scores_collapse(method):
    X, y = make_shifted(240, 4000, 0.9, 0, n_informative=50, period=3)
    info = drkit.reduce(X[:90], method, y=y[:90])[1]
    assert info.predict(X[90:])[y[90:] == 1].mean() > 0.8
    axis_auc = roc_auc_score(y[90:], -np.diff(info.class_distances(X[90:]))[:, 0])
    assert roc_auc_score(y[90:], info.decision_function(X[90:])) == pytest.approx(
        axis_auc, abs=0.01
    )


@pytest.mark.parametrize(
    ("method", "shape", "params"),
    [
        ("srda", (80, 500), {}),
        ("srda", (80, 500), {"alpha": 1.0}),
        ("srda", (200, 150), {}),
        ("srda", (400, 150), {"solver": "approximate"}),
        ("lda", (80, 500), {}),
        ("lda", (600, 20), {}),
        ("pca", (80, 100), {"n_components": 70}),
    ],
)
def test_random_labels_get_uninformative_probabilities(method, shape, params):
    (X, y), (new, new_y) = make_shifted(*shape, 0, 0), make_shifted(1000, shape[1], 0, 1)
    info = drkit.reduce(X, method, y=y, **params)[1]
    assert log_loss(new_y, info.predict_proba(new)) < np.log(2) + 0.03


@pytest.mark.parametrize("rule", RULES)
def test_prediction_is_most_probable_class_and_survives_saving(rule, tmp_path):
    X, y = make_ordinal_data(300, 0)
    info = drkit.reduce(X[:100], "lda", y=(y + X[:, 2])[:100].astype(int).astype(str))[1]
    info.save(tmp_path / "model")
    probabilities = info.predict_proba(X, rule)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(np.exp(info.decision_function(X, rule)), probabilities)
    np.testing.assert_array_equal(info.predict(X, rule), info.classes[probabilities.argmax(axis=1)])
    np.testing.assert_allclose(drkit.load(tmp_path / "model").predict_proba(X, rule), probabilities)


@pytest.mark.parametrize("class_count", [2, 3])  # One axis of three classes needs refits.
def test_deferred_work_neither_stores_nor_depends_on_users_array(class_count, tmp_path):
    X, y = make_shifted(100, 1000, 1.0, 0, n_informative=20)
    y[-20:] = class_count - 1
    reference, buffer = drkit.reduce(X, "lda", 1, y=y)[1], X.copy()
    expected = reference.predict_proba(X[:5] / 3)
    saved, pickled = (drkit.reduce(buffer, "lda", 1, y=y)[1] for _ in range(2))
    buffer[:] = 0
    restored = pickle.loads(pickle.dumps(pickled))
    assert restored.score_outliers(X).equals(reference.score_outliers(X))
    saved.save(tmp_path / "model")
    assert max((tmp_path / "model").stat().st_size, len(pickle.dumps(pickled))) < X.nbytes / 5
    np.testing.assert_allclose(saved.predict_proba(X[:5] / 3), expected)


@pytest.mark.parametrize(("method", "rule"), [("pca", "vote"), ("lda", "gaussian")])
@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
def test_huge_training_outlier_does_not_affect_rule(method, rule):
    X, y = make_shifted(300, 5, 6.0, 0)
    X[0, 1] = 1e9
    info = drkit.reduce(X[:100], method, y=y[:100])[1]
    assert np.mean(info.predict(X[100:], rule) == y[100:]) > 0.95


@pytest.mark.parametrize("rule", RULES)
def test_labels_do_not_depend_on_earlier_probabilities(rule):
    X, y = make_ordinal_data(400, 0)
    info = drkit.reduce(X[:100], y=y[:100])[1]
    labels = info.predict(X[100:], rule)
    np.testing.assert_array_equal(info.predict_proba(X[100:], rule).argmax(axis=1), labels)
    np.testing.assert_array_equal(info.predict(X[100:], rule), labels)


def test_extreme_priors_do_not_override_well_separated_classes():
    (X, y), priors = load_wine(return_X_y=True), [0.98, 0.01, 0.01]
    expected = LinearDiscriminantAnalysis(priors=priors).fit(X, y).predict(X)
    actual = drkit.reduce(X, "lda", y=y, priors=priors)[1].predict(X)
    assert np.count_nonzero(actual != expected) <= 1


def test_priors_shift_log_odds():
    X, y = make_shifted(90, 2, 1.0, 0, period=3)
    default, equal = (LabeledScores(X, y, np.arange(2), priors=p) for p in (None, np.full(2, 0.5)))
    for rule in RULES:
        log_odds = equal.decision_function(X, rule)
        np.testing.assert_allclose(log_odds - default.decision_function(X, rule), np.log(2))
        np.testing.assert_array_equal(equal.predict(X, rule), log_odds > 0)


def test_scores_with_more_columns_than_rows_are_calibrated():
    X, y = make_shifted(540, 300, 0.6, 0, n_informative=30)
    probabilities = LabeledScores(X[:40], y[:40], np.arange(2)).predict_proba(X[40:], "auto")
    accuracy = np.mean(probabilities.argmax(axis=1) == y[40:])
    assert accuracy > 0.75
    assert probabilities.max(axis=1).mean() == pytest.approx(accuracy, abs=0.1)


def test_truncated_model_keeps_held_out_scores():
    X, y = np.random.default_rng(0).normal(size=(60, 500)), np.arange(60) % 3
    scores, info = drkit.reduce(X, "srda", y=y, whiten=False)
    first, full = info.labelled.truncate_components([1, 2])
    assert first.predict_proba(scores[:, :1], "auto").max(axis=1).mean() < 0.6
    np.testing.assert_allclose(full.predict_proba(scores, "auto"), info.predict_proba(X))


def test_one_row_per_class_gives_labels_but_no_probabilities():
    info = drkit.reduce(np.eye(3), "srda", y=list("abc"))[1]
    assert list(info.predict(np.eye(3))) == list("abc")
    with pytest.raises(drkit.InputError, match="too few rows per class"):
        info.predict_proba(np.eye(3))


def test_classifier_takes_integers_that_look_like_measurements_as_classes():
    y = 18 + np.arange(90) % 30
    X = np.random.default_rng(0).normal(0, 0.01, (90, 2)) + y[:, None]
    np.testing.assert_array_equal(drkit.Classifier("pca").fit(X, y).predict(X), y)


def test_classifier_works_with_roc_auc_search_and_recalibration():
    X, y = make_shifted(120, 200, 1.0, 0, n_informative=20)
    search = GridSearchCV(drkit.Classifier(), {"whiten": [True, False]}, scoring="roc_auc", cv=3)
    assert search.fit(X[:60], y[:60]).best_score_ > 0.95
    calibrated = CalibratedClassifierCV(drkit.Classifier(), cv=3).fit(X[:60], y[:60])
    assert roc_auc_score(y[60:], calibrated.predict_proba(X[60:])[:, 1]) > 0.95


def test_unsupervised_scores_of_multimodal_classes_select_neighbors():
    """On 40 rows, the lead of a vote is real but rarely significant."""

    def draw_rows(n_rows, rng):
        centers = np.array([[-1, -1], [1, 1], [-1, 1], [1, -1]])
        modes = np.arange(n_rows) % 4
        return centers[modes] + rng.normal(0, 1.1, (n_rows, 2)), modes // 2

    accuracies = []
    for rng in np.random.default_rng(0).spawn(30):
        (scores, codes), (new, new_codes) = draw_rows(40, rng), draw_rows(400, rng)
        model = LabeledScores(scores, codes, np.arange(2))
        accuracies.append([np.mean(model.predict(new, rule) == new_codes) for rule in RULES])
    default, *fixed = np.mean(accuracies, axis=0)
    assert default > max(fixed) - 0.02
