import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import drkit
from drkit_plugins.latent import drkit_methods

pytestmark = pytest.mark.parametrize("method", [method.name for method in drkit_methods()])


def test_digits_embedding_separates_classes_without_collapsing(method):
    X, y = load_digits(return_X_y=True)
    scores, info = drkit.reduce(X, method)
    interdecile_range = np.subtract(*np.quantile(scores, [0.9, 0.1], axis=0))
    assert info.converged
    assert (interdecile_range > 0.1 * np.ptp(scores, axis=0)).all()
    assert cross_val_score(KNeighborsClassifier(10), scores, y).mean() > 0.45


def test_wide_data_allocates_no_covariance_matrix(method):
    rng = np.random.default_rng(0)
    coordinates = rng.uniform(-1, 1, (120, 2))
    X = coordinates @ rng.normal(size=(2, 20_000)) + rng.normal(size=(120, 20_000))
    drkit.reduce(X[:, :100], method)  # Imports and compilation must not be counted.
    tracemalloc.start()
    try:
        scores, _ = drkit.reduce(X, method)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 8 * X.nbytes
    assert trustworthiness(coordinates, scores) > 0.9


def test_single_column_is_recovered(method):
    X = np.random.default_rng(0).uniform(size=(150, 1))
    scores, _ = drkit.reduce(X, method)
    assert abs(np.corrcoef(scores.T, X.T)[0, 1]) > 0.95


def test_n_components_above_n_principal_is_rejected(method):
    with pytest.raises(drkit.InputError, match="n_principal allows at most 2"):
        drkit.reduce(drkit.datasets.helix(50).X, method, 3, n_principal=2)


def test_extreme_outlier_does_not_distort_other_rows(method):
    X = drkit.datasets.twin_peaks(300).X
    expected = trustworthiness(X, drkit.reduce(X, method)[0])
    X[0] += 1e6
    scores, info = drkit.reduce(X, method)
    assert trustworthiness(X[1:], scores[1:]) > expected - 0.05
    assert "outliers_drawn_in" in [note.code for note in info.notes]
    np.testing.assert_allclose(info.transform(X), scores, atol=1e-6)
