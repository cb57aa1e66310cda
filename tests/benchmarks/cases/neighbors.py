"""The neighbor graph."""

from functools import partial

import numpy as np

import drkit
from tests.benchmarks import data
from tests.benchmarks.case import Case
from tests.benchmarks.external import External, run_rinnd, run_umap_learn


def run_drkit(X, y, k, metric):
    return drkit.knn_graph(X, k, metric=metric).indices


def scikit_learn(X, y, k, metric):
    from sklearn.neighbors import NearestNeighbors

    return NearestNeighbors(n_neighbors=k, metric=metric, n_jobs=-1).fit(X).kneighbors()[1]


def compute_recall(X, y, indices, metric):
    """The fraction of the listed rows that are no further than the true k-th, on 500 rows."""
    from sklearn.metrics import pairwise_distances

    X, k, hits = X.astype(np.float64), indices.shape[1], []
    for rows in np.array_split(np.linspace(0, X.shape[0] - 1, 500, dtype=int), 10):
        table = pairwise_distances(X[rows], X, metric=metric)
        kth = np.partition(table, k, axis=1)[:, k : k + 1]
        hits.append(np.take_along_axis(table, indices[rows], axis=1) <= kth * (1 + 1e-6))
    return {"recall": np.mean(hits)}


def generate_manifold():
    """A curved ten-dimensional manifold in 50 columns."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((1_000_000, 10), np.float32) @ rng.standard_normal((10, 50), np.float32)
    return np.sin(X / 4), None


def generate_noise():
    return np.random.default_rng(0).standard_normal((50_000, 24), np.float32), None


def build_case(name, load, peer, k=15, metric="euclidean", **options):
    run = partial(peer, k=k, metric=metric)
    return Case(
        f"neighbors/{name}",
        load,
        partial(run_drkit, k=k, metric=metric),
        {"rinnd": External(run)} if peer is run_rinnd else {"scikit-learn": run},
        partial(compute_recall, metric=metric),
        **options,
    )


def take_warm_up_rows(X, y):
    return X[:15_000], None


def load_pixels(metric):
    """50,000 rows of Fashion-MNIST; for the Jaccard distance, thresholded at one half."""
    X, y = data.load_f784(50_000)
    return (X > 0.5).astype(np.float32) if metric == "jaccard" else X, y


def run_umap(X, y, metric):
    return drkit.reduce(X, "umap", metric=metric)[0]


def compute_embedding_quality(X, y, scores, metric):
    """The recall of, and the vote among, 10 neighbors in the embedding, on 2,000 rows."""
    from scipy.stats import mode

    rows, scores = np.arange(0, len(X), len(X) // 2000), np.asarray(scores, np.float64)
    indices = drkit.knn_graph(scores, 10, exact=True).indices[rows]
    tenth = drkit.numerics.NeighborIndex(X, metric, exact=True).query(X[rows], 11)[1][:, -1:]
    distances = drkit.numerics.paired_distances(X, X, rows[:, None], indices, metric)
    accuracy = np.mean(mode(y[indices], axis=1).mode == y[rows])
    return {"recall": np.mean(distances <= tenth), "accuracy": accuracy}


def build_umap_case(metric):
    return Case(
        f"neighbors/umap-{metric}",
        partial(load_pixels, metric),
        partial(run_umap, metric=metric),
        {"umap-learn": External(partial(run_umap_learn, metric=metric))},
        partial(compute_embedding_quality, metric=metric),
        target=3,
        warm_up=take_warm_up_rows,
    )


LARGE = {"peer": run_rinnd, "warm_up": take_warm_up_rows}

CASES = [
    build_case("F50", data.load_f50, **LARGE, target=3),
    build_case("F784", data.load_f784, **LARGE, target=2),
    build_case("F50-k90", data.load_f50, **LARGE, k=90),
    build_case("F50-cosine", data.load_f50, **LARGE, metric="cosine"),
    build_umap_case("jaccard"),
    build_umap_case("braycurtis"),
    build_case("noise", generate_noise, **LARGE),
    build_case(
        "manifold-100000", lambda: (generate_manifold()[0][::10].copy(), None), **LARGE, long=True
    ),
    build_case("manifold-1000000", generate_manifold, **LARGE, long=True),
    build_case("small-200", partial(data.load_f50, 200), scikit_learn, target=1),
    build_case("small-5000", partial(data.load_f50, 5000), scikit_learn, target=1),
    build_case("small-2000x784", partial(data.load_f784, 2000), scikit_learn, target=1),
    build_case("letter", partial(data.load_public, "letter"), scikit_learn),
    build_case("mammoth", partial(data.load_public, "mammoth50k"), scikit_learn),
    build_case("tdt2", partial(data.load_public, "tdt2"), scikit_learn, metric="cosine"),
]
