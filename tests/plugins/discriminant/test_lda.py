import numpy as np
import pytest
from scipy import linalg
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import drkit


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("load", [load_wine, load_breast_cancer])
def test_lda_without_shrinkage_matches_sklearn(load, dtype):
    X, y = load(return_X_y=True)
    scores, _ = drkit.reduce(X.astype(dtype), "lda", y=y, shrinkage=0)
    expected = LinearDiscriminantAnalysis().fit_transform(X, y)
    np.testing.assert_allclose(np.abs(scores), np.abs(expected), rtol=0.01, atol=1e-3)


@pytest.mark.parametrize("shape", [(90, 12), (40, 70)])
def test_lda_with_shrinkage_solves_generalized_eigenproblem(make_classes, shape):
    X, y = make_classes(*shape)
    _, info = drkit.reduce(X, "lda", y=y, shrinkage=0.3)
    residuals = X - np.array([X[y == label].mean(axis=0) for label in y])
    class_means, within = X - residuals - X.mean(axis=0), residuals.T @ residuals
    shrunk = 0.7 * within + 0.3 * np.diag(within.diagonal() + X.var(axis=0))
    axes = linalg.eigh(class_means.T @ class_means, shrunk)[1]
    expected = axes[:, :-4:-1] * np.sqrt(len(X) - 4)
    if shape[0] > shape[1]:
        expected /= np.sqrt(np.square(residuals @ expected).sum(axis=0) / (len(X) - 4))
    np.testing.assert_allclose(np.abs(info.components.T), np.abs(expected), atol=1e-7)


@pytest.mark.parametrize("shrinkage", ["auto", 0.3])
@pytest.mark.parametrize("shape", [(90, 5), (90, 40), (40, 70)])
def test_diagnostics_describe_training_scores(make_classes, shape, shrinkage):
    X, y = make_classes(*shape, separation=20)
    scores, info = drkit.reduce(X, "lda", y=y, shrinkage=shrinkage)
    class_means = np.array([scores[y == label].mean(axis=0) for label in y])
    within = np.square(scores - class_means).sum(axis=0)
    np.testing.assert_allclose(info.eigenvalues, np.square(class_means).sum(axis=0) / within, 1e-6)
    np.testing.assert_allclose(info.within_class_variance, within / (len(X) - 4), 1e-6)
    assert np.allclose(info.within_class_variance, 1) == (shape[0] > shape[1])


def test_default_on_wine_matches_mass_lda():
    X, y = load_wine(return_X_y=True)
    _, info = drkit.reduce(X, "lda", 1, y=y)
    np.testing.assert_allclose(info.proportion_of_trace, [0.68747888789], 1e-6)
    expected = [0.4033997805, 0.16525459607, 0.36907525636]
    np.testing.assert_allclose(np.abs(info.components[0, :3]), expected, 1e-5)
    assert not info.notes


def test_automatic_shrinkage_is_noted(make_classes):
    X, y = make_classes(40, 20)
    assert [note.code for note in drkit.reduce(X, "lda", y=y)[1].notes] == ["shrunk_covariance"]


@pytest.mark.parametrize("sample_rows", [None, 50])
def test_priors_match_mass_lda(sample_rows):
    # R 4.2: fit <- MASS::lda(X, y, prior = c(0.7, 0.2, 0.1)); predict(fit)$x[1, ]
    X, y = load_wine(return_X_y=True)
    scores, info = drkit.reduce(X, "lda", y=y, priors=[0.7, 0.2, 0.1], sample_rows=sample_rows)
    np.testing.assert_allclose(info.proportion_of_trace, [0.766023807, 0.233976193], 1e-6)
    np.testing.assert_allclose(np.abs(scores[0]), [2.946887463, 0.023940928], 1e-5)
    np.testing.assert_allclose(info.transform(info.inverse_transform(scores)), scores, atol=1e-8)


@pytest.mark.parametrize("priors", [[0.5, 0.5], [0.5, 0.4, 0.4], [1.2, -0.1, -0.1]])
def test_invalid_priors_are_rejected(priors):
    X, y = load_wine(return_X_y=True)
    with pytest.raises(drkit.InputError, match="priors"):
        drkit.reduce(X, "lda", y=y, priors=priors)


def test_auto_shrinkage_decreases_with_evidence_of_correlation(make_classes):
    def select_shrinkage(X, y):
        return drkit.reduce(X, "lda", y=y)[1].params["shrinkage"]

    X, y = make_classes(60, 200)
    assert select_shrinkage(np.random.default_rng(0).normal(size=X.shape), y) > 0.9
    assert 0 < select_shrinkage(X, y) < 0.2
    assert select_shrinkage(*make_classes(400, 5)) == 0


def test_auto_shrinkage_outperforms_classical_lda_on_square_data(make_classes):
    X, y = make_classes(560, 56, separation=0.6)
    accuracy = np.mean(drkit.reduce(X[:60], "lda", y=y[:60])[1].predict(X[60:]) == y[60:])
    assert accuracy > 0.2 + LinearDiscriminantAnalysis().fit(X[:60], y[:60]).score(X[60:], y[60:])


@pytest.mark.parametrize("method", ["lda", "srda"])
def test_inverse_transform_is_least_squares(make_classes, method):
    X, y = make_classes(90, 12)
    scores, info = drkit.reduce(X, method, y=y)
    design = np.column_stack([scores, np.ones(90)])
    expected = design @ np.linalg.lstsq(design, X)[0]
    np.testing.assert_allclose(info.inverse_transform(scores), expected, atol=1e-9)


@pytest.mark.parametrize("method", ["lda", "srda"])
def test_many_classes_need_no_classes_by_classes_matrix(method):
    rng, y = np.random.default_rng(0), np.arange(60_000) // 3
    X = rng.normal(size=(60_000, 3)) + rng.normal(size=(20_000, 3))[y] * [0, 2, 1]
    _, info = drkit.reduce(X, method, y=y)
    assert np.abs(info.components).argmax(axis=1).tolist() == [1, 2, 0]


@pytest.mark.parametrize("method", ["lda", "srda"])
def test_low_variance_discriminant_is_resolved_in_large_float32_data(method):
    rng, y = np.random.default_rng(0), np.arange(13_000) % 2
    X = rng.standard_normal((13_000, 400), np.float32)
    X[:, 1] = X[:, 0] + 2e-4 * (X[:, 1] + 8 * y)
    scores, _ = drkit.reduce(X, method, y=y)
    assert abs(np.corrcoef(scores[:, 0], y)[0, 1]) > 0.95


def test_responses_too_large_for_memory_are_rejected():
    X, y = np.random.default_rng(0).normal(size=(300_000, 2)), np.arange(300_000) // 2
    with pytest.raises(drkit.DrkitError, match="150,000 classes"):
        drkit.reduce(X, "srda", y=y, solver="approximate")


@pytest.mark.parametrize("method", ["lda", "srda", "sparse_srda"])
def test_collinear_class_means_give_one_axis(method):
    noise = np.random.default_rng(0).normal(size=(20, 4))
    X, y = np.vstack([noise, noise + 3, noise + 6]), np.repeat([0, 1, 2], 20)
    assert drkit.reduce(X, method, y=y)[0].shape == (60, 1)
    with pytest.raises(drkit.InputError, match="class means"):
        drkit.reduce(X, method, 2, y=y)
