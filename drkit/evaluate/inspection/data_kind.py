"""Recognize categories, counts and compositions, and select the preprocessing for each.

All thresholds are heuristics that trade missed tables against false positives.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from drkit.core.contract.notes import Note
from drkit.core.inputs.frames import is_frame, is_pandas_frame
from drkit.core.inputs.table import Table
from drkit.errors import Message, Parameter, format_list
from drkit.numerics import Array, Matrix, compute_mean_and_variance, is_sparse

_MIN_COUNT_COLUMNS = 5
_MIN_ZERO_FRACTION = 0.1  # of a table of counts
_MIN_LARGEST_COUNT = 5  # Flags and genotypes are below it.
_MAX_TEXT_DENSITY = 0.02  # Term counts are usually sparser, and gene counts denser.
_MIN_PARTS = 3
_ROW_SUM_TOLERANCE = 0.01  # relative; it admits rounded percentages
_MAX_VARIANCE_RATIO = 0.05  # of the row sums, to that under independent columns
_MIN_ROWS = 10


@dataclass(frozen=True)
class Route:
    """A finding about the kind of the data, with the keywords of ``reduce`` that suit it."""

    note: Note
    keywords: dict[str, Any]


def find_category_names(X: Any, text_names: list[str]) -> list[str]:
    """Return the categories of a Table, or those of a frame's ``text_names`` whose values recur."""
    if isinstance(X, Table):
        return list(X.categories)
    if not (is_frame(X) and text_names):
        return []
    frame = X if is_pandas_frame(X) else X[text_names].to_pandas()
    return [
        str(name)
        for name, column in frame.items()
        if str(name) in text_names
        and column.dtype.kind not in "mM"
        and 1 < column.astype(str).nunique() <= len(frame) / 2
    ]


def build_category_route(names: list[str], has_numbers: bool) -> Route:
    message = Message(
        t"Categorical columns, which the other findings omit: {format_list(names)}. "
        t"{'famd' if has_numbers else 'mca'} and {Parameter('metric', 'gower')} take them as they "
        t"are, and other methods with {Parameter('categorical', 'one_hot')}."
    )
    scaling = {"standardize": True} if has_numbers else {}
    return Route(Note("categories", message), {"categorical": "one_hot"} | scaling)


def _is_fixed_total(sums: Array, X: Matrix) -> bool:
    """Return whether the row sums equal one round number by construction.

    Sums of many columns are also similar by chance, and equal after quantile normalization.
    """
    total = float(f"{sums.mean():.2g}")
    if np.abs(sums - total).max() > _ROW_SUM_TOLERANCE * total:
        return False
    independent_variance = compute_mean_and_variance(X)[1].sum()
    return bool(np.square(sums - total).mean() < _MAX_VARIANCE_RATIO * independent_variance)


def detect_count_route(X: Matrix) -> Route | None:
    """Recognize rows of counts, or of the parts of a constant total. ``X`` has no NaN."""
    (row_count, column_count), values = X.shape, X if isinstance(X, np.ndarray) else X.data
    if row_count < _MIN_ROWS or column_count < _MIN_PARTS or values.min() < 0:
        return None
    values = values[values > 0]
    if values.min() == values.max():  # Indicators.
        return None
    sums, density = X.sum(axis=1, dtype=np.float64), len(values) / (row_count * column_count)
    if _is_fixed_total(sums, X):
        name = "clr" if density == 1 and not is_sparse(X) else "hellinger"
        message = Message(
            t"Each row sums to about {sums.mean():.4g}, so the columns are parts of a whole, which "
            t"correlate spuriously. Pass {Parameter('normalization', name)}."
        )
        return Route(Note("compositional", message), {"normalization": name})
    if column_count < _MIN_COUNT_COLUMNS or density > 1 - _MIN_ZERO_FRACTION:
        return None
    if values.max() < _MIN_LARGEST_COUNT or (values % 1).any():
        return None
    # Small counts are the most frequent, unlike the values of pixels and rating scales.
    distinct = np.unique_counts(values)
    if distinct.values[distinct.counts.argmax()] != 1:
        return None
    message = Message(
        t"The values look like raw counts, with row totals from {sums.min():,.0f} to "
        t"{sums.max():,.0f}. Pass {Parameter('normalization', 'tfidf')} for words, "
        t"{Parameter('normalization', 'log1p_total')} for genes, or "
        t"{Parameter('normalization', 'hellinger')} for species."
    )
    name = "tfidf" if density < _MAX_TEXT_DENSITY else "log1p_total"
    return Route(Note("counts", message), {"normalization": name})
