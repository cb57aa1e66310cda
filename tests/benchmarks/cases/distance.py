"""Isomap and the stress methods, beside scikit-learn with the same settings."""

from functools import cache, partial

import numpy as np

import drkit
from tests.benchmarks.case import Case
from tests.benchmarks.cases.spectral import (
    NEIGHBORS,
    build_disparity_measure,
    choose_n_jobs,
    compute_knn_accuracy,
    load_f50_10k,
    take_every_third_row,
    wrap_drkit,
)
from tests.benchmarks.data import load_f50

_EVALUATED_ROWS = 4000


def take_few_rows(X, y):
    return X[:100], y[:100]


def sklearn_isomap(X, y):
    from sklearn.manifold import Isomap

    return Isomap(n_neighbors=NEIGHBORS, n_jobs=choose_n_jobs(X)).fit_transform(X)


@cache
def fit_isomap(peer):
    """Fitted in the warm-up, on rows that are not among those to be transformed."""
    from sklearn.manifold import Isomap

    X = load_f50()[0][-3000:]
    return Isomap(n_neighbors=NEIGHBORS).fit(X) if peer else drkit.reduce(X, "isomap")[1]


def sklearn_mds(X, y, **settings):
    from sklearn.manifold import MDS

    return MDS(**{"init": "classical_mds", "random_state": 0, **settings}).fit_transform(X)


def compute_distance_pairs(X, scores):
    from scipy.spatial.distance import pdist

    return pdist(X[:_EVALUATED_ROWS]), pdist(scores[:_EVALUATED_ROWS])


def compute_stress(X, y, scores):
    input_distances, output_distances = compute_distance_pairs(X, scores)
    return {
        "stress": np.linalg.norm(output_distances - input_distances)
        / np.linalg.norm(input_distances)
    }


def compute_kruskal_stress(X, y, scores):
    from scipy.optimize import isotonic_regression

    input_distances, output_distances = compute_distance_pairs(X, scores)
    output_distances = output_distances[np.argsort(input_distances)]
    return {
        "stress": np.linalg.norm(output_distances - isotonic_regression(output_distances).x)
        / np.linalg.norm(output_distances)
    }


ISOMAP_PEERS = {"scikit-learn": sklearn_isomap}
MDS_PEERS = {
    "scikit-learn": sklearn_mds,
    "scikit-learn, random start": partial(sklearn_mds, init="random"),
}

CASES = [
    Case(
        "isomap/F50-10k",
        load_f50_10k,
        wrap_drkit("isomap"),
        ISOMAP_PEERS,
        build_disparity_measure("isomap"),
        target=20,
        warm_up=take_every_third_row,
    ),
    Case(
        "isomap/F50-10k-exact",
        load_f50_10k,
        wrap_drkit("isomap", solver="exact"),
        ISOMAP_PEERS,
        compute_knn_accuracy,
        target=3,
        long=True,
    ),
    Case(
        "isomap/F50-10k-transform",
        load_f50_10k,
        lambda X, y: fit_isomap(peer=False).transform(X),
        {"scikit-learn": lambda X, y: fit_isomap(peer=True).transform(X)},
        compute_knn_accuracy,
        warm_up=take_few_rows,
    ),
    Case(
        "isomap/F50-200",
        partial(load_f50, 200),
        wrap_drkit("isomap"),
        ISOMAP_PEERS,
        compute_knn_accuracy,
        target=1,
    ),
    Case(
        "metric_mds/F50-2k",
        partial(load_f50, 2000),
        wrap_drkit("metric_mds"),
        MDS_PEERS,
        compute_stress,
        target=10,
        warm_up=take_few_rows,
    ),
    Case(
        "metric_mds/F50-200",
        partial(load_f50, 200),
        wrap_drkit("metric_mds"),
        MDS_PEERS,
        compute_stress,
        target=1,
    ),
    Case(
        "nonmetric_mds/F50-200",
        partial(load_f50, 200),
        wrap_drkit("nonmetric_mds"),
        {"scikit-learn": partial(sklearn_mds, metric_mds=False)},
        compute_kruskal_stress,
        target=1,
    ),
    Case("phate/F50-2k", partial(load_f50, 2000), wrap_drkit("phate"), {}, compute_knn_accuracy),
    *(
        Case(f"{method}/F50-70k", load_f50, wrap_drkit(method), {}, compute_quality, long=True)
        for method, compute_quality in [
            ("isomap", compute_knn_accuracy),
            ("metric_mds", compute_stress),
            ("phate", compute_knn_accuracy),
        ]
    ),
]
