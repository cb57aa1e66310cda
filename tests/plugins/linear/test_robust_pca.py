import numpy as np
import pytest
from scipy.linalg import subspace_angles

import drkit
from tests.plugins.linear.published_tables import BUSHFIRE


@pytest.mark.parametrize("shape", [(300, 10), (60, 500)])
@pytest.mark.parametrize(("outlier_fraction", "distance"), [(0.02, 1e9), (0.05, 60), (0.2, 30)])
def test_robust_pca_axes_ignore_outliers(make_plane, shape, outlier_fraction, distance):
    clean, basis = make_plane(*shape)
    X, outlier_count = clean.copy(), int(outlier_fraction * len(clean))
    X[:outlier_count] += distance * basis[2]
    expected = drkit.reduce(clean[outlier_count:])[1].components.T
    _, info = drkit.reduce(X, "robust_pca")
    assert subspace_angles(info.components.T, expected).max() < 0.08
    assert info.outliers[:outlier_count].all()
    assert info.outliers[outlier_count:].mean() < (0.08 if shape[0] > shape[1] else 0.2)


@pytest.mark.parametrize("d", [3, 30])
def test_robust_pca_retains_outliers_when_inliers_are_constant(d):
    X = np.zeros((50, d))
    X[:11] = np.random.default_rng(0).normal(size=(11, d))
    scores, info = drkit.reduce(X, "robust_pca", 2)
    assert "few_regular_directions" in [note.code for note in info.notes]
    assert len(np.unique(scores, axis=0)) == 12


# The expected values come from rrcov::PcaHubert(X, k = 2), with robustbase 0.95.
@pytest.mark.parametrize("seed", range(3))
def test_mcd_fit_matches_rrcov_on_bushfire(seed):
    _, info = drkit.reduce(BUSHFIRE, "robust_pca", 2, random_state=seed)
    assert np.flatnonzero(info.outliers).tolist() == [6, 7, 8, 9, 10, 11]
    first_axis = [-0.10737304, -0.20691119, 0.88113512, 0.32149423, 0.25671219]
    np.testing.assert_allclose(info.components[0], first_axis, rtol=1e-6)
    np.testing.assert_allclose(info.explained_variance, [38703.790, 444.61824], rtol=1e-6)
    assert info.score_distance_cutoff == pytest.approx(2.7162030)
    assert info.orthogonal_distance_cutoff == pytest.approx(42.912196, rel=1e-5)
    np.testing.assert_allclose(info.score_distance[:3], [0.79, 0.80, 0.77], atol=0.005)
    np.testing.assert_allclose(info.orthogonal_distance[:3], [23.4, 21.1, 16.3], atol=0.05)
    assert "variant_changed" in [note.code for note in info.notes]


def test_projection_fit_matches_rrcov_on_half_of_bushfire():
    _, info = drkit.reduce(BUSHFIRE[::2], "robust_pca", 2)
    assert np.flatnonzero(info.outliers).tolist() == [3, 4, 5, 14, 15, 16, 17, 18]
    np.testing.assert_allclose(info.explained_variance, [30632.233, 186.04483], rtol=1e-6)
    assert info.orthogonal_distance_cutoff == pytest.approx(29.944017, rel=1e-5)
    assert [note.code for note in info.notes] == ["outliers"]


@pytest.mark.parametrize("d", [6, 30])
@pytest.mark.parametrize(("dtype", "value"), [(np.float32, 1e9), (np.float64, 1e18)])
def test_huge_outlier_hides_no_direction(make_plane, d, dtype, value):
    X, basis = make_plane(2500, d)
    X[0] = value
    _, info = drkit.reduce(X.astype(dtype), "robust_pca", 2)
    assert subspace_angles(info.components.T, basis[:2].T).max() < 0.02
    np.testing.assert_allclose(info.explained_variance, [25, 9], rtol=0.1)
    assert info.outliers[0]
    assert info.outliers.mean() == pytest.approx(0.05, abs=0.02)


@pytest.mark.parametrize("d", [4, 30])
def test_exact_subspace_flags_the_rows_off_it(d):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(100, 2)) @ rng.normal(size=(2, d))
    X[:15] += rng.normal(size=(15, d))
    _, info = drkit.reduce(X, "robust_pca", 2)
    assert info.outliers.tolist() == [True] * 15 + [False] * 85
