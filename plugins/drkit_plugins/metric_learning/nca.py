from dataclasses import replace
from functools import partial

import drkit
from drkit_plugins.metric_learning import solvers
from drkit_plugins.metric_learning.base import TRAITS, MetricLearner

# A heuristic: the rows per column from which overfitting is too small to need a penalty.
_UNPENALIZED_ROWS_PER_COLUMN = 30


class NCA(MetricLearner):
    """A linear projection under which each row's nearest neighbor has its label.

    In neighborhood components analysis each row selects another with a probability proportional to
    exp(-squared distance). `cost` is the expected fraction of training rows that select a row of
    another class. A class may be multimodal, or surround another.

    Departures from the paper: a penalty keeps the projection near its initialization, a regularized
    discriminant. `alpha="auto"` decreases from 0.3 on wide data to 0, the published objective, at
    30 rows per column. Each column is divided by its range. Above `max_samples` rows the projection
    is learned from a stratified sample, with a note.
    """

    name = "nca"
    aliases = ("neighborhood_components_analysis",)
    traits = replace(TRAITS, reference="Goldberger, Roweis, Hinton and Salakhutdinov 2004")
    penalize_from_initial = True

    def build_loss(self, task: drkit.Task, training_set: solvers.TrainingSet) -> solvers.LossKernel:
        return partial(solvers.sum_nca_loss, bounds=solvers.find_class_bounds(training_set.codes))

    def compute_default_alpha(self, n_rows: int, rank: int) -> float:
        return 0.3 * max(0, 1 - n_rows / (_UNPENALIZED_ROWS_PER_COLUMN * rank))
