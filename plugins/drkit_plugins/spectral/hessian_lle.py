from dataclasses import replace

import numpy as np

import drkit
from drkit import numerics
from drkit.numerics import Array
from drkit_plugins.spectral import solvers, tangent
from drkit_plugins.spectral.base import GRAPH_TRAITS, CostMatrix, SpectralMethod

# The cost of the residual of the quadratic fit, where curvature costs 1. Without it, row-to-row
# noise would be free. Heuristic: a larger value moves the method toward LTSA.
_MIN_RESIDUAL_COST = 0.01


class HessianLLE(SpectralMethod):
    """Unfold a smooth manifold by finding coordinates without curvature.

    Hessian eigenmaps fit a quadratic to a coordinate on each tangent space, and minimize its
    second-order part. This recovers a clean, densely sampled manifold up to a linear map, even one
    with holes. For d components it needs more than d (d + 3) / 2 neighbors, so it suits a small d.

    Departures from the paper: gradients are penalized and rows are weighted as in `ltsa`; `reg=0`
    turns the penalty off. The residual of the quadratic fit costs 1% as much as curvature, because
    jitter would otherwise cost nothing. Each connected component of the graph is embedded
    separately, and duplicate rows count once.
    """

    name = "hessian_lle"
    aliases = ("hlle", "hessian_eigenmaps")
    traits = replace(GRAPH_TRAITS, reference="Donoho and Grimes 2003")

    reg: tangent.GradientCostField = None

    def fit(self, task: drkit.Task) -> drkit.Fit:
        d = tangent.resolve_tangent_dimension(task)
        neighborhoods = self.find_neighborhoods(task, at_least=1 + d * (d + 3) // 2)
        reg = tangent.resolve_gradient_cost(task, neighborhoods, self.reg)
        cost = build_hessian_matrix(neighborhoods, d, reg)
        return self.build_fit(cost, solvers.solve_embedding(cost, d))


def build_hessian_matrix(neighborhoods: numerics.Neighborhoods, d: int, reg: float) -> CostMatrix:
    """Sum local costs of 0 for a constant, reg for the d linear terms, and 1 for the quadratic."""
    i, j = np.triu_indices(d)

    def build_quadratic_bases(grams: Array) -> Array:
        u = numerics.compute_tangent_coordinates(grams, d)
        terms = np.concatenate([u, u[:, :, i] * u[:, :, j]], axis=2)
        return numerics.orthonormalize_with_constant(terms)

    costs = np.repeat([0, reg, 1], [1, d, len(i)])
    bases = neighborhoods.compute_factors(build_quadratic_bases, len(costs))
    matrix = neighborhoods.assemble_spectrum(bases, costs, max(reg, _MIN_RESIDUAL_COST))
    return CostMatrix(neighborhoods, matrix, neighborhoods.count_memberships())
