import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.preprocessing import KernelCenterer

from drkit.numerics.embedding.kernel_functions import (
    Kernel,
    absorb_centering,
    center_kernel,
    compute_default_gamma,
    compute_kernel_roundoff,
)

A, B = np.split(np.random.default_rng(0).normal(size=(70, 4)), [40])


@pytest.mark.parametrize("name", ["rbf", "polynomial", "linear"])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_kernels_equal_scikit_learn(name, convert):
    params = {"gamma": 0.3, "degree": 2, "coef0": 0.5}
    kernel = Kernel(name, **params)
    expected = pairwise_kernels(B, A, name, filter_params=True, **params)
    np.testing.assert_allclose(kernel.evaluate(convert(B), convert(A)), expected)
    np.testing.assert_allclose(kernel.multiply(convert(B), convert(A), A), expected @ A)
    np.testing.assert_allclose(kernel.evaluate_diagonal(convert(A)), np.diag(kernel.evaluate(A)))


def test_centering_equals_scikit_learn_on_training_and_new_rows():
    K, K_new = Kernel("rbf").evaluate(A), Kernel("rbf").evaluate(B, A)
    centerer = KernelCenterer().fit(K)
    expected = centerer.transform(K)
    weights, offset = absorb_centering(A, center_kernel(K))
    np.testing.assert_allclose(K, expected, atol=1e-12)
    np.testing.assert_allclose(K_new @ weights + offset, centerer.transform(K_new) @ A, atol=1e-12)


def test_default_gamma_uses_median_nonzero_squared_distance():
    assert compute_default_gamma(A) == pytest.approx(1 / np.median(pdist(A) ** 2))
    nearly_all_equal = np.zeros((50_000, 1))
    nearly_all_equal[777] = 2
    assert compute_default_gamma(nearly_all_equal) == pytest.approx(0.25)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_kernel_roundoff_separates_rank_from_noise(dtype, scale):
    K = (scale * A @ A.T).astype(dtype)
    values = np.linalg.eigvalsh(K.astype(np.float64))
    assert np.count_nonzero(values > compute_kernel_roundoff(K.diagonal(), dtype)) == 4
