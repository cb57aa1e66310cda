"""Ridge regression by conjugate gradients, for data too large for a scatter or Gram matrix.

All targets advance together, so one pass over the matrix serves them all. Columns are scaled to
unit norm, which lets the products run in float32 whatever their units. They are centered only
implicitly, which keeps them sparse.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np

from drkit.numerics.linalg.sparse_matmul import VECTOR_WIDTH, SparseProduct
from drkit.numerics.ridge.dual import center_dense_columns
from drkit.numerics.ridge.solution import RidgeSolution
from drkit.numerics.runtime.jit import jit_kernel
from drkit.numerics.runtime.memory import require_memory
from drkit.numerics.runtime.threads import limit_blas_to_one_thread, run_blocks
from drkit.numerics.types import Array, Matrix

type _Progress = Callable[[Iterable[float], str], Iterable[float]]
type _Product = Callable[[Array], Array]

# The constants are heuristics that trade time against accuracy.
# Relative residual norms: of the final solution, and of the solutions that only rank the penalties.
_TOLERANCE, _SEARCH_TOLERANCE = 1e-4, 3e-3
_MAX_ITER = 2000  # for each penalty
_MAX_VALIDATION_ROWS = 20_000
_PATH_RATIO = 10**0.5  # between consecutive penalties: two per decade
_BLOCK_ENTRIES = 2**18  # of the solution, per task


def solve_iterative_ridge(
    X: Matrix,
    mean: Array,
    variance: Array,
    Y: Array,
    alpha: float | None,
    rng: np.random.Generator,
    progress: _Progress = lambda steps, _: steps,
    row_weights: Array | None = None,
) -> RidgeSolution:
    """Solve ridge regression by Jacobi-preconditioned conjugate gradients, in float32.

    Parameters
    ----------
    X : ndarray or csr_array of shape (n_samples, n_features)
    mean, variance : ndarray of shape (n_features,)
        The column statistics of ``X``.
    Y : ndarray of shape (n_samples, n_targets)
        Targets with zero column means.
    alpha : float or None
        The penalty. If None, it minimizes the error on a random fifth of the rows.
    rng : numpy.random.Generator
        Draws the validation rows.
    progress : callable, optional
        Wraps the loop over penalties, as ``Task.progress`` does.
    row_weights : ndarray of shape (n_samples,), optional
        The positive weight of each row's squared error. The means are then weighted too.

    Returns
    -------
    RidgeSolution
    """
    n_samples, n_targets = Y.shape
    copy_bytes = (8 if isinstance(X, np.ndarray) else 32) * X.size
    n_bytes = copy_bytes + 32 * sum(X.shape) * max(n_targets, VECTOR_WIDTH)
    require_memory(n_bytes, f"A regression of {n_targets:,} targets", "Use fewer columns.")
    roots = np.ones(n_samples) if row_weights is None else np.sqrt(row_weights)
    Y = Y if row_weights is None else Y * roots[:, None]
    system = _NormalEquations(X, mean, variance, Y, roots)
    alphas = errors = held_out = None
    with limit_blas_to_one_thread():
        if alpha is None:
            size = int(np.clip(n_samples // 5, 1, _MAX_VALIDATION_ROWS))
            validation_rows, held_out = rng.choice(n_samples, size, False), np.full(Y.shape, np.nan)
            alphas, errors, predictions = system.search_path(validation_rows, progress)
            held_out[validation_rows] = predictions[:, :n_targets] / roots[validation_rows, None]
            alpha = float(alphas[errors.argmin()])
        converged = system.solve_penalized(alpha, np.empty(0, np.intp), _TOLERANCE)
        fitted = system.matmat(system.solution)[:, :n_targets]
    weights = np.zeros((X.shape[1], n_targets))
    weights[variance != 0] = system.solution[:, :n_targets] / np.sqrt(system.diagonal)[:, None]
    explained, n_iter = Y.T @ fitted, system.n_iter
    return RidgeSolution(weights, explained, alpha, alphas, errors, n_iter, converged, held_out)


class _NormalEquations:
    """``(Z.T @ Z + diag(alpha / diagonal)) @ solution = Z.T @ Y``.

    ``Z`` holds the non-constant columns of ``X``, centered and scaled to unit norm, and
    ``diagonal`` their squared norms before scaling. ``Y`` is padded to the SIMD width. The rows
    of both are multiplied by ``roots``, the roots of their weights and the intercept's column.
    """

    matmat: _Product
    rmatmat: _Product

    def __init__(self, X: Matrix, mean: Array, variance: Array, Y: Array, roots: Array) -> None:
        varying_columns = np.flatnonzero(variance)
        self.roots = roots.astype(np.float32)[:, None]
        self.is_weighted = bool((roots != 1).any())
        self.diagonal = (roots @ roots) * variance[varying_columns]
        norms = np.sqrt(self.diagonal)
        if isinstance(X, np.ndarray):
            Z = np.subtract(X, mean, out=np.empty(X.shape, np.float32))
            Z = Z if variance.all() else Z[:, varying_columns]
            Z /= norms.astype(np.float32)
            if self.is_weighted:
                Z *= self.roots
            self.matmat, self.rmatmat = _build_dense_product(Z), _build_dense_product(Z.T)
        else:
            S = center_dense_columns(X, mean)
            S = S if variance.all() else S[:, varying_columns]
            S.data /= norms[S.indices]
            if self.is_weighted:
                S.data *= np.repeat(roots, np.diff(S.indptr))
            S.data = S.data.astype(np.float32)
            self.matmat, self.rmatmat = SparseProduct(S), SparseProduct(S.T.tocsr())
        self.Y = np.zeros((len(Y), math.ceil(Y.shape[1] / VECTOR_WIDTH) * VECTOR_WIDTH), np.float32)
        self.Y[:, : Y.shape[1]] = Y
        self.solution = np.zeros((len(norms), self.Y.shape[1]), np.float32)
        self.n_iter = 0

    def solve_penalized(self, alpha: float, validation_rows: Array, tolerance: float) -> bool:
        """Improve ``solution`` on all rows but ``validation_rows``. Return whether it converged."""
        penalties = np.minimum(alpha / self.diagonal, 1e20).astype(np.float32)
        jacobi, solution = 1 / (1 + penalties), self.solution
        intercept_weights = self._compute_intercept_weights(validation_rows).astype(np.float32)

        def center_rows(rows: Array) -> Array:
            intercept = intercept_weights @ rows
            rows -= self.roots * intercept if self.is_weighted else intercept
            rows[validation_rows] = 0
            return rows

        def run_kernel(kernel: Callable[..., Array], coefficients: Array, *arrays: Array) -> Array:
            def run_block(start: int, stop: int) -> Array:
                return kernel(coefficients, *(array[start:stop] for array in (penalties, *arrays)))

            sums = run_blocks(run_block, len(penalties), _BLOCK_ENTRIES // len(coefficients))
            return np.asarray(np.sum(sums, axis=0))

        residual = self.rmatmat(center_rows(self.Y.copy()))
        threshold = tolerance**2 * float(jacobi @ np.einsum("ij,ij->i", residual, residual))
        if solution.any():
            scores = center_rows(self.matmat(solution))
            residual -= self.rmatmat(scores) + penalties[:, None] * solution
        direction = residual * jacobi[:, None]
        rho = np.einsum("ij,ij->j", residual, direction)  # Squared preconditioned residual norms.
        penalty_terms = np.einsum("i,ij,ij->j", penalties, direction, direction)
        for _ in range(_MAX_ITER):
            if rho.sum() <= threshold:
                return True
            scores = center_rows(self.matmat(direction))
            steps = _divide_or_zero(rho, np.einsum("ij,ij->j", scores, scores) + penalty_terms)
            image, previous_rho = self.rmatmat(scores), rho
            rho = run_kernel(_update_solution, steps, direction, image, solution, residual)
            del image  # Otherwise two are in memory while the next is computed.
            betas = _divide_or_zero(rho, previous_rho)
            penalty_terms = run_kernel(_update_direction, betas, direction, residual)
            self.n_iter += 1
        return False

    def search_path(self, validation_rows: Array, progress: _Progress) -> tuple[Array, ...]:
        """Decrease alpha, with warm starts, until the validation error rises.

        Return the penalties tried, their errors, and the best predictions for ``validation_rows``.
        Keep the best ``solution``.
        """
        max_alpha, min_alpha = self.diagonal.sum(), self.diagonal.min() / 100
        exponents = np.arange(np.log(max_alpha / min_alpha) / np.log(_PATH_RATIO))
        alphas, best_solution = max_alpha / _PATH_RATIO**exponents, self.solution
        errors: list[float] = []
        for alpha in progress(alphas, "selecting alpha"):
            converged = self.solve_penalized(alpha, validation_rows, _SEARCH_TOLERANCE)
            residuals = self.Y - self.matmat(self.solution)
            intercept = self._compute_intercept_weights(validation_rows) @ residuals
            intercepts = self.roots[validation_rows] * intercept
            validation_residuals = residuals[validation_rows] - intercepts
            error = np.square(validation_residuals).sum()
            errors.append(float(error / np.square(self.Y[validation_rows]).sum()))
            if errors[-1] == min(errors):
                best_solution = self.solution.copy()
                predictions = self.Y[validation_rows] - validation_residuals
            if errors[-1] > 1.01 * min(errors) or not converged:
                break
        self.solution = best_solution
        return alphas[: len(errors)], np.array(errors), predictions

    def _compute_intercept_weights(self, validation_rows: Array) -> Array:
        """Compute the row combination that is the least-squares intercept on the other rows."""
        roots = self.roots[:, 0].astype(np.float64)
        roots[validation_rows] = 0
        return np.asarray(roots / np.square(roots).sum())


def _build_dense_product(Z: Array) -> _Product:
    return lambda B: np.vstack(run_blocks(lambda start, stop: Z[start:stop] @ B, len(Z), 512))


def _divide_or_zero(numerator: Array, denominator: Array) -> Array:
    """Divide in float32, with 0 for a target that is already solved or is only padding."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, np.inf), np.float32)


@jit_kernel
def _update_solution(
    steps: Array, penalties: Array, direction: Array, image: Array, solution: Array, residual: Array
) -> Array:
    """Step along each direction, and return the squared preconditioned residual norms."""
    rho = np.zeros_like(steps)
    for i in range(len(penalties)):
        penalty = penalties[i]
        jacobi = np.float32(1) / (np.float32(1) + penalty)
        for j in range(len(steps)):
            solution[i, j] += steps[j] * direction[i, j]
            updated = residual[i, j] - steps[j] * (image[i, j] + penalty * direction[i, j])
            residual[i, j] = updated
            rho[j] += jacobi * updated * updated
    return rho


@jit_kernel
def _update_direction(betas: Array, penalties: Array, direction: Array, residual: Array) -> Array:
    """Set the next conjugate directions, and return their penalty terms."""
    penalty_terms = np.zeros_like(betas)
    for i in range(len(penalties)):
        penalty = penalties[i]
        jacobi = np.float32(1) / (np.float32(1) + penalty)
        for j in range(len(betas)):
            updated = jacobi * residual[i, j] + betas[j] * direction[i, j]
            direction[i, j] = updated
            penalty_terms[j] += penalty * updated * updated
    return penalty_terms
