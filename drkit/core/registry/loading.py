"""Loading and validation of one entry point."""

import inspect
import os
import re
import sys
from dataclasses import dataclass
from importlib.metadata import EntryPoint
from typing import Any

import pluggy

from drkit.core.contract.component import Component, Traits
from drkit.core.contract.dimension_estimator import DimensionEstimator
from drkit.core.contract.hooks import API_VERSION, Hooks
from drkit.core.contract.maps import Map
from drkit.core.contract.measure import Measure
from drkit.core.contract.method import Method
from drkit.core.registry.catalog import normalize_name
from drkit.errors import format_list

#: Keywords of ``reduce`` and of the estimators, which no method may use as a parameter.
RESERVED_PARAMETERS = frozenset(
    {"X", "y", "method", "n_components", "standardize", "missing", "random_state", "n_jobs"}
    | {"progress", "graph", "rule", "sample_rows"}
    | {"categorical", "normalization", "sample_weight"}
)

BASE_CLASSES: dict[str, type[Component]] = {
    "drkit_methods": Method,
    "drkit_dimension_estimators": DimensionEstimator,
    "drkit_measures": Measure,
}


@dataclass(frozen=True)
class Plugin:
    """One entry point, and the result of loading it."""

    point: EntryPoint
    distribution: str
    components: tuple[tuple[str, type[Component]], ...] = ()  #: each class with its hook's name
    error: str | None = None
    is_disabled: bool = False

    def has_name(self, name: str) -> bool:
        """Whether ``name`` is that of the entry point or of its distribution."""
        return normalize_name(name) in map(normalize_name, (self.point.name, self.distribution))


def load_plugin(point: EntryPoint, distribution: str) -> Plugin:
    """Load an entry point, unless DRKIT_DISABLE_PLUGINS names it. An error is returned as data."""
    disabled = Plugin(point, distribution, is_disabled=True)
    if any(map(disabled.has_name, os.environ.get("DRKIT_DISABLE_PLUGINS", "").split(","))):
        return disabled
    try:
        return Plugin(point, distribution, _collect_components(point.load()))
    except (Exception, SystemExit) as error:
        return Plugin(point, distribution, error=f"{type(error).__name__}: {error}".rstrip("."))


def _collect_components(target: Any) -> tuple[tuple[str, type[Component]], ...]:
    """Return the validated classes of an entry point's class, or of its module's hooks."""
    is_class = isinstance(target, type)
    module = sys.modules.get(target.__module__) if is_class else target
    if (required := getattr(module, "DRKIT_API_VERSION", API_VERSION)) > API_VERSION:
        raise ImportError(
            f"it needs plugin API version {required}, not {API_VERSION}; upgrade drkit"
        )
    if is_class and issubclass(target, Component):
        components = [(h, target) for h, base in BASE_CLASSES.items() if issubclass(target, base)]
    else:
        manager = pluggy.PluginManager("drkit")
        manager.add_hookspecs(Hooks)
        manager.register(target)
        manager.check_pending()  # Reports a misspelled hook.
        results = {hook: getattr(manager.hook, hook)() for hook in BASE_CLASSES}
        if not any(results.values()):
            raise TypeError("it implements no hook; is @drkit.hookimpl missing?")
        components = [(h, c) for h, lists in results.items() for items in lists for c in items]
    for hook, component in components:
        check_class(component, BASE_CLASSES[hook])
    return tuple(components)


def check_class(component: Any, base: type[Component]) -> None:
    """Raise a TypeError unless ``component`` is a valid concrete subclass of ``base``."""
    if not (isinstance(component, type) and issubclass(component, base)):
        raise TypeError(f"{component!r} is not a subclass of drkit.{base.__name__}")
    class_name = component.__name__
    if inspect.isabstract(component):
        undefined = sorted(component.__abstractmethods__)
        raise TypeError(f"{class_name} does not define {format_list(undefined)}")
    name = getattr(component, "name", None)
    if not (isinstance(name, str) and re.fullmatch(r"\w[\w -]*", name)):
        raise TypeError(f"{class_name} needs a name of letters, digits and underscores")
    aliases = component.aliases
    if not (isinstance(aliases, tuple | list) and all(isinstance(a, str) for a in aliases)):
        raise TypeError(f"the aliases of {class_name} must be a tuple of strings")
    if not isinstance(component.traits, Traits):
        raise TypeError(f"the traits of {class_name} must be a drkit.Traits")
    if reserved := sorted(RESERVED_PARAMETERS & component.model_fields.keys()):
        raise TypeError(f"{class_name} has parameters that drkit reserves: {format_list(reserved)}")
    for map_type in getattr(component, "map_types", ()):
        if not (issubclass(map_type, Map) and isinstance(getattr(map_type, "key", None), str)):
            raise TypeError(f"each map type of {class_name} must be a drkit.Map with a key")
