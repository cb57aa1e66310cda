"""Every PCA solver treats an integer weight as a repeated row."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from drkit import numerics


@pytest.mark.parametrize("center", [True, False])
@pytest.mark.parametrize("solver", ["exact", "approximate"])
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("shape", [(150, 80), (80, 400)])
def test_weighted_axes_equal_svd_of_repeated_rows(shape, container, solver, center):
    rng = np.random.default_rng(0)
    X = rng.poisson(0.4, shape) * np.geomspace(9, 0.1, shape[1])
    counts = rng.integers(1, 5, shape[0])
    axes = numerics.compute_principal_axes(
        container(X), 3, solver=solver, center=center, weights=counts.astype(float)
    )
    repeated = np.repeat(X, counts, axis=0)
    _, values, vectors = np.linalg.svd(repeated - center * repeated.mean(axis=0), False)
    assert axes.solver == solver
    assert_allclose(axes.variances, values[:3] ** 2 / (counts.sum() - 1))
    assert_allclose(axes.total_variance, values @ values / (counts.sum() - 1))
    assert_allclose(abs(axes.components @ vectors[:3].T), np.eye(3), atol=1e-4)


@pytest.mark.parametrize("shape", [(30, 6), (6, 30)])
def test_weighted_axes_survive_a_huge_outlier(shape):
    rng = np.random.default_rng(1)
    X, counts = rng.normal(size=shape), rng.integers(1, 4, shape[0])
    X[0] *= 1e9
    actual = numerics.compute_principal_axes(X, 3, weights=counts.astype(float))
    expected = numerics.compute_principal_axes(np.repeat(X, counts, axis=0), 3)
    assert_allclose(actual.variances, expected.variances, rtol=1e-5)


def test_weighted_moments_equal_those_of_repeated_rows():
    rng = np.random.default_rng(2)
    X, codes, counts = rng.normal(5, 1, (20, 1030)), np.arange(20) % 3, rng.integers(1, 4, 20)
    actual = numerics.Moments.from_rows(X, codes, 3, weights=counts.astype(float))
    expected = numerics.Moments.from_rows(X.repeat(counts, axis=0), codes.repeat(counts), 3)
    for name in "count", "mean", "scatter", "class_counts", "class_sums":
        assert_allclose(getattr(actual, name), getattr(expected, name), atol=1e-10)
