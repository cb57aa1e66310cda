"""The semidefinite program of conformal eigenmaps (Sha and Saul 2005)."""

import numpy as np

from drkit.numerics import Array, Eigenpairs, Neighborhoods, map_neighborhoods, split_row_blocks
from drkit_plugins.unfolding.solvers import interior_point
from drkit_plugins.unfolding.solvers.edges import Edges
from drkit_plugins.unfolding.solvers.solution import Solution

_BLOCK_ENTRIES = 2**17  # 1 MiB of float64. A heuristic, so that a block stays in the CPU cache.


def solve_conformal_program(
    neighborhoods: Neighborhoods, edges: Edges, basis: Eigenpairs
) -> Solution:
    """Find the linear combination z = L y of the basis vectors that best preserves angles."""
    # Columns of equal Dirichlet energy keep the program well scaled.
    energies = np.square(edges.compute_differences(basis.vectors)).sum(axis=0)
    Y = basis.vectors / np.sqrt(energies)
    total, explained = _build_quadratic_forms(neighborhoods, Y)
    # The cost is homogeneous, so a reward for the trace gives the same shape as a constraint on
    # it. The last term keeps H positive definite when an embedding preserves every angle exactly.
    H = total - explained + 1e-12 * total
    c = interior_point.pack_symmetric(np.diag(1 / energies))
    factor, converged = interior_point.minimize_over_psd_cone(H, c)
    p = interior_point.pack_symmetric(factor @ factor.T)
    violation = float(np.sqrt(max(0, 1 - (p @ explained @ p) / (p @ total @ p))))
    return Solution(edges.rescale_points(Y @ factor), violation, converged and basis.converged)


def _build_quadratic_forms(neighborhoods: Neighborhoods, Y: Array) -> Array:
    """Build two quadratic forms in P = L' L, summed over the neighborhoods.

    Let u and v be the squared distances of a neighborhood's pairs in z and in the data. The forms
    are u.u and (u.v)^2 / v.v. Their difference is the minimum of norm(u - s v)^2 over the scale s.
    """
    members = np.column_stack([np.arange(len(Y)), neighborhoods.graph.indices])
    i, j = np.triu_indices(members.shape[1], 1)
    packed_size = Y.shape[1] * (Y.shape[1] + 1) // 2

    def compute_squared_distances(grams: Array, rows: slice) -> Array:
        grams = np.pad(grams, ((0, 0), (1, 0), (1, 0)))
        return np.asarray(grams[:, i, i] + grams[:, j, j] - 2 * grams[:, i, j])

    distances = map_neighborhoods(neighborhoods.X, neighborhoods.graph, compute_squared_distances)
    forms = np.zeros((2, packed_size, packed_size))
    for start, stop in split_row_blocks(len(Y), _BLOCK_ENTRIES // (len(i) * packed_size)):
        pair_mask = j <= neighborhoods.counts[start:stop, None]
        local, v = Y[members[start:stop]], distances[start:stop] * pair_mask
        u = interior_point.pack_outer_products((local[:, i] - local[:, j]) * pair_mask[:, :, None])
        norms = np.linalg.norm(v, axis=1, keepdims=True)
        projections = ((v / np.where(norms > 0, norms, 1))[:, None, :] @ u)[:, 0]
        for form, factor in zip(forms, (u.reshape(-1, packed_size), projections), strict=True):
            form += factor.T @ factor
    return forms
