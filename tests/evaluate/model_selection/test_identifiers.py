import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from drkit.evaluate.model_selection.dataset import read_dataset
from drkit.evaluate.model_selection.identifiers import drop_counters, separate_ids

RNG = np.random.default_rng(0)
X = RNG.normal(size=(100, 3))
COUNTER = np.sort(RNG.choice(140, 100, replace=False))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("columns", "kept_count"),
    [
        ([COUNTER], 3),
        ([-COUNTER * 1000], 3),
        ([RNG.permutation(COUNTER)], 3),
        ([RNG.choice(10**6, 100, replace=False)], 4),  # Amounts.
        ([np.arange(1, 101) ** 5], 4),  # A skewed measurement, by which the rows are sorted.
        ([COUNTER + 0.5], 4),
        ([RNG.permutation(100) for _ in range(4)], 7),  # Ranks.
    ],
)
def test_drop_counters_keeps_measurements(container, columns, kept_count):
    data = read_dataset(container(np.column_stack([*columns, X])), None, "auto", False, "error", 0)
    assert drop_counters(data, []).features.X.shape[1] == kept_count


def test_separate_ids_ignores_incidental_repeats():
    frame = pd.DataFrame(X, np.arange(100) % 50).assign(index=X[:, 0], date=np.arange(100) % 7)
    features, ids = separate_ids(frame.assign(case=np.arange(100) % 2), [])
    assert (list(features.columns), ids) == ([0, 1, 2, "index", "case"], {})


def test_separate_ids_does_not_join_rows_without_an_id():
    ids = separate_ids(pd.DataFrame({"x": 0.5, "ID": ["a", "a", "b", None, None, "", ""]}), [])[1]
    assert np.unique_counts(ids["ID"]).counts.tolist() == [2, 1, 1, 1, 1, 1]


def test_separate_ids_takes_the_subject_level_of_an_index():
    index = pd.MultiIndex.from_product([range(4), range(25)], names=["visit", "subject"])
    assert list(separate_ids(pd.DataFrame(X, index), [])[1]) == ["subject"]
