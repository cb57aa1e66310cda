from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA

import drkit
from drkit.core.model.outlier_limits import estimate_limit

MODELS = Path(__file__).parents[1] / "models"


def generate_rows(row_count, feature_count, seed=0):
    """Generate three factors plus noise, and two classes that differ along the factors."""
    rng, y = np.random.default_rng(seed), np.arange(row_count) % 2
    factors = rng.normal(size=(row_count, 3)) + y[:, None]
    noise = rng.normal(size=(row_count, feature_count))
    return factors @ rng.normal(size=(3, feature_count)) + noise, y


@pytest.mark.parametrize("row_count", [100, 2500])
@pytest.mark.parametrize("params", [{}, {"whiten": True}, {"rotation": "promax"}])
def test_pca_statistics_match_sklearn(row_count, params):
    X = generate_rows(row_count + 20, 8)[0]
    training, new = X[20:], X[:20]
    frame = drkit.reduce(training, "pca", 3, **params)[1].score_outliers(new, contributions=True)
    pca = PCA(3).fit(training)
    scores = pca.transform(new)
    np.testing.assert_allclose(frame.t2, (scores**2 / pca.explained_variance_).sum(axis=1))
    squared_residuals = np.square(new - pca.inverse_transform(scores))
    np.testing.assert_allclose(frame.q, squared_residuals.sum(axis=1))
    np.testing.assert_allclose(frame.filter(like="q: "), squared_residuals, atol=1e-9)
    gradients = (scores / pca.explained_variance_) @ pca.components_
    np.testing.assert_allclose(frame.filter(like="t2: "), gradients * (new - pca.mean_), atol=1e-9)


def test_t2_limit_of_light_tails_is_f_limit():
    X = np.random.default_rng(0).uniform(size=(500, 3))
    frame = drkit.reduce(X, "pca", 3)[1].score_outliers(X, false_alarm_rate=0.05)
    expected = 3 * 499 * 501 / (500 * 497) * stats.f.ppf(0.95, 3, 497)
    assert frame.t2_limit[0] == pytest.approx(expected)
    assert not frame.q.any()


@pytest.mark.parametrize(
    ("method", "n_components", "shape"),
    [
        ("pca", 3, (400, 12)),
        ("pca", 3, (50, 400)),
        ("pca", 25, (100, 100)),
        ("truncated_svd", 3, (6000, 12)),
        ("srda", 1, (60, 300)),
        ("kernel_pca", 2, (80, 100)),
        ("manifold_charting", 2, (120, 30)),
    ],
)
def test_false_alarm_rate_holds_on_fresh_rows(method, n_components, shape):
    n, rates = shape[0], []
    for seed in range(8):
        X, y = generate_rows(n + 250, shape[1], seed)
        info = drkit.reduce(X[:n], method, n_components, y=y[:n])[1]
        rates.append(info.score_outliers(X[n:], false_alarm_rate=0.05).is_outlier.mean())
    assert 0.01 < np.mean(rates) < 0.08


def test_held_out_q_matches_refits_without_each_row():
    X = generate_rows(30, 300)[0]
    expected = []
    for row in range(30):
        pca = PCA(3, svd_solver="full").fit(np.delete(X, row, axis=0))
        expected.append(np.square(X[row] - pca.inverse_transform(pca.transform(X[[row]]))).sum())
    statistics = drkit.reduce(X, "pca", 3)[1].outlier_statistics.resolve_statistics()
    actual = statistics.estimate_held_out_q(300)
    np.testing.assert_allclose(actual, np.sort(expected), 0.01)


@pytest.mark.parametrize("size", [10, 60, 2000])
def test_limit_of_exponential_values_has_requested_rate(size):
    samples = np.sort(np.random.default_rng(0).exponential(size=(600, size)))
    rate = np.mean([np.exp(-estimate_limit(values, 0.02)) for values in samples])
    assert rate == pytest.approx(0.02, rel=0.2)


def test_outlier_among_training_rows_does_not_mask_others():
    values = np.sort(np.random.default_rng(0).exponential(size=100))
    values[-1] = 1e9
    assert estimate_limit(values, 0.01) < 12


@pytest.mark.parametrize("method", ["pca", "lda", "nmf", "ppca", "isomap", "manifold_charting"])
def test_faulty_feature_is_flagged_and_named_after_loading(method, tmp_path):
    X, y = generate_rows(160, 12)
    table = pd.DataFrame(X + 20, np.arange(160) + 1000, [f"x{j}" for j in range(12)])
    drkit.reduce(table[:150], method, y=y[:150], standardize=True)[1].save(tmp_path / "model")
    new = table[150:].iloc[:, ::-1].copy()
    new.loc[1153, "x4"] += 60
    frame = drkit.load(tmp_path / "model").score_outliers(new, contributions=True)
    assert frame.is_outlier[1153]
    assert frame.is_outlier.sum() <= 2
    statistics = [name for name in ("t2", "q", "distance") if name in frame]
    for name in statistics:
        np.testing.assert_allclose(frame.filter(like=f"{name}: ").sum(axis=1), frame[name])
    assert frame.filter(like=f"{statistics[-1]}: ").loc[1153].idxmax().endswith("x4")


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "precomputed"])
def test_distance_is_mean_over_five_nearest_training_rows(metric):
    X = generate_rows(70, 5)[0]
    name = {"manhattan": "cityblock", "precomputed": "euclidean"}.get(metric, metric)
    distances = cdist(X, X[:60], name)
    rows = distances if metric == "precomputed" else X
    frame = drkit.reduce(rows[:60], "isomap", metric=metric)[1].score_outliers(rows[60:])
    np.testing.assert_allclose(frame.distance, np.sort(distances[60:])[:, :5].mean(axis=1), 1e-5)


@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_array,
        lambda X: (X + 1e4).astype(np.float32),
        lambda X: X * 1e-6,
        lambda X: X + 1e8,
    ],
)
def test_ratios_to_limits_do_not_depend_on_format_or_units(convert):
    X = generate_rows(120, 10)[0]
    actual, expected = (
        drkit.reduce(rows[:100], "pca", 3)[1].score_outliers(rows[100:]) for rows in (convert(X), X)
    )
    np.testing.assert_allclose(actual.q / actual.q_limit, expected.q / expected.q_limit, 0.01)
    np.testing.assert_allclose(actual.t2, expected.t2, 0.01)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_round_off_in_collinear_columns_is_not_flagged(dtype):
    rng = np.random.default_rng(0)
    X = (rng.uniform(size=(400, 2)) @ rng.normal(size=(2, 6))).astype(dtype)
    X[-1, 0] += 0.01
    frame = drkit.reduce(X[:200], "pca", 2)[1].score_outliers(X[200:])
    assert list(frame.index[frame.is_outlier]) == [199]


def test_q_is_accurate_for_nearly_parallel_axes():
    X = np.random.default_rng(0).normal(size=(200, 6)) * [1e5, 1, 1, 1e-4, 1, 1]
    info = drkit.reduce(X, "lda", y=np.arange(200) % 3)[1]
    basis = np.linalg.qr(info.inverse.weights.T, mode="complete")[0][:, 2:]
    expected = np.square((X - info.inverse.offset) @ basis).sum(axis=1)
    np.testing.assert_allclose(info.score_outliers(X).q, expected, 1e-3)


def test_duplicate_training_rows_do_not_lower_distance_limit():
    X = generate_rows(60, 5)[0]
    actual, expected = (
        drkit.reduce(rows, "kernel_pca")[1].score_outliers(X).distance_limit[0]
        for rows in (np.tile(X, (3, 1)), X)
    )
    assert actual == pytest.approx(expected)


def test_missing_values_that_method_models_contribute_nothing_large():
    X = generate_rows(400, 10)[0]
    X[np.random.default_rng(1).random(X.shape) < 0.1] = np.nan
    frame = drkit.reduce(X[:200], "ppca", 3)[1].score_outliers(X[200:])
    assert np.isfinite(frame.q).all()
    assert frame.is_outlier.mean() < 0.04


def test_dask_input_gives_same_frame():
    X = generate_rows(100, 6)[0]
    info = drkit.reduce(X, "pca")[1]
    actual = info.score_outliers(da.from_array(X, (30, 6)), contributions=True)
    pd.testing.assert_frame_equal(actual, info.score_outliers(X, contributions=True))


def test_format_1_model_scores_outliers_only_if_it_holds_rows():
    info = drkit.load(MODELS / "isomap-format1.drkit")
    rows = info.inverse_transform(info.inverse.rows[:2]) + np.array([[0], [1e3]])
    assert list(info.score_outliers(rows).is_outlier) == [False, True]
    info = drkit.load(MODELS / "pca-format1.drkit")
    with pytest.raises(drkit.InputError, match="Refit"):
        info.score_outliers(np.ones((1, info.n_features)))


def test_invalid_requests_are_rejected():
    X = generate_rows(30, 4)[0]
    for rate in (0, 1, np.nan, "0.01"):
        with pytest.raises(drkit.InputError, match="false_alarm_rate"):
            drkit.reduce(X)[1].score_outliers(X, false_alarm_rate=rate)
    with pytest.raises(drkit.InputError, match="precomputed kernel"):
        drkit.reduce(X @ X.T, "kernel_pca", kernel="precomputed")[1].score_outliers(X @ X.T)
    info = drkit.reduce(cdist(X, X), "mds", metric="precomputed")[1]
    with pytest.raises(drkit.InputError, match="no features"):
        info.score_outliers(cdist(X, X), contributions=True)


def test_result_of_anndata_has_its_row_names():
    anndata = pytest.importorskip("anndata")
    adata = anndata.AnnData(np.random.default_rng(0).normal(size=(30, 4)))
    adata.obs_names = [f"cell{index}" for index in range(30)]
    assert drkit.reduce(adata)[1].score_outliers(adata).index.equals(adata.obs_names)
