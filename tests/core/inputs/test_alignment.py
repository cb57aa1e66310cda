import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import ShuffleSplit, cross_val_score

import drkit
from drkit.core.inputs.alignment import check_row_alignment

Y = pd.Series(np.repeat(["a", "b", "c"], 20))
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)) + 9 * np.eye(4)[Y.index // 20])
SHUFFLED = FRAME.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    "call",
    [
        lambda: drkit.reduce(SHUFFLED, "lda", y=Y),
        lambda: drkit.reduce(SHUFFLED, "canonical_correlation", y=FRAME),
        lambda: drkit.Classifier().fit(SHUFFLED, Y),
        lambda: drkit.Reducer("lda").partial_fit(SHUFFLED, Y),
        lambda: drkit.compare(SHUFFLED, Y),
        lambda: drkit.tune(SHUFFLED, Y),
        lambda: drkit.stability(SHUFFLED, "lda", y=Y),
        lambda: drkit.inspect(SHUFFLED, Y),
        lambda: drkit.estimate_dimension(SHUFFLED, "cv", y=Y),
        lambda: drkit.explain(SHUFFLED, SHUFFLED, clusters=Y),
        lambda: drkit.quality(SHUFFLED, FRAME),
    ],
)
def test_public_calls_reject_reordered_index(call):
    with pytest.raises(drkit.InputError, match="in another order than"):
        call()


def test_advised_pairings_and_reset_indexes_fit():
    by_index, subset = Y.loc[SHUFFLED.index], SHUFFLED[:45]
    reset = Y.loc[subset.index].reset_index(drop=True)
    for X, y in ((SHUFFLED, by_index), (SHUFFLED, by_index.to_numpy()), (subset, reset)):
        cv = ShuffleSplit(2, random_state=0)
        assert cross_val_score(drkit.Classifier("lda"), X, y, cv=cv, error_score="raise").min() == 1


def test_text_ids_must_keep_their_relative_order():
    X = pd.DataFrame(np.eye(3), list("abc"))
    check_row_alignment(X, pd.Series(0, list("bcd")))  # A lagged target.
    for rows, index in ((X, "dcb"), (drkit.Table(np.eye(3), ids=np.array(list("abc"))), "cab")):
        with pytest.raises(drkit.InputError, match="in another order than"):
            check_row_alignment(rows, pd.Series(0, list(index)))
