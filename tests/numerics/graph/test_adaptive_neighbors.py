import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import drkit
from drkit.numerics.graph.adaptive_neighbors import (
    build_truncated_adjacency,
    compute_adaptive_counts,
)
from drkit.numerics.graph.components import (
    label_components,
)


@given(st.integers(0, 100))
def test_adaptive_counts_split_no_connected_component(seed):
    planes = np.random.default_rng(seed).random((80, 3))
    planes[:, 2] = 0.3 * (planes[:, 2] > 0.5)
    graph = drkit.knn_graph(planes, 14)
    counts = compute_adaptive_counts(planes, graph, 2)
    edges = build_truncated_adjacency(graph, counts)
    assert counts.min() < 14
    assert label_components(edges + edges.T).max() + 1 == graph.n_connected_components


@pytest.mark.parametrize(("count", "dtype"), [(2, np.int32), (2**30, np.int64)])
def test_truncated_adjacency_offsets_do_not_overflow(count, dtype, monkeypatch):
    graph = drkit.knn_graph(np.arange(3.0)[:, None], 2)
    # Intercept the CSR arrays, as a real matrix of 2**31 edges needs 24 GB.
    monkeypatch.setattr(sparse, "csr_array", lambda arrays, shape: arrays)
    indptr = build_truncated_adjacency(graph, np.full(3, count, np.int32))[2]
    assert (indptr.dtype, indptr.tolist()) == (dtype, [0, count, 2 * count, 3 * count])
