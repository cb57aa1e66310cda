from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pydantic

import drkit
from drkit_plugins.neighbor_embedding import base, solvers
from drkit_plugins.neighbor_embedding.maps import FrozenLayoutMap

# Neighbors beyond n_neighbors, among which the near pairs are selected (Wang et al. 2021).
_EXTRA_CANDIDATES = 50
_INITIAL_STD = 0.01  # Of the first axis. The pacmap package scales its PCA scores by this factor.


class PaCMAP(drkit.MetricMethod):
    """Clusters, with more of the global structure than t-SNE or UMAP.

    Near pairs attract and far pairs repel, while mid-near pairs attract during the first 200
    iterations to form the global structure. Use it when the arrangement of the clusters matters; it
    preserves fewer of the very nearest neighbors than t-SNE. `transform` optimizes each new row
    against the fixed embedding, and the model stores the training rows.

    Departures from the paper: the loss and its schedule are the published ones. Unlike in the
    authors' pacmap package, `n_neighbors` does not grow with the number of rows, a row's far pairs
    are its successors in one random order, and the initial scale does not depend on the units of
    the data. Data is reduced to 100 principal components above 200 columns, not above 100. A note
    reports that step, which `pca_components=None` turns off.
    """

    name = "pacmap"
    axis_prefix = "PaCMAP "
    map_types = (FrozenLayoutMap,)
    traits = replace(base.TRAITS, reference="Wang, Huang, Rudin and Shaposhnik 2021")

    init: base.Init = "pca"
    pca_components: base.PcaComponents = 100
    n_neighbors: pydantic.PositiveInt = pydantic.Field(10, description="Near pairs for each row.")
    mn_ratio: float = pydantic.Field(0.5, ge=0, le=100, description="Mid-near pairs per near pair.")
    fp_ratio: float = pydantic.Field(2.0, gt=0, le=100, description="Far pairs per near pair.")
    max_iter: int = pydantic.Field(
        450, gt=200, description="The number of iterations; those after 200 refine local structure."
    )

    @property
    def requested_neighbor_count(self) -> int:
        return self.n_neighbors + _EXTRA_CANDIDATES

    def fit(self, task: drkit.Task) -> drkit.Fit:
        return base.fit_embedding(task, self.pca_components, self._compute_embedding)

    def _compute_embedding(self, task: drkit.Task) -> base.EmbeddingResult:
        # The default leaves at least half of the rows as candidates for far pairs.
        is_user_set = "n_neighbors" in self.model_fields_set
        max_k = task.n_rows - 2 if is_user_set else (task.n_rows - 1) // 2
        if max_k < 1:
            raise task.refusal(f"needs at least 3 distinct rows; got {task.n_rows}")
        k = task.limit("n_neighbors", min(max_k, task.max_neighbors))
        graph = task.knn_graph(min(k + _EXTRA_CANDIDATES, task.max_neighbors))
        permutation = solvers.RowPermutation.from_graph(graph)
        near = solvers.select_near_pairs(graph, k)
        mid_near = solvers.sample_mid_near_pairs(task, round(k * self.mn_ratio))
        pair_graphs = [solvers.count_pairs(partners, permutation) for partners in (near, mid_near)]
        far = solvers.sample_far_pairs(
            near, max(1, round(k * self.fp_ratio)), permutation, task.rng
        )
        initial = solvers.compute_initial_scores(task, self.init, pair_graphs[0], permutation)
        initial *= _INITIAL_STD
        scores, losses = solvers.optimize_pacmap(task, pair_graphs, far, k, initial, self.max_iter)
        diagnostics = {"n_iter": self.max_iter, "loss_history": losses}
        scores = scores.take(permutation.inverse, axis=0)
        return base.EmbeddingResult(scores, base.find_coincident_rows(graph), diagnostics)

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"n_neighbors": [k for k in (5, 10, 20, 40) if k < n_rows // 2] or [1]}
