"""The rows that are passed to a method, and the expansion of its results to all input rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from drkit.numerics import Array, KnnGraph, Matrix, find_duplicate_rows, is_sparse


@dataclass(frozen=True, eq=False)
class RowSelection:
    """The input rows that a method is fitted on."""

    fit_indices: Array  #: the input rows that are passed to the method, ascending
    inverse_indices: Array  #: for each input row, its index among those rows, or -1 if excluded

    @classmethod
    def from_mask(cls, X: Matrix, is_usable: Array, distinct: bool) -> Self:
        """Select the usable rows; with ``distinct``, only the first of each set of equal rows."""
        candidates = is_usable.nonzero()[0]
        if len(candidates) == len(is_usable) and not distinct:
            return cls(candidates, candidates)
        fit_indices, ranks = candidates, np.arange(len(candidates))
        if distinct:
            first_indices = find_duplicate_rows(X if is_usable.all() else X[candidates])
            is_first = first_indices == ranks
            fit_indices, ranks = candidates[is_first], (np.cumsum(is_first) - 1)[first_indices]
        inverse_indices = np.full(X.shape[0], -1)
        inverse_indices[candidates] = ranks
        return cls(fit_indices, inverse_indices)

    @property
    def has_all_rows(self) -> bool:
        return len(self.fit_indices) == len(self.inverse_indices)

    @property
    def excluded_indices(self) -> Array:
        """The input rows that are neither selected nor duplicates of a selected row."""
        return (self.inverse_indices < 0).nonzero()[0]

    def take(self, values: Matrix) -> Matrix:
        """Return the selected rows of ``values``."""
        return values if self.has_all_rows else values[self.fit_indices]

    def take_codes(self, codes: Array) -> Array:
        """Return the selected rows' class codes: the first label among each row's duplicates."""
        selected_codes: Array = codes[self.fit_indices]
        labeled = np.flatnonzero((codes >= 0) & (self.inverse_indices >= 0))[::-1]
        selected_codes[self.inverse_indices[labeled]] = codes[labeled]
        return selected_codes

    def expand_rows(self, values: Array) -> Array:
        """Expand per-row results to all input rows, with NaN for the excluded ones."""
        if self.has_all_rows:
            return values
        expanded: Array = values[self.inverse_indices]
        if len(self.excluded_indices):
            expanded = expanded.astype(np.result_type(expanded, np.float32))
            expanded[self.excluded_indices] = np.nan
        return expanded

    def expand_diagnostic(self, value: Any) -> Any:
        """Reindex a neighbor graph or a sparse adjacency matrix to the input rows."""
        if isinstance(value, KnnGraph):
            return self.expand_graph(value)
        if self.has_all_rows or len(self.excluded_indices) or not is_sparse(value):
            return value
        if value.shape != (len(self.fit_indices),) * 2:
            return value
        rows, size = value.tocsr()[self.inverse_indices], len(self.inverse_indices)
        return type(rows)((rows.data, self.fit_indices[rows.indices], rows.indptr), (size, size))

    def expand_graph(self, graph: KnnGraph) -> KnnGraph:
        """Reindex a graph to the input rows. A duplicate has the neighbors of its first copy."""
        rows, is_subgraph = self.inverse_indices, len(graph.indices) != len(self.fit_indices)
        if self.has_all_rows or len(self.excluded_indices) or is_subgraph:
            return graph
        indices = self.fit_indices[graph.indices[rows]].astype(np.int32)
        return replace(graph, indices=indices, distances=graph.distances[rows], order=None)


def average_duplicate_scores(X: Matrix, scores: Array) -> Array:
    """Give equal rows of ``X`` the mean of their scores."""
    first_indices = find_duplicate_rows(X)
    counts = np.bincount(first_indices)
    if counts.max() == 1:
        return scores
    totals = np.zeros(scores.shape)
    np.add.at(totals, first_indices, scores)
    return np.asarray(totals[first_indices] / counts[first_indices, None], scores.dtype)
