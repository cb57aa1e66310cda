"""The two steps of approximate sparse search: collect candidates, and rerank them exactly.

A posting list holds the rows that store one column. Most of the cost of exact search lies in the
long lists of frequent columns, which say little about who the neighbors are. So a query accumulates
partial overlaps from the lists with the most weight per entry only.
"""

from typing import NamedTuple

import numpy as np

from drkit.numerics.distances.sparse import SparseRows, compute_overlap, convert_overlap
from drkit.numerics.neighbors.intrinsics import insert_sorted
from drkit.numerics.neighbors.packing import NO_ROW
from drkit.numerics.runtime.jit import jit_inline, jit_kernel
from drkit.numerics.runtime.simd import prefetch_line
from drkit.numerics.types import Array

#: The reduced distances and the ids of the queues of a batch.
type Queues = tuple[Array, Array]

# The bisection ends once a selection uses this fraction of its budget, or after this many steps.
# Heuristics: closer selections cost more passes than they gain recall.
_MIN_BUDGET_FRACTION, _MAX_BISECTION_STEPS = 0.9, 32


class Effort(NamedTuple):
    """The limits on the work for one query."""

    posting_count: int
    candidate_count: int


def collect_candidates(
    sources: SparseRows, targets: SparseRows, batch: Array, excluded: Array, effort: Effort
) -> Array:
    """Return the targets of least estimated distance to each row of the batch, padded with NO_ROW.

    Row i of ``excluded`` holds targets to omit for ``batch[i]``.
    """
    candidates = np.full((len(batch), effort.candidate_count), NO_ROW, np.int32)
    arrays = (
        (*sources.by_row[:3], sources.reduced_norms),
        (*targets.by_column[:3], targets.reduced_norms),
    )
    scores = np.zeros(targets.shape[0], np.float32)
    _collect_candidates(
        *arrays, targets.is_manhattan, batch, excluded, effort.posting_count, scores, candidates
    )
    return candidates


def rerank_candidates(
    sources: SparseRows, targets: SparseRows, batch: Array, candidates: Array, queues: Queues
) -> None:
    """Insert the candidates, which must not be in the queues, by their reduced distances."""
    arrays = (*sources.by_row, sources.reduced_norms), (*targets.by_row, targets.reduced_norms)
    dense_row = np.zeros(targets.shape[1])
    _rerank_candidates(*arrays, targets.is_manhattan, batch, candidates, dense_row, *queues)


@jit_inline
def _bisect_keys(keys: Array, costs: Array, budget: int) -> tuple[np.float32, np.float32, int]:
    """Select the items of smallest key whose costs fit the budget.

    Return ``lower, upper, slack``: the items with a key below ``lower`` leave ``slack`` of the
    budget, which goes to those with a key up to ``upper``.
    """
    lower, upper, slack = np.float32(np.inf), np.float32(-np.inf), budget
    for key in keys:
        lower, upper = key if key < lower else lower, key if key > upper else upper
    for _ in range(_MAX_BISECTION_STEPS):
        middle, total = np.float32(0.5 * (lower + upper)), np.int32(0)
        for index in range(len(keys)):  # In 32-bit integers, which fill the SIMD lanes.
            total = np.int32(total + (costs[index] & -np.int32(keys[index] < middle)))
        if total > budget:
            upper = middle
        else:
            lower, slack = middle, budget - int(total)
            if total >= _MIN_BUDGET_FRACTION * budget:
                break
    return lower, upper, slack


@jit_kernel
def _collect_candidates(
    sources: tuple[Array, ...],
    targets: tuple[Array, ...],
    is_manhattan: bool,
    batch: Array,
    excluded: Array,
    posting_count: int,
    scores: Array,
    candidates: Array,
) -> None:
    """Fill the candidates of CSR sources (a) among CSC targets (b). ``scores`` is zero on exit."""
    a_indptr, a_columns, a_values, a_norms = sources
    b_indptr, b_rows, b_values, b_norms = targets
    capacity = posting_count + 1
    for i in batch:
        capacity = max(capacity, a_indptr[i + 1] - a_indptr[i])
    keys, ids = np.empty(capacity, np.float32), np.empty(capacity, np.uint32)
    lengths, ones = np.empty(capacity, np.int32), np.empty(capacity, np.int32)
    ones[:] = 1
    for index in range(len(batch)):
        i = batch[index]
        columns, values = a_columns[a_indptr[i] : a_indptr[i + 1]], a_values[a_indptr[i] :]
        for entry in range(len(columns)):
            lengths[entry] = b_indptr[columns[entry] + 1] - b_indptr[columns[entry]]
            weight = compute_overlap(values[entry], values[entry], is_manhattan) / a_norms[i]
            keys[entry] = np.log((lengths[entry] + 1) / (weight + 1e-30))
        lower, upper, slack = _bisect_keys(keys[: len(columns)], lengths, posting_count)
        visited_weight, remaining = 0.0, posting_count
        for entry in range(len(columns)):
            if not keys[entry] < lower:
                lengths[entry] = min(lengths[entry], slack) if keys[entry] <= upper else 0
                slack -= lengths[entry]
            lengths[entry] = min(lengths[entry], remaining)  # In case a 32-bit total overflowed.
            remaining -= lengths[entry]
            a, start = values[entry], b_indptr[columns[entry]]
            visited_weight += compute_overlap(a, a, is_manhattan) * (lengths[entry] > 0)
            for p in range(np.uint64(start), np.uint64(start + lengths[entry])):
                scores[b_rows[p]] += np.float32(compute_overlap(a, b_values[p], is_manhattan))
        for j in excluded[index]:
            scores[j] = 0
        count = np.uint64(0)  # A second pass lists each row once, as it resets the score.
        for entry in range(len(columns)):
            start = b_indptr[columns[entry]]
            for p in range(np.uint64(start), np.uint64(start + lengths[entry])):
                row = b_rows[p]
                score = scores[row]
                keys[count], ids[count], scores[row] = score, row, 0
                count += np.uint64(score != 0)
        # Extrapolate the partial overlap to the whole row. The means of sparse rows are negligible.
        gain = a_norms[i] / visited_weight
        for p in range(count):
            keys[p] = b_norms[ids[p]] - 2 * gain * keys[p]
        lower, upper, slack = _bisect_keys(keys[:count], ones, candidates.shape[1])
        selected_count = 0
        for p in range(count):
            if keys[p] <= upper and (keys[p] < lower or slack > 0):
                candidates[index, selected_count] = ids[p]
                selected_count += 1
                slack -= not keys[p] < lower


@jit_kernel
def _rerank_candidates(
    sources: tuple[Array, ...],
    targets: tuple[Array, ...],
    is_manhattan: bool,
    batch: Array,
    candidates: Array,
    dense_row: Array,
    reduced: Array,
    ids: Array,
) -> None:
    a_indptr, a_columns, a_values, a_means, a_degenerate, a_norms = sources
    b_indptr, b_columns, b_values, b_means, b_degenerate, b_norms = targets
    value_words = b_values.view(np.float32)  # prefetch_line takes 32-bit arrays.
    for index in range(len(batch)):
        i = batch[index]
        for p in range(a_indptr[i], a_indptr[i + 1]):
            dense_row[a_columns[p]] = a_values[p]
        for slot in range(candidates.shape[1]):
            j = candidates[index, slot]
            if j == NO_ROW:
                break
            next_row = candidates[index, min(slot + 1, candidates.shape[1] - 1)]
            if next_row != NO_ROW:
                for p in range(b_indptr[next_row], b_indptr[next_row + 1], 16):
                    prefetch_line(b_columns, p)
                    prefetch_line(value_words, 2 * p)
                    prefetch_line(value_words, 2 * p + 16)
            overlap = 0.0
            for p in range(np.uint64(b_indptr[j]), np.uint64(b_indptr[j + 1])):
                overlap += compute_overlap(dense_row[b_columns[p]], b_values[p], is_manhattan)
            key = convert_overlap(
                overlap,
                a_norms[i] + b_norms[j],
                a_means[i] - b_means[j],
                a_degenerate[i] - b_degenerate[j],
                len(dense_row),
            )
            if key <= reduced[index, -1]:
                insert_sorted(reduced, ids, index, key, j)
        for p in range(a_indptr[i], a_indptr[i + 1]):
            dense_row[a_columns[p]] = 0
