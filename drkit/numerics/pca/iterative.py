"""A few principal axes of a large matrix, by block Lanczos iteration."""

from dataclasses import replace

import numpy as np

from drkit.numerics.eigen.dense import MAX_SERIAL_SIZE
from drkit.numerics.eigen.lanczos import compute_lanczos_eigenpairs
from drkit.numerics.pca import result, scatter_operator
from drkit.numerics.pca.gram import compute_right_vectors, compute_scatter_diagonal
from drkit.numerics.pca.result import MEMORY_ADVICE, PcaRequest, PrincipalAxes
from drkit.numerics.runtime.memory import require_memory
from drkit.numerics.runtime.threads import limit_blas_to_one_thread
from drkit.numerics.types import Matrix, Solver, is_sparse

_FLOAT64 = np.dtype(np.float64)


def solve_iteratively(X: Matrix, request: PcaRequest, solver: Solver) -> PrincipalAxes | None:
    """Return None if a direct solver is faster, or if an axis cannot be resolved."""
    (n, d), ratio, weights = X.shape, request.variance_ratio, request.weights
    k = request.max_components if ratio is None else min(request.max_components, 16)
    # A variance ratio may need any number of axes, and each attempt starts from scratch. That is
    # worthwhile only on large data.
    is_worthwhile = ratio is None or solver == "approximate" or min(n, d) > MAX_SERIAL_SIZE
    if not (is_worthwhile and _prefers_iteration(X, k, solver)):
        return None
    mean, diagonal = compute_scatter_diagonal(X, request)
    trace, uses_gram = float(diagonal.sum()), is_sparse(X) and n < d
    with limit_blas_to_one_thread():
        rows, shift = X, mean
        if isinstance(X, np.ndarray) and mean @ mean > 100 * trace / request.n_samples:
            # This avoids cancellation.
            rows, shift = X - mean.astype(X.dtype), mean - mean.astype(X.dtype)
        dtype = _FLOAT64 if is_sparse(X) else X.dtype
        while _prefers_iteration(X, k, solver):
            if isinstance(rows, np.ndarray):
                operator = scatter_operator.build_dense_scatter_operator(
                    rows, shift, dtype, weights
                )
                block_size = int(np.clip(k // 2, 4, 24))
            else:
                operator = scatter_operator.build_sparse_scatter_operator(rows, shift, weights)
                block_size = int(np.clip(k // 12, min(k, 4), 16))
            size, tolerance = n if uses_gram else d, 1e-6 if dtype == _FLOAT64 else 1e-5
            require_memory(8 * size * (5 * k + 200), f"Finding {k:,} components", MEMORY_ADVICE)
            if not (pairs := compute_lanczos_eigenpairs(operator, size, k, tolerance, block_size)):
                return None
            values, axes = (array[: request.count_axes(pairs[0], trace)] for array in pairs)
            precision = float(np.finfo(dtype).eps)
            if not (trace and result.is_well_conditioned(values, precision)):
                if dtype == _FLOAT64:
                    return None
                dtype = _FLOAT64
            elif ratio and request.count_axes(values, trace) > k:
                # No later axis has more variance than the last, which bounds the count from below.
                min_count = k + (ratio * trace - values.sum()) / values[-1]
                k = int(min(request.max_components, max(2 * k, 2 * min_count)))
            else:
                if uses_gram:
                    axes = compute_right_vectors(X, mean, diagonal, values, axes, request)
                axes[:, diagonal == 0] = 0
                noise_floor = request.compute_noise_floor(mean, diagonal)
                if not result.is_resolved(values, axes, noise_floor, precision):
                    return None
                solution = request.build_result(mean, axes, values, trace)
                return replace(solution, solver="approximate")
    return None


def _prefers_iteration(X: Matrix, k: int, solver: Solver) -> bool:
    """Whether products with ``X`` give k axes sooner than its smaller Gram matrix does."""
    min_size, max_size = sorted(map(int, X.shape))
    if solver == "approximate":
        return min_size >= 3 * k + 64  # The space must hold the Lanczos basis.
    if is_sparse(X) or max_size < 10 * min_size:
        return min_size > 300 and min_size >= 10 * k
    return min_size > 1000 and min_size >= 40 * k
