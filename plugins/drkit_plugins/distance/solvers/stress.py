"""The stress of an embedding against a matrix of target distances, and its minimization."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from drkit import numerics
from drkit.numerics import Array, LbfgsResult, minimize_lbfgs, run_blocks
from drkit_plugins.distance.solvers.stress_kernels import MIN_TARGET, sum_stress

#: Added to the normalized stress in the relative stopping rule, so that a near-perfect fit stops.
#: With 100 components, 1e-4 took twice the steps, to lower a stress of 0.00073 to 0.00067.
STRESS_FLOOR = 1e-3

_BLOCK_PAIRS = 2**18  # 1 MiB of float32 targets in a block.
_MIN_TOTAL_WEIGHT = 1e-30  # Keeps a divisor above zero.
# The columns from which the initial MDS is estimated, at least and per component. With 100
# components, 16 for each took four times as long and gave the same stress.
_MIN_INITIAL_COLUMNS, _INITIAL_COLUMNS_PER_COMPONENT = 512, 4
# Components at which matrix products became as fast as coordinate differences, at 2,000 rows.
_MIN_PRODUCT_COMPONENTS = 8
_JITTER_STD = 1e-5  # For a mean target of 1: negligible, but above float32 round-off.


def count_block_rows(column_count: int) -> int:
    return max(16, _BLOCK_PAIRS // column_count)


def to_float32(values: Array) -> Array:
    """Return a C-ordered float32 copy, as the kernels require."""
    return np.array(values, np.float32, order="C")


class _FixedEmbedding:
    """The points against which the stress of a block of points is computed."""

    def __init__(self, scores: Array, cutoffs: Array | None, inverse_weights: bool) -> None:
        self.axes, self.inverse_weights = to_float32(scores.T), inverse_weights
        self.squared_norms = np.einsum("ij,ij->j", self.axes, self.axes)
        self.cutoffs = np.full(len(scores), np.inf if cutoffs is None else cutoffs, np.float32)

    def compute_stress(
        self, points: Array, targets: Array, upper_targets: Array, nearest: Array
    ) -> tuple[float, Array, Array]:
        """Compute the stress, half its gradient, and each point's total weight, by `sum_stress`."""
        axes, bounds = self.axes, (targets, upper_targets, self.cutoffs)
        products = points @ axes if len(axes) >= _MIN_PRODUCT_COMPONENTS else axes[:0]
        half_gradient, weights = np.empty_like(points), np.empty(len(points), np.float32)
        inner_products = products, self.squared_norms, nearest
        stress = sum_stress(
            points, axes, bounds, self.inverse_weights, *inner_products, half_gradient, weights
        )
        if len(products):
            half_gradient -= products @ axes.T
        return stress, half_gradient, weights


def compute_raw_stress(
    scores: Array,
    get_targets: Callable[[slice], Array],
    inverse_weights: bool = False,
    cutoffs: Array | None = None,
    get_upper_targets: Callable[[slice], Array] | None = None,
) -> tuple[float, Array]:
    """Compute sum w (d - t)^2 over ordered pairs, and its gradient.

    ``get_targets(rows)`` returns a block of rows of the float32 target distances. With
    ``get_upper_targets``, they are the lower bounds of intervals in which d has no residual.
    """
    n, points, gradient = len(scores), to_float32(scores), np.empty(scores.shape)
    embedding = _FixedEmbedding(points, cutoffs, inverse_weights)

    def sum_block(start: int, stop: int) -> float:
        rows = slice(start, stop)
        targets = get_targets(rows)
        upper = get_upper_targets(rows) if get_upper_targets else targets
        indices = np.arange(start, stop)
        stress, half_gradient, _ = embedding.compute_stress(points[rows], targets, upper, indices)
        gradient[rows] = 4 * half_gradient  # Each pair occurs in both orders.
        return stress

    return sum(run_blocks(sum_block, n, count_block_rows(n))), gradient


def minimize_stress(
    targets: Array, initial: Array, steps: Iterable[int], tol: float, inverse_weights: bool = False
) -> LbfgsResult:
    """Minimize sum w (d - t)^2 / sum w t^2, with w = 1, or 1 / t with ``inverse_weights``."""
    n = len(initial)

    def sum_inverse_weights(start: int, stop: int) -> Array:
        weights = 1 / np.maximum(targets[start:stop], MIN_TARGET)
        np.fill_diagonal(weights[:, start:], 0)
        return np.asarray(weights.sum(axis=1))

    if inverse_weights:
        row_weights = np.concatenate(run_blocks(sum_inverse_weights, n, count_block_rows(n)))
        # A NumPy scalar, unlike a Python float, promotes `scale` below to float64.
        total: float = targets.sum(axis=1).sum(dtype=np.float64)
    else:
        row_weights, total = np.full(n, n - 1.0), sum_squares(targets)
    # A diagonal preconditioner: every row has the same curvature, and a step of 1 is a small one.
    scale = 0.1 * np.sqrt(total / row_weights)[:, None]

    def compute_objective(point: Array) -> tuple[float, Array]:
        stress, gradient = compute_raw_stress(point * scale, targets.__getitem__, inverse_weights)
        return stress / total, gradient * (scale / total)

    result = minimize_lbfgs(compute_objective, initial / scale, steps, tol, STRESS_FLOOR)
    return replace(result, point=result.point * scale)


def optimize_points(
    nearest: Array,
    scores: Array,
    targets: Array,
    cutoffs: Array | None,
    inverse_weights: bool,
    upper_targets: Array | None = None,
) -> Array:
    """Minimize the stress of new points against the fixed ``scores``, from ``scores[nearest]``.

    Majorization alone converges slowly along low-variance axes, so it has Nesterov's momentum.
    """
    embedding = _FixedEmbedding(scores, cutoffs, inverse_weights)
    points = previous = to_float32(scores[nearest])
    upper = targets if upper_targets is None else upper_targets
    # A heuristic. Later axes have less variance, and take more steps to converge.
    for step in range(min(8 + 5 * scores.shape[1], 100)):
        _, half_gradient, weights = embedding.compute_stress(points, targets, upper, nearest)
        updated = points - half_gradient / np.maximum(weights[:, None], _MIN_TOTAL_WEIGHT)
        points, previous = updated + step / (step + 3) * (updated - previous), updated
    return points


def sum_squares(targets: Array) -> float:
    return float(np.einsum("ij,ij->i", targets, targets).sum(dtype=np.float64))


def normalize_distances(distances: Array) -> tuple[Array, float]:
    """Divide the distances by their mean, in place. Return them as float32, and that mean."""
    mean = float(distances.mean(axis=1).mean()) or 1.0
    distances /= mean
    return distances.astype(np.float32, copy=False), mean


def compute_initial_scores(targets: Array, k: int, rng: np.random.Generator) -> Array:
    """Compute classical MDS with jitter, since no gradient leaves a shared point or subspace."""
    n, column_count = len(targets), max(_MIN_INITIAL_COLUMNS, _INITIAL_COLUMNS_PER_COMPONENT * k)
    if n <= column_count:
        scores = numerics.compute_classical_mds(np.square(targets, dtype=np.float64), k).scores
    else:
        columns = rng.choice(n, column_count, replace=False)
        scores = numerics.compute_sampled_mds(np.square(targets[columns].T), columns, k).scores
    initial = rng.normal(0, _JITTER_STD, (n, k))
    initial[:, : scores.shape[1]] += scores
    return initial


def rotate_to_principal_axes(scores: Array) -> Array:
    """Center the scores and rotate them, with deterministic signs. No distance changes."""
    centered: Array = scores - scores.mean(axis=0)
    return centered @ numerics.compute_principal_rotation(centered)
