"""Chebyshev iteration on a block of vectors: an approximate inverse from sparse products alone.

It serves matrices that are too expensive to factorize. It only computes corrections, so it needs
only float32, in which a product with 16 vectors costs about as much as SciPy's with one.
"""

import numpy as np
from scipy.linalg import eigvalsh_tridiagonal

from drkit.numerics.eigen.davidson import Operator
from drkit.numerics.linalg.sparse_matmul import VECTOR_WIDTH, multiply_sparse_row
from drkit.numerics.runtime.jit import jit_kernel
from drkit.numerics.runtime.kernel_pool import KernelCall, run_kernels
from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.types import Array, Sparse

#: Vectors per pass over the matrix when there are few: a narrow block keeps more rows in cache.
NARROW_WIDTH = 8
# Entries per task of a kernel and of NumPy. Heuristics: they trade overhead against load balance.
_BLOCK_ENTRIES, _NUMPY_BLOCK_ENTRIES = 2**13, 2**16
# Rows that are updated in one loop. Heuristic: long enough for SIMD, and within the L1 cache.
_CHUNK_ROWS = 16
# Lanczos steps that estimate the largest eigenvalue, and the factor on that estimate. Heuristics:
# an eigenvalue above the product slows the iteration down, but costs no accuracy.
_LANCZOS_STEPS, _SAFETY_FACTOR = 12, 1.1


def pad_width(vector_count: int) -> int:
    """Return the least number of vectors that fills whole passes over the matrix."""
    step = NARROW_WIDTH if vector_count <= NARROW_WIDTH else VECTOR_WIDTH
    return -(-vector_count // step) * step


class ChebyshevSolver:
    """Chebyshev iteration for a positive semidefinite ``M``, in units of ``upper_bound``.

    ``norm`` is any upper bound on the eigenvalues. A loose one would waste products, so a few
    Lanczos steps tighten it.
    """

    def __init__(self, M: Sparse, norm: float) -> None:
        self.pattern, self.data = (M.indptr.astype(np.int64), M.indices.astype(np.uint32)), M.data
        self.block_size = max(_CHUNK_ROWS, _BLOCK_ENTRIES * M.shape[0] // max(M.nnz, 1))
        self.upper_bound = min(norm, _SAFETY_FACTOR * self._estimate_largest_eigenvalue()) or norm
        self.scaled_data = np.divide(M.data, self.upper_bound, np.empty(M.nnz, np.float32))

    def _estimate_largest_eigenvalue(self) -> float:
        """Run a fixed number of Lanczos steps, which ``eigsh`` cannot do."""
        diagonal: list[float] = []
        n, norms = len(self.pattern[0]) - 1, []
        vector, remainder = np.zeros(n), np.random.default_rng(0).random(n) - 0.5
        add_product = KernelCall(_add_product, *self.pattern, self.data, vector, remainder)
        while len(diagonal) < _LANCZOS_STEPS and (norm := np.linalg.norm(remainder)):
            vector[:], remainder[:] = remainder / norm, -norm * vector
            run_kernels([add_product], n, self.block_size)
            diagonal.append(float(remainder @ vector))
            norms.append(norm)
            remainder -= diagonal[-1] * vector
        return float(eigvalsh_tridiagonal(diagonal, norms[1:])[-1])

    def solve_shifted(self, rhs: Array, shifts: Array, lower_bound: float, degree: int) -> Array:
        """Approximate ``(M - shifts[j]) x = rhs[:, j]`` on the spectrum from ``lower_bound`` to 1.

        ``rhs`` is C-ordered float32, of a width from `pad_width`. No shift exceeds the bound.
        """
        n, width = rhs.shape
        centers, radius = (1 + lower_bound) / 2 - shifts, (1 - lower_bound) / 2
        # The shift, momentum and step size of each column, for each step.
        schedule, rho = np.empty((degree, 3, 1, width), np.float32), radius / centers
        schedule[:, 0] = shifts
        schedule[0, 1], schedule[0, 2] = 0, 1 / centers
        for step in range(1, degree):
            rho, previous_rho = 1 / (2 * centers / radius - rho), rho
            schedule[step, 1], schedule[step, 2] = rho * previous_rho, 2 * rho / radius
        # A row that straddles two cache lines would take two loads.
        buffer = np.empty(2 * rhs.size + VECTOR_WIDTH, np.float32)
        offset = -buffer.ctypes.data // buffer.itemsize % VECTOR_WIDTH
        iterates = buffer[offset : offset + 2 * rhs.size].reshape(2, n, width)

        def take_first_step(start: int, stop: int) -> None:
            iterates[0, start:stop] = 0
            np.multiply(rhs[start:stop], schedule[0, 2], out=iterates[1, start:stop])

        run_blocks(take_first_step, n, _NUMPY_BLOCK_ENTRIES // width)
        coefficients = np.empty((3, _CHUNK_ROWS, width), np.float32)
        arguments = (0,) * min(width, VECTOR_WIDTH), *self.pattern, self.scaled_data, rhs
        calls = [
            KernelCall(_update_rows, *arguments, coefficients.reshape(3, -1), *pair)
            for pair in (iterates, iterates[::-1])
        ]
        for step in range(1, degree):
            coefficients[:] = schedule[step]
            run_kernels([calls[step % 2]], n, self.block_size)
        return np.asarray(iterates[degree % 2])

    def build_preconditioner(self, degree: int) -> Operator:
        """Build an inverse for vectors as rows, tuned to eigenvalues from ``(2 / degree) ** 2``."""

        def apply_inverse(rows: Array) -> Array:
            rhs = np.zeros((rows.shape[1], pad_width(len(rows))), np.float32)
            rhs[:, : len(rows)] = rows.T
            shifts = np.zeros(rhs.shape[1])
            return self.solve_shifted(rhs, shifts, (2 / degree) ** 2, degree).T[: len(rows)]

        return apply_inverse


@jit_kernel
def _add_product(
    indptr: Array, indices: Array, data: Array, vector: Array, out: Array, start: int, stop: int
) -> None:
    for i in range(start, stop):
        total = 0.0
        for p in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            total += data[p] * vector[indices[p]]
        out[i] += total


@jit_kernel
def _update_rows(
    lanes: tuple[int, ...],
    indptr: Array,
    indices: Array,
    data: Array,
    rhs: Array,
    coefficients: Array,
    current: Array,
    previous: Array,
    start: int,
    stop: int,
) -> None:
    """Overwrite a range of rows of ``previous`` with the next iterate."""
    width = rhs.shape[1]
    products = np.empty((_CHUNK_ROWS, width), np.float32)
    shifts, momenta, steps = coefficients[0], coefficients[1], coefficients[2]
    for first in range(start, stop, _CHUNK_ROWS):
        row_count = min(_CHUNK_ROWS, stop - first)
        for row in range(row_count):
            begin, end = indptr[first + row], indptr[first + row + 1]
            for column in range(0, width, len(lanes)):
                multiply_sparse_row(
                    lanes, begin, end, indices, data, current, column, products[row]
                )
        for entry in range(np.uint64(row_count * width)):
            p = np.uint64(first * width) + np.uint64(entry)
            x = current.flat[p]
            residual = rhs.flat[p] - products.flat[entry] + shifts[entry] * x
            previous.flat[p] = x + momenta[entry] * (x - previous.flat[p]) + steps[entry] * residual
