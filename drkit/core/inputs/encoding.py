"""The levels of the categorical columns, and their codes or indicators."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from drkit import numerics
from drkit.core.contract.notes import Note
from drkit.core.inputs.categorical import sort_levels
from drkit.core.inputs.features import Features
from drkit.errors import InputError, format_count, format_list
from drkit.numerics import Array, Matrix, require_memory

#: The code of a level that the training rows lack.
UNSEEN_CODE = -1
MISSING_LEVEL_NAME = "(missing)"
_BOOLEAN_SYNONYMS: dict[str | None, str] = {"False": "0", "True": "1", "0": "False", "1": "True"}


@dataclass(frozen=True, eq=False)
class LevelCounts:
    """The total weight of each level's rows, in a form that merges across blocks of rows."""

    counts: Mapping[int, Counter[str | None]]  #: by column; None is the missing level
    has_numbers: Array  #: whether each column is numeric, and not entirely missing
    total: float

    @classmethod
    def from_features(cls, features: Features, weights: Array | None = None) -> Self:
        n, counts = features.X.shape[0], {}
        for j, levels in features.levels.items():
            codes = _read_codes(features.X[:, j], len(levels))
            totals = np.bincount(codes, weights, len(levels) + 1).tolist()
            counts[j] = +Counter[str | None](dict(zip((*levels, None), totals, strict=True)))
        has_numbers = features.count_missing() < n
        has_numbers[list(counts)] = False
        return cls(counts, has_numbers, n if weights is None else float(weights.sum()))

    def merge(self, other: LevelCounts) -> LevelCounts:
        """Return the counts of both sets of rows. A column without values has either type."""
        columns = sorted({*self.counts, *other.counts})
        has_numbers = self.has_numbers | other.has_numbers
        if conflicts := format_list(j for j in columns if has_numbers[j]):
            raise InputError(
                f"The columns at the indices {conflicts} are categorical in some rows of X and "
                "numeric in others. Give each column one type."
            )
        counts = {j: self._get_counts(j) + other._get_counts(j) for j in columns}
        return LevelCounts(counts, has_numbers, self.total + other.total)

    def _get_counts(self, column: int) -> Counter[str | None]:
        return self.counts.get(column, Counter({None: self.total}))


@dataclass(frozen=True, eq=False, repr=False)
class CategoryEncoding:
    """The training levels of each categorical column. Model files store the field names."""

    n_features: int
    columns: tuple[int, ...]  #: ascending
    levels: tuple[tuple[str | None, ...], ...]  #: sorted; a last level None is the missing level
    keeps_missing: bool  #: a missing cell stays NaN, and is no level
    indicator_values: Array | None = None  #: the nonzero value of each column's indicators, if any

    @classmethod
    def from_counts(
        cls, counts: LevelCounts, n_features: int, *, one_hot: bool, keeps_missing: bool
    ) -> Self:
        """Build the encoding. The indicators of each column get a total sample variance of 1."""
        levels, values, n = [], [], counts.total
        for column_counts in counts.counts.values():
            has_missing = None in column_counts and not keeps_missing
            named = sort_levels(level for level in column_counts if level is not None)
            levels.append((*named, None) if has_missing else named)
            sizes = np.array([column_counts[level] for level in levels[-1]], np.float64)
            values.append((n * (n - 1) / (sizes @ (n - sizes))) ** 0.5 if len(sizes) > 1 else 1.0)
        indicator_values = np.array(values) if one_hot else None
        return cls(n_features, tuple(counts.counts), tuple(levels), keeps_missing, indicator_values)

    @property
    def level_names(self) -> dict[int, tuple[str, ...]]:
        """The name of each code, by column."""
        return {
            j: tuple(MISSING_LEVEL_NAME if level is None else level for level in levels)
            for j, levels in zip(self.columns, self.levels, strict=True)
        }

    @cached_property
    def layout(self) -> numerics.IndicatorLayout:
        """The encoded columns of each input column."""
        level_counts = np.zeros(self.n_features, np.intp)
        if self.indicator_values is not None:
            level_counts[list(self.columns)] = [len(levels) for levels in self.levels]
        return numerics.IndicatorLayout(level_counts)

    def build_names(self, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        """Name the encoded columns: an indicator is ``column=level``."""
        if self.indicator_values is None:
            return names
        levels, encoded = self.level_names, []
        for j, name in enumerate(names or map(str, range(self.n_features))):
            encoded += [f"{name}={level}" for level in levels[j]] if j in levels else [name]
        return tuple(encoded)

    def recode_levels(self, features: Features, notes: list[Note]) -> Features:
        """Replace the codes of ``features.levels`` by the training codes; note unseen levels."""
        X, descriptions = features.X, []
        for j, ranks in zip(self.columns, self._ranks, strict=True):
            levels = (*features.levels[j], None)
            new_codes = np.array([ranks.get(level, UNSEEN_CODE) for level in levels], X.dtype)
            if self.keeps_missing:
                new_codes[-1] = np.nan
            is_same = np.array_equal(new_codes[:-1], np.arange(len(levels) - 1))
            if is_same and not features.has_missing:
                continue
            X = X.copy() if X is features.X else X
            codes = _read_codes(X[:, j], len(levels) - 1)
            X[:, j] = new_codes[codes]
            if len(unseen := np.unique(codes[X[:, j] == UNSEEN_CODE])):
                texts = [MISSING_LEVEL_NAME if levels[i] is None else levels[i] for i in unseen]
                descriptions.append(f"{format_list(texts)} in {features.format_columns([j])}")
        if descriptions:
            rows = (X[:, self.columns] == UNSEEN_CODE).any(axis=1).sum()
            message = (
                f"X has {format_count(rows, 'row')} with a level that the training rows lack: "
                f"{'; '.join(descriptions[:5])}. It is encoded as none of the training levels."
            )
            notes.append(Note("unseen_levels", message, serious=True))
        has_missing = features.has_missing and bool(np.isnan(X).any())
        return replace(features, X=X, has_missing=has_missing, levels={})

    def expand_indicators(self, X: Array, sparse: bool) -> Matrix:
        """Replace each column of codes by its indicators; an unseen level has only zeros."""
        if self.indicator_values is None:
            return X
        n, width, columns = len(X), int(self.layout.widths.sum()), list(self.columns)
        indices, values = self.layout.locate_cells(X), X.copy()
        values[:, columns] = np.where(X[:, columns] == UNSEEN_CODE, 0, self.indicator_values)
        if sparse:
            matrix = numerics.build_csr_rows(values, indices, width)
            matrix.eliminate_zeros()
            return matrix
        advice = "Exclude columns with many levels, or use a method that takes sparse data."
        require_memory(3 * n * width * X.itemsize, f"Encoding X as {width:,} columns", advice)
        expanded = np.zeros((n, width), X.dtype)
        np.put_along_axis(expanded, indices, values, axis=1)
        return expanded

    def collapse_indicators(self, X: Array) -> Array:
        """Replace each column's indicators by the code of the largest."""
        return X if self.indicator_values is None else self.layout.collapse_rows(X)

    def attach_levels(self, features: Features) -> Features:
        """Round the codes, and name them. The missing level and an invalid code become NaN."""
        X, named_levels = features.X.copy(), {}
        for j, levels in zip(self.columns, self.levels, strict=True):
            named_levels[j] = tuple(level for level in levels if level is not None)
            codes = np.rint(X[:, j])
            X[:, j] = np.where((codes >= 0) & (codes < len(named_levels[j])), codes, np.nan)
        return replace(features, X=X, has_missing=bool(np.isnan(X).any()), levels=named_levels)

    @cached_property
    def _ranks(self) -> list[dict[str | None, int]]:
        """The code of each level, by column. A boolean and its number denote one level."""
        return [
            {_BOOLEAN_SYNONYMS.get(level, level): code for code, level in enumerate(levels)}
            | {level: code for code, level in enumerate(levels)}
            for levels in self.levels
        ]


def _read_codes(column: Array, missing_code: int) -> Array:
    return np.where(np.isnan(column), missing_code, column).astype(np.intp)
