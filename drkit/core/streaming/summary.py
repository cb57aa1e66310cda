"""A mergeable summary of row blocks, whose size is independent of the row count."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Self

import numpy as np

from drkit.core.contract.component import Traits
from drkit.core.inputs.categorical import CategoricalColumns, read_mixed_features
from drkit.core.inputs.column_statistics import ColumnStatistics
from drkit.core.inputs.encoding_statistics import EncodingStatistics
from drkit.core.inputs.features import Features, convert_features
from drkit.core.inputs.imputation import Missing, compute_fill_values
from drkit.core.inputs.normalization import NormalizationName
from drkit.core.inputs.preprocessing import DatasetStatistics
from drkit.core.inputs.preprocessing_steps import Preprocessing
from drkit.core.inputs.schema import TableSchema
from drkit.core.inputs.table import Table
from drkit.core.inputs.targets import MAX_FLOAT_CLASSES, read_labels, read_y_array, resolve_y
from drkit.core.streaming.reservoir import RowSample
from drkit.errors import InputError, Parameter
from drkit.numerics import Array, Moments, is_sparse

# Default sample sizes in rows. All are heuristics that trade accuracy for time and memory.
_SAMPLE_ROWS_BY_COST = {"n": 100_000, "n log n": 100_000, "n^2": 5_000, "n^3": 2_000}
_STREAMING_SAMPLE_ROWS = 10_000  # The axes of a streaming method do not depend on the sample.
# The sample of a wide table is cut to this many values (256 MB in float64), down to the minimum.
_MAX_SAMPLE_ENTRIES, _MIN_SAMPLE_ROWS = 2**25, 1_000
# Distinct values of an optional y above which the sample is not stratified. A heuristic: each
# stratum keeps a row, so that a numeric target would otherwise make the sample grow without bound.
_MAX_STRATA = 1_000


@dataclass(frozen=True, eq=False, kw_only=True)
class StreamConfig:
    """What to collect from each block. It holds no method, so a worker needs no plugin for it."""

    traits: Traits
    missing: Missing
    seed: int
    sample_rows: int | None = None
    total_rows: int | None = None  #: if known in advance
    feature_names: tuple[str, ...] | None = None  #: to match each block's columns to
    fill: Array | None = None  #: without it, a block with missing values yields no moments
    #: If set, the sample is not random: it has the rows for which this is positive and highest.
    measure_distances: Callable[[Features], Array] | None = None
    categorical: CategoricalColumns = ()
    normalization: NormalizationName | None = None
    encoder: Preprocessing | None = None  #: the levels and the normalization of all rows

    @property
    def needs_encoder(self) -> bool:
        """Whether this pass only learns ``encoder``, without which rows cannot be summarized."""
        return self.encoder is None and bool(self.categorical or self.normalization)

    @property
    def streams(self) -> bool:
        """Whether to collect moments. They cannot represent NaN that the method models itself."""
        return self.traits.streams and not (self.traits.missing and self.missing == "error")

    def compute_sample_size(self, n_features: int) -> int:
        """Return ``sample_rows``, or the default for the method's cost and the table's width."""
        if self.needs_encoder:
            return 1
        n_features = self.encoder.encoded_width if self.encoder else n_features
        default = _STREAMING_SAMPLE_ROWS if self.streams else _SAMPLE_ROWS_BY_COST[self.traits.cost]
        max_rows = max(_MIN_SAMPLE_ROWS, _MAX_SAMPLE_ENTRIES // n_features)
        return self.sample_rows or min(default, max_rows)

    def encode_rows(self, features: Features) -> Features:
        """Return the rows with the level codes of the whole table, and normalized."""
        return self.encoder.encode_rows(features, []) if self.encoder else features


@dataclass(frozen=True, eq=False, repr=False)
class StreamSummary:
    """The column statistics, a row sample and the moments of consecutive blocks.

    While the sample holds every row, the moments are omitted: for wide data they are far larger.
    """

    config: StreamConfig
    feature_names: tuple[str, ...] | None
    statistics: ColumnStatistics  #: of the encoded rows
    classes: Array | None  #: None if the sample is not stratified
    sample: RowSample  #: with the level codes of ``config.encoder``, and not normalized
    moments: Moments | None = None  #: of the rows that a streaming method can use
    schema: TableSchema | None = None  #: how the blocks were read from a file
    encoding: EncodingStatistics | None = None  #: if ``config.needs_encoder``

    @classmethod
    def from_block(
        cls, config: StreamConfig, block_index: int, X: Any, y: Any, weights: Array | None = None
    ) -> Self:
        """Summarize one block. ``block_index`` and the seed determine its random draws."""
        columns = config.encoder.categorical_columns if config.encoder else config.categorical
        features, y = read_mixed_features(X, columns, config.feature_names), resolve_y(X, y)
        (n, d), encoding = features.X.shape, config.encoder and config.encoder.encoding
        rows = encoding.recode_levels(features, []).X if encoding else features.X
        y = None if y is None else read_y_array(y, n)
        codes, classes = _assign_strata(y, n, config.traits)
        size = config.compute_sample_size(d)
        if config.measure_distances:
            distances = config.measure_distances(features)
            sample = RowSample.from_distances(rows, y, codes, size, distances)
        else:
            # The merged sample ends near priority size / total_rows; the margin covers randomness.
            total_rows = config.total_rows
            max_priority = 1.0 if total_rows is None else (1.2 * size + 100) / total_rows
            rng = np.random.default_rng([config.seed, block_index])
            sample = RowSample.from_block(rows, y, codes, size, max_priority, rng, weights)

        schema = X.schema if isinstance(X, Table) else None
        if config.needs_encoder:
            statistics = ColumnStatistics.from_features(features)
            learned = EncodingStatistics.from_features(features, config.normalization, weights)
            return cls(config, features.names, statistics, classes, sample, None, schema, learned)
        features = config.encode_rows(features)
        _build_preprocessing(config, features, None).impute_rows(
            features
        )  # Raises for invalid values.
        is_sampled = len(sample.codes) < n
        moments = (
            _compute_moments(config, features, codes, classes, weights) if is_sampled else None
        )
        if (
            moments
            and moments.count == n
            and weights is None
            and not (features.has_missing or encoding)
        ):
            sum_of_squares = moments.scatter.diagonal().copy()
            statistics = ColumnStatistics.from_complete_rows(n, n, moments.mean, sum_of_squares)
        else:
            statistics = ColumnStatistics.from_features(features, weights)
        return cls(config, features.names, statistics, classes, sample, moments, schema)

    @property
    def n_rows(self) -> int:
        return self.statistics.n_rows

    @property
    def is_complete(self) -> bool:
        """Whether the sample holds every row."""
        return len(self.sample.codes) == self.n_rows

    @property
    def needs_fill(self) -> bool:
        """Whether missing values exclude rows from the moments until ``config.fill`` is set."""
        has_missing = bool(self.statistics.missing_counts.any())
        return has_missing and self.config.streams and self.config.fill is None

    def resolve_fill(self) -> Array | None:
        """Return each column's fill value: the exact mean, or the median of the sample."""
        if self.config.fill is not None or self.config.missing == "error":
            return self.config.fill
        if self.config.missing == "mean":
            return self.statistics.mean
        features = self.config.encode_rows(self.read_rows(self.sample))
        is_observed = features.count_missing() < len(self.sample.codes)
        medians = compute_fill_values(features, "median", self.sample.weights)
        return np.where(is_observed, medians, self.statistics.mean)

    def build_dataset_statistics(self, fill: Array | None) -> DatasetStatistics:
        """Return what a fit to the sample takes from all rows."""
        return DatasetStatistics(self.statistics, fill, self.config.encoder)

    def read_rows(self, sample: RowSample) -> Features:
        """Return the rows of a sample of this table, with their names and levels."""
        features, encoder = convert_features(sample.X, self.feature_names), self.config.encoder
        return (
            encoder.encoding.attach_levels(features) if encoder and encoder.encoding else features
        )

    def merge(self, other: StreamSummary) -> StreamSummary:
        """Summarize these rows followed by those of ``other``, under ``other.config``."""
        config, d, other_d = other.config, len(self.statistics.mean), len(other.statistics.mean)
        if d != other_d:
            raise InputError(f"Some rows of X have {d:,} columns, and others {other_d:,}.")
        if (self.sample.y is None) != (other.sample.y is None):
            raise InputError(
                t"{Parameter('y')} must be given for all rows or for none; None marks no label."
            )
        classes, codes = _merge_classes(self, other)
        sample = self.sample.reindex_rows(codes[0], 0).merge(
            other.sample.reindex_rows(codes[1], self.n_rows), config.compute_sample_size(d)
        )
        statistics = self.statistics.merge(other.statistics)
        merged = StreamSummary(
            config, self.feature_names, statistics, classes, sample, None, self.schema
        )
        if self.encoding and other.encoding:
            return replace(merged, encoding=self.encoding.merge(other.encoding))
        if merged.is_complete or merged.needs_fill:
            return merged
        n_classes = len(classes) if classes is not None and config.traits.y == "labels" else 0
        parts = [
            _recode_moments(moments, new_codes, n_classes)
            for summary, new_codes in zip((self, other), codes, strict=True)
            if (moments := summary._resolve_moments(config)) is not None
        ]
        return replace(merged, moments=reduce(Moments.merge, parts) if parts else None)

    def _resolve_moments(self, config: StreamConfig) -> Moments | None:
        if not self.is_complete:
            return self.moments
        features, sample = config.encode_rows(self.read_rows(self.sample)), self.sample
        return _compute_moments(config, features, sample.codes, self.classes, sample.weights)


def _assign_strata(y: Array | None, n_rows: int, traits: Traits) -> tuple[Array, Array | None]:
    """Return each row's class code and the classes; -1 and None if ``y`` holds no classes."""
    if y is not None and traits.y != "view" and (y.ndim == 1 or traits.y == "labels"):
        labels = read_labels(y)
        max_strata = _MAX_STRATA
        if traits.y == "labels":
            # The fit rejects a continuous y; until then, its strata must not fill the memory.
            max_strata = MAX_FLOAT_CLASSES if labels.is_continuous else n_rows
        if len(labels.classes) <= max_strata:
            return labels.codes, labels.classes
    return np.full(n_rows, -1), None


def _build_preprocessing(
    config: StreamConfig, features: Features, fill: Array | None
) -> Preprocessing:
    encoding = config.encoder.encoding if config.encoder else None
    return Preprocessing(
        features.X.shape[1],
        "float32" if features.X.dtype == np.float32 else "float64",
        sparse=is_sparse(features.X) or encoding is not None,
        encoding=encoding,
        fill=fill,
        keeps_gaps=config.traits.missing or config.missing != "error",
        non_negative=config.traits.non_negative,
    )


def _compute_moments(
    config: StreamConfig,
    features: Features,
    codes: Array,
    classes: Array | None,
    weights: Array | None,
) -> Moments | None:
    traits = config.traits
    if not config.streams or (features.has_missing and config.fill is None):
        return None
    steps = _build_preprocessing(config, features, config.fill)
    X = steps.expand_indicators(steps.impute_rows(features))
    n_classes = len(classes) if traits.y == "labels" and classes is not None else 0
    is_used = np.ones(len(codes), bool) if weights is None else weights > 0
    if traits.y == "labels" and classes is not None and not traits.unlabelled:
        is_used &= codes >= 0
    if not is_used.all():
        X, codes = X[is_used], codes[is_used]
        weights = None if weights is None else weights[is_used]
    # A method that inverts the scatter needs its small eigenvalues, which float32 sums lose.
    precise = traits.unit_free or n_classes > 0
    if not len(codes):
        return None
    return Moments.from_rows(X, codes, n_classes, precise=precise, weights=weights)


def _merge_classes(*summaries: StreamSummary) -> tuple[Array | None, list[Array]]:
    """Return the sorted union of two summaries' classes, and each one's new class codes."""
    class_lists = [np.empty(0) if s.classes is None else s.classes for s in summaries]
    if all(summary.classes is not None for summary in summaries):
        labels = read_labels(np.concatenate([classes.astype(object) for classes in class_lists]))
        if summaries[0].config.traits.y == "labels" or len(labels.classes) <= _MAX_STRATA:
            return labels.classes, np.split(labels.codes, [len(class_lists[0])])
    return None, [np.full(len(classes), -1) for classes in class_lists]


def _recode_moments(moments: Moments, new_codes: Array, n_classes: int) -> Moments:
    counts = np.zeros(n_classes, moments.class_counts.dtype)
    sums = np.zeros((n_classes, len(moments.mean)))
    if n_classes:
        counts[new_codes], sums[new_codes] = moments.class_counts, moments.class_sums
    return replace(moments, class_counts=counts, class_sums=sums)
