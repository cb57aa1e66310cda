import numpy as np
import pytest
from scipy import linalg, sparse
from scipy.spatial.distance import pdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import KernelCenterer

import drkit
from drkit import numerics
from drkit_plugins.discriminant import kernel_srda, solvers

KERNELS = [
    {"kernel": "rbf", "gamma": 0.05},
    {"kernel": "polynomial", "gamma": 0.05, "degree": 2, "coef0": 1.5},
    {"kernel": "linear"},
]


def compute_kernel(A, B, kernel, **constants):
    return pairwise_kernels(A, B, kernel, **constants)


@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", KERNELS, ids=lambda kernel: kernel["kernel"])
@pytest.mark.parametrize("solver", [{"solver": "exact"}, {"n_landmarks": 60}])
def test_kernel_srda_transform_matches_kernel_ridge(make_classes, to_matrix, kernel, solver):
    X, y = make_classes(80, 5)
    _, info = drkit.reduce(
        to_matrix(X[:60]), "kernel_srda", y=y[:60], alpha=0.3, whiten=False, **kernel, **solver
    )
    K = compute_kernel(X, X[:60], **kernel)
    K = KernelCenterer().fit(K[:60]).transform(K)
    responses = np.linalg.qr(np.column_stack([np.ones(60), np.eye(4)[y[:60]][:, 1:]]))[0][:, 1:]
    expected = KernelRidge(0.3, kernel="precomputed").fit(K[:60], responses).predict(K)
    np.testing.assert_allclose(pdist(info.transform(to_matrix(X))), pdist(expected), atol=1e-7)


@pytest.mark.parametrize("method", ["kernel_srda", "kernel_lda"])
@pytest.mark.parametrize("solver", [{}, {"n_landmarks": 30}])
def test_precomputed_kernel_gives_same_scores(make_classes, method, solver):
    X, y = make_classes(80, 5)
    K = compute_kernel(X, X[:60], **KERNELS[0])
    _, from_features = drkit.reduce(X[:60], method, y=y[:60], **KERNELS[0], **solver)
    _, from_kernel = drkit.reduce(K[:60], method, y=y[:60], kernel="precomputed", **solver)
    np.testing.assert_allclose(from_kernel.transform(K), from_features.transform(X), atol=1e-6)


def test_kernel_lda_solves_kernel_fisher_eigenproblem(make_classes):
    X, y = make_classes(60, 5)
    scores, info = drkit.reduce(X, "kernel_lda", y=y, alpha=0.3, **KERNELS[0])
    values, vectors = np.linalg.eigh(
        KernelCenterer().fit_transform(compute_kernel(X, X, **KERNELS[0]))
    )
    features = vectors[:, 1:] * np.sqrt(values[1:])
    class_means = np.array([features[y == label].mean(axis=0) for label in y])
    within = (features - class_means).T @ (features - class_means) + 0.3 * np.eye(59)
    ratios, axes = linalg.eigh(class_means.T @ class_means, within)
    expected = features @ axes[:, :-4:-1] * np.sqrt(56)
    np.testing.assert_allclose(np.abs(scores), np.abs(expected), atol=1e-7)
    np.testing.assert_allclose(info.eigenvalues, (ratios / (1 + ratios))[:-4:-1])


@pytest.mark.parametrize("kernel", ["rbf", "polynomial"])
def test_kernel_srda_selects_best_gamma_and_alpha(make_rings, kernel):
    X, y = make_rings(90)
    scores, info = drkit.reduce(X, "kernel_srda", y=y, kernel=kernel)
    is_tied = info.gamma_errors <= info.gamma_errors.min() * (1 + 90**-0.5)
    assert info.params["gamma"] == info.gammas[is_tied].min()
    fixed_gamma_fits = [
        drkit.reduce(X, "kernel_srda", y=y, kernel=kernel, gamma=g)[1] for g in info.gammas
    ]
    np.testing.assert_allclose(
        info.gamma_errors, [fit.cv_errors.min() for fit in fixed_gamma_fits], 1e-3
    )
    refitted, _ = drkit.reduce(X, "kernel_srda", y=y, **info.params)
    np.testing.assert_allclose(refitted, scores, atol=1e-5)


@pytest.mark.parametrize("alpha", ["auto", 1e4])
def test_kernel_srda_scores_do_not_shrink_with_alpha(alpha):
    rng, y = np.random.default_rng(0), np.arange(100) % 2
    X = rng.normal(size=(100, 200)) + 0.1 * y[:, None]
    assert drkit.reduce(X, "kernel_srda", y=y, alpha=alpha)[0].std() > 0.95


def test_kernel_srda_whitens_as_kernel_lda(make_classes):
    X, y = make_classes(60, 5, separation=3)
    actual, expected = (
        drkit.reduce(X, method, y=y, alpha=0.3, gamma=0.05)[0]
        for method in ("kernel_srda", "kernel_lda")
    )
    np.testing.assert_allclose(actual, expected)


def test_validated_ridge_matches_refits_without_each_row(make_rings):
    X, y = make_rings(24)
    K, Y = compute_kernel(X, X, "rbf", gamma=0.5), np.eye(3)[y] - 1 / 3
    expected = np.empty_like(Y)
    for row in range(24):
        rest = np.arange(24) != row
        centerer, mean = KernelCenterer().fit(K[rest][:, rest]), Y[rest].mean(axis=0)
        centered = centerer.transform(K[:, rest])
        model = KernelRidge(0.2, kernel="precomputed").fit(centered[rest], Y[rest] - mean)
        expected[row] = model.predict(centered)[row] + mean
    numerics.center_kernel(K)
    ridge = solvers.solve_validated_ridge(K, Y, 0.2, 0.0)
    np.testing.assert_allclose(ridge.held_out, expected, atol=1e-10)
    np.testing.assert_allclose(ridge.errors, np.square(Y - expected).sum() / np.square(Y).sum())


@pytest.mark.parametrize("row_count", [400, 900])
def test_sampled_search_is_near_exhaustive_search(make_rings, row_count):
    X, y = make_rings(row_count)
    X += np.random.default_rng(0).normal(0, 0.3, X.shape)
    scores, info = drkit.reduce(X, "kernel_srda", y=y)
    exhaustive = drkit.reduce(X, "kernel_srda", y=y, gamma=info.params["gamma"])[1]
    nearest = np.abs(np.log(exhaustive.alphas / info.params["alpha"])).argmin()
    assert exhaustive.cv_errors[nearest] < 1.02 * exhaustive.cv_errors.min()
    refitted, _ = drkit.reduce(X, "kernel_srda", y=y, **info.params)
    np.testing.assert_allclose(refitted, scores, atol=1e-5)


def test_memory_error_precedes_gamma_search(monkeypatch):
    monkeypatch.setattr(
        kernel_srda.KernelSRDA, "resolve_kernel", lambda *_: pytest.fail("too late")
    )
    X, y = np.random.default_rng(0).normal(size=(400_000, 2)), np.arange(400_000) % 2
    with pytest.raises(drkit.DrkitError, match="exact kernel of 400,000 rows"):
        drkit.reduce(X, "kernel_srda", y=y, solver="exact")


def test_duplicate_rows_do_not_change_selected_gamma(make_rings):
    X, y = make_rings(60)
    expected = drkit.reduce(X, "kernel_srda", y=y)[1].params["gamma"]
    actual = drkit.reduce(np.tile(X, (2, 1)), "kernel_srda", y=np.tile(y, 2))[1].params["gamma"]
    assert actual == pytest.approx(expected)


@pytest.mark.parametrize("method", ["kernel_srda", "kernel_lda"])
@pytest.mark.parametrize("n_landmarks", [None, 50])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_held_out_rings_are_classified(make_rings, method, n_landmarks, dtype):
    X, y = make_rings(450)
    _, info = drkit.reduce(X[:150].astype(dtype), method, y=y[:150], n_landmarks=n_landmarks)
    assert info.transform_kind == ("nystrom" if n_landmarks else "exact")
    assert np.mean(info.predict(X[150:]) == y[150:]) > 0.97


@pytest.mark.parametrize("params", [{"n_landmarks": 31}, {"n_landmarks": 9, "solver": "exact"}])
def test_invalid_n_landmarks_is_rejected(make_rings, params):
    X, y = make_rings(30)
    with pytest.raises(drkit.InputError, match="n_landmarks"):
        drkit.reduce(X, "kernel_srda", y=y, **params)
