"""The direct metrics, which are computed pair by pair: in a numba kernel, or else by SciPy.

Under Bray-Curtis and Jaccard distances, two zero rows are at distance 0. The Gower distance is the
mean of min(abs(a - b), 1) over the columns where neither value is NaN, and 1 if there is none.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from drkit.errors import InputError
from drkit.numerics.distances.direct_kernel import KERNEL_METRICS, LANE_COUNT, measure_blocks
from drkit.numerics.distances.metrics import get_metric_properties
from drkit.numerics.types import Array, Matrix, Metric, to_dense
from drkit.utils.immutable import make_read_only


class Blocks(NamedTuple):
    """Blocks of pairs. Each pairs a range of ``source_ids`` with a range of ``target_ids``."""

    source_starts: Array
    source_ids: Array
    target_starts: Array
    target_ids: Array

    @classmethod
    def from_counts(cls, source_count: int, target_count: int) -> Blocks:
        """Return the one block of all pairs."""
        source_starts, target_starts = np.array([[0, source_count], [0, target_count]])
        return cls(source_starts, np.arange(source_count), target_starts, np.arange(target_count))


def build_direct_distances(targets: Matrix, metric: Metric) -> KernelDistances | ScipyDistances:
    """Choose the algorithm for a direct metric. All rows must have had its row transform."""
    has_kernel = get_metric_properties(metric).base in KERNEL_METRICS
    return KernelDistances(targets, metric) if has_kernel else ScipyDistances(targets, metric)


class KernelDistances:
    """Float64 distances to fixed targets, accumulated in the precision of the targets."""

    def __init__(self, targets: Matrix, metric: Metric) -> None:
        self.properties, self.shape = get_metric_properties(metric), targets.shape
        self.dtype = targets.dtype
        if isinstance(targets, np.ndarray):
            indptr = np.arange(len(targets) + 1) * targets.shape[1]
            self.targets = self._cast_arrays(indptr, np.empty(0), targets.ravel())
        else:
            self.targets = self._cast_arrays(targets.indptr, targets.indices, targets.data)

    def compute_block(self, sources: Matrix) -> Array:
        """Compute the distances from a block of rows to all targets."""
        m, n = sources.shape[0], self.shape[0]
        return self._compute_distances(sources, Blocks.from_counts(m, n), m * n).reshape(m, n)

    def compute_pairs(self, sources: Matrix, i: Array, j: Array) -> Array:
        """Compute the distance from each source i to the target j. Equal i should be adjacent."""
        starts = _find_run_starts(i)
        blocks = Blocks(np.arange(len(starts)), np.arange(len(starts) - 1), starts, j)
        return self._compute_distances(sources[i[starts[:-1]]], blocks, len(j))

    def fill_queues(self, sources: Matrix, blocks: Blocks, keys: Array, ids: Array) -> None:
        """Insert the blocks' pairs in the sources' queues: float64 keys, and int32 target ids."""
        (m, d), dtype = sources.shape, self.dtype
        if self.properties.sparse and not isinstance(sources, np.ndarray):
            arrays = sources.indptr, sources.indices, sources.data
        elif self.properties.sparse:
            entries = np.flatnonzero(sources != 0)
            indptr = np.searchsorted(entries, np.arange(m + 1) * d)
            columns = np.tile(np.arange(d, dtype=np.int32), m).take(entries)
            arrays = indptr, columns, np.take(sources, entries)
        else:
            arrays = (
                np.arange(m + 1) * d,
                np.tile(np.arange(d, dtype=np.int32), m),
                np.ravel(sources),
            )
        # Align the panel: a vector that straddles two cache lines takes two loads.
        buffer = np.zeros((d + 1) * LANE_COUNT, dtype)
        panel = buffer[-buffer.ctypes.data % 64 // dtype.itemsize :][: d * LANE_COUNT]
        workspace = (
            panel.reshape(d, LANE_COUNT),
            np.empty((2, LANE_COUNT), dtype),
            np.zeros(m, dtype),
            np.zeros(LANE_COUNT, dtype),
            np.empty(LANE_COUNT),
        )
        code = KERNEL_METRICS.index(self.properties.base)
        indices = tuple(make_read_only(np.ascontiguousarray(part, np.int64)) for part in blocks)
        measure_blocks(
            code, self._cast_arrays(*arrays), self.targets, indices, workspace, keys, ids
        )

    def _compute_distances(self, sources: Matrix, blocks: Blocks, pair_count: int) -> Array:
        distances = np.empty(pair_count)
        self.fill_queues(sources, blocks, distances[None], np.empty((0, 1), np.int32))
        return distances

    def _cast_arrays(self, indptr: Array, columns: Array, values: Array) -> tuple[Array, ...]:
        """Return the types for which the kernel is compiled, with few copies."""
        columns = np.ascontiguousarray(columns, np.int32).view(np.uint32)
        arrays = indptr.astype(np.int64), columns, np.ascontiguousarray(values, self.dtype)
        return tuple(map(make_read_only, arrays))


def _find_run_starts(ids: Array) -> Array:
    """Return the first index of each run of equal ids, and then the number of ids."""
    return np.flatnonzero(np.diff(ids.astype(np.int64), prepend=-1, append=-1))


class ScipyDistances:
    """The same interface for SciPy's other metrics, and for callables."""

    def __init__(self, targets: Matrix, metric: Metric) -> None:
        self.targets, self.metric = make_read_only(to_dense(targets)), metric

    def compute_block(self, sources: Matrix) -> Array:
        return self._call_cdist(make_read_only(to_dense(sources)), self.targets)

    def compute_pairs(self, sources: Matrix, i: Array, j: Array) -> Array:
        distances = np.empty(len(i))
        for start, stop in pairwise(_find_run_starts(i)):
            source, targets = to_dense(sources[i[start, None]]), self.targets[j[start:stop]]
            distances[start:stop] = self._call_cdist(source, targets)[0]
        return distances

    def _call_cdist(self, A: Array, B: Array) -> Array:
        from scipy.spatial.distance import cdist  # Slow to import, and no kernel needs it.

        distances: Array = cdist(A, B, self.metric)
        if isinstance(self.metric, str):  # Equal rows can give 0 / 0, or the root of -1e-17.
            distances[np.isnan(distances)] = 0
        elif distances.min() < 0:  # A formula such as 1 - cos(a, a) can give -1e-16.
            distances[(distances < 0) & (distances > -100 * np.finfo(A.dtype).eps)] = 0
        if len(invalid := np.argwhere(~((distances >= 0) & (distances < np.inf)))):
            i, j = invalid[0]
            name = getattr(self.metric, "__name__", self.metric)
            cause = "" if A[i].any() and B[j].any() else " with a row of zeros"
            raise InputError(
                f"The metric {name} returned {distances[i, j]:g} for a pair{cause}; a distance "
                "must be finite and non-negative."
            )
        return distances
