from dataclasses import replace
from typing import Literal

import pydantic

import drkit
from drkit import numerics
from drkit_plugins.unfolding import base, solvers

# Laplacian eigenvectors in the preconditioner. A heuristic: more give fewer but slower steps.
_PRECONDITIONED_MODE_COUNT = 16
# Rows. A heuristic bound on time: the step count and the cost of a step both grow with the rows.
_DEFAULT_MAX_ROWS = 10_000


class MVU(base.UnfoldingMethod):
    """Maximize the variance of the rows, subject to the distances between neighbors.

    Maximum variance unfolding finds the centered Gram matrix of largest trace in which no two
    neighbors are farther apart than in the data. Use it for a curved manifold, also one with holes.
    `eigenvalues` is that matrix's spectrum, and falls steeply after the manifold's dimension.
    `constraint_violation` is the largest relative error in the length constraint of an edge.

    With `constraints="equal"`, edges may not shrink either. That is much slower, and needs few
    neighbors: with many, the graph is rigid and cannot unfold. The number of steps grows with the
    rows, so more than 10,000 rows raise an error unless `max_iter` is given.

    Departures from the paper: by default edges may shrink; `constraints="equal"` is the original
    form. The program is solved in low rank, without an n x n array. Outliers and near-duplicates
    are excluded from the program and then transformed, with a note, and each connected component is
    unfolded separately.
    """

    name = "mvu"
    aliases = ("maximum_variance_unfolding", "semidefinite_embedding")
    traits = replace(base.TRAITS, cost="n^2", reference="Weinberger and Saul 2006")

    tol: base.ConstraintTolerance = 1e-3
    max_iter: base.MaxIterations = 20_000
    constraints: Literal["at_most", "equal"] = pydantic.Field(
        "at_most", description="Whether edges may shrink, or must keep their lengths."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        if task.n_rows > _DEFAULT_MAX_ROWS and "max_iter" not in self.model_fields_set:
            raise task.refusal(
                f"takes at most {_DEFAULT_MAX_ROWS:,} rows by default, and got {task.n_rows:,}. "
                "Use fast_mvu or landmark_mvu, or set max_iter to run it anyway"
            )
        return super().fit(task)

    def solve_component(
        self, task: drkit.Task, neighborhoods: numerics.Neighborhoods, edges: solvers.Edges
    ) -> solvers.Solution:
        modes = edges.compute_modes(_PRECONDITIONED_MODE_COUNT)
        preconditioner = solvers.Preconditioner(modes, is_restricted=False)
        is_equality = self.constraints == "equal"
        return solvers.solve_mvu(task, edges, preconditioner, self.tol, self.max_iter, is_equality)
