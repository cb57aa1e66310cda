"""The base class and the helpers of the estimators of intrinsic dimension."""

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array, RowMetric

# Distinct rows, at least. A power law needs several subset sizes, and the smallest has 4 rows.
_MIN_ROWS = 8


class IntrinsicEstimator(drkit.DimensionEstimator):
    """Estimates the dimension of the manifold that the rows lie on, whatever its curvature."""

    traits = drkit.Traits(sparse=True, distinct_rows=True)

    metric: RowMetric = pydantic.Field("euclidean", description="The distance between rows.")

    @property
    def row_metric(self) -> RowMetric:
        return self.metric

    def compute_neighbor_distances(self, task: drkit.Task, n_neighbors: int) -> Array:
        """Compute the distances to the nearest rows, omitting rows at distance 0 from another."""
        _check_row_count(task)
        distances = task.knn_graph(min(n_neighbors, task.n_rows - 1)).distances.astype(np.float64)
        if not (is_distinct := distances[:, 0] > 0).any():
            raise task.refusal(f"finds every row at distance 0 from another, under {self.metric}")
        return distances[is_distinct]

    def compute_sample_distances(self, task: drkit.Task, max_rows: int) -> Array:
        """Compute the distance matrix of a random sample of the rows."""
        _check_row_count(task)
        if task.n_rows > max_rows:
            task.note(
                "sampled",
                f"{self.name} used {max_rows:,} random rows of {task.n_rows:,}; n_samples sets "
                "their number.",
            )
        sample = task.X[task.rng.permutation(task.n_rows)[:max_rows]].astype(np.float64)
        return numerics.pairwise_distances(sample, metric=self.metric)


def _check_row_count(task: drkit.Task) -> None:
    if task.n_rows < _MIN_ROWS:
        raise task.refusal(f"needs at least {_MIN_ROWS} distinct rows; got {task.n_rows}")


def build_dimension(task: drkit.Task, reciprocal: float, **curve: Array) -> drkit.Dimension:
    """Build the result from an estimate of 1 / dimension, which ties or few rows can make 0."""
    estimate = 1 / float(np.fmax(reciprocal, 1 / min(task.n_features, task.n_rows - 1)))
    return drkit.Dimension(max(1, round(estimate)), curve, estimate)


def fit_exponent(x: Array, y: Array) -> float:
    """Fit the exponent of ``y ~ x ** exponent`` on log scales. Return 0 if ``x`` is constant."""
    is_positive = (x > 0) & (y > 0)
    log_x, log_y = np.log(x[is_positive]), np.log(y[is_positive])
    if len(log_x) < 2 or np.ptp(log_x) == 0:
        return 0.0
    return float(np.cov(log_x, log_y)[0, 1] / np.var(log_x, ddof=1))
