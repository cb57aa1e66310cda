from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import pydantic

import drkit
from drkit_plugins.spectral import solvers
from drkit_plugins.spectral.base import LINEAR_TRAITS, PrincipalCountField, SpectralMethod
from drkit_plugins.spectral.lle import RidgeField, build_lle_matrix, build_modified_lle_matrix


class NPE(SpectralMethod):
    """The projection in which neighbors best reconstruct each row.

    Neighborhood preserving embedding minimizes the cost of LLE over linear functions, so new rows
    are transformed exactly and `components` holds the feature weights.

    Departures from the paper: the search is restricted to `n_principal` principal axes, because
    with more features than rows a projection can fit anything. Duplicate rows count once.
    """

    name = "npe"
    aliases = ("neighborhood_preserving_embedding",)
    traits = replace(LINEAR_TRAITS, reference="He, Cai, Yan and Zhang 2005")

    variant: Literal["standard", "modified"] = pydantic.Field(
        "standard", description="One weight vector for each row, or several."
    )
    reg: RidgeField = 1e-3
    n_principal: PrincipalCountField = None

    def fit(self, task: drkit.Task) -> drkit.Fit:
        axes = solvers.compute_search_axes(task, self.n_principal)
        if self.variant == "standard":
            cost = build_lle_matrix(self.find_neighborhoods(task), self.reg)
        else:
            k = task.n_components
            cost = build_modified_lle_matrix(self.find_tangent_neighborhoods(task, k), k, self.reg)
        return self.build_fit(cost, *solvers.solve_projection(task, cost, axes))

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {**super().search_space(n_rows, n_features), "reg": [1e-3, 1e-2, 1e-1]}
