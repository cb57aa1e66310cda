import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist, pdist, squareform
from sklearn.datasets import load_digits
from sklearn.isotonic import IsotonicRegression
from sklearn.manifold import smacof

import drkit

X = np.random.default_rng(0).normal(size=(900, 12)) * 0.85 ** np.arange(12)
DIGITS = load_digits().data[:100]
METHODS = ["metric_mds", "nonmetric_mds", "sammon", "spe"]


def compute_stress(method, rows, scores):
    targets, distances = pdist(rows), pdist(scores)
    if method == "sammon":
        return ((distances - targets) ** 2 / targets).sum() / targets.sum()
    if method == "nonmetric_mds":
        disparities = IsotonicRegression().fit_transform(targets, distances)
        return np.linalg.norm(distances - disparities) / np.linalg.norm(distances)
    return np.linalg.norm(distances - targets) / np.linalg.norm(targets)


@pytest.mark.parametrize("method", METHODS)
def test_method_reports_and_minimizes_its_own_stress(method):
    scores, info = drkit.reduce(X[:120], method)
    assert info.stress == pytest.approx(compute_stress(method, X[:120], scores), rel=2e-3)
    for other in {"mds", *METHODS} - {method}:
        assert info.stress < 1.01 * compute_stress(method, X[:120], drkit.reduce(X[:120], other)[0])


@pytest.mark.parametrize("method", ["metric_mds", "nonmetric_mds"])
@pytest.mark.parametrize("k", [2, 5])
def test_stress_is_no_higher_than_scikit_learn(method, k):
    initial = drkit.reduce(DIGITS, "mds", k)[0]
    params = {"metric": method == "metric_mds", "init": initial, "n_init": 1, "n_components": k}
    expected = smacof(cdist(DIGITS, DIGITS), **params)[0]
    scores, info = drkit.reduce(DIGITS, method, k)
    assert info.converged
    assert compute_stress(method, DIGITS, scores) < 1.005 * compute_stress(method, DIGITS, expected)


def test_sammon_reaches_local_minimum():
    rows = X[:25]
    scores, info = drkit.reduce(rows, "sammon")
    reference = minimize(lambda x: compute_stress("sammon", rows, x.reshape(25, 2)), scores.ravel())
    assert reference.fun == pytest.approx(info.stress, rel=1e-3)


@pytest.mark.parametrize("method", METHODS)
def test_plane_is_recovered_for_training_and_new_rows(method):
    rows = X[:150, :2] @ np.linalg.qr(X[:5, :2])[0].T
    scores, info = drkit.reduce(rows[:100], method)
    all_scores = np.vstack([scores, info.transform(rows[100:])])
    assert compute_stress("metric_mds", rows, all_scores) < 0.01


def test_nonmetric_mds_is_invariant_to_monotonic_distortion():
    plane = np.random.default_rng(0).random((80, 2))
    distorted = squareform(np.expm1(4 * pdist(plane)))
    ordinal, metric = (
        procrustes(plane, drkit.reduce(distorted, method, metric="precomputed")[0])[2]
        for method in ("nonmetric_mds", "metric_mds")
    )
    assert ordinal < 1e-3 < 0.02 < metric


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("k", [2, 5, 10])
def test_approximate_solver_increases_stress_little(method, k):
    rows = X[:601]
    (exact, exact_info), (sampled, sampled_info) = (
        drkit.reduce(rows, method, k, n_landmarks=m) for m in (301, 300)
    )
    assert (exact_info.params["solver"], sampled_info.params["solver"]) == ("exact", "approximate")
    assert compute_stress(method, rows, sampled) < 1.08 * compute_stress(method, rows, exact)


def test_metric_mds_warns_at_max_iter():
    with pytest.warns(drkit.DrkitWarning, match="before it converged"):
        assert drkit.reduce(DIGITS, "metric_mds", max_iter=3)[1].n_iter == 3


@pytest.mark.parametrize("n_distant", [1, 50])
def test_nonmetric_mds_does_not_collapse_groups(n_distant):
    rows = np.random.default_rng(0).normal(size=(150, 5))
    rows[:n_distant] += 30
    scores, info = drkit.reduce(rows, "nonmetric_mds")
    assert [note.code for note in info.notes] == ["collapsed_groups"]
    assert pdist(scores[n_distant:]).mean() > 0.6 * pdist(rows[n_distant:]).mean()
    np.testing.assert_allclose(info.transform(rows + 1e-3), scores, atol=0.3)
