import numpy as np

from drkit.numerics.embedding.kernel_functions import (
    Kernel,
)
from drkit.numerics.embedding.nystrom import NystromBasis

A, B = np.split(np.random.default_rng(0).normal(size=(70, 4)), [40])


def test_nystrom_features_reproduce_a_kernel_of_low_rank():
    kernel = Kernel("polynomial", degree=2)
    basis = NystromBasis.from_random_landmarks(kernel, A, 25, np.random.default_rng(0))
    features = basis.transform(B)
    assert features.shape == (30, 15)
    np.testing.assert_allclose(features @ features.T, kernel.evaluate(B), atol=1e-7)


def test_nystrom_features_give_the_positive_part_of_an_indefinite_kernel():
    rng = np.random.default_rng(0)
    vectors, values = np.linalg.qr(rng.normal(size=(400, 400)))[0], np.linspace(-0.3, 1, 400)
    K = (vectors * values) @ vectors.T
    features = NystromBasis.from_random_landmarks(Kernel("precomputed"), K, 400, rng).transform(K)
    expected = (vectors * np.maximum(values, 0)) @ vectors.T
    np.testing.assert_allclose(features @ features.T, expected, atol=1e-10)


def test_nystrom_features_reproduce_the_kernel_to_many_landmarks():
    rng, kernel = np.random.default_rng(0), Kernel("rbf", 0.2)
    rows = np.tile(rng.normal(size=(600, 8)), (2, 1))
    basis = NystromBasis.from_random_landmarks(kernel, rows, 700, rng)
    assert len(np.unique(basis.rows, axis=0)) == len(basis.rows) > 256
    features = basis.transform(rows)
    products = features @ features[basis.indices].T
    np.testing.assert_allclose(products, kernel.evaluate(rows, basis.rows), atol=1e-9)
