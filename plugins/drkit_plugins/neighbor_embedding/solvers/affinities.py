"""Symmetric affinities from neighbor distances, with the rows in a ``RowPermutation``'s order."""

import math

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from drkit import numerics
from drkit.numerics import Array, KnnGraph, Sparse, jit_kernel, run_blocks, simd
from drkit_plugins.neighbor_embedding.solvers.row_order import RowPermutation
from drkit_plugins.neighbor_embedding.solvers.symmetrization import DirectedGraph

_BLOCK_EDGES = 2**15  # The temporary arrays of a block fit the L2 cache.
# A heuristic. The entropy is only a constant of the reported divergence, so a sample suffices.
_ENTROPY_SAMPLE_ROWS = 4096
# Each row's decay rate is searched between 2^-16 and 2^16 over its typical excess distance.
_MAX_LOG2_RATE = 16.0
_BISECTION_STEPS = 18  # The final bracket is 32 / 2^18 = 1e-4 wide in log2(rate).
_MIN_RELATIVE_SIGMA = 1e-3  # Relative to the mean distance: umap-learn's MIN_K_DIST_SCALE.
_TARGET_JITTER = 1e-9  # Relative to the range of the targets, and far above float64 round-off.


def compute_perplexity_affinities(
    graph: KnnGraph,
    permutation: RowPermutation,
    perplexity: float,
    sparsify_threshold: float = 0,
    conditional: bool = False,
) -> tuple[DirectedGraph, float]:
    """Compute p_j|i / 2, and the entropy of p_ij (of p_j|i / n if ``conditional``).

    Symmetrizing the result gives n p_ij = (p_j|i + p_i|j) / 2, which no longer needs ``graph``.

    p_j|i ~ exp(-beta_i d_ij^2) is calibrated to ``perplexity``. Values below ``sparsify_threshold /
    perplexity`` are rounded to that bound or to 0, which leaves fewer edges with the same total
    attraction. The entropy is that before the rounding, estimated from a sample in a large graph.
    """
    n, k = graph.indices.shape
    sample_step = math.ceil(n / _ENTROPY_SAMPLE_ROWS)
    is_sampled = np.arange(n) % sample_step == 0
    directed, sampled = DirectedGraph(n, n * k), DirectedGraph(n, n * k)

    def compute_block(start: int, stop: int) -> None:
        indices, distances = _read_block(graph, permutation, start, stop)
        # Cosine and correlation distances are already squared chord lengths.
        squared = distances if graph.metric in numerics.ANGULAR_METRICS else distances**2
        weights = _calibrate_weights(squared - squared[:, :1], math.log2(perplexity), True)
        weights /= 2 * weights.sum(axis=1, keepdims=True)
        is_needed = is_sampled[start:stop, None] | (is_sampled.take(indices) & (not conditional))
        sampled.add_rows(start, indices, weights * is_needed)
        if sparsify_threshold:
            _sparsify_weights(weights, sparsify_threshold / perplexity / 2)
        directed.add_rows(start, indices, weights)

    run_blocks(compute_block, n, _BLOCK_EDGES // k)
    if conditional:
        # Blocks arrive in any order, on which the round-off of the sums must not depend.
        p = 2 * np.sort(sampled.weights[: sampled.edge_count])
    else:
        p = sampled.add_transpose()[::sample_step].data
    return directed, math.log(n) - float((p * np.log(p)).sum() / p.sum())


def compute_fuzzy_affinities(graph: KnnGraph, permutation: RowPermutation) -> Sparse:
    """Compute UMAP's fuzzy union of the memberships w_ij = exp(-(d_ij - rho_i) / sigma_i).

    rho_i is the smallest nonzero neighbor distance, and sigma_i gives sum_j w_ij = log2(k + 1).
    """
    n, k = graph.indices.shape
    directed = DirectedGraph(n, n * k)

    def compute_block(start: int, stop: int) -> None:
        indices, distances = _read_block(graph, permutation, start, stop)
        rho = np.take_along_axis(distances, np.argmax(distances > 0, axis=1)[:, None], 1)
        excess = np.maximum(distances - rho, 0)
        weights = _calibrate_weights(excess, math.log2(k + 1), match_entropy=False)
        min_sigma = _MIN_RELATIVE_SIGMA * distances.sum(axis=1, keepdims=True) / (k + 1)
        min_weights = np.exp(-excess / np.where(min_sigma > 0, min_sigma, 1))
        directed.add_rows(start, indices, np.maximum(weights, min_weights, dtype=np.float32))

    run_blocks(compute_block, n, _BLOCK_EDGES // k)
    return directed.add_transpose(fuzzy_union=True)


def reweight_by_labels(affinities: Sparse, codes: Array, label_weight: float) -> Sparse:
    """Weaken the edges between classes, and by less those of unlabeled rows (code -1)."""
    edges = affinities.tocoo()
    source, target = codes[edges.row], codes[edges.col]
    # umap-learn's penalty, capped so that a row with no neighbor of its class keeps its edges.
    interclass_penalty = min(2.5 / max(1 - label_weight, 1e-9), 30)
    penalty = np.where(source == target, 0, interclass_penalty)
    penalty[(source < 0) | (target < 0)] = 1
    return _reset_local_connectivity(
        csr_array((edges.data * np.exp(-penalty), edges.coords), edges.shape)
    )


def reweight_by_targets(
    affinities: Sparse,
    targets: Array,
    norm: int,
    k: int,
    target_weight: float,
    rng: np.random.Generator,
) -> Sparse:
    """Intersect with the fuzzy graph of ``k`` neighbors among numeric targets, as umap-learn does.

    ``targets`` has shape (n_rows, n_targets), with NaN in unlabeled rows and at least two labeled
    ones. ``norm`` is the order of its Minkowski distance.
    """
    n, labeled = len(targets), np.flatnonzero(~np.isnan(targets).any(axis=1))
    values = targets[labeled] - targets[labeled].mean(axis=0)
    # Without the noise, all rows with equal targets would select the same few neighbors.
    jittered = values + _TARGET_JITTER * (np.ptp(values) or 1) * rng.random(values.shape)
    ranks = np.arange(2, min(k + 1, len(values)) + 1)
    indices = KDTree(jittered).query(jittered, ranks, p=norm)[1].astype(np.int32)
    distances = np.linalg.norm(values[indices] - values[:, None], norm, axis=2)
    graph = KnnGraph(indices=indices, distances=distances, metric="euclidean")
    edges = compute_fuzzy_affinities(graph, RowPermutation(np.arange(len(values)))).tocoo()
    target_affinities = csr_array((edges.data, (labeled[edges.row], labeled[edges.col])), (n, n))

    rows, columns = (affinities + target_affinities).tocoo().coords
    # An edge that one graph lacks has a small weight there. The bounds are umap-learn's.
    data_floor = max(affinities.data.min() / 2, 1e-8)
    target_floor = np.clip(edges.data.min() / 2, 1e-8, 1e-4)
    data_weights = np.maximum(affinities[rows, columns], data_floor, dtype=np.float64)
    target_weights = np.maximum(target_affinities[rows, columns], target_floor, dtype=np.float64)
    exponents = np.array([1 - target_weight, target_weight]) / max(target_weight, 1 - target_weight)
    weights = data_weights ** exponents[0] * target_weights ** exponents[1]
    return _reset_local_connectivity(csr_array((weights, (rows, columns)), (n, n)))


def _reset_local_connectivity(weighted: Sparse) -> Sparse:
    """Rescale each row's strongest edge to 1, and take the fuzzy union."""
    weighted.data /= np.repeat(weighted.max(axis=1).toarray().ravel(), np.diff(weighted.indptr))
    directed = weighted.astype(np.float32)
    transposed = directed.T.tocsr()
    return directed + transposed - directed.multiply(transposed)


@jit_kernel
def _sparsify_weights(weights: Array, min_weight: float) -> None:
    """Merge each run of small weights that sums to ``min_weight`` into its middle entry."""
    for row in weights:
        remainder, total = 0.5 * min_weight, 0.0
        for column in range(len(row)):
            if row[column] < min_weight:
                remainder += row[column]
                merged = min_weight if remainder >= min_weight else 0.0
                row[column], remainder = merged, remainder - merged
            total += row[column]
        for column in range(len(row)):
            row[column] *= np.float32(0.5 / total)


def _read_block(
    graph: KnnGraph, permutation: RowPermutation, start: int, stop: int
) -> tuple[Array, Array]:
    """Return the neighbor indices and float64 distances of a block of the permuted graph."""
    distances = graph.distances.take(permutation.order[start:stop], axis=0)
    return permutation.permute_indices(graph.indices, start, stop), distances.astype(np.float64)


def _calibrate_weights(excess: Array, target: float, match_entropy: bool) -> Array:
    """Return 2^(-rate_i excess_ij), at the rates where each row's sum equals ``target``.

    With ``match_entropy``, the row's entropy in bits equals ``target`` instead.
    """
    n, k = excess.shape
    # The unit is the excess at which the weights should begin to decay, or else the last one.
    unit = excess[:, min(int(2**target if match_entropy else target), k - 1)]
    unit = np.where(unit > 0, unit, np.where(excess[:, -1] > 0, excess[:, -1], 1))
    columns = np.zeros((k, math.ceil(n / simd.VECTOR_WIDTH) * simd.VECTOR_WIDTH), np.float32)
    columns[:, :n] = np.minimum(excess / unit[:, None], 1e30).T
    _bisect_rates(columns, float(target), match_entropy)
    return np.ascontiguousarray(columns[:, :n].T)


@jit_kernel
def _bisect_rates(excess: Array, target: float, match_entropy: bool) -> None:
    """Bisect on the logarithm of each column's rate, and overwrite the column with its weights."""
    k, n = excess.shape
    for column in range(0, n, simd.VECTOR_WIDTH):
        log_rate, step = simd.broadcast_scalar(0.0), _MAX_LOG2_RATE / 2
        for _ in range(_BISECTION_STEPS):
            rate = 0.0 - simd.exp2(log_rate)
            total = moment = simd.broadcast_scalar(0.0)
            for j in range(k):
                exponent = simd.maximum(rate * simd.load(excess, j * n + column), -60.0)
                weight = simd.exp2(exponent)
                total += weight
                moment += weight * exponent
            value = simd.log2(total) - moment / total if match_entropy else total
            log_rate += simd.select_if_positive(value - target, step, -step)
            step /= 2
        rate = 0.0 - simd.exp2(log_rate)
        for j in range(k):
            simd.store(excess, j * n + column, simd.exp2(rate * simd.load(excess, j * n + column)))
