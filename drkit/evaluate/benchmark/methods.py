"""The methods of a benchmark: expand their grids, and decide where each one applies."""

import itertools
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from drkit.core.pipeline.n_components import ComponentRequest
from drkit.core.registry.discovery import get_registry
from drkit.errors import InputError, Parameter, format_list
from drkit.evaluate.model_selection import candidates
from drkit.evaluate.model_selection.candidates import Candidate
from drkit.evaluate.model_selection.dataset import Dataset


def resolve_methods(methods: Any, n_components: ComponentRequest) -> list[Candidate]:
    """Build one labeled candidate for each method, and for each combination of a grid."""
    if isinstance(methods, str) and methods == "all":
        methods = list(get_registry().methods)
    elif candidates.is_single_entry(methods) or _is_grid_pair(methods):
        methods = [methods]
    if isinstance(methods, Mapping):
        resolved = [
            replace(item, label=f"{label}({setting})" if setting else str(label))
            for label, entry in methods.items()
            for setting, item in _expand_entry(
                (label, entry) if isinstance(entry, Mapping) else entry, n_components
            )
        ]
    else:
        resolved = [item for entry in methods for _, item in _expand_entry(entry, n_components)]
        labels = candidates.build_labels(resolved)
        resolved = [replace(item, label=name) for item, name in zip(resolved, labels, strict=True)]
    if not resolved:
        raise InputError(t"{Parameter('methods')} is empty, so there is no method to benchmark.")
    if repeated := [name for name, n in Counter(item.label for item in resolved).items() if n > 1]:
        raise InputError(
            f"Two methods would be named {format_list(repeated)}. Name them in a dict."
        )
    return resolved


def get_requested_dimension(candidate: Candidate) -> int | None:
    """Return the largest output dimension, or None if the method or the data determines it."""
    count: Any = candidate.n_components
    if count is None and candidates.is_transformer(candidate.method):
        from drkit.core.registry.transformers.introspection import find_dimension_parameter

        parameter = find_dimension_parameter(candidate.method.build_transformer())
        count = parameter and getattr(*parameter)
    return count if isinstance(count, int) else None


def explain_inapplicability(candidate: Candidate, data: Dataset) -> str:
    """Return why the method's traits exclude this data set, or an empty string."""
    method, target = candidate.method, data.target
    traits, dimension = method.get_active_traits(), get_requested_dimension(candidate)
    if data.pairwise != method.pairwise or (data.pairwise and not traits.precomputed):
        return f"The data set holds {data.pairwise or 'features'}, which the method does not take."
    if traits.needs_y and traits.y == "labels" and not (target and target.kind == "labels"):
        return "The method needs class labels."
    if traits.needs_y and traits.y == "view" and not (target and target.kind == "numeric"):
        return "The method needs a second numeric table of the same rows."
    if traits.needs_y and target is None:
        return "The method needs a target."
    if traits.categorical == "all" and len(data.features.levels) < data.features.X.shape[1]:
        return "The method needs categorical columns."
    is_encoded = data.options.resolve_categorical_columns(method) or data.omits_categories(method)
    if data.features.levels and not is_encoded:
        return "The method needs numeric columns, or categorical='one_hot'."
    if traits.counts and (data.options.standardize or data.options.normalization):
        return "The method needs raw counts, without standardize or normalization."
    if traits.non_negative and (data.features.X < 0).sum():
        return "The method needs non-negative data."
    if dimension and traits.max_components and dimension > traits.max_components:
        return f"The method gives at most {traits.max_components} components."
    return ""


def _is_grid_pair(entry: Any) -> bool:
    return isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[1], Mapping)


def _expand_entry(entry: Any, n_components: ComponentRequest) -> list[tuple[str, Candidate]]:
    """Return a candidate for each combination, with the text of the parameters that vary."""
    entry, grid = entry if _is_grid_pair(entry) else (entry, {})
    values = {
        name: candidates.read_grid_values(name, value) if _is_value_list(value) else [value]
        for name, value in grid.items()
    }
    base = candidates.read_entry(entry, n_components)
    expanded = []
    for combination in itertools.product(*values.values()):
        setting = dict(zip(values, combination, strict=True))
        item = candidates.build_candidate(base.method, base.n_components, setting)
        varied = {name: value for name, value in setting.items() if len(values[name]) > 1}
        candidate = replace(base, method=item.method, n_components=item.n_components)
        expanded.append((str(candidates.format_setting(varied)), candidate))
    return expanded


def _is_value_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not candidates.is_single_entry(value)
