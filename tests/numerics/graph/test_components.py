from itertools import combinations

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial import procrustes

from drkit.numerics.graph.components import (
    arrange_normalized_components,
    cut_weak_edges,
)


def test_cut_weak_edges_removes_only_edges_between_groups():
    W = np.zeros((5, 5))
    W[0, 1], W[1, 2], W[0, 2], W[2, 3], W[3, 4] = 1, 1, 0.001, 0.001, 1
    actual, labels = cut_weak_edges(sparse.csr_array(W + W.T), 0.01)
    W[2, 3] = 0
    np.testing.assert_array_equal(actual.toarray(), W + W.T)
    np.testing.assert_array_equal(labels == labels[0], [1, 1, 1, 0, 0])


@given(st.lists(st.integers(1, 30), min_size=2, max_size=8), st.integers(1, 3))
def test_arranged_components_keep_shapes_and_do_not_overlap(sizes, k):
    rng = np.random.default_rng(0)
    labels = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    scores = rng.normal(size=(len(labels), k))
    arranged = arrange_normalized_components(scores, labels)
    groups = [labels == label for label in range(len(sizes))]
    for rows in groups:
        assert rows.sum() == 1 or procrustes(scores[rows], arranged[rows])[2] < 1e-12
    for a, b in combinations([arranged[rows, :2] for rows in groups], 2):
        assert ((a.max(axis=0) < b.min(axis=0)) | (b.max(axis=0) < a.min(axis=0))).any()
