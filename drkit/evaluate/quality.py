"""Measure how well an embedding preserves the structure of its data."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from drkit.core.contract.measure import Embedding, Measure, MeasureCache
from drkit.core.inputs import validation
from drkit.core.inputs.alignment import check_row_alignment
from drkit.core.inputs.features import read_features
from drkit.core.inputs.normalization import NormalizationName
from drkit.core.inputs.preprocessing import Missing, learn_metric_preprocessing
from drkit.core.inputs.preprocessing_options import Categorical, PreprocessingOptions
from drkit.core.inputs.targets import read_labels, resolve_y
from drkit.core.model.info import Info
from drkit.core.pipeline.prepare import FitOptions
from drkit.core.registry.discovery import get_registry
from drkit.errors import InputError, Parameter, format_list
from drkit.numerics import METRIC_NAMES, Array, Matrix, Metric, limit_threads, to_dense
from drkit.utils.immutable import FrozenMapping, make_read_only

type Measures = str | Measure | Iterable[str | Measure] | None

# Heuristic: a smaller neighborhood gives a more local, noisier measure.
_DEFAULT_NEIGHBOR_COUNT = 10


class Quality(FrozenMapping):
    """The result of `quality`: a read-only mapping from measure name to value.

    A value is a float, or an array for a curve or a per-row measure.
    """

    def __repr__(self) -> str:
        width = max(map(len, self), default=0)
        return "\n".join(
            f"{name:{width}}  " + (f"{value.size:,} values" if np.ndim(value) else f"{value:.4f}")
            for name, value in self.items()
        )


def quality(
    X: Any,
    scores: Any,
    n_neighbors: int | None = None,
    *,
    measures: Measures = None,
    labels: Any = None,
    info: Info | None = None,
    metric: Metric | None = None,
    standardize: bool = False,
    missing: Missing = "error",
    categorical: Categorical = "error",
    normalization: NormalizationName | None = None,
    sample_size: int | None = None,
    random_state: Any = 0,
    n_jobs: int | None = None,
) -> Quality:
    """Measure how well an embedding preserves the neighbors and distances of X.

    Parameters
    ----------
    X : array-like, sparse matrix, DataFrame or Table of shape (n_samples, n_features)
        The data, or distances of shape (n_samples, n_samples) if ``metric="precomputed"``.
    scores : array-like of shape (n_samples, n_components)
        The embedding, from drkit or from any other library.
    n_neighbors : int, optional
        The neighborhood size, below ``n_samples / 2``. By default 10, or fewer on tiny data.
    measures : str, Measure or iterable of those, optional
        The measures to compute. By default, the installed ones with `Measure.is_default` that
        apply.
    labels : array-like of shape (n_samples,), optional
        Class labels for the label measures; by default, those of a Table. Rows with None or NaN
        are ignored by those measures.
    info : Info, optional
        The fit that produced ``scores``. It enables ``reconstruction_error``, and X is then
        preprocessed as in that fit.
    metric : str, optional
        The distance between rows of X, or ``"precomputed"``. By default the fit's, or Euclidean.
    standardize : bool, default=False
        Whether to scale each column of X to mean 0 and variance 1. Not allowed with ``info``.
    missing : {"error", "median", "mean"}, default="error"
        Whether to reject missing values or to impute them. Not allowed with ``info``.
    categorical : {"error", "one_hot"}, default="error"
        Whether to encode categorical columns, as in `reduce`. Not allowed with ``info``.
    normalization : {"log1p_total", "tfidf", "clr", "hellinger", "l2"}, optional
        The normalization of each row of counts, as in `reduce`. Not allowed with ``info``.
    sample_size : int, optional
        The number of rows that each measure evaluates. By default, neighborhood measures are exact
        up to 20,000 rows, R_NX up to 2,000, and measures of all pairs up to 1,000.
    random_state : int, Generator or None, default=0
        The seed of the sample.
    n_jobs : int, optional
        The number of threads. None or -1 uses every core.

    Returns
    -------
    Quality
        A mapping from measure name to value.

    Raises
    ------
    InputError
        If the data or a parameter is invalid, or a requested measure needs ``info`` or ``labels``.

    Examples
    --------
    >>> X = drkit.datasets.swiss_roll().X
    >>> scores, info = drkit.reduce(X, "pca")
    >>> drkit.quality(X, scores, info=info)["trustworthiness"] > 0.5
    True
    """
    if info is not None and not isinstance(info, Info):
        raise InputError(f"info must be the Info from drkit.reduce; got {type(info).__name__}.")
    selected = resolve_measures(measures)
    if info is None and (names := [measure.name for measure in selected if measure.needs_info]):
        if measures is not None:
            raise InputError(f"{format_list(names)} needs info=, which drkit.reduce returns.")
        selected = [measure for measure in selected if not measure.needs_info]
    label_names = [measure.name for measure in selected if measure.group == "label"]
    if labels is not None and not label_names:
        raise InputError("labels has no effect: name a label measure in measures=.")
    if label_names:
        labels = resolve_y(X, labels)
        if labels is None and measures is not None:
            raise InputError(f"{format_list(label_names)} needs labels=.")
        selected = [item for item in selected if labels is not None or item.group != "label"]
    metric = metric or get_fitted_metric(info)
    check_row_alignment(X, scores, "scores")
    embedded = read_features(scores, name="scores")
    if embedded.has_missing:
        raise InputError(f"scores has missing values (NaN) in {embedded.format_missing_columns()}.")
    options = PreprocessingOptions(
        standardize, missing, categorical=categorical, normalization=normalization
    )
    with limit_threads(n_jobs):
        X = preprocess_for_measures(X, info, metric, options)
        if info is not None and embedded.X.shape[1] != info.n_components:
            raise InputError(f"scores must have the fit's {info.n_components} columns.")
        embeddings = [to_dense(embedded.X)]
        codes = None if labels is None else read_labels(labels, X.shape[0], name="labels").codes
        cache = build_measure_cache(
            X, embeddings, n_neighbors, metric, random_state, sample_size, codes
        )
        embedding = Embedding(cache, 0, info)
        return Quality({measure.name: measure.measure(embedding) for measure in selected})


def resolve_measures(measures: Measures) -> list[Measure]:
    """Instantiate the named measures, or the default ones for None."""
    catalog = get_registry().measures
    entries: Any = [n for n in catalog if catalog[n].is_default] if measures is None else measures
    if isinstance(entries, str | Measure) or not isinstance(entries, Iterable):
        entries = [entries]
    resolved = [catalog[entry]() if isinstance(entry, str) else entry for entry in entries]
    if invalid := [measure for measure in resolved if not isinstance(measure, Measure)]:
        raise InputError(f"measures takes names and Measure instances; got {format_list(invalid)}.")
    return resolved


def resolve_neighbor_count(n_neighbors: int | None, n_rows: int) -> int:
    """Validate or default ``n_neighbors``. Trustworthiness is defined below ``n_rows / 2``."""
    max_count = (n_rows - 1) // 2
    if max_count < 1:
        raise InputError(f"Neighborhood measures need at least 3 rows; got {n_rows}.")
    if n_neighbors is None:
        return min(_DEFAULT_NEIGHBOR_COUNT, max_count)
    if validation.check_integer("n_neighbors", n_neighbors, 1) > max_count:
        raise InputError(f"n_neighbors must be at most {max_count:,}, under half of the rows.")
    return int(n_neighbors)


def build_measure_cache(
    X: Matrix,
    embeddings: Sequence[Array],
    n_neighbors: int | None,
    metric: Metric,
    random_state: Any,
    sample_size: int | None = None,
    labels: Array | None = None,
) -> MeasureCache:
    """Validate embeddings of the preprocessed X, and build the cache that their measures share."""
    row_count = X.shape[0]
    for embedding in embeddings:
        if len(embedding) != row_count:
            raise InputError(f"scores has {len(embedding):,} rows, but X has {row_count:,}.")
        if embedding.any():
            validation.check_magnitude(embedding.astype(np.float64))
    return MeasureCache(
        make_read_only(X),
        [make_read_only(embedding) for embedding in embeddings],
        resolve_neighbor_count(n_neighbors, row_count),
        metric,
        None if sample_size is None else validation.check_integer("sample_size", sample_size, 3),
        FitOptions(random_state=random_state).create_rng().permutation(row_count),
        None if labels is None else make_read_only(labels),
    )


def preprocess_for_measures(
    X: Any, info: Info | None, metric: Metric, options: PreprocessingOptions | None = None
) -> Matrix:
    """Preprocess X as the fit in ``info`` did, or else as the options request."""
    validation.check_metric(metric)
    options = options or PreprocessingOptions()
    if info or metric == "precomputed":
        reason = "info determines the preprocessing" if info else "X is precomputed"
        for name in options.keywords:
            raise InputError(t"Omit {Parameter(name)}: {reason}.")
    if info:
        X = info.preprocessing.read_features(X, info.feature_names)
    if not info or metric == "precomputed":
        preprocessed = learn_metric_preprocessing(X, options, metric)[1]
    elif metric == "gower" and info.params.get("metric") == "gower":
        preprocessed = info.preprocessing.apply(X, [])  # Level codes and NaN are valid.
    elif metric == "gower":
        preprocessed = learn_metric_preprocessing(X, options, metric)[1]
    else:
        if not _has_level_codes(info):
            X = info.preprocessing.apply(X, [])
        # Missing values and categories remain if the method models them itself.
        options = PreprocessingOptions(missing="mean", categorical="one_hot")
        preprocessed = learn_metric_preprocessing(X, options, metric)[1]
    if metric == "precomputed":
        validation.check_pairwise(preprocessed, "distances")
        if preprocessed.min() < 0:
            raise InputError("Precomputed distances cannot be negative.")
    validation.check_rows_differ(preprocessed)
    validation.check_magnitude(preprocessed)
    return preprocessed


def get_fitted_metric(info: Info | None) -> Metric:
    """Return the metric in which the fit compared the rows of X."""
    if info is None:
        return "euclidean"
    if info.inverse is None:  # Only a fit to precomputed input has no inverse.
        return "precomputed"
    metric: Metric = info.params.get("metric", "gower" if _has_level_codes(info) else "euclidean")
    is_row_metric = callable(metric) or (metric in METRIC_NAMES and metric != "precomputed")
    return metric if is_row_metric else "euclidean"


def _has_level_codes(info: Info) -> bool:
    """Return whether the fit received categories as codes, which only Gower's distance reads."""
    encoding = info.preprocessing.encoding
    return encoding is not None and encoding.indicator_values is None
