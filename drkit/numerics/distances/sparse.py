"""Distances between sparse rows, at a cost proportional to the stored entries.

After each row is scaled, every metric is a function of the reduced distance: the sum over columns
of (a - b)^2 or |a - b|. That is norm(a) + norm(b) - 2 overlap(a, b), where norm is the same sum for
one row, and only the columns stored in both rows add to the overlap.
"""

import numpy as np
from scipy.sparse import csr_array, get_index_dtype

from drkit.numerics.distances.metrics import ANGULAR_METRICS, convert_squared_distances
from drkit.numerics.runtime.jit import jit_inline, jit_kernel
from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.types import Array, Matrix

# A reduced distance below this fraction of its row's norm has lost 12 bits, and is recomputed.
_CANCELLATION_THRESHOLD = 2.0**-12
# Pairs per task. A heuristic that outweighs the dispatch.
_BLOCK_PAIRS = 4096


class SparseRows:
    """CSR rows scaled for a metric. Row i stands for its values minus ``means[i]``."""

    def __init__(self, X: Matrix, metric: str) -> None:
        X = csr_array(X)
        self.metric, self.shape, self.is_manhattan = metric, X.shape, metric == "manhattan"
        n, d = X.shape
        indptr, values = X.indptr.astype(np.int64), X.data.astype(np.float64)
        entry_counts = np.diff(indptr)
        filled_rows = np.flatnonzero(entry_counts)

        def sum_rows(terms: Array) -> Array:
            sums = np.zeros(n)
            sums[filled_rows] = np.add.reduceat(terms, indptr[filled_rows])
            return sums

        # is_degenerate is the extra column of normalize_rows: 1.0 for a row of zero norm.
        means, is_degenerate = np.zeros(n), np.zeros(n)
        if metric == "correlation":
            # A full row may have a large offset. Minus its first value, a constant row is zero.
            is_full = entry_counts == d
            values[np.repeat(is_full, entry_counts)] -= np.repeat(values[indptr[:-1][is_full]], d)
            means = sum_rows(values) / d
        if metric in ANGULAR_METRICS:
            squared_norms = sum_rows((np.repeat(means, entry_counts) - values) ** 2)
            norms = np.sqrt(squared_norms + (d - entry_counts) * means**2)
            is_degenerate = (norms == 0).astype(np.float64)
            values /= np.repeat(norms + is_degenerate, entry_counts)
            means /= norms + is_degenerate
            self.reduced_norms = 1 - is_degenerate + d * means**2
        else:
            self.reduced_norms = sum_rows(np.abs(values) if self.is_manhattan else values**2)
        #: The rows as the kernels take them, and the same in CSC format.
        self.by_row = indptr, X.indices.astype(np.uint32), values, means, is_degenerate
        self.by_column: tuple[Array, ...] = ()

    def build_column_index(self) -> None:
        """Build ``by_column`` once. Call this before threads share these rows as ``targets``."""
        if not self.by_column:
            indptr, columns, values, *row_terms = self.by_row
            dtype = get_index_dtype(maxval=max(len(values), *self.shape))
            csc = csr_array(
                (values, columns.astype(dtype), indptr.astype(dtype)), self.shape
            ).tocsc()
            indices = csc.indptr.astype(np.int64), csc.indices.astype(np.uint32)
            self.by_column = *indices, csc.data, *row_terms

    def compute_pairwise_reduced(self, targets: SparseRows, rows: Array) -> Array:
        """Compute the reduced distances from the given rows to all targets."""
        targets.build_column_index()
        reduced = np.zeros((len(rows), targets.shape[0]))
        arrays = (*self.by_row, self.reduced_norms), (*targets.by_column, targets.reduced_norms)
        _accumulate_overlaps(
            *arrays, rows.astype(np.int64), self.shape[1], self.is_manhattan, reduced
        )
        self.recompute_canceled(targets, rows, reduced)
        return reduced

    def recompute_canceled(
        self, targets: SparseRows, rows: Array, reduced: Array, ids: Array | None = None
    ) -> None:
        """Recompute from differences the reduced distances that lost precision, in place.

        ``reduced[i, j]`` is that from ``rows[i]`` to the target ``ids[i, j]``, by default ``j``.
        """
        is_canceled = reduced <= _CANCELLATION_THRESHOLD * self.reduced_norms[rows, None]
        i, j = np.divmod(np.flatnonzero(is_canceled), reduced.shape[1])
        target_rows = j if ids is None else ids[i, j]
        reduced[i, j] = self._compute_paired_reduced(targets, rows[i], target_rows)

    def compute_pairwise_distances(self, targets: SparseRows) -> Array:
        return self.convert_reduced(
            self.compute_pairwise_reduced(targets, np.arange(self.shape[0]))
        )

    def compute_paired_distances(self, targets: SparseRows, i: Array, j: Array) -> Array:
        """Compute the distance from each row i to the target j, from their differences."""
        return self.convert_reduced(self._compute_paired_reduced(targets, i, j))

    def _compute_paired_reduced(self, targets: SparseRows, i: Array, j: Array) -> Array:
        reduced, i, j = np.empty(len(i)), i.astype(np.int64), j.astype(np.int64)
        arguments = self.by_row, targets.by_row, self.shape[1], self.is_manhattan

        def fill_block(start: int, stop: int) -> None:
            _merge_row_pairs(*arguments, i[start:stop], j[start:stop], reduced[start:stop])

        run_blocks(fill_block, len(i), _BLOCK_PAIRS)
        return reduced

    def convert_reduced(self, reduced: Array) -> Array:
        """Convert reduced distances to the metric, in place."""
        return reduced if self.is_manhattan else convert_squared_distances(reduced, self.metric)


@jit_inline
def compute_overlap(a: float, b: float, is_manhattan: bool) -> float:
    """Return the overlap of two values of one column. It is zero if either is."""
    return 0.5 * (abs(a) + abs(b) - abs(a - b)) if is_manhattan else a * b


@jit_inline
def convert_overlap(
    overlap: float, norm_sum: float, mean_shift: float, degenerate_shift: float, d: int
) -> float:
    """Return the reduced distance, given the differences of ``means`` and of ``is_degenerate``."""
    # Centering both rows subtracts d (mean(a) - mean(b))^2 from their squared distance.
    return norm_sum - 2 * overlap - d * mean_shift * mean_shift + abs(degenerate_shift)


@jit_kernel
def _accumulate_overlaps(
    sources: tuple[Array, ...],
    targets: tuple[Array, ...],
    rows: Array,
    d: int,
    is_manhattan: bool,
    reduced: Array,
) -> None:
    """Fill the zeroed reduced distances from CSR sources (a) to all CSC targets (b)."""
    a_indptr, a_columns, a_values, a_means, a_degenerate, a_norms = sources
    b_indptr, b_rows, b_values, b_means, b_degenerate, b_norms = targets
    for index in range(len(rows)):
        i, out = rows[index], reduced[index]
        for entry in range(a_indptr[i], a_indptr[i + 1]):
            a, column = a_values[entry], a_columns[entry]
            start, stop = np.uint64(b_indptr[column]), np.uint64(b_indptr[column + 1])
            for p in range(start, stop):
                out[b_rows[p]] += compute_overlap(a, b_values[p], is_manhattan)
        norm, mean, is_degenerate = a_norms[i], a_means[i], a_degenerate[i]
        for j in range(len(out)):
            out[j] = convert_overlap(
                out[j], norm + b_norms[j], mean - b_means[j], is_degenerate - b_degenerate[j], d
            )


@jit_kernel
def _merge_row_pairs(
    sources: tuple[Array, ...],
    targets: tuple[Array, ...],
    d: int,
    is_manhattan: bool,
    a_rows: Array,
    b_rows: Array,
    reduced: Array,
) -> None:
    """Fill the reduced distance of each pair of CSR rows by merging their sorted columns."""
    a_indptr, a_columns, a_values, a_means, a_degenerate = sources
    b_indptr, b_columns, b_values, b_means, b_degenerate = targets
    for pair in range(len(a_rows)):
        i, j = a_rows[pair], b_rows[pair]
        p, p_stop, q, q_stop = a_indptr[i], a_indptr[i + 1], b_indptr[j], b_indptr[j + 1]
        shift, total, stored_count = a_means[i] - b_means[j], 0.0, 0
        while p < p_stop or q < q_stop:
            a_column = np.int64(a_columns[p]) if p < p_stop else d
            b_column = np.int64(b_columns[q]) if q < q_stop else d
            a = a_values[p] if a_column <= b_column else 0.0
            b = b_values[q] if b_column <= a_column else 0.0
            p += a_column <= b_column
            q += b_column <= a_column
            difference = a - b - shift
            total += abs(difference) if is_manhattan else difference * difference
            stored_count += 1
        total += (d - stored_count) * shift * shift
        reduced[pair] = total + abs(a_degenerate[i] - b_degenerate[j])
