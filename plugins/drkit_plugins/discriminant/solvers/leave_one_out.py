"""Leave-one-out scores of LDA, from rank-one updates of the class mean and the scatter.

For the shrunk scatter A = (1 - s) R + s I and the class means M, the axes are W = A^-1 M' G, where
the rows of G are contrasts. Deleting a row with the residual e from a class of m rows lowers that
mean by e / (m - 1), and R by e e' m / (m - 1). With G fixed, W changes by A^-1 e times a row vector
(Sherman and Morrison 1950).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from drkit.numerics import Array, solve_shifted
from drkit_plugins.discriminant.solvers.within_class_scatter import (
    MIN_SHRINKAGE,
    WithinClassScatter,
)

# Heuristic: above it, dividing by 1 - leverage amplifies the error of using the mean leverage.
_MAX_MEAN_LEVERAGE = 0.9
# The effect of a row on the column scales is summed over a sample of the columns, with about as
# many entries as this many rows. Its sampling error is then 0.6 / sqrt(n_rows) standard deviations.
_SAMPLE_ROW_COUNT = 10
# A column that keeps less than this fraction of its scatter is constant without the row.
_MIN_SCATTER_FRACTION = 1e-9


@dataclass(frozen=True, eq=False, repr=False)
class DiscriminantSolution:
    """All axes of a fit. Its scores are ``scaled rows @ axes * factors - origin``."""

    axes: Array  #: W, for which W' A W is the diagonal matrix of ``eigenvalues``
    eigenvalues: Array
    factors: Array
    origin: Array
    class_weights: Array  #: of the class means in the between-class scatter
    shrinkage: float


def has_stable_leverage(within: WithinClassScatter, shrinkage: float) -> bool:
    """Return whether the leverages are exact, or a bound on their mean is well below 1."""
    bound = (1 - shrinkage) * np.count_nonzero(within.scales) / within.dof
    return within.residuals is not None or bool(bound < _MAX_MEAN_LEVERAGE)


def defer_loo_scores(
    within: WithinClassScatter,
    solution: DiscriminantSolution,
    codes: Array,
    scores: Array,
    residual_scores: Array | None,
) -> Callable[[], Array]:
    """Return a function that computes the leave-one-out scores, and holds no copy of the rows.

    ``scores`` do not yet have ``solution.origin`` subtracted. In the n x n form,
    ``residual_scores`` is ``within.residuals @ solution.axes``.
    """
    if within.residuals is None:
        return partial(_compute_from_scatter, within, solution, codes, scores)
    assert residual_scores is not None
    step = max(1, len(codes) // _SAMPLE_ROW_COUNT)
    # Random columns, because a stride can coincide with the width of an image.
    column_count = len(within.scales)
    columns = np.random.default_rng(0).choice(column_count, -(-column_count // step), False)
    columns.sort()
    update = _Update(solution, within.class_means @ solution.axes, within.class_counts, codes)
    sample = within.residuals.take(columns, axis=1), within.class_means[:, columns], columns
    return partial(_compute_from_gram, update, within.gram, residual_scores, *sample)


@dataclass(frozen=True, eq=False, repr=False)
class _Update:
    """The change of the axes when each row is deleted. Scores are on the unnormalized axes."""

    solution: DiscriminantSolution
    centroids: Array
    class_counts: Array
    codes: Array

    @property
    def other_counts(self) -> Array:
        """For each row, the other rows of its class; NaN if there are none."""
        counts = self.class_counts[self.codes]
        return np.where(counts > 1, counts - 1, np.nan)

    def compute_scores(
        self, residual_scores: Array, norms: Array, complements: Array
    ) -> tuple[Array, Array]:
        """Return each row's scores on its updated axes, and the coefficients of A^-1 e in them.

        ``norms`` is e' A^-1 e, and ``complements`` is 1 - (1 - s) ``norms`` m / (m - 1).
        """
        solution, others = self.solution, self.other_counts[:, None]
        weights, eigenvalues = solution.class_weights, solution.eigenvalues
        deviations = self.centroids - weights @ self.centroids / weights.sum()
        contrasts = (weights[:, None] * deviations / eigenvalues)[self.codes]
        weight = (1 - solution.shrinkage) * (1 + 1 / others)
        coefficients = (weight * residual_scores - contrasts / others) / complements[:, None]
        centroids = self.centroids[self.codes]
        products = norms + np.vecdot(centroids, residual_scores / eigenvalues)  # x' A^-1 e
        return centroids + residual_scores + products[:, None] * coefficients, coefficients


def _compute_from_scatter(
    within: WithinClassScatter, solution: DiscriminantSolution, codes: Array, scores: Array
) -> Array:
    """Use the mean leverage for every row, as generalized cross-validation does."""
    update = _Update(solution, within.class_means @ solution.axes, within.class_counts, codes)
    trace = float(np.trace(within.solve_shrunk(solution.shrinkage, within.gram)[0]))
    mean_norm, others = trace / within.dof, update.other_counts
    complements = np.full(len(codes), 1 - (1 - solution.shrinkage) * mean_norm)
    residual_scores = scores / solution.factors - update.centroids[codes]
    norms = mean_norm * others / (others + 1)
    held_out = update.compute_scores(residual_scores, norms, complements)[0]
    return np.asarray(held_out * solution.factors - solution.origin)


def _compute_from_gram(
    update: _Update,
    gram: Array,
    residual_scores: Array,
    residuals: Array,
    class_means: Array,
    columns: Array,
) -> Array:
    """Use exact leverages. ``residuals`` and ``class_means`` have only the given ``columns``."""
    solution, codes, n = update.solution, update.codes, len(gram)
    shrinkage, inflation = max(solution.shrinkage, MIN_SHRINKAGE), 1 + 1 / update.other_counts
    # The class indicators are null vectors of gram. A shift keeps them from dominating the inverse.
    projector, shift = (codes == codes[:, None]) / update.class_counts[codes], 1 + gram.trace() / n
    shifted = (1 - shrinkage) * gram + shift * projector
    inverse = solve_shifted(shifted, shrinkage, np.eye(n) - projector)
    complements = inflation * shrinkage * inverse.diagonal()
    held_out, coefficients = update.compute_scores(
        residual_scores, np.vecdot(inverse, gram), complements
    )
    # A row near its class mean raises a column's scale. Over many columns, that leaks its label.
    rows = residuals + class_means[codes]
    kept = 1 - inflation[:, None] * np.square(residuals) - np.square(rows) / (n - 1)
    rows *= 1 / np.where(kept > _MIN_SCATTER_FRACTION, kept, 1) - 1
    changes = rows @ solution.axes[columns]
    changes += np.vecdot(rows, inverse @ residuals)[:, None] * coefficients
    held_out += changes * (len(solution.axes) / len(columns))
    return np.asarray(held_out * solution.factors - solution.origin)
