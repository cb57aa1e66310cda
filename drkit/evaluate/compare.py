"""Compare methods on the same folds, fitting every learned step inside each fold."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import numpy as np

from drkit.core.contract.maps import NeighborMap
from drkit.core.contract.measure import Embedding, Measure
from drkit.core.contract.notes import Note, emit_warnings
from drkit.core.inputs.alignment import check_row_alignment
from drkit.core.inputs.annotated import is_anndata, resolve_obs_column
from drkit.core.inputs.normalization import NormalizationName
from drkit.core.inputs.preprocessing import Missing
from drkit.core.inputs.preprocessing_options import Categorical
from drkit.core.inputs.subjects import find_subjects
from drkit.core.inputs.table import Table
from drkit.core.inputs.targets import resolve_y
from drkit.core.inputs.validation import check_choice
from drkit.core.pipeline.n_components import ComponentRequest
from drkit.core.pipeline.symmetric_input import adapt_method
from drkit.errors import Message
from drkit.evaluate import quality
from drkit.evaluate.compare_result import Comparison, FullDataFit, MethodResult, build_table
from drkit.evaluate.inspection import inspect_preprocessed
from drkit.evaluate.model_selection import dataset, identifiers, permutation
from drkit.evaluate.model_selection.candidates import (
    BASELINES,
    Candidate,
    list_named_methods,
    resolve_candidates,
)
from drkit.evaluate.model_selection.dataset import Dataset, Fold, compute_kernel_distances
from drkit.evaluate.model_selection.scoring import (
    INTERPOLATION_CODE,
    DownstreamScorer,
    FoldScore,
    build_interpolation_note,
    infer_target_kind,
)
from drkit.evaluate.model_selection.significance import ChanceLevel, compute_permutation_p_value
from drkit.evaluate.model_selection.splitting import Splitter, can_split_any_rows
from drkit.evaluate.model_selection.target import TargetKind
from drkit.evaluate.model_selection.trials import (
    Trial,
    attach_shared_graphs,
    build_dataset_cache,
    build_model_embedding,
    fit_all_rows,
    score_fold,
)
from drkit.evaluate.workers.executor import Executor, ExecutorOptions, open_executor
from drkit.evaluate.workers.profiling import profile_call
from drkit.evaluate.workers.protocol import Failure
from drkit.numerics import Array, Metric, limit_threads

# A row's label with a candidate to fit to all rows, a trial, or the fold of a baseline.
type _Job = tuple[str, Candidate | Trial | Fold]


@dataclass(frozen=True, eq=False)
class _ComparisonConfig:
    scorer: DownstreamScorer | None
    measures: Sequence[Measure]
    n_neighbors: int
    metric: Metric


def compare(
    X: Any,
    y: Any = None,
    methods: Any = None,
    cv: Any = 5,
    *,
    n_components: ComponentRequest = None,
    standardize: bool = False,
    missing: Missing = "error",
    categorical: Categorical = "error",
    normalization: NormalizationName | None = None,
    sample_weight: Any = None,
    metric: Metric | None = None,
    groups: Any = None,
    detect_ids: bool = True,
    model: Any = "auto",
    scoring: Any = None,
    target: TargetKind = "auto",
    n_permutations: int = 0,
    measures: quality.Measures = None,
    n_neighbors: int | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool | Literal["auto"] = "auto",
) -> Comparison:
    """Run several methods, and tabulate their cost, embedding quality and cross-validated score.

    The preprocessing, the choice of dimension and the method itself are fitted on the training
    rows of each fold. Fits run in worker processes, so a method that raises, crashes or times out
    becomes a row with its reason. Under joblib's Dask backend, the fits run on the cluster.

    Parameters
    ----------
    X : array-like, sparse matrix, DataFrame, AnnData or Table of shape (n_samples, n_features)
        The data, or a precomputed matrix of shape (n_samples, n_samples).
    y : array-like of shape (n_samples,) or (n_samples, n_targets), optional
        Labels or numeric targets; by default, those of a Table. Rows with None or NaN are fitted
        but not scored. Without y there are no folds, only embeddings and their quality.
    methods : str, Method, scikit-learn transformer, or a list or dict of those, optional
        The methods to compare. The keys of a dict name the rows. By default, a set that suits the
        size of X and the kind of y.
    cv : int, scikit-learn splitter, or iterable of (train, test) indices, default=5
        The folds. A count gives stratified folds that keep related rows together.
    n_components : int, float, str or DimensionEstimator, optional
        As in `reduce`, except that a count is an upper bound. A transformer whose own dimension is
        set keeps it.
    standardize : bool, default=False
        Whether to scale each column to mean 0 and variance 1.
    missing : {"error", "median", "mean"}, default="error"
        Whether to reject missing values or to impute them.
    categorical : {"error", "one_hot"}, default="error"
        Whether to encode categorical columns as indicators, as in `reduce`.
    normalization : {"log1p_total", "tfidf", "clr", "hellinger", "l2"}, optional
        The normalization of each row of counts, as in `reduce`.
    sample_weight : array-like of shape (n_samples,), optional
        How often each row counts in the fits and in ``cv_score``. The measures are unweighted.
    metric : str, optional
        The distance, or ``"precomputed"``, for the measures and for each method that has a
        ``metric`` parameter and does not set it. If a method reads categorical columns without
        ``categorical="one_hot"``, the measures default to Gower's distance.
    groups : array-like of shape (n_samples,), optional
        Group labels. The rows of one group are held out together. By default, rows that share an
        ID form a group. For an AnnData, ``groups`` and ``y`` may name columns of ``obs``.
    detect_ids : bool, default=True
        Whether to group by repeating IDs, and to exclude IDs and row counters from the features.
        IDs are those of a Table, a pandas index, and columns with names such as ``patient_id``.
    model : {"auto", "knn", "svm"} or scikit-learn estimator, default="auto"
        What predicts y from the embedding: the default rule of `Info.predict` (for a numeric
        target, ``"knn"``), 5 nearest neighbors, a linear SVM, or any estimator.
    scoring : str or callable, optional
        A scikit-learn scorer. By default accuracy, or R^2 for a numeric target.
    target : {"auto", "labels", "numeric"}, default="auto"
        How to read y. ``"auto"`` infers it from ``model``, ``scoring`` and the values,
        and raises an error if both readings are plausible.
    n_permutations : int, default=0
        How many times to repeat the cross-validation with a permuted y, for the column ``p_value``.
    measures : str, Measure or iterable of those, optional
        The quality measures. By default, those with ``Measure.is_default``.
    n_neighbors : int, optional
        The neighborhood size of the measures, as in `quality`.
    time_limit : float, optional
        The timeout of each fit in seconds, excluding start-up and compilation.
    n_jobs : int, optional
        The number of concurrent single-threaded fits. -1 uses every core. None uses as many cores
        as the memory allows and the size of X justifies.
    random_state : int, Generator or None, default=0
        The seed of the folds and of every fit.
    progress : bool or "auto", default="auto"
        Whether to show a progress bar on stderr. ``"auto"`` shows it for long interactive runs.

    Returns
    -------
    Comparison
        The ``table``, each method's embedding, and the ``recommended`` method.

    Raises
    ------
    InputError
        If the data or a parameter is invalid for all methods.

    See Also
    --------
    tune : Search the parameters of one method.

    Examples
    --------
    >>> cells = drkit.datasets.demo()
    >>> result = drkit.compare(cells.X, cells.y, ["pca", "lda"], standardize=True)
    >>> result.recommended
    'lda'
    """
    options = ExecutorOptions(n_jobs, time_limit, progress)
    kind = infer_target_kind(target, model, scoring)
    check_choice("detect_ids", detect_ids, (True, False))
    y, groups = resolve_obs_column(X, y), resolve_obs_column(X, groups, "groups")
    check_row_alignment(X, groups, "groups")
    notes: list[Note] = []
    features, ids = identifiers.separate_ids(X, notes) if detect_ids else (X, {})
    methods = list(methods) if isinstance(methods, Iterator) else methods
    data = dataset.read_dataset(
        *(features, y, kind, standardize, missing, random_state),
        methods=list_named_methods(methods),
        metric=metric,
        sample_weight=resolve_obs_column(X, sample_weight, "sample_weight"),
        categorical=categorical,
        normalization=normalization,
    )
    content = X.schema.content if isinstance(X, Table) and X.schema and not metric else "features"
    metric = "precomputed" if content == "distances" else metric
    candidates = resolve_candidates(methods, n_components, metric, data)
    if content != "features":
        candidates = [replace(item, method=adapt_method(X, item.method)) for item in candidates]
    data = dataset.adapt_to_methods(data, [c.method for c in candidates], metric == "precomputed")
    data = identifiers.drop_counters(data, notes) if detect_ids else data
    data = replace(data, subjects=find_subjects(X)) if detect_ids else data
    notes += identifiers.inspect_inferred_labels(data, resolve_y(X, y), kind)
    notes += dataset.build_input_notes(data, {c.label: c.method for c in candidates})
    scorer = DownstreamScorer(data.target, model, scoring, data.weights) if data.target else None
    config = _ComparisonConfig(
        scorer,
        quality.resolve_measures(measures),
        quality.resolve_neighbor_count(n_neighbors, data.n_rows),
        data.metric,
    )
    n_permutations = permutation.check_permutation_count(n_permutations, scorer)
    splitter = Splitter.from_dataset(data, notes, groups, ids) if scorer else None
    folds = splitter.split(cv, np.arange(data.n_rows), notes) if splitter else []
    with open_executor(data, options) as executor:
        results = _evaluate_candidates(config, executor, candidates, folds, options.n_jobs)
        if scorer and splitter and n_permutations:
            scored = [c for c in candidates if results[c.label].status == "ok"]
            maxima = _sample_null_maxima(
                executor, scorer, scored, splitter, cv, folds, n_permutations
            )
            for label in (candidate.label for candidate in scored):
                p_value = compute_permutation_p_value(results[label].fold_scores.mean(), maxima)
                results[label] = replace(results[label], p_value=p_value)
    notes += [n for row in results.values() for n in row.notes if n.code == INTERPOLATION_CODE]
    chance = None
    if scorer and splitter:
        chance_scores = results["chance"].fold_scores
        chance = ChanceLevel.from_folds(
            chance_scores, scorer.scoring_name, splitter, folds, data.weights
        )

    table = X if isinstance(X, Table) else Table(data.features.X)
    index = X.obs_names if is_anndata(X) else X.index if hasattr(X, "iloc") else None
    y_name = str(getattr(y, "name", None) or "") or None
    inspect_data = partial(inspect_preprocessed, X, y, kind, data.seed, data.options)
    emit_warnings(dict.fromkeys([*notes, *(n for row in results.values() for n in row.notes)]))
    return Comparison(
        table=build_table(results, config.measures, data.features.X.shape[1]),
        results=results,
        measures=tuple(config.measures),
        shape=data.features.X.shape,
        y=data.target.decode_values() if data.target else None,
        target=data.target.kind if data.target else None,
        label_name=table.label_name if y is None or y is table.y else y_name,
        ids=table.ids if index is None else np.asarray(index),
        folds=tuple(folds),
        model=scorer.model_name if scorer else None,
        scoring=scorer.scoring_name if scorer else None,
        notes=tuple(notes),
        n_permutations=n_permutations,
        _target=data.target,
        _chance=chance,
        _inspect_data=None if data.pairwise else inspect_data,
        _X=X,
        _data=data,
        _metric=config.metric,
    )


def _evaluate_candidates(
    config: _ComparisonConfig,
    executor: Executor[Dataset],
    candidates: Sequence[Candidate],
    folds: Sequence[Fold],
    n_jobs: int | None,
) -> dict[str, MethodResult]:
    """Fit each candidate to all rows and to each fold, and score the baselines."""
    trials = [Trial(candidate, fold) for fold in folds for candidate in candidates]
    jobs: list[_Job] = [(candidate.label, candidate) for candidate in candidates]
    jobs += [(trial.candidate.label, trial) for trial in attach_shared_graphs(executor, trials)]
    jobs += [(label, fold) for fold in folds for label in BASELINES]
    outputs = executor.run_jobs(partial(_run_job, config), jobs, "compare", lambda job: job[0])
    outputs_by_label: dict[str, list[Any]] = {label: [] for label, _ in jobs}
    for (label, _), output in zip(jobs, outputs, strict=True):
        outputs_by_label[label].append(output)

    fits = {candidate.label: outputs_by_label[candidate.label].pop(0) for candidate in candidates}
    with limit_threads(n_jobs):
        successful = [fit for fit in fits.values() if isinstance(fit, FullDataFit)]
        _add_quality(config, executor.shared, successful)
    methods = {candidate.label: candidate.method for candidate in candidates}
    return {
        label: MethodResult.from_jobs(methods.get(label), fits.get(label), fold_scores)
        for label, fold_scores in outputs_by_label.items()
    }


def _sample_null_maxima(
    executor: Executor[Dataset],
    scorer: DownstreamScorer,
    candidates: Sequence[Candidate],
    splitter: Splitter,
    cv: Any,
    folds: list[Fold],
    count: int,
) -> Array:
    """Return the best mean score of each permutation, so that p-values allow for the selection."""
    rows = np.arange(executor.shared.n_rows)

    def build_folds(permuted: Splitter) -> list[list[Fold]]:
        return [permuted.split(cv, rows, []) if can_split_any_rows(cv) else folds]

    blocks = permutation.score_permutations(
        executor, scorer, candidates, splitter, rows, build_folds, count
    )
    return np.array([np.fmax.reduce(scores.mean(axis=1), initial=np.nan) for (scores,) in blocks])


def _run_job(config: _ComparisonConfig, data: Dataset, job: _Job) -> FullDataFit | FoldScore:
    label, item = job
    if isinstance(item, Candidate):
        return _profile_full_fit(config, data, item)
    assert config.scorer is not None  # There are folds only if there is a target.
    if isinstance(item, Trial):
        return score_fold(data, item, config.scorer)
    if label == "chance":
        return config.scorer.score_chance(item)
    if data.pairwise == "kernel":
        distances = compute_kernel_distances(data.features.X)[:, item.train]
        X_train, X_test = distances[item.train], distances[item.test]
    else:
        metric = config.metric if config.scorer.uses_knn else "euclidean"
        X_train, X_test = data.preprocess_fold(item, metric)
    return config.scorer.score_features(
        item, X_train, X_test, config.metric, subjects=data.subjects
    )


def _profile_full_fit(
    config: _ComparisonConfig, data: Dataset, candidate: Candidate
) -> FullDataFit:
    (scores, info), usage = profile_call(lambda: fit_all_rows(data, candidate))
    params, notes, peak_mb = dict(info.params), list(info.notes), usage.peak_bytes / 2**20
    if config.scorer and isinstance(info.map, NeighborMap):
        notes.append(build_interpolation_note(candidate.label))
    fit = FullDataFit(scores, params, notes, info.supervised, usage.seconds, peak_mb)
    # The model stays in the worker, so the measures that need it run here.
    measures = [measure for measure in config.measures if measure.needs_info]
    if measures and not data.pairwise:
        embedding = build_model_embedding(data, scores, info, config.n_neighbors, config.metric)
        _apply_measures(fit, measures, embedding)
    return fit


def _add_quality(config: _ComparisonConfig, data: Dataset, fits: Sequence[FullDataFit]) -> None:
    """Apply the measures that need no model, sharing one pass over the distances of X."""
    embeddings = [fit.scores for fit in fits]
    cache = build_dataset_cache(data, embeddings, config.n_neighbors, config.metric)
    measures = [measure for measure in config.measures if not measure.needs_info]
    for index, fit in enumerate(fits):
        _apply_measures(fit, measures, Embedding(cache, index))


def _apply_measures(fit: FullDataFit, measures: Sequence[Measure], embedding: Embedding) -> None:
    for measure in measures:
        try:
            fit.quality[measure.name] = measure.measure(embedding)
        except Exception as error:  # One faulty measure must not abort the comparison.
            message = Message(t"{measure.name}: {Failure.from_error(error).reason}")
            fit.notes.append(Note("measure_failed", message))
