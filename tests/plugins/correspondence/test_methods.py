import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import pdist

import drkit
from drkit_plugins.correspondence import weighted_svd

FRUIT = pd.DataFrame(
    {
        "color": np.take(["red", "blue", "green"], [0, 0, 1, 2, 1, 2, 0, 1, 2, 0, 1, 0]),
        "shape": np.take(["round", "flat", "long"], [0, 1, 1, 0, 0, 2, 2, 1, 0, 0, 2, 1]),
        "ripe": list("yynnynynnnyy"),
        "mass": [3.1, 2.4, 5.0, 4.2, 3.3, 6.1, 2.2, 4.8, 3.9, 3.0, 5.5, 1.9],
        "price": [10, 14, 7, 9, 12, 5, 15, 9, 6, 11, 8, 13],
    }
)
# Smoking habits by staff group, from Greenacre 1984.
SMOKE = np.array([[4, 2, 3, 2], [4, 3, 7, 4], [25, 10, 12, 4], [18, 24, 33, 13], [10, 6, 7, 2]])
TABLES = {"ca": SMOKE, "mca": FRUIT.iloc[:, :3], "famd": FRUIT}
# From FactoMineR 2.7, for the first row and the named column, up to the sign of each axis.
EXPECTED = {
    "ca": {
        "column": "column 0",
        "inertia": [0.0747591, 0.0100172],
        "explained_variance_ratio": [0.877559, 0.117587],
        "scores": [-0.0657684, 0.193737],
        "row_contributions": [0.00329766, 0.213558],
        "row_squared_cosines": [0.092232, 0.800336],
        "column_coordinates": [-0.393308, 0.0304921],
        "column_contributions": [0.653996, 0.029336],
        "column_squared_cosines": [0.99402, 0.00597451],
    },
    "mca": {
        "column": "color=green",
        "inertia": [0.586229, 0.405894],
        "explained_variance_ratio": [0.351738, 0.243536],
        "scores": [-0.40826, -0.806713],
        "row_contributions": [0.0236933, 0.133612],
        "row_squared_cosines": [0.131587, 0.513778],
        "column_coordinates": [1.532, -0.326502],
        "column_contributions": [0.333634, 0.0218866],
        "column_squared_cosines": [0.782345, 0.0355346],
        "squared_correlations": [0.817615, 0.606396],
    },
    "famd": {
        "column": "color=green",
        "inertia": [3.20713, 1.45344],
        "explained_variance_ratio": [0.458162, 0.207634],
        "scores": [-1.22216, -0.937265],
        "row_contributions": [0.0388113, 0.0503672],
        "row_squared_cosines": [0.366382, 0.215478],
        "column_coordinates": [2.11716, -1.18368],
        "column_contributions": [0.108946, 0.165812],
        "column_squared_cosines": [0.724427, 0.226441],
        "squared_correlations": [0.819171, 0.678999],
    },
}


@pytest.mark.parametrize("max_columns", [0, 300])
@pytest.mark.parametrize("method", TABLES)
def test_results_equal_factominer(monkeypatch, method, max_columns):
    monkeypatch.setattr(weighted_svd, "_MAX_COVARIANCE_COLUMNS", max_columns)
    scores, info = drkit.reduce(TABLES[method], method)
    expected = dict(EXPECTED[method])
    column = info.diagnostics["column_names"].index(expected.pop("column"))
    signs = np.sign(scores[0] * expected["scores"])
    for name, values in expected.items():
        actual = scores if name == "scores" else info.diagnostics[name]
        if actual.ndim == 2:
            actual = actual[column if name.startswith("column") else 0]
        is_signed = name in ("scores", "column_coordinates")
        np.testing.assert_allclose(actual * (signs if is_signed else 1), values, 2e-5, err_msg=name)


def test_famd_numeric_column_has_its_correlations():
    scores, info = drkit.reduce(FRUIT, "famd")
    column = info.diagnostics["column_names"].index("mass")
    correlations = np.corrcoef(FRUIT["mass"], scores.T)[0, 1:]
    np.testing.assert_allclose(info.diagnostics["column_coordinates"][column], correlations)
    np.testing.assert_allclose(info.diagnostics["column_squared_cosines"][column], correlations**2)


@pytest.mark.parametrize("shape", [(30, 6), (6, 30)])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_ca_preserves_chi_squared_distances(shape, convert):
    counts = np.random.default_rng(0).poisson(3, shape)
    scores, info = drkit.reduce(convert(counts), "ca", 5)
    profiles = counts / counts.sum(axis=1, keepdims=True)
    expected = pdist(profiles / np.sqrt(counts.sum(axis=0) / counts.sum()))
    np.testing.assert_allclose(pdist(scores), expected)
    statistic = stats.chi2_contingency(counts).statistic
    assert info.diagnostics["total_inertia"] == pytest.approx(statistic / counts.sum())
    np.testing.assert_allclose(info.transform(convert(7 * counts)), scores, atol=1e-12)


@pytest.mark.parametrize("column_count", [4, 9])
def test_ca_puts_empty_row_at_origin_and_ignores_empty_column(column_count):
    counts = np.tile(SMOKE, 3)[:, :column_count]
    with pytest.warns(drkit.DrkitWarning, match="1 row of zeros, first at index 5"):
        scores, info = drkit.reduce(np.pad(counts, (0, 1)), "ca")
    np.testing.assert_allclose(
        scores, np.pad(drkit.reduce(counts, "ca")[0], ((0, 1), (0, 0))), atol=1e-12
    )
    np.testing.assert_allclose(info.diagnostics["column_coordinates"][-1], 0)


def test_mca_equals_ca_of_indicator_matrix():
    expected = drkit.reduce(pd.get_dummies(TABLES["mca"], dtype=float), "ca", 4)[0]
    np.testing.assert_allclose(pdist(drkit.reduce(TABLES["mca"], "mca", 4)[0]), pdist(expected))


@pytest.mark.parametrize("method", ["mca", "famd"])
def test_all_axes_reconstruct_the_table_and_polars_equals_pandas(method):
    table = TABLES[method] if method == "mca" else FRUIT.astype({"price": float})
    scores, info = drkit.reduce(table, method, 1 - 1e-9)
    pd.testing.assert_frame_equal(
        info.inverse_transform(scores), table, check_dtype=False, check_categorical=False
    )
    np.testing.assert_allclose(info.transform(pl.from_pandas(table)), scores, atol=1e-12)


def test_unseen_level_is_the_mean_over_the_training_levels():
    _, info = drkit.reduce(FRUIT, "famd")
    candidates = FRUIT.iloc[[0] * len(FRUIT)].assign(color=FRUIT["color"].to_numpy())
    with pytest.warns(drkit.DrkitWarning, match="'pink'"):
        actual = info.transform(FRUIT[:1].assign(color="pink"))
    np.testing.assert_allclose(actual[0], info.transform(candidates).mean(axis=0))
