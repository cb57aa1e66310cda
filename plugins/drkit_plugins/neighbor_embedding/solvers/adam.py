"""The optimizer of UMAP and PaCMAP: synchronous Adam steps, independent of the thread count."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from drkit.numerics import Array, KernelCall, KernelSequence, jit_kernel, simd
from drkit_plugins.neighbor_embedding.solvers.memory_layout import BLOCK_ROWS, allocate_aligned

_EPSILON = 1e-7  # Guards the division by the root of the second moment; the pacmap package's value.

#: Takes positions and forces, and returns the calls that add a term's force on a block of rows.
type Term = Callable[[Array, Array], Sequence[KernelCall]]


class Adam:
    """Adam (Kingma and Ba 2015) on positions in the format of ``MemoryLayout``."""

    def __init__(self, positions: Array, beta1: float, beta2: float) -> None:
        self.positions, self.beta1, self.beta2 = positions, beta1, beta2
        self._updated, self.forces, self._means, self._mean_squares = (
            allocate_aligned(positions.shape) for _ in range(4)
        )
        self._n_steps, self._step_size = 0, np.zeros(())
        # The two buffers of positions alternate, so the calls depend on the parity of the step.
        self._steps: dict[tuple[int, tuple[Term, ...]], KernelSequence] = {}

    def take_step(self, terms: tuple[Term, ...], learning_rate: float) -> None:
        """Update all rows by ``forces`` plus those of ``terms``, whose calls are reused."""
        self._n_steps += 1
        correction = math.sqrt(1 - self.beta2**self._n_steps) / (1 - self.beta1**self._n_steps)
        self._step_size[()] = learning_rate * correction
        if (key := (self._n_steps % 2, terms)) not in self._steps:
            arrays = (self.positions, self._updated, self.forces, self._means, self._mean_squares)
            calls = [
                *(call for bind in terms for call in bind(self.positions, self.forces)),
                KernelCall(_update_rows, *arrays, self._step_size, self.beta1, self.beta2),
            ]
            self._steps[key] = KernelSequence((calls, self.positions.shape[1], BLOCK_ROWS))
        self._steps[key].run_stages()
        self.positions, self._updated = self._updated, self.positions


def build_term(bind_forces: Callable[[Array, Array, Array], KernelCall], factor: Array) -> Term:
    """Make the term of one kernel, whose ``factor`` of shape () may change between steps."""
    return lambda positions, forces: [bind_forces(positions, forces, factor)]


@jit_kernel
def _update_rows(
    positions: Array,
    updated: Array,
    forces: Array,
    first_moments: Array,
    second_moments: Array,
    current_step_size: Array,
    beta1: float,
    beta2: float,
    start: int,
    stop: int,
) -> None:
    """Write the new positions to ``updated``, update the moments, and clear ``forces``."""
    plane_count, row_count, width = positions.shape
    step_size = current_step_size[()]
    for first_row in range(0, plane_count * row_count, row_count):
        first, last = (first_row + start) * width, (first_row + stop) * width
        for offset in range(first, last, simd.VECTOR_WIDTH):
            force = simd.load(forces, offset)
            mean = beta1 * simd.load(first_moments, offset) + (1 - beta1) * force
            mean_square = beta2 * simd.load(second_moments, offset) + (1 - beta2) * force * force
            step = step_size * mean / (simd.sqrt(mean_square) + _EPSILON)
            simd.store(updated, offset, simd.load(positions, offset) + step)
            simd.store(first_moments, offset, mean)
            simd.store(second_moments, offset, mean_square)
            simd.store(forces, offset, simd.broadcast_scalar(0.0))
