"""An integer sample weight equals a repeated row, through every preprocessing step."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import drkit
from drkit.errors import InputError

RNG = np.random.default_rng(0)
LABELS = np.arange(60) % 3
COUNTS = RNG.poisson(RNG.uniform(0.3, 4, (3, 8))[LABELS]).astype(float)
WEIGHTS = RNG.integers(0, 5, 60)
ROWS = np.repeat(np.arange(60), WEIGHTS)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("missing", "normalization"),
    [("mean", None), ("median", None), ("median", "log1p_total"), ("mean", "tfidf")],
)
def test_preprocessing_counts_rows_by_weight(missing, normalization, container):
    X = COUNTS.copy()
    X[::4, :4] = np.nan
    keywords = {"missing": missing, "normalization": normalization, "standardize": True}
    scores, info = drkit.reduce(container(X), sample_weight=WEIGHTS, **keywords)
    expected = drkit.reduce(container(X[ROWS]), **keywords)[1]
    assert_allclose(info.preprocessing.fill, expected.preprocessing.fill)
    assert_allclose(info.explained_variance, expected.explained_variance)
    assert_allclose(scores, expected.transform(container(X)), atol=1e-10)


def test_column_observed_only_at_zero_weight_is_empty():
    X = np.column_stack([COUNTS, np.where(WEIGHTS, np.nan, 5)])
    with pytest.warns(drkit.DrkitWarning, match="only missing values in column 8"):
        drkit.reduce(X, missing="median", sample_weight=WEIGHTS)


def test_level_of_zero_weight_is_unseen():
    frame = pd.DataFrame({"x": COUNTS[:, 0], "z": np.where(WEIGHTS, LABELS, 9).astype(str)})
    with pytest.warns(drkit.DrkitWarning, match="'9' in column 'z'"):
        scores = drkit.reduce(frame, categorical="one_hot", sample_weight=WEIGHTS)[0]
    expected = drkit.reduce(frame.iloc[ROWS], categorical="one_hot")[0]
    assert_allclose(scores[ROWS], expected, atol=1e-10)


@pytest.mark.parametrize(
    ("method", "shape", "keywords", "diagnostics"),
    [
        ("truncated_svd", (60, 8), {}, ["singular_values", "explained_variance_ratio"]),
        ("factor_analysis", (60, 8), {}, ["uniquenesses", "chi_square"]),
        ("lda", (60, 8), {}, ["eigenvalues"]),
        ("lda", (60, 200), {}, ["eigenvalues"]),
        ("srda", (60, 8), {}, ["cv_errors"]),
        ("srda", (60, 200), {"alpha": 30}, ["eigenvalues"]),
        ("srda", (60, 200), {"alpha": 3000, "solver": "approximate"}, ["eigenvalues"]),
    ],
)
@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_diagnostics_equal_those_of_repeated_rows(method, shape, keywords, diagnostics, container):
    rng = np.random.default_rng(1)
    X = rng.poisson(rng.uniform(0.3, 4, (3, shape[1]))[LABELS]).astype(float)
    scores, info = drkit.reduce(container(X), method, y=LABELS, sample_weight=WEIGHTS, **keywords)
    expected, reference = drkit.reduce(container(X[ROWS]), method, y=LABELS[ROWS], **keywords)
    tolerance = 1e-3 if "solver" in keywords else 1e-6
    assert_allclose(scores[ROWS], expected, atol=tolerance * expected.std())
    for name in diagnostics:
        assert_allclose(info.diagnostics[name], reference.diagnostics[name], rtol=tolerance)
    if info.supervised:
        assert (info.predict(X) == LABELS).mean() > 0.8


@pytest.mark.parametrize("keywords", [{}, {"sample_rows": 30}])
def test_class_of_zero_weight_is_dropped(keywords):
    weights = np.where(LABELS == 1, 0, WEIGHTS + 1) / 40
    weights[LABELS == 0] *= 30
    scores, info = drkit.reduce(COUNTS, "lda", y=LABELS, sample_weight=weights, **keywords)
    is_kept = weights > 0
    expected = drkit.reduce(
        COUNTS[is_kept], "lda", y=LABELS[is_kept], sample_weight=weights[is_kept]
    )[0]
    assert_array_equal(info.classes, [0, 2])
    assert_allclose(scores[is_kept], expected)
    assert_allclose(info.labelled.priors, np.bincount(LABELS, weights)[::2] / weights.sum())


@pytest.mark.parametrize("solver", ["exact", "approximate"])
def test_srda_selects_alpha_in_units_of_the_weights(solver):
    X = np.random.default_rng(2).normal(LABELS[:, None] / 3, 1, (60, 200))
    expected = drkit.reduce(X, "srda", y=LABELS, solver=solver)[1]
    info = drkit.reduce(X, "srda", y=LABELS, solver=solver, sample_weight=np.full(60, 4))[1]
    assert_allclose(info.params["alpha"], 4 * expected.params["alpha"])
    assert_allclose(info.cv_errors, expected.cv_errors, rtol=1e-3)


def test_small_weights_do_not_limit_the_rank():
    weights = np.full(60, 0.05)
    for keywords in {}, {"sample_rows": 20}:
        scores = drkit.reduce(COUNTS, "pca", 8, sample_weight=weights, **keywords)[0]
        assert_allclose(scores, drkit.reduce(COUNTS, "pca", 8)[0], atol=1e-10)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        (WEIGHTS[1:], "59 values, but X has 60 rows"),
        (np.r_[1, -1, np.nan, WEIGHTS[3:]], "index 1, 2"),
        (np.zeros(60), "above zero"),
        (np.full(60, 1 / 60), "sums to only 1"),
        (["1"] * 60, "real numbers"),
        (np.ones((60, 2)), "one value per row"),
    ],
)
def test_invalid_weights_are_rejected(weights, message):
    with pytest.raises(InputError, match=message):
        drkit.reduce(COUNTS, sample_weight=weights)


def test_other_methods_list_those_that_take_weights():
    with pytest.raises(InputError, match=r"umap takes no sample_weight.*lda.*pca"):
        drkit.reduce(COUNTS, "umap", sample_weight=WEIGHTS)
