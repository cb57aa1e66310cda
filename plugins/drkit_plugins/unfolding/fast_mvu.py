from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit_plugins.unfolding import base, solvers

# The fraction of the squared edge lengths that the leading axes must hold for "auto" to flatten.
# A heuristic: a lower value also flattens, and so distorts, data of higher intrinsic dimension.
_MIN_FLAT_FRACTION = 0.7


class FastMVU(base.UnfoldingMethod):
    """MVU in a basis of the smoothest functions on the graph, refined by L-BFGS.

    It maximizes trace - nu sum (l^2 - d^2)^2 over the edges, which have length d in the data and l
    in the embedding. Lengths are a penalty and not a constraint, so that noise in them averages
    out. A small semidefinite program finds the best Gram matrix in the span of the graph
    Laplacian's lowest eigenvectors. L-BFGS then optimizes the rows free of that span, and finally
    flattens them: it fits the lengths in `n_components` dimensions alone.

    `eigenvalues` is the Gram matrix's spectrum before flattening, and `constraint_violation` the
    largest relative error in the final length of an edge.

    Departures from the paper: flattening improves a manifold of `n_components` dimensions but
    distorts data that needs more, so `refinement="auto"` flattens only where those dimensions
    already hold 70% of the squared edge lengths. Outliers and near-duplicates are excluded from the
    program and then transformed, with a note, and each connected component is unfolded separately.
    """

    name = "fast_mvu"
    traits = replace(base.TRAITS, reference="Weinberger, Sha, Zhu and Saul 2007")

    n_basis: pydantic.PositiveInt = pydantic.Field(10, description="Laplacian eigenvectors to use.")
    slack: float = pydantic.Field(
        0.03,
        ge=1e-6,
        le=10,
        description="Roughly the relative error in squared lengths that is traded for variance: "
        "nu = sum(d^2) / (2 slack t sum(d^4)), with t the Laplacian's lowest positive eigenvalue.",
    )
    refinement: Literal["auto", "none", "free", "flatten"] = pydantic.Field(
        "auto", description="The last stage: the program, free optimization, or flattening."
    )
    tol: float = pydantic.Field(
        1e-4, gt=0, description="Stop when a step lowers the loss by less than this fraction."
    )
    max_iter: base.MaxIterations = pydantic.Field(2000, description="The step limit of each stage.")

    def solve_component(
        self, task: drkit.Task, neighborhoods: numerics.Neighborhoods, edges: solvers.Edges
    ) -> solvers.Solution:
        size = base.resolve_basis_size(task, "n_basis", min(task.n_rows - 1, base.MAX_BASIS_SIZE))
        modes, d2 = edges.compute_modes(size), edges.squared_lengths
        trace_weight = self.slack * modes.values[0] * (d2 @ d2) / d2.sum()  # 1 / (2 nu)
        points, converged = solvers.solve_penalized_program(edges, modes, trace_weight)
        refine = partial(solvers.refine_points, task, edges, modes, self.tol, self.max_iter)
        losses: list[float] = []
        if self.refinement != "none":
            points, losses, converged = refine(points, trace_weight)
        points, spectrum = base.rotate_to_principal_axes(points)
        refinement, leading = self.refinement, points[:, : task.n_components]
        if refinement == "auto":
            is_flat = edges.compute_squared_lengths(leading).sum() >= _MIN_FLAT_FRACTION * d2.sum()
            refinement = "flatten" if is_flat else "free"
            # Report the choice for the largest connected component, which is solved first.
            task.record(refinement=task.log.params.get("refinement", refinement))
        if refinement == "flatten":
            points, flat_losses, flat_converged = refine(leading.copy(), 0)
            losses, converged = losses + flat_losses, converged and flat_converged
        violation = float(np.abs(edges.compute_relative_errors(points)).max())
        return solvers.Solution(points, violation, converged and modes.converged, losses, spectrum)
