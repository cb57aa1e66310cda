"""The base class of UMAP and densMAP: their parameters and their fuzzy graph."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pydantic

import drkit
from drkit.errors import Parameter
from drkit.numerics import KnnGraph, Sparse
from drkit_plugins.neighbor_embedding import base, solvers
from drkit_plugins.neighbor_embedding.maps import FrozenLayoutMap

MAX_SMALL_DATA_ROWS = 10_000  # umap-learn's threshold between its two default epoch counts.
_TARGET_NORMS = {"euclidean": 2, "l2": 2, "manhattan": 1, "l1": 1}


class FuzzyEmbedding(drkit.MetricMethod):
    """Embed a fuzzy neighbor graph under the similarity 1 / (1 + a d^2b)."""

    map_types = (FrozenLayoutMap,)

    init: base.Init = "pca"
    pca_components: base.PcaComponents = None
    n_neighbors: int = pydantic.Field(
        15, ge=2, description="The size of a neighborhood, the row included, as in umap-learn."
    )
    min_dist: float = pydantic.Field(
        0.1, ge=0, description="The effective minimum distance between points; at most `spread`."
    )
    spread: float = pydantic.Field(
        1.0, ge=1e-2, le=1e2, description="The length scale of similarity in the embedding."
    )
    n_epochs: pydantic.PositiveInt | None = pydantic.Field(
        None, description="Epochs of the optimizer. None selects them by the number of rows."
    )
    supervised: bool = pydantic.Field(
        False, description="Use y to weaken the edges between rows whose labels or targets differ."
    )
    target_metric: Literal["categorical", "euclidean", "l2", "manhattan", "l1"] = pydantic.Field(
        "categorical", description="The distance between values of y; the others take numbers."
    )
    target_weight: float = pydantic.Field(
        0.5, ge=0, le=1, description="The weight of y if supervised; 1 nearly disconnects classes."
    )
    engine: Literal["drkit", "umap-learn"] = pydantic.Field(
        "drkit", description="The layout optimizer; umap-learn is the slower reference."
    )

    @property
    def requested_neighbor_count(self) -> int:
        return self.n_neighbors

    @pydantic.model_validator(mode="after")
    def _check_min_dist(self) -> Self:
        if self.min_dist > self.spread:
            raise ValueError(f"min_dist={self.min_dist:g} must be at most spread={self.spread:g}")
        return self

    @pydantic.model_validator(mode="after")
    def _check_target_parameters(self) -> Self:
        for name in "target_metric", "target_weight":
            # A default value is accepted beside supervised=False, as ``info.params`` holds it.
            is_set = name in self.model_fields_set and "supervised" not in self.model_fields_set
            if not self.supervised and (is_set or base.is_changed(self, name)):
                raise ValueError(f"{name} has no effect without supervised=True")
        return self

    def get_active_traits(self) -> drkit.Traits:
        traits = super().get_active_traits()
        if not self.supervised:
            return traits
        is_numeric = self.target_metric in _TARGET_NORMS
        return replace(
            traits, y="numeric" if is_numeric else "labels", needs_y=True, unlabelled=True
        )

    @abstractmethod
    def get_default_epochs(self, task: drkit.Task, flatness: float) -> int:
        """Return the number of epochs for ``n_epochs=None``. A surface has a flatness of 1."""

    def build_density_options(
        self, graph: KnnGraph, permutation: solvers.RowPermutation
    ) -> solvers.DensityOptions | None:
        """Return the settings of densMAP's term, or None without one."""
        return None

    def fit(self, task: drkit.Task) -> drkit.Fit:
        return base.fit_embedding(task, self.pca_components, self._compute_embedding)

    def _compute_embedding(self, task: drkit.Task) -> base.EmbeddingResult:
        graph = task.knn_graph(task.limit("n_neighbors", task.max_neighbors + 1) - 1)
        permutation = solvers.RowPermutation.from_graph(graph)
        affinities = solvers.compute_fuzzy_affinities(graph, permutation)
        if self.supervised:
            affinities = self._reweight_edges(task, affinities, permutation, graph.n_neighbors)
        problem = solvers.UmapProblem(
            affinities,
            solvers.compute_initial_scores(task, self.init, affinities, permutation),
            isinstance(self.init, str) and self.init != "spectral",
            *solvers.fit_similarity_curve(self.min_dist / self.spread),
            solvers.estimate_flatness(graph, task.n_components),
            self.build_density_options(graph, permutation),
        )
        n_epochs = self.n_epochs or self.get_default_epochs(task, problem.flatness)
        task.record(n_epochs=n_epochs)
        diagnostics: dict[str, Any] = {"graph": graph, "n_iter": n_epochs}
        if self.engine == "umap-learn":
            scores = solvers.run_umap_learn(task, problem, n_epochs)
        else:
            is_large = task.n_rows > MAX_SMALL_DATA_ROWS
            scores, losses = solvers.optimize_umap(task, problem, n_epochs, is_large)
            diagnostics["loss_history"] = losses
        diagnostics["fuzzy_graph"] = permutation.restore_graph(affinities)
        scores = self.spread * scores.take(permutation.inverse, axis=0)
        return base.EmbeddingResult(
            scores, base.find_coincident_rows(graph), diagnostics, self.spread
        )

    def _reweight_edges(
        self, task: drkit.Task, affinities: Sparse, permutation: solvers.RowPermutation, k: int
    ) -> Sparse:
        y = task.target[permutation.order]
        if self.target_metric == "categorical":
            return solvers.reweight_by_labels(affinities, y, self.target_weight)
        labeled = y[~np.isnan(y).any(axis=1)]
        if (labeled == labeled[:1]).all():
            raise task.refusal(t"needs two distinct values of {Parameter('y')}")
        norm = _TARGET_NORMS[self.target_metric]
        return solvers.reweight_by_targets(affinities, y, norm, k, self.target_weight, task.rng)

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {
            "n_neighbors": [k for k in (5, 10, 15, 30, 50) if k <= n_rows // 2] or [2],
            "min_dist": [distance for distance in (0.0, 0.1, 0.5) if distance <= self.spread],
        }
