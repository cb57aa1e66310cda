import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist, pdist, squareform

import drkit
from drkit.numerics.graph.local_gram import map_neighborhoods

X = np.random.default_rng(0).normal(size=(50, 4))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("input_format", ["dense", "sparse", "precomputed"])
def test_local_grams_match_coordinates_for_every_input_format(metric, input_format):
    rows = X / np.linalg.norm(X, axis=1, keepdims=True) if metric == "cosine" else X
    data = {"dense": X, "sparse": sparse.csr_array(X), "precomputed": cdist(rows, rows)}[
        input_format
    ]
    graph = drkit.knn_graph(
        data, 6, metric=input_format if input_format == "precomputed" else metric
    )
    offsets = rows[graph.indices] - rows[:, None]
    grams = map_neighborhoods(data, graph, lambda grams, rows: grams)
    np.testing.assert_allclose(grams, offsets @ offsets.transpose(0, 2, 1), atol=1e-9)


@pytest.mark.parametrize("metric", ["canberra", "mahalanobis"])
def test_local_grams_follow_a_metric_that_is_no_norm(metric):
    table = squareform(pdist(X, metric))
    grams, expected = (
        map_neighborhoods(data, drkit.knn_graph(data, 6, metric=name), lambda grams, rows: grams)
        for data, name in [(X, metric), (table, "precomputed")]
    )
    np.testing.assert_allclose(grams, expected, atol=1e-9)
