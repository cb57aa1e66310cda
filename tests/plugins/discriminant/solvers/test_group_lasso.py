"""The group lasso against its optimality conditions, and against scikit-learn."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import MultiTaskElasticNet

from drkit_plugins.discriminant.solvers.group_lasso import GroupLasso, _run_sweeps


@given(st.integers(1, 9), st.integers(1, 4), st.floats(0.01, 2), st.integers(0, 99))
def test_sweeps_converge_to_karush_kuhn_tucker_point(d, response_count, l1, seed):
    rng, l2 = np.random.default_rng(seed), 0.1
    covariance = np.atleast_2d(np.cov(rng.normal(size=(d, 20))))
    products, W = rng.normal(size=(2, response_count, d))
    correlations = products - W @ covariance
    orders = np.array([rng.permutation(d) for _ in range(500)])
    assert _run_sweeps(covariance, l1, l2, 1e-11, W, correlations, orders)
    np.testing.assert_allclose(correlations, products - W @ covariance, atol=1e-12)

    # Minus the gradient of the smooth terms must be a subgradient of l1 times each column's norm.
    subgradients, norms = products - W @ covariance - l2 * W, np.linalg.norm(W, axis=0)
    is_active = norms > 0
    expected = l1 * W[:, is_active] / norms[is_active]
    np.testing.assert_allclose(subgradients[:, is_active], expected, atol=1e-9)
    assert (np.linalg.norm(subgradients[:, ~is_active], axis=0) <= l1 + 1e-9).all()


@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("use_gram", [False, True])
def test_fold_matches_sklearn_fitted_to_its_training_rows(to_matrix, use_gram):
    rng = np.random.default_rng(0)
    Z = rng.normal(0.5, 1, (60, 90))
    Y = Z[:, :5] @ rng.normal(size=(5, 3)) + rng.normal(2, 1, (60, 3))
    is_validation = np.arange(60) % 4 == 0
    gram = Z.T @ Z if use_gram else None
    fold = GroupLasso(to_matrix(Z), Y, np.flatnonzero(is_validation), gram, l1_ratio=0.7)
    for alpha in (2, 0.3):  # The second solve is warm-started.
        assert fold.solve_at(alpha, tolerance=1e-8)
        reference = MultiTaskElasticNet(alpha, l1_ratio=0.7, tol=1e-12, max_iter=10**5)
        expected = reference.fit(Z[~is_validation], Y[~is_validation]).coef_.T
        np.testing.assert_array_equal(fold.active_set, np.flatnonzero(expected.any(axis=1)))
        np.testing.assert_allclose(fold.weights, expected[fold.active_set], atol=1e-6)
        residuals = Y[is_validation] - reference.predict(Z[is_validation])
        assert fold.compute_validation_error() == pytest.approx(np.square(residuals).sum())
