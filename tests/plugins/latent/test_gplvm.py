import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.stats import multivariate_normal
from sklearn.decomposition import PCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel

import drkit
from drkit_plugins.latent.covariance import Covariance
from drkit_plugins.latent.solvers.gaussian_process import (
    NegativeLogLikelihood,
    compute_exact_evidence,
    compute_sparse_evidence,
)

SEEDS = st.integers(0, 2**31)


def estimate_gradient(function, point):
    return (approx_fprime(point, function, 1e-5) + approx_fprime(point, function, -1e-5)) / 2


@pytest.mark.parametrize("n_inducing", [0, 2])
@pytest.mark.parametrize("linear", [False, True])
def test_gradient_matches_finite_differences(linear, n_inducing):
    rng = np.random.default_rng(0)
    objective = NegativeLogLikelihood(rng.normal(size=(9, 3)), linear, 2)
    point = rng.normal(size=3 + 2 * (9 + n_inducing))
    expected = estimate_gradient(lambda point: objective(point)[0], point)
    np.testing.assert_allclose(objective(point)[1], expected, rtol=1e-5, atol=1e-7)


def test_exact_evidence_matches_scikit_learn():
    rng = np.random.default_rng(0)
    Y, latent, new_positions = (
        rng.normal(size=(20, 3)),
        rng.normal(size=(20, 2)),
        rng.normal(size=(5, 2)),
    )
    covariance = Covariance(False, 1.7)
    evidence = compute_exact_evidence(Y, latent, covariance, 0.3)
    reference = GaussianProcessRegressor(1.7 * RBF(1), alpha=0.3, optimizer=None).fit(latent, Y)
    means, deviations = reference.predict(new_positions, return_std=True)
    K = covariance.compute_matrix(new_positions, evidence.support)
    assert -evidence.loss == pytest.approx(reference.log_marginal_likelihood_value_)
    np.testing.assert_allclose(K @ evidence.weights, means)
    np.testing.assert_allclose(1.7 - np.diag(K @ evidence.explained @ K.T), deviations[:, 0] ** 2)


def test_exact_fit_maximizes_scikit_learn_likelihood():
    X = np.random.default_rng(0).normal(size=(30, 5))
    scores, info = drkit.reduce(X, "gplvm", 1, n_inducing=30, n_principal=5, init="pca", tol=1e-10)
    Y = X - X.mean(axis=0)
    reference = GaussianProcessRegressor(1.0 * RBF(1) + WhiteKernel(0.5)).fit(scores, Y)
    assert reference.kernel_.k1.k2.length_scale == pytest.approx(1, rel=1e-2)
    assert reference.kernel_.k2.noise_level == pytest.approx(info.noise_variance, rel=1e-2)

    def compute_likelihood(latent):
        return multivariate_normal(cov=reference.kernel_(latent[:, None])).logpdf(Y.T).sum()

    assert abs(estimate_gradient(compute_likelihood, scores[:, 0])).max() < 0.01


@given(SEEDS)
def test_sparse_loss_is_titsias_bound(seed):
    rng = np.random.default_rng(seed)
    Y, latent = rng.normal(size=(12, 3)), rng.normal(size=(12, 2))
    inducing = np.array([[-1, -1], [-1, 1], [1, -1], [1, 1]]) + rng.normal(0, 0.1, (4, 2))
    kernel, covariance = 1.7 * RBF(1), Covariance(False, 1.7)
    low_rank = kernel(latent, inducing) @ np.linalg.solve(
        kernel(inducing), kernel(inducing, latent)
    )
    bound = multivariate_normal(cov=low_rank + 0.3 * np.eye(12)).logpdf(Y.T).sum()
    bound -= 3 * np.trace(kernel(latent) - low_rank) / (2 * 0.3)
    exact = compute_exact_evidence(Y, latent, covariance, 0.3).loss
    sparse = compute_sparse_evidence(Y, np.vstack([latent, inducing]), covariance, 0.3).loss
    tight = compute_sparse_evidence(Y, np.vstack([latent, latent]), covariance, 0.3).loss
    assert sparse == pytest.approx(-bound, rel=1e-4)
    assert sparse > exact
    assert tight == pytest.approx(exact, rel=1e-4)


@pytest.mark.parametrize("n_inducing", [None, 80])
def test_linear_kernel_gives_pca(n_inducing):
    X = np.random.default_rng(0).normal(size=(100, 6)) * [4, 2.5, 1, 1, 0.7, 0.5]
    scores, info = drkit.reduce(X[:80], "gplvm", kernel="linear", n_inducing=n_inducing, tol=1e-9)
    all_scores = np.vstack([scores, info.transform(X[80:])])
    pca = PCA(2).fit(X[:80])
    for actual, expected in zip(all_scores.T, pca.transform(X).T, strict=True):
        assert abs(np.corrcoef(actual, expected)[0, 1]) > 0.9999


def test_transform_objective_is_stationary_at_training_positions():
    X = drkit.datasets.twin_peaks(60, noise=0.3).X
    _, info = drkit.reduce(X, "gplvm", tol=1e-8, max_iter=20_000)
    projection, encoder, _ = info.map.steps
    rows, fitted = projection.transform(X), encoder.start.scores
    assert np.median(abs(encoder.transform(rows) - fitted)) < 1e-3 * fitted.std()
    displaced = fitted[0] + 0.2
    expected = estimate_gradient(
        lambda x: encoder.evaluate_objective(rows[:1], x[None])[0][0], displaced
    )
    np.testing.assert_allclose(
        encoder.evaluate_objective(rows[:1], displaced[None])[1][0], expected, rtol=1e-3
    )


def test_gplvm_unrolls_swiss_roll_beyond_max_rows():
    roll = drkit.datasets.swiss_roll(2000)
    scores, info = drkit.reduce(roll.X, "gplvm", max_rows=1500)
    assert len(info.map.steps[1].start.scores) == 1500
    for actual, expected in zip(scores.T, roll.coordinates.T, strict=True):
        assert abs(np.corrcoef(actual, expected)[0, 1]) > 0.95
    assert np.linalg.norm(info.inverse_transform(scores) - roll.X, axis=1).mean() < 0.2
