import numpy as np
from scipy import sparse
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist

import drkit
from drkit.numerics.graph.components import (
    embed_components,
    extract_submatrix,
    label_components,
)
from drkit.numerics.graph.laplacian import compute_affinities, compute_laplacian_eigenpairs

X = np.random.default_rng(0).normal(size=(50, 4))


def test_affinities_match_formula():
    D = cdist(X, X)
    radii = np.sort(D, axis=1)[:, 5, None]
    W = np.exp(-((D / (2 * radii)) ** 2)) * (radii >= D) * (D > 0)
    np.testing.assert_allclose(
        compute_affinities(drkit.knn_graph(X, 5), width=2).toarray(), (W + W.T) / 2
    )


def test_disconnected_laplacian_is_solved_jointly_or_by_component():
    blocks = [compute_affinities(drkit.knn_graph(rows, 6)) for rows in (X[:30], X[30:])]
    W = sparse.block_diag(blocks, "csr")
    random_walk_values = np.sort(1 - np.linalg.eigvals((W / W.sum(axis=1)[:, None]).toarray()).real)
    np.testing.assert_allclose(compute_laplacian_eigenpairs(W, 3).values, random_walk_values[2:5])
    expected = compute_laplacian_eigenpairs(blocks[1], 2).vectors
    actual = embed_components(
        label_components(W),
        2,
        lambda rows, k: compute_laplacian_eigenpairs(extract_submatrix(W, rows), k),
    )
    assert procrustes(actual.vectors[30:], expected)[2] < 1e-12
