import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_breast_cancer

from drkit.numerics.pca.dispatch import compute_axes_from_moments, compute_principal_axes
from drkit.numerics.runtime.threads import limit_threads
from drkit.numerics.statistics.moments import Moments
from drkit.numerics.types import to_dense

SOLVERS = ["exact", "approximate"]
CONVERTERS = [np.asarray, sparse.csr_array]


def make_data(n, d, seed=0):
    """Make columns whose standard deviations decay slowly."""
    return np.random.default_rng(seed).normal(1, 1, (n, d)) / np.sqrt(1 + np.arange(d))


def assert_is_svd(actual, X, k, tolerance=1e-5, center=True):
    X = to_dense(X).astype(np.float64)
    centered = X - X.mean(axis=0) if center else X
    _, singular_values, vectors = np.linalg.svd(centered, full_matrices=False)
    np.testing.assert_allclose(
        actual.variances, singular_values[:k] ** 2 / (len(X) - 1), rtol=tolerance
    )
    np.testing.assert_allclose(
        np.abs(actual.components @ vectors[:k].T), np.eye(k), atol=100 * tolerance
    )
    assert actual.total_variance == pytest.approx(
        np.sum(singular_values**2) / (len(X) - 1), rel=1e-6
    )


@given(st.integers(2, 40), st.integers(1, 40), st.integers(1, 8), st.sampled_from(["f4", "f8"]))
def test_axis_count_equals_rank(n, d, rank, dtype):
    rng = np.random.default_rng([n, d, rank])
    X = (rng.normal(size=(n, rank)) @ rng.normal(size=(rank, d)) + 3).astype(dtype)
    for max_components in (None, 40):
        assert_is_svd(compute_principal_axes(X, max_components), X, min(n - 1, d, rank), 1e-4)


@pytest.mark.parametrize("shape", [(400, 130), (130, 400)])
@pytest.mark.parametrize("convert", CONVERTERS)
@pytest.mark.parametrize("solver", SOLVERS)
class TestEverySolver:
    @pytest.mark.parametrize("center", [True, False])
    def test_axes_equal_svd(self, shape, convert, solver, center):
        X = convert(make_data(*shape))
        actual = compute_principal_axes(X, 5, solver=solver, center=center)
        assert actual.solver == solver
        assert_is_svd(actual, X, 5, center=center)
        np.testing.assert_allclose(
            actual.project(X), (to_dense(X) - actual.mean) @ actual.components.T
        )

    def test_variance_ratio_sets_axis_count(self, shape, convert, solver):
        X = make_data(*shape)
        values = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2
        for ratio in (0.3, 0.7, 0.99):
            k = np.argmax(np.cumsum(values) >= ratio * values.sum()) + 1
            assert_is_svd(
                compute_principal_axes(convert(X), variance_ratio=ratio, solver=solver), X, k
            )

    @pytest.mark.parametrize("factor", [1e3, 1e9])
    def test_dominant_column_masks_no_axis(self, shape, convert, solver, factor):
        X = make_data(*shape).astype(np.float32)
        X[:, 0] *= factor
        assert_is_svd(compute_principal_axes(convert(X), 5, solver=solver), X, 5, 1e-4)

    def test_huge_outlier_masks_no_axis(self, shape, convert, solver):
        X = make_data(*shape)
        X[3] += 1e8
        assert_is_svd(compute_principal_axes(convert(X), 3, solver=solver), X, 3, 1e-4)

    @pytest.mark.parametrize("dtype", [np.float32, np.float64])
    def test_roundoff_adds_no_axis(self, shape, convert, solver, dtype):
        X = (make_data(shape[0], 2) @ make_data(2, shape[1], seed=1) + 20).astype(dtype)
        assert len(compute_principal_axes(convert(X), 5, solver=solver).variances) == 2

    def test_equal_rows_have_no_axis(self, shape, convert, solver):
        assert (
            compute_principal_axes(convert(np.full(shape, 0.3)), 2, solver=solver).components.size
            == 0
        )

    def test_float64_is_accurate_with_large_offset(self, shape, convert, solver):
        X = make_data(*shape) + 1e8
        actual = compute_principal_axes(convert(X), 3, solver=solver)
        assert_is_svd(actual, X - 1e8, 3)


@pytest.mark.parametrize("solver", SOLVERS)
def test_float32_is_accurate_with_large_offset(solver):
    X = (10 * make_data(400, 130) + 1e4).astype(np.float32)
    actual = compute_principal_axes(X, 3, solver=solver)
    assert_is_svd(actual, X, 3)
    np.testing.assert_allclose(
        actual.project(X), (X - actual.mean) @ actual.components.T, atol=1e-4
    )


@pytest.mark.parametrize("repeat_count", [1, 300])
def test_raw_breast_cancer_keeps_its_30_directions_in_float32(repeat_count):
    X = load_breast_cancer().data.astype(np.float32)
    expected = np.linalg.svd(X - X.mean(axis=0, dtype=np.float64), compute_uv=False) ** 2
    X = np.tile(X, (repeat_count, 1))
    for actual in (
        compute_principal_axes(X),
        compute_axes_from_moments(Moments.from_rows(X), 30, X.dtype),
    ):
        np.testing.assert_allclose(
            actual.variances * (len(X) - 1), repeat_count * expected, rtol=1e-6
        )


def test_unresolved_float32_axes_are_recomputed_in_float64():
    rng = np.random.default_rng(0)
    X = (np.outer(rng.normal(0, 300, 9000), np.ones(480)) + make_data(9000, 480)).astype(np.float32)
    expected = np.linalg.eigvalsh(np.cov(X.T))[:-4:-1]
    np.testing.assert_allclose(compute_principal_axes(X, 3).variances, expected, rtol=1e-6)


@pytest.mark.parametrize("shape", [(5000, 120), (120, 5000), (900, 700)])
def test_scores_are_independent_of_thread_count(shape):
    X, scores = make_data(*shape), []
    for n_jobs in (1, 3):
        with limit_threads(n_jobs):
            scores.append(compute_principal_axes(X, 2).project(X))
    assert np.array_equal(*scores)
