from dataclasses import replace

import drkit
from drkit_plugins.spectral import solvers
from drkit_plugins.spectral.base import LINEAR_TRAITS, PrincipalCountField, SpectralMethod
from drkit_plugins.spectral.laplacian_eigenmaps import WidthField, build_laplacian_matrix


class LPP(SpectralMethod):
    """The projection that keeps neighbors closest together.

    Locality preserving projections minimize the cost of Laplacian eigenmaps over linear functions,
    so new rows are transformed exactly and `components` holds the feature weights.

    Departures from the paper: the search is restricted to `n_principal` principal axes, because
    with more features than rows a projection can fit anything. Each row has its own Gaussian width,
    as in `laplacian_eigenmaps`. Duplicate rows count once.
    """

    name = "lpp"
    aliases = ("locality_preserving_projection", "locality_preserving_projections")
    traits = replace(LINEAR_TRAITS, reference="He and Niyogi 2003")

    width: WidthField = 1.0
    n_principal: PrincipalCountField = None

    def fit(self, task: drkit.Task) -> drkit.Fit:
        axes = solvers.compute_search_axes(task, self.n_principal)
        cost = build_laplacian_matrix(self.find_neighborhoods(task), self.width)
        return self.build_fit(cost, *solvers.solve_projection(task, cost, axes))
