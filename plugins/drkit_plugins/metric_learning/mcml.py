from dataclasses import replace
from functools import partial

import drkit
from drkit_plugins.metric_learning import solvers
from drkit_plugins.metric_learning.base import TRAITS, MetricLearner


class MCML(MetricLearner):
    """A linear projection that collapses each class toward one point, far from the others.

    In maximally collapsing metric learning each row selects another with a probability proportional
    to exp(-squared distance). The ideal distribution is uniform on the other rows of its class, and
    `cost` is the mean Kullback-Leibler divergence from that ideal. It suits unimodal classes.

    Departures from the paper: the metric is fitted at the rank `n_components`, not truncated to it
    afterward, and a penalty shrinks the weights toward zero; `alpha="auto"` is 0.3. With `alpha=0`
    and a component for every column, it is the published convex problem. Each column is divided by
    its range. Above `max_samples` rows the projection is learned from a stratified sample, with a
    note.
    """

    name = "mcml"
    aliases = ("maximally_collapsing_metric_learning",)
    traits = replace(TRAITS, reference="Globerson and Roweis 2005")

    def build_loss(self, task: drkit.Task, training_set: solvers.TrainingSet) -> solvers.LossKernel:
        return partial(solvers.sum_mcml_loss, bounds=solvers.find_class_bounds(training_set.codes))

    def compute_default_alpha(self, n_rows: int, rank: int) -> float:
        return 0.3  # A heuristic: lower fits the training rows better, and overfits wide data.
