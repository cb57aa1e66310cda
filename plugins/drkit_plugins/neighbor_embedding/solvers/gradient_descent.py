"""The optimizer of the SNE methods: gradient descent with momentum, gains and exaggeration."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

import drkit
from drkit.numerics import Array, KernelCall, KernelSequence, jit_kernel, run_kernels, simd
from drkit_plugins.neighbor_embedding.solvers.edge_forces import (
    LOSS_PERIOD,
    EdgeForces,
)
from drkit_plugins.neighbor_embedding.solvers.memory_layout import BLOCK_ROWS, allocate_aligned
from drkit_plugins.neighbor_embedding.solvers.repulsion import Repulsion

# The constants of this module are heuristics. Lengths are in units of the embedding.
_LIGHT_BLOCK_ROWS = 4096  # For a kernel that takes about a nanosecond a row.
_SAMPLE_ROWS = 1024  # Rows from which the embedding's scale and orientation are estimated.
_MIN_AXIS_STD = 1e-2  # Small beside the kernel's width of 1, and far above float32 round-off.
_DECAY_STEPS = 50  # Iterations from the early exaggeration to the final one; 0 would be a jump.
# Iterations after the decay. A small embedding's loss levels off while its detail still improves.
_MIN_FINAL_STEPS = 200
_RESCALE_INTERVAL = 5  # Iterations between checks of the axes' scale.
_ANCHOR_INTERVAL = 10  # Iterations between updates of the anchors.
_MOMENTUM = 0.9  # Higher converges in fewer iterations, and overshoots more.
_MAX_VELOCITY = 5.0  # Per coordinate and iteration. It keeps one large force from ejecting a row.
# The anchor penalty scales with this power of the Procrustes correlation: 0.7 leaves a quarter.
_CORRELATION_EXPONENT = 4


@dataclass(frozen=True, kw_only=True)
class Schedule:
    """The settings of ``run_gradient_descent``."""

    early_exaggeration: float
    early_steps: int
    exaggeration: float
    anchor_weight: float = 0.0  #: the weight of ``AnchorPenalty`` in the final phase
    step_size: float  #: the step for a unit force, without exaggeration
    max_steps: int
    tolerance: float

    @property
    def final_phase_start(self) -> int:
        return self.early_steps + _DECAY_STEPS

    def compute_exaggeration(self, step: int) -> float:
        """Return the early exaggeration, which then decays geometrically to the final one."""
        fraction = min(max(step - self.early_steps, 0) / _DECAY_STEPS, 1)
        return float(self.early_exaggeration ** (1 - fraction) * self.exaggeration**fraction)


class KlDivergence:
    """KL(P || Q) = -H(P) - sum p log w + log Z, for affinities that sum to n."""

    def __init__(self, attraction: EdgeForces, repulsion: Repulsion, entropy: float) -> None:
        self.attraction, self.repulsion, self.entropy = attraction, repulsion, entropy
        self.positions, self.n_rows = repulsion.positions, repulsion.n_rows
        self.forces, self.exaggeration = repulsion.forces, np.ones(())
        attract = attraction.bind_forces(self.positions, self.forces, self.exaggeration)
        self.attract = KernelSequence(([attract], self.positions.shape[1], BLOCK_ROWS))

    def accumulate_forces(self, exaggeration: float) -> float:
        """Add the attraction to ``forces``, evaluate the repulsion, and return log Z."""
        self.exaggeration[()] = exaggeration
        self.attract.run_stages()
        return self.repulsion.compute_log_normalizer()

    def compute_attractive_loss(self) -> float:
        """Return -sum p log w."""
        return self.attraction.compute_loss(self.positions) / self.n_rows


class AnchorPenalty:
    """A weak quadratic penalty toward the initial embedding, aligned to the current one.

    Without it, the repulsion drives a weakly connected cluster to the periphery. The repulsion in
    an embedding of radius r scales as 1 / r, and so does this force. It weakens as the embedding
    departs from the initial one, since an unrolled manifold would tear if it were rolled up again.
    """

    def __init__(self, positions: Array, n_rows: int) -> None:
        self.positions, self.n_rows = positions, n_rows
        self.initial_sample, self.initial_center = _take_centered_sample(positions, n_rows)
        self.initial_radius = _compute_rms_radius(self.initial_sample)
        self.anchors, self.stiffness = allocate_aligned(positions.shape), 0.0
        self.shift = np.zeros_like(self.initial_center)
        self.matrix = np.diag(self.shift)
        arrays = (positions.copy(), self.matrix, self.shift, self.anchors)
        self.transform = KernelCall(_transform_rows, *arrays)

    def align_anchors(self, weight: float) -> None:
        """Set ``anchors`` and ``stiffness`` by an orthogonal Procrustes fit to the positions."""
        sample, center = _take_centered_sample(self.positions, self.n_rows)
        radius = _compute_rms_radius(sample)
        left, singular_values, right = np.linalg.svd(sample @ self.initial_sample.T)
        correlation = sum(singular_values.tolist()) / (
            sample.shape[1] * radius * self.initial_radius
        )
        self.matrix[:] = radius / self.initial_radius * left @ right
        self.shift[:] = center - self.matrix @ self.initial_center
        run_kernels([self.transform], self.positions.shape[1], _LIGHT_BLOCK_ROWS)
        self.stiffness = weight * correlation**_CORRELATION_EXPONENT / (1 + radius**2)


def _take_centered_sample(positions: Array, n_rows: int) -> tuple[Array, Array]:
    """Return evenly spaced rows as centered columns, and their mean."""
    rows = positions[:, : n_rows : 1 + n_rows // _SAMPLE_ROWS]
    sample = np.ascontiguousarray(rows.transpose(0, 2, 1)).reshape(2 * len(rows), -1)
    center = sample.sum(axis=1) / sample.shape[1]
    return sample - center[:, None], center


def _compute_rms_radius(centered: Array) -> float:
    return math.sqrt(np.vdot(centered, centered) / centered.shape[1])


def run_gradient_descent(
    task: drkit.Task, divergence: KlDivergence, schedule: Schedule
) -> dict[str, Any]:
    """Optimize ``divergence.positions`` in place until convergence, and return diagnostics."""
    positions, forces = divergence.positions, divergence.forces
    velocities, gains = allocate_aligned(positions.shape), allocate_aligned(positions.shape)
    gains += 1
    penalty = AnchorPenalty(positions, divergence.n_rows)
    # A row's affinities sum to 1 on average. A hub's sum is larger, and a full step overshoots.
    preconditioner = np.repeat(1 / np.maximum(divergence.attraction.edges.row_sums, 1), 2)
    state = (positions, forces, velocities, gains, preconditioner, penalty.anchors)
    factors = np.zeros(2)
    update = KernelCall(_update_rows, *state, factors)
    history: list[float] = []
    converged, previous_objective = False, math.inf
    for step in task.progress(range(schedule.max_steps + 1), "steps"):
        exaggeration = schedule.compute_exaggeration(step)
        final_steps = step - schedule.final_phase_start
        if final_steps < 0:
            if step % _RESCALE_INTERVAL == 0:
                _rescale_collapsed_axes(positions, velocities, divergence.n_rows)
        elif schedule.anchor_weight and final_steps % _ANCHOR_INTERVAL == 0:
            penalty.align_anchors(schedule.anchor_weight)
        log_normalizer = divergence.accumulate_forces(exaggeration)
        if step % LOSS_PERIOD == 0 or step == schedule.max_steps:
            attractive_loss = divergence.compute_attractive_loss()
            history.append(attractive_loss + log_normalizer - divergence.entropy)
            if final_steps >= 0 and step % LOSS_PERIOD == 0:
                objective = exaggeration * attractive_loss + log_normalizer
                converged = abs(previous_objective - objective) < schedule.tolerance
                previous_objective = objective
            if (converged and final_steps >= _MIN_FINAL_STEPS) or step == schedule.max_steps:
                break
        factors[:] = penalty.stiffness, schedule.step_size / exaggeration
        run_kernels([divergence.repulsion.add_forces, update], positions.shape[1], BLOCK_ROWS)
    return {
        "kl_divergence": history[-1],
        "loss_history": np.array(history),
        "n_iter": step,
        "converged": converged,
    }


def _rescale_collapsed_axes(positions: Array, velocities: Array, n_rows: int) -> None:
    """Rescale an axis that exaggeration has shrunk, before round-off erases its order."""
    sample, center = _take_centered_sample(positions, n_rows)
    for axis, std in enumerate(np.sqrt(np.vecdot(sample, sample) / sample.shape[1]).tolist()):
        if 0 < std < _MIN_AXIS_STD:
            position, velocity = (
                array[axis // 2, :, axis % 2] for array in (positions, velocities)
            )
            position[:] = (position - center[axis]) * (_MIN_AXIS_STD / std)
            velocity[:] = (velocity - velocity[:n_rows].mean()) * (_MIN_AXIS_STD / std)


@jit_kernel
def _transform_rows(
    rows: Array, matrix: Array, shift: Array, output: Array, start: int, stop: int
) -> None:
    """Store ``matrix @ row + shift`` for each row of planar positions."""
    row_count = rows.shape[1]
    for row in range(start, stop, simd.VECTOR_WIDTH):
        for i in range(0, len(shift), 2):
            new_x, new_y = simd.broadcast_scalar(shift[i]), simd.broadcast_scalar(shift[i + 1])
            for j in range(0, len(shift), 2):
                x, y = simd.load_pairs(rows, j // 2 * row_count + row)
                new_x += matrix[i, j] * x + matrix[i, j + 1] * y
                new_y += matrix[i + 1, j] * x + matrix[i + 1, j + 1] * y
            simd.store(output, i * row_count + 2 * row, 0.0)
            simd.store(output, i * row_count + 2 * row + simd.VECTOR_WIDTH, 0.0)
            simd.add_pairs(output, i // 2 * row_count + row, new_x, new_y)


@jit_kernel
def _update_rows(
    positions: Array,
    forces: Array,
    velocities: Array,
    gains: Array,
    preconditioner: Array,
    anchors: Array,
    factors: Array,
    start: int,
    stop: int,
) -> None:
    """Take one momentum step, and clear ``forces``.

    A gain grows while its force has the sign of the velocity, and shrinks otherwise (Jacobs 1988).
    """
    stiffness, step_size = factors[0], factors[1]
    for plane in range(len(positions)):
        plane_offset = 2 * plane * positions.shape[1]
        for offset in range(plane_offset + 2 * start, plane_offset + 2 * stop, simd.VECTOR_WIDTH):
            position, velocity = simd.load(positions, offset), simd.load(velocities, offset)
            force = simd.load(forces, offset) + stiffness * (simd.load(anchors, offset) - position)
            gain = simd.load(gains, offset)
            gain = simd.select_if_positive(force * velocity, gain + 0.2, 0.8 * gain + 0.01)
            step = step_size * gain * simd.load(preconditioner, offset - plane_offset)
            velocity = _MOMENTUM * velocity + step * force
            velocity = simd.maximum(simd.minimum(velocity, _MAX_VELOCITY), -_MAX_VELOCITY)
            simd.store(positions, offset, position + velocity)
            simd.store(velocities, offset, velocity)
            simd.store(gains, offset, gain)
            simd.store(forces, offset, simd.broadcast_scalar(0.0))
