import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import brentq
from scipy.special import entr, softmax

import drkit
from drkit_plugins.neighbor_embedding import solvers
from drkit_plugins.neighbor_embedding.solvers import RowPermutation, compute_fuzzy_affinities
from drkit_plugins.neighbor_embedding.solvers.symmetrization import DirectedGraph


def compute_perplexity_affinities(*arguments, **options):
    directed, entropy = solvers.compute_perplexity_affinities(*arguments, **options)
    return directed.add_transpose(), entropy


def make_graph(n_rows, k, seed=0, scale=1.0):
    """Return a neighbor graph of Gaussian rows, and its identity permutation."""
    graph = drkit.knn_graph(scale * np.random.default_rng(seed).normal(size=(n_rows, 5)), k)
    return graph, RowPermutation.from_graph(graph)


def calibrate_rows(graph, compute_weights, compute_residual):
    """Return the dense directed weights, with each row's log rate from a scalar root finder."""

    def calibrate_row(distances):
        distances = distances / distances[-1]
        log_rate = brentq(
            lambda t: compute_residual(compute_weights(distances, np.exp(t))), -20, 20
        )
        return compute_weights(distances, np.exp(log_rate))

    return graph.to_sparse(np.array([calibrate_row(row) for row in graph.distances])).toarray()


@settings(max_examples=8)
@given(st.integers(0, 99), st.floats(2, 15), st.sampled_from([1e-12, 1.0, 1e12]))
def test_perplexity_affinities_match_root_finder(seed, perplexity, scale):
    graph, permutation = make_graph(27, 20, seed, scale)
    conditional = calibrate_rows(
        graph, lambda d, rate: softmax(-rate * d**2), lambda p: entr(p).sum() - np.log(perplexity)
    )
    expected = (conditional + conditional.T) / 2
    actual, entropy = compute_perplexity_affinities(graph, permutation, perplexity)
    np.testing.assert_allclose(actual.toarray(), expected, atol=3e-4)
    assert entropy == pytest.approx(entr(expected / 27).sum(), abs=1e-3)
    _, entropy = compute_perplexity_affinities(graph, permutation, perplexity, conditional=True)
    assert entropy == pytest.approx(np.log(27 * perplexity), abs=1e-3)


@settings(max_examples=8)
@given(st.integers(0, 99), st.integers(3, 20), st.sampled_from([1e-12, 1.0, 1e12]))
def test_fuzzy_affinities_match_root_finder(seed, k, scale):
    graph, permutation = make_graph(27, k, seed, scale)
    w = calibrate_rows(
        graph, lambda d, rate: np.exp(-rate * (d - d[0])), lambda w: w.sum() - np.log2(k + 1)
    )
    actual = compute_fuzzy_affinities(graph, permutation)
    np.testing.assert_allclose(actual.toarray(), w + w.T - w * w.T, atol=1e-3)


def test_sparsified_affinities_preserve_attraction_and_entropy_with_fewer_edges():
    graph, permutation = make_graph(4500, 45)
    full, _ = compute_perplexity_affinities(graph, permutation, 15)
    actual, entropy = compute_perplexity_affinities(graph, permutation, 15, sparsify_threshold=0.5)
    assert actual.nnz < 0.6 * full.nnz
    assert actual.sum() == pytest.approx(4500, rel=1e-4)
    assert (actual != actual.T).nnz == 0
    squared = graph.to_sparse(graph.distances**2)
    assert actual.multiply(squared).sum() == pytest.approx(full.multiply(squared).sum(), rel=0.02)
    assert entropy == pytest.approx(entr(full.data / 4500).sum(), abs=0.02)


def test_equidistant_neighbors_get_equal_affinities():
    graph = drkit.knn_graph(np.eye(9), 8)
    permutation, off_diagonal = RowPermutation.from_graph(graph), 1 - np.eye(9)
    actual, _ = compute_perplexity_affinities(graph, permutation, 3)
    np.testing.assert_allclose(actual.toarray(), off_diagonal / 8, rtol=1e-4)
    actual = compute_fuzzy_affinities(graph, permutation)
    np.testing.assert_allclose(actual.toarray(), off_diagonal, rtol=1e-4)


@pytest.mark.parametrize(
    "compute_affinities",
    [compute_fuzzy_affinities, lambda *arguments: compute_perplexity_affinities(*arguments, 4)[0]],
    ids=["fuzzy", "perplexity"],
)
def test_row_permutation_only_reorders_affinities(compute_affinities):
    graph, identity = make_graph(1100, 12)
    shuffled = RowPermutation(np.random.default_rng(0).permutation(1100))
    actual = shuffled.restore_graph(compute_affinities(graph, shuffled))
    assert abs(actual - compute_affinities(graph, identity)).max() < 1e-6


@pytest.mark.parametrize(("n", "k"), [(2, 1), (30, 0), (1100, 7)])
@pytest.mark.parametrize("fuzzy_union", [False, True])
def test_symmetrization_matches_dense_formula(n, k, fuzzy_union):
    rng = np.random.default_rng(0)
    # Nearby targets make many edges mutual. Only the sum is defined for repeated edges.
    shifts = rng.permuted(np.tile(np.r_[-5:0, 1:6], (n, 1)), axis=1)[:, :k]
    targets = (np.arange(n)[:, None] + (shifts if fuzzy_union else shifts | 1)) % n
    weights = rng.random((n, k), np.float32) * (rng.random((n, k)) < 0.7)
    directed, w = DirectedGraph(n, n * k), np.zeros((n, n))
    for rows in slice(n // 2, n), slice(0, n // 2):
        directed.add_rows(rows.start, targets[rows], weights[rows])
    np.add.at(w, (np.arange(n)[:, None], targets), weights)
    actual, expected = directed.add_transpose(fuzzy_union), w + w.T - fuzzy_union * w * w.T
    np.testing.assert_allclose(actual.toarray(), expected, atol=1e-6)
    assert not fuzzy_union or actual.nnz == np.count_nonzero(expected)
