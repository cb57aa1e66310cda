import numpy as np

import drkit
from drkit.numerics.graph.alignment import Neighborhoods, orthonormalize_with_constant

X = np.random.default_rng(0).normal(size=(50, 4))


def test_assemble_sums_local_costs_of_unequal_neighborhoods():
    graph, counts = drkit.knn_graph(X, 6), np.arange(50) % 3 + 4
    neighborhoods = Neighborhoods(X, graph, counts)
    factors = neighborhoods.compute_factors(
        lambda grams: np.pad(grams[:, :, :2], ((0, 0), (1, 0), (0, 0))), 2
    )
    expected = np.zeros((50, 50))
    for i, count in enumerate(counts):
        neighbors = graph.indices[i, :count]
        gram = (X[neighbors] - X[i]) @ (X[neighbors] - X[i]).T
        F = gram[:, :2] / np.trace(gram)
        expected[np.ix_(neighbors, neighbors)] += F @ F.T
    np.testing.assert_allclose(
        neighborhoods.assemble_matrix(factors).toarray(), expected, atol=1e-12
    )


def test_orthonormalization_zeroes_dependent_column():
    a, b = X.T[:2]
    basis = orthonormalize_with_constant(np.column_stack([a, 2 * a + 1, b])[None])[0]
    np.testing.assert_allclose(basis.T @ basis, np.diag([1, 1, 0, 1]), atol=1e-12)
