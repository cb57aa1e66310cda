"""The base classes of methods, and the result of a fit."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
import pydantic

from drkit import numerics
from drkit.core.contract.component import Component, Traits
from drkit.core.contract.maps import Map
from drkit.core.contract.task import Task
from drkit.numerics import Array, KnnGraph, Metric

# The default neighbor count of the Matlab Toolbox for Dimensionality Reduction.
_DEFAULT_NEIGHBORS = 12
# The largest count that "auto" selects to connect the graph. A heuristic: far more neighbors would
# blur the structure within the connected components only to join them.
_MAX_AUTO_NEIGHBORS = 100


@dataclass(frozen=True, eq=False)
class Fit:
    """The result of `Method.fit`, for the rows of ``task.X``.

    Attributes
    ----------
    scores : ndarray of shape (n_rows, n_components)
        The embedding. It may have fewer columns unless ``task.explicit_components``.
    diagnostics : mapping of str to object, optional
        The entries of ``info.diagnostics``. ``converged=False`` causes a warning.
        ``priors``, of shape (n_classes,), replaces the class frequencies in predictions.
    map : Map, optional
        The mapping from rows to scores. By default, a `NeighborMap`.
    inverse : Map, optional
        The mapping from scores to rows. By default, least squares after a `LinearMap`, and a
        `NeighborMap` after any other.
    row_diagnostics : mapping of str to ndarray of shape (n_rows, ...), optional
        Per-row diagnostics. The core expands them to all input rows, with NaN for a row that
        was excluded from the fit.
    held_out_scores : callable, optional
        For a supervised method with a shortcut to cross-validation. It takes no arguments, and
        returns each row's scores from a fit without that row, in the shape and on the axes of
        ``scores``, with NaN for a row that was never held out. The core calls it to select and
        calibrate the prediction rule. By default, the core refits the method on inner folds.
    """

    scores: Array
    diagnostics: Mapping[str, Any] = field(default_factory=dict)
    map: Map | None = None
    inverse: Map | None = None
    row_diagnostics: Mapping[str, Array] = field(default_factory=dict)
    held_out_scores: Callable[[], Array] | None = None


class Method(Component):
    """The base class of dimensionality reduction methods.

    A subclass sets ``name``, declares each parameter as a pydantic field, and implements `fit`.
    Instances are frozen. An unknown parameter or an invalid value raises `InputError`.

    Attributes
    ----------
    name : str
        The registered name.
    aliases : tuple of str
        Other names that select the method.
    traits : Traits
        The input that the method accepts and the properties that it guarantees.
    axis_prefix : str
        What figures call an axis, before its number: ``"PC"`` gives PC1.
    map_types : tuple of type
        The plugin's own `Map` subclasses that a fit may hold. A model file can store only these
        and the built-in ones.
    """

    axis_prefix: ClassVar[str] = "dim"
    map_types: ClassVar[tuple[type[Map], ...]] = ()

    @abstractmethod
    def fit(self, task: Task) -> Fit:
        """Reduce ``task.X`` to ``task.n_components`` columns.

        Parameters
        ----------
        task : Task
            The validated and preprocessed input.

        Returns
        -------
        Fit
        """

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        """Return the parameter values for `tune` to try.

        Parameters
        ----------
        n_rows, n_features : int
            The shape of the data.

        Returns
        -------
        mapping of str to sequence
            The values of each parameter, with the most influential parameter first.
        """
        return {}


class Transformer(Protocol):
    """A scikit-learn transformer or Pipeline."""

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...


type MethodLike = str | Method | Transformer


class MetricMethod(Method):
    """The base class of methods that depend on the rows through their distances.

    Parameters
    ----------
    metric : str or callable, default "euclidean"
        The distance metric, as in `knn_graph`. With ``"precomputed"``, which needs the trait of
        that name, ``task.X`` holds distances of shape (n_rows, n_rows). With ``"gower"``, it may
        hold NaN unless the method is linear. `drkit.numerics.get_metric_properties` says what else
        a metric guarantees.
    """

    metric: Metric = pydantic.Field("euclidean", description="The distance metric between rows.")

    @pydantic.field_validator("metric")
    @classmethod
    def _resolve_alias(cls, metric: Metric) -> Metric:
        return numerics.resolve_metric_alias(metric)

    @property
    def pairwise(self) -> Literal["distances", "kernel"] | None:
        return "distances" if self.metric == "precomputed" else None

    @property
    def row_metric(self) -> Metric:
        return self.metric

    def get_active_traits(self) -> Traits:
        metric, traits = numerics.get_metric_properties(self.metric), self.traits
        if self.metric == "euclidean":
            return traits
        return replace(
            traits,
            shift_invariant=traits.shift_invariant and metric.shift_invariant,
            sparse=traits.sparse and metric.sparse,
            non_negative=traits.non_negative or metric.non_negative,
            missing=traits.missing or (metric.missing and not traits.linear),
        )


class GraphMethod(MetricMethod):
    """The base class of methods that work from a k-nearest-neighbor graph.

    Parameters
    ----------
    n_neighbors : int or "auto", default 12
        Neighbors per row. ``"auto"`` is the smallest count from 12 to 100 that connects the
        graph, or 12 if none does.
    adaptive : bool, default False
        Drop each row's farthest neighbors until the rest are locally linear.

    Attributes
    ----------
    manifold_traits : Traits
        The traits of a method that needs only a connected graph, for subclasses to start from.
    """

    manifold_traits: ClassVar[Traits] = Traits(
        sparse=True,
        precomputed=True,
        distinct_rows=True,
        graph=True,
        needs_connected=True,
        shift_invariant=True,
        cost="n log n",
    )

    n_neighbors: pydantic.PositiveInt | Literal["auto"] = pydantic.Field(
        _DEFAULT_NEIGHBORS,
        description="Neighbors per row; 'auto' is the smallest count from 12 up that connects the "
        "graph.",
    )
    adaptive: bool = pydantic.Field(
        False, description="Drop each row's farthest neighbors until the rest are locally linear."
    )

    @property
    def requested_neighbor_count(self) -> int | None:
        return None if self.n_neighbors == "auto" else self.n_neighbors

    def build_neighbor_graph(self, task: Task, at_least: int = 1) -> KnnGraph:
        """Build the graph that ``n_neighbors`` specifies. A default is adapted to the data.

        Parameters
        ----------
        task : Task
            The task of the fit.
        at_least : int, default 1
            The smallest neighbor count that the method can use.

        Returns
        -------
        KnnGraph
            With ``indices`` and ``distances`` of shape (n_rows, k).
        """
        max_k = task.max_neighbors
        if max_k < at_least:
            raise task.refusal(f"needs {at_least} neighbors per row, and only {max_k} exist")
        if self.n_neighbors == "auto":
            k = min(max(_DEFAULT_NEIGHBORS, at_least), max_k)
            connecting_k = task.find_connecting_k(k)
            if connecting_k <= min(max_k, _MAX_AUTO_NEIGHBORS):
                k = connecting_k
            task.record(n_neighbors=k)
        else:
            k = task.limit("n_neighbors", max_k, at_least=at_least)
        return task.knn_graph(k)

    def compute_neighbor_counts(self, task: Task, graph: KnnGraph, at_least: int = 1) -> Array:
        """Compute how many of its nearest neighbors each row keeps: all, unless ``adaptive``.

        Parameters
        ----------
        task : Task
            The task of the fit.
        graph : KnnGraph
            The result of `build_neighbor_graph`.
        at_least : int, default 1
            The smallest count.

        Returns
        -------
        ndarray of int, shape (n_rows,)
        """
        if not self.adaptive:
            return np.full(task.n_rows, graph.n_neighbors)
        return numerics.compute_adaptive_counts(task.X, graph, task.n_components, at_least)

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"n_neighbors": [k for k in (8, 12, 20, 30, 50) if k <= n_rows // 2]}
