"""Findings about rows.

All thresholds are heuristics that trade missed problems against false positives.
"""

from collections.abc import Iterator

import numpy as np

from drkit.core.contract.notes import Note
from drkit.core.inputs.features import Features
from drkit.errors import format_count, format_list
from drkit.evaluate.inspection.sample import MIN_ROWS_FOR_PATTERNS, RowSample
from drkit.numerics import Array, Matrix, find_duplicate_rows, run_blocks, search_graph

# The distance of a near-duplicate, as a fraction of the median distance to the tenth neighbor.
_NEAR_DUPLICATE_FRACTION = 0.01
_BLOCK_ENTRIES = 2**17  # 1 MiB of float64 for each temporary array


def find_outlying_rows(X: Matrix, sample: RowSample) -> Array:
    """Return the indices of rows far from the median (the origin if sparse), most distant first."""
    if isinstance(X, np.ndarray):
        low, center, high = np.quantile(sample.X, [0.05, 0.5, 0.95], axis=0)
        scale = high - low
        # A nearly constant column has no range of its own, so it gets the largest one.
        scale = np.where(scale > 0, scale, scale.max() or 1.0)

        def compute_distances(start: int, stop: int) -> Array:
            return np.asarray(np.linalg.norm((X[start:stop] - center) / scale, axis=1))

        blocks = run_blocks(compute_distances, len(X), _BLOCK_ENTRIES // X.shape[1])
        distances = np.concatenate(blocks)
    else:
        distances = np.sqrt(X.power(2).sum(axis=1))
    median, upper = np.quantile(distances, [0.5, 0.9])
    outliers = np.flatnonzero(distances > max(upper + 6 * (upper - median), 3 * median))
    return outliers[np.argsort(-distances[outliers])]


def inspect_rows(
    features: Features, sample: RowSample, outliers: Array, ids: Array | None
) -> Iterator[Note]:
    if len(outliers):
        names = (outliers if ids is None else ids[outliers]).tolist()
        yield Note("outlying_rows", f"Rows far from all the others: {format_list(names)}.")
    is_duplicate = find_duplicate_rows(features.X) != np.arange(features.X.shape[0])
    if is_duplicate.any():
        count = format_count(is_duplicate.sum(), "duplicate row")
        yield Note("duplicate_rows", f"X has {count}. Split across folds, they inflate a score.")
    # In three dimensions or fewer, rows are very close by chance.
    if len(sample.indices) > MIN_ROWS_FOR_PATTERNS and sample.scores.shape[1] > 3:
        distances = search_graph(sample.scaled, 10).distances
        is_near = distances[:, 0] < _NEAR_DUPLICATE_FRACTION * np.median(distances[:, -1])
        if is_near.any():
            count = f"{is_near.sum():,} of {len(is_near):,} rows examined{sample.scaling_clause}"
            yield Note("near_duplicates", f"{count} are near-duplicates.")
    if isinstance(sample.X, np.ndarray) and _looks_transposed(sample.X):
        message = (
            "The row means vary far more than the column means, which is typical of features and "
            "not of samples. If each column is a sample, transpose the table."
        )
        yield Note("looks_transposed", message, serious=True)


def _looks_transposed(X: Array) -> bool:
    """Features have means of their own, so column means normally explain the most variance."""
    if min(X.shape) < 5:
        return False
    return bool(X.mean(axis=1).var() / X.var() > 0.6 and X.mean(axis=0).var() / X.var() < 0.05)
