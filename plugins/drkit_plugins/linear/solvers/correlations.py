"""A correlation matrix R, and the decompositions of it that factor analysis needs."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from scipy.linalg import lapack

from drkit import numerics
from drkit.numerics import Array, compute_dense_eigenpairs

# Lanczos replaces the dense eigensolver above this many rows, and this many per eigenpair.
# Heuristic: its overhead dominates on smaller matrices.
_MAX_DENSE_ROWS, _MAX_DENSE_ROWS_PER_FACTOR = 200, 12
# The tolerance of Lanczos, as a fraction of the largest relative change of a weight since the last
# call, and its bounds. Heuristics: a long step of the optimizer needs few digits of the gradient.
_TOLERANCE_PER_CHANGE, _TOLERANCE_BOUNDS = 1e-3, (1e-7, 1e-4)
# An eigenvalue of psi^-1/2 R psi^-1/2 is a factor if it exceeds 1 by more than round-off.
_MIN_FACTOR_EIGENVALUE = 1 + 1e-6
# The variance of a column, given the others, at which R counts as singular: about 4 digits remain.
_MIN_PARTIAL_VARIANCE = 1e-12
# An eigenvalue below this multiple of the noise floor is no more precise than a sample's estimate.
_MIN_RESOLVED_RATIO = 100


@dataclass(frozen=True, eq=False)
class Inverse:
    """The inverse of R, and the logarithm of the determinant of R."""

    matrix: Array
    log_determinant: float


@dataclass(eq=False)
class Correlations:
    """The correlation matrix R or, for wide data, a factor F with F'F = R."""

    matrix: Array
    is_factor: bool
    _warm_start: Array | None = field(default=None, init=False)
    _last_weights: Array | float = field(default=np.inf, init=False)

    def to_matrix(self) -> Array:
        """Return R itself."""
        return self.matrix.T @ self.matrix if self.is_factor else self.matrix

    def decompose_scaled(self, psi: Array, k: int) -> tuple[Array, Array, Array]:
        """Compute those of the top k eigenpairs of psi^-1/2 R psi^-1/2 whose values exceed 1.

        Returns the values, the vectors as rows, and the diagonal of the deflated matrix.
        """
        values, vectors = self.compute_eigenpairs(psi**-0.5, k)
        count = np.count_nonzero(values > _MIN_FACTOR_EIGENVALUE)
        values, vectors = values[:count], vectors[:count]
        return values, vectors, 1 / psi - values @ vectors**2

    def compute_inverse(self) -> Inverse | None:
        """Invert R, or return None if it is singular."""
        if self.is_factor:
            return None
        factor, status = lapack.dpotrf(self.matrix.T, lower=True)
        if status or factor.diagonal().min() ** 2 < _MIN_PARTIAL_VARIANCE:
            return None
        log_determinant = 2 * float(np.log(factor.diagonal()).sum())
        triangle = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
        inverse = triangle + triangle.T
        np.fill_diagonal(inverse, triangle.diagonal())
        return Inverse(inverse, log_determinant)

    def compute_eigenpairs(self, weights: Array, k: int) -> tuple[Array, Array]:
        """Compute the top k eigenvalues of diag(weights) R diag(weights), and vectors as rows."""
        row_count, d = self.matrix.shape
        eigenpairs = None
        if row_count > max(_MAX_DENSE_ROWS, _MAX_DENSE_ROWS_PER_FACTOR * k):
            # The weights change little between iterations, so the last vectors are a good start.
            initial = None if self._warm_start is None else self._warm_start[:k] * weights
            change = np.abs(self._last_weights / weights - 1).max()
            tolerance = float(np.clip(_TOLERANCE_PER_CHANGE * change, *_TOLERANCE_BOUNDS))
            eigenpairs = numerics.compute_lanczos_eigenpairs(
                lambda V: self._multiply_rows(V * weights) * weights, d, k, tolerance, k, initial
            )
        if eigenpairs is None and self.is_factor:
            scaled = self.matrix * weights
            values, left_vectors = compute_dense_eigenpairs(scaled @ scaled.T, k)
            eigenpairs = values, (left_vectors / np.sqrt(np.maximum(values, 1))[:, None]) @ scaled
        if eigenpairs is None:
            eigenpairs = compute_dense_eigenpairs(self.matrix * (weights[:, None] * weights), k)
        self._warm_start, self._last_weights = eigenpairs[1] / weights, weights
        return eigenpairs

    def _multiply_rows(self, V: Array) -> Array:
        """Compute V R."""
        if self.is_factor:
            origin = np.zeros(V.shape[1])
            return numerics.build_dense_scatter_operator(self.matrix, origin, self.matrix.dtype)(V)
        return numerics.multiply_thin(self.matrix, V.T).T


@dataclass(frozen=True, eq=False)
class CorrelationSpectrum:
    """All eigenpairs of R above round-off, for an R whose trailing eigenvalues are tiny.

    Its methods are those of `Correlations`. They are slower, and subtract no large terms.
    """

    values: Array
    vectors: Array  #: as rows
    noise_floor: float  #: the largest eigenvalue that round-off can explain

    @classmethod
    def from_correlations(cls, correlations: Correlations, noise_floor: float) -> Self:
        """Decompose R. ``noise_floor`` is the variance of the round-off in the rows."""
        matrix, eps = correlations.matrix, np.finfo(np.float64).eps
        if correlations.is_factor:
            if len(matrix) > matrix.shape[1]:
                matrix = np.linalg.qr(matrix, mode="r")
            _, singular_values, vectors = np.linalg.svd(matrix, full_matrices=False)
            values = singular_values**2
            noise_floor += (100 * eps) ** 2 * values[0]
        else:
            values, vectors = compute_dense_eigenpairs(matrix, len(matrix))
            noise_floor += 10 * eps * values[0]
        rank = max(1, np.count_nonzero(values > noise_floor))
        return cls(values[:rank], vectors[:rank], noise_floor)

    def count_resolved(self) -> int:
        """Count the eigenvalues that are well above round-off."""
        return max(1, int(np.count_nonzero(self.values > _MIN_RESOLVED_RATIO * self.noise_floor)))

    def complete_from_sample(self, rows: Array, noise_floor: float) -> Self:
        """Estimate the eigenpairs near or below round-off from a sample of standardized ``rows``.

        ``noise_floor`` is the variance of the round-off in those rows.
        """
        count = self.count_resolved()
        values, vectors = self.values[:count], self.vectors[:count]
        residuals = rows - rows @ vectors.T @ vectors
        residuals -= residuals.mean(axis=0)
        factor = np.vstack([np.sqrt(values)[:, None] * vectors, residuals / np.sqrt(len(rows))])
        leakage = self.noise_floor**2 / values[-1]  # From the round-off in the kept vectors.
        return self.from_correlations(Correlations(factor, is_factor=True), noise_floor + leakage)

    def decompose_scaled(self, psi: Array, k: int) -> tuple[Array, Array, Array]:
        factor = np.sqrt(self.values[:, None] / psi) * self.vectors
        _, singular_values, vectors = np.linalg.svd(factor, full_matrices=False)
        values = singular_values**2
        count = np.count_nonzero(values[:k] > _MIN_FACTOR_EIGENVALUE)
        return values[:count], vectors[:count], values[count:] @ vectors[count:] ** 2

    def compute_inverse(self) -> Inverse | None:
        if len(self.values) < self.vectors.shape[1]:
            return None
        inverse = (self.vectors.T / self.values) @ self.vectors
        return Inverse(inverse, float(np.log(self.values).sum()))
