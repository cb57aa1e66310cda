import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse
from scipy.spatial.distance import pdist
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score

import drkit

parametrize_solvers = pytest.mark.parametrize(
    ("shape", "to_matrix", "solver"),
    [
        (shape, to_matrix, solver)
        for shape in [(90, 12), (40, 70)]
        for to_matrix in [np.asarray, sparse.csr_array]
        for solver in ["exact", "approximate"]
    ],
)
TOLERANCE = {"exact": 1e-8, "approximate": 5e-3}


def compute_scatter_matrices(X, y):
    residuals = X - np.array([X[y == label].mean(axis=0) for label in y])
    class_means = X - residuals - X.mean(axis=0)
    return class_means.T @ class_means, residuals.T @ residuals


@parametrize_solvers
def test_srda_spans_ridge_regression_and_regularized_lda(make_classes, shape, to_matrix, solver):
    X, y = make_classes(*shape)
    X[X < 0] = 0
    _, info = drkit.reduce(to_matrix(X), "srda", y=y, alpha=7, solver=solver)
    assert info.params["solver"] == solver
    ridge = RidgeClassifier(7).fit(X, y).coef_[:3].T
    assert linalg.subspace_angles(info.components.T, ridge).max() < TOLERANCE[solver]
    between, within = compute_scatter_matrices(X, y)
    ratios, axes = linalg.eigh(between, within + 7 * np.eye(shape[1]))
    assert linalg.subspace_angles(info.components.T, axes[:, -3:]).max() < TOLERANCE[solver]
    np.testing.assert_allclose(info.eigenvalues, (ratios / (1 + ratios))[:-4:-1], TOLERANCE[solver])


@parametrize_solvers
def test_class_names_do_not_change_distances(make_classes, shape, to_matrix, solver):
    X, y = make_classes(*shape)
    first, second = (
        drkit.reduce(to_matrix(X), "srda", y=labels, solver=solver)[0]
        for labels in (y, np.array(["q", "z", "a", "m"])[y])
    )
    np.testing.assert_allclose(pdist(first), pdist(second), atol=TOLERANCE[solver])


@given(st.integers(10, 40), st.integers(3, 60), st.floats(0.01, 100), st.integers(0, 99))
def test_distances_match_ridge_on_any_orthonormal_responses(make_classes, n, d, alpha, seed):
    X, y = make_classes(n, d, seed)
    responses = np.linalg.qr(np.column_stack([np.ones(n), np.eye(4)[y][:, 1:]]))[0][:, 1:]
    expected = Ridge(alpha).fit(X, responses).predict(X)
    scores, _ = drkit.reduce(X, "srda", y=y, alpha=alpha, whiten=False)
    np.testing.assert_allclose(pdist(scores), pdist(expected), atol=1e-7)


@pytest.mark.parametrize("shape", [(90, 12), (40, 70)])
def test_leading_axes_match_regularized_lda(make_classes, shape):
    X, y = make_classes(*shape)
    _, info = drkit.reduce(X, "srda", 2, y=y, alpha=7)
    between, within = compute_scatter_matrices(X, y)
    axes = linalg.eigh(between, (within + 7 * np.eye(shape[1])) / (len(X) - 4))[1][:, :-3:-1]
    np.testing.assert_allclose(np.abs(info.components.T), np.abs(axes), atol=1e-8)


@parametrize_solvers
def test_selected_alpha_minimizes_cv_error_and_reproduces_fit(
    make_classes, shape, to_matrix, solver
):
    X, y = make_classes(*shape, separation=0.5)
    scores, info = drkit.reduce(to_matrix(X), "srda", y=y, solver=solver)
    assert info.params["alpha"] == info.alphas[info.cv_errors.argmin()]
    refitted, _ = drkit.reduce(to_matrix(X), "srda", y=y, **info.params)
    np.testing.assert_allclose(pdist(refitted), pdist(scores), atol=TOLERANCE[solver])


@pytest.mark.parametrize("method", ["srda", "lda", "kernel_srda", "kernel_lda", "sparse_srda"])
def test_held_out_accuracy_on_iris(method):
    X, y = load_iris(return_X_y=True)
    folds = [np.arange(150) % 5 == fold for fold in range(5)]
    is_correct = [drkit.reduce(X[~f], method, y=y[~f])[1].predict(X[f]) == y[f] for f in folds]
    assert np.mean(is_correct) >= 0.93


def test_srda_reaches_95_percent_on_iris():
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=20, random_state=0)
    scores = cross_val_score(drkit.Classifier("srda"), *load_iris(return_X_y=True), cv=folds)
    assert scores.mean() >= 0.95


def test_noise_is_separated_in_training_but_not_on_new_rows():
    X, y = np.random.default_rng(0).normal(size=(260, 2000)), np.arange(260) % 2
    _, info = drkit.reduce(X[:60], "srda", y=y[:60])
    assert (info.predict(X[:60], rule="centroid") == y[:60]).all()
    assert np.mean(info.predict(X[60:]) == y[60:]) < 0.62


@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_zero_alpha_is_least_squares_in_very_different_units(dtype):
    X, y = load_breast_cancer(return_X_y=True)
    scores, _ = drkit.reduce(X.astype(dtype), "srda", y=y, alpha=0)
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    assert abs(np.corrcoef(scores[:, 0], Z @ np.linalg.lstsq(Z, y)[0])[0, 1]) > 1 - 1e-6


def test_auto_solver_iterates_on_large_sparse_data():
    rng, y = np.random.default_rng(0), np.arange(1200) % 3
    X = sparse.hstack([sparse.random_array((1200, 600), density=0.01, rng=rng), np.eye(3)[y]])
    _, info = drkit.reduce(X, "srda", y=y)
    assert (info.params["solver"], info.converged) == ("approximate", True)
    assert (info.predict(X, rule="centroid") == y).all()
