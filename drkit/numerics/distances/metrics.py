"""The properties of each metric. Importing them loads neither SciPy nor numba.

Every metric is a row transform, followed by a base metric and a power. Only the base metrics have
algorithms of their own.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from drkit.errors import InputError
from drkit.numerics.statistics.columns import compute_mean_and_variance
from drkit.numerics.types import Array, Matrix, Metric, MetricName, is_sparse, to_dense

# In units of the machine epsilon. A heuristic: a smaller relative singular value is round-off.
_RANK_TOLERANCE = 100


@dataclass(frozen=True)
class MetricProperties:
    """What a metric requires of the data, and what it guarantees.

    Attributes
    ----------
    base : str
        The metric that is computed on the transformed rows; ``"callable"`` for a function.
    row_transform : {"sqrt", "binarize", "whiten"} or None
        The transform of each row. ``"binarize"`` reads a nonzero value as present. ``"whiten"`` has
        parameters, which `fit_metric` estimates.
    power : float
        The metric is the base metric to this power.
    is_norm : bool
        It is a norm of the difference of two rows, so their coordinates describe its geometry.
    is_angular : bool
        It is half the squared Euclidean distance between rows of unit norm.
    has_triangle_inequality : bool
        It obeys the triangle inequality; if angular, its square root does.
    shift_invariant : bool
        Translating all rows changes no distance.
    non_negative : bool
        It needs non-negative values.
    missing : bool
        It accepts NaN.
    sparse : bool
        Sparse rows stay sparse.
    """

    base: str
    row_transform: Literal["sqrt", "binarize", "whiten"] | None = None
    power: float = 1
    is_norm: bool = False
    is_angular: bool = False
    has_triangle_inequality: bool = False
    shift_invariant: bool = False
    non_negative: bool = False
    missing: bool = False
    sparse: bool = False

    @property
    def is_direct(self) -> bool:
        """Whether each pair is computed column by column, with no inner product or index bound."""
        return self.base not in ("euclidean", "cosine", "correlation", "manhattan", "precomputed")


_NORM = MetricProperties(
    "euclidean", is_norm=True, has_triangle_inequality=True, shift_invariant=True, sparse=True
)
_ANGULAR = MetricProperties("cosine", is_angular=True, has_triangle_inequality=True, sparse=True)
_WHITENED = replace(_NORM, row_transform="whiten", is_norm=False)
_PROPERTIES = {
    "euclidean": _NORM,
    "manhattan": replace(_NORM, base="manhattan"),
    "chebyshev": replace(_NORM, base="chebyshev", sparse=False),
    "cosine": _ANGULAR,
    "correlation": replace(_ANGULAR, base="correlation"),
    "hellinger": replace(
        _ANGULAR, row_transform="sqrt", power=0.5, is_angular=False, non_negative=True
    ),
    "braycurtis": MetricProperties("braycurtis", non_negative=True, sparse=True),
    "jaccard": MetricProperties("jaccard", "binarize", has_triangle_inequality=True, sparse=True),
    "dice": MetricProperties("braycurtis", "binarize", sparse=True),
    "hamming": MetricProperties("hamming", has_triangle_inequality=True),
    "gower": MetricProperties("gower", missing=True),
    "sqeuclidean": MetricProperties("euclidean", power=2, shift_invariant=True, sparse=True),
    "seuclidean": _WHITENED,
    "mahalanobis": replace(_WHITENED, sparse=False),
    "canberra": MetricProperties("canberra", has_triangle_inequality=True),
    "jensenshannon": MetricProperties(
        "jensenshannon", has_triangle_inequality=True, non_negative=True
    ),
    **{
        name: MetricProperties(name, "binarize")
        for name in ("rogerstanimoto", "russellrao", "sokalsneath", "yule")
    },
    "precomputed": MetricProperties("precomputed", sparse=True),
}
_CALLABLE = MetricProperties("callable")
_ALIASES: dict[str, MetricName] = {
    "l1": "manhattan",
    "cityblock": "manhattan",
    "l2": "euclidean",
    "minkowski": "euclidean",  # With SciPy's default exponent.
}

#: The names that ``metric`` accepts.
METRIC_NAMES = (*_PROPERTIES, *_ALIASES)
#: The metrics that equal half the squared Euclidean distance between normalized rows.
ANGULAR_METRICS = tuple(name for name, metric in _PROPERTIES.items() if metric.is_angular)


@dataclass(frozen=True, eq=False)
class FittedMetric:
    """``"seuclidean"`` or ``"mahalanobis"``, with the parameters of the training rows.

    Attributes
    ----------
    name : str
    center : ndarray of shape (n_features,)
        It is subtracted from dense rows, so that an offset costs no accuracy.
    weights : ndarray of shape (n_features,) or (n_features, rank)
        The factor of each column, or the whitening matrix.
    """

    name: str
    center: Array
    weights: Array

    def __call__(self, a: Array, b: Array) -> float:
        """Return the distance between two rows."""
        return float(np.linalg.norm(np.diff(transform_rows(np.stack([a, b]), self), axis=0)))


def resolve_metric_alias[M: Metric](metric: M) -> M | MetricName:
    """Return the canonical name for an alias such as ``"l1"``, and any other metric unchanged."""
    return _ALIASES[metric] if isinstance(metric, str) and metric in _ALIASES else metric


def get_metric_properties(metric: Metric) -> MetricProperties:
    """Return the properties of a metric's name, or of a callable."""
    name = metric.name if isinstance(metric, FittedMetric) else metric
    return _PROPERTIES[_ALIASES.get(name, name)] if isinstance(name, str) else _CALLABLE


def fit_metric[M: Metric](metric: M, X: Matrix) -> M | FittedMetric:
    """Estimate the parameters of a metric, so that all subsets of rows are measured alike.

    Given only a name, the distance routines estimate them from the rows that they measure against.
    Directions in which ``X`` is constant get no weight.

    Parameters
    ----------
    metric : str or callable
    X : ndarray or csr_array of shape (n_samples, n_features)
        The training rows.

    Returns
    -------
    str, callable or FittedMetric
        ``metric`` itself if it has no parameters to estimate.
    """
    if get_metric_properties(metric).row_transform != "whiten" or not isinstance(metric, str):
        return metric
    (n, d), (mean, variance) = X.shape, compute_mean_and_variance(X)
    weights = np.divide(np.sqrt(1 - 1 / n), np.sqrt(variance), np.zeros(d), where=variance > 0)
    if metric == "mahalanobis" and weights.any():
        triangle = np.linalg.qr((to_dense(X) - mean) * weights, "r")
        _, values, axes = np.linalg.svd(triangle, full_matrices=False)
        rank = np.count_nonzero(values > _RANK_TOLERANCE * np.finfo(X.dtype).eps * values[0])
        if rank >= n - 1 > 1:
            raise InputError(
                f"metric='mahalanobis' puts all {n:,} rows at the same distance from each other, "
                f"because they have {d:,} columns. Reduce the columns first, for example with pca."
            )
        weights = weights[:, None] * axes[:rank].T * (np.sqrt(n - 1) / values[:rank])
    return FittedMetric(metric, np.zeros(d) if is_sparse(X) else mean, weights)


def transform_rows(X: Matrix, metric: Metric) -> Matrix:
    """Return the rows to which the base metric applies. Any parameters must have been fitted."""
    properties = get_metric_properties(metric)
    X = X if properties.sparse else to_dense(X)
    if isinstance(metric, FittedMetric):
        if not isinstance(X, np.ndarray) and not metric.center.any():
            return X.multiply(metric.weights).tocsr()
        centered = to_dense(X) - metric.center
        return centered * metric.weights if metric.weights.ndim == 1 else centered @ metric.weights
    if properties.row_transform == "sqrt":
        return np.sqrt(X) if isinstance(X, np.ndarray) else X.sqrt()
    return (X != 0).astype(np.float32) if properties.row_transform == "binarize" else X


def apply_power(distances: Array, metric: Metric) -> Array:
    """Convert distances under the base metric to the metric, in place."""
    if (power := get_metric_properties(metric).power) != 1:
        distances **= power
    return distances


def convert_squared_distances(squared_distances: Array, metric: str) -> Array:
    """Convert squared Euclidean distances (of unit rows, if angular) to the metric, in place."""
    if metric in ANGULAR_METRICS:
        squared_distances *= 0.5
    else:
        np.sqrt(squared_distances, out=squared_distances)
    return squared_distances
