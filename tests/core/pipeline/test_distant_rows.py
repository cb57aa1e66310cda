import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import drkit

RARE_ROWS = np.arange(7, 6000, 1000)


def generate_rows():
    """Generate 6,000 rows, of which six form a distant cluster."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 5))
    X[RARE_ROWS] += 20
    return X


@pytest.mark.parametrize("source", ["array", "dask", "csv"])
def test_sample_includes_distant_cluster(source, tmp_path):
    X = rows = generate_rows()
    if source == "dask":
        rows = da.from_array(X, (700, 5))
    elif source == "csv":
        pd.DataFrame(X, columns=list("abcde")).to_csv(tmp_path / "rows.csv", index=False)
        rows = drkit.read_blocks(tmp_path / "rows.csv")
    scores, info = drkit.reduce(rows, "kernel_pca", 6, sample_rows=200)
    assert set(RARE_ROWS) <= set(info.sampled_rows)
    assert len(info.sampled_rows) == 200
    assert (np.diff(info.sampled_rows) > 0).all()
    assert "far from the rest" in str(info.notes[-1])
    scores = np.asarray(scores)
    assert cdist(scores[RARE_ROWS], np.delete(scores, RARE_ROWS, axis=0)).min() > 0.2


def test_distances_follow_preprocessing_and_keep_labels():
    X, y = generate_rows(), np.arange(6000) % 3
    X[:, 0] = 1e6 * np.random.default_rng(1).normal(size=6000)
    X[::50, 1], y[RARE_ROWS] = np.nan, 2
    options = {"sample_rows": 200, "standardize": True, "missing": "median"}
    info = drkit.reduce(X, "kernel_pca", 6, y=y, **options)[1]
    assert set(RARE_ROWS) <= set(info.sampled_rows)
    assert (info.predict(X[RARE_ROWS], "nearest") == 2).all()


def test_sample_without_distant_rows_stays_random():
    X = np.random.default_rng(0).uniform(size=(6000, 3))
    nonlinear, linear = (
        drkit.reduce(X, name, sample_rows=200)[1] for name in ("kernel_pca", "pca")
    )
    np.testing.assert_array_equal(nonlinear.sampled_rows, linear.sampled_rows)
