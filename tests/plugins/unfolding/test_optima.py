"""Each method's optimum, against cvxpy on the program as its paper states it."""

import numpy as np
import pytest
from scipy.linalg import null_space, orth
from scipy.spatial.distance import cdist, pdist

import drkit
from drkit.numerics import select_random_landmarks

cp = pytest.importorskip("cvxpy")

K = 5  # n_neighbors


def make_cylinder(row_count=24, seed=0):
    u, v = np.random.default_rng(seed).uniform(size=(2, row_count))
    return np.column_stack([np.cos(4 * u), np.sin(4 * u), 1.5 * v])


def make_gaussian(row_count=24, seed=0):
    return np.random.default_rng(seed).normal(size=(row_count, 30)) / 8


def find_neighbors(X, k=K):
    return np.argsort(cdist(X, X), axis=1)[:, 1 : k + 1]


def build_incidence(X, k=K):
    """Return the edge-by-row build_incidence matrix, and the squared length of each edge."""
    pairs = {(min(i, j), max(i, j)) for i, row in enumerate(find_neighbors(X, k)) for j in row}
    sources, targets = np.transpose(sorted(pairs))
    D = np.eye(len(X))[sources] - np.eye(len(X))[targets]
    return D, np.square(D @ X).sum(axis=1)


def build_lle_cost(X):
    R = np.eye(len(X))
    for i, row in enumerate(find_neighbors(X)):
        gram = (X[row] - X[i]) @ (X[row] - X[i]).T
        weights = np.linalg.solve(gram + 1e-3 * np.trace(gram) * np.eye(K), np.ones(K))
        R[i, row] = -weights / weights.sum()
    return R.T @ R


def build_squared_lengths(P, differences):
    return cp.sum(cp.multiply(differences @ P, differences), axis=1)


def maximize_trace(Q, D, squared_lengths, is_equality=False, tol=1e-8):
    """Maximize the trace over centered Gram matrices in the span of Q."""
    Q = orth(Q @ null_space(Q.sum(axis=0, keepdims=True)))
    P = cp.Variable((Q.shape[1],) * 2, PSD=True)
    lengths = build_squared_lengths(P, D @ Q)
    constraint = lengths == squared_lengths if is_equality else lengths <= squared_lengths
    problem = cp.Problem(cp.Maximize(cp.trace(P)), [constraint])
    return problem.solve("CLARABEL", tol_feas=tol, tol_gap_rel=tol)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("make_data", "constraints"),
    [(make_cylinder, "at_most"), (make_gaussian, "at_most"), (make_gaussian, "equal")],
)
def test_mvu_reaches_optimum(make_data, constraints, seed):
    X = make_data(seed=seed)
    D, squared_lengths = build_incidence(X)
    expected = maximize_trace(np.eye(len(X)), D, squared_lengths, constraints == "equal")
    for tol in (1e-3, 1e-6):
        scores, info = drkit.reduce(X, "mvu", 20, n_neighbors=K, constraints=constraints, tol=tol)
        assert info.converged
        assert info.eigenvalues.sum() == pytest.approx(expected, rel=2 * tol)
        assert np.square(scores).sum() == pytest.approx(expected, rel=2 * tol + 1e-5)
        errors = (np.square(D @ scores).sum(axis=1) - squared_lengths) / 2
        errors /= np.maximum(squared_lengths, np.median(squared_lengths) / 4)
        max_violation = np.abs(errors).max() if constraints == "equal" else max(errors.max(), 0)
        assert info.constraint_violation == pytest.approx(max_violation, abs=1e-5)
        assert info.constraint_violation <= tol


@pytest.mark.parametrize("make_data", [make_cylinder, make_gaussian])
def test_landmark_mvu_reaches_optimum(make_data, monkeypatch):
    X, m = make_data(60), 12
    landmarks = select_random_landmarks(len(X), m, np.random.default_rng(1))
    monkeypatch.setattr("drkit.numerics.select_random_landmarks", lambda *_: landmarks)
    free_rows, M = np.setdiff1d(np.arange(len(X)), landmarks), build_lle_cost(X)
    Q = np.eye(len(X))[:, landmarks]
    Q[free_rows] = -np.linalg.solve(
        M[np.ix_(free_rows, free_rows)], M[np.ix_(free_rows, landmarks)]
    )
    scores, info = drkit.reduce(X, "landmark_mvu", n_neighbors=K, n_landmarks=m, tol=1e-5)
    assert info.converged
    expected = maximize_trace(Q, *build_incidence(X), tol=1e-6)
    assert info.eigenvalues.sum() == pytest.approx(expected, rel=1e-4)
    np.testing.assert_allclose(Q @ scores[landmarks], scores, atol=1e-4)


@pytest.mark.parametrize("make_data", [make_cylinder, make_gaussian])
def test_fast_mvu_reaches_restricted_and_unrestricted_optima(make_data):
    X, m, slack = make_data(), 8, 0.1
    D, squared_lengths = build_incidence(X)
    values, vectors = np.linalg.eigh(D.T @ D)
    nu = squared_lengths.sum() / (2 * slack * values[1] * (squared_lengths @ squared_lengths))
    for refinement, Q in (("none", vectors[:, 1 : m + 1]), ("free", vectors[:, 1:])):
        P = cp.Variable((Q.shape[1],) * 2, PSD=True)
        objective = cp.trace(P) - nu * cp.sum_squares(
            build_squared_lengths(P, D @ Q) - squared_lengths
        )
        expected = cp.Problem(cp.Maximize(objective)).solve("CLARABEL")
        params = {"n_basis": m, "slack": slack, "refinement": refinement, "tol": 1e-9}
        Y = drkit.reduce(X, "fast_mvu", m, n_neighbors=K, **params)[0]
        actual = (
            np.square(Y).sum()
            - nu * np.square(np.square(D @ Y).sum(axis=1) - squared_lengths).sum()
        )
        # The refined points keep rank m, and the optimum of the Gaussian data has a higher rank.
        assert actual == pytest.approx(expected, rel=1e-5 if refinement == "none" else 1e-2)


@pytest.mark.parametrize("basis", ["lle", "laplacian"])
def test_conformal_eigenmaps_reaches_optimum(basis):
    X, m = make_cylinder(50), 6
    D = build_incidence(X)[0]
    Y = np.linalg.eigh(build_lle_cost(X) if basis == "lle" else D.T @ D)[1][:, 1 : m + 1]
    neighborhoods = np.column_stack([np.arange(len(X)), find_neighbors(X)])
    a, b = np.triu_indices(K + 1, 1)
    squared_lengths = np.array(
        [pdist(X[neighborhood], "sqeuclidean") for neighborhood in neighborhoods]
    )
    differences = (Y[neighborhoods[:, a]] - Y[neighborhoods[:, b]]).reshape(-1, m)
    P, scales = cp.Variable((m, m), PSD=True), cp.Variable(len(X))
    scaled = cp.multiply(scales[np.repeat(np.arange(len(X)), len(a))], squared_lengths.ravel())
    error = cp.norm(build_squared_lengths(P, differences) - scaled)
    cp.Problem(cp.Minimize(error), [cp.trace(P) == 1]).solve("CLARABEL")

    Z, info = drkit.reduce(X, "conformal_eigenmaps", m, n_neighbors=K, basis=basis, n_basis=m)
    np.testing.assert_allclose(Z @ Z.T / np.square(Z).sum(), Y @ P.value @ Y.T, atol=1e-4)
    relative = error.value / np.linalg.norm(build_squared_lengths(P, differences).value)
    assert info.constraint_violation == pytest.approx(relative, rel=1e-3)
