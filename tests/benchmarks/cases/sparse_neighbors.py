"""The neighbor graph of sparse documents, and UMAP on it."""

import os
from functools import partial

import numpy as np
from scipy import sparse

import drkit
from tests.benchmarks import data
from tests.benchmarks.case import Case
from tests.benchmarks.cases.neighbors import compute_recall

N_NEIGHBORS = 15


def generate_documents(row_count):
    """Add a tdt2 document to two of its 10 neighbors, keep a third of the words, and weight."""
    from sklearn.feature_extraction.text import TfidfTransformer

    counts = sparse.csr_array(data.load_public("tdt2", np.float32)[0])
    neighbors = drkit.knn_graph(counts, 10, metric="cosine", exact=True).indices
    rng, blocks = np.random.default_rng(0), []
    for start in range(0, row_count, 50_000):
        sources = rng.integers(len(neighbors), size=min(50_000, row_count - start))
        first, second, *_ = rng.permuted(neighbors[sources], axis=1).T
        block = counts[sources] + counts[first] + counts[second]
        block.data[:] = rng.binomial(block.data.astype(np.int64), 1 / 3)
        block.eliminate_zeros()
        blocks.append(block.copy())  # The copy releases the memory of the dropped entries.
    transformer = TfidfTransformer(sublinear_tf=True)
    return sparse.csr_array(transformer.fit_transform(sparse.vstack(blocks))), None


def run_drkit(X, y):
    return drkit.knn_graph(X, N_NEIGHBORS, metric="cosine").indices


def run_sparse_dot_topn(X, y):
    from sparse_dot_topn import sp_matmul_topn

    X = sparse.csr_matrix(X)
    top = sp_matmul_topn(
        X, X.T.tocsr(), N_NEIGHBORS + 1, sort=True, n_threads=os.process_cpu_count()
    )
    return top.indices.reshape(X.shape[0], -1)[:, 1:]


def run_pynndescent(X, y):
    from pynndescent import NNDescent

    index = NNDescent(sparse.csr_matrix(X), "cosine", n_neighbors=N_NEIGHBORS + 1, n_jobs=-1)
    return index.neighbor_graph[0][:, 1:]


def run_umap(X, y):
    return drkit.reduce(X, "umap", metric="cosine")[0]


def take_warm_up_rows(X, y):
    """Enough rows for an approximate search."""
    return X[:12_000], None


CASES = [
    Case(
        "sparse_neighbors/documents-50000",
        partial(generate_documents, 50_000),
        run_drkit,
        {"sparse_dot_topn": run_sparse_dot_topn, "pynndescent": run_pynndescent},
        partial(compute_recall, metric="cosine"),
        target=5,
        warm_up=take_warm_up_rows,
    ),
    *(
        Case(
            f"sparse_neighbors/umap-{label}",
            partial(generate_documents, row_count),
            run_umap,
            warm_up=take_warm_up_rows,
            long=True,
        )
        for label, row_count in {"30k": 30_000, "300k": 300_000, "million": 1_000_000}.items()
    ),
]
