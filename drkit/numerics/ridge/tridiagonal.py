"""A dense symmetric matrix as ``Q T Q.T`` with ``T`` tridiagonal, for callers with few products.

The reduction takes a quarter of the work of a full eigendecomposition, and solves with any shift.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from drkit.numerics.runtime.threads import split_row_blocks
from drkit.numerics.types import Array

# The matrix order from which eigenvectors stay factored. Heuristic: call overhead against flops.
_MIN_FACTORED_SIZE = 200
# Columns per block for which LAPACK gets workspace. Heuristic: enough for its blocked algorithms.
_BLOCK_COLUMNS = 64
# Columns of the recurrence that are summed in one product. Heuristic: call overhead against cache.
_BATCH_SIZE = 8


@dataclass(frozen=True, eq=False, repr=False)
class Tridiagonal:
    """``A = Q T Q.T``, for ``A`` of order 2 or more."""

    diagonal: Array
    off_diagonal: Array
    #: Householder vectors of Q, which fixes the first coordinate. The last row is zero.
    reflectors: Array
    tau: Array  #: their scalar factors, as in LAPACK

    @classmethod
    def from_matrix(cls, matrix: Array) -> Self:
        """Reduce a symmetric matrix, and overwrite it."""
        n = len(matrix)
        packed, diagonal, off_diagonal, tau, _ = lapack.dsytrd(matrix.T, 1, _BLOCK_COLUMNS * n, 1)
        packed[0] = 0
        reflectors = packed.ravel("F")[1 : 1 + n * (n - 1)].reshape(n - 1, n).T  # Without a copy.
        return cls(diagonal, off_diagonal, reflectors, tau)

    def compute_eigenvalue(self, index: int) -> float:
        """Compute one eigenvalue, counted from the smallest."""
        values = linalg.eigvalsh_tridiagonal(self.diagonal, self.off_diagonal, "i", (index, index))
        return float(values[0])

    def compute_eigenbasis(self) -> Eigenbasis:
        values, vectors = linalg.eigh_tridiagonal(self.diagonal, self.off_diagonal)
        return Eigenbasis(values, vectors, self)

    def apply_q(self, columns: Array, transpose: bool = False) -> Array:
        """Compute ``Q @ columns`` or ``Q.T @ columns``."""
        if not columns.size:
            return columns
        lwork = _BLOCK_COLUMNS * (columns.shape[1] + _BLOCK_COLUMNS + 1)
        tail = lapack.dormqr("L", "NT"[transpose], self.reflectors, self.tau, columns[1:], lwork)
        return np.vstack([columns[:1], tail[0]])

    def solve_shifted(self, shifts: Array, rhs: Array) -> Array:
        """Solve each positive definite ``A + shift I``. The shape is (n, n_shifts, n_targets)."""
        rotated = self.apply_q(rhs, transpose=True)
        solved = [lapack.dptsv(self.diagonal + s, self.off_diagonal, rotated)[2] for s in shifts]
        return self.apply_q(np.hstack(solved)).reshape(len(rhs), len(shifts), -1)

    def compute_inverse_diagonals(self, shifts: Array) -> Array:
        """Compute the diagonal of each ``inv(A + shift I)``, to 1e-7 * sqrt(condition) or better.

        With ``T + shift I = L D L.T``, it is the sum of the squared columns of ``Q inv(L).T``, each
        divided by its entry of ``D``. ``L`` is bidiagonal, so each column follows from the last.
        """
        n, unit = len(self.diagonal), float(self.diagonal.max())
        ldl = [lapack.dpttrf((self.diagonal + s) / unit, self.off_diagonal / unit) for s in shifts]
        pivots, multipliers = (np.array([f[i] for f in ldl], np.float32).T for i in (0, 1))
        # In these columns of Q, the first coordinate comes last.
        with np.errstate(over="ignore"):  # The entries above the reflectors are stale.
            Q = lapack.sorgqr(self.reflectors, self.tau, _BLOCK_COLUMNS * n)[0]
        total = np.zeros((len(shifts), n))
        columns = np.zeros((_BATCH_SIZE, len(shifts), n), np.float32)
        columns[-1, :, -1], total[:, -1] = 1, 1 / pivots[0]
        for start, stop in split_row_blocks(n - 1, _BATCH_SIZE):
            for index, j in enumerate(range(start, stop)):
                np.multiply(columns[index - 1], -multipliers[j, :, None], out=columns[index])
                columns[index] += Q[:, j]
            squared = np.square(columns[: stop - start]).transpose(1, 0, 2)
            total += (1 / pivots[start + 1 : stop + 1].T[:, None] @ squared)[:, 0]
        return np.roll(total, 1, axis=1) / unit


@dataclass(frozen=True, eq=False, repr=False)
class Eigenbasis:
    """Eigenvectors ``V = Q Z``, where ``Z`` holds those of ``T``. Forming ``V`` costs more."""

    values: Array
    Z: Array  #: a column for each value
    tridiagonal: Tridiagonal | None = None  #: None if Z is V

    @classmethod
    def from_matrix(cls, matrix: Array) -> Eigenbasis:
        """Decompose a symmetric matrix. The values are in ascending order."""
        if len(matrix) < _MIN_FACTORED_SIZE:
            return cls(*np.linalg.eigh(matrix))
        return Tridiagonal.from_matrix(matrix.copy()).compute_eigenbasis()

    def select_pairs(self, keep_mask: Array) -> Self:
        return replace(self, values=self.values[keep_mask], Z=self.Z[:, keep_mask])

    def compute_vectors(self) -> Array:
        return self._apply_q(self.Z)

    def to_coordinates(self, columns: Array) -> Array:
        """Compute ``V.T @ columns``."""
        return self.Z.T @ self._apply_q(columns, transpose=True)

    def combine_vectors(self, coordinates: Array) -> Array:
        """Compute ``V @ coordinates``."""
        return self._apply_q(self.Z @ coordinates)

    def solve_shifted(self, shifts: Array, rhs: Array) -> Array:
        """Apply each ``V diag(1 / (values + shift)) V.T``, giving (n, n_shifts, n_targets)."""
        solved = self.to_coordinates(rhs)[:, None] / (self.values[:, None] + shifts)[:, :, None]
        columns = self.combine_vectors(solved.reshape(len(solved), -1))
        return columns.reshape(len(rhs), len(shifts), -1)

    def compute_inverse_diagonals(self, shifts: Array) -> Array:
        """Compute the diagonal of each ``V diag(1 / (values + shift)) V.T``."""
        return np.asarray(1 / (self.values + shifts[:, None]) @ np.square(self.compute_vectors()).T)

    def _apply_q(self, columns: Array, transpose: bool = False) -> Array:
        return columns if self.tridiagonal is None else self.tridiagonal.apply_q(columns, transpose)
