import numpy as np
import pytest
from scipy.spatial import procrustes
from sklearn.decomposition import KernelPCA
from sklearn.metrics.pairwise import rbf_kernel

import drkit
from drkit_plugins.spectral import kernel_pca

X = (np.random.default_rng(0).normal(size=(2400, 12)) * 0.85 ** np.arange(12)).astype(np.float32)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear", "precomputed"])
@pytest.mark.parametrize("n", [100, 350])
def test_kernel_pca_matches_sklearn_on_training_and_new_rows(kernel, n):
    train, new = X[:n].astype(float), X[-20:].astype(float)
    if kernel == "precomputed":
        train, new = rbf_kernel(train), rbf_kernel(new, train)
    scores, info = drkit.reduce(train, "kernel_pca", 3, kernel=kernel, gamma=0.1)
    reference = KernelPCA(3, kernel=kernel, gamma=0.1, eigen_solver="dense").fit(train)
    signs = np.sign((scores * reference.transform(train)).sum(axis=0))
    np.testing.assert_allclose(scores * signs, reference.transform(train), atol=1e-6)
    np.testing.assert_allclose(info.transform(new) * signs, reference.transform(new), atol=1e-6)
    np.testing.assert_allclose(info.eigenvalues, reference.eigenvalues_)


@pytest.fixture(scope="module")
def exact_result():
    return drkit.reduce(X, "kernel_pca", 10, solver="exact")


@pytest.mark.parametrize("k", [2, 5, 10])
def test_nystrom_approximates_exact_solution(k, exact_result):
    scores, info = drkit.reduce(X, "kernel_pca", k)
    assert (info.params["solver"], info.transform_kind) == ("approximate", "nystrom")
    assert procrustes(exact_result[0][:, :k], scores)[2] < 1e-3
    ratios = exact_result[1].explained_variance_ratio[:k]
    np.testing.assert_allclose(info.explained_variance_ratio, ratios, rtol=0.01)


def test_auto_solver_is_exact_on_few_rows_or_large_nystrom_error():
    assert drkit.reduce(X[:2000], "kernel_pca")[1].params["solver"] == "exact"
    assert drkit.reduce(X, "kernel_pca", gamma=2)[1].params["solver"] == "exact"


def test_poor_approximation_warns(monkeypatch):
    monkeypatch.setattr(kernel_pca, "_MAX_LANDMARKS", 500)
    with pytest.warns(drkit.DrkitWarning, match="landmarks leave an error"):
        drkit.reduce(X[:900], "kernel_pca", gamma=5, solver="approximate")


def test_exact_kernel_refines_scores_at_landmark_limit(monkeypatch):
    monkeypatch.setattr(kernel_pca, "_MIN_LANDMARKS", 30)
    monkeypatch.setattr(kernel_pca, "_MAX_LANDMARKS", 60)
    scores, info = drkit.reduce(X[:600], "kernel_pca", gamma=0.3, solver="approximate")
    exact, exact_info = drkit.reduce(X[:600], "kernel_pca", gamma=0.3)
    assert info.approximation_error < 0.02
    assert procrustes(scores, exact)[2] < 0.01
    np.testing.assert_allclose(
        info.explained_variance_ratio, exact_info.explained_variance_ratio, 0.01
    )
    np.testing.assert_allclose(info.transform(X[:600]), scores, atol=1e-5)


def test_variance_ratio_may_need_more_components_than_columns():
    ratios = drkit.reduce(X[:200, :3], "kernel_pca", 0.99)[1].explained_variance_ratio
    assert len(ratios) > 3
    assert ratios[:-1].sum() < 0.99 <= ratios.sum()


@pytest.mark.parametrize(("params", "tolerance"), [({}, 1e-7), ({"n_landmarks": 80}, 0.02)])
def test_indefinite_kernel_reports_negative_variance_ratio(params, tolerance):
    rows = X[:80].astype(float)
    K, centering = np.tanh(0.5 * rows @ rows.T), np.eye(80) - 1 / 80
    values = np.linalg.eigvalsh(centering @ K @ centering)[::-1]
    info = drkit.reduce(K, "kernel_pca", kernel="precomputed", **params)[1]
    expected = -values[values < 0].sum() / np.abs(values).sum()
    assert expected > 0.1
    assert info.negative_variance_ratio == pytest.approx(expected, rel=tolerance)
    ratios = values[:2] / values[values > 0].sum()
    np.testing.assert_allclose(info.explained_variance_ratio, ratios, tolerance)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_semidefinite_kernel_has_no_negative_variance(dtype):
    rows = X[:300].astype(dtype) + 3
    for data, kernel in ((rows, "rbf"), (rows @ rows.T, "precomputed")):
        assert drkit.reduce(data, "kernel_pca", kernel=kernel)[1].negative_variance_ratio == 0
