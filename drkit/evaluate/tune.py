"""Search a method's parameters, and score the search by nested cross-validation."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from drkit.core.contract.measure import Measure
from drkit.core.contract.method import Method, MethodLike
from drkit.core.contract.notes import Note, emit_warnings
from drkit.core.inputs.alignment import check_row_alignment
from drkit.core.inputs.annotated import resolve_obs_column
from drkit.core.inputs.normalization import NormalizationName
from drkit.core.inputs.preprocessing import Missing
from drkit.core.inputs.preprocessing_options import Categorical
from drkit.core.inputs.subjects import find_subjects
from drkit.core.inputs.targets import resolve_y
from drkit.core.inputs.validation import check_choice, check_integer
from drkit.core.pipeline.n_components import ComponentRequest
from drkit.core.pipeline.reduce import configure_method
from drkit.core.pipeline.symmetric_input import adapt_method
from drkit.core.registry.discovery import get_registry, resolve_component_request
from drkit.errors import InputError, Parameter
from drkit.evaluate.model_selection import (
    candidates,
    identifiers,
    permutation,
    significance,
    trials,
)
from drkit.evaluate.model_selection.dataset import Dataset, Fold, adapt_to_methods, read_dataset
from drkit.evaluate.model_selection.scoring import (
    DownstreamScorer,
    build_interpolation_note,
    infer_target_kind,
)
from drkit.evaluate.model_selection.significance import ChanceLevel
from drkit.evaluate.model_selection.splitting import Splitter, can_split_any_rows
from drkit.evaluate.model_selection.target import TargetKind
from drkit.evaluate.quality import resolve_measures
from drkit.evaluate.tune_result import Tuning as Tuning
from drkit.evaluate.workers.executor import ExecutorOptions, open_executor
from drkit.numerics import Array

# Heuristics for the default grid, which trade its coverage against 20 fits for each setting.
_DEFAULT_DIMENSIONS = (2, 5, 10, 20, 50)
_MAX_DEFAULT_SETTINGS = 60
_SUBSAMPLE, _INNER_CV = Parameter("subsample"), Parameter("inner_cv")


def tune(
    X: Any,
    y: Any = None,
    method: MethodLike = "pca",
    grid: Mapping[str, Sequence[Any]] | None = None,
    *,
    n_components: ComponentRequest = None,
    cv: Any = 5,
    inner_cv: Any = 3,
    subsample: int | None = None,
    standardize: bool = False,
    missing: Missing = "error",
    categorical: Categorical = "error",
    normalization: NormalizationName | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    detect_ids: bool = True,
    model: Any = "auto",
    scoring: Any = None,
    target: TargetKind = "auto",
    n_permutations: int = 0,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    random_state: Any = 0,
    progress: bool | Literal["auto"] = "auto",
    **params: Any,
) -> Tuning:
    """Find a method's best setting by grid search, and score the search on unseen rows.

    In each outer fold, inner folds of the training rows select a setting, which is then scored on
    the test rows. Each setting costs ``cv * (inner_cv + 1)`` fits.

    Parameters
    ----------
    X : array-like, sparse matrix, DataFrame, AnnData or Table of shape (n_samples, n_features)
        The data.
    y : array-like of shape (n_samples,) or (n_samples, n_targets), optional
        Labels or numeric targets. By default, those of a Table.
    method : str, Method or scikit-learn transformer, default="pca"
        The method to tune. The parameters of a Pipeline are named ``step__parameter``.
    grid : mapping of str to sequence, optional
        The values to try for each parameter, which may include ``n_components``. By default, the
        method's ``search_space``, and the dimension if there is a y to predict.
    n_components : int, float, str or DimensionEstimator, optional
        As in `reduce`. If it is set, the default grid does not search it.
    cv : int, scikit-learn splitter, or iterable of (train, test) indices, default=5
        The outer folds, which score the selection.
    inner_cv : int or scikit-learn splitter, default=3
        The folds of each outer training set, which select a setting.
    subsample : int, optional
        Search on a stratified sample of about this many rows, at least 10.
    standardize : bool, default=False
        Whether to scale each column to mean 0 and variance 1, within each fold.
    missing : {"error", "median", "mean"}, default="error"
        Whether to reject missing values or to impute them, within each fold.
    categorical : {"error", "one_hot"}, default="error"
        Whether to encode categorical columns as indicators, as in `reduce`.
    normalization : {"log1p_total", "tfidf", "clr", "hellinger", "l2"}, optional
        The normalization of each row of counts, as in `reduce`.
    sample_weight : array-like of shape (n_samples,), optional
        How often each row counts in the fits and in the scores. A quality measure takes none.
    groups : array-like of shape (n_samples,), optional
        Group labels. The rows of one group are held out together. By default, rows that share an
        ID form a group. For an AnnData, ``groups`` and ``y`` may name columns of ``obs``.
    detect_ids : bool, default=True
        Whether to group by repeating IDs, and to exclude IDs and row counters from the features.
        IDs are those of a Table, a pandas index, and columns with names such as ``patient_id``.
    model : {"auto", "knn", "svm"} or scikit-learn estimator, default="auto"
        What predicts y from the embedding, as in `compare`.
    scoring : str, callable or Measure, optional
        A scikit-learn scorer, or a scalar quality measure of the test rows. By default accuracy,
        R^2 for a numeric target, or trustworthiness without y.
    target : {"auto", "labels", "numeric"}, default="auto"
        How to read y, as in `compare`.
    n_permutations : int, default=0
        How many times to repeat the whole search with a permuted y, for ``p_value``.
    time_limit : float, optional
        The timeout of each fit in seconds, excluding start-up and compilation.
    n_jobs : int, optional
        The number of concurrent fits, as in `compare`.
    random_state : int, Generator or None, default=0
        The seed of the subsample, the folds and every fit.
    progress : bool or "auto", default="auto"
        Whether to show a progress bar on stderr. ``"auto"`` shows it for long interactive runs.
    **params
        Fixed parameters of the method. The default grid does not search them.

    Returns
    -------
    Tuning
        The ``best_params``, the nested ``score``, and a ``table`` of all settings.

    Raises
    ------
    InputError
        If the data or a parameter is invalid, or every setting fails.

    Examples
    --------
    >>> cells = drkit.datasets.demo()
    >>> tuning = drkit.tune(cells, grid={"n_components": [2, 10]}, standardize=True)
    >>> tuning.best_params
    {'n_components': 10}
    """
    options = ExecutorOptions(n_jobs, time_limit, progress)
    kind = infer_target_kind(target, model, scoring)
    check_choice("detect_ids", detect_ids, (True, False))
    y, groups = resolve_obs_column(X, y), resolve_obs_column(X, groups, "groups")
    check_row_alignment(X, groups, "groups")
    notes: list[Note] = []
    X, ids = identifiers.separate_ids(X, notes) if detect_ids else (X, {})
    n_components = resolve_component_request(method, n_components)
    method = adapt_method(X, configure_method(method, params, y))
    # Nothing is predicted under a quality measure, so an ambiguous y is read as `reduce` reads it.
    takes_labels = method.get_active_traits().y == "labels"
    fallback: Any = ("labels" if takes_labels else "numeric") if _is_measure(scoring) else None
    methods = candidates.list_metric_variants(method, grid)
    data = read_dataset(
        *(X, y, kind, standardize, missing, random_state, fallback),
        methods=methods,
        sample_weight=resolve_obs_column(X, sample_weight, "sample_weight"),
        categorical=categorical,
        normalization=normalization,
    )
    data = adapt_to_methods(data, methods)
    data = identifiers.drop_counters(data, notes) if detect_ids else data
    data = replace(data, subjects=find_subjects(X)) if detect_ids else data
    notes += identifiers.inspect_inferred_labels(data, resolve_y(X, y), kind, method)
    scorer = _resolve_scorer(data, model, scoring)
    n_permutations = permutation.check_permutation_count(n_permutations, scorer)

    splitter, rows = Splitter.from_dataset(data, notes, groups, ids), np.arange(data.n_rows)
    if not can_split_any_rows(inner_cv):
        raise InputError(t"{_INNER_CV} must be a count or a splitter; got {inner_cv!r}.")
    if subsample is not None and check_integer(_SUBSAMPLE, subsample, 10) < data.n_rows:
        if not can_split_any_rows(cv):
            raise InputError(t"With {_SUBSAMPLE}, {Parameter('cv')} must be a count or a splitter.")
        rows = splitter.draw_subsample(subsample)
        notes.append(Note("subsampled", f"The search used {len(rows):,} of {data.n_rows:,} rows."))
    outer_folds = splitter.split(cv, rows, notes)

    def nest_folds(splitter: Splitter, outer: list[Fold]) -> list[list[Fold]]:
        return [outer, *(splitter.split(inner_cv, fold.train, [], _INNER_CV) for fold in outer)]

    def build_permuted_folds(permuted: Splitter) -> list[list[Fold]]:
        outer = permuted.split(cv, rows, []) if can_split_any_rows(cv) else outer_folds
        return nest_folds(permuted, outer)

    fold_lists = nest_folds(splitter, outer_folds)
    folds = list(itertools.chain(*fold_lists))
    if grid is None:
        search_dimension = n_components is None and isinstance(scorer, DownstreamScorer)
        grid = _build_default_grid(method, data, min(len(f.train) for f in folds), search_dimension)
    settings = _expand_grid(grid, method)
    variants = [candidates.build_candidate(method, n_components, setting) for setting in settings]
    jobs = [trials.Trial(variant, fold) for fold in folds for variant in variants]
    sign = 1 if isinstance(scorer, DownstreamScorer) or scorer.higher_is_better else -1
    with open_executor(data, options) as executor:
        jobs = trials.attach_shared_graphs(executor, jobs)
        score_trial = partial(trials.score_fold, scorer=scorer)
        outputs = executor.run_jobs(score_trial, jobs, "tune", lambda trial: id(trial.candidate))
        results: list[list[Any]] = [outputs[i :: len(settings)] for i in range(len(settings))]
        failures = list(map(trials.find_first_failure, results))
        if all(failures) and failures[0]:
            reason = failures[0].reason
            raise InputError(t"Every setting failed. With {variants[0].label}: {reason}")
        null_scores = []
        if isinstance(scorer, DownstreamScorer):
            usable = [v for v, failure in zip(variants, failures, strict=True) if not failure]
            for blocks in permutation.score_permutations(
                executor, scorer, usable, splitter, rows, build_permuted_folds, n_permutations
            ):
                null_scores.append(_score_selections(blocks, sign)[1].mean())

    scores = np.full((len(settings), len(folds)), np.nan)
    for index in (index for index, failure in enumerate(failures) if not failure):
        scores[index] = [result.score for result in results[index]]
    blocks = np.split(scores, np.cumsum(list(map(len, fold_lists[:-1]))), axis=1)
    outer_scores, best = blocks[0], _select_best_setting(blocks[0], sign)
    fold_bests, fold_scores = _score_selections(blocks, sign)
    tied = [
        index
        for index in np.argsort(-sign * outer_scores.mean(axis=1), kind="stable")
        if index != best
        and not failures[index]
        and significance.is_tied(sign * outer_scores[best], sign * outer_scores[index])
    ]
    if any(results[index][0].is_interpolated for index in (best, *fold_bests)):
        notes.append(build_interpolation_note(candidates.get_method_name(method)))
    chance = predictions = None
    if isinstance(scorer, DownstreamScorer):
        chance_scores = np.array([scorer.score_chance(fold).score for fold in outer_folds])
        chance = ChanceLevel.from_folds(
            chance_scores, scorer.scoring_name, splitter, outer_folds, data.weights
        )
        codes = [results[index][j].predictions for j, index in enumerate(fold_bests)]
        if codes[0] is not None:
            test_rows = np.concatenate([fold.test for fold in outer_folds])
            predictions = scorer.target, test_rows, np.concatenate(codes)
    p_value = significance.compute_permutation_p_value(fold_scores.mean(), np.array(null_scores))

    columns = {name: _build_column([setting[name] for setting in settings]) for name in grid}
    table = pd.DataFrame(columns).assign(
        cv_score=outer_scores.mean(axis=1),
        cv_std=outer_scores.std(axis=1),
        **trials.build_status_columns(failures),
    )
    emit_warnings(notes)
    return Tuning(
        table=table,
        parameters=tuple(grid),
        best_params=settings[best],
        ties=tuple(settings[index] for index in tied),
        method=variants[best].method,
        n_components=settings[best].get("n_components", n_components),
        fold_scores=fold_scores,
        fold_params=tuple(settings[index] for index in fold_bests),
        scoring=scorer.scoring_name if isinstance(scorer, DownstreamScorer) else scorer.name,
        higher_is_better=sign > 0,
        n_rows=len(rows),
        p_value=p_value if n_permutations else np.nan,
        n_permutations=n_permutations,
        notes=tuple(notes),
        _chance=chance,
        _predictions=predictions,
    )


def _score_selections(blocks: Sequence[Array], sign: int) -> tuple[list[int], Array]:
    """Return the setting that each block of inner scores selects, and its score in the first."""
    outer_scores, *inner_blocks = blocks
    selected = [_select_best_setting(block, sign) for block in inner_blocks]
    return selected, outer_scores[selected, np.arange(len(selected))]


def _select_best_setting(scores: Array, sign: int) -> int:
    """Return the row with the best mean. Ties go to the first, which has the lowest dimension."""
    return int(np.nan_to_num(sign * scores.mean(axis=1).round(10), nan=-np.inf).argmax())


def _build_column(values: list[Any]) -> pd.Series:
    """Keep mixed types: pandas would convert None to NaN, and an int among floats to a float."""
    return pd.Series(values, dtype=object if len(set(map(type, values))) > 1 else None)


def _is_measure(scoring: Any) -> bool:
    is_measure_name = isinstance(scoring, str) and scoring in get_registry().measures
    return is_measure_name or isinstance(scoring, Measure)


def _resolve_scorer(data: Dataset, model: Any, scoring: Any) -> DownstreamScorer | Measure:
    if not _is_measure(scoring):
        if data.target is not None:
            return DownstreamScorer(data.target, model, scoring, data.weights)
        if scoring is not None:
            parameter = Parameter("scoring", scoring)
            raise InputError(t"{parameter} is not a quality measure, so it needs {Parameter('y')}.")
    measure = resolve_measures(scoring or "trustworthiness")[0]
    if measure.needs_info or not measure.scalar:
        raise InputError(f"tune needs a scalar measure of the embedding alone; got {measure.name}.")
    if data.weights is not None:
        raise InputError(
            t"{Parameter('sample_weight')} needs a {Parameter('y')} that is predicted and scored, "
            t"because {measure.name} has no weighted form."
        )
    return measure


def _build_default_grid(
    method: Method, data: Dataset, n_rows: int, search_dimension: bool
) -> dict[str, Sequence[Any]]:
    traits, n_features = method.get_active_traits(), data.features.X.shape[1]
    # The indicators of a categorical column span one dimension fewer than it has levels.
    n_features += sum(max(len(levels) - 2, 0) for levels in data.features.levels.values())
    grid: dict[str, Sequence[Any]] = {}
    if candidates.is_transformer(method):
        search_dimension &= method.has_dimension_parameter and not method.has_explicit_dimension
    # A visualization has two axes, and a discriminant as many as its classes allow.
    if search_dimension and not (traits.view_only or traits.discriminant):
        max_dimension = min(n_features, n_rows // 2, traits.max_components or n_rows)
        grid["n_components"] = sorted({min(k, max_dimension) for k in _DEFAULT_DIMENSIONS})
    for name, values in candidates.get_search_space(method, n_rows, n_features).items():
        if not grid or math.prod(map(len, grid.values())) * len(values) <= _MAX_DEFAULT_SETTINGS:
            grid[name] = values
    return grid


def _expand_grid(grid: Any, method: Method) -> list[dict[str, Any]]:
    if not isinstance(grid, Mapping):
        raise InputError(t"{Parameter('grid')} must map parameter names to values; got {grid!r}.")
    if not grid:
        raise InputError(t"There is nothing to search for {method.name}. Pass {Parameter('grid')}.")
    axes = [candidates.read_grid_values(name, values) for name, values in grid.items()]
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*axes)]
