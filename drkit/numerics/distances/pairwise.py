"""Distances between rows, dense or sparse.

Cosine distance is 1 - cos = |u - v|^2 / 2 for the rows u, v scaled to unit norm, and correlation
distance is the same after centering each row. A degenerate row (zero, or constant under
correlation) is at distance 0 from other degenerate rows and at 1 from all the rest.

Importing this module loads neither SciPy nor numba, and only sparse input and the direct metrics
load numba.
"""

from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from drkit.numerics.distances.metrics import (
    ANGULAR_METRICS,
    FittedMetric,
    apply_power,
    convert_squared_distances,
    fit_metric,
    get_metric_properties,
    transform_rows,
)
from drkit.numerics.distances.products import (
    BlockFunction,
    build_gram_function,
    build_product_function,
    compute_directly,
)
from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.statistics.columns import compute_upper_median
from drkit.numerics.types import Array, Matrix, Metric, is_sparse

# Matrix entries per block. Heuristics that trade cache misses against the overhead of a call.
_PRODUCT_BLOCK_ENTRIES = 2**18
_ELEMENTWISE_BLOCK_ENTRIES = 2**16
_DIRECT_BLOCK_PAIRS = 2**13
# A heuristic: up to this many columns, direct differences cost no more than a matrix product.
_MAX_DIRECT_COLUMNS = 4
# A heuristic: A is the side that is copied if B has this many times as many rows.
_MIN_SWAP_RATIO = 16


def pairwise_distances(
    A: Matrix, B: Matrix | None = None, metric: Metric = "euclidean", squared: bool = False
) -> Array:
    """Compute the distance from every row of ``A`` to every row of ``B``.

    Offsets, extreme scales and outliers cost no accuracy. float32 gives about 5 digits.

    Parameters
    ----------
    A : ndarray or csr_array, shape (n_a, n_features)
    B : ndarray or csr_array, shape (n_b, n_features), optional
        The default is ``A``.
    metric : str or callable
        Any metric but ``"precomputed"``. One with parameters takes them from ``B``.
    squared : bool
        Return the squares of the distances.

    Returns
    -------
    ndarray, shape (n_a, n_b)
        In the precision of the data.
    """
    B = A if B is None else B
    dtype = np.result_type(A.dtype, B.dtype, np.float32)
    distances = np.empty((A.shape[0], B.shape[0]), dtype)
    if distances.size == 0:
        return distances
    properties, (A, B) = get_metric_properties(metric), _transform_pair(A, B, metric)
    base = properties.base
    if properties.is_direct:
        from drkit.numerics.distances.direct import build_direct_distances

        direct = build_direct_distances(B, metric)
        _fill_blocks(distances, A, _square_if(squared, lambda rows, _: direct.compute_block(rows)))
    elif properties.power != 1:
        distances = pairwise_distances(A, B, cast(Metric, base))
        distances **= properties.power * (1 + squared)
    elif is_sparse(A) or is_sparse(B):
        from drkit.numerics.distances.sparse import SparseRows

        targets = SparseRows(B, base)
        targets.build_column_index()

        def compute_block(rows: Matrix, offset: int) -> Array:
            return SparseRows(rows, base).compute_pairwise_distances(targets)

        _fill_blocks(distances, A, _square_if(squared, compute_block))
    elif _MIN_SWAP_RATIO * A.shape[0] <= B.shape[0] and B.size > _PRODUCT_BLOCK_ENTRIES:
        # One side is copied in full and the other is read in blocks, so copy the small one.
        _fill_blocks(distances.T, B, _build_dense_function(A, base, dtype, squared))
    else:
        _fill_blocks(distances, A, _build_dense_function(B, base, dtype, squared, B is A), B is A)
    if B is A:
        np.fill_diagonal(distances, 0)
    return distances


def paired_distances(
    A: Matrix, B: Matrix, rows_of_a: Array, rows_of_b: Array, metric: Metric = "euclidean"
) -> Array:
    """Compute the distances from ``A[rows_of_a]`` to ``B[rows_of_b]``, pair by pair.

    Parameters
    ----------
    A : ndarray or csr_array, shape (n_a, n_features)
    B : ndarray or csr_array, shape (n_b, n_features)
    rows_of_a, rows_of_b : ndarray of int
        Row indices that broadcast against each other.
    metric : str or callable
        Any metric but ``"precomputed"``. One with parameters takes them from ``B``.

    Returns
    -------
    ndarray
        In the broadcast shape and the precision of the data, computed from direct differences.
    """
    rows_of_a, rows_of_b = np.broadcast_arrays(rows_of_a, rows_of_b)
    a_indices, b_indices = rows_of_a.ravel(), rows_of_b.ravel()
    distances = np.empty(a_indices.size, np.result_type(A.dtype, B.dtype, np.float32))
    properties, (A, B) = get_metric_properties(metric), _transform_pair(A, B, metric)
    base = properties.base

    def fill_block(start: int, stop: int) -> None:
        left, right = A[a_indices[start:stop]], B[b_indices[start:stop]]
        if base in ANGULAR_METRICS:
            left, right = normalize_rows(left, base), normalize_rows(right, base)
        differences = np.subtract(left, right, dtype=np.float64)
        if base == "manhattan":
            distances[start:stop] = np.abs(differences, out=differences).sum(axis=1)
        else:
            squared_distances = np.einsum("ij,ij->i", differences, differences)
            distances[start:stop] = convert_squared_distances(squared_distances, base)

    if properties.is_direct:
        from drkit.numerics.distances.direct import build_direct_distances

        direct = build_direct_distances(B, metric)

        def fill_direct_block(start: int, stop: int) -> None:
            pairs = a_indices[start:stop], b_indices[start:stop]
            distances[start:stop] = direct.compute_pairs(A, *pairs)

        run_blocks(fill_direct_block, len(distances), _DIRECT_BLOCK_PAIRS)
    elif is_sparse(A) or is_sparse(B):
        from drkit.numerics.distances.sparse import SparseRows

        sources, targets = SparseRows(A, base), SparseRows(B, base)
        distances[:] = sources.compute_paired_distances(targets, a_indices, b_indices)
    else:
        run_blocks(fill_block, len(distances), _ELEMENTWISE_BLOCK_ENTRIES // A.shape[1])
    return apply_power(distances, metric).reshape(rows_of_a.shape)


def compute_distance_terms(A: Array, B: Array, metric: Metric) -> Array:
    """Compute terms in proportion to each column's share of the distance from A[i] to B[i].

    Parameters
    ----------
    A, B : ndarray, shape (n_pairs, n_features)
    metric : str or callable
        One with parameters takes them from ``B``. Where the distance is no sum over columns, as
        for a callable, the terms are the absolute differences.

    Returns
    -------
    ndarray of float64, shape (n_pairs, n_features)
        Non-negative, with 0 for a missing value.
    """
    metric, base = fit_metric(metric, B), get_metric_properties(metric).base
    A, B = A.astype(np.float64), B.astype(np.float64)
    if isinstance(metric, FittedMetric) and metric.weights.ndim == 2:
        return np.asarray(np.abs((A - B) * ((A - B) @ metric.weights @ metric.weights.T)))
    A, B = _transform_pair(A, B, metric)
    if base in ANGULAR_METRICS:
        A, B = normalize_rows(A, base)[:, :-1], normalize_rows(B, base)[:, :-1]
    terms: Array = np.abs(A - B)
    match base:
        case "euclidean" | "cosine" | "correlation":
            return terms**2
        case "gower":
            return np.nan_to_num(np.minimum(terms, 1))
        case "hamming":
            return np.asarray(np.sign(terms))
        case "chebyshev":
            return np.asarray(terms * (terms == terms.max(axis=1, keepdims=True)))
        case "canberra":
            return np.asarray(terms / np.where(terms > 0, np.abs(A) + np.abs(B), 1))
    return terms


def normalize_rows(X: Array, metric: str, dtype: DTypeLike = np.float64) -> Array:
    """Scale rows to unit norm, so that an angular distance is half their squared distance.

    Parameters
    ----------
    X : ndarray, shape (n_samples, n_features)
    metric : {"cosine", "correlation"}
        Under ``"correlation"``, each row is centered first.
    dtype : dtype, default float64
        The type to which the result is rounded.

    Returns
    -------
    ndarray, shape (n_samples, n_features + 1)
        The last column is 1 for a row of zero norm, and 0 for any other.
    """
    unit_rows = np.empty((X.shape[0], X.shape[1] + 1), dtype)

    def fill_block(start: int, stop: int) -> None:
        rows = X[start:stop].astype(np.float64, order="C")
        if metric == "correlation":
            rows -= rows[:, :1].copy()  # A constant row becomes exactly zero.
            rows -= rows.mean(axis=1, keepdims=True)
        norms = np.sqrt(np.einsum("ij,ij->i", rows, rows))
        rows /= np.where(norms > 0, norms, 1)[:, None]
        unit_rows[start:stop, :-1], unit_rows[start:stop, -1] = rows, norms == 0

    run_blocks(fill_block, len(X), _ELEMENTWISE_BLOCK_ENTRIES // X.shape[1])
    return unit_rows


def compute_robust_center(X: Array) -> Array:
    """Compute an origin that outliers cannot move: the median of up to 63 evenly spaced rows.

    Parameters
    ----------
    X : ndarray, shape (n_samples, n_features)

    Returns
    -------
    ndarray, shape (n_features,)
    """
    return compute_upper_median(X[:: max(1, len(X) // 32)])


def compute_outlier_scores(X: Array, quantile: float) -> Array:
    """Compute each row's distance from `compute_robust_center`, relative to a quantile of them.

    Parameters
    ----------
    X : ndarray, shape (n_samples, n_features)
    quantile : float
        This fraction of the rows scores at most 1.

    Returns
    -------
    ndarray, shape (n_samples,)
        All zero if the quantile of the distances is zero.
    """
    radii = pairwise_distances(X, compute_robust_center(X)[None])[:, 0]
    return np.asarray(radii / (np.quantile(radii, quantile, method="lower") or np.inf))


def _transform_pair(A: Matrix, B: Matrix, metric: Metric) -> tuple[Matrix, Matrix]:
    """Return the rows to which the base metric applies. They are one object if ``A is B``."""
    metric = fit_metric(metric, B)
    if get_metric_properties(metric).is_direct:  # These compute in the precision of the targets.
        B = B.astype(np.result_type(A.dtype, B.dtype, np.float32), copy=False)
    targets = transform_rows(B, metric)
    return targets if A is B else transform_rows(A, metric), targets


def _fill_blocks(
    distances: Array, A: Matrix, compute_block: BlockFunction, is_symmetric: bool = False
) -> None:
    """Fill the distances by blocks of A's rows. If symmetric, compute only the upper triangle."""

    def fill_block(start: int, stop: int) -> None:
        offset = start if is_symmetric else 0
        distances[start:stop, offset:] = block = compute_block(A[start:stop], offset)
        if is_symmetric:
            distances[stop:, start:stop] = block[:, stop - start :].T

    block_size = max(128, _PRODUCT_BLOCK_ENTRIES // max(distances.shape[1], A.shape[1]))
    run_blocks(fill_block, len(distances), block_size)


def _square_if(squared: bool, compute_block: BlockFunction) -> BlockFunction:
    def compute_squared_block(rows: Matrix, offset: int) -> Array:
        block = compute_block(rows, offset)
        return np.square(block, out=block)

    return compute_squared_block if squared else compute_block


def _build_dense_function(
    B: Array, metric: str, dtype: np.dtype, squared: bool, is_symmetric: bool = False
) -> BlockFunction:
    """Choose the algorithm. If symmetric, each block consists of B's rows from ``offset`` on."""
    if metric in ANGULAR_METRICS:
        unit_rows = normalize_rows(B, metric)
        compute_chords = build_product_function(unit_rows, compute_robust_center(unit_rows), dtype)

        def compute_angular_block(rows: Matrix, offset: int) -> Array:
            squared_chords = compute_chords(normalize_rows(rows, metric), offset)
            return convert_squared_distances(squared_chords, metric)

        return _square_if(squared, compute_angular_block)
    if metric == "manhattan" or B.shape[1] <= _MAX_DIRECT_COLUMNS:
        B = B.astype(np.float64, copy=False)
        name = "cityblock" if metric == "manhattan" else metric
        return _square_if(squared, lambda rows, offset: compute_directly(rows, B[offset:], name))
    uses_gram = is_symmetric and len(B) <= B.shape[1] and B.dtype == dtype
    from_gram = build_gram_function(B) if uses_gram else None
    compute_squared = from_gram or build_product_function(B, compute_robust_center(B), dtype)
    if squared:
        return compute_squared
    return lambda rows, offset: convert_squared_distances(compute_squared(rows, offset), metric)
