"""Minimize a cost matrix over all coordinates: the nonlinear solver."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from drkit import numerics
from drkit.numerics import Array, Eigenpairs, Sparse, extract_submatrix
from drkit_plugins.spectral.base import CostMatrix


def add_self_loops(K: Sparse) -> Sparse:
    """Add the diagonal exp(0) = 1 to a Gaussian kernel on the edges of a graph."""
    return K + sparse.eye_array(K.shape[0], format="csr")


def solve_embedding(cost: CostMatrix, k: int, diffusion_time: float = 0) -> Eigenpairs:
    """Find the k lowest non-constant eigenvectors of each connected component, and arrange them.

    Each has a mean square of 1, and is then scaled by (1 - eigenvalue) ** diffusion_time.
    """

    def embed_component(rows: Array, k: int) -> Eigenpairs:
        block, mass = extract_submatrix(cost.matrix, rows), cost.mass[rows]
        factor = None if cost.factor is None else extract_submatrix(cost.factor, rows)
        eigenpairs = numerics.compute_bottom_eigenpairs(block, k, mass, np.ones(len(rows)), factor)
        scales = np.sqrt(mass.sum()) * np.abs(1 - eigenpairs.values) ** diffusion_time
        return replace(eigenpairs, vectors=eigenpairs.vectors * scales)

    graph = cost.neighborhoods.graph
    labels = graph.piece_of_row if cost.component_labels is None else cost.component_labels
    return numerics.embed_components(labels, k, embed_component)
