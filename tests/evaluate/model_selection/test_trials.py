import numpy as np

import drkit
from drkit.evaluate.model_selection.candidates import Candidate
from drkit.evaluate.model_selection.dataset import Fold, read_dataset
from drkit.evaluate.model_selection.trials import Trial, attach_shared_graphs, fit_fold
from drkit.evaluate.workers.executor import ExecutorOptions, open_executor


class NeighborMean(drkit.GraphMethod):
    name = "neighbor_mean"
    traits = drkit.Traits(graph=True)

    def fit(self, task):
        graph = self.build_neighbor_graph(task)
        return drkit.Fit(graph.distances.mean(axis=1, keepdims=True), {"graph": graph})


def test_shared_graph_does_not_change_fit():
    X = np.random.default_rng(0).normal(size=(90, 6))
    data = read_dataset(X, None, "auto", True, "error", 0)
    fold = Fold(np.arange(60), np.arange(60, 90))
    trials = [Trial(Candidate("", NeighborMean(n_neighbors=k)), fold) for k in (4, 20)]
    with open_executor(data, ExecutorOptions(n_jobs=1)) as executor:
        shared = attach_shared_graphs(executor, trials)
    assert shared[0].graph is shared[1].graph
    for actual, expected in zip(shared, trials, strict=True):
        np.testing.assert_allclose(fit_fold(data, actual)[0], fit_fold(data, expected)[0])
    assert np.shares_memory(fit_fold(data, shared[1])[1].graph.indices, shared[1].graph.indices)
