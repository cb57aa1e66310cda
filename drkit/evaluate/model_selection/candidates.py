"""The candidates of a run: several methods for compare, or settings of one method for a search."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, TypeIs

import numpy as np

from drkit.core.contract.method import Method
from drkit.core.inputs.validation import check_metric, check_n_components
from drkit.core.pipeline.n_components import ComponentRequest
from drkit.core.registry.discovery import get_registry, resolve_component_request, resolve_method
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.evaluate.model_selection.dataset import Dataset
from drkit.numerics import Metric, is_sparse

if TYPE_CHECKING:
    from drkit.core.registry.transformers.method import TransformerMethod

BASELINES = ("no_reduction", "chance")

# The usual baselines, a leader of each measure group in docs/leaderboard.md, and manifold methods.
_DEFAULT_METHODS = (
    *("pca", "famd", "mca", "lda", "srda", "nca", "pls", "mds", "metric_mds"),
    *("isomap", "laplacian_eigenmaps", "umap", "tsne"),
)
# Heuristic size limits of a default method, which trade coverage against the time of a run: rows
# for each cost class, and entries of sparse X that may be densified (160 MB in float64).
_MAX_ROWS_BY_COST = {"n^2": 10_000, "n^3": 2_000}
_MAX_DENSE_ENTRIES = 20_000_000


@dataclass(frozen=True)
class Candidate:
    label: str
    method: Method
    n_components: ComponentRequest = None
    allow_fewer: bool = False  #: whether a count is an upper bound, as a discriminant needs


def resolve_candidates(
    methods: Any, n_components: ComponentRequest, metric: Metric | None, data: Dataset
) -> list[Candidate]:
    """Build candidates from names, methods and transformers, or a mapping of labels to those."""
    if metric is not None:
        check_metric(metric)
    methods = _select_default_methods(data, metric) if methods is None else methods
    entries = _list_entries(methods)
    if not entries:
        raise InputError(t"{Parameter('methods')} is empty, so there is no method to compare.")
    has_second_view = data.target is not None and data.target.values.ndim > 1
    candidates = [read_entry(entry, n_components, metric, has_second_view) for entry in entries]
    labels = list(map(str, methods)) if isinstance(methods, Mapping) else build_labels(candidates)
    if repeated := [name for name, count in Counter([*labels, *BASELINES]).items() if count > 1]:
        raise InputError(f"Two rows would be named {format_list(repeated)}. Name them in a dict.")
    return [replace(item, label=label) for item, label in zip(candidates, labels, strict=True)]


def list_named_methods(methods: Any) -> list[Method]:
    """Return the methods in ``methods`` of `compare`, whose traits determine how X is read."""
    return [] if methods is None else [resolve_method(item, {}) for item in _list_entries(methods)]


def list_metric_variants(method: Method, grid: Any) -> list[Method]:
    """Return ``method`` with each metric in ``grid``, which determines how X is read."""
    if not (isinstance(grid, Mapping) and "metric" in grid):
        return [method]
    return [method.with_params(metric=m) for m in read_grid_values("metric", grid["metric"])]


def _list_entries(methods: Any) -> list[Any]:
    if is_single_entry(methods):
        return [methods]
    return list(methods.values() if isinstance(methods, Mapping) else methods)


def build_candidate(
    method: Method, n_components: ComponentRequest, setting: Mapping[str, Any]
) -> Candidate:
    """Apply one setting of a grid, which may override ``n_components``."""
    params = dict(setting)
    n_components = validate_component_request(params.pop("n_components", n_components))
    return Candidate(format_setting(setting), method.with_params(**params), n_components)


def get_search_space(method: Method, n_rows: int, n_features: int) -> dict[str, list[Any]]:
    """Return the method's suggested values for the parameters that the user has not set."""
    return {
        name: read_grid_values(name, values)
        for name, values in method.search_space(n_rows, n_features).items()
        if len(values) and name not in method.model_fields_set
    }


def read_grid_values(name: str, values: Any) -> list[Any]:
    """Return the distinct values to try for one parameter, as Python scalars and tuples."""
    if isinstance(values, str | Mapping) or not isinstance(values, Iterable):
        raise InputError(f"Expected a list of values to try for {name}; got {values!r}.")
    distinct: list[Any] = []
    for value in values:
        value = value.item() if isinstance(value, np.generic) else value
        value = tuple(value) if isinstance(value, list) else value  # It becomes a dict key.
        if value not in distinct:
            distinct.append(value)
    if not distinct:
        raise InputError(f"The list of values to try for {name} is empty.")
    return distinct


def format_setting(setting: Mapping[str, Any]) -> Message:
    """Format a setting as ``name=value, ...``."""
    items = []
    for name, value in setting.items():
        if name == "n_components" and value is not None:
            items.append(t"{Parameter(name, value)}")
        else:
            items.append(t"{name}={value:.4g}" if isinstance(value, float) else t"{name}={value!r}")
    return Message.from_items(items, ", ")


def get_method_name(method: Method) -> str:
    """Return the name under which the method's class is registered."""
    return get_registry().methods.get_name(type(method))


def is_transformer(method: Method) -> TypeIs[TransformerMethod]:
    """Return whether it wraps a scikit-learn transformer, without importing scikit-learn."""
    return hasattr(method, "build_transformer")


def is_single_entry(methods: Any) -> bool:
    """Return whether it is one method, and not a collection. A Method is itself iterable."""
    return isinstance(methods, str) or hasattr(methods, "fit") or not isinstance(methods, Iterable)


def apply_metric(method: Method, metric: Metric | None) -> Method:
    """Set the method's ``metric`` parameter, if it has one that is not set."""
    if metric and "metric" in type(method).model_fields.keys() - method.model_fields_set:
        return method.with_params(metric=metric)
    return method


def validate_component_request(requested: Any) -> ComponentRequest:
    """Validate ``n_components`` before any fit, and instantiate an estimator that it names."""
    if isinstance(requested, str):
        return get_registry().dimension_estimators[requested]()
    return check_n_components(requested)


def read_entry(
    entry: Any,
    n_components: ComponentRequest,
    metric: Metric | None = None,
    has_second_view: bool = False,
) -> Candidate:
    """Build the candidate of a name, a method or a transformer, labeled with the method's name."""
    method = resolve_method(entry, {}, has_second_view)
    has_own_count = not is_transformer(method) and getattr(entry, "n_components", None) is not None
    if has_own_count or (is_transformer(method) and method.has_explicit_dimension):
        n_components = None
    n_components = resolve_component_request(entry, n_components)
    method = apply_metric(method, metric)
    n_components = validate_component_request(n_components)
    return Candidate(get_method_name(method), method, n_components, allow_fewer=True)


def build_labels(candidates: Sequence[Candidate]) -> list[str]:
    """Label each candidate with its method's name and, if that repeats, the differing settings."""
    labels = []
    for candidate in candidates:
        siblings = [_get_setting(other) for other in candidates if other.label == candidate.label]
        differences = ", ".join(
            f"{name}={getattr(value, '__name__', value)}"
            for name, value in _get_setting(candidate).items()
            if any(repr(sibling.get(name)) != repr(value) for sibling in siblings)
        )
        labels.append(f"{candidate.label}({differences})" if differences else candidate.label)
    return labels


def _get_setting(candidate: Candidate) -> dict[str, Any]:
    n_components = getattr(candidate.n_components, "name", candidate.n_components)
    method = candidate.method
    if n_components is None and is_transformer(method):
        n_components = getattr(method.prototype, "n_components", None)
    return {"n_components": n_components, **dict(method)}


def _select_default_methods(data: Dataset, metric: Metric | None) -> list[str]:
    catalog, X = get_registry().methods, data.features.X
    target_kind = data.target.kind if data.target else None
    can_densify = not is_sparse(X) or X.shape[0] * X.shape[1] <= _MAX_DENSE_ENTRIES
    categorical_count = len(data.features.levels)
    column_kinds = (
        "all" if categorical_count == X.shape[1] else "mixed" if categorical_count else "none"
    )
    lacks_encoding = categorical_count > 0 and data.options.categorical != "one_hot"

    def is_applicable(method: type[Method]) -> bool:
        traits = method.traits
        if metric == "precomputed":
            accepts_input = traits.precomputed and "metric" in method.model_fields
        elif traits.categorical != "none":
            accepts_input = traits.categorical == column_kinds
        elif lacks_encoding and not (metric == "gower" and "metric" in method.model_fields):
            accepts_input = False
        else:
            accepts_input = traits.sparse or can_densify
        accepts_input &= traits.weights or data.weights is None
        is_feasible = data.n_rows <= _MAX_ROWS_BY_COST.get(traits.cost, data.n_rows)
        return accepts_input and is_feasible and (not traits.needs_y or traits.y == target_kind)

    names = [name for name in _DEFAULT_METHODS if name in catalog and is_applicable(catalog[name])]
    # Classical MDS of Euclidean distances equals PCA.
    return [name for name in names if name != "mds" or metric not in (None, "euclidean")]
