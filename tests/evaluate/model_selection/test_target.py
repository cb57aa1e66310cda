import numpy as np
import pandas as pd
import pytest

from drkit.evaluate.model_selection.target import read_target

X = np.random.default_rng(0).normal(size=(60, 3))
Y = np.arange(60) % 3


@pytest.mark.parametrize(
    ("y", "kind"),
    [
        (Y, "labels"),
        (Y / 2, "labels"),
        (np.arange(60) // 2, "labels"),
        (pd.Categorical(np.arange(60)), "labels"),
        (np.arange(60) // 2 + 101, "labels"),
        (np.arange(60) % 25 + 1, "labels"),
        (np.arange(60) % 25 + 18, "numeric"),
        (np.arange(60) * 3, "numeric"),
        (X[:, 0], "numeric"),
        (X, "numeric"),
    ],
)
def test_read_target_infers_kind(y, kind):
    assert read_target(y, 60).kind == kind
