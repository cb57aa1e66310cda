"""Graph Laplacians for the eigensolver tests."""

import numpy as np
from scipy import sparse

import drkit
from drkit.numerics.graph.laplacian import build_laplacian, compute_affinities


def build_cube_laplacian(n, dimension):
    X = np.random.default_rng(0).random((n, dimension))
    return build_laplacian(compute_affinities(drkit.knn_graph(X, 8)))


def build_ring_laplacian(n):
    step = sparse.eye_array(n, k=1) + sparse.eye_array(n, k=1 - n)
    return build_laplacian(sparse.csr_array(step + step.T))[0]
