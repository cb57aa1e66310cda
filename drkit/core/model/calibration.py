"""Select the default prediction rule, and calibrate every rule, on held-out scores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from drkit.core.model import rules
from drkit.core.model.gaussian import ValidationSample, fit_gaussian
from drkit.core.model.rules import Rule, VoteIndex
from drkit.core.model.softmax import compute_log_softmax, fit_softmax
from drkit.core.model.subject_folds import FOLD_COUNT, count_rows_outside_fold
from drkit.numerics import Array

# The held-out rows that are used: 5,000 resolve a difference in accuracy of half a point. With many
# classes fewer are used, so that a rows x classes array takes about 8 MB.
_MIN_ROWS, _MAX_ROWS, _MAX_ENTRIES = 500, 5000, 2**20
_VOTE_SIZES = (3, 5, 9, 15, 31)  # Heuristic: about a factor of two apart.
# On supervised scores, which are fitted to give each class one mode, neighbors replace the Gaussian
# model only if they are more accurate by this many standard errors. Heuristic: the best of six
# neighbor counts often leads by one standard error by chance alone.
# Unsupervised scores can split a class into several modes, so there any lead suffices. On 73 PCA
# and Isomap fits to 13 small sets, that lowers the largest loss against the best fixed rule from
# 6.3 to 4.2 points, and the mean loss from 1.2 to 1.05.
_MIN_SUPERVISED_LEAD = 1.5
# Heuristic: a held-out row this many times farther out than any training score, and than the median
# held-out row, is a gross outlier. It would dominate the covariance and the log loss.
_MAX_RADIUS_RATIO = 10


@dataclass(frozen=True, eq=False, repr=False)
class Calibration:
    """What the held-out scores determined. Model files store the field names."""

    rule: Rule  #: the rule that "auto" stands for
    n_neighbors: int  #: of the rule "vote"
    weights: Array  #: of the Gaussian logits, of shape (n_components, n_classes)
    offsets: Array
    logit_scales: dict[str, float]  #: the inverse temperature of each rule


class RuleSelector:
    """Computes each field of `Calibration` on demand: labels need fewer than probabilities."""

    def __init__(
        self,
        scores: Array,
        codes: Array,
        held_out: Array,
        rows: Array,
        index: VoteIndex,
        is_supervised: bool,
        folds: Array | None,
    ) -> None:
        """``rows`` is a non-empty result of `select_validation_rows`.

        ``folds`` has a fold index for each training row, unless single rows are left out.
        """
        self._min_lead = _MIN_SUPERVISED_LEAD if is_supervised else 0.0
        self._rows, self._index, self._targets, self._folds = rows, index, codes[rows], folds
        self._held_out = held_out[rows].astype(np.float64, copy=False)
        self._centroids, counts = rules.compute_centroids(scores, codes), np.bincount(codes)
        # A held-out row is compared with the centroid of the other rows of its class.
        own_centroids, own_scores = self._centroids[self._targets], scores[rows]
        tests: Sequence[slice | Array]
        if folds is None:
            own_centroids += (own_centroids - own_scores) / (counts[self._targets, None] - 1)
            tests = [slice(j, None, FOLD_COUNT) for j in range(min(FOLD_COUNT, len(rows)))]
        else:
            cells = codes * FOLD_COUNT + folds
            sums = rules.sum_by_class(scores - self._centroids[codes], cells)[cells[rows]]
            own_centroids -= sums / count_rows_outside_fold(folds, codes)[rows, None]
            tests = [np.flatnonzero(folds[rows] == j) for j in np.unique(folds[rows])]
        sample = ValidationSample(self._held_out, own_scores, self._targets, own_centroids, tests)
        self.weights, self.offsets, self._gaussian = fit_gaussian(
            scores, self._centroids, counts, sample
        )
        own_centroids -= self._held_out
        self._own_squared_distances = np.vecdot(own_centroids, own_centroids)

    @cached_property
    def rule(self) -> Rule:
        gaussian = self._gaussian.argmax(axis=1) == self._targets
        if not self._has_lead(np.ones_like(gaussian), gaussian):
            return "gaussian"  # Even a perfect rule would not replace it, so no search is run.
        vote, nearest = self._is_correct[self.n_neighbors], self._is_correct[1]
        if nearest.sum() > vote.sum():
            return "nearest" if self._has_lead(nearest, gaussian) else "gaussian"
        return "vote" if self._has_lead(vote, gaussian) else "gaussian"

    @cached_property
    def n_neighbors(self) -> int:
        return max(_VOTE_SIZES, key=lambda k: np.count_nonzero(self._is_correct[k]))

    def calibrate_rules(self) -> Calibration:
        """Fit the inverse temperature of each rule."""
        from scipy.spatial.distance import cdist

        centroid = -cdist(self._held_out, self._centroids, "sqeuclidean")
        centroid[np.arange(len(centroid)), self._targets] = -self._own_squared_distances
        logits = {
            rule: rules.compute_vote_logits(self._count_votes(k), self._gaussian)
            for rule, k in (("nearest", 1), ("vote", self.n_neighbors))
        }
        scales = {
            rule: float(fit_softmax(values[..., None], 0, self._targets)[0])
            for rule, values in (logits | {"centroid": centroid}).items()
        }
        scales["gaussian"] = 1.0
        return Calibration(self.rule, self.n_neighbors, self.weights, self.offsets, scales)

    def _has_lead(self, neighbors: Array, gaussian: Array) -> bool:
        """Compare which held-out rows two rules predict correctly, as in McNemar's test."""
        lead = np.count_nonzero(neighbors) - np.count_nonzero(gaussian)
        return bool(lead > self._min_lead * np.sqrt(np.count_nonzero(neighbors != gaussian)))

    @cached_property
    def _count_votes(self) -> Callable[[int], Array]:
        max_k = max(_VOTE_SIZES)
        return self._index.build_held_out_counter(self._held_out, self._rows, max_k, self._folds)

    @cached_property
    def _is_correct(self) -> dict[int, Array]:
        """For each neighbor count, which held-out rows its vote predicts correctly."""
        fractions = rules.GAUSSIAN_VOTE * np.exp(compute_log_softmax(self._gaussian))
        return {
            k: (self._count_votes(k) + fractions).argmax(axis=1) == self._targets
            for k in (1, *_VOTE_SIZES)
        }


def select_validation_rows(
    scores: Array, codes: Array, held_out: Array, folds: Array | None
) -> Array:
    """Take a stratified sample of the held-out rows whose class has a row in another fold."""
    counts, rows = np.bincount(codes), rules.sort_rows(scores, codes)
    other_counts = counts[codes] - 1 if folds is None else count_rows_outside_fold(folds, codes)
    rows = rows[(np.isfinite(held_out).all(axis=1) & (other_counts > 0))[rows]]
    if len(rows):
        center = scores.mean(axis=0, dtype=np.float64)
        radii, training_radii = (
            np.sqrt(np.vecdot(deviations, deviations))
            for deviations in (held_out[rows] - center, scores - center)
        )
        rows = rows[radii <= _MAX_RADIUS_RATIO * max(training_radii.max(), np.median(radii))]
    size = min(len(rows), max(_MAX_ENTRIES // len(counts), _MIN_ROWS), _MAX_ROWS)
    return np.asarray(rows[np.linspace(0, len(rows) - 1, size).round().astype(np.intp)])
