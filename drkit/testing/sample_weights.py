"""Checks of the trait ``weights``."""

from typing import Any

import numpy as np
from scipy import sparse

from drkit.core.pipeline.reduce import reduce
from drkit.numerics import Array
from drkit.testing.harness import Harness, define_check, require, require_close

_REMEDY = "Use task.weights in every sum over the rows, or remove the weights trait."


def _require_repetition(harness: Harness, X: Any, y: Any, context: str, **keywords: Any) -> None:
    counts = np.random.default_rng(0).integers(0, 4, X.shape[0])
    rows = np.repeat(np.arange(len(counts)), counts)
    expected = harness.fit(X[rows], None if y is None else y[rows], **keywords)[1]
    # Cross-validation on repeated rows is optimistic, so both fits get the values that it selects.
    selected = {name: expected.params[name] for name, value in harness.method if value == "auto"}
    method = harness.method.with_params(**selected)
    harness.latest_input = X, keywords | {"sample_weight": counts}
    scores = reduce(X, method, y=y, sample_weight=counts, **keywords)[0]
    message = f"{context}, integer weights differ from repeated rows"
    _require_equal_axes(scores, expected.transform(X), message)


def _require_equal_axes(scores: Array, expected: Array, message: str) -> None:
    require(scores.shape == expected.shape, f"{message} in the number of components")
    require_close(scores * np.sign(np.vecdot(scores.T, expected.T)), expected, 1e-3, message)


@define_check(_REMEDY, when=lambda harness: harness.traits.weights)
def check_weights_equal_repetition(harness: Harness) -> None:
    _require_repetition(harness, harness.X, harness.y, "on tall data")
    _require_repetition(harness, *harness.sample_manifold(30, 100), "on wide data")
    if harness.traits.sparse:
        _require_repetition(harness, sparse.csr_array(harness.X), harness.y, "on sparse data")


@define_check(_REMEDY, when=lambda harness: harness.traits.weights and harness.traits.streams)
def check_weights_in_blocks(harness: Harness) -> None:
    weights = np.random.default_rng(0).uniform(0, 2, len(harness.X))
    expected = harness.fit(harness.X, sample_weight=weights)[0]
    scores = harness.fit(harness.X, sample_weight=weights, sample_rows=40)[0]
    _require_equal_axes(scores, expected, "weighted blocks differ from the same rows in memory")
