import numpy as np

from drkit.numerics.eigen.lanczos import compute_lanczos_eigenpairs


def test_lanczos_restarts_and_finds_repeated_eigenvalues():
    spectrum = np.concatenate([[1.0, 1.0, 1.0], np.linspace(0.999, 0, 1500)])
    values, vectors = compute_lanczos_eigenpairs(lambda V: V * spectrum, len(spectrum), 4, 1e-8, 4)
    np.testing.assert_allclose(values, spectrum[:4], rtol=1e-10)
    np.testing.assert_allclose(vectors @ vectors.T, np.eye(4), atol=1e-10)
    np.testing.assert_allclose(vectors * spectrum, values[:, None] * vectors, atol=1e-8)


def test_lanczos_returns_none_without_convergence():
    clustered = 1 - np.linspace(0, 1, 300) ** 4
    assert compute_lanczos_eigenpairs(lambda V: V * clustered, 300, 2, 1e-12, 4) is None
