from dataclasses import replace

import drkit
from drkit_plugins.latent import solvers
from drkit_plugins.latent.chart_base import CHART_TRAITS, ChartMethod


class CFA(ChartMethod):
    """A mixture of factor analyzers with one common latent space.

    Coordinated factor analysis fits the charts and their alignment together. It maximizes the
    likelihood minus a penalty on charts that disagree about a row's latent position, by EM
    initialized from Isomap. Scores are the expected latent position of a row, and
    `inverse_transform` is the expected row at a position.

    Departures from the paper: the model is fitted to `n_principal` principal axes, and its noise is
    independent between those, not between the original columns. The initial charts, the charts that
    may share a row, and the sample for EM are those of `llc`.
    """

    name = "cfa"
    aliases = ("coordinated_factor_analysis",)
    traits = replace(CHART_TRAITS, reference="Verbeek 2006")

    def align_charts(self, task: drkit.Task, fit: solvers.MixtureFit) -> solvers.AlignedCharts:
        return solvers.fit_cfa(task, fit, self.tol, self.max_iter)
