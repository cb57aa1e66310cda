import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis

import drkit

parametrize_methods = pytest.mark.parametrize("method", ["nca", "mcml", "lmnn"])


def make_blobs(n, n_noise, separation=4.0, noise=5.0):
    rng = np.random.default_rng(0)
    y = np.arange(n) % 3
    signal = separation * np.eye(3)[y, :2] + rng.normal(size=(n, 2))
    return np.hstack([signal, rng.normal(0, noise, (n, n_noise))]), y


def compute_test_accuracy(X, y, method, n_train=None):
    """Train on the first rows, and return the nearest-neighbor accuracy on the rest."""
    n = n_train or len(X) // 2
    if method is None:
        return KNeighborsClassifier(1).fit(X[:n], y[:n]).score(X[n:], y[n:])
    info = drkit.reduce(X[:n], method, y=y[:n])[1]
    return np.mean(info.predict(X[n:]) == y[n:])


def get_note_codes(info):
    return [note.code for note in info.notes]


def measure_peak_bytes(*args, **keywords):
    tracemalloc.start()
    try:
        drkit.reduce(*args, n_jobs=2, **keywords)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@parametrize_methods
def test_projection_ignores_noise_features(method):
    X, y = make_blobs(600, 30)
    assert compute_test_accuracy(X, y, None) < 0.6
    assert compute_test_accuracy(X, y, method) > 0.9


@pytest.mark.parametrize("method", ["nca", "lmnn"])
def test_projection_separates_concentric_rings(method):
    rng = np.random.default_rng(0)
    y, angles = np.arange(600) % 2, rng.uniform(0, 2 * np.pi, 600)
    rings = rng.normal(1 + y, 0.1)[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    X = np.hstack([rings, rng.normal(0, 3, (600, 10))])
    assert compute_test_accuracy(X, y, "lda") < 0.7
    assert compute_test_accuracy(X, y, method) > 0.95


@parametrize_methods
def test_projection_generalizes_from_wide_data(method):
    rng = np.random.default_rng(0)
    y = np.arange(600) % 3
    X = rng.normal(size=(600, 2000))
    X[:, :100] += 0.6 * rng.normal(size=(3, 100))[y]
    # Spherical Gaussian classes are the expected case of shrinkage LDA.
    actual, lda, unreduced = (
        compute_test_accuracy(X, y, m, n_train=60) for m in (method, "lda", None)
    )
    assert actual > max(lda - 0.06, unreduced + 0.1)


def test_nca_reaches_objective_of_scikit_learn():
    X, y = make_blobs(300, 4, separation=2, noise=1)

    def compute_expected_error(scores):
        probabilities = softmax(
            -cdist(scores, scores, "sqeuclidean") - 1e9 * np.eye(len(y)), axis=1
        )
        return np.mean(np.sum(probabilities, axis=1, where=y[:, None] != y))

    scores, info = drkit.reduce(X, "nca", y=y)
    assert info.params["alpha"] == 0
    assert info.cost == pytest.approx(compute_expected_error(scores), abs=2e-3)
    # Both end in one of many local optima.
    assert (
        info.cost
        < compute_expected_error(NeighborhoodComponentsAnalysis(2).fit_transform(X, y)) + 0.03
    )


@pytest.mark.parametrize("method", ["mcml", "lmnn"])
def test_full_rank_fit_solves_convex_program(method):
    import cvxpy as cp

    X, y = make_blobs(18, 1, separation=2, noise=1)
    X /= np.ptp(X, axis=0)
    metric, terms = cp.Variable((3, 3), PSD=True), []
    for i in range(len(X)):
        differences, is_same_class = np.delete(X, i, axis=0) - X[i], np.delete(y, i) == y[i]
        d = cp.sum(cp.multiply(differences @ metric, differences), axis=1)
        if method == "mcml":
            terms.append(
                cp.mean(d[is_same_class]) + cp.log_sum_exp(-d) - np.log(is_same_class.sum())
            )
        else:
            for j in np.argsort(np.where(is_same_class, np.sum(differences**2, axis=1), np.inf))[
                :3
            ]:
                terms.append((d[j] + cp.sum(cp.pos(1 + d[j] - d[~is_same_class]))) / 2)
    penalty = 0.5 * cp.trace(metric) * X.var(axis=0).sum()
    expected = cp.Problem(cp.Minimize((sum(terms) + penalty) / len(X))).solve(cp.CLARABEL)
    info = drkit.reduce(X, method, 3, y=y, alpha=0.5, tol=1e-7)[1]
    assert info.loss_history[-1] == pytest.approx(expected, rel=2e-3)


@parametrize_methods
def test_projection_is_linear_ordered_by_variance_and_unit_free(method):
    X, y = load_wine(return_X_y=True)
    scores, info = drkit.reduce(X, method, y=y)
    assert info.transform_kind == "exact"
    np.testing.assert_allclose((X - X.mean(axis=0)) @ info.components.T, scores, atol=1e-9)
    covariance = np.cov(scores.T)
    assert covariance[0, 0] > covariance[1, 1] > 1e6 * abs(covariance[0, 1])
    rescaled = drkit.reduce(X, method, y=y, standardize=True)[0]
    np.testing.assert_allclose(abs(rescaled), abs(scores), atol=0.1 * scores.std())


@parametrize_methods
def test_fit_allocates_no_square_array(method):
    X, y = make_blobs(3000, 3)
    drkit.reduce(X[:60], method, y=y[:60])
    assert measure_peak_bytes(X, method, y=y, tol=1) < len(X) ** 2
    X, y = make_blobs(30, 5000)
    assert measure_peak_bytes(X, method, y=y, tol=1) < X.shape[1] ** 2


@parametrize_methods
def test_scores_are_identical_for_any_thread_count(method):
    X, y = make_blobs(700, 3)
    serial, parallel = (drkit.reduce(X, method, y=y, n_jobs=n, tol=0.1)[0] for n in (1, 3))
    np.testing.assert_array_equal(serial, parallel)


def test_subsample_includes_rare_class():
    X, y = make_blobs(3000, 3, noise=1)
    y[-6:], X[-6:, 2] = 3, X[-6:, 2] + 10
    scores, info = drkit.reduce(X, "mcml", 3, y=y, max_samples=100)
    assert len(scores) == 3000
    assert "sampled" in get_note_codes(info)
    assert info.predict([[0, 0, 10, 0, 0]]) == [3]


def test_subsample_keeps_rows_of_small_classes_together():
    rng = np.random.default_rng(0)
    y = rng.permutation(np.arange(4000) // 2)
    X = rng.normal(size=(4000, 6))
    X[:, 0] = rng.normal(size=2000)[y] + 0.01 * X[:, 0]
    info = drkit.reduce(X, "mcml", 1, y=y, max_samples=40)[1]
    assert abs(info.components[0, 0]) > 10 * abs(info.components[0, 1:]).max()


@parametrize_methods
def test_outlier_is_excluded_from_training(method):
    X, y = make_blobs(300, 5)
    X[0] += 1e6
    assert compute_test_accuracy(X, y, method) > 0.9
    assert "outliers_not_learned" in get_note_codes(drkit.reduce(X, method, y=y)[1])


def test_distant_class_is_not_excluded_as_outliers():
    X, y = make_blobs(300, 5)
    y[:5], X[:5] = 3, X[:5] + 1e6
    assert "outliers_not_learned" not in get_note_codes(drkit.reduce(X, "nca", y=y)[1])


def test_degenerate_axes_get_note():
    X, y = make_blobs(300, 3)
    assert "flat_axes" not in get_note_codes(drkit.reduce(X, "mcml", y=y)[1])
    assert "flat_axes" in get_note_codes(drkit.reduce(X, "mcml", 5, y=y, alpha=30, tol=1e-7)[1])


def test_infeasible_input_raises_input_error():
    X, y = make_blobs(12, 2)
    with pytest.raises(drkit.InputError, match="two rows or more"):
        drkit.reduce(X, "nca", y=np.arange(12))
    with pytest.raises(drkit.InputError, match=r"n_neighbors=4.*at most 3"):
        drkit.reduce(X, "lmnn", y=y, n_neighbors=4)
    with pytest.raises(drkit.InputError, match="at most 4"):
        drkit.reduce(X, "mcml", 5, y=y)
    with pytest.raises(drkit.InputError, match="equal"):
        drkit.reduce(np.vstack([np.ones((4, 4)), X]), "nca", y=[0, 0, 1, 1] + [None] * 12)
