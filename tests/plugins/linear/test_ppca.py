import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.stats import multivariate_normal

import drkit


def make_low_rank_data(n=120, d=6, noise=0.3, missing_fraction=0.25):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, 2)) @ rng.normal(size=(2, d)) + rng.normal(3, noise, (n, d))
    return X, np.where(rng.random(X.shape) < missing_fraction, np.nan, X)


def compute_log_likelihood(X, mean, loadings, noise):
    """Marginalize each missing value by giving it the identity's row and column of covariance."""
    is_observed = ~np.isnan(X)
    full_covariance = loadings @ loadings.T + noise * np.eye(len(mean))
    covariances = np.where(
        is_observed[:, :, None] & is_observed[:, None, :], full_covariance, np.eye(len(mean))
    )
    centered = np.where(is_observed, X - mean, 0)[..., None]
    mahalanobis = np.sum(centered * np.linalg.solve(covariances, centered))
    total = (
        mahalanobis
        + np.linalg.slogdet(covariances)[1].sum()
        + is_observed.sum() * np.log(2 * np.pi)
    )
    return -total / (2 * len(X))


def test_ppca_matches_closed_form_on_complete_data():
    X, _ = make_low_rank_data()
    _, info = drkit.reduce(X, "ppca")
    assert info.noise_variance == pytest.approx(np.linalg.eigvalsh(np.cov(X.T, ddof=0))[:4].mean())
    covariance = info.loadings @ info.loadings.T + info.noise_variance * np.eye(6)
    density = multivariate_normal(X.mean(axis=0), covariance)
    assert info.log_likelihood == pytest.approx(density.logpdf(X).mean())
    np.testing.assert_allclose(info.components, drkit.reduce(X)[1].components)


def test_ppca_maximizes_likelihood_with_missing_values():
    _, X = make_low_rank_data()
    _, info = drkit.reduce(X, "ppca")
    fitted = np.r_[info.map.mean, info.loadings.ravel(), np.log(info.noise_variance)]

    def compute_loss(p):
        return -compute_log_likelihood(X, p[:6], p[6:18].reshape(6, 2), np.exp(p[18]))

    assert -compute_loss(fitted) == pytest.approx(info.log_likelihood, abs=1e-5)
    assert minimize(compute_loss, fitted + 0.05).fun == pytest.approx(
        compute_loss(fitted), abs=1e-5
    )


def test_transform_gives_posterior_mean_of_incomplete_rows():
    complete, X = make_low_rank_data()
    X[0] = np.nan
    _, info = drkit.reduce(complete, "ppca")
    for row, score in zip(X[:20], info.transform(X[:20]), strict=True):
        is_observed = ~np.isnan(row)
        W = info.loadings[is_observed]
        covariance = W @ W.T + info.noise_variance * np.eye(is_observed.sum())
        expected = W.T @ np.linalg.solve(covariance, (row - complete.mean(axis=0))[is_observed])
        np.testing.assert_allclose(score, expected, atol=1e-9)


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_inverse_transform_recovers_missing_values_of_low_rank_data(noise):
    complete, X = make_low_rank_data(200, 20, noise, missing_fraction=0.4)
    scores, info = drkit.reduce(X, "ppca")
    assert info.converged
    np.testing.assert_allclose(info.inverse_transform(scores), complete, atol=0.02)
