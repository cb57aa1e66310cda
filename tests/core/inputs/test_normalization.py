"""Normalizations of counts, against their references."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.preprocessing import normalize

import drkit
from drkit.errors import DrkitWarning, InputError

NAMES = ["log1p_total", "tfidf", "clr", "hellinger", "l2"]
COUNTS = np.random.default_rng(0).poisson(np.linspace(0.3, 3, 12), (40, 12)).astype(float)


def preprocess_rows(info, X):
    return info.preprocessing.apply(info.preprocessing.read_features(X, None))


def compute_reference(name, train, X):
    sums = X.sum(axis=1, keepdims=True)
    return {
        "log1p_total": np.log1p(X / sums * np.median(train.sum(axis=1))),
        "tfidf": TfidfTransformer().fit(train).transform(X).toarray(),
        "clr": np.log1p(X) - np.log1p(X).mean(axis=1, keepdims=True),
        "hellinger": np.sqrt(X / sums),
        "l2": normalize(X),
    }[name]


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", NAMES)
def test_normalization_is_learned_stored_and_replayed(name, container, tmp_path):
    train, new = COUNTS[:30], COUNTS[30:]
    X = container(train)
    scores, info = drkit.reduce(X, normalization=name)
    assert (train == X).all() if container is np.array else (container(train) != X).nnz == 0
    expected, reference = drkit.reduce(compute_reference(name, train, train))
    assert_allclose(scores, expected, atol=1e-10)
    assert sparse.issparse(preprocess_rows(info, X)) == (sparse.issparse(X) and name != "clr")
    info.save(tmp_path / "model")
    loaded, expected = drkit.load(tmp_path / "model"), compute_reference(name, train, new)
    assert_allclose(loaded.transform(container(new)), reference.transform(expected), atol=1e-10)
    assert_allclose(loaded.transform(new[3:4]), reference.transform(expected[3:4]), atol=1e-10)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize("name", NAMES)
def test_zero_row_stays_zero_and_warns(name, container):
    X = COUNTS.astype(np.float32)
    X[[7, 39]] = 0
    with pytest.warns(DrkitWarning, match="2 rows with only zeros"):
        info = drkit.reduce(container(X), "truncated_svd", normalization=name)[1]
    with pytest.warns(DrkitWarning, match="only zeros"):
        scores = info.transform(container(X[7:8]))
    assert scores.dtype == np.float32
    assert_allclose(scores, 0, atol=1e-12)


@pytest.mark.parametrize("name", NAMES[:4])
def test_negative_count_names_its_column(name):
    frame = pd.DataFrame(COUNTS).add_prefix("gene")
    info, negative = drkit.reduce(frame, normalization=name)[1], frame.assign(gene4=-1.0)
    for call in lambda X: drkit.reduce(X, normalization=name), info.transform:
        with pytest.raises(InputError, match="negative values in column 'gene4'"):
            call(negative)


def test_clr_adds_no_pseudocount_without_zeros():
    X = COUNTS + 2
    info = drkit.reduce(X, "truncated_svd", normalization="clr")[1]
    assert_allclose(preprocess_rows(info, X), np.log(X) - np.log(X).mean(axis=1, keepdims=True))
    row = X[:1].copy()
    assert_array_equal(*(preprocess_rows(info, np.insert(row[:, 1:], 0, v, 1)) for v in (0, 1)))


@pytest.mark.parametrize("name", NAMES)
def test_inverse_transform_recovers_proportions(name):
    X = COUNTS + 1
    scores, info = drkit.reduce(X, "pca", 11 if name == "clr" else 12, normalization=name)
    assert_allclose(normalize(info.inverse_transform(scores), "l1"), normalize(X, "l1"))


def test_missing_values_and_categories_are_outside_the_row_sum():
    frame = pd.DataFrame({"a": [1, 4, np.nan], "site": list("xyx"), "b": [3, 12, 5], "c": 0})
    keywords = {"normalization": "hellinger", "missing": "mean", "categorical": "one_hot"}
    X = preprocess_rows(drkit.reduce(frame, "truncated_svd", **keywords)[1], frame)
    assert_allclose(X[:, [0, 3]] ** 2, [[0.25, 0.75], [0.25, 0.75], [0.25, 1]])


def test_l2_takes_negative_and_huge_values():
    X = (COUNTS - 1.5).astype(np.float32)
    info = drkit.reduce(X * 1e25, "truncated_svd", normalization="l2")[1]
    assert_allclose(preprocess_rows(info, X * 1e25), normalize(X), rtol=1e-5)
