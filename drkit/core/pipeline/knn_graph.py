"""The public entry point of the neighbor search."""

from numbers import Integral
from typing import Any, Literal

from drkit.core.inputs.preprocessing import read_metric_rows
from drkit.core.inputs.validation import (
    check_choice,
    check_metric,
    check_pairwise,
    clip_rounded_distances,
)
from drkit.errors import InputError
from drkit.numerics import KnnGraph, Metric, limit_threads, resolve_metric_alias, search_graph

# Equal to the default of umap-learn.
_DEFAULT_NEIGHBORS = 15


def knn_graph(
    X: Any,
    n_neighbors: int | None = None,
    *,
    metric: Metric = "euclidean",
    exact: bool | Literal["auto"] = "auto",
    random_state: int = 0,
    n_jobs: int | None = None,
) -> KnnGraph:
    """Find the k nearest neighbors of each row.

    Pass the result as ``graph=`` to any graph method, so that several fits share one search.

    Parameters
    ----------
    X : array-like, frame, sparse matrix or Table of shape (n_samples, n_features)
        The rows, or distances of shape (n_samples, n_samples). Only ``"gower"`` accepts missing
        values and categorical columns.
    n_neighbors : int, optional
        Neighbors per row. By default 15, or ``n_samples - 1`` if that is smaller.
    metric : str or callable, default "euclidean"
        ``"euclidean"`` (``"l2"``), ``"cosine"``, ``"correlation"``, ``"manhattan"`` (``"l1"``),
        ``"chebyshev"``, ``"gower"``, ``"hamming"``, ``"jaccard"``, ``"braycurtis"``,
        ``"hellinger"``, any other name of :func:`scipy.spatial.distance.cdist`, a function of two
        rows, or ``"precomputed"``.
    exact : bool or "auto", default "auto"
        Whether the search is exact. ``"auto"`` searches large inputs approximately.
    random_state : int, default 0
        The seed of the approximate search.
    n_jobs : int, optional
        The number of threads. None or -1 uses every core.

    Returns
    -------
    KnnGraph
        With ``indices`` and ``distances`` of shape (n_samples, n_neighbors), nearest first. A row
        is never its own neighbor.
    """
    check_metric(metric)
    metric = resolve_metric_alias(metric)
    check_choice("exact", exact, (True, False, "auto"))
    X = read_metric_rows(X, metric)
    if metric == "precomputed":
        check_pairwise(X, "distances")
        if (X := clip_rounded_distances(X)).min() < 0:
            raise InputError(f"Precomputed distances cannot be negative; got {X.min():g}.")
    max_k = X.shape[0] - 1
    if max_k < 1:
        raise InputError("X has only one row, which has no neighbors.")
    k = min(_DEFAULT_NEIGHBORS, max_k) if n_neighbors is None else n_neighbors
    if not (isinstance(k, Integral) and 1 <= int(k) <= max_k):
        raise InputError(f"n_neighbors must be an integer from 1 to {max_k:,}; got {k!r}.")
    with limit_threads(n_jobs):
        return search_graph(X, int(k), metric, exact, random_state)
