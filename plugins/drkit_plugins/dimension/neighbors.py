"""Estimators from r_k, the distance to the k-th neighbor, which grows as k^(1/dimension)."""

import numpy as np
import pydantic

import drkit
from drkit_plugins.dimension import solvers
from drkit_plugins.dimension.base import IntrinsicEstimator, build_dimension, fit_exponent


class MaximumLikelihood(IntrinsicEstimator):
    """Maximum likelihood for a Poisson process of neighbors (Levina and Bickel 2004)."""

    name = "mle"
    aliases = ("maximum_likelihood",)
    n_neighbors: int = pydantic.Field(12, ge=2, description="The largest neighborhood used.")

    def estimate(self, task: drkit.Task, method: drkit.Method | None) -> drkit.Dimension:
        radii = self.compute_neighbor_distances(task, task.limit("n_neighbors", task.n_rows - 1))
        # 1 / m_k = mean over rows and j < k of log(r_k / r_j). Averaging reciprocals avoids a bias.
        log_radii = np.log(radii).mean(axis=0)
        k = np.arange(2, len(log_radii) + 1)
        reciprocals = log_radii[1:] - np.cumsum(log_radii)[:-1] / (k - 1)
        estimates = 1 / np.maximum(reciprocals, 1 / task.n_features)
        return build_dimension(task, reciprocals[-1], n_neighbors=k, dimension=estimates)


class TwoNN(IntrinsicEstimator):
    """From the ratio of each row's two smallest distances (Facco et al. 2017)."""

    name = "two_nn"
    discard: float = pydantic.Field(
        0.1, ge=0, le=0.5, description="The fraction of largest ratios that is treated as censored."
    )

    def estimate(self, task: drkit.Task, method: drkit.Method | None) -> drkit.Dimension:
        radii = self.compute_neighbor_distances(task, 2)
        # log(r_2 / r_1) is exponentially distributed, with the dimension as its rate.
        logs = np.sort(np.log(radii[:, 1] / radii[:, 0]))
        n_uncensored = max(1, int(len(logs) * (1 - self.discard)))
        reciprocal = np.minimum(logs, logs[n_uncensored - 1]).sum() / n_uncensored
        ranks = np.unique(np.linspace(0, n_uncensored - 1, 200).astype(int))
        hazard = -np.log1p(-ranks / len(logs))  # The cumulative hazard.
        return build_dimension(task, reciprocal, log_ratio=logs[ranks], minus_log_survival=hazard)


class NearestNeighbor(IntrinsicEstimator):
    """From how the mean distance to the k-th neighbor grows with k (Pettis et al. 1979)."""

    name = "nearest_neighbor"
    aliases = ("nearest_neighbour", "near_nb_dim")
    n_neighbors: int = pydantic.Field(12, ge=2, description="The largest k used.")

    def estimate(self, task: drkit.Task, method: drkit.Method | None) -> drkit.Dimension:
        radii = self.compute_neighbor_distances(task, task.limit("n_neighbors", task.n_rows - 1))
        # A few outliers would dominate the means.
        means = radii[radii[:, -1] <= 5 * np.median(radii[:, -1])].mean(axis=0)
        k = np.arange(1, len(means) + 1)
        exponent = fit_exponent(k, means)
        for _ in range(20):  # E r_k ~ Gamma(k + 1/d) / Gamma(k), which tends to k^(1/d).
            corrected = means * solvers.compute_gamma_correction(k, exponent)
            exponent = min(fit_exponent(k, corrected), 2.0)
        return build_dimension(task, exponent, n_neighbors=k, mean_distance=means)
