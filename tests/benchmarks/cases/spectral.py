"""Kernel PCA and the graph methods, beside scikit-learn and tapkee with the same settings."""

from functools import partial

import numpy as np

import drkit
from tests.benchmarks.case import Case
from tests.benchmarks.data import load_f50

NEIGHBORS = 12


def load_f50_10k():
    return load_f50(10_000)


def swiss_roll():
    """The rows, and their true flat coordinates."""
    from sklearn.datasets import make_swiss_roll

    X, t = make_swiss_roll(10_000, random_state=0)
    return X, np.column_stack([(t * np.hypot(1, t) + np.arcsinh(t)) / 2, X[:, 1]])


def generate_half_pipe():
    """A manifold that 200 rows are enough to trace."""
    coordinates = np.random.default_rng(0).random((200, 2)) * [np.pi, 2]
    return np.column_stack(
        [np.cos(coordinates[:, 0]), np.sin(coordinates[:, 0]), coordinates[:, 1]]
    ), coordinates


def take_every_third_row(X, y):
    """Enough rows to leave the solvers for small data."""
    return X[::3], y[::3]


def wrap_drkit(method, **params):
    return lambda X, y: drkit.reduce(X, method, **params)[0]


def choose_n_jobs(X):
    """scikit-learn's workers only slow it down on small data."""
    return -1 if len(X) > 1000 else None


def sklearn_kernel_pca(X, y):
    from sklearn.decomposition import KernelPCA

    from drkit.numerics import compute_default_gamma

    return KernelPCA(
        2, kernel="rbf", gamma=compute_default_gamma(X), n_jobs=choose_n_jobs(X)
    ).fit_transform(X)


def sklearn_laplacian(X, y):
    from sklearn.manifold import SpectralEmbedding

    return SpectralEmbedding(
        n_neighbors=NEIGHBORS, random_state=0, n_jobs=choose_n_jobs(X)
    ).fit_transform(X)


def sklearn_lle(variant, n_components=2):
    def run_peer(X, y):
        from sklearn.manifold import LocallyLinearEmbedding

        settings = {"n_neighbors": NEIGHBORS, "method": variant, "random_state": 0}
        model = LocallyLinearEmbedding(
            **settings, n_components=n_components, n_jobs=choose_n_jobs(X)
        )
        return model.fit_transform(X)

    return run_peer


def tapkee_ltsa(X, y):
    import tapkee

    return tapkee.embed(np.asfortranarray(X.T), "ltsa", num_neighbors=NEIGHBORS)


def compute_subspace_distance(A, B):
    """The sine of the largest angle between the spans of the centered columns."""
    from scipy.linalg import subspace_angles

    return np.sin(subspace_angles(A - A.mean(axis=0), B - B.mean(axis=0)).max())


def compute_knn_accuracy(X, y, scores):
    from sklearn.neighbors import KNeighborsClassifier

    test_count = min(2000, len(y) // 2)
    model = KNeighborsClassifier(10).fit(scores[test_count:], y[test_count:])
    return {"accuracy": model.score(scores[:test_count], y[:test_count])}


def build_disparity_measure(method):
    def compute_quality(X, y, scores):
        from scipy.spatial import procrustes

        return {"disparity": procrustes(wrap_drkit(method, solver="exact")(X, y), scores)[2]}

    return compute_quality


def compare_with_arpack(X, y, scores):
    """Compare with ARPACK's result on drkit's graph. The peer weighs the same edges equally."""
    from scipy.sparse.linalg import eigsh

    from drkit.numerics import compute_affinities

    W = compute_affinities(drkit.knn_graph(X, NEIGHBORS))
    scale = W.sum(axis=1)[:, None] ** -0.5
    vectors = eigsh((W * scale * scale.T).tocsr(), 3, which="LA", tol=1e-9)[1][:, :2] * scale
    return {
        "subspace distance": compute_subspace_distance(vectors, scores),
        **compute_knn_accuracy(X, y, scores),
    }


def compare_with_drkit_lle(X, y, scores):
    """Only the peer's value is informative."""
    return {
        "subspace distance to drkit": compute_subspace_distance(wrap_drkit("lle")(X, y), scores),
        **compute_knn_accuracy(X, y, scores),
    }


def compare_with_truth(X, y, scores):
    return {"subspace distance": compute_subspace_distance(y, scores)}


CASES = [
    Case(
        "kernel_pca/F50-10k",
        load_f50_10k,
        wrap_drkit("kernel_pca"),
        {"scikit-learn": sklearn_kernel_pca},
        build_disparity_measure("kernel_pca"),
        target=5,
        warm_up=take_every_third_row,
    ),
    Case(
        "laplacian_eigenmaps/F50-10k",
        load_f50_10k,
        wrap_drkit("laplacian_eigenmaps"),
        {"scikit-learn": sklearn_laplacian},
        compare_with_arpack,
        target=4,
        warm_up=take_every_third_row,
    ),
    Case(
        "lle/F50-10k",
        load_f50_10k,
        wrap_drkit("lle"),
        {"scikit-learn": sklearn_lle("standard")},
        compare_with_drkit_lle,
        target=2,
        warm_up=take_every_third_row,
    ),
    Case(
        "lle/F50-15k-to-10",
        partial(load_f50, 15_000),
        wrap_drkit("lle", n_components=10),
        {"scikit-learn": sklearn_lle("standard", 10)},
        compute_knn_accuracy,
        target=2,
        warm_up=take_every_third_row,
        long=True,
    ),
    Case(
        "ltsa/swiss-roll-10k",
        swiss_roll,
        wrap_drkit("ltsa"),
        {"tapkee": tapkee_ltsa, "scikit-learn": sklearn_lle("ltsa")},
        compare_with_truth,
        target=5,
    ),
    *(
        Case(
            f"{method}/F50-200",
            partial(load_f50, 200),
            wrap_drkit(method),
            {"scikit-learn": peer},
            compute_knn_accuracy,
            1,
        )
        for method, peer in [
            ("kernel_pca", sklearn_kernel_pca),
            ("laplacian_eigenmaps", sklearn_laplacian),
            ("lle", sklearn_lle("standard")),
        ]
    ),
    *(
        Case(
            f"{method}/half-pipe-200",
            generate_half_pipe,
            wrap_drkit(method),
            {"scikit-learn": sklearn_lle(variant)},
            compare_with_truth,
            target=1,
        )
        for method, variant in [("ltsa", "ltsa"), ("hessian_lle", "hessian")]
    ),
    *(
        Case(
            f"{method}/F50-70k",
            load_f50,
            wrap_drkit(method),
            {},
            compute_knn_accuracy,
            warm_up=take_every_third_row,
            long=True,
        )
        for method in ("kernel_pca", "laplacian_eigenmaps", "diffusion_maps", "lpp", "lle", "ltsa")
    ),
]
