import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from drkit.numerics.distances.ranks import compute_neighbor_ranks, count_shared_neighbors


def compute_reference_ranks(X):
    distances = cdist(X, X, "sqeuclidean")
    np.fill_diagonal(distances, np.inf)
    order = np.argsort(distances, kind="stable")
    return order, np.argsort(order) + 1


@given(
    seed=st.integers(0, 99),
    n=st.integers(5, 300),
    d=st.sampled_from([1, 3, 9]),
    with_ties=st.booleans(),
)
def test_ranks_match_stable_sort(seed, n, d, with_ties):
    rng = np.random.default_rng(seed)
    X, *embeddings = (rng.normal(size=(n, width)) for width in (d, 2, 6))
    if with_ties:
        X, *embeddings = (np.round(values) for values in (X, *embeddings))
    rows, k = np.sort(rng.permutation(n)[: n - 1]), min(7, n // 2)
    data_order, in_data = compute_reference_ranks(X)
    ranks, counts = (
        compute_neighbor_ranks(X, embeddings, k, rows),
        count_shared_neighbors(X, embeddings, rows),
    )
    for scores, (data_ranks, embedding_ranks), count in zip(embeddings, ranks, counts, strict=True):
        embedding_order, in_embedding = compute_reference_ranks(scores)
        assert (data_ranks == np.take_along_axis(in_data, embedding_order[:, :k], 1)[rows]).all()
        assert (
            embedding_ranks == np.take_along_axis(in_embedding, data_order[:, :k], 1)[rows]
        ).all()
        max_ranks = np.maximum(in_data, in_embedding)[rows]
        assert count.tolist() == [(max_ranks <= size).sum() for size in range(1, n)]
