"""Products of centered rows: mergeable first and second moments, and the Gram matrix."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from math import ceil

import numpy as np

from drkit.numerics.runtime.memory import require_memory
from drkit.numerics.runtime.threads import count_available_cores, run_tasks, split_row_blocks
from drkit.numerics.statistics.columns import compute_upper_median, select_spaced_indices
from drkit.numerics.types import Array, Matrix, to_dense

# All constants are heuristics.
# The largest block of one product. Larger ones use more memory and round more in float32.
_BLOCK_ROWS = 4096
_PANEL_COLUMNS = 1024
# Rows whose median is the origin of the sums: few, but enough to outvote outliers.
_SAMPLE_ROWS = 15
# Up to this many multiplications or columns, float64 products cost next to nothing.
_MAX_FLOAT64_WORK = 2e9
_MAX_FLOAT64_COLUMNS = 64
# Multiplications that outweigh the dispatch of a task.
_MIN_TASK_WORK = 2e7
# Above this ratio of the mean to the median squared norm, float32 sums lose the inliers.
_MAX_FLOAT32_OUTLIER_RATIO = 100


@dataclass(frozen=True, eq=False, repr=False)
class Moments:
    """First and second moments in float64, taken about the mean so that no digits cancel.

    Attributes
    ----------
    count : int or float
        The number of rows, or the sum of their weights.
    mean : ndarray, shape (n_features,)
    scatter : ndarray, shape (n_features, n_features)
        The sum of the outer products of ``x - mean``.
    class_counts : ndarray, shape (n_classes,)
    class_sums : ndarray, shape (n_classes, n_features)
        The sum of ``x - mean`` over each class.
    precision : float
        The relative rounding error of the products.
    """

    count: float
    mean: Array
    scatter: Array
    class_counts: Array
    class_sums: Array
    precision: float

    @classmethod
    def from_rows(
        cls,
        X: Matrix,
        codes: Array | None = None,
        n_classes: int = 0,
        *,
        precise: bool = False,
        weights: Array | None = None,
    ) -> Moments:
        """Compute the moments of the rows of ``X``.

        A constant column has exactly zero scatter, and no bit depends on the thread count.

        Parameters
        ----------
        X : ndarray or csr_array, shape (n_samples, n_features)
        codes : ndarray of int, shape (n_samples,), optional
            The class of each row, from 0 to ``n_classes - 1``, or -1 for none.
        n_classes : int
        precise : bool
            Always multiply in float64. Otherwise a large float32 matrix without huge outliers is
            multiplied in float32 and summed in float64.
        weights : ndarray, shape (n_samples,), optional
            How often each row counts. All are positive.
        """
        n, d = X.shape
        count = n if weights is None else float(weights.sum())
        is_large = d > _MAX_FLOAT64_COLUMNS and n * d * d > _MAX_FLOAT64_WORK
        dtype = X.dtype if is_large and not precise and weights is None else np.dtype(np.float64)
        sample = to_dense(X[select_spaced_indices(n, _SAMPLE_ROWS)])
        origin = compute_upper_median(sample).astype(dtype)
        # Group 0 holds the rows without a class.
        groups = None if codes is None or not n_classes else codes + 1

        def read_block(rows: slice, columns: slice) -> Array:
            return np.asarray(to_dense(X[rows, columns]) - origin[columns])

        scatter, sums = _sum_products(read_block, n, d, groups, n_classes + 1, weights)
        if dtype == np.float32:
            median_square = np.median(np.square(sample - origin, dtype=np.float64).sum(axis=1))
            if not np.trace(scatter) <= _MAX_FLOAT32_OUTLIER_RATIO * n * median_square:
                return cls.from_rows(X, codes, n_classes, precise=True)
        shift = sums.sum(axis=0) / count
        scaled_shift = shift * np.sqrt(count)
        for start, stop in split_row_blocks(d, 128):
            scatter[start:stop] -= scaled_shift[start:stop, None] * scaled_shift
        counts: Array = np.zeros(n_classes, np.int64)
        if groups is not None:
            counts = np.bincount(groups, weights, n_classes + 1)[1:]
        class_sums = sums[1:] - counts[:, None] * shift
        return cls(count, origin + shift, scatter, counts, class_sums, float(np.finfo(dtype).eps))

    def merge(self, other: Moments) -> Moments:
        """Return the moments of both sets of rows together (Chan, Golub and LeVeque 1979)."""
        count = self.count + other.count
        difference = other.mean - self.mean
        mean = self.mean + difference * (other.count / count)
        scaled_difference = difference * np.sqrt(self.count * other.count / count)
        scatter = np.outer(scaled_difference, scaled_difference)
        scatter += self.scatter
        scatter += other.scatter
        class_counts = self.class_counts + other.class_counts
        class_sums = self._recenter_class_sums(mean) + other._recenter_class_sums(mean)
        precision = max(self.precision, other.precision)
        return Moments(count, mean, scatter, class_counts, class_sums, precision)

    def standardize(self, center: Array, scale: Array) -> Moments:
        """Return the moments of ``(x - center) / scale``, both of shape (n_features,)."""
        return replace(
            self,
            mean=(self.mean - center) / scale,
            scatter=self.scatter / np.outer(scale, scale),
            class_sums=self.class_sums / scale,
        )

    def _recenter_class_sums(self, center: Array) -> Array:
        return np.asarray(self.class_sums + np.outer(self.class_counts, self.mean - center))


def compute_row_gram(X: Matrix, origin: Array) -> Array:
    """Compute (X - origin)(X - origin)' in float64, multiplied in the difference's precision."""
    by_column = X if isinstance(X, np.ndarray) else X.tocsc()

    def read_transposed_block(columns: slice, rows: slice) -> Array:
        return np.transpose(to_dense(by_column[rows, columns]) - origin[columns])

    return _sum_products(read_transposed_block, X.shape[1], X.shape[0])[0]


def _sum_products(
    read_block: Callable[[slice, slice], Array],
    n: int,
    d: int,
    groups: Array | None = None,
    group_count: int = 1,
    weights: Array | None = None,
) -> tuple[Array, Array]:
    """Compute Z'Z and the row sum of each group, for the n x d matrix Z that is read in blocks.

    There is one task for each shard of the rows and tile of Z'Z, so any shape occupies all cores.
    """
    # Four panels make ten tiles, for many cores. On two cores they took a fifth longer than two.
    min_pair_count = 2 if count_available_cores() > 8 else 1
    pair_count = max(min_pair_count, ceil(d / (2 * _PANEL_COLUMNS)))
    panel_count = 1 if d <= _PANEL_COLUMNS else 2 * pair_count
    panels = [slice(*bounds) for bounds in split_row_blocks(d, ceil(d / panel_count))]
    tiles = [*combinations(panels, 2), *zip(panels, panels, strict=True)]  # The slowest first.
    max_shards = max(8 if panel_count == 1 else 1, count_available_cores() / panel_count)
    max_shards = min(max_shards, n / 512, n / group_count / 2, n * d * (d + 100) / _MIN_TASK_WORK)
    shard_count = 2 ** int(np.log2(max(1, max_shards)))
    byte_count = 8 * d * (d + group_count) * (shard_count + 2)
    require_memory(byte_count, f"A {d:,} x {d:,} matrix of products", "Keep fewer rows or columns.")
    products = [np.zeros((d, d)) for _ in range(shard_count)]
    sums = [np.zeros((group_count, d)) for _ in range(shard_count)]

    def add_block(shard: int, rows: slice, left: slice, right: slice) -> None:
        block, is_diagonal = read_block(rows, left), left == right
        other = block if is_diagonal else read_block(rows, right)
        if weights is not None:  # Scaling both factors keeps a diagonal tile exactly symmetric.
            roots = np.sqrt(weights[rows, None])
            block = block * roots
            other = block if is_diagonal else other * roots
        products[shard][left, right] += block.T @ other
        if weights is not None:
            block = block * roots
        if is_diagonal and groups is None:
            sums[shard][0, left] += np.ones(len(block), block.dtype) @ block
        elif is_diagonal and groups is not None:
            present_groups, group_sums = sum_by_group(block, groups[rows])
            sums[shard][present_groups, left] += group_sums

    def add_tile(shard: int, left: slice, right: slice) -> None:
        start, stop = n * shard // shard_count, n * (shard + 1) // shard_count
        step = ceil((stop - start) / ceil((stop - start) / _BLOCK_ROWS))
        for block_start in range(start, stop, step):
            add_block(shard, slice(block_start, min(block_start + step, stop)), left, right)

    run_tasks([partial(add_tile, shard, *tile) for tile in tiles for shard in range(shard_count)])
    for shard in range(1, shard_count):
        products[0] += products[shard]
        sums[0] += sums[shard]
    for left, right in combinations(panels, 2):
        products[0][right, left] = products[0][left, right].T
    return products[0], sums[0]


def sum_by_group(rows: Array, groups: Array) -> tuple[Array, Array]:
    """Return the groups that occur and the sum of each one's rows, at one addition per entry."""
    from scipy.sparse import csc_array

    is_present = np.bincount(groups) > 0
    indices = (np.cumsum(is_present) - 1)[groups]
    indicators = csc_array((np.ones(len(rows), rows.dtype), indices, np.arange(len(rows) + 1)))
    return np.flatnonzero(is_present), indicators @ rows
