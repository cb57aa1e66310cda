import datetime
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest

import drkit

DATES = pd.Series(pd.to_datetime(["2024-01-01", "2024-12-01"]))
LABEL_PAIRS = {
    "float intervals": list(pd.cut([0.1, 5], [-np.inf, 0.3, np.inf])),
    "integer intervals": list(pd.interval_range(0, 2, closed="left")),
    "date intervals": list(pd.cut(DATES.dt.tz_localize("Europe/Oslo").dt.as_unit("ns"), 2)),
    "duration intervals": list(pd.cut(DATES - DATES[0], 2)),
    "periods": list(DATES.dt.to_period("Q")),
    "durations": [datetime.timedelta(-1, 2, 3), pd.Timedelta(hours=5)],
    "times": [datetime.time(8), datetime.time(20, 30, 0, 5)],
    "decimals": [Decimal("0.10"), Decimal("1E+30")],
    "uuids": [UUID(int=1), UUID(int=2)],
}


@pytest.mark.parametrize("pair", LABEL_PAIRS.values(), ids=LABEL_PAIRS)
def test_labels_load_as_equal_values(pair, tmp_path):
    X = np.random.default_rng(0).normal(size=(20, 2)) + [[0, 0], [20, 0]] * 10
    drkit.reduce(X, "lda", y=pair * 10)[1].save(tmp_path / "model")
    assert list(drkit.load(tmp_path / "model").predict(X[:2])) == pair
