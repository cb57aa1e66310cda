"""PHATE's diffusion (Moon et al. 2019): the kernel, the diffusion time and the potentials."""

import operator

import numpy as np
from scipy import linalg, sparse

from drkit.numerics import Array, KnnGraph, Sparse, SparseProduct, run_blocks, symmetrize_graph
from drkit_plugins.distance.solvers.spectrum import estimate_spectrum

# These three are the defaults of the phate package.
_MIN_AFFINITY = 1e-4  # Smaller kernel values are dropped.
_LOG_EPSILON = 1e-7  # Added to a probability before its logarithm.
_MAX_TIME = 100  # Steps up to which the entropy's knee is searched.
# A probability far below _LOG_EPSILON, whose square is still a normal float32.
_NEGLIGIBLE_PROBABILITY = np.float32(1e-15)
_SPARSE_COST = 4  # A heuristic: the time of a sparse multiplication, relative to a dense one.
_BLOCK_ROWS = 128  # A heuristic: 16 tasks for the default number of landmarks.
_KERNEL_BLOCK_ROWS = 1024  # A heuristic that outweighs the dispatch of a task.
_BLOCK_COLUMNS = 32  # Of a power, per task. A heuristic: 2,000 rows of them fit the L2 cache.


def compute_alpha_decay_kernel(graph: KnnGraph, n_neighbors: int, decay: float) -> Sparse:
    """Symmetrize exp(-(d / s)^decay), where s is a row's distance to neighbor ``n_neighbors``."""
    weights = np.empty(graph.distances.shape)

    @np.errstate(divide="ignore", over="ignore")
    def fill_block(start: int, stop: int) -> None:
        distances = graph.distances[start:stop].astype(np.float64)
        bandwidths = distances[:, n_neighbors - 1, None]
        ratios = np.divide(distances, bandwidths, out=np.zeros_like(distances), where=distances > 0)
        kernel = np.exp(-(ratios**decay))
        weights[start:stop] = np.where(kernel < _MIN_AFFINITY, 0, kernel / 2)

    run_blocks(fill_block, len(weights), _KERNEL_BLOCK_ROWS)
    directed = graph.to_sparse(weights).copy()
    directed.eliminate_zeros()
    return symmetrize_graph(directed, operator.add) + sparse.eye_array(len(weights), format="csr")


def compute_transitions(affinities: Sparse) -> Sparse:
    """Normalize each row to a sum of 1."""
    return _scale_entries(affinities, 1 / affinities.sum(axis=1), np.ones(affinities.shape[1]))


def _scale_entries(A: Sparse, row_factors: Array, column_factors: Array) -> Sparse:
    """Multiply by a diagonal matrix on each side, in a fraction of the time of two products."""
    data = A.data * np.repeat(row_factors, np.diff(A.indptr)) * column_factors.take(A.indices)
    return sparse.csr_array((data, A.indices.copy(), A.indptr.copy()), A.shape)


def find_entropy_knee(
    affinities: Sparse, rng: np.random.Generator | None = None
) -> tuple[int, Array]:
    """Return the time at the knee of the walk's von Neumann entropy, and the entropy curve.

    ``entropy[t]`` is that of the eigenvalues of P^t, which are estimated if ``rng`` is given. The
    knee is the breakpoint of the best fit by two straight lines.
    """
    scale = affinities.sum(axis=1) ** -0.5
    symmetric = _scale_entries(affinities, scale, scale)
    if rng is None:
        values = linalg.eigvalsh(
            symmetric.toarray().astype(np.float32), driver="ev", check_finite=False
        )
        counts = np.ones(len(values))
    else:
        values, counts = estimate_spectrum(symmetric, rng)
    log_values = np.log(np.maximum(np.abs(values, dtype=np.float64), 1e-300))
    times = np.arange(_MAX_TIME + 1)
    powers = np.exp(times[:, None] * log_values)
    totals = powers @ counts
    entropy = np.log(totals) - times * (powers @ (counts * log_values)) / totals
    errors = [_sum_residuals(entropy[1 : t + 1]) + _sum_residuals(entropy[t:]) for t in times[2:-1]]
    return int(np.argmin(errors)) + 2, entropy


def _sum_residuals(values: Array) -> float:
    """Sum the absolute residuals of a least-squares line through equally spaced ``values``."""
    x = np.arange(len(values)) - (len(values) - 1) / 2
    return float(np.abs(values - values.mean() - x * (x @ values) / (x @ x)).sum())


def compute_potentials(affinities: Sparse, time: int, gamma: float) -> Array:
    """Compute -log P^t for gamma = 1, else (P^t)^c / c with c = (1 - gamma) / 2."""
    probabilities = _compute_power(compute_transitions(affinities), time)
    exponent = (1 - gamma) / 2

    def convert_block(start: int, stop: int) -> None:
        block = probabilities[start:stop]
        block[:] = (
            block**exponent / exponent if exponent else -np.log(block + np.float32(_LOG_EPSILON))
        )

    run_blocks(convert_block, len(probabilities), _BLOCK_ROWS)
    return probabilities


def _compute_power(transitions: Sparse, time: int) -> Array:
    """Compute P^t by sparse products or by squaring, whichever is faster.

    No term is negative, so float32 is accurate even for the small entries.
    """
    n = int(transitions.shape[0])
    power = np.empty((n, n), np.float32)
    if time > 1 and _SPARSE_COST * time * transitions.nnz > 2 * n * n:
        half = _compute_power(transitions, time // 2)

        def square_rows(start: int, stop: int) -> None:
            rows = half[start:stop]
            if time % 2:
                rows = _flush_to_zero(transitions[start:stop].astype(np.float32) @ half)
            np.matmul(rows, half, out=power[start:stop])

        run_blocks(lambda start, stop: _flush_to_zero(half[start:stop]), n, _BLOCK_ROWS)
        run_blocks(square_rows, n, _BLOCK_ROWS)
        return power

    multiply = SparseProduct(transitions)

    def fill_columns(start: int, stop: int) -> None:
        # P preserves a constant, so this floor prevents slow subnormal numbers in every product.
        columns = np.eye(n, _BLOCK_COLUMNS, -start, np.float32) + _NEGLIGIBLE_PROBABILITY**2
        for _ in range(time):
            columns = multiply(columns)
        power[:, start:stop] = columns[:, : stop - start]

    run_blocks(fill_columns, n, _BLOCK_COLUMNS)
    return power


def _flush_to_zero(probabilities: Array) -> Array:
    """Zero the negligible probabilities in place: their products would be slow subnormals."""
    probabilities[probabilities < _NEGLIGIBLE_PROBABILITY] = 0
    return probabilities
