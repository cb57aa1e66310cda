from dataclasses import replace

import drkit
from drkit_plugins.spectral import solvers, tangent
from drkit_plugins.spectral.base import LINEAR_TRAITS, PrincipalCountField, SpectralMethod
from drkit_plugins.spectral.ltsa import build_ltsa_matrix


class LLTSA(SpectralMethod):
    """The projection that best agrees with the local tangent spaces.

    Linear LTSA minimizes the cost of LTSA over linear functions, so new rows are transformed
    exactly and `components` holds the feature weights.

    Departures from the paper: the search is restricted to `n_principal` principal axes, because
    with more features than rows a projection can fit anything. Gradients are penalized and rows are
    weighted as in `ltsa`. Duplicate rows count once.
    """

    name = "lltsa"
    aliases = ("linear_ltsa",)
    traits = replace(LINEAR_TRAITS, reference="Zhang, Yang, Zhao and Ge 2007")

    reg: tangent.GradientCostField = None
    n_principal: PrincipalCountField = None

    def fit(self, task: drkit.Task) -> drkit.Fit:
        axes = solvers.compute_search_axes(task, self.n_principal)
        neighborhoods = self.find_tangent_neighborhoods(task, task.n_components)
        reg = tangent.resolve_gradient_cost(task, neighborhoods, self.reg)
        cost = build_ltsa_matrix(neighborhoods, task.n_components, reg)
        return self.build_fit(cost, *solvers.solve_projection(task, cost, axes))
