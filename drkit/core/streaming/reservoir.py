"""Stratified reservoir sampling: a mergeable sample of the rows of lowest random priority."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from drkit.numerics import Array, Matrix, draw_priorities, is_sparse, select_by_priority

# Rows that even the rarest class keeps, so that the method and ``predict`` see every class.
# A heuristic: a higher value over-represents rare classes.
_MIN_ROWS_PER_CLASS = 10


@dataclass(frozen=True, eq=False)
class RowSample:
    """A sample of a table's rows, in the table's order."""

    X: Matrix
    y: Array | None
    codes: Array  #: each row's class code, or -1
    indices: Array  #: each row's index in the table
    priorities: Array
    weights: Array | None = None

    @classmethod
    def from_block(
        cls,
        X: Matrix,
        y: Array | None,
        codes: Array,
        max_rows: int,
        max_priority: float,
        rng: np.random.Generator,
        weights: Array | None = None,
    ) -> Self:
        """Draw at most ``max_rows`` rows of one block.

        Rows above ``max_priority`` are not expected in the merged sample. They are dropped, unless
        their class needs them. Rows of weight 0 are drawn last.
        """
        priorities, ranks = draw_priorities(codes, rng)
        if weights is not None:
            priorities, max_priority = priorities + (weights == 0), np.inf
        candidates = np.flatnonzero((priorities < max_priority) | (ranks < _MIN_ROWS_PER_CLASS))
        selected = candidates[_select_rows(codes[candidates], priorities[candidates], max_rows)]
        return cls(X, y, codes, np.arange(len(codes)), priorities, weights).take_rows(selected)

    @classmethod
    def from_distances(
        cls, X: Matrix, y: Array | None, codes: Array, max_rows: int, distances: Array
    ) -> Self:
        """Take at most ``max_rows`` rows with a positive distance, the farthest first."""
        candidates = np.flatnonzero(distances > 0)
        selected = candidates[_select_rows(codes[candidates], -distances[candidates], max_rows)]
        return cls(X, y, codes, np.arange(len(codes)), -distances).take_rows(selected)

    def substitute_rows(self, other: RowSample) -> RowSample:
        """Replace the rows of highest priority by ``other``, more rows of the same table."""
        merged = self.merge(other, len(self.codes))
        return merged.take_rows(np.argsort(merged.indices))

    def reindex_rows(self, new_codes: Array, row_offset: int) -> Self:
        """Return the sample with the class codes and row indices of a larger table."""
        codes = np.append(new_codes, -1)[self.codes]
        return replace(self, codes=codes, indices=self.indices + row_offset)

    def merge(self, other: RowSample, max_rows: int) -> RowSample:
        """Return a sample of at most ``max_rows`` of these rows followed by those of ``other``."""
        if is_sparse(self.X) or is_sparse(other.X):
            from scipy.sparse import csr_array, vstack

            X = vstack([csr_array(self.X), csr_array(other.X)], format="csr")
        else:
            X = np.concatenate([self.X, other.X])
        merged = RowSample(
            X,
            _concatenate_optional(self.y, other.y),
            np.concatenate([self.codes, other.codes]),
            np.concatenate([self.indices, other.indices]),
            np.concatenate([self.priorities, other.priorities]),
            _concatenate_optional(self.weights, other.weights),
        )
        if len(merged.codes) <= max_rows:
            return merged
        return merged.take_rows(_select_rows(merged.codes, merged.priorities, max_rows))

    def take_rows(self, rows: Array) -> Self:
        """Return the sample of these positions in this one."""
        arrays = (self.codes[rows], self.indices[rows], self.priorities[rows])
        y, weights = (None if values is None else values[rows] for values in (self.y, self.weights))
        return type(self)(self.X[rows], y, *arrays, weights)


def _concatenate_optional(first: Array | None, second: Array | None) -> Array | None:
    return None if first is None or second is None else np.concatenate([first, second])


def _select_rows(codes: Array, priorities: Array, max_rows: int) -> Array:
    """Select by priority. Each class keeps a row; further quotas fill at most half the sample."""
    stratum_count = max(1, int(np.count_nonzero(np.bincount(codes + 1))))
    quota = min(_MIN_ROWS_PER_CLASS, max(1, max_rows // stratum_count // 2))
    return select_by_priority(codes, priorities, max(max_rows, stratum_count), quota)
