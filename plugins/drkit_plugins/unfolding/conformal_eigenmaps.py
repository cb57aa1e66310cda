from dataclasses import replace
from typing import Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit_plugins.unfolding import base, solvers


class ConformalEigenmaps(base.UnfoldingMethod):
    """The linear combination of LLE or Laplacian eigenvectors that best preserves angles.

    From a few of the lowest eigenvectors y it forms z = L y, so that every neighborhood is as
    nearly as possible a scaled copy of the original. A small semidefinite program gives L' L. This
    restores the proportions that LLE and Laplacian eigenmaps lose, and lets the scale vary locally.
    Use it where the density of the rows, or the meaning of a distance, varies across a manifold.

    `eigenvalues` is the spectrum of z, and falls steeply after the manifold's dimension.
    `constraint_violation` is the root mean square error of the squared distances within the
    rescaled neighborhoods, relative to their size: 0 for an embedding that preserves all angles.

    Departures from the paper: outliers, near-duplicates and random rows beyond `max_rows` are
    excluded from the program and then transformed, with a note. Each connected component is
    unfolded separately.
    """

    name = "conformal_eigenmaps"
    aliases = ("cca", "conformal", "conformal_eig", "conformal_eigen")
    traits = replace(base.TRAITS, iterative=False, reference="Sha and Saul 2005")

    reg: base.Regularization = 1e-3
    max_rows: base.MaxRows = None
    basis: Literal["lle", "laplacian"] = pydantic.Field(
        "lle", description="Which eigenvectors to combine; the Laplacian's are faster on many rows."
    )
    n_basis: pydantic.PositiveInt = pydantic.Field(10, description="The number of eigenvectors.")

    def resolve_max_rows(self, graph: drkit.KnnGraph) -> int:
        if self.basis == "laplacian":  # It needs no factorization.
            return self.max_rows or len(graph.indices)
        return self.max_rows or base.estimate_factorable_rows(graph)

    def solve_component(
        self, task: drkit.Task, neighborhoods: numerics.Neighborhoods, edges: solvers.Edges
    ) -> solvers.Solution:
        size = base.resolve_basis_size(task, "n_basis", min(task.n_rows - 1, base.MAX_BASIS_SIZE))
        if self.basis == "laplacian":
            basis = edges.compute_modes(size)
        else:
            R = neighborhoods.compute_residual_coefficients(self.reg)
            size, constant = min(size, edges.n_rows - 1), np.ones(edges.n_rows)
            cost = R.T.tocsr() @ R
            basis = numerics.compute_bottom_eigenpairs(cost, size, null_space=constant, factor=R)
        return solvers.solve_conformal_program(neighborhoods, edges, basis)
