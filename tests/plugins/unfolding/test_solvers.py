"""The solvers, and each kernel against a NumPy reference."""

from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drkit
from drkit.numerics import Neighborhoods
from drkit_plugins.unfolding.solvers.edges import Edges
from drkit_plugins.unfolding.solvers.interior_point import (
    minimize_over_psd_cone,
    pack_outer_products,
    pack_symmetric,
)
from drkit_plugins.unfolding.solvers.preconditioned_lbfgs import (
    Preconditioner,
    iterate_lbfgs,
)

SEEDS = st.integers(0, 2**32 - 1)


def make_neighborhoods(rng, row_count=30, k=8):
    X = rng.normal(size=(row_count, 12))
    return Neighborhoods(X, drkit.knn_graph(X, k), np.full(row_count, k))


@given(SEEDS, st.integers(1, 8))
def test_psd_projection_clips_negative_eigenvalues(seed, m):
    A = np.random.default_rng(seed).normal(size=(m, m))
    A = A + A.T - (np.trace(A) * 2 / m - 0.1) * np.eye(m)  # At least one eigenvalue is positive.
    values, vectors = np.linalg.eigh(A)
    factor, converged = minimize_over_psd_cone(np.eye(len(pack_symmetric(A))), pack_symmetric(A))
    assert converged
    expected = (vectors * np.maximum(values, 0)) @ vectors.T
    np.testing.assert_allclose(factor @ factor.T, expected, atol=1e-4)


@given(SEEDS, st.integers(2, 8), st.sampled_from([1e-6, 1, 1e6]))
def test_interior_point_recovers_low_rank_matrix(seed, m, scale):
    rng = np.random.default_rng(seed)
    true_factor, differences = rng.normal(size=(m, 1)), rng.normal(size=(100, m))
    A = pack_outer_products(differences * scale)
    factor, converged = minimize_over_psd_cone(
        A.T @ A, A.T @ np.square(differences * scale @ true_factor)[:, 0]
    )
    assert converged
    np.testing.assert_allclose(
        factor @ factor.T, true_factor @ true_factor.T, atol=1e-3 * np.square(true_factor).sum()
    )


@given(SEEDS, st.booleans())
def test_edge_penalty_matches_reference(seed, is_equality):
    rng = np.random.default_rng(seed)
    edges = Edges.from_neighborhoods(make_neighborhoods(rng))
    points = rng.normal(size=(edges.n_rows, 3))
    bounds, weights = rng.uniform(0.1, 8, (2, len(edges.squared_lengths)))
    D = edges.compute_differences(np.eye(edges.n_rows))
    excess = np.maximum(np.square(D @ points).sum(axis=1) - bounds, -np.inf if is_equality else 0)
    gradient = np.ones_like(points)
    penalty = edges.compute_penalty(points, bounds, weights, is_equality, gradient)
    assert penalty == pytest.approx(weights @ excess**2 / 2)
    expected = 1 + 2 * D.T @ ((weights * excess)[:, None] * (D @ points))
    np.testing.assert_allclose(gradient, expected, atol=1e-9)


@pytest.mark.parametrize("is_restricted", [False, True])
def test_lbfgs_converges_to_projection_on_feasible_subspace(is_restricted):
    rng = np.random.default_rng(0)
    modes = Edges.from_neighborhoods(make_neighborhoods(rng)).compute_modes(5)
    target = rng.normal(size=(30, 2))

    def compute_objective(points):
        return np.square(points - target).sum(), 2 * (points - target)

    iterator = iterate_lbfgs(
        compute_objective, np.zeros_like(target), Preconditioner(modes, is_restricted)
    )
    iterates = list(islice(iterator, 60))
    assert (np.diff([iterate.loss for iterate in iterates]) <= 0).all()
    expected = (
        modes.vectors @ (modes.vectors.T @ target)
        if is_restricted
        else target - target.mean(axis=0)
    )
    np.testing.assert_allclose(iterates[-1].point, expected, atol=1e-6)
