import numpy as np
import pytest

import drkit


@pytest.mark.parametrize("algorithm", ["parallel", "deflation"])
def test_ica_recovers_sources_despite_constant_first_column(algorithm):
    rng = np.random.default_rng(0)
    sources = np.array([rng.laplace(size=3000), rng.random(3000), np.sin(np.arange(3000) / 9)])
    X = np.column_stack([np.full(3000, 2.0), sources.T @ rng.normal(size=(3, 3))])
    scores, info = drkit.reduce(X, "ica", 3, algorithm=algorithm)
    assert (np.abs(np.corrcoef(sources, scores.T)[:3, 3:]).max(axis=1) > 0.99).all()
    np.testing.assert_allclose(np.cov(scores.T, ddof=0), np.eye(3), atol=1e-9)
    np.testing.assert_allclose(info.inverse_transform(scores), X, atol=1e-9)
    assert (np.diff(info.explained_variance) < 0).all()


@pytest.mark.parametrize("seed", range(3))
def test_ica_converges_on_nearly_gaussian_sources(seed):
    X = np.random.default_rng(seed).normal(size=(300, 20))
    assert drkit.reduce(X, "ica", 10)[1].converged


def test_ica_warns_once_at_max_iter(nonnegative_data):
    with pytest.warns(drkit.DrkitWarning, match="converged") as caught:
        drkit.reduce(nonnegative_data[0], "ica", 3, max_iter=1)
    assert len(caught) == 1
