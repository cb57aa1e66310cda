"""Classical MDS of a task's rows under any distance, which Isomap and MDS share."""

from collections.abc import Callable

import numpy as np

import drkit
from drkit import numerics
from drkit.numerics import Array, Solver

# Heuristics: more sampled columns approach the exact eigenvectors, in proportionally more time.
_MIN_LANDMARKS = 1024
_LANDMARKS_PER_COMPONENT = 64
_MAX_EXACT_ROWS_PER_LANDMARK = 3  # Up to this ratio, sampling saves too little time.
_BLOCK_ROWS = 512  # Per task. A heuristic that outweighs the dispatch.


def solve_classical_mds(
    task: drkit.Task,
    solver: Solver,
    compute_distances: Callable[[Array | None], Array],
    compute_min_distances: Callable[[Array], Array] | None = None,
) -> tuple[numerics.MdsSolution, Array, Array | None]:
    """Return the solution, the squared distances to the landmarks, and the landmarks' indices.

    ``compute_distances(landmarks)`` returns a new array of shape (n_rows, n_landmarks). As an
    argument and as a result, ``landmarks=None`` stands for all rows. If the minimum of each of
    its rows is cheaper than that array, pass it as ``compute_min_distances(landmarks)``.
    """
    n, k = task.n_rows, task.n_components
    m = max(_MIN_LANDMARKS, _LANDMARKS_PER_COMPONENT * k)
    max_exact = {"exact": n, "auto": _MAX_EXACT_ROWS_PER_LANDMARK * m, "approximate": m}[solver]
    task.record(solver="exact" if n <= max_exact else "approximate")
    if n <= max_exact:
        require_distance_memory(task, n, "Use solver='approximate'.")
        distances, landmarks = compute_distances(None), None
        squared_distances = np.square(distances, out=distances)
        solution = numerics.compute_classical_mds(squared_distances, k)
    else:
        require_distance_memory(task, 2 * m, "Fit on fewer rows, and transform the rest.")
        task.record(n_landmarks=m)
        if solver == "auto":
            task.note(
                "approximate_solver",
                f"Above {max_exact:,} rows, the eigenvectors are estimated from the distances to "
                f"{m:,} landmarks. solver='exact' uses all distances.",
            )
        uniform = numerics.select_random_landmarks(n, count_uniform_landmarks(m), task.rng)
        if compute_min_distances:
            blocks, to_nearest = [], compute_min_distances(uniform)
        else:
            blocks = [compute_distances(uniform)]
            to_nearest = _compute_row_minima(blocks[0])
        distant = numerics.select_distant_landmarks(to_nearest, uniform, m - len(uniform), task.rng)
        landmarks = np.concatenate([uniform, distant])
        blocks.append(compute_distances(distant if blocks else landmarks))
        squared_distances = _stack_squares(blocks)
        del blocks
        solution = numerics.compute_sampled_mds(squared_distances, landmarks, k)
    limit_to_positive_eigenvalues(task, solution)
    return solution, squared_distances, landmarks


def _compute_row_minima(matrix: Array) -> Array:
    def reduce_block(start: int, stop: int) -> Array:
        return np.asarray(matrix[start:stop].min(axis=1))

    return np.concatenate(numerics.run_blocks(reduce_block, len(matrix), _BLOCK_ROWS))


def _stack_squares(blocks: list[Array]) -> Array:
    """Compute ``np.hstack(blocks) ** 2`` on the thread pool. A single block is overwritten."""
    shape = len(blocks[0]), sum(block.shape[1] for block in blocks)
    squares = blocks[0] if len(blocks) == 1 else np.empty(shape, blocks[0].dtype)

    def fill_rows(start: int, stop: int) -> None:
        rows = squares[start:stop]
        if len(blocks) > 1:
            np.concatenate([block[start:stop] for block in blocks], 1, rows)
        np.square(rows, out=rows)

    numerics.run_blocks(fill_rows, len(squares), _BLOCK_ROWS)
    return squares


def count_uniform_landmarks(landmark_count: int) -> int:
    """Count the leading, uniformly drawn landmarks. The others cover the rows far from those."""
    return landmark_count - landmark_count // 8


def limit_to_positive_eigenvalues(task: drkit.Task, solution: numerics.MdsSolution) -> None:
    task.limit_components(solution.scores.shape[1], "the number of positive eigenvalues")


def require_distance_memory(task: drkit.Task, column_count: int, advice: str) -> None:
    """Raise ``InputError`` unless distances of shape (n_rows, column_count) fit in memory."""
    description = f"{task.method.name}'s matrix of {task.n_rows:,} x {column_count:,} distances"
    numerics.require_memory(task.n_rows * column_count * task.X.dtype.itemsize, description, advice)
