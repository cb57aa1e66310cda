import dataclasses
from unittest import mock

import numpy as np
import pytest

import drkit
from drkit import numerics
from drkit.core.pipeline.prepare import FitOptions, prepare_task

X = np.random.default_rng(0).normal(size=(60, 5))


class NeighborMean(drkit.Method):
    """A plugin whose own parameters are named like those of first-party methods."""

    name = "neighbor_mean"
    traits = drkit.Traits(graph=True)
    solver: str = "auto"
    metric: str = "euclidean"

    def fit(self, task):
        graph = task.knn_graph(5)
        return drkit.Fit(task.X[graph.indices, :2].mean(axis=1), {"graph": graph})


class ExactNeighborMean(NeighborMean):
    @property
    def needs_exact_neighbors(self):
        return True

    @property
    def row_metric(self):
        return "cosine"


@pytest.fixture
def search_graph():
    with mock.patch.object(numerics, "search_graph", wraps=numerics.search_graph) as spy:
        yield spy


@pytest.fixture
def task():
    return prepare_task(X, None, NeighborMean(), FitOptions()).task


@pytest.mark.parametrize(
    "params", [{"solver": "exact"}, {"metric": "cosine"}, {"metric": "precomputed"}]
)
def test_plugin_parameters_do_not_change_neighbor_search(params, search_graph):
    expected, _ = drkit.reduce(X, NeighborMean())
    actual, info = drkit.reduce(X, NeighborMean(**params))
    assert [call.args[1:] for call in search_graph.call_args_list] == [(5, "euclidean", "auto")] * 2
    assert info.graph.metric == info.map.metric == "euclidean"
    np.testing.assert_array_equal(actual, expected)


def test_declared_properties_configure_neighbor_search(search_graph):
    drkit.reduce(X, ExactNeighborMean())
    assert search_graph.call_args.args[1:] == (5, "cosine", True)


def test_knn_graph_is_searched_once(task, search_graph):
    assert task.knn_graph(5) is task.knn_graph(5)
    search_graph.assert_called_once()


@pytest.mark.parametrize("name", ["X", "y", "n_components", "rng", "log", "undeclared"])
def test_task_rejects_assignment(task, name):
    with pytest.raises(dataclasses.FrozenInstanceError):
        setattr(task, name, None)


def test_task_matrix_is_read_only(task):
    with pytest.raises(ValueError, match="read-only"):
        task.X[0, 0] = 0


def test_with_empty_log_isolates_notes_and_records(task):
    trial = task.with_empty_log()
    trial.note("code", "A trial.")
    trial.record(alpha=1)
    assert (task.log.notes, task.log.params) == ([], {})
