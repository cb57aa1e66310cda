from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array
from drkit_plugins.metric_learning import solvers
from drkit_plugins.metric_learning.base import TRAITS, MetricLearner


class LMNN(MetricLearner):
    """A linear projection that keeps other classes a margin beyond each row's target neighbors.

    Large margin nearest neighbor fixes each row's target neighbors: its nearest rows of the same
    class, with every column scaled to the same range. `cost` sums, per row, the squared distances
    to the targets and the hinge losses of impostors: rows of other classes that come within such a
    squared distance plus 1. Every such triplet counts.

    Departures from the paper: the metric is fitted at the rank `n_components`, and a penalty
    shrinks the weights toward zero; `alpha="auto"` is `n_neighbors`. With `alpha=0` and a component
    for every column, it is the published semidefinite program. Each column is divided by its range.
    Above `max_samples` rows the projection is learned from a stratified sample, with a note.
    """

    name = "lmnn"
    aliases = ("large_margin_nearest_neighbor",)
    traits = replace(TRAITS, reference="Weinberger and Saul 2009")

    n_neighbors: pydantic.PositiveInt = pydantic.Field(
        3, description="Target neighbors per row. In a smaller class, all other rows are targets."
    )
    push: float = pydantic.Field(
        0.5, gt=0, le=1, description="The weight of the hinge term; the target term has 1 - push."
    )

    def build_loss(self, task: drkit.Task, training_set: solvers.TrainingSet) -> solvers.LossKernel:
        codes = training_set.codes
        k = task.limit("n_neighbors", int(np.bincount(codes).max()) - 1)
        targets = find_target_neighbors(training_set.rows / training_set.whitening_scale, codes, k)
        bounds = solvers.find_class_bounds(codes)
        return partial(solvers.sum_lmnn_loss, bounds=bounds, targets=targets, mu=self.push)

    def compute_default_alpha(self, n_rows: int, rank: int) -> float:
        return float(self.n_neighbors)  # The loss grows in proportion to the number of targets.

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"alpha": ["auto", 0.3, 30.0, 300.0], "n_neighbors": [1, 3, 7]}


def find_target_neighbors(rows: Array, codes: Array, k: int) -> Array:
    """Find each row's k nearest in its class, padded with -1. The rows are sorted by class."""
    targets = np.full((len(rows), k), -1)
    _, starts, sizes = np.unique(codes, return_index=True, return_counts=True)
    for start, size in zip(starts[sizes > 1], sizes[sizes > 1], strict=True):
        members, class_k = slice(start, start + size), int(min(k, size - 1))
        targets[members, :class_k] = start + numerics.search_graph(rows[members], class_k).indices
    return targets
