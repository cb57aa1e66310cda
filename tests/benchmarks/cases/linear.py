"""The linear family beside scikit-learn."""

import numpy as np

import drkit
from tests.benchmarks import data
from tests.benchmarks.case import Case


def wrap_drkit(method, k, supervised=False, **params):
    return lambda X, y: drkit.reduce(X, method, k, y=y if supervised else None, **params)


def wrap_sklearn(path, k, supervised=False, **params):
    def run_model(X, y):
        import sklearn

        module, name = path.split(".")
        model = getattr(getattr(sklearn, module), name)(k, **params)
        if "random_state" in model.get_params():
            model.set_params(random_state=0)
        return (model.fit(X, y).transform(X) if supervised else model.fit_transform(X)), model

    return {"scikit-learn": run_model}


def generate_nonnegative_clusters():
    """The magnitudes of ten clusters on eight factors, with noise: 1,500 x 400."""
    rng = np.random.default_rng(0)
    X = rng.normal(0, 0.5, (1500, 8)) @ rng.normal(size=(8, 400))
    X += np.tile(rng.normal(0, 3, (10, 400)), (150, 1))
    return np.abs(rng.normal(X, 0.1)), None


def compute_variance(X, y, result):
    return {"variance": result[0].var(axis=0, dtype=np.float64).sum()}


def compute_reconstruction_error(X, y, result):
    """The fraction of the squares of some rows that their reconstruction misses."""
    scores, model = result
    rows = slice(None, None, max(1, len(scores) // 500))
    sample = X[rows] if isinstance(X, np.ndarray) else X[rows].toarray()
    return {
        "error": np.sum((model.inverse_transform(scores[rows]) - sample) ** 2) / np.sum(sample**2)
    }


def get_log_likelihood(X, y, result):
    model = result[1]
    return {"log_likelihood": model.log_likelihood if hasattr(model, "map") else model.score(X)}


def get_objective(X, y, result):
    model = result[1]
    return {"objective": model.objective if hasattr(model, "map") else model.error_[-1]}


def build_gaussian_loader(n, d, decay=0.5):
    """Gaussian columns whose spread falls as a power of their position."""
    return lambda: (
        np.random.default_rng(0).normal(size=(n, d)) / np.arange(1, d + 1) ** decay,
        None,
    )


def build_fashion_loader(n):
    return lambda: (data.load_f784(n)[0].astype(np.float64), data.load_f784(n)[1])


def load_with_indicators():
    X, y = build_fashion_loader(20_000)()
    return X, np.eye(10)[y]


def generate_two_views():
    X = data.load_f50(20_000)[0].astype(np.float64) @ np.random.default_rng(0).normal(size=(50, 40))
    return np.ascontiguousarray(X[:, :20]), X[:, 20:]


def build_public_loader(name):
    return lambda: data.load_public(name)


def build_pca_case(name, load, k, target=1):
    peers = wrap_sklearn("decomposition.PCA", k)
    return Case(f"pca/{name}", load, wrap_drkit("pca", k), peers, compute_variance, target)


def build_transform_case(name, load, k):
    def wrap_transform(fit):
        models = []  # The warm-up call fits.

        def run_model(X, y):
            if not models:
                models.append(fit(X, y)[1])
            return models[0].transform(X)

        return run_model

    peers = {
        peer: wrap_transform(fit) for peer, fit in wrap_sklearn("decomposition.PCA", k).items()
    }
    return Case(
        f"pca/transform-{name}", load, wrap_transform(wrap_drkit("pca", k)), peers, target=1
    )


CASES = [
    build_pca_case("F784", data.load_f784, 50),
    build_pca_case("bladder", build_public_loader("bladder"), 10, target=5),
    build_pca_case("150x4", build_gaussian_loader(150, 4), 2),
    build_pca_case("200x50", build_gaussian_loader(200, 50), 2),
    build_pca_case("5000x5000", build_gaussian_loader(5000, 5000), 2),
    build_pca_case("5000x5000-noise", build_gaussian_loader(5000, 5000, decay=0), 2, target=None),
    build_pca_case("tdt2", build_public_loader("tdt2"), 50),
    build_transform_case("F784", data.load_f784, 50),
    build_transform_case("200x50", build_gaussian_loader(200, 50), 2),
    Case(
        "factor_analysis/F784-10k",
        build_fashion_loader(10_000),
        wrap_drkit("factor_analysis", 10),
        wrap_sklearn("decomposition.FactorAnalysis", 10),
        get_log_likelihood,
        target=4,
    ),
    Case(
        "ica/F784-10k",
        build_fashion_loader(10_000),
        wrap_drkit("ica", 10),
        wrap_sklearn("decomposition.FastICA", 10, whiten_solver="eigh"),
        compute_reconstruction_error,
        target=2,
    ),
    Case(
        "nmf/F784-10k",
        build_fashion_loader(10_000),
        wrap_drkit("nmf", 10),
        wrap_sklearn("decomposition.NMF", 10, max_iter=1000),
        compute_reconstruction_error,
        target=2,
    ),
    Case(
        "nmf/1500x400-to-100",
        generate_nonnegative_clusters,
        wrap_drkit("nmf", 100),
        wrap_sklearn("decomposition.NMF", 100),
        compute_reconstruction_error,
        target=2,
    ),
    Case(
        "sparse_pca/F784-1k",
        build_fashion_loader(1000),
        wrap_drkit("sparse_pca", 5, alpha=1),
        wrap_sklearn("decomposition.SparsePCA", 5, alpha=1, method="cd"),
        get_objective,
        target=0.9,
        warm_up=lambda X, y: (X[:50, 400:420], None),
        long=True,
    ),
    Case(
        "truncated_svd/tdt2",
        build_public_loader("tdt2"),
        wrap_drkit("truncated_svd", 100),
        wrap_sklearn("decomposition.TruncatedSVD", 100),
        compute_variance,
        target=0.9,
    ),
    Case(
        "random_projection/F784",
        data.load_f784,
        wrap_drkit("random_projection", 100),
        wrap_sklearn("random_projection.GaussianRandomProjection", 100),
        target=0.9,
    ),
    Case(
        "canonical_correlation/F50-20k",
        generate_two_views,
        wrap_drkit("canonical_correlation", 5, supervised=True),
        wrap_sklearn("cross_decomposition.CCA", 5, supervised=True),
        target=0.9,
    ),
    Case(
        "pls/F784-20k",
        load_with_indicators,
        wrap_drkit("pls", 10, supervised=True, scale_y=False),
        wrap_sklearn("cross_decomposition.PLSRegression", 10, supervised=True, scale=False),
        compute_variance,
        target=0.9,
    ),
]
