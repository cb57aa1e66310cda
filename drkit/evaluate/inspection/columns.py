"""Findings about columns.

All thresholds are heuristics that trade missed problems against false positives.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from drkit.core.contract.notes import Note
from drkit.core.inputs.features import Features
from drkit.core.inputs.validation import build_dominant_column_notes
from drkit.errors import Message, Parameter
from drkit.evaluate.inspection.sample import MIN_ROWS_FOR_PATTERNS, RowSample
from drkit.numerics import Array, Matrix, compute_mean_and_variance, to_dense

_MAX_STD_RATIO = 10.0  # of the 90th to the 10th percentile of the columns' standard deviations
_MIN_BLOCK_CORRELATION = 0.9  # absolute Pearson correlation
_MAX_CORRELATION_COLUMNS = 2000  # The correlation matrix is quadratic in this count.
_MAX_CATEGORY_COUNT = 10  # distinct values of a column that looks like a category code
_MAX_UNIFORM_DISTANCE = 0.1  # Kolmogorov distance of an ID column from a uniform distribution


def select_numeric_columns(frame: Any) -> tuple[Any, list[str]]:
    """Return the numeric part of a pandas or polars frame, and the other columns' names."""
    if isinstance(frame, pd.DataFrame):
        numeric = frame.infer_objects().select_dtypes(["number", "bool"], exclude="timedelta")
    else:
        numeric = frame.select(name for name, dtype in frame.schema.items() if dtype.is_numeric())
    return numeric, [str(name) for name in frame.columns if name not in numeric.columns]


def summarize_columns(features: Features, imputed: Matrix) -> pd.DataFrame:
    """Build `Inspection.columns`."""
    mean, variance = compute_mean_and_variance(imputed)
    statistics = {
        "missing": (features.X != features.X).sum(axis=0) / imputed.shape[0],
        "mean": mean,
        "deviation": np.sqrt(variance),
        "variance_share": variance / variance.sum(),
    }
    return pd.DataFrame(statistics, pd.Index(features.names or range(len(mean)), name="feature"))


def inspect_columns(
    features: Features, imputed: Matrix, summary: pd.DataFrame, sample: RowSample
) -> Iterator[Note]:
    missing, std = summary["missing"].to_numpy(), summary["deviation"].to_numpy()
    if missing.any():
        worst = (
            f"at most {missing.max():.1%}, in {features.format_columns([int(missing.argmax())])}"
        )
        message = f"{missing.mean():.2%} of the values are missing; {worst}."
        yield Note("missing_values", message, serious=bool(missing.max() > 0.5))
    if len(constant := np.flatnonzero(std == 0)):
        yield Note(
            "constant_columns", f"The values are constant in {features.format_columns(constant)}."
        )
    if not isinstance(imputed, np.ndarray):
        return
    yield from build_dominant_column_notes(imputed, features)
    low, high = np.quantile(std[std > 0], [0.1, 0.9])
    if high > _MAX_STD_RATIO * low:
        message = Message(
            t"The columns' standard deviations range from about {low:.2g} to {high:.2g}. If their "
            t"units differ, pass {Parameter('standardize', True)}."
        )
        yield Note("mixed_units", message)
    has_enough_rows = len(sample.indices) >= MIN_ROWS_FOR_PATTERNS
    if has_enough_rows:
        yield from _detect_code_columns(features, imputed, to_dense(sample.X))
    yield from _detect_outlying_channels(features, std)
    if has_enough_rows:
        yield from _detect_correlated_blocks(features, to_dense(sample.scaled), std)


def _detect_code_columns(features: Features, X: Array, sample: Array) -> Iterator[Note]:
    """Find integer columns that hold IDs or category codes instead of measurements."""
    sorted_sample, sample_size = np.sort(sample, axis=0), len(sample)
    is_integer = (sample == np.round(sample)).all(axis=0)
    distinct_counts = 1 + np.count_nonzero(np.diff(sorted_sample, axis=0), axis=0)
    max_code_columns = max(1, X.shape[1] // 5)  # With more, X is probably a table of counts.

    def is_id_column(j: int) -> bool:
        """Amounts and counts also seldom repeat, but IDs increase or are uniformly distributed."""
        if np.count_nonzero(np.diff(X[:, j]) > 0) > 0.9 * (len(X) - 1):
            return True
        uniform = np.linspace(sorted_sample[0, j], sorted_sample[-1, j], sample_size)
        distance = np.abs(sorted_sample[:, j] - uniform).max() / np.ptp(uniform)
        is_uniform = distance < max(_MAX_UNIFORM_DISTANCE, 1.5 / np.sqrt(sample_size))
        return bool(is_uniform and is_integer.sum() <= max_code_columns)

    mostly_distinct = np.flatnonzero(is_integer & (distinct_counts > 0.9 * sample_size))
    if ids := list(filter(is_id_column, mostly_distinct.tolist())):
        message = (
            f"The values in {features.format_columns(ids)} look like IDs or counters. Exclude them."
        )
        yield Note("id_like_columns", message, serious=True)
    max_distinct = min(_MAX_CATEGORY_COUNT, sample_size // 5)
    codes = np.flatnonzero(is_integer & (distinct_counts > 1) & (distinct_counts <= max_distinct))
    if 0 < len(codes) <= max_code_columns:
        message = (
            f"There are only a few distinct integers in {features.format_columns(codes)}. "
            "A label or a category code should not be a feature."
        )
        yield Note("label_like_columns", message)


def _detect_outlying_channels(features: Features, std: Array) -> Iterator[Note]:
    """Among columns of one scale, such as sensors, find those with a far larger or smaller one."""
    varying = np.flatnonzero(std)
    log_std = np.log10(std[varying])
    low, median, high = np.quantile(log_std, [0.1, 0.5, 0.9])
    outliers = varying[np.abs(log_std - median) > 1]
    if len(varying) >= 8 and high - low < 0.5 and len(outliers):
        names = features.format_columns(outliers)
        message = f"The scale of {names} differs over tenfold from the median."
        yield Note("outlying_channels", message)


def _detect_correlated_blocks(features: Features, scaled: Array, std: Array) -> Iterator[Note]:
    examined = np.sort(np.argsort(-std)[:_MAX_CORRELATION_COLUMNS])
    z_scores = scaled[:, examined]
    is_correlated = np.abs(z_scores.T @ z_scores) > _MIN_BLOCK_CORRELATION * len(z_scores)
    block_ids = connected_components(is_correlated, directed=False)[1]
    block_sizes = np.bincount(block_ids)
    if block_count := np.count_nonzero(block_sizes > 1):
        largest = features.format_columns(examined[block_ids == block_sizes.argmax()])
        message = (
            f"Blocks of columns that correlate above {_MIN_BLOCK_CORRELATION}: {block_count}. A "
            f"block counts several times in every distance. The largest is {largest}."
        )
        yield Note("correlated_blocks", message)
