"""Every eigensolver against LAPACK, on both sides of each switch between them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg, sparse
from scipy.sparse.linalg import aslinearoperator

from drkit.numerics.eigen import dispatch, shift_invert, subspace
from drkit.numerics.eigen.dispatch import compute_bottom_eigenpairs, compute_top_eigenpairs
from drkit.numerics.runtime.threads import limit_threads
from tests.numerics.eigen.matrices import build_cube_laplacian, build_ring_laplacian


def build_from_spectrum(values, seed=0):
    Q = np.linalg.qr(np.random.default_rng(seed).normal(size=(len(values), len(values))))[0]
    return (Q * values) @ Q.T


def assert_equals_lapack(actual, L, mass):
    k = len(actual.values)
    values, vectors = linalg.eigh(L.toarray(), np.diag(mass), subset_by_index=(1, k))
    assert actual.converged
    np.testing.assert_allclose(actual.values, values, rtol=1e-6)
    np.testing.assert_allclose(np.abs((actual.vectors.T * mass) @ vectors), np.eye(k), atol=1e-4)


@pytest.mark.parametrize(
    ("n", "k", "solver"), [(300, 3, "dense"), (301, 3, "iterative"), (301, 14, "dense")]
)
@pytest.mark.parametrize("convert", [np.asarray, np.float32, sparse.csr_array, aslinearoperator])
def test_top_eigenpairs_are_algebraically_largest(n, k, solver, convert):
    values = np.append(0.9 ** np.arange(n - 1), -5)
    A = build_from_spectrum(values)
    actual = compute_top_eigenpairs(convert(A), k)
    assert (actual.solver, actual.converged) == (solver, True)
    tolerance = 1e-4 if convert is np.float32 else 1e-7
    np.testing.assert_allclose(actual.values, values[:k], atol=tolerance)
    np.testing.assert_allclose(A @ actual.vectors, actual.vectors * actual.values, atol=tolerance)


@given(st.integers(1, 6), st.integers(1, 8), st.sampled_from([1e-9, 1.0, 1e9]))
def test_top_eigenpairs_handle_repeated_values_and_low_rank_at_any_scale(multiplicity, k, scale):
    Q = np.linalg.qr(np.random.default_rng(multiplicity).normal(size=(320, multiplicity)))[0]
    actual = compute_top_eigenpairs((scale * Q @ Q.T).astype(np.float32), k)
    assert (actual.solver, actual.converged) == ("iterative", True)
    np.testing.assert_allclose(actual.values / scale, np.arange(k) < multiplicity, atol=1e-5)
    np.testing.assert_allclose(actual.vectors.T @ actual.vectors, np.eye(k), atol=1e-8)


@pytest.mark.parametrize(
    ("n", "dimension", "power", "solver"),
    [
        (301, 2, 1, "dense"),
        (302, 2, 1, "iterative"),
        (900, 2, 2, "factored"),
        (900, 30, 2, "iterative"),
    ],
)
def test_bottom_solver_depends_on_size_separator_and_signs(n, dimension, power, solver):
    L, degrees = build_cube_laplacian(n, dimension)
    M = sparse.csr_array(sparse.linalg.matrix_power(L, power))
    actual = compute_bottom_eigenpairs(M, 3, degrees, np.ones(n))
    assert actual.solver == solver
    assert_equals_lapack(actual, M, degrees)


def test_bottom_eigenpairs_include_both_copies_on_ring():
    actual = compute_bottom_eigenpairs(build_ring_laplacian(500), 4, null_space=np.ones(500))
    np.testing.assert_allclose(actual.values, 2 - 2 * np.cos(np.array([1, 1, 2, 2]) * np.pi / 250))


def test_factorization_replaces_slow_iteration(monkeypatch):
    monkeypatch.setattr(shift_invert, "estimate_separator_size", lambda M: 150)
    actual = compute_bottom_eigenpairs(build_ring_laplacian(3000), 2, null_space=np.ones(3000))
    assert (actual.solver, actual.converged) == ("factored", True)
    np.testing.assert_allclose(actual.values, 2 - 2 * np.cos(np.pi / 1500))


def test_square_factor_is_factorized_instead_of_gram_matrix(monkeypatch):
    monkeypatch.delattr(shift_invert, "factorize_shifted")
    L, degrees = build_cube_laplacian(500, 2)
    R = sparse.csr_array(L / degrees[:, None])
    actual = compute_bottom_eigenpairs(R.T @ R, 2, degrees, np.ones(500), factor=R)
    assert actual.solver == "factored"
    assert_equals_lapack(actual, R.T @ R, degrees)


def test_stalled_solver_falls_back_or_reports_nonconvergence(monkeypatch):
    L, degrees = build_cube_laplacian(400, 2)
    monkeypatch.setattr(dispatch, "_MAX_ITER", 1)
    monkeypatch.setattr(dispatch, "_MIN_LAPLACIAN_ITER", 1)
    actual = compute_bottom_eigenpairs(L, 2, degrees, np.ones(400))
    assert actual.solver == compute_top_eigenpairs(L, 2).solver == "dense"
    assert_equals_lapack(actual, L, degrees)
    monkeypatch.setattr(dispatch, "_MAX_FALLBACK_SIZE", 399)
    assert not compute_bottom_eigenpairs(L, 2, degrees, np.ones(400)).converged
    assert not compute_top_eigenpairs(L, 2).converged


def test_large_separator_selects_iteration(monkeypatch):
    monkeypatch.setattr(dispatch, "_MAX_SEPARATOR_SIZE", 1)
    L, degrees = build_cube_laplacian(400, 2)
    actual = compute_bottom_eigenpairs(L, 2, degrees, np.ones(400))
    assert actual.solver == "iterative"
    assert_equals_lapack(actual, L, degrees)


@pytest.mark.parametrize("dimension", [5, 30])
def test_bottom_eigenpairs_are_independent_of_thread_count(dimension):
    L, degrees = build_cube_laplacian(1500, dimension)

    def compute_vectors(n_jobs):
        with limit_threads(n_jobs):
            return compute_bottom_eigenpairs(L, 2, degrees, np.ones(1500)).vectors

    np.testing.assert_array_equal(compute_vectors(1), compute_vectors(3))


@pytest.mark.parametrize(("dimension", "k"), [(5, 3), (30, 3), (30, 12), (30, 20)])
def test_subspace_iteration_converges_without_davidson(dimension, k, monkeypatch):
    monkeypatch.setattr(dispatch, "run_davidson", lambda *_, **__: pytest.fail("not converged"))
    L, degrees = build_cube_laplacian(1500, dimension)
    actual = compute_bottom_eigenpairs(L, k, degrees, np.ones(1500))
    assert actual.solver == "iterative"
    assert_equals_lapack(actual, L, degrees)


@pytest.mark.parametrize("multiplicity", [2, 5, 20])
@pytest.mark.parametrize("k", [2, 7])
def test_iteration_returns_every_copy_of_repeated_eigenvalue(multiplicity, k, monkeypatch):
    L, degrees = build_cube_laplacian(300, 30)
    values = linalg.eigvalsh(L.toarray(), np.diag(degrees), subset_by_index=(1, k))
    M, mass = sparse.block_diag([L] * multiplicity, "csr"), np.tile(degrees, multiplicity)
    indicators = np.kron(np.eye(multiplicity), np.ones((300, 1)))
    monkeypatch.setattr(dispatch, "_MAX_SEPARATOR_SIZE", 1)
    actual = compute_bottom_eigenpairs(M, k, mass, indicators)
    assert (actual.solver, actual.converged) == ("iterative", True)
    np.testing.assert_allclose(actual.values, np.repeat(values, multiplicity)[:k], rtol=1e-6)
    np.testing.assert_allclose((actual.vectors.T * mass) @ actual.vectors, np.eye(k), atol=1e-8)


@pytest.mark.parametrize(
    "diagonal",
    [
        np.ones(600),
        np.zeros(600),
        np.repeat([0.0, 1], [2, 598]),
        np.repeat([0.0, 1], 300),
        np.r_[1e-9, 0.3 + 1e-7 * np.arange(40), np.linspace(0.5, 1, 559)],
        1e-60 * np.linspace(1, 2, 600),
    ],
    ids=["identity", "zero", "two-null", "half-null", "cluster", "tiny"],
)
def test_iteration_handles_degenerate_spectra(diagonal, monkeypatch):
    monkeypatch.setattr(dispatch, "_MAX_SEPARATOR_SIZE", 0)
    actual = compute_bottom_eigenpairs(sparse.diags_array(diagonal, format="csr"), 3)
    assert (actual.solver, actual.converged) == ("iterative", True)
    np.testing.assert_allclose(actual.values, diagonal[:3], 1e-5, 1e-13 * diagonal.max())
    np.testing.assert_allclose(actual.vectors.T @ actual.vectors, np.eye(3), atol=1e-8)


def test_davidson_resumes_if_the_block_loses_rank(monkeypatch):
    monkeypatch.setattr(subspace, "_MIN_GRAM_EIGENVALUE", 2)
    L, degrees = build_cube_laplacian(900, 30)
    actual = compute_bottom_eigenpairs(L, 3, degrees, np.ones(900))
    assert actual.solver == "iterative"
    assert_equals_lapack(actual, L, degrees)


@pytest.mark.parametrize(("power", "solver"), [(1, "iterative"), (2, "dense")])
def test_only_laplacian_is_iterated_for_many_eigenpairs(power, solver):
    L, degrees = build_cube_laplacian(500, 3)
    M = sparse.csr_array(sparse.linalg.matrix_power(L, power))
    actual = compute_bottom_eigenpairs(M, 40, degrees, np.ones(500))
    assert actual.solver == solver
    assert_equals_lapack(actual, M, degrees)
