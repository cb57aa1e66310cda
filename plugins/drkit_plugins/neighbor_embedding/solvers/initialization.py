"""The initial embedding: robust principal components, spectral, random, or the user's."""

import numpy as np

import drkit
from drkit import numerics
from drkit.errors import Parameter
from drkit.numerics import Array, Matrix, Sparse
from drkit_plugins.neighbor_embedding.solvers.row_order import RowPermutation

# Heuristics. The first four trade time for accuracy, of which an initialization needs little.
_SAMPLE_ROWS = 4096  # Rows from which the axes are estimated.
_PIVOT_COUNT = 64  # Columns of a precomputed distance matrix that serve as features.
_OVERSAMPLING = 8  # Extra vectors in the subspace iteration.
_POWER_ITERATIONS = 4
_MAX_DIRECT_COLUMNS = 64  # The scatter matrix of so few costs less than the iteration.
_BLOCK_ENTRIES = 2**18  # Keeps the features of a block of rows in the cache.
_JITTER_STD = 1e-3  # Relative to the first axis.
_OUTLIER_RATIO = 5  # An outlier's radius exceeds this multiple of the 90th percentile.
# Groups that only weaker edges connect are embedded separately, or each would take an axis.
_MIN_RELATIVE_WEIGHT = 1e-3


def compute_initial_scores(
    task: drkit.Task, init: str | Array, affinities: Sparse, permutation: RowPermutation
) -> Array:
    """Compute centered scores whose widest axis has about unit variance.

    ``affinities`` and the result are in the permuted order.
    """
    noise = task.rng.standard_normal((task.n_rows, task.n_components), np.float32)
    if not isinstance(init, str):
        scores = _normalize_user_scores(task, init)
    elif init == "spectral":
        scores = _compute_spectral_scores(affinities, task.n_components)[permutation.inverse]
    elif init == "pca":
        scores = _compute_robust_pca_scores(task)
    else:
        return noise.take(permutation.order, axis=0)
    # The noise separates coincident rows, and fills the axes beyond the rank of the data.
    noise *= _JITTER_STD
    for axis in range(scores.shape[1]):
        noise[:, axis] += scores[:, axis]
    return noise.take(permutation.order, axis=0)


def _normalize_user_scores(task: drkit.Task, init: Array) -> Array:
    scores = task.take_input_rows("init", init)
    if scores.shape[1] != task.n_components:
        n_components = Parameter("n_components", task.n_components)
        raise task.refusal(
            t"needs one column of init for each component; got {scores.shape[1]} for {n_components}"
        )
    if not np.ptp(scores, axis=0).any():
        raise task.refusal("needs an init whose rows are not all equal")
    return _normalize_scores(scores)


def _normalize_scores(scores: Array) -> Array:
    centered = scores - scores.mean(axis=0, dtype=np.float64)
    centered /= np.abs(centered).max()  # The squares would overflow or underflow in extreme units.
    return np.asarray(centered / centered.std(axis=0).max())


def _compute_spectral_scores(affinities: Sparse, n_components: int) -> Array:
    """Compute the Laplacian eigenmap of each connected component, and arrange the components."""
    weights = affinities.astype(np.float64)
    weights, labels = numerics.cut_weak_edges(weights, _MIN_RELATIVE_WEIGHT * weights.max())

    def embed_component(rows: Array, axis_count: int) -> numerics.Eigenpairs:
        submatrix = numerics.extract_submatrix(weights, rows)
        return numerics.compute_laplacian_eigenpairs(submatrix, axis_count)

    axis_count = min(n_components, len(labels) - 1)
    return _normalize_scores(numerics.embed_components(labels, axis_count, embed_component).vectors)


def _compute_robust_pca_scores(task: drkit.Task) -> Array:
    """Project on the principal axes of a sample, so that outliers set neither axes nor scale."""
    sample_indices = np.sort(task.rng.permutation(task.n_rows)[:_SAMPLE_ROWS])
    pivots = task.rng.permutation(sample_indices)[:_PIVOT_COUNT]
    properties = numerics.get_metric_properties(task.metric)
    metric = numerics.fit_metric(task.metric, task.X)

    def compute_features(rows: Matrix) -> Matrix:
        """Return rows whose Euclidean distances roughly follow the task's metric."""
        if task.metric == "precomputed":
            return rows[:, pivots]
        if not (properties.is_norm or properties.is_angular):
            return numerics.pairwise_distances(rows, task.X[pivots], metric)
        if task.metric not in numerics.ANGULAR_METRICS:
            return rows
        if isinstance(rows, np.ndarray):
            return numerics.normalize_rows(rows, task.metric, rows.dtype)
        norms = _compute_norms(rows)
        return rows.multiply(1 / np.where(norms > 0, norms, 1)[:, None]).tocsr()

    sample = compute_features(task.X[sample_indices])
    is_dense = isinstance(sample, np.ndarray)
    radii = _compute_norms(sample - numerics.compute_robust_center(sample) if is_dense else sample)
    is_inlier = radii <= (_OUTLIER_RATIO * np.quantile(radii, 0.9, method="lower") or np.inf)
    axes = _compute_leading_axes(sample[is_inlier], task.n_components, task.rng)

    def project_block(start: int, stop: int) -> Array:
        rows = compute_features(task.X[start:stop])
        return np.ascontiguousarray((rows @ axes.astype(rows.dtype)).T, np.float64)

    block_rows = min(_SAMPLE_ROWS, _BLOCK_ENTRIES // len(axes)) if is_dense else _SAMPLE_ROWS
    scores = np.hstack(numerics.run_blocks(project_block, task.n_rows, block_rows))
    # With an axis in each row, NumPy's inner loops are long.
    inliers = scores.take(sample_indices[is_inlier], axis=1)
    std = inliers.std(axis=1, keepdims=True)
    low, high = inliers.min(axis=1, keepdims=True), inliers.max(axis=1, keepdims=True)
    np.clip(scores, low - std, high + std, out=scores)
    scores -= inliers.mean(axis=1, keepdims=True)
    scores /= std.max() or 1
    return scores.T


def _compute_norms(rows: Matrix) -> Array:
    if isinstance(rows, np.ndarray):
        return np.asarray(np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64)))
    rows = rows.astype(np.float64)
    return np.asarray(np.sqrt((rows * rows).sum(axis=1)))


def _compute_leading_axes(rows: Matrix, n_axes: int, rng: np.random.Generator) -> Array:
    """Compute principal axes of shape (n_features, n_axes); in wide data, by subspace iteration."""
    rows = rows.astype(np.float64)
    mean = rows.mean(axis=0)
    if isinstance(rows, np.ndarray) and rows.shape[1] <= _MAX_DIRECT_COLUMNS:
        basis, scores = np.eye(len(mean)), np.subtract(rows, mean, out=rows)
    else:
        basis = rng.standard_normal((rows.shape[1], n_axes + _OVERSAMPLING))
        for _ in range(_POWER_ITERATIONS):
            basis = np.linalg.qr(rows.T @ (rows @ basis - mean @ basis))[0]
        scores = rows @ basis - mean @ basis
    axes = basis @ np.linalg.eigh(scores.T @ scores)[1][:, ::-1][:, :n_axes]
    return np.asarray(axes * numerics.compute_axis_signs(axes))
