"""The public entry point of every method."""

from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from drkit.core.contract.method import Method, MethodLike, MetricMethod
from drkit.core.contract.notes import emit_warnings
from drkit.core.inputs.annotated import resolve_obs_column
from drkit.core.inputs.imputation import Missing
from drkit.core.inputs.normalization import NormalizationName
from drkit.core.inputs.preprocessing_options import Categorical
from drkit.core.inputs.targets import TargetKind, is_second_view, resolve_target_kind
from drkit.core.model.info import Info
from drkit.core.pipeline.fit import run_pipeline
from drkit.core.pipeline.n_components import ComponentRequest
from drkit.core.pipeline.prepare import FitOptions
from drkit.core.pipeline.symmetric_input import adapt_method
from drkit.core.registry.discovery import get_registry, resolve_component_request, resolve_method
from drkit.core.streaming.dispatch import is_blockwise, open_blocks
from drkit.errors import InputError, Parameter
from drkit.numerics import Array, KnnGraph, is_sparse, limit_threads


def reduce(
    X: Any,
    method: MethodLike = "pca",
    n_components: ComponentRequest = None,
    *,
    y: Any = None,
    target: TargetKind = "auto",
    sample_weight: Any = None,
    standardize: bool = False,
    missing: Missing = "error",
    categorical: Categorical = "error",
    normalization: NormalizationName | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | Literal["auto"] = "auto",
    **params: Any,
) -> tuple[Array, Info]:
    """Reduce the dimension of ``X``.

    Parameters
    ----------
    X : array-like, frame, sparse matrix, AnnData or Table of shape (n_samples, n_features)
        The data, which is never modified. A frame is from pandas or polars. A Dask array or frame,
        a Parquet or Zarr data set, a memory map over 256 MB and the result of `read_blocks` are
        read in blocks.
    method : str, Method or scikit-learn transformer, default "pca"
        A name from `methods`, a configured method, or a transformer or Pipeline, which is cloned.
    n_components : int, float, str or DimensionEstimator, optional
        A count, a variance ratio between 0 and 1, or a dimension estimator such as
        ``"parallel"``. By default 2, or ``n_classes - 1`` for a discriminant, limited to the rank.
        A transformer keeps its own output dimension by default.
    y : array-like of shape (n_samples,) or (n_samples, n_targets), optional
        Labels (None and NaN are unlabeled), numeric targets, or a second table. By default, the
        labels of a `Table`. An unsupervised method does not receive it, but `Info.predict` uses it.
        For an AnnData, it may name a column of ``obs``.
    target : {"auto", "labels", "numeric"}, default "auto"
        Whether the numbers of ``y`` are class labels or measurements. By default, a method that
        takes only labels rejects numbers that may be measurements.
    sample_weight : array-like of shape (n_samples,), optional
        How often each row counts, for a method with the trait ``weights``. An integer weight
        equals repeating the row, and a row of weight 0 is only transformed. For an AnnData, it may
        name a column of ``obs``.
    standardize : bool, default False
        Scale each column to mean 0 and variance 1, here and in `Info.transform`. Sparse data, and
        data that must stay non-negative, is scaled but not centered.
    missing : {"error", "median", "mean"}, default "error"
        Reject missing values, or fill them with each column's median or mean.
    categorical : {"error", "one_hot"}, default "error"
        Reject text, categorical and other non-numeric columns, or replace each by an indicator for
        each level, with a total variance of 1. ``"one_hot"`` also uses `Table.categories`. A method
        for categories, and ``metric="gower"``, take such columns under either value.
    normalization : {"log1p_total", "tfidf", "clr", "hellinger", "l2"}, optional
        Normalize each row of counts, before imputation and standardization. Sparse data stays
        sparse, except under ``"clr"``.
    random_state : int, numpy.random.Generator or None, default 0
        The seed. On one machine, a seed gives the same scores on any number of threads.
    n_jobs : int, optional
        The number of threads. None or -1 uses every core.
    progress : bool or "auto", default "auto"
        Show progress bars on stderr. ``"auto"`` does so for long work in a terminal or notebook.
    **params
        The method's own parameters, and two more. ``graph``, for a graph method, is a result of
        `knn_graph` or a sparse matrix of neighbor distances. ``sample_rows`` is the size of the
        sample that is drawn from input in blocks or from an array; a method that cannot stream is
        fitted on that sample.

    Returns
    -------
    scores : ndarray of shape (n_samples, n_components)
        The embedding: float32 for float32 input, and otherwise float64. For Dask, Parquet and Zarr
        input, a lazy Dask array.
    info : Info
        The fitted model, with its parameters, diagnostics and notes.

    Raises
    ------
    InputError
        If the data or a parameter is invalid.

    Warns
    -----
    DrkitWarning
        For each serious note.

    Examples
    --------
    >>> scores, info = drkit.reduce(drkit.datasets.demo(), "pca", 3, standardize=True)
    >>> scores.shape
    (1200, 3)
    """
    graph, sample_rows = params.pop("graph", None), params.pop("sample_rows", None)
    y = resolve_obs_column(X, y)
    options = FitOptions(
        standardize=standardize,
        missing=missing,
        categorical=categorical,
        normalization=normalization,
        random_state=random_state,
        progress=progress,
        graph=graph,
        sample_weight=resolve_obs_column(X, sample_weight, "sample_weight"),
        target=resolve_target_kind(target, y),
    )
    n_components = resolve_component_request(method, n_components)
    method = adapt_method(X, configure_method(method, params, y, graph))
    with limit_threads(n_jobs):
        is_matrix = isinstance(X, np.ndarray) and X.ndim == 2
        if is_blockwise(X) or (is_matrix and sample_rows is not None):
            # Imported here, so that a fit in memory does not load the streaming code.
            from drkit.core.pipeline.fit_streaming import fit_blocks

            blocks = open_blocks(X)
            info = fit_blocks(blocks, y, method, n_components, options, sample_rows)[2]
            scores = info.transform(blocks)
        elif sample_rows is not None:
            raise InputError(t"{Parameter('sample_rows')} needs an array, or input in blocks.")
        else:
            scores, info = run_pipeline(X, y, method, n_components, options)
    emit_warnings(info.notes)
    return scores, info


def configure_method(
    method: MethodLike, params: Mapping[str, Any], y: Any = None, graph: Any = None
) -> Method:
    """Return the method configured with ``params``, and with the metric of the user's graph."""
    is_ambiguous = isinstance(method, str) and len(get_registry().methods.find_entries(method)) > 1
    method = resolve_method(method, params, second_view=is_ambiguous and is_second_view(y))
    if graph is None:
        return method
    if not method.get_active_traits().graph:
        raise InputError(f"{method.name} uses no neighbor graph, so it takes no graph.")
    if is_sparse(graph):
        return method  # The matrix does not record its metric.
    if not isinstance(graph, KnnGraph):
        raise InputError(
            "graph must be a result of drkit.knn_graph, or a sparse matrix of neighbor distances; "
            f"got a {type(graph).__name__}."
        )
    metric = method.row_metric
    if metric == graph.metric:
        return method
    if "metric" in method.model_fields_set or not isinstance(method, MetricMethod):
        raise InputError(f"The graph's metric is {graph.metric}, but {method.name}'s is {metric}.")
    return method.with_params(metric=graph.metric)
