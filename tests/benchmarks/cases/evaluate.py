"""Quality measures, and whole comparisons."""

import subprocess
import sys
from functools import partial

import numpy as np

import drkit
from tests.benchmarks.case import Case
from tests.benchmarks.data import load_f50, load_public

# The methods that the peers can cross-validate: their t-SNE and eigenmaps transform no new rows.
METHODS = ["pca", "lda", "kernel_pca", "isomap", "umap"]
SHARED_MEASURES = [
    *("trustworthiness", "continuity", "neighbor_recall"),
    *("distance_rank_correlation", "stress"),
]


def load_f50_with_embedding():
    X = load_f50(10_000)[0]
    return X, X[:, :2].copy()


def run_drkit_quality(X, scores, measures):
    return drkit.quality(X, scores, measures=measures)["trustworthiness"]


def run_sklearn_trustworthiness(X, scores):
    from sklearn.manifold import trustworthiness

    return trustworthiness(X, scores, n_neighbors=10)


def load_small_with_embedding():
    X = load_f50(1_000)[0]  # So few that no measure is sampled.
    return X, X[:, :2].copy()


def run_drkit_measures(X, scores):
    return dict(drkit.quality(X, scores, measures=SHARED_MEASURES))


def zadu_measures(X, scores):
    from zadu import ZADU

    local = [{"id": name, "params": {"k": 10}} for name in ("tnc", "lcmc")]
    parts = ZADU([*local, {"id": "srho"}, {"id": "sn_stress"}], X).measure(scores)
    values = {name: value for part in parts for name, value in part.items()}
    values["lcmc"] += 10 / (len(X) - 1)  # It is the recall, less that of a random embedding.
    names = ["trustworthiness", "continuity", "lcmc", "spearman_rho", "scale_normalized_stress"]
    return {measure: values[name] for measure, name in zip(SHARED_MEASURES, names, strict=True)}


def run_drkit_comparison(X, y):
    table = drkit.compare(X, y, METHODS, standardize=True, measures="trustworthiness").table
    return table.cv_score[METHODS].to_dict()


def build_peer_reducer(name, X):
    from sklearn.decomposition import PCA, KernelPCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.manifold import Isomap
    from umap import UMAP

    return {
        "pca": PCA(2),
        "lda": LinearDiscriminantAnalysis(),
        "kernel_pca": KernelPCA(2, kernel="rbf", gamma=0.5 / X.shape[1]),
        "isomap": Isomap(n_neighbors=12),
        "umap": UMAP(n_jobs=1, compatibility_layout=False),
    }[name]


def run_peer_job(X, y, name, fold):
    """The held-out accuracy in one fold, or the trustworthiness of the embedding of all rows."""
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    steps = [StandardScaler(), *([build_peer_reducer(name, X)] if name else [])]
    if fold is None:
        scaled = steps[0].fit_transform(X)
        scores = steps[1].fit_transform(scaled, y if name == "lda" else None)
        return run_sklearn_trustworthiness(scaled, scores)
    train, test = fold
    if name == "umap":  # A pipeline would hand it y, and so make it supervised.
        reducer = make_pipeline(*steps)
        model = KNeighborsClassifier().fit(reducer.fit_transform(X[train]), y[train])
        return model.score(reducer.transform(X[test]), y[test])
    pipeline = make_pipeline(*steps, KNeighborsClassifier())
    return pipeline.fit(X[train], y[train]).score(X[test], y[test])


def run_peer_comparison(X, y):
    """The same fits and the same measure, on all cores."""
    from joblib import Parallel, delayed
    from sklearn.model_selection import StratifiedKFold

    folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y))
    jobs = [(name, fold) for name in METHODS[::-1] for fold in (None, *folds)]
    jobs += [(None, fold) for fold in folds]
    values = Parallel(-1, batch_size=1)(delayed(run_peer_job)(X, y, *job) for job in jobs)
    held_out = [(name, value) for (name, fold), value in zip(jobs, values, strict=True) if fold]
    return {name: np.mean([v for other, v in held_out if other == name]) for name in METHODS}


def run_in_new_process(comparison, X, y):
    """On a small table, a user waits mostly for imports, workers and compilation."""
    code = f"import {__name__} as c; c.{comparison.__name__}(*c.load_public('khan_srbct'))"
    subprocess.run([sys.executable, "-c", code], check=True)


CASES = [
    *(
        Case(
            f"{name}/F50-10k",
            load_f50_with_embedding,
            partial(run_drkit_quality, measures=measures),
            {"scikit-learn": run_sklearn_trustworthiness},
            lambda X, scores, value: {"trustworthiness": value},
            target=target,
        )
        for name, measures, target in [
            ("trustworthiness", "trustworthiness", 5),
            ("all-measures", None, None),
        ]
    ),
    Case(
        "five-measures/F50-1k",
        load_small_with_embedding,
        run_drkit_measures,
        {"ZADU": zadu_measures},
        lambda X, scores, values: values,
    ),
    *(
        Case(
            f"compare/{name}",
            partial(load_public, name),
            run_drkit_comparison,
            {"scikit-learn + umap-learn": run_peer_comparison},
            lambda X, y, accuracy: accuracy,
            target=2,
            long=True,
        )
        for name in ("khan_srbct", "isolet", "mnist5k")
    ),
    Case(
        "compare/khan_srbct-new-process",
        partial(load_public, "khan_srbct"),
        partial(run_in_new_process, run_drkit_comparison),
        {"scikit-learn + umap-learn": partial(run_in_new_process, run_peer_comparison)},
        target=2,
        warm_up=None,
        long=True,
    ),
]
