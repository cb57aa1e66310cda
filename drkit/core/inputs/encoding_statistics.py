"""Learn the levels and the normalization, from all rows at once or block by block."""

from dataclasses import dataclass, replace
from typing import Self

from drkit.core.contract.component import Component
from drkit.core.inputs.encoding import CategoryEncoding, LevelCounts
from drkit.core.inputs.features import Features, format_columns
from drkit.core.inputs.normalization import CountStatistics, Normalization, NormalizationName
from drkit.core.inputs.preprocessing_options import (
    PreprocessingOptions,
    takes_level_codes,
    uses_gower,
)
from drkit.core.inputs.preprocessing_steps import Preprocessing, mask_codes
from drkit.errors import InputError, Parameter
from drkit.numerics import Array

# A column with this many levels, and this many per row, is an identifier. Heuristics that spare
# small tables, and tolerate a few repeated identifiers.
_MIN_IDENTIFIER_LEVELS, _MIN_IDENTIFIER_FRACTION = 20, 0.9


@dataclass(frozen=True, eq=False)
class EncodingStatistics:
    """What `Preprocessing.encode_rows` learns, in a form that merges across blocks of rows."""

    n_rows: int
    n_features: int
    names: tuple[str, ...] | None
    levels: LevelCounts
    counts: CountStatistics | None

    @classmethod
    def from_features(
        cls, features: Features, normalization: NormalizationName | None, weights: Array | None
    ) -> Self:
        levels = LevelCounts.from_features(features, weights)
        counts = None
        if normalization:
            numbers = mask_codes(features.X, tuple(features.levels))
            counts = CountStatistics.from_rows(numbers, normalization, weights)
        return cls(features.X.shape[0], features.X.shape[1], features.names, levels, counts)

    def merge(self, other: EncodingStatistics) -> EncodingStatistics:
        """Return the statistics of both sets of rows."""
        counts = self.counts.merge(other.counts) if self.counts and other.counts else None
        n_rows, levels = self.n_rows + other.n_rows, self.levels.merge(other.levels)
        return replace(self, n_rows=n_rows, levels=levels, counts=counts)

    def build_steps(self, method: Component, options: PreprocessingOptions) -> Preprocessing:
        """Return the preprocessing with only its encoding and normalization."""
        min_count = max(_MIN_IDENTIFIER_LEVELS, _MIN_IDENTIFIER_FRACTION * self.n_rows)
        if indices := [j for j, counts in self.levels.counts.items() if len(counts) >= min_count]:
            raise InputError(
                f"Nearly every row has a level of its own in {format_columns(self.names, indices)}"
                ". Exclude identifiers and free text, and pass measurements as numbers."
            )
        encoding = normalization = None
        if self.levels.counts:
            encoding = CategoryEncoding.from_counts(
                self.levels,
                self.n_features,
                one_hot=not takes_level_codes(method),
                keeps_missing=uses_gower(method),
            )
        if options.normalization and self.counts:
            if len(self.levels.counts) == self.n_features:
                option = Parameter("normalization", options.normalization)
                raise InputError(t"{option} needs numeric columns, and all are categorical.")
            normalization = Normalization.from_statistics(options.normalization, self.counts)
        return Preprocessing(
            self.n_features, "float64", encoding=encoding, normalization=normalization
        )
