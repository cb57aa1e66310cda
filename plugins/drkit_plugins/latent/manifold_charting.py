from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import drkit
from drkit_plugins.latent import solvers
from drkit_plugins.latent.chart_base import CHART_TRAITS, ChartMethod, Overlap


class ManifoldCharting(ChartMethod):
    """Align local linear models so that they agree on the rows where they overlap.

    The data is covered with linear charts, and each chart gets the affine map into the global
    coordinates that minimizes the distances between the images of each row. The result is a
    closed-form mapping for new rows, and an inverse.

    Departures from the paper: the charts are built, sampled and tempered as in `llc`. Brand allows
    any mixture, but builds his own with a chart on every row and a prior that gives neighboring
    charts similar planes. The cost is his equation 5, but the scores are whitened where he makes
    the stacked mappings orthonormal, so that the result does not depend on each chart's units. The
    inverse regresses rows on scores in each chart; his inverts the chart's mapping, which may be
    singular. The model is fitted to `n_principal` principal axes.
    """

    name = "manifold_charting"
    aliases = ("ManifoldChart", "charting", "chart")
    traits = replace(CHART_TRAITS, reference="Brand 2003")

    overlap: Overlap = 12

    def align_charts(self, task: drkit.Task, fit: solvers.MixtureFit) -> solvers.AlignedCharts:
        return solvers.align_charts(fit, self.overlap, solvers.build_charting_cost)

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"overlap": [3, 6, 12], **super().search_space(n_rows, n_features)}
