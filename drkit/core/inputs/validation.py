"""Checks of common parameters and of the training rows, and notes on misleading columns."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from drkit import numerics
from drkit.core.contract.dimension_estimator import DimensionEstimator
from drkit.core.contract.notes import Note
from drkit.core.inputs.features import Features
from drkit.core.inputs.targets import Labels
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.numerics import Array, Matrix, is_sparse, to_dense

# Values in the row sample that screens for a dominant column. A heuristic that bounds its cost.
_SCREENING_ENTRIES = 100_000
# The fraction of the total variance above which one column dominates. A heuristic: a lower value
# also warns about data whose columns share one unit.
_DOMINANT_VARIANCE_RATIO = 0.9
# The factor that the mean square must keep from the limits of its dtype. A heuristic margin for
# sums of many squares, and for differences that are far smaller than the values.
_MAGNITUDE_MARGIN = 1e12
# The error in precomputed input, relative to its largest entry, that counts as round-off.
# A heuristic, wide enough for distances that were computed in float32.
ROUNDING_TOLERANCE = 1e-4
# Rows, beyond the first of each class, that must agree before a leak is noted. A heuristic
# against matches by chance.
_MIN_LEAK_ROWS = 5


def check_choice(name: str | Parameter, value: Any, choices: Sequence[object]) -> None:
    """Raise an InputError unless the parameter's ``value`` is one of ``choices``."""
    if value not in choices:
        raise InputError(t"{name} must be one of {format_list(choices)}; got {value!r}.")


def check_integer(name: str | Parameter, value: Any, at_least: int) -> int:
    """Return the parameter's ``value`` as an int; raise unless it is one, from ``at_least`` up."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < at_least:
        raise InputError(t"{name} must be an integer from {at_least} up; got {value!r}.")
    return int(value)


def check_weight_count(weights: Array | None, row_count: int) -> None:
    """Raise an InputError unless there are no weights, or one for each row."""
    if weights is not None and len(weights) != row_count:
        raise InputError(
            t"{Parameter('sample_weight')} has {len(weights):,} values, but X has {row_count:,} "
            t"rows."
        )


def check_metric(metric: Any) -> None:
    """Raise an InputError unless ``metric`` is the name of a metric, or a callable."""
    if not callable(metric) and metric not in numerics.METRIC_NAMES:
        raise InputError(
            f"metric must be one of {format_list(numerics.METRIC_NAMES, 30)}, or a function of two "
            f"rows; got {metric!r}."
        )


def check_n_components(requested: Any) -> int | float | str | DimensionEstimator | None:
    """Validate ``n_components``, and return a count as int and a variance ratio as float."""
    if requested is None or isinstance(requested, str | DimensionEstimator):
        return requested
    if isinstance(requested, Integral) and not isinstance(requested, bool) and int(requested) >= 1:
        return int(requested)
    if isinstance(requested, Real) and 0 < float(requested) < 1:
        return float(requested)
    raise InputError(
        t"{Parameter('n_components')} must be a positive integer, a variance ratio strictly "
        t"between 0 and 1, or the name of a dimension estimator; got {requested!r}."
    )


def check_rows_differ(X: Matrix) -> None:
    """Raise an InputError unless ``X`` has two distinct rows."""
    n_rows = X.shape[0]
    if n_rows < 2:
        raise InputError("X has only one row (1 sample); there is nothing to reduce.")
    for rows in (to_dense(X[:: n_rows // 2]), X):  # Two or three rows usually decide it.
        if isinstance(rows, np.ndarray):
            is_varying = np.fmax.reduce(rows) > np.fmin.reduce(rows)
        else:
            is_varying = to_dense(rows.max(axis=0) - rows.min(axis=0))
        if is_varying.any():
            return
    raise InputError("All rows of X are equal; there is nothing to reduce.")


def check_magnitude(X: Matrix, sum_of_squares: float | None = None) -> None:
    """Raise an InputError if sums of squares of ``X`` could overflow or underflow."""
    values = X if isinstance(X, np.ndarray) else X.data
    mean_square = (sum_of_squares or numerics.compute_sum_of_squares(values)) / values.size
    tiny, huge = float(np.finfo(X.dtype).tiny), float(np.finfo(X.dtype).max)
    if mean_square > huge / _MAGNITUDE_MARGIN or mean_square < tiny * _MAGNITUDE_MARGIN:
        raise InputError(
            t"X has values too {'large' if mean_square > 1 else 'small'} to square in {X.dtype}. "
            t"Rescale them, or pass {Parameter('standardize', True)}."
        )


def check_pairwise(X: Matrix, kind: Literal["distances", "kernel"]) -> None:
    """Raise an InputError unless a precomputed training matrix is dense, square and symmetric."""
    if is_sparse(X):
        raise InputError(
            "Precomputed input must be dense: an absent entry of a sparse matrix may be zero or "
            "unknown. Pass all pairwise values, or the features with graph=drkit.knn_graph(X)."
        )
    if X.shape[0] != X.shape[1]:
        raise InputError(f"Precomputed input must be square; got shape {X.shape}.")
    tolerance = ROUNDING_TOLERANCE * max(X.max(), -X.min())
    for start in range(0, X.shape[0], 256):  # In blocks, to avoid a second n x n array.
        if np.abs(X[start : start + 256] - X[:, start : start + 256].T).max() > tolerance:
            raise InputError("Precomputed input must be symmetric; pass (X + X.T) / 2.")
    if kind == "distances" and np.diagonal(X).max() > 10 * tolerance:
        raise InputError("Precomputed distances must be 0 on the diagonal. Are these similarities?")


def clip_rounded_distances(X: Matrix) -> Matrix:
    """Set to 0 the distances that are negative by round-off, as in ``1 - cosine_similarity``.

    The tolerance is relative to each row's largest distance, so it does not depend on the batch.
    Returns ``X`` itself if no entry is negative.
    """
    if not isinstance(X, np.ndarray) or not X.min() < 0:
        return X
    lower_bounds = -ROUNDING_TOLERANCE * X.max(axis=1, keepdims=True)
    return np.where((X < 0) & (lower_bounds <= X), 0, X)


def build_dominant_column_notes(X: Matrix, features: Features) -> list[Note]:
    """Note a column that holds nearly all of the variance."""
    n, d = X.shape
    if d < 3 or not isinstance(X, np.ndarray):
        return []
    # A sample rules out most tables; the exact variances are computed only for the others.
    sample_size = max(8, min(256, _SCREENING_ENTRIES // d))
    sample = X.take(numerics.select_spaced_indices(n, sample_size), axis=0)
    sample -= sample[0].copy()  # Far from the origin, the two sums below would cancel.
    sums = np.einsum("ij->j", sample)
    sum_of_squares = np.einsum("ij,ij->j", sample, sample) - sums * (sums / len(sample))
    if not sum_of_squares.max() > _DOMINANT_VARIANCE_RATIO * sum_of_squares.sum():
        return []
    variance = numerics.compute_mean_and_variance(X)[1]
    if not variance.max() > _DOMINANT_VARIANCE_RATIO * variance.sum():
        return []
    message = Message(
        t"{variance.max() / variance.sum():.1%} of the variance is in "
        t"{features.format_columns([int(variance.argmax())])}, so it dominates the result. "
        t"If the columns are in different units, pass {Parameter('standardize', True)}."
    )
    return [Note("dominant_column", message, serious=True)]


def build_label_leak_notes(X: Matrix, features: Features, labels: Labels) -> list[Note]:
    """Note columns that are constant within each class and differ between any two classes."""
    labeled = np.flatnonzero(labels.codes >= 0)
    _, first, codes = np.unique(labels.codes[labeled], return_index=True, return_inverse=True)
    first_rows = labeled[first]  # Each other row is compared with the first row of its class.
    is_other = labeled != first_rows[codes]
    rows, reference_rows = labeled[is_other], first_rows[codes[is_other]]
    if len(first_rows) < 2 or len(rows) < _MIN_LEAK_ROWS:
        return []
    columns: Array = np.flatnonzero(to_dense(X[first_rows[:1]] != X[first_rows[1:2]]))
    start = 0
    while len(columns) and start < len(rows):
        block = slice(start, 4 * start + 2)  # Blocks grow, as the first rows rule out most columns.
        differs = X[np.ix_(rows[block], columns)] != X[np.ix_(reference_rows[block], columns)]
        columns, start = columns[differs.sum(axis=0) == 0], block.stop
    if len(columns):
        class_values = np.sort(to_dense(X[np.ix_(first_rows, columns)]), axis=0)
        columns = columns[np.diff(class_values, axis=0).all(axis=0)]
    if not len(columns):
        return []
    message = (
        f"The classes are determined by {features.format_columns(columns)} alone. If that is "
        "a copy of the label, it is a leak: remove it."
    )
    return [Note("possible_leak", message, serious=True)]
