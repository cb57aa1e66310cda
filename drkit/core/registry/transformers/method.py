"""The method that fits a clone of a scikit-learn transformer."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, ClassVar, Literal

import numpy as np
import pydantic
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from drkit.core.contract.component import Traits
from drkit.core.contract.method import Fit, Method
from drkit.core.contract.task import Task
from drkit.core.registry.loading import RESERVED_PARAMETERS, check_class
from drkit.core.registry.transformers import introspection
from drkit.core.registry.transformers.mapping import TransformerMap, convert_input, convert_output
from drkit.errors import DrkitError, InputError, Parameter, format_suggestion
from drkit.numerics import Array


class TransformerMethod(Method):
    """The base class of the results of `wrap_transformer`."""

    prototype: ClassVar[Any]  #: the unfitted transformer, whose parameters are the defaults
    trait_overrides: ClassVar[Mapping[str, Any]]

    _active_traits: Traits
    _pairwise: Literal["distances", "kernel"] | None

    def model_post_init(self, context: Any, /) -> None:
        transformer = self.build_transformer()
        self._active_traits = _resolve_traits(transformer, self.trait_overrides)
        self._pairwise = introspection.infer_pairwise_kind(transformer)

    def get_active_traits(self) -> Traits:
        return self._active_traits

    @property
    def pairwise(self) -> Literal["distances", "kernel"] | None:
        return self._pairwise

    @property
    def row_metric(self) -> Any:
        return "precomputed" if self.pairwise == "distances" else "euclidean"

    @property
    def has_dimension_parameter(self) -> bool:
        return introspection.find_dimension_parameter(self.prototype) is not None

    @property
    def has_explicit_dimension(self) -> bool:
        """Whether the transformer's output dimension was changed from its class's default."""
        parameter = introspection.find_dimension_parameter(self.build_transformer())
        return parameter is not None and not introspection.has_default_value(*parameter)

    def build_transformer(self) -> Any:
        """Return an unfitted transformer with this method's parameters."""
        params = {name: clone(value, safe=False) for name, value in self._get_set_params().items()}
        return clone(self.prototype).set_params(**params)

    def clear_seeds(self) -> Method:
        """Return a copy in which each ``random_state`` follows the seed of the fit."""
        transformer = self.build_transformer()
        transformer.set_params(**dict.fromkeys(_get_seeds(transformer)))
        return _build_method(transformer, self.name, self.trait_overrides, {})

    def fit(self, task: Task) -> Fit:
        *larger_counts, smallest_count = self._list_component_counts(task)
        for count in larger_counts:
            try:
                return self._fit_clone(task, count)
            except InputError:
                continue
        return self._fit_clone(task, smallest_count)

    def _list_component_counts(self, task: Task) -> list[int | None]:
        """List the output dimensions to try, largest first. None keeps the transformer's own.

        A transformer does not publish its limit, so an upper bound falls back to the usual ones.
        """
        if task.default_components or not self.has_dimension_parameter:
            return [None]
        limits = () if task.explicit_components else (task.n_features, task.n_classes - 1)
        counts = {task.n_components, *(n for n in limits if 0 < n < task.n_components)}
        return [*sorted(counts, reverse=True)]

    def _fit_clone(self, task: Task, count: int | None) -> Fit:
        transformer = self.build_transformer()
        if count and (parameter := introspection.find_dimension_parameter(transformer)):
            parameter[0].set_params(**{parameter[1]: count})
        seeds = _get_seeds(transformer)
        transformer.set_params(**{name: task.draw_seed() for name in seeds if seeds[name] is None})
        params = transformer.get_params()
        task.record(**{name: _describe_value(params.get(name, value)) for name, value in self})
        if task.y is not None and "y" not in self.trait_overrides:
            introspection.withhold_target(transformer)
        uses_names = introspection.can_select_columns_by_name(transformer)
        columns = task.feature_names if uses_names else None
        scores = _fit_transform(transformer, task, columns)
        if not scores.size:
            raise task.refusal("keeps no column of X")
        if task.default_components:
            task.log.component_limit = scores.shape[-1]
        elif scores.shape[-1] > task.n_components or (
            task.explicit_components and scores.shape[-1] < task.n_components
        ):
            requested = Parameter("n_components", task.n_components)
            raise task.refusal(t"gives {scores.shape[-1]:,} columns, so it cannot take {requested}")
        if not hasattr(transformer, "transform"):
            return Fit(scores)
        description = f"{self.name}.transform"
        mapping = TransformerMap.from_inputs(transformer.transform, description, task.X, columns)
        if self.pairwise or not hasattr(transformer, "inverse_transform"):
            return Fit(scores, map=mapping)
        description = f"{self.name}.inverse_transform"
        inverse = TransformerMap.from_inputs(transformer.inverse_transform, description, scores)
        return Fit(scores, map=mapping, inverse=inverse)

    def _get_set_params(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.model_fields_set}

    def __reduce__(self) -> tuple[Any, ...]:
        # The class was created at run time, so pickle cannot import it by name.
        arguments = self.prototype, self.name, self.trait_overrides, self._get_set_params()
        return _build_method, arguments

    @classmethod
    def from_transformer(cls, transformer: Any, params: Mapping[str, Any]) -> Method:
        """Wrap a transformer or its class, and configure it with ``params``."""
        method_class = wrap_transformer(transformer)
        prototype = method_class.prototype
        # `compare` replaces the metric of each method that has not set its own.
        if "metric" in method_class.model_fields and not (
            introspection.has_default_value(prototype, "metric")
        ):
            params = {"metric": prototype.metric, **params}
        return method_class(**params)


def wrap_transformer(
    transformer: Any, name: str | None = None, **traits: Any
) -> type[TransformerMethod]:
    """Build a method class from a scikit-learn transformer, to register it or to set its traits.

    `reduce`, `compare`, `tune` and `stability` also take a transformer directly.

    Parameters
    ----------
    transformer : scikit-learn transformer or Pipeline, or a transformer class
        Its parameters, with nested ones as ``step__parameter``, become those of the method. Each
        fit uses a clone.
    name : str, optional
        The name of the method. By default, that of the class, or of a pipeline's classes.
    **traits
        Fields of `Traits` that replace the inferred ones. ``y="labels"`` or ``y="numeric"`` passes
        ``y`` to every step, also where it is optional, and ``y="none"`` withholds it.

    Returns
    -------
    type
        A subclass of `Method`, which an entry point can name.

    Raises
    ------
    InputError
        If ``transformer`` is not a transformer, or the name or a trait is invalid.

    Examples
    --------
    >>> from sklearn.feature_selection import SelectKBest
    >>> Select = drkit.wrap_transformer(SelectKBest, "select")
    >>> drkit.reduce(drkit.datasets.demo(), Select(k=3))[0].shape
    (1200, 3)
    """
    valid_traits = [field.name for field in fields(Traits)]
    for trait in traits.keys() - valid_traits:
        raise InputError(f"There is no trait {trait!r}.{format_suggestion(trait, valid_traits)}")
    try:
        prototype = clone(transformer() if isinstance(transformer, type) else transformer)
        if not (hasattr(prototype, "fit_transform") or hasattr(prototype, "transform")):
            raise TypeError(f"{_build_name(prototype)} has neither transform nor fit_transform")
        method_class = _create_class(prototype, name or _build_name(prototype), traits)
        check_class(method_class, Method)
    except (TypeError, RuntimeError) as error:
        raise InputError(f"Cannot use the transformer: {str(error).rstrip('.')}.") from error
    return method_class


def _create_class(prototype: Any, name: str, traits: Mapping[str, Any]) -> type[TransformerMethod]:
    parameters: dict[str, Any] = {
        parameter: (Any, value)
        for parameter, value in prototype.get_params().items()
        if _can_be_field(parameter, value)
    }
    summary = (type(prototype).__doc__ or name).strip().partition("\n")[0]
    method_class = pydantic.create_model(
        name, __base__=TransformerMethod, __module__=__name__, __doc__=summary, **parameters
    )
    method_class.name, method_class.traits = name, _resolve_traits(prototype, traits)
    method_class.prototype, method_class.trait_overrides = prototype, traits
    return method_class


def _build_method(
    prototype: Any, name: str, traits: Mapping[str, Any], params: Mapping[str, Any]
) -> Method:
    return _create_class(prototype, name, traits)(**params)


def _resolve_traits(transformer: Any, overrides: Mapping[str, Any]) -> Traits:
    traits = replace(introspection.infer_traits(transformer), **overrides)
    return replace(traits, needs_y=False) if traits.y == "none" else traits


def _can_be_field(name: str, value: Any) -> bool:
    """Exclude the names that drkit or pydantic uses, and the steps, whose parameters are fields."""
    is_reserved = name in RESERVED_PARAMETERS or hasattr(TransformerMethod, name)
    is_reserved |= name.startswith(("_", "model_dump", "model_validate"))
    is_reserved |= name in ("name", "prototype", "trait_overrides")
    is_step_list = name.rpartition("__")[2] in ("steps", "transformers", "transformer_list")
    return not (is_reserved or is_step_list or introspection.is_estimator(value))


def _build_name(transformer: Any) -> str:
    if not isinstance(transformer, Pipeline):
        return type(transformer).__name__
    steps = (step for _, step in transformer.steps if introspection.is_estimator(step))
    return "-".join(map(_build_name, steps)) or "Pipeline"


def _get_seeds(transformer: Any) -> dict[str, Any]:
    params = transformer.get_params()
    return {name: params[name] for name in params if name.rpartition("__")[2] == "random_state"}


def _describe_value(value: Any) -> Any:
    """Return a value for ``info.params`` that a model file can store."""
    if value is None or isinstance(value, bool | int | float | str | np.number | np.ndarray):
        return value
    return getattr(value, "__name__", None) or repr(value)


def _fit_transform(transformer: Any, task: Task, columns: tuple[str, ...] | None) -> Array:
    X, y = convert_input(task.X, columns), task.y
    y = y[:, 0] if y is not None and y.shape[1:] == (1,) else y
    try:
        if hasattr(transformer, "fit_transform"):
            return convert_output(transformer.fit_transform(X, y))
        return convert_output(transformer.fit(X, y).transform(X))
    except DrkitError:
        raise
    except (ValueError, TypeError) as error:
        advice = t""
        if y is None and task.method.get_active_traits().y != "none":
            advice = t". It may need {Parameter('y')}"
        elif y is None and "None" in str(error):
            advice = t". If it uses y, pass drkit.wrap_transformer(transformer, y='labels')"
        raise task.refusal(t"failed: {str(error).rstrip('.')}{advice}") from error
