"""Estimators that count principal components. They overestimate the dimension of curved data."""

from abc import abstractmethod

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array, Matrix, is_sparse, to_dense

# Sparse data with more rows and columns, or more entries, than these limits gets only its leading
# components. The entries also are the work budget of the shuffles. Heuristics: they bound time and
# memory (400 MB in float64).
_MAX_DENSE_SIZE, _MAX_DENSE_ENTRIES, _MAX_SPARSE_COMPONENTS = 2000, 5e7, 100


def compute_variance_ratios(X: Matrix) -> Array:
    """Compute each principal component's variance ratio; for large sparse data, the first few."""
    n, d = X.shape
    if is_sparse(X) and (min(n, d) > _MAX_DENSE_SIZE or n * d > _MAX_DENSE_ENTRIES):
        axes = numerics.compute_principal_axes(X, _MAX_SPARSE_COMPONENTS)
        return axes.variances / axes.total_variance
    centered = to_dense(X) - numerics.compute_mean_and_variance(X)[0].astype(X.dtype)
    gram = centered.T @ centered if n >= d else centered @ centered.T
    values = np.linalg.eigvalsh(gram.astype(np.float64))[::-1][: n - 1]
    return np.asarray(np.maximum(values, 0) / np.trace(gram))


class _ScreeEstimator(drkit.DimensionEstimator):
    traits = drkit.Traits(sparse=True, shift_invariant=True, linear=True)

    @abstractmethod
    def select_count(self, ratios: Array) -> int:
        """Select the number of components from their descending variance ratios."""

    def estimate(self, task: drkit.Task, method: drkit.Method | None) -> drkit.Dimension:
        ratios = compute_variance_ratios(task.X)
        return _build_result(task, self.select_count(ratios), ratios)


class Variance(_ScreeEstimator):
    """The smallest number of principal components that explain a fraction of the variance."""

    name = "variance"
    threshold: float = pydantic.Field(0.95, gt=0, lt=1, description="The fraction to reach.")

    def select_count(self, ratios: Array) -> int:
        return min(len(ratios), numerics.count_components(ratios, self.threshold))


class Elbow(_ScreeEstimator):
    """The components before the point where the scree curve lies farthest below its chord."""

    name = "elbow"
    aliases = ("scree",)

    def select_count(self, ratios: Array) -> int:
        return max(1, int(np.argmax(np.linspace(ratios[0], ratios[-1], len(ratios)) - ratios)))


class Eigenvalues(_ScreeEstimator):
    """The principal components that each explain more than a fraction of the variance."""

    name = "eigenvalues"
    aliases = ("eig_value",)
    threshold: float = pydantic.Field(0.025, gt=0, lt=1, description="The fraction to exceed.")

    def select_count(self, ratios: Array) -> int:
        return max(1, int(np.count_nonzero(ratios > self.threshold)))


class Parallel(drkit.DimensionEstimator):
    """The components of the correlation matrix whose variance exceeds that of shuffled columns.

    Shuffling each column independently keeps its distribution and removes all dependence. The
    result is 0 if not even the first component is significant.

    Departures from the paper: the null distribution comes from shuffles, as in Buja and Eyuboglu,
    and not from Horn's Gaussian samples. The threshold is its `quantile`, not its mean.
    """

    name = "parallel"
    aliases = ("parallel_analysis",)
    traits = drkit.Traits(
        sparse=True,
        shift_invariant=True,
        linear=True,
        unit_free=True,
        reference="Horn 1965; Buja and Eyuboglu 1992",
    )

    quantile: float = pydantic.Field(0.95, gt=0, lt=1, description="Of the shuffled variances.")
    n_shuffles: int | None = pydantic.Field(
        None, gt=0, description="By default 100, down to 3 on large data, where shuffles agree."
    )

    def estimate(self, task: drkit.Task, method: drkit.Method | None) -> drkit.Dimension:
        variance = numerics.compute_mean_and_variance(task.X)[1]
        varying_columns = np.flatnonzero(variance)
        X = task.X[:, varying_columns] * (variance[varying_columns] ** -0.5).astype(task.X.dtype)
        ratios = compute_variance_ratios(X.tocsr() if is_sparse(X) else X)
        n, d = X.shape
        cost = n * d * max(1, min(n, d) / 100)
        n_shuffles = self.n_shuffles or int(np.clip(_MAX_DENSE_ENTRIES / cost, 3, 100))
        null_ratios = [
            compute_variance_ratios(_shuffle_columns(X, task.rng))[: len(ratios)]
            for _ in task.progress(range(n_shuffles), "shuffling")
        ]
        noise = np.quantile(null_ratios, self.quantile, axis=0)
        n_significant = int(np.cumprod(ratios > noise * (1 + 1e-6)).sum())
        return _build_result(task, n_significant, ratios, noise=noise)


def _shuffle_columns(X: Matrix, rng: np.random.Generator) -> Matrix:
    if isinstance(X, np.ndarray):
        return rng.permuted(X, axis=0)
    # One permutation of the rows, then a cyclic shift for each column, keeps the matrix sparse.
    n, d = X.shape
    entries = X.tocoo(copy=True)
    entries.row = (rng.permutation(n)[entries.row] + rng.integers(n, size=d)[entries.col]) % n
    return entries.tocsr()


def _build_result(task: drkit.Task, count: int, ratios: Array, **curve: Array) -> drkit.Dimension:
    if count == len(ratios) and ratios.sum() < 1 - 1e-4:
        message = f"The dimension may exceed {count}: no more components of sparse X were computed."
        task.note("dimension_capped", message, serious=True)
    components = np.arange(1, len(ratios) + 1)
    return drkit.Dimension(count, {"component": components, "variance_share": ratios, **curve})
