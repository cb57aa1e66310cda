import numpy as np
import pytest

from drkit.numerics.ridge.tridiagonal import Eigenbasis, Tridiagonal


@pytest.mark.parametrize("size", [12, 230])
def test_eigenbasis_equals_explicit_eigenvectors(size):
    rng = np.random.default_rng(0)
    rows, columns = rng.normal(size=(size - 5, size)), rng.normal(size=(size, 3))
    matrix = rows.T @ rows
    basis = Eigenbasis.from_matrix(matrix)
    np.testing.assert_allclose(basis.values, np.linalg.eigvalsh(matrix), atol=1e-9)
    V = basis.compute_vectors()
    np.testing.assert_allclose(V.T @ V, np.eye(size), atol=1e-9)
    np.testing.assert_allclose(matrix @ V, V * basis.values, atol=1e-8)
    nonzero = basis.select_pairs(basis.values > 1e-8)
    solved = nonzero.combine_vectors(nonzero.to_coordinates(columns) / nonzero.values[:, None])
    np.testing.assert_allclose(solved, np.linalg.pinv(matrix, 1e-12) @ columns, atol=1e-8)
    assert basis.select_pairs(basis.values < -1).compute_vectors().shape == (size, 0)


@pytest.mark.parametrize("factorize", [Eigenbasis.from_matrix, Tridiagonal.from_matrix])
@pytest.mark.parametrize(("size", "unit"), [(2, 1), (9, 1e-60), (43, 1e60)])
def test_shifted_inverses_equal_numpy(factorize, size, unit):
    rng = np.random.default_rng(0)
    rows, rhs = rng.normal(size=(size, size)) * np.logspace(0, -3, size), rng.random((size, 3))
    matrix, shifts = unit * rows @ rows.T, unit * np.array([10, 1e-3, 1e-7])
    inverses = np.linalg.inv(matrix + shifts[:, None, None] * np.eye(size))
    factors = factorize(matrix)
    np.testing.assert_allclose(
        factors.solve_shifted(shifts, rhs).swapaxes(0, 1), inverses @ rhs, 1e-5
    )
    np.testing.assert_allclose(
        factors.compute_inverse_diagonals(shifts), inverses.diagonal(0, 1, 2), 1e-4
    )
