import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import cg
from sklearn import linear_model

from drkit.numerics.ridge import conjugate_gradient, direct, dual
from drkit.numerics.ridge.conjugate_gradient import (
    _update_direction,
    _update_solution,
    solve_iterative_ridge,
)
from drkit.numerics.ridge.direct import solve_primal_ridge
from drkit.numerics.ridge.dual import solve_dual_ridge, solve_gram_ridge
from drkit.numerics.runtime.threads import limit_threads
from drkit.numerics.statistics.columns import compute_mean_and_variance
from drkit.numerics.statistics.moments import Moments
from drkit.numerics.types import to_dense

SEEDS = st.integers(0, 999)


def make_problem(n, d, seed=0, m=3):
    rng = np.random.default_rng(seed)
    X = rng.normal(1, 1, (n, d)) * rng.uniform(0.3, 3, d)
    Y = X @ rng.normal(size=(d, m)) / np.sqrt(d) + rng.normal(size=(n, m))
    return X, Y - Y.mean(axis=0)


def solve_primal(X, Y, alpha):
    moments = Moments.from_rows(X)
    return solve_primal_ridge(
        moments, (to_dense(X) - moments.mean).T @ Y, np.vdot(Y, Y), alpha, X.dtype
    )


def solve_dual(X, Y, alpha):
    return solve_dual_ridge(X, compute_mean_and_variance(X)[0], Y, alpha)


def solve_iterative(X, Y, alpha):
    return solve_iterative_ridge(
        X, *compute_mean_and_variance(X), Y, alpha, np.random.default_rng(0)
    )


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("solve", "tolerance"), [(solve_primal, 1e-8), (solve_dual, 1e-8), (solve_iterative, 1e-2)]
)
@given(st.integers(3, 30), st.integers(2, 30), st.floats(1, 1e3), SEEDS)
def test_ridge_equals_scikit_learn(solve, tolerance, convert, n, d, alpha, seed):
    X, Y = make_problem(n, d, seed)
    X[:, 0] = 1e6
    X[:, 2:][X[:, 2:] < 0.5] = 0
    actual, reference = solve(convert(X), Y, alpha), linear_model.Ridge(alpha).fit(X, Y)
    assert np.linalg.norm(actual.weights - reference.coef_.T) < tolerance * np.linalg.norm(
        reference.coef_
    )
    explained = Y.T @ reference.predict(X)
    assert np.linalg.norm(actual.explained - explained) < tolerance * np.linalg.norm(explained)


@pytest.mark.parametrize("solve", [solve_primal, solve_dual])
@pytest.mark.parametrize("shape", [(30, 6), (10, 20)])
def test_zero_penalty_gives_minimum_norm_solution(solve, shape):
    X, Y = make_problem(*shape)
    X[:, 1] = X[:, 0]
    expected = np.linalg.pinv(X - X.mean(axis=0), 1e-10) @ Y
    np.testing.assert_allclose(solve(X, Y, 0).weights, expected, atol=1e-9)


@pytest.mark.parametrize("d", [4, 30])
def test_leave_one_out_errors_equal_refitting(d):
    X, Y = make_problem(12, d)
    actual = solve_dual(X, Y, None)
    for alpha, error in zip(actual.alphas[::5], actual.errors[::5], strict=True):
        residuals = [
            linear_model.Ridge(alpha).fit(np.delete(X, i, 0), np.delete(Y, i, 0)).predict(X[[i]])
            - Y[i]
            for i in range(12)
        ]
        assert error == pytest.approx(np.square(residuals).sum() / np.square(Y).sum())


@pytest.mark.parametrize("rows", [slice(None), [0, *range(39)]], ids=["distinct", "duplicate"])
@pytest.mark.parametrize("alpha", [None, 0])
def test_tridiagonal_solver_equals_eigenvector_solver(rows, alpha, monkeypatch):
    X, Y = make_problem(40, 70)
    expected = solve_dual(X[rows], Y, alpha)
    monkeypatch.setattr(dual, "_MIN_TRIDIAGONAL_SIZE", 10)
    actual = solve_dual(X[rows], Y, alpha)
    for name in ("weights", "explained", *(("alphas", "errors") if alpha is None else ())):
        np.testing.assert_allclose(getattr(actual, name), getattr(expected, name), 1e-5)


def test_gcv_errors_match_hat_matrix():
    X, Y = make_problem(40, 8)
    actual, centered = solve_primal(X, Y, None), X - X.mean(axis=0)
    for alpha, error in zip(actual.alphas, actual.errors, strict=True):
        hat = centered @ np.linalg.solve(centered.T @ centered + alpha * np.eye(8), centered.T)
        fraction = np.square(Y - hat @ Y).sum() / np.square(Y).sum()
        assert error == pytest.approx(
            fraction / (1 - (1 + direct._GCV_INFLATION * hat.trace()) / 40) ** 2
        )


@pytest.mark.parametrize(
    ("solve", "d"), [(solve_primal, 50), (solve_dual, 110), (solve_iterative, 110)]
)
def test_selected_alpha_is_nearly_optimal_on_test_rows(solve, d):
    X, Y = make_problem(1100, d, m=20)

    def compute_test_error(alpha):
        model = linear_model.Ridge(alpha).fit(X[:100], Y[:100])
        return np.square(model.predict(X[100:]) - Y[100:]).mean()

    selected_alpha = solve(X[:100], Y[:100] - Y[:100].mean(axis=0), None).alpha
    assert compute_test_error(selected_alpha) < 1.15 * min(
        map(compute_test_error, np.logspace(0, 4, 9))
    )


def test_indefinite_kernel_is_clipped_to_positive_part():
    X, Y = make_problem(10, 4)
    basis = np.linalg.qr(X - X.mean(axis=0))[0]
    actual = solve_gram_ridge((basis * [5, 2, 1, -4]) @ basis.T, Y, 1.0)
    np.testing.assert_allclose(actual.weights, (basis * [1 / 6, 1 / 3, 1 / 2, 0]) @ basis.T @ Y)


def test_conjugate_gradients_are_independent_of_thread_count():
    rng = np.random.default_rng(0)
    X = sparse.random_array((1000, 20_000), density=0.01, rng=rng, format="csr")
    Y = make_problem(1000, 2)[1]
    with limit_threads(1):
        serial = solve_iterative(X, Y, 5.0).weights
    with limit_threads(3):
        np.testing.assert_array_equal(solve_iterative(X, Y, 5.0).weights, serial)


@given(st.integers(1, 20), st.integers(1, 40), SEEDS)
def test_update_kernels_equal_numpy(d, m, seed):
    rng = np.random.default_rng(seed)
    direction, image, solution, residual = rng.random((4, d, m), np.float32)
    steps, penalties = rng.random(m, np.float32), rng.random(d, np.float32)
    new_solution = solution + steps * direction
    new_residual = residual - steps * (image + penalties[:, None] * direction)
    new_direction = new_residual / (1 + penalties[:, None]) + steps * direction
    rho = _update_solution(steps, penalties, direction, image, solution, residual)
    penalty_terms = _update_direction(steps, penalties, direction, residual)
    np.testing.assert_allclose(
        [solution, residual, direction], [new_solution, new_residual, new_direction], atol=1e-5
    )
    expected = [1 / (1 + penalties) @ new_residual**2, penalties @ new_direction**2]
    np.testing.assert_allclose([rho, penalty_terms], expected, atol=1e-4)


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("max_iter", [1, 2, 5])
def test_conjugate_gradient_iterates_equal_scipy(convert, max_iter, monkeypatch):
    monkeypatch.setattr(conjugate_gradient, "_MAX_ITER", max_iter)
    X, Y = make_problem(40, 25)
    actual = solve_iterative(convert(X), Y, 3.0)
    assert (actual.n_iter, actual.converged) == (max_iter, False)
    centered = X - X.mean(axis=0)
    A = centered.T @ centered + 3 * np.eye(25)
    jacobi = np.diag(1 / A.diagonal())
    expected = [cg(A, centered.T @ y, rtol=0, maxiter=max_iter, M=jacobi)[0] for y in Y.T]
    np.testing.assert_allclose(actual.weights.T, expected, atol=1e-5)


def test_gcv_does_not_interpolate_with_few_rows_per_column():
    error_ratios = []
    for seed in range(40):
        X, Y = make_problem(530, 27, seed, m=1)
        weights = solve_primal(X[:30], Y[:30] - Y[:30].mean(axis=0), None).weights
        residuals = Y[30:] - Y[:30].mean(axis=0) - (X[30:] - X[:30].mean(axis=0)) @ weights
        error_ratios.append(np.square(residuals).mean() / Y[30:].var())
    assert max(error_ratios) < 1.5
