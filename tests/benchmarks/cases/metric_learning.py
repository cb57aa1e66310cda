"""Metric learning, with NCA beside scikit-learn's."""

import numpy as np

import drkit
from tests.benchmarks import data
from tests.benchmarks.case import Case

HELD_OUT = 2000


def wrap_drkit(method, k):
    return lambda X, y: drkit.reduce(X, method, k, y=y)[1]


def wrap_sklearn(k):
    def run_peer(X, y):
        from sklearn.neighbors import NeighborhoodComponentsAnalysis

        return NeighborhoodComponentsAnalysis(k, random_state=0).fit(X, y)

    return {"scikit-learn": run_peer}


def compute_accuracy(X, y, model):
    """Of the nearest neighbor, on the last rows of F50, which no case learns from."""
    from sklearn.neighbors import KNeighborsClassifier

    X_new, y_new = (part[-HELD_OUT:] for part in data.load_f50())
    classifier = KNeighborsClassifier(1).fit(model.transform(X), y)
    return {"held_out": classifier.score(model.transform(X_new), y_new)}


def compute_objective(X, y, model):
    """The expected fraction of rows that select a neighbor of their own class."""
    from scipy.spatial.distance import cdist
    from scipy.special import softmax

    scores = model.transform(X)
    squared_distances = cdist(scores, scores, "sqeuclidean")
    np.fill_diagonal(squared_distances, np.inf)
    correct = softmax(-squared_distances, axis=1).sum(where=y[:, None] == y)
    return {"objective": correct / len(y), **compute_accuracy(X, y, model)}


def build_loader(n):
    return lambda: data.load_f50(n)


def take_few_rows(X, y):
    return X[:100], y[:100]


def generate_wide():
    rng = np.random.default_rng(0)
    y = np.arange(120) % 4
    return rng.normal(size=(120, 20_000)) + 0.1 * rng.normal(size=(4, 20_000))[y], y


def build_nca_case(name, n, k, **options):
    return Case(
        f"nca/{name}",
        build_loader(n),
        wrap_drkit("nca", k),
        wrap_sklearn(k),
        compute_objective,
        warm_up=take_few_rows,
        **options,
    )


CASES = [
    build_nca_case("F50-3k-to-2", 3000, 2, target=10, long=True),
    build_nca_case("F50-3k-to-10", 3000, 10, target=10, long=True),
    build_nca_case("F50-200", 200, 2),
    *(
        Case(
            f"{method}/{name}", load, wrap_drkit(method, 2), quality=quality, warm_up=take_few_rows
        )
        for method in ("nca", "mcml", "lmnn")
        for name, load, quality in (
            ("F50-5k", build_loader(5000), compute_accuracy),
            ("F50-50k", build_loader(50_000), compute_accuracy),
            ("120x20000", generate_wide, None),
        )
    ),
]
