"""The classes of the package by name: the compatible ones, and one for each registered method."""

import re
from functools import cache

from drkit.core.registry.catalog import FIRST_PARTY
from drkit.core.registry.discovery import get_registry
from drkit.estimators import (
    cross_decomposition,
    decomposition,
    discriminant,
    manifold,
    neighbor_embedding,
    pca,
    projection,
    random_projection,
    spectral_embedding,
)
from drkit.estimators.base import DerivedClassifier, DerivedEstimator

COMPATIBLE_CLASSES: dict[str, type[DerivedEstimator]] = {
    name: getattr(module, name)
    for module in (
        pca,
        decomposition,
        cross_decomposition,
        projection,
        random_projection,
        discriminant,
        manifold,
        spectral_embedding,
        neighbor_embedding,
    )
    for name in module.__all__
}


@cache
def get_method_names() -> dict[str, str]:
    """Return the registered name of each method, by the name of its estimator class."""
    names: dict[str, str] = {}
    for method_name, entry in get_registry().methods.entries.items():
        name = entry.component.__name__
        if entry.distribution != FIRST_PARTY and (name in names or name in COMPATIBLE_CLASSES):
            name = "".join(map(str.capitalize, re.split(r"[\W_]+", entry.qualified_name)))
        names[name] = method_name
    return names


def list_class_names() -> list[str]:
    """List the names of all estimator classes."""
    return sorted({*COMPATIBLE_CLASSES, *get_method_names()})


def get_class(name: str) -> type[DerivedEstimator]:
    """Return the estimator class called ``name``."""
    if name in COMPATIBLE_CLASSES:
        return COMPATIBLE_CLASSES[name]
    if name not in get_method_names():
        raise AttributeError(f"module 'drkit.estimators' has no attribute {name!r}", name=name)
    return _derive_class(name)


@cache
def _derive_class(name: str) -> type[DerivedEstimator]:
    method_name = get_method_names()[name]
    traits = get_registry().methods[method_name].traits
    base = DerivedClassifier if traits.discriminant and traits.needs_y else DerivedEstimator
    return type(name, (base,), {"__module__": "drkit.estimators", "method_names": (method_name,)})
