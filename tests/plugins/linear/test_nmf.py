import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import nnls
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.decomposition import NMF

import drkit


@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
def test_nmf_recovers_components_and_matches_sklearn_error(nonnegative_data, to_matrix):
    X, components = nonnegative_data
    scores, info = drkit.reduce(to_matrix(X), "nmf", 3)
    assert scores.min() >= 0 <= info.components.min()
    assert (
        (components @ info.components.T).max(axis=1) > 0.999 * np.linalg.norm(components, axis=1)
    ).all()
    error = np.linalg.norm(X - info.inverse_transform(scores))
    assert info.reconstruction_error == pytest.approx(error)
    assert error <= 1.01 * NMF(3, max_iter=2000, random_state=0).fit(X).reconstruction_err_


@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
@pytest.mark.parametrize(("load", "k"), [(load_wine, 4), (load_breast_cancer, 10)])
def test_nmf_converges_on_columns_in_very_different_units(load, k):
    X = load().data[:150]
    scores, info = drkit.reduce(X, "nmf", k)
    expected_error = np.linalg.norm([nnls(info.components.T, row)[1] for row in X])
    assert info.converged
    assert np.linalg.norm(X - scores @ info.components) == pytest.approx(expected_error, rel=1e-4)
    assert info.reconstruction_error == pytest.approx(expected_error, rel=0.01)


def test_nmf_warns_once_at_max_iter(nonnegative_data):
    with pytest.warns(drkit.DrkitWarning, match="converged") as caught:
        drkit.reduce(nonnegative_data[0], "nmf", 3, max_iter=1)
    assert len(caught) == 1


def test_nmf_with_many_components_stops_on_a_flat_error_below_sklearn():
    X = np.random.default_rng(0).random((150, 90))
    _, info = drkit.reduce(X, "nmf", 45)
    window = info.loss_history[-11:]
    assert info.converged
    sweep_count = 6 + info.n_iter // 10
    assert np.ptp(window) <= 10 * sweep_count / 6 * 1e-4 * (45 / 150) ** 2 * window.min()
    reference = NMF(45, max_iter=2000, tol=1e-3, random_state=0).fit(X)
    assert info.reconstruction_error <= reference.reconstruction_err_


def test_nmf_momentum_does_not_sustain_a_rising_error():
    rng = np.random.default_rng(0)
    X = rng.random((300, 12)) @ rng.random((12, 80)) + 0.02 * rng.random((300, 80))
    losses = drkit.reduce(X, "nmf", 12)[1].loss_history
    assert (losses / np.minimum.accumulate(losses)).max() < 1.5
