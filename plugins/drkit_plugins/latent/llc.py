from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pydantic

import drkit
from drkit_plugins.latent import solvers
from drkit_plugins.latent.chart_base import CHART_TRAITS, ChartMethod, Overlap


class LLC(ChartMethod):
    """Align local linear models so that neighbors reconstruct each row as in the data.

    Locally linear coordination covers the data with linear charts, and minimizes the cost of `lle`
    over the scores that an affine map of each chart can give. The eigenproblem has the size of the
    mixture, not of the data, and the result is a closed-form mapping for new rows.

    Departures from the paper: the charts are one mixture of probabilistic PCA, initialized from a
    partition of the neighbor graph. A row is shared only between charts that are adjacent in that
    graph, since the plane of a distant chart may cut through the data. On many rows, EM fits the
    charts to a sample, with a note: 5,400 rows for two components and 60 charts. In many dimensions
    a row belongs almost entirely to one chart, which leaves nothing to align. So each row's chart
    probabilities are tempered until `overlap` charts share it, and each chart is fitted once more
    to the rows that it shares. `overlap=1` leaves the probabilities unchanged, which can collapse
    the embedding. The model is fitted to `n_principal` principal axes.
    """

    name = "llc"
    aliases = ("locally_linear_coordination",)
    traits = replace(CHART_TRAITS, reference="Teh and Roweis 2003")

    overlap: Overlap = 12
    reg: float = pydantic.Field(
        1e-3,
        ge=1e-12,
        description="The ridge on the weights, as a fraction of the local Gram matrix's trace.",
    )

    def align_charts(self, task: drkit.Task, fit: solvers.MixtureFit) -> solvers.AlignedCharts:
        build_cost = partial(solvers.build_llc_cost, fit, self.reg)
        return solvers.align_charts(fit, self.overlap, build_cost)

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"overlap": [3, 6, 12], **super().search_space(n_rows, n_features)}
