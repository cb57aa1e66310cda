"""Resolve n_components: a count, a variance ratio, a dimension estimator, or the default."""

import sys
from dataclasses import dataclass, replace
from typing import Any

from drkit.core.contract.dimension_estimator import Dimension, DimensionEstimator
from drkit.core.contract.method import Method
from drkit.core.contract.task import Task
from drkit.core.inputs.preprocessing_options import uses_gower
from drkit.core.inputs.validation import check_n_components
from drkit.core.pipeline.prepare import FitOptions, PreparedTask, prepare_task
from drkit.core.registry.discovery import get_registry
from drkit.errors import InputError, Parameter

type ComponentRequest = int | float | str | DimensionEstimator | None

# The names that scikit-learn's PCA gives another meaning, which they keep for every method whose
# components are linear and ranked by variance.
_PRINCIPAL_COMPONENT_ESTIMATORS = {"mle": "minka"}


@dataclass(frozen=True)
class AtMost:
    """A request for ``count`` components, or for as many as the data allows if that is fewer."""

    count: int = sys.maxsize


def resolve_n_components(
    prepared: PreparedTask,
    method: Method,
    requested: ComponentRequest | AtMost,
    allow_fewer: bool = False,
) -> Task:
    """Return the task with its component count, within what the method's traits allow.

    With ``allow_fewer``, a count that is too large is lowered as a default would be.
    """
    task, traits = prepared.task, method.get_active_traits()
    row_count = max(task.n_rows, int(task.streamed_moments.count) if task.streamed_moments else 0)
    if isinstance(requested, AtMost):
        requested, allow_fewer = requested.count, True
    requested = check_n_components(requested)
    if requested is None:
        by_classes = traits.discriminant and task.n_classes > 1
        count = task.n_classes - 1 if by_classes else min(2, task.n_features)
        task = replace(task, requested_components=count, default_components=True)
    elif isinstance(requested, str | DimensionEstimator):
        task = replace(task, requested_components=_estimate_count(prepared, method, requested))
    elif isinstance(requested, int):
        task = replace(task, requested_components=requested, explicit_components=not allow_fewer)
    elif traits.variances:
        # The feature space of a nonlinear method can have more dimensions than X.
        upper_bound = task.n_features if traits.linear else row_count
        task = replace(task, requested_components=upper_bound, variance_ratio=requested)
    else:
        raise task.refusal(t"has no variances, so {Parameter('n_components')} must be an integer")
    if traits.linear and not traits.overcomplete:
        task.limit_components(task.n_features, "the number of columns")
    if traits.max_components:
        task.limit_components(traits.max_components, "the method")
    # Centering removes one dimension; an uncentered linear method can use every row.
    is_uncentered = traits.linear and not traits.shift_invariant
    max_rank = row_count if is_uncentered else row_count - 1
    if not traits.overcomplete:
        task.limit_components(max_rank, "the number of distinct rows")
    return task


def _estimate_count(
    prepared: PreparedTask, method: Method, estimator: str | DimensionEstimator
) -> int:
    if isinstance(estimator, str):
        traits = method.get_active_traits()
        if traits.linear and traits.variances:
            estimator = _PRINCIPAL_COMPONENT_ESTIMATORS.get(estimator.lower(), estimator)
        estimator = get_registry().dimension_estimators[estimator]()
    if method.pairwise:
        raise InputError("Dimension estimators need rows of features, not precomputed input.")
    task = prepared.task
    if task.levels or uses_gower(method) or task.weights is not None:
        raise task.refusal(
            t"needs {Parameter('n_components')} as a number: dimension estimators take no level "
            t"codes, Gower distances or sample weights"
        )
    options = FitOptions(random_state=task.draw_seed(), progress=task.show_progress)
    estimate = run_dimension_estimator(estimator, prepared.X, prepared.y, options, method)
    task.log.notes += [note for note in estimate.notes if note.code.startswith("dimension")]
    count = max(1, estimate.dimension)
    task.note("estimated_dimension", f"{estimator.name} suggests {count} components.")
    return count


def run_dimension_estimator(
    estimator: DimensionEstimator, X: Any, y: Any, options: FitOptions, method: Method | None = None
) -> Dimension:
    """Run an estimator on the rows, prepared as its own traits ask."""
    task = prepare_task(X, y, estimator, options).task
    return replace(estimator.estimate(task, method), notes=tuple(task.log.notes))
