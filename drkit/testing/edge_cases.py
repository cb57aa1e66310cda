"""Checks on inputs that make implementations fail, or return a wrong result silently."""

import tracemalloc
from contextlib import suppress
from unittest import mock

import numpy as np

from drkit.core.contract.task import Task
from drkit.errors import InputError
from drkit.testing.harness import (
    Harness,
    compute_rms_radius,
    define_check,
    require,
    require_close,
    require_trustworthy,
)

# An n x n float32 array of this many rows takes 144 MB, just above the 128 MiB that
# ``require_memory`` allows without a check.
_MEMORY_CHECK_ROWS = 6_000


@define_check("Set the distinct_rows trait.")
def check_duplicate_rows(harness: Harness) -> None:
    X, n = harness.X, len(harness.X)
    rows = np.concatenate([np.arange(n), np.arange(20), np.zeros(25, int)])
    scores, info = harness.fit(X[rows], harness.take_y(rows))
    require_close(scores, scores[rows], 1e-6, "equal rows got different scores")
    require_trustworthy(X, scores[:n], harness.baseline_trustworthiness - 0.1, "with duplicates")
    indices = getattr(info.diagnostics.get("graph"), "indices", np.empty((0, 0)))
    if indices.ndim == 2:
        require((np.arange(len(indices)) != indices.T).all(), "a row is its own neighbor")


@define_check(
    "Embed each connected component, as numerics.embed_components does.",
    when=lambda harness: harness.traits.graph,
)
def check_disconnected_graph(harness: Harness) -> None:
    X, y = harness.sample_manifold(200, seed=1)
    X[1::2] += 20
    scores, info = harness.fit(X, y)
    if harness.traits.needs_connected:
        messages = [note.message for note in info.notes if note.code == "disconnected_graph"]
        require(messages and "=100 " in messages[0], "no note names the k that connects the graph")
    for rows in (slice(0, None, 2), slice(1, None, 2)):
        require_trustworthy(X[rows], scores[rows], 0.7, "within a connected component")
        relative_radius = compute_rms_radius(scores[rows]) / compute_rms_radius(scores)
        require(relative_radius > 1e-3, "a connected component collapsed to a point")


@define_check(
    "Center before taking products, or remove the shift_invariant trait.",
    when=lambda harness: harness.traits.shift_invariant,
)
def check_shift_invariance(harness: Harness) -> None:
    harness.require_same(harness.fit(harness.X + 1e8)[0], "for X + 1e8 in float64")
    X = (harness.X + 1e4).astype(np.float32)
    expected, _ = harness.fit(X.astype(np.float64) - 1e4)
    harness.require_same(harness.fit(X)[0], "for X + 1e4 in float32", expected)


@define_check("Derive widths, penalties and tolerances from the scale of task.X.")
def check_scale_invariance(harness: Harness) -> None:
    for factor in (1e-6, 1e6):
        harness.require_same(harness.fit(harness.X * factor)[0], f"for X * {factor:g}")


@define_check("Accumulate in float64, and make rank tolerances relative to each column.")
def check_mixed_column_units(harness: Harness) -> None:
    n_features = harness.X.shape[1]
    X = (harness.X * np.logspace(-3, 3, n_features)).astype(np.float32)
    scores, _ = harness.fit(X)
    if harness.traits.unit_free:
        harness.require_same(scores, "with rescaled columns")
    if harness.traits.linear and not harness.traits.iterative:
        harness.require_same(scores, "in float32", harness.fit(X.astype(np.float64))[0])
        if harness.traits.variances:
            scores, _ = harness.fit(X, n_components=n_features)
            rank = np.linalg.matrix_rank(scores / scores.std(axis=0), rtol=1e-4)
            require(rank == n_features, f"only {rank} of {n_features} directions were kept")


@define_check("Work at the numerical rank, and never divide by a zero variance.")
def check_constant_and_collinear_columns(harness: Harness) -> None:
    X = np.column_stack([np.full(len(harness.X), 0.3), harness.X])
    scores, _ = harness.fit(X)
    if harness.traits.shift_invariant:
        harness.require_same(scores, "with a constant column")
    scores, _ = harness.fit(np.column_stack([X, X[:, 1] + X[:, 2], X[:, 3]]))
    require_trustworthy(harness.X, scores, 0.7, "with collinear columns")


@define_check(
    "Call task.limit_components with the numerical rank.",
    when=lambda harness: harness.traits.linear,
)
def check_rank_one_input(harness: Harness) -> None:
    signal = harness.X[:, 0]
    for dtype in (np.float64, np.float32):
        scores, _ = harness.fit(np.outer(signal, [1.0, 0.7, 1.3, 0.9]).astype(dtype))
        for column in scores.T:
            if column.std() > 1e-4 * compute_rms_radius(scores):
                require(abs(np.corrcoef(column, signal)[0, 1]) > 0.99, "an axis is round-off noise")


@define_check("Regularize, or work in the row space, when there are more columns than rows.")
def check_wide_input(harness: Harness) -> None:
    X, y = harness.sample_manifold(40, 400)
    require_trustworthy(X, harness.fit(X, y)[0], 0.65, "on 40 rows of 400 columns")


@define_check(
    "Leave input validation to drkit, and declare the missing trait only if NaN is modeled."
)
def check_invalid_input(harness: Harness) -> None:
    harness.require_error(np.ones_like(harness.X), "equal")
    harness.require_error(harness.X[:1], "one", harness.take_y(slice(1)))
    harness.require_error(harness.X[:0], "no rows", harness.take_y(slice(0)))
    if not harness.takes_numbers:
        return  # Any value can name a level.
    for value in (np.inf, "n/a") if harness.traits.missing else (np.inf, "n/a", np.nan):
        X = harness.X.astype(object)
        X[5, 2] = value
        harness.require_error(X, "column 2")


@define_check("Bound parameters with task.limit, and raise task.refusal(...) for too few rows.")
def check_few_rows(harness: Harness) -> None:
    harness.fit(harness.X[:10], harness.take_y(slice(10)))[1].transform(harness.X[10:])
    for n_rows in (2, 3, 5):
        with suppress(InputError):  # These may be rejected, but with no other exception.
            harness.fit(harness.X[:n_rows], harness.take_y(slice(n_rows)))


@define_check(
    "Do not assume that a class has a variance or a second row.",
    when=lambda harness: harness.traits.y == "labels",
)
def check_singleton_classes(harness: Harness) -> None:
    _, info = harness.fit(harness.X, ["a", "b", *harness.y[2:]])
    require(
        info.predict(harness.X[:2], "nearest").tolist() == ["a", "b"],
        "a one-row class is not predicted",
    )


@define_check(
    "Regularize the within-class scatter instead of dropping its null space.",
    when=lambda harness: harness.traits.y == "labels" and harness.traits.needs_y,
)
def check_zero_within_class_variance(harness: Harness) -> None:
    codes = np.arange(len(harness.X)) % 3
    points = harness.X[:3][codes]
    require((harness.fit(points, codes)[1].predict(points) == codes).all(), "the classes overlap")
    X = np.column_stack([harness.X, codes])
    _, info = harness.fit(X[:100], codes[:100])
    require(np.mean(info.predict(X[100:]) == codes[100:]) > 0.9, "a column equal to y is not used")
    require(any(note.code == "possible_leak" for note in info.notes), "the leak is not noted")


@define_check("Initialize and scale with robust statistics, such as medians.")
def check_extreme_outlier(harness: Harness) -> None:
    X = harness.X.copy()
    X[0] += 1e6
    scores, _ = harness.fit(X)
    if harness.traits.view_only and harness.traits.iterative:
        minimum = harness.baseline_trustworthiness - 0.1
        require_trustworthy(X[1:], scores[1:], minimum, "with an outlier")
        require(np.ptp(scores[1:]) > 0.1 * np.ptp(scores), "the inliers collapsed to a point")


@define_check("Call numerics.require_memory before allocating an n x n array.")
def check_memory_limit(harness: Harness) -> None:
    """With no memory available, a method raises or proceeds without an n x n array.

    The fit is stopped at its first progress bar, when its arrays are allocated. It is repeated
    with ``solver="exact"``, which a method without that option rejects at once.
    """
    X, y = harness.sample_manifold(_MEMORY_CHECK_ROWS)

    def start_fits() -> None:
        for params in ({}, {"solver": "exact"}):
            with (
                mock.patch("drkit.numerics.runtime.memory.get_available_memory", return_value=0),
                mock.patch.object(Task, "progress", side_effect=InputError),
                suppress(InputError),
            ):
                harness.fit(X, y, n_jobs=1, **params)  # Buffers per thread must not add up.

    start_fits()  # Imports and compilation must not count toward the peak.
    tracemalloc.start()
    try:
        start_fits()
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    message = f"{peak_bytes / 1e6:.0f} MB were allocated without a call of require_memory"
    require(peak_bytes < 4 * _MEMORY_CHECK_ROWS**2, message)


@define_check(
    "Use level codes only as names, and handle the code -1 of an unseen level in the mapping.",
    when=lambda harness: harness.traits.categorical != "none",
)
def check_categorical_columns(harness: Harness) -> None:
    X = harness.X.astype(object)
    codes = np.digitize(harness.X[:, 0], np.quantile(harness.X[:, 0], [0.3, 0.7]))
    X[:, 0] = np.array(["low", "middle", "high"])[codes]
    expected, info = harness.fit(X)
    require_close(info.transform(X), expected, 1e-3, "transform differs on training rows")
    X[:, 0] = np.array(["b", "a", "c"])[codes]
    harness.require_same(harness.fit(X)[0], "with renamed levels", expected)
    require(
        np.isfinite(info.transform(X)).all(), "an unseen level gives scores that are not finite"
    )
