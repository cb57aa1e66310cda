from dataclasses import replace

import numpy as np

import drkit
from drkit import numerics
from drkit.numerics import Array
from drkit_plugins.spectral import solvers, tangent
from drkit_plugins.spectral.base import GRAPH_TRAITS, CostMatrix, SpectralMethod


class LTSA(SpectralMethod):
    """Unfold a smooth manifold by aligning its local tangent spaces.

    Local tangent space alignment finds the scores that are, in every neighborhood, closest to a
    linear function of its tangent coordinates. It recovers a clean, densely sampled manifold up to
    a linear map, even one with holes, if n_components is the manifold's dimension. For d
    components, the default `n_neighbors` is at least 2 d, or d + 20 if that is less.

    Departures from the paper: where tangent spaces hold under 90% of the local variance, gradients
    are penalized, which moves the result toward Laplacian eigenmaps; `reg=0` turns that off. On
    noisy data the published cost gives a few spikes, with all other rows at one point. A row's
    weight grows with the neighborhoods that hold it, because a spike at a row in few of them costs
    little. Each connected component of the graph is embedded separately, and duplicate rows count
    once.
    """

    name = "ltsa"
    aliases = ("local_tangent_space_alignment",)
    traits = replace(GRAPH_TRAITS, reference="Zhang and Zha 2004")

    reg: tangent.GradientCostField = None

    def fit(self, task: drkit.Task) -> drkit.Fit:
        d = tangent.resolve_tangent_dimension(task)
        neighborhoods = self.find_tangent_neighborhoods(task, d)
        reg = tangent.resolve_gradient_cost(task, neighborhoods, self.reg)
        cost = build_ltsa_matrix(neighborhoods, d, reg)
        return self.build_fit(cost, solvers.solve_embedding(cost, d))


def build_ltsa_matrix(neighborhoods: numerics.Neighborhoods, d: int, reg: float) -> CostMatrix:
    """Sum local costs of 0 for a constant, reg for the d tangent coordinates, and 1 otherwise."""

    def build_linear_bases(grams: Array) -> Array:
        return numerics.orthonormalize_with_constant(numerics.compute_tangent_coordinates(grams, d))

    bases = neighborhoods.compute_factors(build_linear_bases, 1 + d)
    matrix = neighborhoods.assemble_spectrum(bases, np.repeat([0, reg], [1, d]), 1)
    return CostMatrix(neighborhoods, matrix, neighborhoods.count_memberships())
