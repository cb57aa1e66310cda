"""What the graph methods share.

Each builds a `CostMatrix` from the neighborhoods of the rows. A nonlinear method minimizes it over
all coordinates (``solvers.solve_embedding``), and its linear form over projections of the features
(``solvers.solve_projection``).
"""

from dataclasses import dataclass, replace
from typing import Annotated

import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array, Sparse

type _Neighborhoods = numerics.Neighborhoods  # It keeps a dataclass field from importing SciPy.

GRAPH_TRAITS = drkit.GraphMethod.manifold_traits
LINEAR_TRAITS = replace(GRAPH_TRAITS, linear=True, precomputed=False, needs_connected=False)

# An assignment, because pydantic does not read a description through a `type` alias.
PrincipalCountField = Annotated[
    pydantic.PositiveInt | None,
    pydantic.Field(
        description="The number of leading principal axes to search in; None is one for every 10 "
        "rows, from n_components + 1 up to 50 or twice n_components."
    ),
]

# By default a tangent space of dimension d gets min(d, this) neighbors beyond its d. Heuristic:
# fewer give spiky scores that are slow to solve for, and more cost time and memory.
_MAX_EXTRA_NEIGHBORS = 20


@dataclass(frozen=True, eq=False, repr=False)
class CostMatrix:
    """The Rayleigh quotient y' matrix y / y' diag(mass) y, which is 0 for a constant y."""

    neighborhoods: _Neighborhoods
    matrix: Sparse
    mass: Array
    factor: Sparse | None = None  #: a square R with matrix = R' R, if there is one
    component_labels: Array | None = None  #: of the matrix, if they differ from the graph's


class SpectralMethod(drkit.GraphMethod):
    """A method whose scores are the uncorrelated, unit-variance coordinates of least cost."""

    def find_neighborhoods(self, task: drkit.Task, at_least: int = 1) -> numerics.Neighborhoods:
        """Find each row's neighborhood, with no fewer than at_least neighbors."""
        graph = self.build_neighbor_graph(task, at_least)
        counts = self.compute_neighbor_counts(task, graph, at_least)
        return numerics.Neighborhoods(task.X, graph, counts)

    def find_tangent_neighborhoods(self, task: drkit.Task, d: int) -> numerics.Neighborhoods:
        """Find neighborhoods for a cost that only the neighbors beyond the first d constrain."""
        is_user_set = "n_neighbors" in self.model_fields_set and self.n_neighbors != "auto"
        recommended = min(d + min(d, _MAX_EXTRA_NEIGHBORS), task.max_neighbors)
        return self.find_neighborhoods(task, at_least=max(d + 1, 0 if is_user_set else recommended))

    def build_fit(
        self,
        cost: CostMatrix,
        eigenpairs: numerics.Eigenpairs,
        projection: drkit.LinearMap | None = None,
    ) -> drkit.Fit:
        """Build the fit from a solver's result, with the diagnostics of every graph method."""
        diagnostics = {
            "graph": cost.neighborhoods.graph,
            "eigenvalues": eigenpairs.values,
            "reconstruction_error": float(eigenpairs.values.sum()),
            "eigensolver": eigenpairs.solver,
            "converged": eigenpairs.converged,
        }
        if projection:
            diagnostics["components"] = projection.weights.T
        per_row = {"neighbor_counts": cost.neighborhoods.counts} if self.adaptive else {}
        return drkit.Fit(eigenpairs.vectors, diagnostics, projection, row_diagnostics=per_row)
