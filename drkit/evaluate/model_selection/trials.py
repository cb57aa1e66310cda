"""Trials, the jobs of compare, tune and stability: each fits one candidate on one fold."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drkit.core.contract.dimension_estimator import DimensionEstimator
from drkit.core.contract.maps import NeighborMap
from drkit.core.contract.measure import Embedding, Measure, MeasureCache
from drkit.core.inputs.categorical import decode_levels
from drkit.core.inputs.features import Features, convert_features
from drkit.core.inputs.preprocessing_options import takes_level_codes
from drkit.core.inputs.table import Table
from drkit.core.model.info import Info
from drkit.core.pipeline.fit import run_pipeline
from drkit.core.pipeline.prepare import FitOptions, Precomputed
from drkit.errors import InputError, Message
from drkit.evaluate.model_selection.candidates import Candidate, is_transformer
from drkit.evaluate.model_selection.dataset import Dataset, Fold, compute_kernel_distances
from drkit.evaluate.model_selection.scoring import DownstreamScorer, FoldScore
from drkit.evaluate.quality import build_measure_cache, get_fitted_metric, preprocess_for_measures
from drkit.evaluate.workers.executor import Executor
from drkit.evaluate.workers.protocol import Failure
from drkit.numerics import Array, KnnGraph, Matrix, Metric, get_metric_properties, search_graph

# Neighbors in a shared graph, for a method that requests no count. Heuristic: it covers the 90
# that t-SNE uses at perplexity 30. A method that needs more runs its own search.
_DEFAULT_NEIGHBOR_COUNT = 100


@dataclass(frozen=True, eq=False)
class Trial:
    candidate: Candidate
    fold: Fold
    graph: KnnGraph | None = None  #: of the fold's preprocessed training rows
    seed: int | None = None  #: None uses the seed of the dataset


def fit_all_rows(data: Dataset, candidate: Candidate) -> tuple[Array, Info]:
    """Fit as ``reduce`` does, without shared preprocessing or a shared graph."""
    options = data.build_fit_options(candidate.method, slice(None), data.seed)
    features = data.select_features(candidate.method)
    return _fit_candidate(data, candidate, features, slice(None), options, None)


def fit_fold(data: Dataset, trial: Trial) -> tuple[Array, Info, Features | Matrix]:
    """Fit the training rows. Return the scores, the model, and the test rows to transform."""
    candidate, fold = trial.candidate, trial.fold
    seed = data.seed if trial.seed is None else trial.seed
    test: Features | Matrix
    if _can_share_preprocessing(data, candidate):
        X_train, test = data.preprocess_fold(fold)
        # A ColumnTransformer selects by name.
        has_all_columns = not data.pairwise and X_train.shape[1] == data.features.X.shape[1]
        has_names = has_all_columns and is_transformer(candidate.method)
        train = convert_features(X_train, data.features.names if has_names else None)
        options = FitOptions(random_state=seed, progress=False)
    else:
        train, test = data.slice_fold(fold, candidate.method)
        options = data.build_fit_options(candidate.method, fold.train, seed)
    return *_fit_candidate(data, candidate, train, fold.train, options, trial.graph), test


def embed_training_rows(data: Dataset, trial: Trial) -> Array:
    return fit_fold(data, trial)[0]


def score_fold(data: Dataset, trial: Trial, scorer: DownstreamScorer | Measure) -> FoldScore:
    """Fit the training rows, transform the test rows, and score their embedding."""
    fold = trial.fold
    train_embedding, info, X_test = fit_fold(data, trial)
    test_embedding = info.transform(X_test)
    is_interpolated = isinstance(info.map, NeighborMap)
    if isinstance(scorer, DownstreamScorer):
        score = scorer.score_features(fold, train_embedding, test_embedding, labeled=info.labelled)
        return replace(score, is_interpolated=is_interpolated)
    metric = trial.candidate.method.row_metric
    if data.pairwise:
        X_test, metric = data.features.X[np.ix_(fold.test, fold.test)], "precomputed"
        X_test = compute_kernel_distances(X_test) if data.pairwise == "kernel" else X_test
    else:
        metric = data.metric if metric == "euclidean" else metric
        X_test = data.preprocess_fold(fold, metric)[1]
    labels = _get_class_codes(data, fold.test)
    cache = build_measure_cache(X_test, [test_embedding], None, metric, data.seed, labels=labels)
    return FoldScore(float(scorer.measure(Embedding(cache, 0))), is_interpolated=is_interpolated)


def build_dataset_cache(
    data: Dataset, embeddings: Sequence[Array], n_neighbors: int, metric: Metric
) -> MeasureCache:
    """Build the input of the measures, for embeddings of all rows."""
    is_kernel = data.pairwise == "kernel"
    X = compute_kernel_distances(data.features.X) if is_kernel else data.preprocess_all_rows(metric)
    labels = _get_class_codes(data, slice(None))
    return build_measure_cache(X, embeddings, n_neighbors, metric, data.seed, labels=labels)


def build_model_embedding(
    data: Dataset, scores: Array, info: Info, n_neighbors: int, metric: Metric
) -> Embedding:
    """Build the input of the measures that need the model, with X as that model preprocesses it."""
    features = data.features
    if info.n_features < features.X.shape[1]:
        features = data.select_numeric_features()
    if "gower" in (metric, fitted_metric := get_fitted_metric(info)):
        metric = fitted_metric  # Gower's distance has a preprocessing of its own.
    X = preprocess_for_measures(features, info, metric)
    labels = _get_class_codes(data, slice(None))
    cache = build_measure_cache(X, [scores], n_neighbors, metric, data.seed, labels=labels)
    return Embedding(cache, 0, info)


def _get_class_codes(data: Dataset, rows: Array | slice) -> Array | None:
    return data.target.values[rows] if data.target and data.target.kind == "labels" else None


def find_first_failure(fold_scores: Sequence[FoldScore | Failure]) -> Failure | None:
    """Return the failure of the first fold that failed or scored NaN, with the fold's number."""
    for number, score in enumerate(fold_scores, 1):
        if isinstance(score, Failure):
            return Failure(score.status, Message(t"In fold {number}: {score.reason}"))
        if np.isnan(score.score):
            return Failure("failed", f"In fold {number}: the score is undefined on the test rows.")
    return None


def build_status_columns(failures: Sequence[Failure | None]) -> dict[str, list[str]]:
    """Build the ``status`` and ``reason`` columns of a result table."""
    return {
        "status": [failure.status if failure else "ok" for failure in failures],
        "reason": [failure.reason if failure else "" for failure in failures],
    }


def attach_shared_graphs(executor: Executor[Dataset], trials: Sequence[Trial]) -> list[Trial]:
    """Run one neighbor search for all trials with the same fold and metric, and attach it."""
    keys = [(trial.fold, _get_graph_metric(executor.shared, trial.candidate)) for trial in trials]
    trial_counts = Counter(keys)
    neighbor_counts: dict[tuple[Fold, Any], int] = {}
    for key, trial in zip(keys, trials, strict=True):
        if key[1] and trial_counts[key] > 1:
            requested = trial.candidate.method.requested_neighbor_count or _DEFAULT_NEIGHBOR_COUNT
            neighbor_counts[key] = max(neighbor_counts.get(key, 1), requested)
    results = executor.run_jobs(_search_neighbors, list(neighbor_counts.items()), "neighbors")
    # If a search fails, each of its trials repeats it and reports the error.
    results_by_key = zip(neighbor_counts, results, strict=True)
    graphs = {key: result for key, result in results_by_key if isinstance(result, KnnGraph)}
    return [replace(trial, graph=graphs.get(key)) for key, trial in zip(keys, trials, strict=True)]


class GraphCache:
    """Shares the neighbor search of each fold among trials that run in one process, in turn.

    Unlike in `attach_shared_graphs`, a trial's graph does not depend on the other trials.
    """

    def __init__(self) -> None:
        self._graphs: dict[tuple[Fold, Metric], KnnGraph] = {}

    def attach_graph(self, data: Dataset, trial: Trial) -> Trial:
        if not (metric := _get_graph_metric(data, trial.candidate)):
            return trial
        if (key := (trial.fold, metric)) not in self._graphs:
            self._graphs[key] = _search_neighbors(data, (key, _DEFAULT_NEIGHBOR_COUNT))
        return replace(trial, graph=self._graphs[key])


def _search_neighbors(data: Dataset, job: tuple[tuple[Fold, Metric], int]) -> KnnGraph:
    (fold, metric), neighbor_count = job
    neighbor_count = min(neighbor_count, len(fold.train) - 1)
    return search_graph(data.preprocess_fold(fold)[0], neighbor_count, metric)


def _get_graph_metric(data: Dataset, candidate: Candidate) -> Metric | None:
    """Return the metric of the graph that the candidate can share, or None."""
    method = candidate.method
    can_share = method.get_active_traits().graph and _can_share_preprocessing(data, candidate)
    return method.row_metric if can_share and data.pairwise != "kernel" else None


def _can_share_preprocessing(data: Dataset, candidate: Candidate) -> bool:
    """Return whether the rows of `Dataset.preprocess_fold` are those that the fit would prepare."""
    method = candidate.method
    traits, metric = method.get_active_traits(), get_metric_properties(method.row_metric)
    if traits.non_negative or metric.row_transform == "binarize" or takes_level_codes(method):
        return False
    if data.features.levels and (data.options.categorical != "one_hot" or is_transformer(method)):
        return False
    return data.weights is None and data.imputation == data.options.missing


def _fit_candidate(
    data: Dataset,
    candidate: Candidate,
    features: Features,
    indices: Array | slice,
    options: FitOptions,
    graph: KnnGraph | None,
) -> tuple[Array, Info]:
    method, n_components = candidate.method, candidate.n_components
    if method.pairwise != data.pairwise:
        raise InputError(f"{method.name} is not configured for precomputed {data.pairwise}.")
    if data.target and getattr(n_components, "target", None) == "auto":
        assert isinstance(n_components, DimensionEstimator)  # It must read y as this run does.
        n_components = n_components.with_params(target=data.target.kind)
    y = None if data.target is None else data.target.encode_for_method(method, indices)
    X: Features | Table = features
    if data.subjects is not None:  # The prediction rule is then selected as in `reduce`.
        rows = decode_levels(features) if features.levels else features.X
        X = Table(rows, features.names, ids=data.subjects[indices])
    precomputed = Precomputed(graph=graph)
    return run_pipeline(X, y, method, n_components, options, precomputed, candidate.allow_fewer)
