"""Learn the preprocessing from the training rows."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drkit.core.contract.component import Component, Traits
from drkit.core.contract.notes import Note
from drkit.core.inputs.categorical import read_mixed_features
from drkit.core.inputs.column_statistics import ColumnStatistics
from drkit.core.inputs.encoding_statistics import EncodingStatistics
from drkit.core.inputs.features import Features
from drkit.core.inputs.imputation import Missing as Missing
from drkit.core.inputs.imputation import compute_fill_values, fill_missing
from drkit.core.inputs.preprocessing_options import (
    PreprocessingOptions,
    uses_gower,
)
from drkit.core.inputs.preprocessing_steps import Preprocessing
from drkit.errors import InputError, Parameter, format_count
from drkit.numerics import (
    Array,
    Matrix,
    Metric,
    get_metric_properties,
    is_sparse,
    select_spaced_indices,
)

# X is recentered when a column's offset exceeds this multiple of its range. Squaring such values
# cancels about 3 of float32's 7 digits, or 8 of float64's 16. A heuristic: recentering copies X.
_MAX_OFFSET_RATIO = {np.float32: 30.0, np.float64: 1e4}
# Indicators are sparse from this many columns, and this many for each input column. Heuristics:
# CSR then takes at most half the memory, and below that the dense solvers are faster.
_MIN_SPARSE_WIDTH, _MIN_SPARSE_EXPANSION = 100, 4


@dataclass(frozen=True, eq=False)
class DatasetStatistics:
    """What was learned from all rows, for features that are a sample of them."""

    columns: ColumnStatistics  #: of the encoded rows
    fill: Array | None
    encoder: Preprocessing | None = None  #: the result of `EncodingStatistics.build_steps`


def learn_preprocessing(
    features: Features,
    method: Component,
    options: PreprocessingOptions,
    notes: list[Note],
    dataset: DatasetStatistics | None = None,
    weights: Array | None = None,
) -> tuple[Preprocessing, Matrix]:
    """Return the preprocessing that the options and traits require, and the preprocessed rows.

    Each change to the data is appended to ``notes``. A row counts as often as its weight says.
    """
    traits, is_gower = method.get_active_traits(), uses_gower(method)
    is_sparse_input, metric = is_sparse(features.X), get_metric_properties(method.row_metric)
    if is_gower and traits.linear and features.levels:
        raise InputError(
            t"{method.name} is linear, so it cannot map the level codes of the Gower distance. "
            t"Pass {Parameter('categorical', 'one_hot')} with another metric."
        )
    steps = Preprocessing(
        features.X.shape[1],
        "float32" if features.X.dtype == np.float32 else "float64",
        sparse=is_sparse_input and traits.sparse and not is_gower,
        keeps_gaps=(is_gower and not traits.linear)
        or (traits.missing and options.missing == "error"),
        non_negative=traits.non_negative or metric.non_negative or method.pairwise == "distances",
        is_distances=method.pairwise == "distances",
    )
    if is_sparse_input and not steps.sparse:
        notes.append(Note("made_dense", f"{method.name} needs dense data, so X was made dense."))
    elif is_sparse_input and options.normalization == "clr":
        notes.append(Note("made_dense", "Log ratios have no zeros, so X was made dense."))
        steps = replace(steps, sparse=False)
    if features.levels or options.normalization:
        encoder = (dataset and dataset.encoder) or EncodingStatistics.from_features(
            features, options.normalization, weights
        ).build_steps(method, options)
        steps = _add_encoder(steps, encoder, traits)
        notes += _build_encoder_notes(steps, features)
        features = steps.encode_rows(features, notes)
    steps = _learn_fill(steps, features, options.missing, notes, dataset, weights)
    X = steps.impute_rows(features)
    features = replace(features, X=X, has_missing=features.has_missing and steps.keeps_gaps)
    if is_gower:  # The result would be the same after standardizing.
        minimum, maximum = _compute_column_bounds(X, weights)
        steps = _set_units(steps, minimum, np.where(maximum > minimum, maximum - minimum, 1))
    elif options.standardize:
        can_center = not (steps.non_negative or metric.row_transform == "binarize")
        can_center &= options.normalization == "clr" or not is_sparse_input
        stats = dataset.columns if dataset else ColumnStatistics.from_features(features, weights)
        if dataset and dataset.fill is not None:
            stats = stats.fill_missing(dataset.fill)
        scale = compute_column_scale(stats.mean, stats.variance, X.dtype)
        steps = _set_units(steps, stats.mean if can_center else None, scale)
        centering = "and centered it" if can_center else "without centering"
        column = "numeric column" if steps.encoding else "column"
        notes.append(Note("standardized", f"Scaled each {column} to unit variance {centering}."))
    if steps.center is None and traits.shift_invariant and not (is_sparse(X) or steps.non_negative):
        steps = _set_units(steps, _find_large_offset(features, steps), steps.scale)
    return steps, steps.expand_indicators(steps.center_and_scale(X))


class _GenericComponent(Component):
    """Traits for callers that fit no method and accept any dense or sparse matrix."""

    name = "this metric"
    traits = Traits(sparse=True)
    metric: Any = "euclidean"

    @property
    def row_metric(self) -> Any:
        return self.metric


def learn_metric_preprocessing(
    X: Any,
    options: PreprocessingOptions,
    metric: Metric = "euclidean",
    weights: Array | None = None,
) -> tuple[Preprocessing, Matrix]:
    """Read ``X``, and run `learn_preprocessing` for a metric alone. Sparse rows stay sparse."""
    component = _GenericComponent(metric=metric)
    features = read_mixed_features(X, options.resolve_categorical_columns(component))
    return learn_preprocessing(features, component, options, [], weights=weights)


def read_metric_rows(X: Any, metric: Metric) -> Matrix:
    """Return the rows that a search under ``metric`` takes, or raise if they are not valid."""
    return learn_metric_preprocessing(X, PreprocessingOptions(), metric)[1]


def impute_missing(features: Features, statistic: Missing) -> Matrix:
    """Return the matrix with each missing value set to its column's median or mean."""
    if not features.has_missing:
        return features.X
    return fill_missing(features.X, compute_fill_values(features, statistic))


def compute_column_scale(mean: Array, variance: Array, dtype: np.dtype) -> Array:
    """Compute the standard deviations, with 1 for a column that is constant up to round-off."""
    std = np.sqrt(variance)
    if not np.isfinite(std).all():
        raise InputError("X has values too large to square. Rescale or remove them.")
    return np.where(std > np.finfo(dtype).eps * np.abs(mean), std, 1.0)


def _add_encoder(steps: Preprocessing, encoder: Preprocessing, traits: Traits) -> Preprocessing:
    steps = replace(steps, encoding=encoder.encoding, normalization=encoder.normalization)
    if steps.encoding is None:
        return steps
    min_width = max(_MIN_SPARSE_WIDTH, _MIN_SPARSE_EXPANSION * steps.n_features)
    return replace(steps, sparse=traits.sparse and steps.encoded_width >= min_width)


def _build_encoder_notes(steps: Preprocessing, features: Features) -> list[Note]:
    notes = []
    if steps.normalization:
        notes.append(Note("normalized", steps.normalization.describe_formula()))
    if (encoding := steps.encoding) is None:
        return notes
    message = f"Read {features.format_columns(encoding.columns)} as categorical"
    if encoding.indicator_values is not None:
        count = format_count(sum(map(len, encoding.levels)), "indicator")
        message += f", with {count}. Those of one column have a total variance of 1"
    notes.append(Note("encoded_categories", f"{message}."))
    return notes


def _learn_fill(
    steps: Preprocessing,
    features: Features,
    missing: Missing,
    notes: list[Note],
    dataset: DatasetStatistics | None,
    weights: Array | None,
) -> Preprocessing:
    if missing == "error" and not (features.has_missing or dataset):
        return steps
    missing_counts = dataset.columns.missing_counts if dataset else features.count_missing()
    if dataset:
        is_empty = dataset.columns.weights == 0
    elif weights is None:
        is_empty = missing_counts == features.X.shape[0]
    else:
        is_empty = features.take_rows(weights > 0).count_missing() == np.count_nonzero(weights)
    if len(empty_columns := is_empty.nonzero()[0]):
        message = f"X has only missing values in {features.format_columns(empty_columns)}."
        if missing == "error":
            raise InputError(message)
        notes.append(Note("empty_columns", f"{message} They are filled with 0.", serious=True))
    if missing == "error":
        return steps
    fill = dataset.fill if dataset else compute_fill_values(features, missing, weights)
    if steps.encoding and fill is not None:  # Only the Gower distance has missing codes.
        fill, missing_counts = fill.copy(), missing_counts.copy()
        fill[list(steps.encoding.columns)], missing_counts[list(steps.encoding.columns)] = np.nan, 0
    if missing_counts.any():
        count = format_count(missing_counts.sum(), "missing value")
        columns = features.format_columns(np.flatnonzero(missing_counts))
        notes.append(Note("filled_gaps", f"Filled {count} in {columns} with the {missing}."))
    return replace(steps, fill=fill)


def _set_units(steps: Preprocessing, center: Array | None, scale: Array | None) -> Preprocessing:
    """Set the center and the scale of the numeric columns. Level codes keep their values."""
    if center is None and scale is steps.scale:
        return steps
    if steps.encoding:
        is_code = np.isin(np.arange(steps.n_features), steps.encoding.columns)
        center = None if center is None else np.where(is_code, 0.0, center)
        scale = None if scale is None else np.where(is_code, 1.0, scale)
    return replace(steps, center=center, scale=scale)


def _compute_column_bounds(X: Array, weights: Array | None) -> Array:
    """Compute the minimum and the maximum of each column's observed values; 0 if there are none."""
    X = X if weights is None else X[weights > 0]
    return np.nan_to_num(np.array([np.fmin.reduce(X), np.fmax.reduce(X)], np.float64))


def _find_large_offset(features: Features, steps: Preprocessing) -> Array | None:
    """Return a robust center if any numeric column is far from the origin, and otherwise None.

    The median and the trimmed range of seven rows are cheap, and tolerate an outlier on each side.
    """
    X = impute_missing(features, "mean")
    rows = np.sort(X.take(select_spaced_indices(len(X), 7), axis=0), axis=0)
    trim = 1 if len(rows) > 3 else 0
    median, trimmed_range = rows[len(rows) // 2], rows[-1 - trim] - rows[trim]
    is_large = np.abs(median) > _MAX_OFFSET_RATIO[X.dtype.type] * trimmed_range
    if steps.encoding:
        is_large[list(steps.encoding.columns)] = False
    return median.astype(np.float64) if is_large.any() else None
