import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from drkit.numerics.eigen.chebyshev import ChebyshevSolver
from tests.numerics.eigen.matrices import build_ring_laplacian


@given(st.integers(1, 20), st.integers(3, 24))
def test_chebyshev_inverse_equals_closed_form(n_vectors, degree):
    values, V = np.linalg.eigh(build_ring_laplacian(30).toarray() + 0.1 * np.eye(30))
    M, norm = sparse.csr_array((V * values) @ V.T), 4.1
    rows = np.random.default_rng(degree).normal(size=(n_vectors, 30))
    lower_bound, T = (2 / degree) ** 2, np.polynomial.Chebyshev.basis(degree)
    residual_factors = T((1 + lower_bound - 2 * values / norm) / (1 - lower_bound)) / T(
        (1 + lower_bound) / (1 - lower_bound)
    )
    expected = rows @ (V * (1 - residual_factors) * norm / values) @ V.T
    actual = ChebyshevSolver(M, norm).build_preconditioner(degree)(rows)
    np.testing.assert_allclose(actual, expected, atol=2e-3)


def test_chebyshev_inverse_tightens_loose_norm():
    M = sparse.csr_array(build_ring_laplacian(200) + 0.1 * sparse.eye_array(200))
    rows = np.random.default_rng(0).normal(size=(1, 200))
    reconstructed = M @ ChebyshevSolver(M, 1e4).build_preconditioner(24)(rows)[0]
    assert np.corrcoef(reconstructed, rows[0])[0, 1] > 0.999


def test_shifted_solve_leaves_the_chebyshev_polynomial_of_each_shift():
    values, shifts = np.linspace(0, 1, 50), np.linspace(0, 0.2, 8)
    solver = ChebyshevSolver(sparse.diags_array(values, format="csr"), 1.0)
    solution = solver.solve_shifted(np.ones((50, 8), np.float32), shifts, 0.2, 7)
    T = np.polynomial.Chebyshev.basis(7, domain=[0.2, 1])
    residuals = 1 - (values[:, None] - shifts) * solution
    np.testing.assert_allclose(residuals, T(values)[:, None] / T(shifts), rtol=1e-4, atol=1e-4)
