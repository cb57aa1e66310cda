import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import drkit

X = np.random.default_rng(0).integers(0, 50, (40, 4)).astype(float)
NAMES = ["a", "b", "c", "d"]
EXPECTED = drkit.reduce(X)[0]

FORMATS = {
    "lists": X.tolist(),
    "uint8": X.astype(np.uint8),
    "float16": X.astype(np.float16),
    "big-endian": X.astype(">f8"),
    "objects": X.astype(object),
    "fortran": np.asfortranarray(X),
    "strided": np.repeat(X, 2, axis=1)[:, ::2],
    "masked": np.ma.masked_array(X),
    "pandas": pd.DataFrame(X, columns=NAMES),
    "nullable": pd.DataFrame(X, columns=NAMES).astype({"a": "Int64", "b": object}),
    "polars": pl.DataFrame(X, schema=NAMES).cast({"a": pl.Int16}),
    "coo": sparse.coo_matrix(X),
    "csc": sparse.csc_array(X.astype(int)),
    "table": drkit.Table(X, tuple(NAMES)),
}


@pytest.mark.parametrize("input_format", FORMATS)
def test_input_formats_give_equal_float64_scores(input_format):
    scores, info = drkit.reduce(FORMATS[input_format])
    assert scores.dtype == np.float64
    np.testing.assert_allclose(scores, EXPECTED, atol=1e-8)
    np.testing.assert_allclose(info.transform(FORMATS[input_format]), EXPECTED, atol=1e-8)


@pytest.mark.parametrize("input_format", [np.asarray, pd.DataFrame, pl.DataFrame, sparse.csr_array])
def test_reduce_preserves_float32(input_format):
    assert drkit.reduce(input_format(X.astype(np.float32)))[0].dtype == np.float32


def test_non_canonical_sparse_input_is_not_modified():
    matrix = sparse.csr_matrix(([1.0, 2, 3, 4, 5], [1, 0, 1, 2, 0], [0, 3, 4, 5]))
    scores, _ = drkit.reduce(matrix)
    assert matrix.indices.tolist() == [1, 0, 1, 2, 0]
    np.testing.assert_allclose(scores, drkit.reduce(matrix.toarray())[0], atol=1e-9)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ([], "no rows"),
        (np.empty((5, 0)), "no columns"),
        ([1, 2, 3], r"X\[:, None\]"),
        (np.ones((2, 3, 4)), "shape"),
        ([[1, 2], [3]], "differ in length"),
        ([[1, "007"], [2, "008"]], "column 1"),
        (X * 1j, "complex"),
        ("cells.csv", "read_table"),
        (None, "NoneType"),
        (X * 1e200, "too large"),
        (X * 1e-200, "too small"),
        (np.ma.masked_equal(X, X[0, 0]), "missing"),
        (pd.DataFrame({"x": [1, 2], "id": ["1", "2"]}), "column 'id'"),
        (pd.DataFrame({"x": [1, 2], "day": pd.date_range("2020", periods=2)}), "column 'day'"),
        (pd.DataFrame({"x": [1, 2], "y": pd.array([1, None], "Int64")}), "NaN.* column 'y'"),
        (pl.DataFrame({"x": [1, 2], "id": ["1", "2"]}), "column 'id'"),
        (sparse.csr_array([[1, 0], [0, np.inf]]), "inf.* column 1"),
        (sparse.csr_array((4, 3)), "equal"),
    ],
)
def test_invalid_input_error_names_cause(data, cause):
    with pytest.raises(drkit.InputError, match=cause):
        drkit.reduce(data)


@pytest.mark.parametrize("to_frame", [pd.DataFrame, pl.DataFrame])
def test_transform_matches_columns_by_name(to_frame):
    _, info = drkit.reduce(FORMATS["pandas"])
    columns = {"note": ["x"] * len(X), **{name: X[:, NAMES.index(name)] for name in "dbca"}}
    np.testing.assert_allclose(info.transform(to_frame(columns)), EXPECTED, atol=1e-8)
    del columns["b"]
    with pytest.raises(drkit.InputError, match=r"lacks.*'b'"):
        info.transform(to_frame(columns))


def test_transform_matches_permuted_default_column_names():
    frame = pd.DataFrame(X)
    _, info = drkit.reduce(frame)
    np.testing.assert_allclose(info.transform(frame[[3, 1, 0, 2]]), EXPECTED, atol=1e-8)
    scores, info = drkit.reduce(frame[[3, 1, 0, 2]])
    np.testing.assert_allclose(info.transform(frame), scores, atol=1e-8)


def test_transform_rejects_reordered_duplicate_names():
    _, info = drkit.reduce(pd.DataFrame(X, columns=list("aabc")))
    with pytest.raises(drkit.InputError, match="names repeat"):
        info.transform(pd.DataFrame(X, columns=list("abac")))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distances_may_be_negative_by_round_off_only(dtype):
    directions = (X / np.linalg.norm(X, axis=1, keepdims=True)).astype(dtype)
    distances = 1 - directions @ directions.T
    assert distances.min() < 0
    scores, info = drkit.reduce(distances, "mds", metric="precomputed")
    expected = drkit.reduce(np.maximum(distances, 0), "mds", metric="precomputed")[0]
    np.testing.assert_array_equal(scores, expected)
    np.testing.assert_allclose(info.transform(distances[:5]), scores[:5], atol=1e-4)
    with pytest.raises(drkit.InputError, match="Negative values"):
        info.transform(distances[:5] - 0.01)


def test_knn_graph_clips_round_off_and_rejects_negative_distances():
    distances = np.array([[0, -1e-9, 2], [-1e-9, 0, 2], [2, 2, 0]])
    assert drkit.knn_graph(distances, 1, metric="precomputed").distances[0, 0] == 0
    with pytest.raises(drkit.InputError, match="cannot be negative"):
        drkit.knn_graph(distances - 1, 1, metric="precomputed")
