"""Read from a transformer, and from the estimators nested in it, what it needs and accepts."""

import inspect
from collections.abc import Iterator
from typing import Any, Literal, Self

from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if

from drkit.core.contract.component import Traits

# The parameters that set the output dimension of scikit-learn's decompositions and selectors.
_DIMENSION_PARAMETERS = ("n_components", "k", "n_features_to_select", "n_clusters")


def is_estimator(value: Any) -> bool:
    return not isinstance(value, type) and hasattr(value, "get_params") and hasattr(value, "fit")


def infer_traits(transformer: Any) -> Traits:
    """Derive the traits from the tags and signatures of the transformer and its nested parts."""
    kinds = set(map(_infer_target_kind, _walk_estimators(transformer)))
    first_step = _list_steps(transformer)[0]
    first_tags = _get_tags(first_step).input_tags
    # A decomposition gives dense output, so the steps after it need not accept sparse input.
    has_dense_output = "n_components" in first_step.get_params(deep=False)
    sparse_steps = [first_step] if has_dense_output else _list_steps(transformer)
    return Traits(
        y="numeric" if "numeric" in kinds else "labels" if "labels" in kinds else "none",
        needs_y=any(_get_tags(e).target_tags.required for e in _walk_estimators(transformer)),
        sparse=all(_get_tags(step).input_tags.sparse for step in sparse_steps),
        precomputed=True,
        missing=first_tags.allow_nan,
        non_negative=first_tags.positive_only,
    )


def infer_pairwise_kind(transformer: Any) -> Literal["distances", "kernel"] | None:
    params = _list_steps(transformer)[0].get_params(deep=False)
    names = {name for name, v in params.items() if isinstance(v, str) and v == "precomputed"}
    if names & {"metric", "dissimilarity"}:
        return "distances"
    return "kernel" if names & {"kernel", "affinity"} else None


def find_dimension_parameter(transformer: Any) -> tuple[Any, str] | None:
    """Return the last step that has a parameter for its output dimension, and that name."""
    for step in reversed(_list_steps(transformer)):
        for name in _DIMENSION_PARAMETERS:
            if name in step.get_params(deep=False):
                return step, name
    return None


def can_select_columns_by_name(transformer: Any) -> bool:
    return any(isinstance(part, ColumnTransformer) for part in _walk_estimators(transformer))


def has_default_value(estimator: Any, name: str) -> bool:
    parameter = inspect.signature(type(estimator)).parameters.get(name)
    return parameter is not None and repr(parameter.default) == repr(getattr(estimator, name))


def withhold_target(transformer: Any) -> None:
    """Wrap each unsupervised step of another library, to which a Pipeline would pass ``y``.

    scikit-learn's own unsupervised steps ignore ``y``; umap-learn's UMAP becomes supervised.
    """
    wrapped: list[str] = []
    for name, step in sorted(transformer.get_params().items()):  # A step precedes its parts.
        if (
            is_estimator(step)
            and hasattr(step, "fit_transform")
            and not type(step).__module__.startswith("sklearn.")
            and not name.startswith(tuple(wrapped))
            and infer_traits(step).y == "none"
        ):
            transformer.set_params(**{name: _UnsupervisedStep(step)})
            wrapped.append(f"{name}__")


class _UnsupervisedStep(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """A step that is fitted without ``y``."""

    def __init__(self, step: Any) -> None:
        self.step = step

    def fit(self, X: Any, y: Any = None) -> Self:
        self.step.fit(X)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        return self.step.fit_transform(X)

    @available_if(lambda self: hasattr(self.step, "transform"))  # type: ignore[untyped-decorator]
    def transform(self, X: Any) -> Any:
        return self.step.transform(X)

    def __sklearn_is_fitted__(self) -> bool:
        return True  # The step checks that itself.


def _walk_estimators(transformer: Any) -> Iterator[Any]:
    """Yield the transformer and its parts, except the regressor that an imputer fits to X."""
    yield transformer
    if not type(transformer).__module__.startswith("sklearn.impute"):
        for name, value in transformer.get_params().items():
            if "__" not in name and is_estimator(value):
                yield from _walk_estimators(value)


def _list_steps(transformer: Any) -> list[Any]:
    """Flatten nested pipelines. Any other transformer is one step."""
    if not isinstance(transformer, Pipeline):
        return [transformer]
    steps = (step for _, step in transformer.steps if is_estimator(step))
    return [part for step in steps for part in _list_steps(step)] or [transformer]


def _get_tags(estimator: Any) -> Tags:
    return get_tags(estimator if hasattr(estimator, "__sklearn_tags__") else BaseEstimator())


def _infer_target_kind(estimator: Any) -> str:
    """Return what this estimator itself reads from ``y``, as a value of the trait ``y``.

    The tag ``required`` does not suffice: it is False for SelectKBest and for PLS.
    """
    if hasattr(estimator, "_resolve_traits"):  # One of drkit's own estimators.
        return str(estimator._resolve_traits().y).replace("view", "numeric")
    tags, score_function = _get_tags(estimator), getattr(estimator, "score_func", None)
    y = inspect.signature(estimator.fit).parameters.get("y")
    if not (tags.target_tags.required or score_function or (y and y.default is y.empty)):
        return "none"
    is_numeric = (
        tags.estimator_type == "regressor"
        or "regression" in getattr(getattr(score_function, "func", score_function), "__name__", "")
        or type(estimator).__module__.startswith("sklearn.cross_decomposition")
    )
    return "numeric" if is_numeric else "labels"
