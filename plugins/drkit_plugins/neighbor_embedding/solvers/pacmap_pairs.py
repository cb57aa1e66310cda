"""PaCMAP's near and mid-near pairs, as partner indices of shape (n_rows, pair_count)."""

import numpy as np

import drkit
from drkit.numerics import Array, KnnGraph, Sparse, paired_distances, run_blocks
from drkit_plugins.neighbor_embedding.solvers.row_order import RowPermutation
from drkit_plugins.neighbor_embedding.solvers.symmetrization import DirectedGraph

_BLOCK_ROWS = 1024
_MID_NEAR_SAMPLES = 6  # Random rows for each mid-near pair (Wang et al. 2021).


def select_near_pairs(graph: KnnGraph, pair_count: int) -> Array:
    """Select the neighbors with the smallest d_ij^2 / (sigma_i sigma_j).

    sigma is a row's mean distance to its neighbors 4 to 6.
    """
    first = min(3, graph.n_neighbors - 1)
    scales = graph.distances[:, first : first + 3].mean(axis=1, dtype=np.float64)
    scales = np.maximum(scales, 1e-10 * np.median(scales) or 1e-100)

    def select_block(start: int, stop: int) -> Array:
        indices = graph.indices[start:stop]
        scaled = np.square(graph.distances[start:stop], dtype=np.float64) / scales[indices]
        columns = np.argpartition(scaled, pair_count - 1)[:, :pair_count]
        return np.take_along_axis(indices, columns, 1)

    return np.vstack(run_blocks(select_block, len(scales), _BLOCK_ROWS))


def sample_mid_near_pairs(task: drkit.Task, pair_count: int) -> Array:
    """Sample each partner as the second nearest of six random rows."""
    seed = int(task.rng.integers(2**63))

    def sample_block(start: int, stop: int) -> Array:
        rows, rng = np.arange(start, stop)[:, None, None], np.random.default_rng([seed, start])
        shape = (stop - start, pair_count, _MID_NEAR_SAMPLES)
        candidates = sample_other_rows(rows, shape, task.n_rows, rng)
        if task.metric == "precomputed":
            distances = task.X[rows, candidates]
        else:
            distances = paired_distances(task.X, task.X, rows, candidates, task.metric)
        np.put_along_axis(distances, distances.argmin(axis=2, keepdims=True), np.inf, 2)
        return np.take_along_axis(candidates, distances.argmin(axis=2, keepdims=True), 2)[:, :, 0]

    return np.vstack(run_blocks(sample_block, task.n_rows, _BLOCK_ROWS))


def count_pairs(partners: Array, permutation: RowPermutation) -> Sparse:
    """Count the pairs in a symmetric matrix of shape (n_rows, n_rows), in the permuted order."""
    directed = DirectedGraph(len(partners), partners.size)

    def add_block(start: int, stop: int) -> None:
        targets = permutation.permute_indices(partners, start, stop)
        directed.add_rows(start, targets, np.ones(targets.shape, np.float32))

    run_blocks(add_block, len(partners), 4 * _BLOCK_ROWS)
    return directed.add_transpose()


def sample_other_rows(
    excluded: Array, shape: tuple[int, ...], row_count: int, rng: np.random.Generator
) -> Array:
    """Sample row indices uniformly, each different from its entry of ``excluded``."""
    indices = rng.integers(row_count - 1, size=shape, dtype=np.int32)
    indices += indices >= excluded
    return indices
