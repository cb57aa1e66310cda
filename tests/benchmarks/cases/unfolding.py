"""MVU beside cvxpy on the same program, and the whole family on tables of real size."""

import numpy as np

import drkit
from tests.benchmarks.case import Case
from tests.benchmarks.data import load_f50

METHODS = ("mvu", "landmark_mvu", "fast_mvu", "conformal_eigenmaps")
NEIGHBORS = 10
# The most rows, in steps of 25, that SCS solves in a minute. Clarabel is slower.
CVXPY_ROWS = 125


def build_roll_loader(n_rows):
    return lambda: drkit.datasets.swiss_roll(n_rows)[:2]


def list_edges(X):
    graph = drkit.knn_graph(X, NEIGHBORS).to_sparse()
    first, second = np.triu(graph.maximum(graph.T).toarray()).nonzero()
    return first, second, np.square(X[first] - X[second]).sum(axis=1)


def wrap_drkit(method, n_components=2):
    return lambda X, y: drkit.reduce(X, method, n_components)[0]


def cvxpy_mvu(solver, **options):
    def run_fit(X, y):
        import cvxpy as cp

        i, j, squared_distances = list_edges(X)
        unit = np.median(squared_distances)
        K = cp.Variable((len(X), len(X)), PSD=True)
        lengths = K[i, i] + K[j, j] - 2 * K[i, j]
        # A penalty centers K as sum(K) == 0 would, and leaves the solver a strictly feasible point.
        variance = cp.trace(K) - 2 * cp.sum(K) / len(X)
        cp.Problem(cp.Maximize(variance), [lengths <= squared_distances / unit]).solve(
            solver, **options
        )
        values, vectors = np.linalg.eigh(K.value * unit)
        return vectors * np.sqrt(np.maximum(values, 0))

    return run_fit


def compute_optimality(X, y, points):
    i, j, squared_distances = list_edges(X)
    excess = np.linalg.norm(points[i] - points[j], axis=1) - np.sqrt(squared_distances)
    violation = excess.max() / np.sqrt(np.median(squared_distances))
    return {"variance": points.var(axis=0).sum(), "excess per 1000": 1000 * violation}


def compare_with_truth(X, y, scores):
    from scipy.spatial import procrustes

    return {"disparity": procrustes(y, scores)[2]}


def compute_trustworthiness(X, y, scores):
    from sklearn.manifold import trustworthiness

    return {"trustworthiness": trustworthiness(X[:2000], scores[:2000], n_neighbors=10)}


def take_forty_rows(X, y):
    return X[:40], y[:40]


def build_cases(method):
    run_fit = wrap_drkit(method)
    return [
        Case(
            f"{method}/swiss-roll-200", build_roll_loader(200), run_fit, {}, compute_trustworthiness
        ),
        Case(f"{method}/swiss-roll-1500", build_roll_loader(1500), run_fit, {}, compare_with_truth),
        Case(f"{method}/F50-5k", lambda: load_f50(5000), run_fit, {}, compute_trustworthiness),
    ]


CASES = [
    Case(
        f"mvu/program-{CVXPY_ROWS}",
        build_roll_loader(CVXPY_ROWS),
        wrap_drkit("mvu", 10),
        {"cvxpy SCS": cvxpy_mvu("SCS")},
        compute_optimality,
        target=10,
        warm_up=take_forty_rows,
        long=True,
    ),
    *(case for method in METHODS for case in build_cases(method)),
    Case(
        "mvu/swiss-roll-10k",
        build_roll_loader(10_000),
        wrap_drkit("mvu"),
        {},
        compare_with_truth,
        long=True,
    ),
    *(
        Case(
            f"{method}/swiss-roll-15k",
            build_roll_loader(15_000),
            wrap_drkit(method),
            {},
            compare_with_truth,
            long=True,
        )
        for method in METHODS[1:]
    ),
    Case(
        "fast_mvu/F50-50k",
        lambda: load_f50(50_000),
        wrap_drkit("fast_mvu"),
        {},
        compute_trustworthiness,
        long=True,
    ),
]
