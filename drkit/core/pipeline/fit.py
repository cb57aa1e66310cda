"""The fit pipeline: run a method, validate its result, and add the default mappings."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from drkit.core.contract.maps import LinearMap, Map, NeighborMap
from drkit.core.contract.method import Fit, Method
from drkit.core.contract.task import Task
from drkit.core.inputs.preprocessing_options import uses_gower
from drkit.core.inputs.row_selection import average_duplicate_scores
from drkit.core.inputs.subjects import find_subjects
from drkit.core.inputs.table import Table
from drkit.core.model.info import Info
from drkit.core.model.outliers import summarize_training_rows
from drkit.core.model.prediction import LabeledScores
from drkit.core.pipeline.held_out import defer_held_out_scores
from drkit.core.pipeline.n_components import ComponentRequest, resolve_n_components
from drkit.core.pipeline.prepare import FitOptions, Precomputed, PreparedTask, prepare_task
from drkit.core.registry.discovery import get_registry
from drkit.errors import DrkitError
from drkit.numerics import Array
from drkit.utils.immutable import make_read_only


def run_pipeline(
    X: Any,
    y: Any,
    method: Method,
    n_components: ComponentRequest,
    options: FitOptions,
    precomputed: Precomputed | None = None,
    allow_fewer: bool = False,
) -> tuple[Array, Info]:
    """Prepare the input, resolve ``n_components``, fit, and return the scores of every row.

    Every fit goes through here: in memory, from a stream, and in a fold of a comparison.
    """
    started = time.perf_counter()
    prepared = prepare_task(X, y, method, options, precomputed)
    task = resolve_n_components(prepared, method, n_components, allow_fewer)
    selection = prepared.selection
    fit, mapping = _run_method(method, task)
    # A copy, because the model may store fit.scores.
    scores = np.array(selection.expand_rows(fit.scores), order="C")
    if len(excluded := selection.excluded_indices):
        scores[excluded] = mapping.transform(make_read_only(prepared.X[excluded]))
    diagnostics = {
        name: selection.expand_diagnostic(value) for name, value in fit.diagnostics.items()
    }
    diagnostics |= {name: selection.expand_rows(v) for name, v in fit.row_diagnostics.items()}
    subjects = find_subjects(X) if prepared.labels else None
    return scores, Info(
        method=get_registry().methods.get_name(type(method)),
        params=dict(method) | task.log.params,
        n_components=scores.shape[1],
        n_samples=len(scores),
        feature_names=prepared.feature_names,
        diagnostics=diagnostics,
        notes=tuple(dict.fromkeys(task.log.notes)),
        supervised=task.y is not None,
        view_only=method.get_active_traits().view_only,
        preprocessing=prepared.preprocessing,
        map=mapping,
        inverse=fit.inverse,
        outlier_statistics=summarize_training_rows(task, fit.scores, fit.inverse),
        labelled=_collect_labeled_scores(scores, prepared, method, task, fit, subjects),
        schema=X.schema if isinstance(X, Table) else None,
        seconds=time.perf_counter() - started,
    )


def _run_method(method: Method, task: Task) -> tuple[Fit, Map]:
    """Return the fit, with validated scores and an inverse where one can exist, and its mapping."""
    try:
        fit = method.fit(task)
    except (np.linalg.LinAlgError, MemoryError) as error:
        cause = str(error).rstrip(".") or "it ran out of memory"
        raise DrkitError(f"{method.name} failed on this data: {cause}.") from error
    scores = _check_scores(fit, task)
    if not fit.diagnostics.get("converged", True):
        message = f"{method.name} stopped before it converged; the scores may not be optimal."
        task.note("not_converged", message, serious=True)
    mapping, inverse = fit.map, fit.inverse
    rows = None
    if not method.pairwise and not isinstance(mapping, LinearMap) and not (mapping and inverse):
        # Only a linear method's X can be the user's array, which a model must not store.
        rows = task.X.copy() if method.get_active_traits().linear else task.X
    if mapping is None:
        if not method.get_active_traits().distinct_rows:
            scores = average_duplicate_scores(task.X, scores)
        mapping = NeighborMap(rows, scores.copy(), task.metric)
    if inverse is None and rows is not None:
        inverse = NeighborMap(scores.copy(), rows)
        if task.levels or uses_gower(method):  # Level codes cannot be averaged.
            inverse = replace(inverse, n_neighbors=1)
    elif inverse is None and not method.pairwise:
        inverse = LinearMap.from_least_squares(scores, task.X)
    return replace(fit, scores=scores, inverse=inverse), mapping


def _check_scores(fit: Fit, task: Task) -> Array:
    name = task.method.name
    if not isinstance(fit, Fit):
        raise DrkitError(f"{name}.fit must return a drkit.Fit, not a {type(fit).__name__}.")
    scores = np.ascontiguousarray(fit.scores, task.X.dtype)
    min_components = task.n_components if task.explicit_components else 1
    has_rows = scores.ndim == 2 and len(scores) == task.n_rows
    if not (has_rows and min_components <= scores.shape[1] <= task.n_components):
        expected = (task.n_rows, task.n_components)
        raise DrkitError(f"{name} returned scores of shape {scores.shape}; expected {expected}.")
    if not np.isfinite(scores).all():
        raise DrkitError(f"{name} returned scores that are not finite.")
    return scores


def _collect_labeled_scores(
    scores: Array,
    prepared: PreparedTask,
    method: Method,
    task: Task,
    fit: Fit,
    subjects: Array | None,
) -> LabeledScores | None:
    labels = prepared.labels
    if labels is None or not len(labels.classes):
        return None
    is_labeled = labels.codes >= 0
    scores, codes = scores[is_labeled], labels.codes[is_labeled]
    refit = partial(_run_method, method)
    held_out = defer_held_out_scores(task, fit, refit, prepared.selection, labels.codes, subjects)
    priors = fit.diagnostics.get("priors")
    if priors is None and prepared.weights is not None:
        class_weights = np.bincount(codes, prepared.weights[is_labeled])
        if task.streamed_moments and task.n_classes:
            class_weights = task.streamed_moments.class_counts
        priors = class_weights / class_weights.sum()
    return LabeledScores(scores, codes, labels.classes, held_out, priors)
