import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.sparse import csr_array
from sklearn.datasets import load_digits

import drkit
from drkit.evaluate.inspection.data_kind import detect_count_route

RNG = np.random.default_rng(0)
COLORS = RNG.choice(["red", "green", "blue"], 28)
MIXED = pd.DataFrame({"a": [np.nan, *RNG.random(27)], "b": RNG.random(28), "color": COLORS})
LEVELS = {"color": COLORS, "size": RNG.choice(["small", "large"], 28)}
COUNTS = RNG.poisson(RNG.gamma(0.5, 3, (28, 12))) * (np.arange(28) > 0)[:, None]
PARTS = 100 * RNG.dirichlet([2, 3, 4, 5], 28)


@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
@pytest.mark.parametrize(
    ("X", "code", "name", "expected"),
    [
        (MIXED, "categories", "famd", {"missing": "median"}),
        (pl.DataFrame(LEVELS), "categories", "mca", {}),
        (drkit.Table(np.empty((28, 0)), (), categories=LEVELS), "categories", "mca", {}),
        (COUNTS, "counts", "correspondence_analysis", {}),
        (csr_array(COUNTS), "counts", "pca", {"normalization": "log1p_total"}),
        (PARTS.round(1), "compositional", "pca", {"normalization": "clr"}),
    ],
)
def test_suggested_calls_run(X, code, name, expected):
    checkup = drkit.inspect(X)
    assert code in {note.code for note in checkup.findings}
    assert checkup.keywords[name] == expected
    for method, keywords in checkup.keywords.items():
        assert drkit.reduce(X, method, **keywords)[0].shape == (checkup.n_samples, 2)


@pytest.mark.parametrize(
    "X",
    [
        load_digits().data,
        RNG.integers(1, 7, (50, 10)),
        RNG.integers(0, 3, (50, 10)),
        np.eye(5)[np.arange(50) % 5],
        RNG.random((50, 10)),
        RNG.normal(10, 0.5, (20, 1000)),
        RNG.permuted(np.tile(RNG.normal(7, 1, 1000), (20, 1)), axis=1) / 100 + 5.0123,
    ],
    ids=["pixels", "ratings", "genotypes", "indicators", "uniform", "wide", "quantiles"],
)
def test_other_non_negative_tables_are_no_counts(X):
    assert detect_count_route(X.astype(float)) is None
