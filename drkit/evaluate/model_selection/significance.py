"""Decide whether cross-validated scores exceed chance, and which of them are tied."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from drkit.evaluate.model_selection.dataset import Fold
from drkit.evaluate.model_selection.splitting import Splitter
from drkit.numerics import Array

#: The probability, at most, of recommending any candidate under random labels.
SIGNIFICANCE_LEVEL = 0.05
# Folds share training rows, so their mean varies more than that of independent scores. Each pair
# of rows contributes twice, once in each role, which at most doubles the variance to second order.
_VARIANCE_INFLATION = 2.0


@dataclass(frozen=True, eq=False)
class ChanceLevel:
    """The scores of the constant prediction."""

    fold_scores: Array
    #: For accuracy, the number of independent test rows. None for another scorer.
    independent_row_count: float | None = None

    @classmethod
    def from_folds(
        cls,
        fold_scores: Array,
        scoring_name: str,
        splitter: Splitter,
        folds: list[Fold],
        weights: Array | None = None,
    ) -> Self:
        if scoring_name != "accuracy":
            return cls(fold_scores)
        row_count = splitter.count_independent_rows(folds)
        if weights is not None:  # Kish's design effect of unequal weights.
            weights = weights[weights > 0]
            row_count *= float(weights.mean() ** 2 / np.square(weights).mean())
        return cls(fold_scores, row_count)

    def is_exceeded_by(
        self,
        fold_scores: Array,
        candidate_count: int = 1,
        permutation_p_value: float = np.nan,
        permutation_count: int = 0,
    ) -> bool:
        """Test the best of ``candidate_count`` candidates, with a Bonferroni correction.

        A permutation test decides instead, if it has enough permutations to be significant.
        """
        from scipy.special import ndtr

        if len(fold_scores) != len(self.fold_scores):  # The scorer failed on the constant.
            return permutation_p_value <= SIGNIFICANCE_LEVEL
        if 1 / (1 + permutation_count) <= SIGNIFICANCE_LEVEL:
            is_higher = bool(fold_scores.mean() > self.fold_scores.mean())
            return is_higher and permutation_p_value <= SIGNIFICANCE_LEVEL
        if self.independent_row_count is None:
            p_value = _compute_paired_p_value(fold_scores, self.fold_scores)
        else:
            # After this transformation, a proportion of n trials has the variance 1 / n.
            score, chance = 2 * np.arcsin(np.sqrt([fold_scores.mean(), self.fold_scores.mean()]))
            standard_error = np.sqrt(_VARIANCE_INFLATION / self.independent_row_count)
            p_value = float(ndtr((chance - score) / standard_error))
        return p_value * candidate_count <= SIGNIFICANCE_LEVEL


def is_tied(best_scores: Array, other_scores: Array) -> bool:
    """Return whether the best candidate's lead on the same folds may be sampling noise."""
    return _compute_paired_p_value(best_scores, other_scores) > SIGNIFICANCE_LEVEL


def compute_permutation_p_value(score: float, null_scores: Array) -> float:
    """Return the fraction of all labelings, the real one included, that reach ``score``.

    A permutation without a score counts as reaching it, so that failures cannot lower the result.
    """
    reaching_count = np.count_nonzero(~(null_scores < score - 1e-12))
    return np.nan if np.isnan(score) else (1 + int(reaching_count)) / (1 + len(null_scores))


def _compute_paired_p_value(first: Array, second: Array) -> float:
    """Test whether ``first`` has the higher mean, by a t-test with the inflated variance."""
    from scipy.special import stdtr

    differences = first - second
    if len(differences) < 2 or differences.mean() < 1e-10:
        return 1.0
    standard_error = np.sqrt(_VARIANCE_INFLATION * differences.var(ddof=1) / len(differences))
    return float(stdtr(len(differences) - 1, -differences.mean() / max(standard_error, 1e-300)))
