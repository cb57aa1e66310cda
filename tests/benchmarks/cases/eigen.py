"""The smallest eigenpairs of graph matrices, beside SciPy's eigsh.

Unlike drkit, eigsh does not guarantee every copy of a repeated eigenvalue.
"""

from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import eigsh

import drkit
from drkit import numerics
from tests.benchmarks import data
from tests.benchmarks.case import Case

N_NEIGHBORS = 12


def load_swiss_roll():
    return drkit.datasets.swiss_roll(8000).X


def load_letter():
    return np.unique(data.load_public("letter")[0], axis=0)


def load_mnist():
    return data.load_public("mnist5k", np.float32)[0]


def load_gaussian():
    return np.random.default_rng(0).normal(size=(8000, 20))


def load_blobs():
    from sklearn.datasets import make_blobs

    return make_blobs(20_000, 10, centers=10, cluster_std=4, random_state=0)[0]


# A builder returns the matrix as X, and its null vector and optional square factor as y.
def build_laplacian(load_rows):
    """Build the normalized Laplacian of the largest connected component."""
    W = numerics.compute_affinities(drkit.knn_graph(load_rows(), N_NEIGHBORS))
    rows = numerics.list_component_rows(numerics.label_components(W))[0]
    laplacian, degrees = numerics.build_laplacian(numerics.extract_submatrix(W, rows))
    scaling = sparse.diags_array(degrees**-0.5)
    return sparse.csr_array(scaling @ laplacian @ scaling), (np.sqrt(degrees), None)


def build_neighborhoods():
    X = load_swiss_roll()
    return numerics.Neighborhoods(X, drkit.knn_graph(X, N_NEIGHBORS), np.full(len(X), N_NEIGHBORS))


def build_lle_matrix():
    R = build_neighborhoods().compute_residual_coefficients(1e-3)
    return R.T.tocsr() @ R, (np.ones(R.shape[0]), R)


def build_ltsa_matrix():
    def compute_bases(grams):
        return numerics.orthonormalize_with_constant(numerics.compute_tangent_coordinates(grams, 2))

    neighborhoods = build_neighborhoods()
    bases = neighborhoods.compute_factors(compute_bases, 3)
    M = sparse.csr_array(neighborhoods.assemble_spectrum(bases, np.zeros(3), 1.0))
    return M, (np.ones(M.shape[0]), None)


def solve_with_drkit(M, structure, k):
    pairs = numerics.compute_bottom_eigenpairs(M, k, None, *structure)
    return pairs.values, pairs.vectors


def solve_with_shift_invert(M, structure, k):
    values, vectors = eigsh(M.tocsc(), k + 1, sigma=-1e-12, tol=1e-6, rng=0)
    return values[1:], vectors[:, 1:]


def solve_with_adjacency(M, structure, k):
    """Solve for the largest eigenpairs of the normalized adjacency matrix."""
    adjacency = sparse.eye_array(M.shape[0], format="csr") - M
    values, vectors = eigsh(adjacency, k + 1, which="LA", tol=1e-8, rng=0)
    return 1 - values[-2::-1], vectors[:, -2::-1]


def measure_accuracy(M, structure, result):
    values, vectors = result
    residual = np.linalg.norm(M @ vectors - vectors * values, axis=0).max()
    return {"eigenvalue sum": values.sum(), "residual": residual}


PROBLEMS = {
    "swiss-roll": (partial(build_laplacian, load_swiss_roll), solve_with_shift_invert),
    "swiss-roll-lle": (build_lle_matrix, solve_with_shift_invert),
    "swiss-roll-ltsa": (build_ltsa_matrix, solve_with_shift_invert),
    "letter": (partial(build_laplacian, load_letter), solve_with_adjacency),
    "mnist": (partial(build_laplacian, load_mnist), solve_with_adjacency),
    "gaussian": (partial(build_laplacian, load_gaussian), solve_with_adjacency),
    "blobs": (partial(build_laplacian, load_blobs), solve_with_adjacency),
}

CASES = [
    Case(
        f"eigen/{name}-k{k}",
        build_problem,
        partial(solve_with_drkit, k=k),
        {"eigsh": partial(solve_with_peer, k=k)},
        measure_accuracy,
        warm_up=lambda M, structure: (M, structure),
    )
    for name, (build_problem, solve_with_peer) in PROBLEMS.items()
    for k in (2, 10)
]
