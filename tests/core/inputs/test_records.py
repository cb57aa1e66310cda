"""A mapping or a pandas Series as one new row."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import drkit

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), columns=list("abcd"))
LABELS = np.where(FRAME["a"] > 0, "high", "low")


@pytest.mark.parametrize("to_record", [dict, pd.Series])
@pytest.mark.parametrize("extra", [{}, {"id": "s7", "tags": ["x"]}])
def test_record_is_matched_by_name(to_record, extra):
    scores, info = drkit.reduce(FRAME, y=LABELS)
    record = to_record(extra | {name: FRAME.loc[7, name] for name in "dbca"})
    assert_allclose(info.transform(record), scores[7:8])
    assert info.predict(record).tolist() == info.predict(FRAME[7:8]).tolist()
    assert info.score_outliers(record)["q"].item() == pytest.approx(
        info.score_outliers(FRAME[7:8])["q"].item()
    )


@pytest.mark.parametrize("missing_value", [None, np.nan, pd.NA])
def test_missing_value_is_imputed(missing_value):
    info = drkit.reduce(FRAME, missing="median")[1]
    record = {"a": 1, "b": missing_value, "c": True, "d": 0.5}
    assert_allclose(info.transform(record), info.transform([[1, FRAME["b"].median(), 1, 0.5]]))


def test_dictionary_of_keys_matrix_is_no_record():
    scores, info = drkit.reduce(FRAME.to_numpy())
    assert_allclose(info.transform(sparse.dok_array(FRAME.to_numpy())), scores)


def test_record_may_hold_a_vector():
    frame = pd.DataFrame({"a": FRAME["a"], "vector": FRAME[["b", "c", "d"]].to_numpy().tolist()})
    scores, info = drkit.reduce(frame)
    for record in (frame.iloc[3], frame.iloc[3].to_dict()):
        assert_allclose(info.transform(record), scores[3:4])


def test_model_without_names_takes_a_series_and_rejects_a_mapping():
    frame = pd.DataFrame(FRAME.to_numpy(np.float32))
    scores, info = drkit.reduce(frame)
    assert info.transform(frame.iloc[3]).dtype == np.float32
    assert_allclose(info.transform(frame.iloc[3, ::-1]), scores[3:4], atol=1e-5)
    with pytest.raises(drkit.InputError, match="fitted without feature names"):
        info.transform(FRAME.iloc[3].to_dict())


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"a": 1, "b": 2, "c": 3}, "lacks columns .*'d'"),
        ({"a": 1, "b": "2", "c": 3, "d": 4}, "not numbers in column 'b'"),
        (FRAME.to_dict("list"), "is one row, but 'a' holds a list"),
        (FRAME["a"][:4], "lacks columns"),
        ({}, "is empty"),
    ],
)
def test_invalid_record_names_the_cause(record, message):
    with pytest.raises(drkit.InputError, match=message):
        drkit.reduce(FRAME)[1].transform(record)
