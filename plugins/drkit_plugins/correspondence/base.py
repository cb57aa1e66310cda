"""The analysis of indicator columns that MCA and FAMD share."""

from abc import abstractmethod

import numpy as np

import drkit
from drkit import numerics
from drkit.numerics import Array
from drkit_plugins.correspondence.maps import IndicatorCoding, IndicatorInverse, IndicatorMap
from drkit_plugins.correspondence.weighted_svd import WeightedSvd, invert_nonzero


class IndicatorMethod(drkit.Method):
    """PCA of standardized numbers and of indicators divided by the root of their frequency."""

    map_types = (IndicatorCoding, IndicatorMap, IndicatorInverse)

    @abstractmethod
    def get_column_weight(self, column_count: int) -> float:
        """Return the weight of each input column in the total inertia."""

    @abstractmethod
    def describe_columns(
        self, svd: WeightedSvd, scales: Array, is_level: Array
    ) -> tuple[Array, Array]:
        """Return the encoded columns' coordinates and squared cosines, as (n_encoded, n_axes)."""

    def fit(self, task: drkit.Task) -> drkit.Fit:
        weight = self.get_column_weight(task.n_features)
        coding = _learn_coding(task, weight)
        Z = coding.transform(task.X)
        svd = WeightedSvd.from_rows(task, Z if task.levels else Z.toarray(), task.weights)

        names = task.feature_names or [f"column {j}" for j in range(task.n_features)]
        variables = np.repeat(np.arange(task.n_features), np.maximum(coding.level_counts, 1))
        is_level = coding.level_counts[variables] > 0
        column_names = [
            f"{name}={level}" if j in task.levels else name
            for j, name in enumerate(names)
            for level in task.levels.get(j, [None])
        ]
        inverse_scales = invert_nonzero(coding.scales)
        reconstruction = drkit.LinearMap(
            svd.axes.components * inverse_scales, svd.axes.mean * inverse_scales
        )
        return svd.build_fit(
            column_names,
            *self.describe_columns(svd, coding.scales, is_level),
            IndicatorMap(coding, svd.axes.components),
            IndicatorInverse(coding, reconstruction),
            column_variables=variables,
            is_level=is_level,
            squared_correlations=np.add.reduceat(svd.loadings**2, coding.layout.starts) / weight,
        )


def _learn_coding(task: drkit.Task, weight: float) -> IndicatorCoding:
    level_counts, centers = np.zeros(task.n_features, np.intp), np.zeros(task.n_features)
    mean_squares = []
    for j, column in enumerate(task.X.T):
        if j in task.levels:
            level_counts[j] = len(task.levels[j])
            totals = np.bincount(column.astype(np.intp), task.weights, level_counts[j])
            mean_squares.append(totals / totals.sum())
        else:
            values = column.astype(np.float64)
            centers[j] = np.average(values, weights=task.weights)
            variance = np.average((values - centers[j]) ** 2, weights=task.weights)
            is_constant = variance <= numerics.compute_noise_floor(centers[j] ** 2, column.dtype)
            mean_squares.append(np.array([0 if is_constant else variance]))
    scales = np.sqrt(weight * invert_nonzero(np.concatenate(mean_squares)))
    return IndicatorCoding(level_counts, centers, scales)
