import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

import drkit
from drkit.core.inputs.targets import read_labels

X = np.random.default_rng(0).integers(0, 50, (40, 4)).astype(float)


@pytest.mark.parametrize(
    "pair",
    [
        (-1, 1),
        ("007", "7"),
        (1, "1"),
        (True, False),
        (0.5, 1.5),
        (datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)),
    ],
)
@pytest.mark.parametrize("missing_label", [None, np.nan, pd.NA])
def test_predict_preserves_label_values_and_types(pair, missing_label, tmp_path):
    y = [*pair * 19, missing_label, missing_label]
    drkit.reduce(X, y=y)[1].save(tmp_path / "model")
    info = drkit.load(tmp_path / "model")
    predicted = info.predict(X[:38], "nearest").tolist()
    assert predicted == y[:38]
    assert list(map(type, predicted)) == list(map(type, y[:38]))
    assert len(info.classes) == 2


@pytest.mark.parametrize(
    "to_column",
    [
        pd.Series,
        lambda y: pd.Series(y, dtype="category"),
        lambda y: pd.DataFrame({"y": y}),
        pl.Series,
    ],
)
def test_labels_are_read_from_series_and_frames(to_column):
    y = ["b", "a"] * 19 + [None, None]
    _, info = drkit.reduce(X, y=to_column(y))
    assert info.classes.tolist() == ["a", "b"]


def test_invalid_labels_raise():
    with pytest.raises(drkit.InputError, match="39 rows"):
        drkit.reduce(X, y=np.zeros(39))
    with pytest.raises(drkit.InputError, match="needs y"):
        drkit.reduce(X, "lda")
    with pytest.raises(drkit.InputError, match="one class"):
        drkit.reduce(X, "lda", y=np.zeros(40))
    with pytest.raises(drkit.InputError, match="continuous"):
        drkit.reduce(X, "lda", y=np.linspace(0, 1, 40))


@pytest.mark.parametrize("labels", [np.zeros((3, 2)), np.zeros(2), np.full(3, np.inf), [{}] * 3])
def test_read_labels_errors_name_the_parameter(labels):
    with pytest.raises(drkit.InputError, match=r"^groups ") as caught:
        read_labels(labels, 3, name="groups")
    assert caught.value.parameters == ("groups",)
