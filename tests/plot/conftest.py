import numpy as np
import pandas as pd
import pytest

import drkit
from tests.plot.markup import COLUMN, LABELS, METHOD, NAME, format_row_id


@pytest.fixture(scope="session")
def blobs():
    """90 rows of five named features, in three well-separated classes."""
    rng = np.random.default_rng(0)
    codes = np.arange(90) % 3
    X = rng.normal(size=(90, 5)) + 12 * np.eye(5)[codes]
    frame = pd.DataFrame(X, [f"s{i:02}" for i in range(90)], list("abcde"))
    return frame, pd.Series(np.array(["ant", "bee", "cat"])[codes], frame.index, name="kind")


@pytest.fixture(scope="session")
def pca(blobs):
    return drkit.reduce(blobs[0], "pca", 2)


@pytest.fixture(scope="session")
def markup_comparison(blobs):
    X = blobs[0].assign(**{COLUMN: 1.0}).set_axis([format_row_id(row) for row in range(90)])
    y = pd.Series(np.array(LABELS)[np.arange(90) % 3], X.index, name=NAME)
    methods = {METHOD: "pca", "lda": "lda", "broken": "nmf"}
    return drkit.compare(X, y, methods, cv=2, n_jobs=1)
