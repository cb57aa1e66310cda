"""The multi-response elastic net (Friedman, Hastie and Tibshirani 2010), on a working set.

It minimizes |Y - Z W|^2 / 2n + l1 sum_j |w_j| + l2 |W|^2 / 2 over the rows w_j of W. A feature is
selected for all responses or for none, so the result does not depend on the basis of the responses.

A column's "correlations" are its covariances with the residuals: minus the gradient of the loss.
"""

import numpy as np

from drkit.numerics import Array, Matrix, jit_kernel, require_memory, to_dense

# Coordinate-descent sweeps per solve. Heuristic: it bounds the time of a solve that stalls.
_MAX_SWEEPS = 5000
# Sweeps per kernel call. Heuristic: call overhead against shuffles that are never used.
_SWEEPS_PER_CALL = 12
# For unit-variance columns, float32 correlations are accurate to a hundredth of this tolerance.
_MIN_FLOAT32_TOLERANCE = 1e-5


class GroupLasso:
    """The problem on the rows of Z outside ``validation_rows``.

    Each ``solve_at`` is warm-started from the last solution and rebinds its arrays, so a shallow
    copy is a snapshot. ``gram`` is Z'Z over all rows if that is small; otherwise products use Z.
    """

    def __init__(
        self, Z: Matrix, Y: Array, validation_rows: Array, gram: Array | None, l1_ratio: float
    ) -> None:
        self.Z, self.validation_rows, self.l1_ratio = Z, validation_rows, l1_ratio
        self.sample_weights = np.full(len(Y), 1 / (len(Y) - len(validation_rows)))
        self.sample_weights[validation_rows] = 0
        self.mean = Z.T @ self.sample_weights
        self.Y = Y - self.sample_weights @ Y
        self.correlations = self.products = Z.T @ (self.sample_weights[:, None] * self.Y)
        self.covariance = None
        if gram is not None:
            Z_validation = Z[validation_rows]
            self.covariance = gram - to_dense(Z_validation.T @ Z_validation)
            self.covariance *= self.sample_weights.max()
            self.covariance -= np.outer(self.mean, self.mean)
        self.active_set: Array = np.empty(0, np.intp)  #: columns with non-zero weights, ascending
        self.weights = np.empty((0, Y.shape[1]))  #: of the active set

    @property
    def max_alpha(self) -> float:
        """The smallest penalty that selects no feature."""
        return float(np.linalg.norm(self.products, axis=1).max()) / self.l1_ratio

    @property
    def explained(self) -> Array:
        """The covariance of the responses with their fitted values."""
        return np.asarray(self.products[self.active_set].T @ self.weights)

    def solve_at(self, alpha: float, tolerance: float) -> bool:
        """Satisfy the optimality conditions to tolerance times l1. Return whether it converged."""
        l1, l2 = alpha * self.l1_ratio, alpha * (1 - self.l1_ratio)
        columns, weights, sweep_budget = self.active_set, self.weights, _MAX_SWEEPS
        while sweep_budget > 0:
            norms = np.sqrt(np.einsum("ij,ij->i", self.correlations, self.correlations))
            norms[columns] = 0
            violators = np.flatnonzero(norms > l1 * (1 + tolerance))
            if sweep_budget < _MAX_SWEEPS and not len(violators):
                break
            violators = violators[np.argsort(-norms[violators], kind="stable")[: 50 + len(columns)]]
            columns = np.concatenate([columns, violators])
            weights = np.vstack([weights, np.zeros((len(violators), weights.shape[1]))])
            covariance = self._compute_covariance(columns)
            weights, sweep_count = _run_coordinate_descent(
                covariance, self.products[columns], weights, l1, l2, tolerance * l1, sweep_budget
            )
            sweep_budget -= sweep_count
            order = np.argsort(columns)
            order = order[weights[order].any(axis=1)]
            self.active_set, self.weights = columns[order], weights[order]
            self.correlations = self.products - self._multiply_covariance()
        return sweep_budget > 0

    def compute_validation_error(self) -> float:
        """Compute the sum of squared residuals on the validation rows."""
        predicted = self.Z[np.ix_(self.validation_rows, self.active_set)] @ self.weights
        predicted -= self.mean[self.active_set] @ self.weights
        return float(np.square(self.Y[self.validation_rows] - predicted).sum())

    def _compute_covariance(self, columns: Array) -> Array:
        if self.covariance is not None:
            return np.asarray(self.covariance[np.ix_(columns, columns)])
        size = len(columns)
        require_memory(24 * size**2, f"A working set of {size:,} columns", "Increase alpha.")
        Z_train = self.Z[:, columns][np.flatnonzero(self.sample_weights)]
        covariance = to_dense(Z_train.T @ Z_train)
        covariance *= self.sample_weights.max()
        covariance -= np.outer(self.mean[columns], self.mean[columns])
        return covariance

    def _multiply_covariance(self) -> Array:
        """Multiply the covariance of all columns by the weights."""
        columns = self.active_set
        if self.covariance is not None:
            return np.asarray(self.covariance[columns].T @ self.weights)
        fitted = self.Z[:, columns] @ self.weights - self.mean[columns] @ self.weights
        return np.asarray(((fitted.T * self.sample_weights) @ self.Z).T)


def _run_coordinate_descent(
    covariance: Array,
    products: Array,
    weights: Array,
    l1: float,
    l2: float,
    atol: float,
    max_sweeps: int,
) -> tuple[Array, int]:
    """Sweep the columns in shuffled orders. Return the weights and the sweep count.

    One fixed order is far slower on strongly correlated columns (Lee and Wright 2019).
    """
    dtype = np.float32 if atol > _MIN_FLOAT32_TOLERANCE else np.float64
    correlations = np.ascontiguousarray(products.T - weights.T @ covariance, dtype)
    covariance, W = np.ascontiguousarray(covariance, dtype), np.array(weights.T, dtype, order="C")
    rng, orders = np.random.default_rng(0), np.tile(np.arange(len(weights)), (_SWEEPS_PER_CALL, 1))
    for sweep_count in range(_SWEEPS_PER_CALL, max_sweeps, _SWEEPS_PER_CALL):
        rng.permuted(orders, axis=1, out=orders)
        if _run_sweeps(covariance, l1, l2, atol, W, correlations, orders):
            return W.T.astype(np.float64), sweep_count
    return W.T.astype(np.float64), max_sweeps


@jit_kernel
def _run_sweeps(
    cov: Array, l1: float, l2: float, atol: float, W: Array, correlations: Array, orders: Array
) -> bool:
    """Minimize over each column, once per order. Return True once no gradient changes by atol.

    W and correlations = products - W cov are responses x columns, and are updated in place.
    """
    response_count, column_count = W.shape
    for order in orders:
        max_change = 0.0
        for j in order:
            variance, squared_norm = cov[j, j], 0.0
            for r in range(response_count):
                squared_norm += (correlations[r, j] + variance * W[r, j]) ** 2
            norm = np.sqrt(squared_norm)
            factor = (1 - l1 / norm) / (variance + l2) if norm > l1 else 0.0  # Group thresholding.
            squared_step = 0.0
            for r in range(response_count):
                step = W.dtype.type(factor * (correlations[r, j] + variance * W[r, j]) - W[r, j])
                if step != 0:
                    W[r, j] += step
                    squared_step += step * step
                    for i in range(column_count):
                        correlations[r, i] -= step * cov[j, i]
            max_change = max(max_change, np.sqrt(squared_step) * (variance + l2))
        if max_change <= atol:
            return True
    return False
