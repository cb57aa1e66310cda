"""The smallest eigenpairs of a sparse matrix, by Chebyshev-filtered subspace iteration.

For a Ritz pair (t, x) with residual r, Chebyshev iteration on ``(M - t) z = r`` gives
``x - z = p(M) x / p(t)``, where the polynomial p is small on the unwanted part of the spectrum.
Rounding errors are relative to r, so float32 products reach float64 accuracy. The block is wider
than k, so it finds every copy of a repeated eigenvalue, and nearly all work runs on the pool.

On the graphs of the benchmark cases ``eigen/*`` that are not factorized, ``eigsh`` takes 1.1 to 5
times as long (2 and 10 eigenpairs, CPU time, one thread).
"""

import math

import numpy as np

from drkit.numerics.eigen.chebyshev import ChebyshevSolver, pad_width
from drkit.numerics.eigen.davidson import Tolerance
from drkit.numerics.linalg.sparse_matmul import multiply_rows
from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.types import Array

# Vectors beyond k, at least: a constant and a fraction of k. Heuristic: they widen the gap that
# sets the convergence rate.
_MIN_EXTRA_VECTORS, _EXTRA_FRACTION = 4, 1 / 4
# The first filter's degree and lower bound, and the largest degree, which each filter approaches by
# doubling. Heuristics: they trade Rayleigh-Ritz steps against products with an outdated bound.
_INITIAL_DEGREE, _INITIAL_LOWER_BOUND, _MAX_DEGREE = 10, 0.2, 128
# A filter amplifies eigenvalue zero by at most this factor over the residual norm, and over the
# float32 epsilon. Heuristic: the Gram matrix of the block then keeps several digits.
_MAX_AMPLIFICATION, _MIN_RESIDUAL = 1e4, 1e-7
# The least eigenvalue of the block's Gram matrix, with a unit diagonal, that is not round-off.
_MIN_GRAM_EIGENVALUE = 1e-13
# The least gap between eigenvalues, in units of the largest, that keeps the rate above round-off.
_MIN_GAP = 1e-14
# A filter aims at the tolerance over this factor. Heuristic: falling short costs another filter.
_SAFETY_FACTOR = 4
# Rows per task. Heuristic: it trades task overhead against load balance.
_BLOCK_ROWS = 1024


def run_subspace_iteration(
    solver: ChebyshevSolver, k: int, tolerance: Tolerance, null_basis: Array, max_products: float
) -> tuple[Array, Array, bool]:
    """Return more than k Ritz values, their vectors as rows, and whether the first k converged.

    The vectors are orthogonal to the rows of ``null_basis``. The iteration ends early once it is
    expected to take more than ``max_products`` products, as where a cluster of eigenvalues that
    includes the k-th is wider than the block.
    """
    block = _Block(
        solver, pad_width(k + max(_MIN_EXTRA_VECTORS, int(_EXTRA_FRACTION * k))), null_basis
    )
    roundoff = tolerance.roundoff * tolerance.norm / solver.upper_bound
    degree, lower_bound, product_count = _INITIAL_DEGREE, _INITIAL_LOWER_BOUND, 0
    is_converged = False
    while block.apply_filter(lower_bound, degree):
        values, errors = block.values[:k], block.errors[:k]
        excess = errors / (tolerance.relative * np.abs(values) + roundoff)
        if is_converged := bool((excess <= 1).all()):
            break
        product_count += degree
        lower_bound = max(block.values[-1], _MIN_GAP)
        if lower_bound >= 1:
            break
        # The logarithm of the factor by which each product amplifies each value, and zero.
        spectral_gaps = np.maximum(lower_bound - np.append(values, 0), _MIN_GAP)
        rates = np.arccosh(1 + 2 * spectral_gaps / (1 - lower_bound))
        remaining = float(np.max(np.log(np.maximum(_SAFETY_FACTOR * excess, 1)) / rates[:k]))
        if product_count + remaining > max_products:
            break
        stable_degree = math.log(_MAX_AMPLIFICATION / max(errors.max(), _MIN_RESIDUAL)) / rates[k]
        degree = max(2, math.ceil(min(remaining + 1, stable_degree, 2 * degree, _MAX_DEGREE)))
    return block.values * solver.upper_bound, block.vectors.T, is_converged


class _Block:
    """Ritz pairs, with their residuals and residual norms. Vectors are columns."""

    def __init__(self, solver: ChebyshevSolver, width: int, null_basis: Array) -> None:
        self.solver, self.null_basis, n = solver, null_basis, null_basis.shape[1]
        self.values, self.errors = np.zeros(width), np.ones(width)
        self.vectors, self.images = np.empty((n, width)), np.empty((n, width))
        self.residuals = np.empty((n, width), np.float32)
        self._draw_vectors()

    def _draw_vectors(self) -> None:
        """Start from random vectors, with the residuals for a value of zero."""
        n = len(self.vectors)

        def draw_block(start: int, stop: int) -> None:
            np.random.default_rng(start).random(out=self.vectors[start:stop])
            self.vectors[start:stop] -= 0.5

        def store_residuals(start: int, stop: int) -> None:
            self.residuals[start:stop] = self._multiply_rows(start, stop)

        run_blocks(draw_block, n, _BLOCK_ROWS)
        run_blocks(store_residuals, n, _BLOCK_ROWS)

    def _multiply_rows(self, start: int, stop: int) -> Array:
        multiply_rows(
            *self.solver.pattern, self.solver.data, self.vectors, self.images, start, stop
        )
        self.images[start:stop] *= 1 / self.solver.upper_bound
        return self.images[start:stop]

    def apply_filter(self, lower_bound: float, degree: int) -> bool:
        """Filter the vectors, and replace them by Ritz vectors. Return False if they lose rank."""
        vectors, n = self.vectors, len(self.vectors)
        corrections = self.solver.solve_shifted(self.residuals, self.values, lower_bound, degree)

        def correct_vectors(start: int, stop: int) -> Array:
            vectors[start:stop] -= corrections[start:stop]
            return np.asarray(self.null_basis[:, start:stop] @ vectors[start:stop])

        def remove_null_part(start: int, stop: int) -> None:
            vectors[start:stop] -= np.dot(self.null_basis[:, start:stop].T, overlaps)

        def project_matrix(start: int, stop: int) -> Array:
            part = vectors[start:stop]
            return np.stack([part.T @ part, part.T @ self._multiply_rows(start, stop)])

        def rotate_vectors(start: int, stop: int) -> Array:
            part = vectors[start:stop] = vectors[start:stop] @ weights
            residuals = self.images[start:stop] @ weights
            residuals -= np.multiply(part, self.values, out=part)
            self.residuals[start:stop] = residuals
            return np.asarray(np.einsum("ij,ij->j", residuals, residuals))

        overlaps = np.sum(run_blocks(correct_vectors, n, _BLOCK_ROWS), axis=0)
        run_blocks(remove_null_part, n, _BLOCK_ROWS)
        gram, projected = np.sum(run_blocks(project_matrix, n, _BLOCK_ROWS), axis=0)
        scales = 1 / np.sqrt(np.diagonal(gram))
        gram_values, axes = np.linalg.eigh(gram * np.outer(scales, scales))
        if gram_values[0] < _MIN_GRAM_EIGENVALUE:
            self._draw_vectors()  # The solver that takes over needs independent vectors.
            return False
        whitening = scales[:, None] * axes / np.sqrt(gram_values)
        self.values, rotation = np.linalg.eigh(whitening.T @ projected @ whitening)
        weights = whitening @ rotation
        self.errors = np.sqrt(np.sum(run_blocks(rotate_vectors, n, _BLOCK_ROWS), axis=0))
        return True
