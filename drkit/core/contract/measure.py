"""The base class of quality measures, and their input."""

from abc import abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Literal, Protocol, Self, cast

import numpy as np

from drkit import numerics
from drkit.core.contract.component import Component
from drkit.core.contract.maps import Map
from drkit.numerics import Array, Matrix, Metric, require_memory

# Rows are sampled once sample size x n exceeds a pair budget, down to a minimum sample. All five
# values are heuristics that trade sampling error for time. The overlap curve has the smaller
# budget, because it sorts all distances of each sampled row.
_MAX_RANK_PAIRS, _MIN_RANK_ROWS = 20_000**2, 2_000
_MAX_OVERLAP_PAIRS, _MIN_OVERLAP_ROWS = 2_000**2, 250
_PAIR_DISTANCE_ROWS = 1_000
# A cache that serves many embeddings in turn stores the distances of up to this many rows (128 MB).
# Heuristic: with fewer columns, computing them again costs little.
_MAX_STORED_DISTANCE_ROWS, _MIN_STORED_DISTANCE_COLUMNS = 4_000, 16


@dataclass(frozen=True, eq=False, repr=False)
class MeasureCache:
    """Ranks and distances that the measures of several embeddings share, computed at first use."""

    X: Matrix
    embeddings: Sequence[Array]
    n_neighbors: int
    metric: Metric
    sample_size: int | None
    shuffled_rows: Array
    labels: Array | None = None  #: class codes, with -1 for an unlabeled row
    distances: Array | None = None  #: between all rows of X, if they are stored
    shared: dict[Hashable, Any] = field(default_factory=dict)  #: results that depend on X alone

    def replace_embeddings(self, embeddings: Sequence[Array]) -> Self:
        """Return a cache for other embeddings of X, which shares the results that depend on X."""
        X, metric, distances = self.X, self.metric, None
        is_worthwhile = X.shape[1] >= _MIN_STORED_DISTANCE_COLUMNS
        if metric != "precomputed" and is_worthwhile and X.shape[0] <= _MAX_STORED_DISTANCE_ROWS:
            compute_distances = partial(numerics.pairwise_distances, X, X, metric)
            distances = self.compute_once("distances", compute_distances)
        return replace(self, embeddings=embeddings, distances=distances)

    def compute_once[Result](self, key: Hashable, function: Callable[[], Result]) -> Result:
        if key not in self.shared:
            self.shared[key] = function()
        return cast(Result, self.shared[key])

    def _get_rank_input(self) -> tuple[Matrix, Metric]:
        return (self.X, self.metric) if self.distances is None else (self.distances, "precomputed")

    def sample_rows(self, default_size: int) -> Array:
        """Return the sorted indices of a random sample. A smaller sample is a subset."""
        return np.sort(self.shuffled_rows[: self.sample_size or default_size])

    @cached_property
    def rows(self) -> Array:
        return self.sample_rows(max(_MIN_RANK_ROWS, _MAX_RANK_PAIRS // self.X.shape[0]))

    @cached_property
    def ranks(self) -> list[tuple[Array, Array]]:
        (X, metric), k = self._get_rank_input(), self.n_neighbors
        return numerics.compute_neighbor_ranks(X, self.embeddings, k, self.rows, metric)

    @cached_property
    def overlaps(self) -> list[Array]:
        n = self.X.shape[0]
        rows = self.sample_rows(max(_MIN_OVERLAP_ROWS, _MAX_OVERLAP_PAIRS // n))
        X, metric = self._get_rank_input()
        counts = numerics.count_shared_neighbors(X, self.embeddings, rows, metric)
        return [count / (len(rows) * np.arange(1, n)) for count in counts]

    @property
    def data_distances(self) -> Array:
        return self.compute_once("pairs", lambda: self.compute_pair_distances(self.X, self.metric))

    @property
    def data_distance_ranks(self) -> Array:
        return self.compute_once("pair_ranks", lambda: _compute_average_ranks(self.data_distances))

    def compute_pair_distances(self, X: Matrix, metric: Metric) -> Array:
        """Compute the condensed distance matrix of a sample of the rows."""
        rows = self.sample_rows(_PAIR_DISTANCE_ROWS)
        job = f"Comparing all pairs of {len(rows):,} rows"
        require_memory(40 * len(rows) ** 2, job, "Lower sample_size, or choose other measures.")
        if metric == "precomputed":
            distances = X[np.ix_(rows, rows)]
        else:
            distances = numerics.pairwise_distances(X[rows], metric=numerics.fit_metric(metric, X))
        return np.asarray(distances[rows[:, None] < rows], np.float64)


class FittedModel(Protocol):
    """The part of ``drkit.Info`` that a measure can rely on."""

    @property
    def inverse(self) -> Map | None:
        """The mapping from scores to preprocessed rows; None after precomputed input."""

    def transform(self, X_new: Any) -> Array:
        """Compute the scores of new rows."""

    def inverse_transform(self, scores: Any) -> Array:
        """Reconstruct rows from scores."""


class Embedding:
    """An embedding together with its data: the input of a `Measure`.

    Ranks and distances are computed at first use, and shared among measures.

    Attributes
    ----------
    X : ndarray or csr_array of shape (n_rows, n_features)
        The preprocessed data; distances of shape (n_rows, n_rows) if ``metric`` is precomputed.
    scores : ndarray of shape (n_rows, n_components)
        The embedding.
    n_rows : int
        The number of rows.
    n_neighbors : int
        The neighborhood size, always below ``n_rows / 2``.
    metric : str
        The metric of ``X``. Distances in the embedding are Euclidean.
    labels : ndarray of int, shape (n_rows,), or None
        The class code of each row, or -1 if it is unlabeled. None if there are no class labels.
    info : Info or None
        The fitted model, for a measure with ``needs_info``.
    """

    def __init__(self, cache: MeasureCache, index: int, info: FittedModel | None = None) -> None:
        self._cache, self._index = cache, index
        self.X = cache.X
        self.scores = cache.embeddings[index]
        self.n_rows = len(self.scores)
        self.n_neighbors = cache.n_neighbors
        self.metric = cache.metric
        self.labels = cache.labels
        self.info = info

    def compute_once[Result](self, key: Hashable, function: Callable[[], Result]) -> Result:
        """Compute a result that does not depend on ``scores``, once for all embeddings of ``X``.

        Parameters
        ----------
        key : hashable
            Identifies the result, such as the measure itself.
        function : callable
            Takes no arguments, and returns the result.

        Returns
        -------
        object
        """
        return self._cache.compute_once(("measure", key), function)

    def sample_rows(self, default_size: int) -> Array:
        """Return a seeded sample of the rows, which is the same for all embeddings of ``X``.

        Parameters
        ----------
        default_size : int
            The largest number of rows, unless the user has set ``sample_size``.

        Returns
        -------
        ndarray of int, shape (n_sampled,)
            Sorted row indices.
        """
        return self._cache.sample_rows(default_size)

    @property
    def rows(self) -> Array:
        """The indices of the rows to evaluate, of shape (n_sampled,).

        By default, all rows up to 20,000 of them, and otherwise a sample.
        """
        return self._cache.rows

    @property
    def data_ranks(self) -> Array:
        """For each of `rows`, the ranks in ``X`` of its neighbors in the embedding.

        The shape is (n_sampled, n_neighbors), and the nearest row has rank 1.
        """
        return self._cache.ranks[self._index][0]

    @property
    def embedding_ranks(self) -> Array:
        """For each of `rows`, the ranks in the embedding of its neighbors in ``X``.

        The shape is (n_sampled, n_neighbors), and the nearest row has rank 1.
        """
        return self._cache.ranks[self._index][1]

    @property
    def overlap_curve(self) -> Array:
        """The fraction of the K nearest neighbors that is preserved, for K from 1 to n_rows - 1.

        The shape is (n_rows - 1,). Above 2,000 rows it is estimated from a sample.
        """
        return self._cache.overlaps[self._index]

    @property
    def data_distances(self) -> Array:
        """The distances in ``X`` between all pairs of up to 1,000 rows, of shape (n_pairs,)."""
        return self._cache.data_distances

    @cached_property
    def embedding_distances(self) -> Array:
        """The distances in the embedding between the same pairs, of shape (n_pairs,)."""
        return self._cache.compute_pair_distances(self.scores, "euclidean")

    @cached_property
    def distance_ranks(self) -> tuple[Array, Array]:
        """The ranks of `data_distances` and of `embedding_distances`, averaged over ties."""
        return self._cache.data_distance_ranks, _compute_average_ranks(self.embedding_distances)


class Measure(Component):
    """The base class of measures of how well an embedding preserves its data.

    Like a `Method`, a subclass has a ``name``, and pydantic fields as parameters.

    Attributes
    ----------
    higher_is_better : bool, default True
        Whether a larger value means a better embedding.
    scalar : bool, default True
        Whether the result is one number, and so a column of the table of `compare`.
    needs_info : bool, default False
        Whether the measure reads ``embedding.info``. It is skipped if there is no model.
    group : {"local", "global", "label"} or None, default None
        What the measure evaluates: neighborhoods, large distances, or the classes. A label measure
        reads ``embedding.labels``, and is skipped if there are none. `run_benchmark` computes
        every scalar measure that has a group, and reports the groups separately.
    is_default : bool, default True
        Whether `quality` and `compare` compute the measure when ``measures`` is not given.
    """

    higher_is_better: ClassVar[bool] = True
    scalar: ClassVar[bool] = True
    needs_info: ClassVar[bool] = False
    group: ClassVar[Literal["local", "global", "label"] | None] = None
    is_default: ClassVar[bool] = True

    @abstractmethod
    def measure(self, embedding: Embedding) -> float | Array:
        """Compute the measure.

        Parameters
        ----------
        embedding : Embedding
            The embedding and its data.

        Returns
        -------
        float or ndarray
            The value, or NaN where it is undefined. An array only if ``scalar`` is False.
        """


def _compute_average_ranks(values: Array) -> Array:
    """Rank as ``scipy.stats.rankdata`` does, without its import and its stable sort."""
    order = np.argsort(values)
    ordered = values[order]
    run_starts = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
    ranks = np.empty(len(values))
    ranks[order] = np.repeat((run_starts[:-1] + run_starts[1:] + 1) / 2, np.diff(run_starts))
    return ranks
