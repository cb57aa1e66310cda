import numpy as np
import pytest
from scipy import sparse
from sklearn.cross_decomposition import PLSRegression
from sklearn.datasets import load_iris

import drkit


@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(100, 8, 1), (100, 8, 3), (20, 50, 30)])
def test_pls_matches_nipals(make_views, shape, to_matrix):
    X, Y = make_views(*shape)
    scores, info = drkit.reduce(to_matrix(X), "pls", 4, y=Y, scale_y=False)
    reference = PLSRegression(4, scale=False, tol=1e-20, max_iter=5000).fit(X, Y)
    np.testing.assert_allclose(scores, reference.transform(X), atol=1e-6)
    predicted = reference.predict(X)
    np.testing.assert_allclose(scores @ info.y_loadings.T + info.y_mean, predicted, atol=1e-6)
    if Y.shape[1] <= len(Y):
        np.testing.assert_allclose(X @ info.coefficients + info.intercept, predicted, atol=1e-6)
    assert np.mean(info.vip**2) == pytest.approx(1)


@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
def test_pls_at_full_rank_is_least_squares_in_any_units(make_views):
    X, Y = make_views(100, 5, 2)
    X, Y = X * np.logspace(-2, 2, 5), Y * [1, 1e6]
    _, info = drkit.reduce(X, "pls", 5, y=Y, standardize=False)
    expected = np.linalg.lstsq(X - X.mean(axis=0), Y - Y.mean(axis=0))[0]
    np.testing.assert_allclose(info.coefficients, expected, rtol=1e-5)


def test_pls_accepts_text_labels():
    X, codes = load_iris(return_X_y=True)
    y = np.array(["a", "b", "c"])[codes]
    _, info = drkit.reduce(X[::2], "pls", y=y[::2])
    assert np.mean(info.predict(X[1::2]) == y[1::2]) > 0.9


def test_pls_rejects_constant_y():
    with pytest.raises(drkit.InputError, match=" y "):
        drkit.reduce(load_iris().data, "pls", y=np.full((150, 2), 0.3))
