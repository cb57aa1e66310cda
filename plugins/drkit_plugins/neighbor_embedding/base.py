"""The parameters, preprocessing and postprocessing that all neighbor embeddings share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.errors import Parameter
from drkit.numerics import Array, KnnGraph
from drkit_plugins.neighbor_embedding.maps import FrozenLayoutMap

_INIT_NAMES = ("pca", "spectral", "random")


def _validate_init(value: Any) -> str | Array:
    """Return a name, or a read-only copy of a matrix."""
    if isinstance(value, str) and value in _INIT_NAMES:
        return value
    scores = np.array(value)
    if scores.ndim != 2 or scores.dtype.kind not in "iuf" or not np.isfinite(scores).all():
        raise ValueError(
            f"it should be {', '.join(map(repr, _INIT_NAMES))} or an array of finite numbers of "
            "shape (n_samples, n_components)"
        )
    scores.flags.writeable = False
    return scores


# These are not `type` aliases, in which pydantic ignores a field's description.
Init = Annotated[
    Literal["pca", "spectral", "random"] | Array,
    pydantic.PlainValidator(_validate_init),
    pydantic.WithJsonSchema({"anyOf": [{"enum": list(_INIT_NAMES)}, {"type": "array"}]}),
    pydantic.Field(
        description="The initial embedding. 'pca' preserves the global structure, and 'spectral' is"
        " the Laplacian eigenmap. An array, with a row for each row of X, is centered and scaled."
    ),
]
PcaComponents = Annotated[
    pydantic.PositiveInt | None,
    pydantic.Field(
        description="Data with over twice this many columns is first reduced to this many principal"
        " components, under the Euclidean metric and without `graph`. None never reduces it."
    ),
]
TRAITS = drkit.Traits(
    sparse=True,
    precomputed=True,
    distinct_rows=True,
    graph=True,
    shift_invariant=True,
    iterative=True,
    view_only=True,
    cost="n log n",
)
# Cosine and correlation distances up to this value are float64 round-off of zero.
_ANGULAR_TOLERANCE = 1e-12


@dataclass(frozen=True, eq=False)
class EmbeddingResult:
    """An optimized embedding."""

    scores: Array
    representatives: Array | None  #: the result of ``find_coincident_rows``
    diagnostics: Mapping[str, Any]
    width: float = 1.0  #: the length scale of the similarity kernel in the embedding


def fit_embedding(
    task: drkit.Task,
    pca_components: int | None,
    compute_embedding: Callable[[drkit.Task], EmbeddingResult],
) -> drkit.Fit:
    """Reduce wide data by PCA, embed it, and build the out-of-sample mapping."""
    task.limit_components(task.n_rows, "the number of distinct rows")
    # The round-off of threaded BLAS depends on the thread count, and the optimizers amplify it.
    with numerics.limit_blas_to_one_thread():
        task, projection = _reduce_wide_data(task, pca_components)
        result = compute_embedding(task)
    scores = result.scores.astype(task.X.dtype)
    if result.representatives is not None:
        scores = scores.take(result.representatives, axis=0)
    rows = None if task.metric == "precomputed" else task.X
    mapping = FrozenLayoutMap(rows, scores, task.metric, result.width)
    return drkit.Fit(
        scores, result.diagnostics, drkit.MapChain((projection, mapping)) if projection else mapping
    )


def is_changed(method: pydantic.BaseModel, parameter: str) -> bool:
    """Return whether a parameter differs from its default. ``info.params`` sets all of them."""
    return bool(getattr(method, parameter) != type(method).model_fields[parameter].default)


def _reduce_wide_data(
    task: drkit.Task, pca_components: int | None
) -> tuple[drkit.Task, drkit.LinearMap | None]:
    """Return the task on the principal components and their projection, if PCA applies."""
    is_applicable = task.metric == "euclidean" and not task.neighbors.user_graph
    if pca_components and not is_applicable and is_changed(task.method, "pca_components"):
        raise task.refusal(
            t"uses pca_components only with metric='euclidean' and without {Parameter('graph')}"
        )
    if (
        pca_components is None
        or task.n_features <= 2 * pca_components
        or task.n_rows <= pca_components + 1
        or not is_applicable
    ):
        task.record(pca_components=None)
        return task, None
    axes = numerics.compute_principal_axes(task.X, pca_components)
    task.record(pca_components=len(axes.components))
    if "pca_components" not in task.method.model_fields_set:
        task.note(
            "principal_subspace",
            f"The {task.n_features:,} columns were first reduced to {len(axes.components)} "
            "principal components; pca_components=None keeps them all.",
        )
    projection = drkit.LinearMap.from_mean(axes.mean, axes.components.T)
    return task.with_rows(axes.project(task.X)), projection


def find_coincident_rows(graph: KnnGraph) -> Array | None:
    """Find the first row at distance zero from each row, such as x for 2x under cosine.

    Such rows get equal scores. The result is None if there are none.
    """
    tolerance = _ANGULAR_TOLERANCE if graph.metric in numerics.ANGULAR_METRICS else 0
    # With missing values, a distance of zero is not transitive.
    allows_missing = numerics.get_metric_properties(graph.metric).missing
    if allows_missing or graph.distances[:, 0].min() > tolerance:
        return None
    edges = graph.to_sparse(graph.distances <= tolerance)
    labels = numerics.label_components(edges + edges.T)
    return np.asarray(np.unique(labels, return_index=True)[1][labels])
