import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from drkit_plugins.linear.rotation import rotate_loadings


def normalize_pattern(pattern, loadings):
    return pattern / np.linalg.norm(loadings, axis=1, keepdims=True)


@given(st.integers(2, 5), st.integers(0, 20), st.sampled_from(["varimax", "promax", "oblimin"]))
def test_rotation_preserves_common_covariance(k, extra_rows, name):
    loadings = np.random.default_rng([k, extra_rows]).normal(size=(k + extra_rows, k))
    rotation = rotate_loadings(loadings, name)
    assert rotation.converged
    actual = rotation.pattern @ rotation.correlations @ rotation.pattern.T
    np.testing.assert_allclose(actual, loadings @ loadings.T, atol=1e-8)
    np.testing.assert_allclose(rotation.correlations.diagonal(), 1)


@given(st.integers(0, 999))
def test_varimax_matches_grid_search_over_angles(seed):
    loadings = np.random.default_rng(seed).normal(size=(9, 2))
    cos, sin = (f(np.linspace(0, np.pi / 2, 500)) for f in (np.cos, np.sin))
    rotations = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
    candidates = normalize_pattern(loadings, loadings) @ rotations
    actual = normalize_pattern(rotate_loadings(loadings, "varimax").pattern, loadings)
    assert np.var(actual**2, axis=0).sum() >= np.var(candidates**2, axis=1).sum(axis=1).max() - 1e-9


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize(
    ("name", "correlation", "tolerance"),
    [("varimax", 0.0, 1e-5), ("oblimin", 0.4, 1e-5), ("promax", 0.4, 0.01)],
)
def test_rotation_recovers_simple_structure(k, name, correlation, tolerance):
    pattern = np.kron(np.diag([0.9, 0.8, 0.7][:k]), np.array([[1], [0.9], [-0.6]]))
    correlations = (1 - correlation) * np.eye(k) + correlation
    values, vectors = np.linalg.eigh(pattern @ correlations @ pattern.T)
    rotation = rotate_loadings(vectors[:, -k:] * np.sqrt(values[-k:]), name)
    np.testing.assert_allclose(rotation.pattern, pattern, atol=tolerance)
    np.testing.assert_allclose(rotation.correlations, correlations, atol=2 * tolerance)
