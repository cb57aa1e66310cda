"""The user documentation of a plugin class: its purpose, parameters and traits."""

import inspect
from dataclasses import asdict
from typing import Any

from drkit.core.contract.component import Component, Traits

type _Schema = dict[str, Any]

_BOUNDS = {"exclusiveMinimum": ">", "minimum": ">=", "exclusiveMaximum": "<", "maximum": "<="}
_TYPES = {"boolean": "True or False", "null": "None", "string": "text", "array": "list"}
_Y_PHRASES = {"labels": "class labels", "numeric": "targets or labels", "view": "a second table"}
_CATEGORICAL_PHRASES = {
    "mixed": "takes numeric and categorical columns",
    "all": "takes every column as categorical",
}
_TRAIT_PHRASES = {
    "unlabelled": "learns from unlabeled rows too",
    "linear": "linear",
    "variances": "n_components may be a variance ratio",
    "sparse": "keeps sparse data sparse",
    "precomputed": "takes precomputed input",
    "missing": "models missing values",
    "non_negative": "needs non-negative data",
    "counts": "takes raw counts",
    "weights": "takes sample_weight=",
    "graph": "takes graph=",
    "streams": "fits exactly from blocks",
    "view_only": "for visualization only",
}


def describe_component(component: type[Component]) -> dict[str, Any]:
    """Describe a plugin class in values that can be written as JSON."""
    schema = component.model_json_schema()
    parameters = [
        {
            "name": name,
            "values": _format_values(
                schema["properties"].get(name, {}),
                schema.get("$defs", {}),
                hide_precomputed=name in ("metric", "kernel") and not component.traits.precomputed,
            ),
            "default": "required" if field.is_required() else repr(field.default),
            "description": field.description or "",
        }
        for name, field in component.model_fields.items()
    ]
    return {
        "name": component.name,
        "aliases": list(component.aliases),
        "description": inspect.cleandoc(component.__doc__ or ""),
        "remarks": _describe_traits(component.traits),
        "traits": asdict(component.traits),
        "parameters": parameters,
    }


def _describe_traits(traits: Traits) -> list[str]:
    phrases = [phrase for trait, phrase in _TRAIT_PHRASES.items() if getattr(traits, trait)]
    if traits.y != "none":
        phrases.insert(0, f"{'needs' if traits.needs_y else 'can use'} {_Y_PHRASES[traits.y]} as y")
    if traits.categorical != "none":
        phrases.append(_CATEGORICAL_PHRASES[traits.categorical])
    if traits.max_components:
        phrases.append(f"at most {traits.max_components} components")
    return [*phrases, f"time grows as {traits.cost}"]


def _format_values(schema: _Schema, definitions: _Schema, hide_precomputed: bool) -> str:
    """Format the values that the JSON schema of one parameter allows."""
    if "$ref" in schema:  # A type alias.
        definition = definitions[schema["$ref"].rpartition("/")[2]]
        return _format_values(definition, definitions, hide_precomputed)
    if "anyOf" in schema:
        members = (_format_values(s, definitions, hide_precomputed) for s in schema["anyOf"])
        return " or ".join(filter(None, members))
    if "enum" in schema or "const" in schema:
        values = schema.get("enum") or [schema["const"]]
        return ", ".join(repr(v) for v in values if not (hide_precomputed and v == "precomputed"))
    kind = schema.get("type", "any")
    bounds = (f"{sign} {schema[key]:g}" for key, sign in _BOUNDS.items() if key in schema)
    return f"{_TYPES.get(kind, kind)} {' and '.join(bounds)}".strip()
