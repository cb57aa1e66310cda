"""The names of the prediction rules, and the votes among the nearest training scores."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, get_args

import numpy as np

from drkit import numerics
from drkit.core.inputs.validation import check_choice
from drkit.core.model.softmax import compute_log_softmax
from drkit.numerics import Array

type Rule = Literal["auto", "gaussian", "vote", "nearest", "centroid"]

# Scores within this fraction of their spread are tied: a few dozen float32 round-off errors. The
# spread is a quantile of the deviations from the median, so that an outlier cannot tie the others.
_TIE_TOLERANCE, _SPREAD_QUANTILE = 4e-6, 0.9
# Points that are searched beyond the k-th, for ties with it. Heuristic: the neighbors of a point on
# a lattice of four dimensions.
_EXTRA_POINTS = 8
# The vote that the Gaussian model splits among the classes. Below 1, it can only break ties.
GAUSSIAN_VOTE = 0.5
# Heuristic: a dense product of this many terms takes as long as constructing a sparse matrix.
_MAX_DENSE_PRODUCTS = 100_000


def check_rule(rule: str) -> None:
    check_choice("rule", rule, get_args(Rule.__value__))


def compute_centroids(scores: Array, codes: Array) -> Array:
    """Compute the mean scores of each class, of shape (n_classes, n_components)."""
    return np.asarray(sum_by_class(scores, codes) / np.maximum(np.bincount(codes), 1)[:, None])


def sum_by_class(rows: Array, codes: Array, class_count: int = 0) -> Array:
    """Sum the rows of each class in float64, in the shape (n_classes, n_columns)."""
    from scipy.sparse import csc_array

    n, class_count = len(codes), class_count or int(codes.max()) + 1
    if class_count * rows.size <= _MAX_DENSE_PRODUCTS:
        return np.asarray((codes == np.arange(class_count)[:, None]).astype(np.float64) @ rows)
    return np.asarray(csc_array((np.ones(n), codes, np.arange(n + 1)), (class_count, n)) @ rows)


def sort_rows(scores: Array, codes: Array) -> Array:
    """Return row indices by class and then by norm: an order that is independent of the input's."""
    return np.lexsort((np.square(scores, dtype=np.float64).sum(axis=1), codes))


def compute_vote_logits(votes: Array, gaussian_logits: Array) -> Array:
    """Return the log of the votes. The Gaussian model ranks the classes with equal votes."""
    log_votes = np.log(votes, out=np.full(votes.shape, -np.inf), where=votes > 0)
    log_fractions = np.log(GAUSSIAN_VOTE) + compute_log_softmax(gaussian_logits)
    return np.asarray(np.logaddexp(log_votes, log_fractions))


@dataclass(frozen=True, eq=False, repr=False)
class Neighbors:
    """The training scores nearest to some rows: an entry for each distinct score and class."""

    distances: Array  #: of the distinct scores, of shape (n_rows, n_points), ascending in each row
    cumulative_counts: Array  #: the training rows up to each element of ``distances``
    entry_rows: Array
    entry_distances: Array
    entry_cells: Array  #: flat indices into an array of shape (n_rows, n_classes)
    entry_counts: Array  #: the training rows with the entry's score and class
    class_count: int
    tolerance: float

    def count_votes(self, k: int) -> Array:
        """Count the classes of the k nearest training rows, and of all that tie with the k-th."""
        n_rows, n_points = self.distances.shape
        last = np.minimum((self.cumulative_counts < k).sum(axis=1), n_points - 1)
        radii = self.distances[np.arange(n_rows), last] + self.tolerance
        weights = self.entry_counts * (self.entry_distances <= radii[self.entry_rows])
        votes = np.bincount(self.entry_cells, weights, n_rows * self.class_count)
        return votes.reshape(n_rows, self.class_count)


type _NeighborIndex = numerics.NeighborIndex  # A field's annotation would load numba at import.


@dataclass(frozen=True, eq=False, repr=False)
class _DistinctScores:
    """The distinct training scores, with the rows of each class at each in compressed form."""

    index: _NeighborIndex
    tolerance: float
    point_indices: Array  #: for each training row
    row_counts: Array  #: for each point
    offsets: Array  #: point p has the entries from ``offsets[p]`` to ``offsets[p + 1]``
    entry_codes: Array
    entry_counts: Array


class VoteIndex:
    """A search index of the training scores, built on demand. Tied rows vote together."""

    def __init__(self, scores: Array, codes: Array, class_count: int = 0) -> None:
        self._scores, self._codes = scores, codes
        self._class_count = class_count or int(codes.max()) + 1

    def count_votes(self, scores: Array, k: int) -> Array:
        """Count the votes for new rows, in the shape (n_new, n_classes)."""
        return self._find_neighbors(scores, k).count_votes(k)

    def build_held_out_counter(
        self, scores: Array, rows: Array, max_k: int, folds: Array | None = None
    ) -> Callable[[int], Array]:
        """Return a function of k that counts votes for held-out ``rows``, without their own.

        If ``folds`` has a fold index for each training row, a row's whole fold does not vote.
        """
        if folds is None:
            return self._find_neighbors(scores, max_k + 1, rows).count_votes
        neighbors = []
        for fold in np.unique(folds[rows]):
            train = folds != fold
            index = VoteIndex(self._scores[train], self._codes[train], self._class_count)
            neighbors.append(index._find_neighbors(scores[folds[rows] == fold], max_k))
        order = np.argsort(np.argsort(folds[rows], kind="stable"))
        return lambda k: np.concatenate([part.count_votes(k) for part in neighbors])[order]

    @cached_property
    def _points(self) -> _DistinctScores:
        # Any central score serves as the median, and a sort is faster than numpy.median.
        center = np.sort(self._scores, axis=0)[len(self._scores) // 2]
        cells = np.subtract(self._scores, center, dtype=np.float64, order="C")
        row_deviations = np.sort(np.abs(cells).max(axis=1))
        spread = row_deviations[int(_SPREAD_QUANTILE * (len(cells) - 1))]
        tolerance = _TIE_TOLERANCE * float(spread or row_deviations[-1] or 1)
        cells /= tolerance
        np.rint(cells, out=cells)
        cells += 0.0  # It turns -0.0 into 0.0, so that equal cells have equal bytes.
        keys = cells.view(f"V{cells.itemsize * cells.shape[1]}").ravel()
        _, first, point_indices, row_counts = np.unique(keys, True, True, True)
        pairs = point_indices * self._class_count + self._codes
        entries, counts = np.unique(pairs, return_counts=True)
        offsets = entries.searchsorted(np.arange(len(first) + 1) * self._class_count)
        index = numerics.NeighborIndex(self._scores[first], exact=True)
        codes = entries % self._class_count
        return _DistinctScores(index, tolerance, point_indices, row_counts, offsets, codes, counts)

    def _find_neighbors(self, scores: Array, k: int, own_rows: Array | None = None) -> Neighbors:
        points = self._points
        n_points = min(k + _EXTRA_POINTS, len(points.row_counts))
        queries = scores.astype(self._scores.dtype, copy=False)
        indices, distances = points.index.query(queries, n_points)
        stops = points.offsets[1:][indices.ravel()]
        lengths = stops - points.offsets[indices.ravel()]
        sources = np.repeat(np.arange(indices.size), lengths)  # Flat indices into ``indices``.
        entries = np.arange(len(sources)) + (stops - lengths.cumsum())[sources]
        rows, row_counts = sources // n_points, points.row_counts[indices]
        codes, counts = points.entry_codes[entries], points.entry_counts[entries]
        if own_rows is not None:
            is_own = indices == points.point_indices[own_rows, None]
            row_counts -= is_own
            counts -= is_own.ravel()[sources] & (codes == self._codes[own_rows][rows])
        return Neighbors(
            distances=distances,
            cumulative_counts=row_counts.cumsum(axis=1),
            entry_rows=rows,
            entry_distances=distances.ravel()[sources],
            entry_cells=rows * self._class_count + codes,
            entry_counts=counts,
            class_count=self._class_count,
            tolerance=points.tolerance,
        )
