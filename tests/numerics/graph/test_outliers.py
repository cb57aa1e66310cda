import numpy as np
import pytest

import drkit
from drkit.numerics.graph.outliers import find_graph_outliers, find_near_duplicates


@pytest.mark.parametrize("n_columns", [1, 2, 3, 30])
def test_uniform_data_has_no_outliers_or_near_duplicates(n_columns):
    graph = drkit.knn_graph(np.random.default_rng(0).uniform(size=(500, n_columns)), 10)
    assert not find_graph_outliers(graph).any()
    assert not find_near_duplicates(graph).any()


def test_single_and_clustered_outliers_are_flagged():
    X = np.random.default_rng(0).uniform(size=(200, 3))
    X[:3] += 20
    X[3] -= 1e6
    assert list(np.flatnonzero(find_graph_outliers(drkit.knn_graph(X, 10)))) == [0, 1, 2, 3]


def test_diffuse_cluster_is_not_flagged():
    X = np.random.default_rng(0).normal(size=(200, 50))
    X[:60] *= 20
    assert not find_graph_outliers(drkit.knn_graph(X, 10)).any()


def test_first_row_of_each_duplicate_group_is_not_flagged():
    rng = np.random.default_rng(0)
    originals = rng.permutation(np.repeat(np.arange(100), rng.integers(1, 6, 100)))
    X = rng.normal(size=(100, 10))[originals] + rng.normal(0, 1e-3, (len(originals), 10))
    kept_rows = np.flatnonzero(~find_near_duplicates(drkit.knn_graph(X, 10)))
    assert set(kept_rows) == set(np.unique(originals, return_index=True)[1])
