import numpy as np
from scipy.linalg import subspace_angles

import drkit


def test_simple_pca_axes_are_fixed_points_of_threshold_rule(make_plane):
    X, basis = make_plane()
    _, info = drkit.reduce(X, "simple_pca", tol=1e-14)
    deflated = X - X.mean(axis=0)
    for axis in info.components:
        total = deflated[deflated @ axis >= 0].sum(axis=0)
        np.testing.assert_allclose(total / np.linalg.norm(total), axis, atol=1e-9)
        deflated = deflated - np.outer(deflated @ axis, axis)
    assert subspace_angles(info.components.T, basis[:2].T).max() < 0.05


def test_simple_pca_converges_to_pca_with_linear_firing(make_plane):
    X, _ = make_plane()
    scores, _ = drkit.reduce(X, "simple_pca", firing="linear", tol=1e-14)
    np.testing.assert_allclose(scores, drkit.reduce(X)[0], atol=1e-5)
