"""Kruskal's stress: the residual of embedded distances from an isotonic fit to the targets."""

from functools import partial, reduce

import numpy as np
from scipy.optimize import isotonic_regression

from drkit.numerics import Array, run_blocks, select_spaced_indices
from drkit_plugins.distance.solvers.stress import compute_raw_stress, count_block_rows, to_float32
from drkit_plugins.distance.solvers.stress_kernels import (
    gather_disparities,
    sum_distances_by_bin,
    sum_distances_by_rank,
)

# Heuristics. More of each resolves the disparities more finely, and takes more time.
_MAX_RANKS = 4096  # Five times as many, for the bounds of the ties, must fit uint16.
_SAMPLE_ROWS = 512  # Rows whose pairs determine the boundaries of the ranks.
_MAX_KNOTS = 128  # Of the curve that the model stores.
# The histogram bins that all ties share, in proportion to their pairs, and the limit per pair.
_TOTAL_BINS, _MAX_BINS_PER_PAIR = 2**14, 64
# The fraction of the pairs from which a tie gets an interval in the curve. Smaller ties have a
# negligible effect on a new row.
_MIN_CURVE_TIE_FRACTION = 1 / 256
_TIE_MARGIN = 2**-9  # The relative width of a tie in the curve: twice `StressMap`'s resolution.
_EXTRAPOLATION_FACTOR = 1e18  # Scales the last knot. The result's square still fits float32.


class OrdinalStress:
    """sum (d - f)^2 / sum d^2 for the optimal disparities f, as a function of the embedding.

    The targets t are binned into about 4,096 ranks of similar size, so that the isotonic regression
    needs only one sum per rank, and no sorted list of pairs. Equal t share one disparity, which is
    Kruskal's secondary treatment of ties.

    With ``primary_ties`` they need not: each tie is a rank of its own, whose pairs enter the
    regression in the order of d. A histogram of d replaces that sort. The result is an interval for
    each rank, and a pair's disparity is its d, clipped to that interval.
    """

    def __init__(self, targets: Array, primary_ties: bool) -> None:
        n = len(targets)
        rows = select_spaced_indices(n, _SAMPLE_ROWS)
        sample = np.sort(targets[np.ix_(rows, rows)][np.triu_indices(len(rows), 1)])
        quantiles = sample[select_spaced_indices(len(sample), _MAX_RANKS)]
        ties = _find_ties(sample) if primary_ties else sample[:0]
        below_ties = np.nextafter(ties, -np.inf)
        #: The largest t of each rank. The last rank extends beyond the sample's maximum.
        self.upper_bounds = np.unique(np.hstack([quantiles, ties, below_ties, targets.max()]))
        self.ranks = np.empty((n, n), np.uint16)

        def rank_block(start: int, stop: int) -> Array:
            """Rank a block of the lower triangle, mirror it, and count the pairs of each rank."""
            block = np.searchsorted(self.upper_bounds, targets[start:stop, :stop]).astype(np.uint16)
            triangle = np.tril(block[:, start:], -1)
            block[:, start:] = triangle + triangle.T
            self.ranks[start:stop, :stop], self.ranks[:stop, start:stop] = block, block.T
            is_below_diagonal = np.arange(stop) < np.arange(start, stop)[:, None]
            return np.bincount(block[is_below_diagonal], minlength=len(self.upper_bounds))

        self.pair_counts = np.sum(run_blocks(rank_block, n, count_block_rows(n)), axis=0)
        # The diagonal has a rank of its own, whose disparity is always 0.
        np.fill_diagonal(self.ranks, len(self.upper_bounds))

        self.is_tie = np.zeros(len(self.upper_bounds), bool)
        self.is_tie[np.searchsorted(self.upper_bounds, ties)] = True
        self.has_ties = len(ties) > 0
        bins_per_pair = min(_TOTAL_BINS / self.pair_counts.sum(), _MAX_BINS_PER_PAIR)
        bin_counts = 1 + (self.is_tie * self.pair_counts * bins_per_pair).astype(np.int64)
        self.bin_offsets = np.append(0, np.cumsum(bin_counts))
        self.rank_of_bin = np.repeat(np.arange(len(bin_counts)), bin_counts)

    def compute_disparities(self, scores: Array) -> Array:
        """Compute each rank's mean disparity, and with ties the bounds of its interval.

        The result has the shape (1, n_ranks), or (3, n_ranks) with ties.
        """
        n, points, axes = len(scores), to_float32(scores), to_float32(scores.T)
        if self.has_ties:
            return self._compute_tied_disparities(points, axes)

        def sum_block(start: int, stop: int) -> Array:
            sums = np.zeros(len(self.upper_bounds))
            sum_distances_by_rank(points[start:stop], axes, self.ranks[start:stop], start, sums)
            return sums

        sums = np.sum(run_blocks(sum_block, n, 2 * count_block_rows(n)), axis=0)
        counts = np.maximum(self.pair_counts, 1e-9)  # Round-off in the input can empty a rank.
        return np.asarray(isotonic_regression(sums / counts, weights=counts).x)[None]

    def _compute_tied_disparities(self, points: Array, axes: Array) -> Array:
        n, rank_count = len(points), len(self.upper_bounds)
        diameter = float(np.linalg.norm(np.ptp(axes, axis=1))) or 1.0

        def sum_block(start: int, stop: int) -> Array:
            rows, out = slice(start, stop), np.zeros((len(self.rank_of_bin), 2))
            sum_distances_by_bin(
                points[rows], axes, self.ranks[rows], start, self.bin_offsets, 1 / diameter, out
            )
            return out

        histogram: Array = reduce(np.add, run_blocks(sum_block, n, 2 * count_block_rows(n)))
        sums, counts = histogram[:, 0], histogram[:, 1]
        bins = np.flatnonzero(counts > 0)
        ranks, counts = self.rank_of_bin[bins], counts[bins]
        fitted = isotonic_regression(sums[bins] / counts, weights=counts).x
        # Adjacent ranks share one bound, anywhere between their fitted values. A tie takes as much
        # of that gap as it can, since a bin's fitted value is only the mean of its distances.
        last = np.flatnonzero(ranks[1:] != ranks[:-1])
        used = ranks[np.append(last, -1)]
        is_tie, first = self.is_tie[used], np.append(0, last + 1)
        fractions = 0.5 + 0.5 * (is_tie[:-1].astype(float) - is_tie[1:])
        bounds = fitted[last] + fractions * (fitted[last + 1] - fitted[last])
        means = np.add.reduceat(fitted * counts, first) / self.pair_counts[used]
        lower = np.where(is_tie, np.append(0, bounds), means)
        upper = np.where(is_tie, np.append(bounds, 2 * diameter), means)
        # An empty rank takes the values of the next one.
        index = np.minimum(np.searchsorted(used, np.arange(rank_count)), len(used) - 1)
        return np.array([means, lower, upper]).take(index, axis=1)

    def __call__(self, scores: Array) -> tuple[float, Array]:
        """Return the squared stress and its gradient."""
        n = len(scores)

        def gather_targets(disparities: Array, rows: slice) -> Array:
            targets = np.empty(self.ranks[rows].shape, np.float32)
            gather_disparities(disparities, self.ranks[rows], targets)
            return targets

        getters = [
            partial(gather_targets, np.append(row, 0).astype(np.float32))
            for row in self.compute_disparities(scores)[-2:]
        ]
        get_upper = getters[1] if self.has_ties else None
        # f is optimal, so its dependence on the scores adds nothing to the gradient.
        raw_stress, gradient = compute_raw_stress(scores, getters[0], get_upper_targets=get_upper)
        centered = scores - scores.mean(axis=0)
        total = 2 * n * float(np.square(centered).sum())
        return raw_stress / total, (gradient - raw_stress / total * 4 * n * centered) / total

    def compute_near_disparity(self, scores: Array) -> float:
        """Compute f at the 5th percentile of t, relative to the norm of the embedding."""
        rank = np.searchsorted(np.cumsum(self.pair_counts), self.pair_counts.sum() / 20)
        norm = np.linalg.norm(scores - scores.mean(axis=0))
        return float(self.compute_disparities(scores)[0, rank] / norm)

    def compute_disparity_curve(self, scores: Array) -> Array:
        """Compute `StressMap`'s ``curve``: the disparities that make ``scores`` stationary.

        The denominator of the stress S rewards variance, so its minimum is a stationary point of
        the raw stress for the targets f / (1 - S). Beyond the largest t, they are proportional.
        """
        disparities = self.compute_disparities(scores) / (1 - self(scores)[0])
        ranks = np.flatnonzero(self.pair_counts)
        knots = ranks[select_spaced_indices(len(ranks), _MAX_KNOTS)]
        curve = np.array([self.upper_bounds[knots], disparities[0, knots]])
        is_large = self.pair_counts > _MIN_CURVE_TIE_FRACTION * self.pair_counts.sum()
        if (ties := np.flatnonzero(self.is_tie & is_large)).size:
            values = self.upper_bounds[ties]
            is_separate = (np.abs(curve[0, :, None] - values) > _TIE_MARGIN * values).all(axis=1)
            intervals = [
                np.vstack([values * factor, disparities[1:, ties]])
                for factor in (1 - _TIE_MARGIN, 1)
            ]
            curve = np.hstack([curve[[0, 1, 1]][:, is_separate], *intervals])
            curve = curve[:, np.argsort(curve[0], kind="stable")]
        return np.column_stack([curve, _EXTRAPOLATION_FACTOR * curve[:, -1]])


def _find_ties(sample: Array) -> Array:
    """Find the repeated values of a sorted sample that fill over half a rank."""
    values, counts = np.unique(sample, return_counts=True)
    return values[counts > max(1, len(sample) / (2 * _MAX_RANKS))]
