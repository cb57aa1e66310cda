import numpy as np
from scipy import linalg
from sklearn.linear_model import Ridge

import drkit
from drkit.numerics import compute_affinities


def make_stripes(n):
    """Generate two long parallel stripes, which one label each cannot separate without a graph."""
    rng, y = np.random.default_rng(0), np.arange(n) % 2
    return np.column_stack([rng.uniform(0, 8, n), 2 * y + rng.normal(0, 0.15, n)]), y


def test_unlabeled_fit_regresses_laplacian_eigenvectors():
    X = np.random.default_rng(0).uniform(size=(150, 4)) * [3, 2, 0.5, 0.5]
    scores, info = drkit.reduce(X, "spectral_regression", alpha=2)
    W = compute_affinities(info.graph, np.full(150, 12)).toarray()
    vectors = linalg.eigh(W, np.diag(W.sum(axis=1)))[1][:, -2:-4:-1]
    vectors /= np.sqrt(150) * vectors.std(axis=0)
    expected = Ridge(2).fit(X, vectors).predict(X) - vectors.mean(axis=0)
    np.testing.assert_allclose(np.abs(scores), np.abs(expected), atol=1e-5)


def test_fully_labeled_fit_extends_srda_axes(make_classes):
    X, y = make_classes(150, 12)
    scores, _ = drkit.reduce(X, "spectral_regression", 6, y=y, alpha=2)
    expected, _ = drkit.reduce(X, "srda", y=y, alpha=2, whiten=False)
    np.testing.assert_allclose(scores[:, :3], expected, atol=1e-9)
    assert np.linalg.matrix_rank(scores, 1e-4) == 6


def test_one_label_per_class_classifies_stripes():
    X, y = make_stripes(300)
    X[:2, 0] = 0, 8
    partial_labels = [0, 1] + [None] * 298
    _, info = drkit.reduce(X, "spectral_regression", y=partial_labels)
    assert (info.predict(X) == y).all()
    assert np.mean(np.linalg.norm(X[:, None] - X[:2], axis=2).argmin(axis=1) == y) < 0.7


def test_unlabeled_graph_component_adds_note():
    X, y = make_stripes(200)
    disconnected = np.vstack([X, X[:40] + 50])
    _, info = drkit.reduce(disconnected, "spectral_regression", y=[*y, *[None] * 40])
    assert "unreached_rows" in [note.code for note in info.notes]
