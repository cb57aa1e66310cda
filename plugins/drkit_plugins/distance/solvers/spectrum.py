"""The distribution of a sparse matrix's eigenvalues, by stochastic Lanczos quadrature.

Lanczos steps from a random sign vector z give the Gauss rule for z' f(A) z, whose expectation is
the trace of f(A) (Ubaru, Chen and Saad 2017).
"""

import numpy as np

from drkit.numerics import Array, Sparse, SparseProduct, run_blocks

# With these, PHATE's t was within one step of that of the exact spectrum on seven tables, which is
# how much it varies between seeds. With 12 Lanczos steps it was up to three too high.
_PROBE_COUNT, _STEP_COUNT = 256, 20
_BLOCK_PROBES = 16  # Per task: the least width of a `SparseProduct`.


def estimate_spectrum(A: Sparse, rng: np.random.Generator) -> tuple[Array, Array]:
    """Return values and counts, such that ``counts @ f(values)`` estimates the trace of f(A).

    ``A`` is symmetric, with eigenvalues in [-1, 1], and f is smooth.
    """
    n, multiply = A.shape[0], SparseProduct(A)
    is_positive = rng.integers(2, size=(n, _PROBE_COUNT), dtype=bool)

    def compute_rules(start: int, stop: int) -> Array:
        current = np.where(is_positive[:, start:stop], n**-0.5, -(n**-0.5)).astype(np.float32)
        previous, norms = np.zeros_like(current), np.zeros(stop - start, np.float32)
        tridiagonals = np.zeros((stop - start, _STEP_COUNT + 1, _STEP_COUNT))
        for step in range(_STEP_COUNT):
            residuals = multiply(current) - norms * previous
            tridiagonals[:, step, step] = diagonal = np.einsum("ij,ij->j", residuals, current)
            residuals -= diagonal * current
            norms = np.sqrt(np.einsum("ij,ij->j", residuals, residuals))
            tridiagonals[:, step + 1, step] = norms
            previous, current = current, residuals / np.where(norms > 0, norms, 1)
        values, vectors = np.linalg.eigh(tridiagonals[:, :-1], "L")
        return np.array([values.ravel(), vectors[:, 0].ravel() ** 2])

    values, weights = np.hstack(run_blocks(compute_rules, _PROBE_COUNT, _BLOCK_PROBES))
    return np.clip(values, -1, 1), weights * (n / _PROBE_COUNT)
