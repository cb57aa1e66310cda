"""Sweeps of non-negative coordinate descent for many rows at once.

The sweeps run in float32, on the change of the weights. The gradient that drives the change is
computed in float64, so the round-off is relative to the change, as in iterative refinement.
"""

import numpy as np

from drkit.numerics import Array, jit_inline, jit_kernel, run_blocks, simd

# Rows per panel: eight vectors, whose independent sums hide the latency of a multiply-add.
_PANEL_ROWS = 64
# Rows per task, and the multiply-adds below which a task takes more rows. Heuristics: load balance
# against overhead.
_MIN_TASK_ROWS, _MIN_TASK_OPERATIONS = 128, 2**22
# Scaled weights are clipped to this value, which float32 can hold and no step can reach.
_MAX_WEIGHT = 1e30

type _Sums = tuple[simd.Float32x8, ...]


def refine_weights(gram: Array, products: Array, initial: Array, sweep_count: int) -> Array:
    """Sweep from each row w of ``initial`` toward the w >= 0 that minimizes w gram w' / 2 - w p'.

    p is the same row of ``products``. Rows do not affect each other.
    """
    gram, initial = (np.ascontiguousarray(array, np.float64) for array in (gram, initial))
    weights = np.empty(initial.shape)

    def refine_block(start: int, stop: int) -> None:
        residuals = initial[start:stop] @ gram
        np.subtract(products[start:stop], residuals, out=residuals)
        _run_sweeps(gram, residuals, initial[start:stop], weights[start:stop], sweep_count)

    task_operations = _MIN_TASK_ROWS * sweep_count * max(1, gram.size)
    block_rows = _MIN_TASK_ROWS * max(1, _MIN_TASK_OPERATIONS // task_operations)
    run_blocks(refine_block, len(weights), block_rows)
    return weights


@jit_kernel
def _run_sweeps(
    gram: Array, residuals: Array, initial: Array, weights: Array, sweep_count: int
) -> None:
    """Write the refined ``weights``. The ``residuals`` are the negative gradient at ``initial``."""
    k = len(gram)
    # Scaling to a unit diagonal and to each row's largest step keeps all values in range.
    norms, inverse_norms, couplings = np.empty(k), np.empty(k), np.empty((k, k), np.float32)
    for j in range(k):
        norms[j] = np.sqrt(gram[j, j])
        inverse_norms[j] = 1 / norms[j] if norms[j] > 0 else 0.0
    for j in range(k):
        for other in range(k):
            couplings[j, other] = gram[j, other] * inverse_norms[j] * inverse_norms[other]
        couplings[j, j] = 0
    panel = np.zeros((3, k, _PANEL_ROWS), np.float32)
    targets, lower_bounds, steps, scales = panel[0], panel[1], panel[2], np.empty(_PANEL_ROWS)
    for start in range(0, len(weights), _PANEL_ROWS):
        row_count = min(_PANEL_ROWS, len(weights) - start)
        for i in range(row_count):
            row, scale = start + i, 1e-250
            for j in range(k):
                step = max(residuals[row, j] * inverse_norms[j], -initial[row, j] * norms[j])
                scale = max(scale, abs(step))
            scales[i], inverse_scale = scale, 1 / scale
            for j in range(k):
                target = residuals[row, j] * inverse_norms[j] * inverse_scale
                targets[j, i] = max(target, -_MAX_WEIGHT)
                lower_bounds[j, i] = -min(initial[row, j] * norms[j] * inverse_scale, _MAX_WEIGHT)
                steps[j, i] = 0
        for _ in range(sweep_count):
            _sweep_panel(couplings, targets, lower_bounds, steps)
        for i in range(row_count):
            for j in range(k):
                weight = initial[start + i, j] + steps[j, i] * scales[i] * inverse_norms[j]
                is_positive = (steps[j, i] > lower_bounds[j, i]) | (norms[j] == 0)
                weights[start + i, j] = max(weight, 0.0) * is_positive


@jit_inline
def _sweep_panel(couplings: Array, targets: Array, lower_bounds: Array, steps: Array) -> None:
    k = len(couplings)
    for j in range(k):
        zero = simd.broadcast_scalar(0.0)
        sums: _Sums = (zero, zero, zero, zero, zero, zero, zero, zero)
        for other in range(k):
            coupling = simd.load_scalar(couplings, j * k + other)
            sums = _add_products(sums, coupling, steps, other * _PANEL_ROWS)
        for index in range(8):
            offset = j * _PANEL_ROWS + 8 * index
            step = simd.load(targets, offset) - sums[index]
            simd.store(steps, offset, simd.maximum(step, simd.load(lower_bounds, offset)))


@jit_inline
def _add_products(sums: _Sums, factor: simd.Float32x8, array: Array, offset: int) -> _Sums:
    """Add ``factor`` times 64 elements of ``array`` to sums that stay in registers."""
    return (
        sums[0] + factor * simd.load(array, offset),
        sums[1] + factor * simd.load(array, offset + 8),
        sums[2] + factor * simd.load(array, offset + 16),
        sums[3] + factor * simd.load(array, offset + 24),
        sums[4] + factor * simd.load(array, offset + 32),
        sums[5] + factor * simd.load(array, offset + 40),
        sums[6] + factor * simd.load(array, offset + 48),
        sums[7] + factor * simd.load(array, offset + 56),
    )
