"""The rows from which a metric is learned, in well-conditioned coordinates."""

from dataclasses import dataclass
from typing import Self

import numpy as np

import drkit
from drkit import numerics
from drkit.numerics import Array, RowSpace, to_dense

# The constants of this module are heuristics.
_SAMPLE_GROUP_ROWS = 5  # Rows sampled together from a class. Fewer cover more classes.
_MAX_OUTLIER_SCORE = 100  # A row's radius over the 90th percentile. Lower drops heavy tails too.
# A floor on an axis's within-class variance, of a total of 1. It bounds the initial scale of an
# axis that separates the classes perfectly, where the gradient would vanish.
_MIN_WITHIN_VARIANCE = 0.02
# The weight of the total variance, which orders the axes beyond the rank of the class means.
_TIE_BREAK_WEIGHT = 1e-3


@dataclass(frozen=True, eq=False, repr=False)
class TrainingSet:
    """The principal scores of the scaled columns, each multiplied by its ``whitening_scale``.

    No loss depends on a direction outside the row space, so no information is lost, and there are
    never more coordinates than rows.
    """

    rows: Array  #: float64, centered, sorted by class
    codes: Array
    whitening_scale: Array
    mean: Array  #: of the features
    feature_scales: Array
    row_space: RowSpace  #: of the scaled features

    @classmethod
    def from_task(cls, task: drkit.Task, max_samples: int) -> Self:
        indices = _drop_outliers(task, _sample_rows(task, max_samples))
        X, codes = to_dense(task.X)[indices], task.target[indices]
        if np.bincount(codes).max() < 2:
            raise task.refusal("needs a class with two rows or more, and every class has one row")
        mean, variance = numerics.compute_mean_and_variance(X)
        is_varying = variance > numerics.compute_noise_floor(variance + mean**2, X.dtype)
        if not is_varying.any():
            raise task.refusal(f"needs distinct rows, and all {len(X):,} training rows are equal")
        # The range, unlike the standard deviation, does not inflate a column that is mostly zero.
        scales = 1 / np.where(is_varying, np.ptp(X, axis=0).astype(np.float64), np.inf)
        scales /= np.sqrt(variance @ scales**2)
        X *= scales.astype(X.dtype)
        row_space = numerics.compute_row_space(X)
        # Whiten, except for the axes that hold less than 1 / n_rows of the variance.
        whitening = 1 / np.sqrt(row_space.variances + 1 / len(X))
        return cls(
            row_space.compute_scores() * whitening, codes, whitening, mean, scales, row_space
        )

    def compute_initial_weights(self, k: int) -> list[Array]:
        """Compute candidates: Fisher's axes, and axes on which the class variances differ too.

        The second kind (SAVE, Cook and Weisberg 1991) detects a class that surrounds another.
        """
        n, rank = self.rows.shape
        _, starts, sizes = np.unique(self.codes, return_index=True, return_counts=True)
        means = np.add.reduceat(self.rows, starts) / np.sqrt(n * sizes)[:, None]
        covariance = np.diag(np.mean(self.rows**2, axis=0))
        scatters = [means.T @ means + _TIE_BREAK_WEIGHT * covariance]
        # The covariance of a class with fewer rows than coordinates is mostly noise.
        if large_classes := [rows for rows in np.split(self.rows, starts[1:]) if len(rows) > rank]:
            scatters.append(scatters[0].copy())
            for rows in large_classes:
                difference = rows.T @ rows / len(rows) - covariance
                scatters[1] += len(rows) / n * (difference @ difference)

        def compute_scaled_axes(scatter: Array) -> Array:
            """Scale the top axes so that two rows of a class are at a distance of about 2."""
            axes = numerics.compute_top_eigenpairs(scatter, k).vectors
            within = np.maximum(1 - np.sum((means @ axes) ** 2, axis=0), _MIN_WITHIN_VARIANCE)
            return np.asarray(axes * np.sqrt(2 / (k * within)))

        return [compute_scaled_axes(scatter) for scatter in scatters]

    def to_feature_weights(self, weights: Array) -> Array:
        """Convert a projection of the coordinates to a projection of the features."""
        scaled_weights = self.row_space.compute_feature_weights(
            self.whitening_scale[:, None] * weights
        )
        return self.feature_scales[:, None] * scaled_weights


def _sample_rows(task: drkit.Task, max_samples: int) -> Array:
    """Return the indices of at most ``max_samples`` rows, sorted by class."""
    codes = task.target
    if task.n_rows <= max_samples:
        return np.argsort(codes, kind="stable")
    # Sample in groups, because a row that is alone in its class has no neighbor to attract.
    indices = numerics.draw_stratified_sample(codes, max_samples, task.rng, _SAMPLE_GROUP_ROWS)
    task.note(
        "sampled",
        f"The projection was learned from a stratified sample of {max_samples:,} of the "
        f"{task.n_rows:,} labeled rows, and applied to all. Raise max_samples to use more.",
    )
    return indices[np.argsort(codes[indices], kind="stable")]


def _drop_outliers(task: drkit.Task, indices: Array) -> Array:
    """Drop the rows that are extreme enough to determine the scale of the columns."""
    codes = task.target[indices]
    scores = numerics.compute_outlier_scores(to_dense(task.X)[indices], quantile=0.9)
    is_outlier = scores > _MAX_OUTLIER_SCORE
    # Rows that form the majority of their class are a distant class, not outliers.
    is_outlier &= (2 * np.bincount(codes, is_outlier) <= np.bincount(codes))[codes]
    if is_outlier.any():
        task.note(
            "outliers_not_learned",
            f"{is_outlier.sum():,} of the rows are over {_MAX_OUTLIER_SCORE} times as far from the "
            "center as the rest. They have scores, but were excluded from training.",
        )
    return indices[~is_outlier]
