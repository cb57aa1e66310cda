"""The latent models. No maintained library has them, so the peer is scikit-learn's t-SNE."""

import numpy as np

import drkit
from tests.benchmarks.case import Case
from tests.benchmarks.data import load_f50

METHODS = ("llc", "manifold_charting", "cfa", "gplvm", "autoencoder")


def wrap_drkit(method):
    return lambda X, y: drkit.reduce(X, method)[0]


def sklearn_tsne(X, y):
    from sklearn.manifold import TSNE

    return TSNE(random_state=0, n_jobs=-1).fit_transform(X)


def compute_knn_accuracy(X, y, scores):
    from sklearn.neighbors import KNeighborsClassifier

    model = KNeighborsClassifier(10).fit(scores[::2], y[::2])
    return {"accuracy": model.score(scores[1::2], y[1::2])}


def generate_wide():
    """A noisy plane in 20,000 columns, labeled by its quadrants."""
    rng = np.random.default_rng(0)
    plane = rng.uniform(-1, 1, (120, 2))
    X = plane @ rng.normal(size=(2, 20_000)) + rng.normal(size=(120, 20_000))
    return X, (plane > 0) @ [1, 2]


def fit_on_5k(method):
    """The model, as the data of a case that times ``transform`` alone."""
    X, y = load_f50(10_000)
    return X[5000:], (drkit.reduce(X[:5000], method)[1], y[5000:])


def build_cases(method):
    run = wrap_drkit(method)
    # The peer is the same for all five, so it runs beside the slowest alone.
    peers = {"scikit-learn t-SNE": sklearn_tsne} if method == "cfa" else {}
    yield Case(
        f"{method}/F50-5k",
        lambda: load_f50(5000),
        run,
        peers,
        compute_knn_accuracy,
        1 if peers else None,
    )
    yield Case(f"{method}/F50-200", lambda: load_f50(200), run, {}, compute_knn_accuracy)
    yield Case(
        f"{method}/F50-50k", lambda: load_f50(50_000), run, {}, compute_knn_accuracy, long=True
    )
    yield Case(f"{method}/wide", generate_wide, run, {}, compute_knn_accuracy)
    yield Case(
        f"{method}/transform-F50-5k",
        lambda: fit_on_5k(method),
        lambda X, fitted: fitted[0].transform(X),
        quality=lambda X, fitted, scores: compute_knn_accuracy(X, fitted[1], scores),
        warm_up=lambda X, fitted: (X[:200], fitted),
    )


CASES = [case for method in METHODS for case in build_cases(method)]
