"""Categorical columns: the stored levels, their indicators, and their codes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import drkit
from drkit.errors import DrkitWarning, InputError


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "mass": rng.normal(50, 9, 60),
            "island": rng.choice(["north", "south", "east"], 60),
            "length": rng.normal(3, 1, 60),
            "grade": pd.Categorical(rng.choice([2, 10, 33], 60), [33, 10, 2, 99]),
            "sex": rng.choice(np.array(["f", "m", None]), 60),
        }
    )


def fit_one_hot(X, method="pca", n_components=3, **keywords):
    return drkit.reduce(
        X, method, n_components, categorical="one_hot", standardize=True, **keywords
    )


def encode_with_pandas(frame):
    blocks = []
    for _, column in frame.items():
        if column.dtype.kind == "f":
            block = column.to_frame() - column.mean()
        else:
            block = pd.get_dummies(column.astype(object), dummy_na=column.hasnans, dtype=float)
        blocks.append(block / np.sqrt(block.var().sum()))
    return np.hstack(blocks)


@dataclass(frozen=True, eq=False)
class IdentityMap(drkit.Map):
    key = "identity"

    def transform(self, X):
        return X


class Codes(drkit.Method):
    """Return the matrix that the method receives."""

    name = "codes"
    traits = drkit.Traits(categorical="mixed")

    def fit(self, task):
        return drkit.Fit(task.X, {"levels": task.levels}, IdentityMap())


class AllCodes(Codes):
    traits = drkit.Traits(categorical="all")


def test_one_hot_gives_each_column_unit_variance(frame):
    scores, info = fit_one_hot(frame)
    expected, reference = drkit.reduce(encode_with_pandas(frame), "pca", 3)
    assert_allclose(scores, expected, atol=1e-10)
    assert_allclose(info.explained_variance / info.explained_variance_ratio, 5)
    assert_allclose(info.loadings, reference.loadings, atol=1e-10)
    assert info.n_features == 5
    assert info.feature_names == tuple(frame)
    assert info.encoded_names[:4] == ("mass", "island=east", "island=north", "island=south")
    assert info.categories["grade"] == ("2", "10", "33")
    assert info.categories["sex"] == ("f", "m", "(missing)")
    assert_allclose(info.column_loadings[0], info.loadings[0])
    assert_allclose(info.column_loadings[1], np.linalg.norm(info.loadings[1:4], axis=0))


def test_one_hot_is_independent_of_container_and_row_order(frame, tmp_path):
    scores, info = fit_one_hot(frame)
    text = frame.astype({"grade": str})
    for X in pl.from_pandas(text), text.to_numpy(), text.to_numpy().tolist():
        assert_allclose(fit_one_hot(X)[0], scores, atol=1e-10)
    assert_allclose(fit_one_hot(frame[::-1])[0][::-1], scores, atol=1e-10)
    categories = {name: text[name].to_numpy(object, na_value=None) for name in info.categories}
    names = ("mass", "length")
    table = drkit.Table(frame[list(names)].to_numpy(), names, categories=categories)
    assert_allclose(abs(fit_one_hot(table)[0]), abs(scores), atol=1e-10)
    info.save(tmp_path / "model")
    loaded = drkit.load(tmp_path / "model")
    for X in table, frame.iloc[:, ::-1], frame.astype({"grade": float}), pl.from_pandas(text):
        assert_allclose(loaded.transform(X), scores, atol=1e-10)
    for i in range(6):
        for row in frame.iloc[i], frame.iloc[i].to_dict(), frame[i : i + 1]:
            assert_allclose(loaded.transform(row)[0], scores[i], atol=1e-10)


def test_level_is_the_same_in_every_dtype(frame):
    days = pd.Categorical(pd.to_datetime(["2020-01-01", "2021-01-01"] * 30))
    frame = frame.assign(adult=frame["mass"] > 50, day=days)
    scores, info = fit_one_hot(frame)
    assert info.categories["adult"] == ("False", "True")
    assert_allclose(info.transform(frame.astype({"adult": float, "day": object})), scores)


def test_unseen_level_has_zero_indicators_and_warns(frame):
    info = fit_one_hot(frame)[1]
    encoded = encode_with_pandas(frame)
    row = encoded[0].copy()
    row[1:4] = 0
    for level, name in ("west", "west"), (None, r"\(missing\)"):
        with pytest.warns(DrkitWarning, match=f"'{name}' in column 'island'"):
            scores = info.transform(frame.iloc[0].to_dict() | {"island": level})
        assert_allclose(scores[0], info.components @ (row - encoded.mean(axis=0)))


def test_many_levels_are_sparse_with_the_same_scores():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"x": rng.normal(9, 2, 600), "city": rng.integers(150, size=600)})
    frame = frame.astype({"city": "category"})
    scores, info = fit_one_hot(frame)
    assert sparse.issparse(info.preprocessing.apply(info.preprocessing.read_features(frame, None)))
    assert_allclose(scores, drkit.reduce(encode_with_pandas(frame), "pca", 3)[0], atol=1e-8)
    assert_allclose(info.transform(frame), scores, atol=1e-10)


def test_inverse_transform_restores_levels(frame):
    scores, info = fit_one_hot(frame, n_components=8)
    restored = info.inverse_transform(scores)
    assert_allclose(restored["mass"], frame["mass"])
    for name in info.categories:
        assert restored[name].astype(str).equals(frame[name].astype(str))


def test_outlier_contributions_refer_to_input_columns(frame):
    result = fit_one_hot(frame)[1].score_outliers(frame, contributions=True)
    assert_allclose(result[[f"q: {name}" for name in frame]].sum(axis=1), result["q"])


def test_categorical_copy_of_labels_is_a_leak(frame):
    with pytest.warns(DrkitWarning, match="determined by column 'island'"):
        info = fit_one_hot(frame, "lda", 2, y=frame["island"])[1]
    assert_array_equal(info.predict(frame), frame["island"])


def test_identifier_column_is_rejected(frame):
    with pytest.raises(InputError, match="level of its own in column 'id'"):
        fit_one_hot(frame.assign(id=[f"row {i}" for i in range(60)]))


def test_trait_passes_codes_and_level_names(frame):
    scores, info = drkit.reduce(frame, Codes(), 5, standardize=True)
    assert list(info.levels) == [1, 3, 4]
    assert_array_equal(np.take(info.levels[1], scores[:, 1].astype(int)), frame["island"])
    assert_array_equal(scores[:, 4] == 2, frame["sex"].isna())
    assert_allclose(scores[:, 0].std(ddof=1), 1)
    with pytest.warns(DrkitWarning, match="'west'"):
        assert info.transform(frame[:1].assign(island="west"))[0, 1] == -1
    assert list(info.inverse_transform(scores)["island"]) == list(frame["island"])


def test_trait_all_reads_numbers_as_levels():
    X = np.array([[10, 0.5], [2, np.nan], [2, 7], [10, 7]])
    scores, info = drkit.reduce(X, AllCodes())
    assert info.categories == {0: ("2", "10"), 1: ("0.5", "7", "(missing)")}
    assert_array_equal(scores, [[1, 0], [0, 2], [0, 1], [1, 1]])
    assert_array_equal(info.transform([[2, 7]]), [[0, 1]])
    assert drkit.reduce(X.astype(np.float32), AllCodes())[0].dtype == np.float32
    with pytest.raises(InputError, match=r"distinct numbers in column 1.*famd"):
        drkit.reduce(np.arange(60).reshape(30, 2) % [4, 99], AllCodes())


def test_invalid_columns_are_named(frame):
    with pytest.raises(InputError, match=r"'island'.*categorical='one_hot'.*famd"):
        drkit.reduce(frame)
    with pytest.raises(InputError, match="no rows"):
        fit_one_hot(frame[:0])
    with pytest.raises(InputError, match="text and other values in column 'mass'"):
        fit_one_hot(frame.assign(mass=["n/a", *frame["mass"][1:]]))
    with pytest.raises(InputError, match="not numbers in column 'day'"):
        fit_one_hot(frame.assign(day=pd.Timestamp("2020-01-01")))
    with pytest.raises(InputError, match="not numbers in column 'mass'"):
        fit_one_hot(frame)[1].transform(frame.assign(mass="heavy"))
    with pytest.raises(InputError, match=r"only categorical columns.*mca"):
        drkit.reduce(drkit.Table(np.empty((60, 0)), (), categories={"a": frame["sex"].to_numpy()}))


def compute_gower_distances(frame, training):
    terms = []
    for name, column in frame.items():
        a, b = column.to_numpy()[:, None], training[name].to_numpy()
        if column.dtype.kind == "f":
            terms.append(np.minimum(abs(a - b) / (np.nanmax(b) - np.nanmin(b)), 1))
        else:
            terms.append(np.where(pd.isna(a) | pd.isna(b), np.nan, a != b))
    return np.nanmean(terms, axis=0)


def test_gower_uses_training_ranges_and_keeps_missing_values(frame, tmp_path):
    frame.loc[::7, "mass"] = np.nan
    training, new = frame[:50], frame[50:].assign(length=lambda rows: 2 * rows["length"])
    distances = compute_gower_distances(training, training)
    assert_allclose(
        drkit.knn_graph(training, 3, metric="gower").distances, np.sort(distances)[:, 1:4], 1e-5
    )
    scores, info = drkit.reduce(training, "mds", metric="gower")
    expected, reference = drkit.reduce(distances, "mds", metric="precomputed")
    assert_allclose(scores, expected, atol=1e-8)
    info.save(tmp_path / "model")
    loaded, new = drkit.load(tmp_path / "model"), new.assign(island="west")
    with pytest.warns(DrkitWarning, match="'west'"):
        actual = loaded.transform(new)
    assert_allclose(actual, reference.transform(compute_gower_distances(new, training)), atol=1e-8)
    assert list(loaded.inverse_transform(scores)["island"]) == list(training["island"])
    result = loaded.score_outliers(training, contributions=True)
    assert_allclose(result.filter(like="distance: ").sum(axis=1), result["distance"], 1e-5)


def test_outliers_of_level_codes_do_not_depend_on_their_order(frame):
    renamed = frame.assign(island=frame["island"].replace("east", "west"))
    first, second = (drkit.reduce(X, Codes(), 5)[1].score_outliers(X) for X in (frame, renamed))
    assert_allclose(first["distance"], second["distance"])
