import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist, pdist

from drkit.numerics.embedding import classical_mds

X = np.random.default_rng(0).normal(size=(300, 6)) * [6, 5, 4, 3, 2, 1]


@given(st.integers(1, 5), st.integers(10, 60))
def test_every_mds_variant_recovers_points_at_true_rank(rank, n):
    points = np.random.default_rng(n).normal(size=(n, rank))
    D, landmarks = cdist(points, points, "sqeuclidean"), np.arange(9)
    for actual in (
        classical_mds.compute_classical_mds(D, 6),
        classical_mds.compute_landmark_mds(D[:, landmarks], landmarks, 6),
        classical_mds.compute_sampled_mds(D[:, landmarks], landmarks, 6),
    ):
        assert actual.scores.shape == (n, rank)
        np.testing.assert_allclose(pdist(actual.scores), pdist(points), atol=1e-6)
        transformed = D[:, : len(actual.weights)] @ actual.weights + actual.offset
        np.testing.assert_allclose(transformed, actual.scores, atol=1e-8)


@pytest.mark.parametrize(("max_rows", "tolerance"), [(300, 1e-9), (299, 0.02)])
def test_negative_eigenvalues_match_full_spectrum(max_rows, tolerance, monkeypatch):
    monkeypatch.setattr(classical_mds, "_MAX_FULL_SPECTRUM_ROWS", max_rows)
    D, J = cdist(X, X, "cityblock") ** 2, np.eye(300) - 1 / 300
    expected = np.linalg.eigvalsh(-J @ D @ J / 2)[:3]
    np.testing.assert_allclose(
        classical_mds.compute_negative_eigenvalues(D, None, 3), expected, tolerance
    )
    assert not len(classical_mds.compute_negative_eigenvalues(cdist(X, X, "sqeuclidean"), None, 3))


def test_residual_variance_is_one_minus_squared_correlation():
    expected = [1 - np.corrcoef(pdist(X), pdist(X[:, :k]))[0, 1] ** 2 for k in range(1, 7)]
    actual = classical_mds.compute_residual_variance(cdist(X, X, "sqeuclidean"), None, X)
    np.testing.assert_allclose(actual, expected, atol=1e-12)
