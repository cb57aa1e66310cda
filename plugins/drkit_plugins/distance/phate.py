from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit_plugins.distance import solvers

# Heuristics for the final MDS. A visualization needs less accuracy than the default of metric_mds.
_MDS_MAX_ITER, _MDS_TOLERANCE = 1000, 1e-4
# A heuristic: the kernel is truncated at this multiple of n_neighbors, which bounds the search.
_SEARCH_FACTOR = 8
# A heuristic: up to this many clusters, their exact spectrum takes little longer than an estimate.
_MAX_EXACT_LANDMARKS = 1000


class PHATE(drkit.MetricMethod):
    """Show trajectories and branches, denoised by diffusion.

    A random walk runs for `t` steps on an alpha-decay neighbor kernel. Rows are compared by the
    logarithms of their transition probabilities, and metric MDS embeds these potential distances.
    Use it to view continuous processes, such as cell differentiation. `t="auto"` is the knee of the
    walk's von Neumann `entropy`; a larger t removes more noise, and more detail.

    Above `n_landmarks` rows, the walk runs between that many clusters. A row's scores are then the
    mean of the clusters' scores, weighted by its transition probabilities, and `stress` is that of
    the clusters. New rows are interpolated from their nearest training rows, which the model
    stores. Distances between connected components of the graph are not meaningful.

    Departures from the paper: for speed, the kernel extends to at most eight times `n_neighbors`
    rows, and each cluster holds the rows nearest to a random landmark along the graph, in place of
    a spectral clustering. Above 1,000 clusters, `entropy` is estimated from random vectors, which
    moves t by about one step, as another seed does. No PCA is applied first. Duplicate rows count
    once.
    """

    name = "phate"
    traits = replace(
        drkit.GraphMethod.manifold_traits,
        needs_connected=False,
        iterative=True,
        view_only=True,
        reference="Moon et al. 2019",
    )

    n_neighbors: pydantic.PositiveInt = pydantic.Field(
        5, description="The neighbor whose distance is a row's kernel bandwidth."
    )
    decay: pydantic.PositiveFloat = pydantic.Field(
        40.0, description="How sharply the kernel decays at the bandwidth; 2 is a Gaussian."
    )
    t: pydantic.PositiveInt | Literal["auto"] = pydantic.Field(
        "auto", description="Steps of the random walk; 'auto' is the knee of its entropy."
    )
    gamma: float = pydantic.Field(
        1.0, ge=-1, le=1, description="1 compares log probabilities, 0 square roots, -1 raw values."
    )
    n_landmarks: int = pydantic.Field(
        2000, ge=3, description="The maximum number of states of the walk; more rows are clustered."
    )

    @property
    def requested_neighbor_count(self) -> int:
        return _SEARCH_FACTOR * self.n_neighbors

    def fit(self, task: drkit.Task) -> drkit.Fit:
        n, m = task.n_rows, min(task.n_rows, self.n_landmarks)
        task.limit_components(m - 1, "the number of landmarks")
        task.record(n_landmarks=m)
        numerics.require_memory(24 * m * m, f"phate's walk on {m:,} states", "Lower n_landmarks.")
        k = task.limit("n_neighbors", task.max_neighbors)
        graph = task.knn_graph(min(_SEARCH_FACTOR * k, task.max_neighbors))
        affinities = solvers.compute_alpha_decay_kernel(graph, k, self.decay)
        if m < n:
            if "n_landmarks" not in self.model_fields_set:
                task.note(
                    "approximate_solver",
                    f"Above {m:,} rows, the walk runs between {m:,} clusters of rows. "
                    f"n_landmarks={n} runs it between the rows.",
                )
            landmarks = numerics.select_random_landmarks(n, m, task.rng)
            row_transitions = solvers.compute_transitions(affinities)
            clusters = solvers.assign_to_landmarks(task.X, graph, landmarks)
            cluster_affinities = numerics.multiply_sparse(affinities, clusters)
            row_to_cluster = solvers.compute_transitions(cluster_affinities)
            # Cluster to row to cluster.
            affinities = numerics.multiply_sparse(cluster_affinities.T.tocsr(), row_to_cluster)

        # The round-off of threaded BLAS depends on the thread count, and L-BFGS amplifies it.
        with numerics.limit_blas_to_one_thread():
            diagnostics: dict[str, Any] = {"graph": graph.nearest(k)}
            if self.t == "auto":
                rng = task.rng if _MAX_EXACT_LANDMARKS < m < n else None
                t, diagnostics["entropy"] = solvers.find_entropy_knee(affinities, rng)
                task.record(t=t)
            else:
                t = self.t
            potentials = solvers.compute_potentials(affinities, t, self.gamma)
            targets, _ = solvers.normalize_distances(numerics.pairwise_distances(potentials))
            if not targets.any():
                raise task.refusal(f"has only zero potential distances at t={t}; lower t")
            steps = task.progress(range(_MDS_MAX_ITER), "layout")
            initial = solvers.compute_initial_scores(targets, task.n_components, task.rng)
            result = solvers.minimize_stress(targets, initial, steps, _MDS_TOLERANCE)
            scores = result.point if m == n else row_to_cluster @ result.point
            # The rows of a large cluster would coincide. Further diffusion steps separate them.
            for _ in range(int(np.log2(n / m))):
                scores = row_transitions @ scores
            scores = solvers.rotate_to_principal_axes(scores)
        diagnostics |= {"stress": result.losses[-1] ** 0.5, **result.diagnostics}
        return drkit.Fit(scores, diagnostics)

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"n_neighbors": [k for k in (5, 10, 20) if k <= n_rows // 2], "gamma": [1.0, 0.0]}
