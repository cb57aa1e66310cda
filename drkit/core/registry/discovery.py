"""Discovery of plugins through entry points. A broken plugin does not affect the others."""

from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from drkit.core.contract.dimension_estimator import DimensionEstimator
from drkit.core.contract.maps import CORE_MAPS, Map
from drkit.core.contract.measure import Measure
from drkit.core.contract.method import Method
from drkit.core.contract.notes import Note, emit_warnings
from drkit.core.registry.catalog import FIRST_PARTY, Catalog, Entry
from drkit.core.registry.loading import BASE_CLASSES, check_class, load_plugin
from drkit.errors import InputError, Parameter


class Registry:
    """The methods, estimators, measures and mapping types of a set of entry points."""

    def __init__(self, points: Iterable[EntryPoint]) -> None:
        self.problems: list[str] = []
        entries: dict[str, dict[str, Entry[Any]]] = {hook: {} for hook in BASE_CLASSES}
        self.maps: dict[tuple[str, str], type[Map]] = {(FIRST_PARTY, m.key): m for m in CORE_MAPS}
        # Reading a distribution's name parses its whole metadata, so do it once for each.
        get_name = cache(lambda distribution: getattr(distribution, "name", "unknown"))
        points = sorted(points, key=lambda p: (get_name(p.dist) != FIRST_PARTY, get_name(p.dist)))
        self.plugins = [load_plugin(point, get_name(point.dist)) for point in points]
        for plugin in self.plugins:
            name, distribution = plugin.point.name, plugin.distribution
            if plugin.error:
                self.problems.append(
                    f"Skipped the plugin {name!r} of {distribution}: {plugin.error}."
                )
            for hook, component in plugin.components:
                entry = Entry(component, distribution, name)
                if entries[hook].setdefault(entry.qualified_name, entry).component is not component:
                    self.problems.append(f"Skipped a second class named {entry.qualified_name}.")
                for map_type in getattr(component, "map_types", ()):
                    self.maps.setdefault((distribution, map_type.key), map_type)
        methods, estimators, measures = (list(by_name.values()) for by_name in entries.values())
        self.methods = Catalog[Method]("method", methods, self.problems)
        self.dimension_estimators = Catalog[DimensionEstimator](
            "dimension estimator", estimators, self.problems
        )
        self.measures = Catalog[Measure]("measure", measures, self.problems)


@cache
def get_registry() -> Registry:
    """Return the registry of the installed plugins."""
    return Registry(entry_points(group="drkit"))


def methods() -> Catalog[Method]:
    """List the installed methods. A plugin that cannot be loaded causes a `DrkitWarning`.

    Returns
    -------
    mapping of str to type
        The `Method` subclass of each name. Look-ups accept aliases and ``distribution:name``, and
        ignore case, spaces, hyphens and underscores. It prints as a table of traits.
    """
    registry = get_registry()
    emit_warnings(Note("broken_plugin", problem, True) for problem in registry.problems)
    return registry.methods


def resolve_method(method: Any, params: Mapping[str, Any], second_view: bool = False) -> Method:
    """Return the method configured with ``params``.

    With ``second_view``, an ambiguous name selects the method that takes a second table.
    """
    if isinstance(method, str):
        catalog = get_registry().methods
        classes = (entry.component for entry in catalog.find_entries(method))
        matches = [c for c in classes if c.traits.y == "view"]
        return (matches[0] if second_view and len(matches) == 1 else catalog[method])(**params)
    if _is_own_estimator(method):
        return _unwrap_own_estimator(method).with_params(**params)
    if hasattr(method, "get_params") and hasattr(method, "fit"):
        # Imported here, because it loads scikit-learn.
        from drkit.core.registry.transformers.method import TransformerMethod

        return TransformerMethod.from_transformer(method, params)
    try:
        check_class(method if isinstance(method, type) else type(method), Method)
    except TypeError as error:
        kinds = "a name, a drkit.Method or a scikit-learn transformer"
        raise InputError(f"method must be {kinds}, but {error}.") from None
    configured: Method = (method if isinstance(method, type) else method.with_params)(**params)
    return configured


def resolve_component_request(method: Any, n_components: Any) -> Any:
    """Return ``n_components``, or if it is None, that of one of drkit's own estimators."""
    if n_components is None and _is_own_estimator(method):
        return method._get_component_request()
    return n_components


def _is_own_estimator(method: Any) -> bool:
    """Whether it is an adapter of core.estimators (which imports this module) for one method.

    An estimator that converts its fit to another library's conventions is more than its method.
    """
    is_adapter = hasattr(method, "_resolve_method") and not isinstance(method, type)
    return is_adapter and not hasattr(method, "_convert_fit")


def _unwrap_own_estimator(estimator: Any) -> Method:
    params = estimator.get_params()
    defaults: dict[str, Any] = {"standardize": False, "missing": "error", "categorical": "error"}
    defaults |= dict.fromkeys(("normalization", "graph", "sample_rows"))
    for name, default in defaults.items():
        value = params.get(name, default)
        if value is not None and (default is None or value != default):
            raise InputError(
                t"Pass {Parameter(name)} to the function, not to a {type(estimator).__name__} "
                t"that serves as its method."
            )
    method: Method = estimator._resolve_method()
    return method
