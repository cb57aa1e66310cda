"""The three hooks of a plugin."""

from collections.abc import Iterable

import pluggy

from drkit.core.contract.dimension_estimator import DimensionEstimator
from drkit.core.contract.measure import Measure
from drkit.core.contract.method import Method

#: Raised when the plugin interface gains something that a plugin could depend on.
API_VERSION = 1

hookimpl = pluggy.HookimplMarker("drkit")
hookspec = pluggy.HookspecMarker("drkit")


class Hooks:
    """The hook specifications. A plugin implements at least one, marked with `hookimpl`."""

    @hookspec
    def drkit_methods(self) -> Iterable[type[Method]]:
        """Return the classes of the plugin's reduction methods."""
        raise NotImplementedError

    @hookspec
    def drkit_dimension_estimators(self) -> Iterable[type[DimensionEstimator]]:
        """Return the classes of the plugin's dimension estimators."""
        raise NotImplementedError

    @hookspec
    def drkit_measures(self) -> Iterable[type[Measure]]:
        """Return the classes of the plugin's quality measures."""
        raise NotImplementedError
