from dataclasses import replace
from typing import Annotated

import pydantic

import drkit
from drkit import numerics
from drkit_plugins.spectral import solvers
from drkit_plugins.spectral.base import GRAPH_TRAITS, CostMatrix, SpectralMethod

WidthField = Annotated[
    float,
    pydantic.Field(
        ge=0.25,
        description="The Gaussian's width, in units of each row's distance to its last neighbor.",
    ),
]


class LaplacianEigenmaps(SpectralMethod):
    """The smoothest coordinates on the neighbor graph.

    Neighbors are joined by Gaussian weights W, and the scores solve (D - W) y = t D y. It is the
    fastest graph method and the most robust to noise. It shows clusters and trajectories, but
    preserves no distances: a long, thin manifold is embedded as an arch.

    Departures from the paper: each row has its own Gaussian width, because one width disconnects
    outliers. Each connected component of the graph is embedded separately, and duplicate rows count
    once.
    """

    name = "laplacian_eigenmaps"
    aliases = ("laplacian", "lem", "laplacian_eig", "laplacian_eigen", "spectral_embedding")
    traits = replace(GRAPH_TRAITS, reference="Belkin and Niyogi 2003")

    width: WidthField = 1.0

    def fit(self, task: drkit.Task) -> drkit.Fit:
        cost = build_laplacian_matrix(self.find_neighborhoods(task), self.width)
        return self.build_fit(cost, solvers.solve_embedding(cost, task.n_components))


def build_laplacian_matrix(neighborhoods: numerics.Neighborhoods, width: float) -> CostMatrix:
    """Build the graph Laplacian D - W, with the degrees D as the mass."""
    W = numerics.compute_affinities(neighborhoods.graph, neighborhoods.counts, width)
    return CostMatrix(neighborhoods, *numerics.build_laplacian(W))
