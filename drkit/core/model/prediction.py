"""Classification of scores, from the scores of the labeled training rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from drkit import numerics
from drkit.core.contract.notes import Note
from drkit.core.model import rules
from drkit.core.model.calibration import Calibration, RuleSelector, select_validation_rows
from drkit.core.model.rules import Rule
from drkit.core.model.softmax import compute_log_softmax
from drkit.core.model.subject_folds import FoldedSource, HeldOutSource
from drkit.errors import DrkitError, InputError, Parameter
from drkit.numerics import Array

# New rows are reported as out of range if this fraction of them lies beyond this multiple of the
# training scores' radius. Heuristics that detect wrong units without reporting a few outliers.
_OUT_OF_RANGE_FRACTION, _MAX_RADIUS_RATIO = 0.2, 2.0
# Rows x classes that are classified at once: 8 MB. Heuristic: memory against call overhead.
_BLOCK_ENTRIES = 2**20
_TINY = np.finfo(np.float64).tiny

type _Rules = Calibration | RuleSelector


@dataclass(frozen=True, eq=False, repr=False)
class LabeledScores:
    """The scores of the labeled training rows. Model files store the field names."""

    scores: Array
    codes: Array  #: each row's index in ``classes``; every class has a row
    classes: Array
    #: At first the source of the held-out scores. A prediction replaces it by a `RuleSelector`, and
    #: `resolve_calibration` by a `Calibration`. None without held-out scores.
    calibration: _Rules | HeldOutSource | FoldedSource | None = "scores"
    priors: Array | None = None  #: of the classes, if they are not the training frequencies

    @cached_property
    def centroids(self) -> Array:
        return rules.compute_centroids(self.scores, self.codes)

    @cached_property
    def between_within_ratio(self) -> float:
        within = float(np.square(self.scores - self.centroids[self.codes]).sum())
        between = np.bincount(self.codes) @ np.square(self.centroids - self._mean).sum(axis=1)
        return float(between) / within if within else np.inf

    def resolve_calibration(self) -> Calibration | None:
        """Calibrate every rule at the first call, and release the held-out scores."""
        fitted = self._resolve_rules()
        if isinstance(fitted, RuleSelector):
            fitted = fitted.calibrate_rules()
            object.__setattr__(self, "calibration", fitted)
        return fitted

    def _resolve_rules(self) -> _Rules | None:
        """Compute the held-out scores at the first call, and release any rows that they need."""
        source = self.calibration
        if source is None or isinstance(source, Calibration | RuleSelector):
            return source
        source, folds = _unpack_source(source)
        held_out, selector = source() if callable(source) else self.scores, None
        if len(rows := select_validation_rows(self.scores, self.codes, held_out, folds)):
            selector = RuleSelector(
                self.scores, self.codes, held_out, rows, self._index, callable(source), folds
            )
        object.__setattr__(self, "calibration", selector)  # Racing threads store equal values.
        return selector

    def truncate_components(self, counts: Iterable[int]) -> list[LabeledScores]:
        """Return the models of the leading axes, for each count. Call it before any prediction."""
        source = self.calibration
        if isinstance(source, Calibration | RuleSelector):
            raise DrkitError("The held-out scores were released by an earlier prediction.")
        compute, folds = _unpack_source(source) if source else (None, None)
        held_out = compute() if callable(compute) else None
        models = []
        for k in counts:
            if held_out is not None:
                leading = held_out[:, :k].view
                source = leading if folds is None else FoldedSource(leading, folds)
            models.append(replace(self, scores=self.scores[:, :k], calibration=source))
        return models

    def resolve_rule(self, rule: Rule) -> Rule:
        rules.check_rule(rule)
        if rule != "auto":
            return rule
        fitted = self._resolve_rules()
        return fitted.rule if fitted else "nearest"

    def predict(self, scores: Array, rule: Rule) -> Array:
        predict_block = partial(self._predict_codes, self.resolve_rule(rule))
        return np.asarray(self.classes[self._map_blocks(predict_block, scores)])

    def predict_proba(self, scores: Array, rule: Rule) -> Array:
        return np.asarray(np.exp(self.compute_log_probabilities(scores, rule)))

    def decision_function(self, scores: Array, rule: Rule) -> Array:
        logs = self.compute_log_probabilities(scores, rule)
        return logs[:, 1] - logs[:, 0] if len(self.classes) == 2 else logs

    def compute_log_probabilities(self, scores: Array, rule: Rule) -> Array:
        compute_block = partial(self._compute_logits, self.resolve_rule(rule))
        return compute_log_softmax(self._map_blocks(compute_block, scores))

    def _predict_codes(self, rule: Rule, scores: Array) -> Array:
        """Find the most probable classes, without the calibration where it cannot change them."""
        if self.priors is not None:
            return np.asarray(self._compute_logits(rule, scores).argmax(axis=1))
        if rule == "centroid":
            return np.asarray(self.compute_centroid_distances(scores).argmin(axis=1))
        if rule == "nearest":
            votes = self._index.count_votes(scores, 1)
            has_tie = np.count_nonzero(votes == votes.max(axis=1, keepdims=True)) > len(votes)
            if not has_tie or self._resolve_rules() is None:
                return np.asarray(votes.argmax(axis=1))
        fitted = self._resolve_rules() or self._require_calibration()
        return np.asarray(self._compute_unscaled_logits(fitted, rule, scores).argmax(axis=1))

    def _compute_logits(self, rule: Rule, scores: Array) -> Array:
        calibration = self._require_calibration()
        logits = self._compute_unscaled_logits(calibration, rule, scores)
        logits *= calibration.logit_scales[rule]
        if self.priors is not None:
            logits += np.log(np.maximum(self.priors / np.bincount(self.codes), _TINY))
        return logits

    def _compute_unscaled_logits(self, fitted: _Rules, rule: Rule, scores: Array) -> Array:
        if rule == "centroid":
            return np.asarray(-np.square(self.compute_centroid_distances(scores)))
        logits: Array = scores @ fitted.weights + fitted.offsets
        if rule == "gaussian":
            return logits
        k = fitted.n_neighbors if rule == "vote" else 1
        return rules.compute_vote_logits(self._index.count_votes(scores, k), logits)

    def _map_blocks(self, function: Callable[[Array], Array], scores: Array) -> Array:
        blocks = numerics.split_row_blocks(len(scores), _BLOCK_ENTRIES // len(self.classes))
        return np.concatenate([function(scores[start:stop]) for start, stop in blocks])

    def _require_calibration(self) -> Calibration:
        if (calibration := self.resolve_calibration()) is None:
            raise InputError(
                t"The model has no held-out scores, so it gives only labels, by "
                t"{Parameter('rule', 'nearest')} or 'centroid'. It was saved in format 1, or had "
                t"too few rows per class to hold one out. Fit it again."
            )
        return calibration

    def compute_centroid_distances(self, scores: Array) -> Array:
        from scipy.spatial.distance import cdist

        return np.asarray(cdist(scores, self.centroids))

    def build_range_notes(self, scores: Array) -> list[Note]:
        """Note if many of ``scores`` are far from all training scores."""
        is_outside = np.linalg.norm(scores - self._mean, axis=1) > _MAX_RADIUS_RATIO * self._radius
        if is_outside.mean() < _OUT_OF_RANGE_FRACTION:
            return []
        message = (
            f"{is_outside.sum():,} of {len(scores):,} new rows fall far outside the training "
            "scores. Check that their columns, units and preprocessing match the training rows."
        )
        return [Note("out_of_range", message, serious=True)]

    @cached_property
    def _mean(self) -> Array:
        return np.asarray(self.scores.mean(axis=0, dtype=np.float64))

    @cached_property
    def _radius(self) -> float:
        return float(np.linalg.norm(self.scores - self._mean, axis=1).max())

    @cached_property
    def _index(self) -> rules.VoteIndex:
        return rules.VoteIndex(self.scores, self.codes)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        # The cached values and the search index are rebuilt on demand.
        calibration = self.resolve_calibration()
        return type(self), (self.scores, self.codes, self.classes, calibration, self.priors)


def _unpack_source(source: HeldOutSource | FoldedSource) -> tuple[HeldOutSource, Array | None]:
    return (source.source, source.folds) if isinstance(source, FoldedSource) else (source, None)
