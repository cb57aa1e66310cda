import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from drkit.numerics.pca.dispatch import compute_principal_axes
from drkit.numerics.pca.row_space import compute_row_space


@given(st.integers(3, 12), st.integers(2, 20), st.booleans(), st.integers(0, 99))
def test_row_space_equals_principal_axes(n, d, has_duplicate, seed):
    rng = np.random.default_rng(seed)
    X, Y = rng.normal(5, 1, (n, d)), rng.normal(size=(n, 2))
    X[0], Y = X[int(has_duplicate)], Y - Y.mean(axis=0)
    row_space = compute_row_space(X)
    scores = row_space.compute_scores()
    np.testing.assert_allclose(row_space.variances, compute_principal_axes(X).variances)
    np.testing.assert_allclose(scores.T @ scores / (n - 1), np.diag(row_space.variances), atol=1e-9)
    np.testing.assert_allclose(row_space.compute_products(Y), scores.T @ Y, atol=1e-9)
    axes = row_space.compute_feature_weights(np.eye(scores.shape[1]))
    np.testing.assert_allclose((X - X.mean(axis=0)) @ axes, scores, atol=1e-8)
    np.testing.assert_allclose(np.linalg.norm(axes, axis=0), 1)
