"""t-SNE, UMAP, PaCMAP and the SNEs."""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

import drkit
from tests.benchmarks import data
from tests.benchmarks.case import Case
from tests.benchmarks.external import External, get_peer_python, run_umap_learn
from tests.benchmarks.timing import Seeded


def run_drkit(X, seed, method, **params):
    return drkit.reduce(X, method, random_state=seed, **params)[0]


def manifolds_tsne(X, seed, approx):
    from manifolds_rs import TSNE

    return TSNE(approx=approx, n_epochs=750, seed=seed).fit_transform(X)


def open_tsne(X, seed):
    from openTSNE import TSNE

    return np.array(TSNE(n_jobs=-1, random_state=seed).fit(X))


def manifolds_umap(X, seed):
    from manifolds_rs import UMAP

    n_epochs = 500 if len(X) <= 10_000 else 200
    return UMAP(min_dist=0.1, n_epochs=n_epochs, seed=seed).fit_transform(X)


def run_pacmap(X, seed, **params):
    from pacmap import PaCMAP

    return PaCMAP(**params).fit_transform(X)


def compute_quality(X, y, embeddings):
    """Average over the seeds, on all rows up to 5,000 and on 2,000 of more (20,000 for the vote).

    Recall of, and the vote among, 10 neighbors; the rank correlation of distances; and the
    percentage of neighbors that lie beyond the nearest tenth of the embedding's rows.
    """
    from scipy.spatial.distance import cdist, pdist
    from scipy.stats import mode, spearmanr
    from sklearn.neighbors import NearestNeighbors

    voting_rows = np.random.default_rng(0).permutation(len(X))[:20_000]
    rows = voting_rows if len(X) <= 5000 else voting_rows[:2000]
    pair_rows, X = rows[:1000], X.astype(np.float64)

    def find_neighbors(points, rows):
        indices = NearestNeighbors(n_neighbors=11).fit(points).kneighbors(points[rows])[1]
        others = np.argsort(indices == rows[:, None], axis=1, kind="stable")[:, :10]
        return np.take_along_axis(indices, others, axis=1)

    def compute_distances(points, partners):
        return np.column_stack(
            [np.linalg.norm(points[j] - points[rows], axis=1) for j in partners.T]
        )

    true = find_neighbors(X, rows)
    # A row that ties with the tenth neighbor is as good as it.
    tenth, distances = compute_distances(X, true)[:, -1:] * (1 + 1e-6), pdist(X[pair_rows])

    def compute_measures(scores):
        indices = find_neighbors(scores, voting_rows)
        yield "recall", np.mean(compute_distances(X, indices[: len(rows)]) <= tenth)
        if y is not None:
            codes = np.unique(y, return_inverse=True)[1]
            yield "accuracy", np.mean(mode(codes[indices], axis=1).mode == codes[voting_rows])
        yield "global", spearmanr(distances, pdist(scores[pair_rows])).statistic
        radius = np.quantile(cdist(scores[rows], scores[pair_rows]), 0.1, axis=1, keepdims=True)
        yield "distant neighbors, %", 100 * np.mean(compute_distances(scores, true) > radius)

    results = [dict(compute_measures(np.asarray(scores, np.float64))) for scores in embeddings]
    return {name: np.mean([each[name] for each in results]) for name in results[0]}


def load_manifold(n_rows):
    """A curved ten-dimensional manifold in 50 columns, generated without a temporary copy."""
    rng = np.random.default_rng(0)
    axes = rng.standard_normal((10, 50), np.float32) / 4
    X = rng.standard_normal((n_rows, 10), np.float32) @ axes
    return np.sin(X, out=X), None


def compute_sampled_recall(X, y, embeddings):
    """The fraction of 10 neighbors that lie in the nearest 0.1% of the embedding, on 100 rows."""
    scores, hits = embeddings[0], []
    squared_norms = np.einsum("ij,ij->i", X, X)
    for row in np.linspace(0, len(X) - 1, 100, dtype=int):
        neighbors = np.argpartition(squared_norms - X @ (2 * X[row]), 10)[:11]
        distances = np.square(scores - scores[row]).sum(axis=1)
        hits.append(distances[neighbors[neighbors != row]] <= np.quantile(distances, 0.001))
    return {"recall in 0.1%": np.concatenate(hits).mean()}


def run_uncached(X, y, script, is_external=False):
    """The script in a new process that finds no compiled code."""
    with tempfile.TemporaryDirectory() as directory:
        np.save(f"{directory}/X.npy", X)
        python = get_peer_python() if is_external else sys.executable
        command = [python, "-c", f"import numpy; X = numpy.load('X.npy'); {script}"]
        subprocess.run(
            command, check=True, cwd=directory, env=os.environ | {"NUMBA_CACHE_DIR": directory}
        )


def take_warm_up_rows(X, y):
    return X[:15_000], None


def take_permuted_rows(X, y):
    """Enough rows for the approximate search, and for the permutation of the graph."""
    return X[:60_000], None


TARGETS = {"tsne": 10, "umap": 5, "pacmap": 5}
DATA = {
    "F50": data.load_f50,
    **{f"small-{n}": partial(data.load_f50, n) for n in (200, 1000, 5000, 20_000)},
    **{
        name: partial(data.load_public, name, np.float32)
        for name in ("letter", "mammoth50k", "mnist5k", "coil20", "isolet")
    },
}
QUICK = ("F50", "small-200", "small-1000", "small-5000")
# For t-SNE, manifolds-rs is several times faster than openTSNE, and fastest with its grid from
# 5,000 rows on and with qdtsne's tree on less.
FEW_ROWS = ("small-200", "small-1000", "coil20", "isolet")
COLD_UMAP_LEARN = "import umap; umap.UMAP(compatibility_layout=False).fit(X)"


def select_peers(method, name):
    pair_rows = name in FEW_ROWS
    if method == "tsne":
        return {"manifolds-rs": Seeded(manifolds_tsne, approx="qd" if pair_rows else "fft_3k")}
    if method == "umap":
        has_second_peer = pair_rows or name in ("small-5000", "mnist5k")
        second_peer = {"manifolds-rs": Seeded(manifolds_umap)} if has_second_peer else {}
        return {"umap-learn": External(Seeded(run_umap_learn))} | second_peer
    return {"pacmap": Seeded(run_pacmap)}


def build_cases(method):
    run = Seeded(run_drkit, method=method)
    case = partial(Case, quality=compute_quality, warm_up=take_warm_up_rows, long=True)
    for name, load in DATA.items():
        target = TARGETS[method] if name == "F50" else 2
        yield case(
            f"{method}/{name}",
            load,
            run,
            select_peers(method, name),
            target=target,
            long=name not in QUICK,
        )
    for n_rows in 100_000, 1_000_000, 10_000_000:
        name = f"{method}/manifold-{n_rows}" if n_rows < 10**7 else f"{method}/ten-million"
        load = partial(load_manifold, n_rows)
        yield case(name, load, run, quality=compute_sampled_recall, warm_up=take_permuted_rows)
    for k in 1, 3:
        in_k = Seeded(run_drkit, method=method, n_components=k)
        yield case(f"{method}/{k}d-20000", DATA["small-20000"], in_k)
    yield case(
        f"{method}/first-call",
        DATA["small-5000"],
        partial(run_uncached, script=f"import drkit; drkit.reduce(X, {method!r})"),
        {"umap-learn": partial(run_uncached, script=COLD_UMAP_LEARN, is_external=True)},
        quality=None,
        target=10,
        warm_up=None,
    )


def fit_and_split():
    """A UMAP of 60,000 rows, and the other 10,000. All these methods transform new rows alike."""
    X, y = data.load_f50()
    return (drkit.reduce(X[:60_000], "umap", y=y[:60_000])[1], X[60_000:]), y[60_000:]


def load_text_topics(name):
    """100 latent semantic dimensions of 3,000 documents, as a topic model would cluster them."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfTransformer

    X, y = data.load_public(name, np.float32)
    rows = np.random.default_rng(0).permutation(len(y))[:3000]
    weights = TfidfTransformer(sublinear_tf=True).fit_transform(X[rows])
    return TruncatedSVD(100, n_iter=3, random_state=0).fit_transform(weights), y[rows]


def run_original_umap(X, seed, **params):
    """umap-learn's published optimizer, from its own initialization, on the exact graph."""
    from umap import UMAP

    graph = drkit.knn_graph(X, 14, metric=params["metric"])
    indices = np.column_stack([np.arange(len(X)), graph.indices])
    return UMAP(
        precomputed_knn=(indices, np.pad(graph.distances, ((0, 0), (1, 0)))),
        force_approximation_algorithm=True,
        compatibility_layout=True,
        random_state=seed,
        **params,
    ).fit_transform(X)


def compute_angular_quality(X, y, embeddings):
    return compute_quality(X / np.linalg.norm(X, axis=1, keepdims=True), y, embeddings)


def compute_cluster_quality(X, y, embeddings):
    """Average HDBSCAN's cluster count and adjusted Rand index, and the labels' silhouette."""
    from sklearn.cluster import HDBSCAN
    from sklearn.metrics import adjusted_rand_score, silhouette_score

    def compute_measures(scores):
        # scikit-learn counts the row itself, so this is the hdbscan package's min_samples=10.
        labels = HDBSCAN(min_cluster_size=10, min_samples=11, copy=True).fit_predict(scores)
        return labels.max() + 1, adjusted_rand_score(y, labels), silhouette_score(scores, y)

    means = np.mean([compute_measures(scores) for scores in embeddings], axis=0)
    recall = compute_angular_quality(X, y, embeddings)["recall"]
    return dict(zip(("clusters", "ARI", "silhouette"), means, strict=True)) | {"recall": recall}


CLUSTERING_PARAMS = {"metric": "cosine", "min_dist": 0.0}
CLUSTERED_DATA = {
    **{name: DATA[name] for name in ("mnist5k", "coil20", "isolet")},
    "pbmc68k": partial(data.load_public, "pbmc68k_reduced", np.float32),
    **{name: partial(load_text_topics, name) for name in ("tdt2", "reuters21578")},
}


def build_dimension_cases():
    """Cluster separation in 2, 5 and 10 dimensions, and speed in 5, 10 and 50."""
    for name, load in CLUSTERED_DATA.items():
        for k in 2, 5, 10:
            params = {"n_components": k, **CLUSTERING_PARAMS}
            yield Case(
                f"umap-clusters/{name}-{k}d",
                load,
                Seeded(run_drkit, method="umap", **params),
                {"umap-learn": Seeded(run_original_umap, **params)},
                compute_cluster_quality,
                long=True,
            )
    case = partial(Case, quality=compute_quality, warm_up=take_warm_up_rows, long=True)
    yield case(
        "umap/F784-5d",
        data.load_f784,
        Seeded(run_drkit, method="umap", n_components=5, **CLUSTERING_PARAMS),
        {"umap-learn": External(Seeded(run_umap_learn, n_components=5, **CLUSTERING_PARAMS))},
        quality=compute_angular_quality,
        target=4,
    )
    for k, target in (10, 4), (50, 3):
        peers = {
            "umap": {"umap-learn": External(Seeded(run_umap_learn, n_components=k))},
            "pacmap": {"pacmap": Seeded(run_pacmap, n_components=k)},
        }
        for method, peer in peers.items():
            run = Seeded(run_drkit, method=method, n_components=k)
            yield case(f"{method}/F50-{k}d", data.load_f50, run, peer, target=target)
    yield case(
        "pacmap/F50-5d",
        data.load_f50,
        Seeded(run_drkit, method="pacmap", n_components=5),
        {"pacmap": Seeded(run_pacmap, n_components=5)},
        target=4,
    )
    yield case(
        "tsne/F50-3d",
        data.load_f50,
        Seeded(run_drkit, method="tsne", n_components=3),
        {"drkit 2-D": Seeded(run_drkit, method="tsne")},
        target=1 / 3,
    )
    yield case(
        "densmap/small-20000",
        DATA["small-20000"],
        Seeded(run_drkit, method="densmap"),
        {"drkit umap": Seeded(run_drkit, method="umap")},
        target=1 / 3,
    )


CASES = [
    *build_dimension_cases(),
    *(case for method in TARGETS for case in build_cases(method)),
    *(  # Like the peer, without the reduction to 50 columns.
        Case(
            f"tsne/{name}-unreduced",
            DATA[name],
            Seeded(run_drkit, method="tsne", pca_components=None),
            select_peers("tsne", name),
            compute_quality,
            long=True,
        )
        for name in ("mnist5k", "coil20")
    ),
    *(
        Case(
            f"tsne-reference/{name}",
            DATA[name],
            Seeded(run_drkit, method="tsne"),
            {"openTSNE": Seeded(open_tsne)},
            compute_quality,
            long=True,
        )
        for name in ("F50", "small-1000", "mnist5k", "coil20", "isolet")
    ),
    *(
        Case(
            f"{method}/{name}",
            DATA[name],
            Seeded(run_drkit, method=method),
            {},
            compute_quality,
            long=True,
        )
        for method in ("sne", "symmetric_sne")
        for name in ("small-20000", "F50")
    ),
    Case(
        "umap/transform",
        fit_and_split,
        lambda job, y: job[0].transform(job[1]),
        quality=lambda job, y, _: {"accuracy": np.mean(job[0].predict(job[1]) == y)},
        warm_up=None,
    ),
]
