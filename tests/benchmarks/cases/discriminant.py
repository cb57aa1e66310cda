"""The discriminants beside scikit-learn."""

import numpy as np

import drkit
from tests.benchmarks import data
from tests.benchmarks.case import Case

FASHION_TRAINING_ROWS = 60_000


def wrap_drkit(method, **params):
    return lambda X, y: drkit.reduce(X, method, y=y, **params)[1]


def wrap_lda(solver):
    def run_peer(X, y):
        from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

        model = LinearDiscriminantAnalysis(solver=solver)
        model.fit_transform(X, y)
        return model

    return run_peer


def wrap_ridge(**params):
    def run_peer(X, y):
        from sklearn.linear_model import RidgeClassifier

        return RidgeClassifier(**params).fit(X, y)

    return run_peer


def run_ridge_cv(X, y):
    from sklearn.linear_model import RidgeClassifierCV

    return RidgeClassifierCV(np.logspace(-3, 5, 17)).fit(X, y)


def run_nystrom_ridge(X, y):
    from sklearn.kernel_approximation import Nystroem
    from sklearn.linear_model import RidgeClassifier
    from sklearn.pipeline import make_pipeline

    features = Nystroem(gamma=1 / (X.shape[1] * X.var()), n_components=2000, random_state=0)
    return make_pipeline(features, RidgeClassifier(0.01)).fit(X, y)


def get_directions(model):
    """Features x (classes - 1)."""
    if isinstance(model, drkit.Info):
        return model.components.T
    if hasattr(model, "scalings_"):
        return model.scalings_[:, : len(model.classes_) - 1]
    return np.atleast_2d(model.coef_)[: len(model.classes_) - 1].T


def build_angle_measure(reference):
    """The largest angle between a model's subspace and that of a float64 reference fit."""

    def quality(X, y, model):
        from scipy.linalg import subspace_angles

        exact = reference(model)(X.astype(np.float64), y)
        return {
            "subspace angle (degrees)": np.degrees(
                subspace_angles(*map(get_directions, (model, exact))).max()
            )
        }

    return quality


def wrap_exact_ridge(model):
    is_drkit = isinstance(model, drkit.Info)
    alpha = model.params["alpha"] if is_drkit else getattr(model, "alpha_", None) or model.alpha
    return wrap_ridge(alpha=alpha, solver="cholesky")


def build_accuracy_measure(refit):
    def quality(X, y, model):
        folds = [np.arange(len(y)) % 5 == fold for fold in range(5)]
        fit = refit[isinstance(model, drkit.Info)]
        hits = sum((fit(X[~out], y[~out]).predict(X[out]) == y[out]).sum() for out in folds)
        return {"accuracy": hits / len(y)}

    return quality


def score_fashion_test(X, y, model):
    X, y = (array[FASHION_TRAINING_ROWS:] for array in data.load_f784())
    accuracy = {"test accuracy": np.mean(model.predict(X) == y)}
    if isinstance(model, drkit.Info):
        accuracy["by centroid"] = np.mean(model.predict(X, rule="centroid") == y)
    return accuracy


def load_normalized_tdt2():
    X, y = data.load_public("tdt2")
    X.data /= np.repeat(np.sqrt(np.add.reduceat(X.data**2, X.indptr[:-1])), np.diff(X.indptr))
    return X, y


def build_blob_loader(n, d, n_classes=3):
    def load():
        rng, y = np.random.default_rng(0), np.arange(n) % n_classes
        return rng.normal(size=(n, d)) + rng.normal(size=(n_classes, d))[y], y

    return load


def load_bladder():
    return data.load_public("bladder")


def load_fashion_training():
    return data.load_f784(FASHION_TRAINING_ROWS)


RIDGE_ANGLE = build_angle_measure(wrap_exact_ridge)
SMALL = {
    "150x4": build_blob_loader(150, 4),
    "200x50": build_blob_loader(200, 50),
    "200x2000": build_blob_loader(200, 2000),
}

CASES = [
    Case(
        "srda/F784",
        data.load_f784,
        wrap_drkit("srda"),
        {"one alpha": wrap_ridge()},
        RIDGE_ANGLE,
        target=1,
    ),
    Case(
        "srda/F784-cv",
        data.load_f784,
        wrap_drkit("srda"),
        {"RidgeClassifierCV": run_ridge_cv},
        RIDGE_ANGLE,
        target=20,
        long=True,
    ),
    Case(
        "srda/tdt2",
        load_normalized_tdt2,
        wrap_drkit("srda", alpha=1),
        {"lsqr": wrap_ridge(solver="lsqr")},
        build_angle_measure(lambda _: wrap_ridge(solver="lsqr", tol=1e-7)),
        target=4,
    ),
    Case("srda/tdt2-alpha-chosen", load_normalized_tdt2, wrap_drkit("srda")),
    Case(
        "srda/bladder",
        load_bladder,
        wrap_drkit("srda"),
        {"RidgeClassifierCV": run_ridge_cv},
        RIDGE_ANGLE,
        1,
    ),
    *(
        Case(
            f"srda/{name}",
            load,
            wrap_drkit("srda"),
            {"RidgeClassifierCV": run_ridge_cv},
            RIDGE_ANGLE,
            1,
        )
        for name, load in SMALL.items()
    ),
    Case(
        "srda/700000x50",
        build_blob_loader(700_000, 50, 10),
        wrap_drkit("srda"),
        {"one alpha": wrap_ridge()},
        target=1,
    ),
    Case(
        "lda/F784",
        data.load_f784,
        wrap_drkit("lda"),
        {"eigen": wrap_lda("eigen")},
        build_angle_measure(lambda _: wrap_lda("svd")),
        target=6,
        warm_up=lambda X, y: (X[:5000, 300:500], y[:5000]),
    ),
    Case(
        "lda/bladder",
        load_bladder,
        wrap_drkit("lda"),
        {"svd": wrap_lda("svd")},
        build_accuracy_measure({True: wrap_drkit("lda"), False: wrap_lda("svd")}),
        target=8,
    ),
    *(
        Case(f"lda/{name}", load, wrap_drkit("lda"), {"svd": wrap_lda("svd")}, target=1)
        for name, load in SMALL.items()
    ),
    Case(
        "kernel_srda/F784-60k",
        load_fashion_training,
        wrap_drkit("kernel_srda"),
        {"Nystroem and ridge, untuned": run_nystrom_ridge},
        score_fashion_test,
        warm_up=lambda X, y: (X[:200], y[:200]),
        long=True,
    ),
    Case(
        "kernel_srda/F784",
        data.load_f784,
        wrap_drkit("kernel_srda"),
        warm_up=lambda X, y: (X[:200], y[:200]),
        long=True,
    ),
    Case("kernel_srda/200x50", SMALL["200x50"], wrap_drkit("kernel_srda")),
    Case("sparse_srda/bladder", load_bladder, wrap_drkit("sparse_srda")),
]
