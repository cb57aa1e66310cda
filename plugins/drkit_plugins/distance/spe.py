import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array
from drkit_plugins.distance import solvers
from drkit_plugins.distance.stress_base import TRAITS, StressMethod, StressSolution

# Heuristics for n_epochs="auto". More updates lower the stress, in proportionally more time.
_GLOBAL_PIVOTS = 20_000
_LOCAL_EPOCHS = 300


class StochasticProximityEmbedding(StressMethod):
    """Match distances by many small stochastic updates.

    Each update fixes one row as the pivot, and moves every other row toward its input distance from
    that pivot, at a decaying learning rate. The `"global"` variant starts at random and matches all
    distances, so it minimizes the same `stress` as `metric_mds`: the square root of sum (d - t)^2 /
    sum t^2. The `"local"` variant matches only those within a row's `n_neighbors` and treats the
    rest as lower bounds, which unrolls a manifold and separates clusters. Its `stress` omits the
    bounds that are satisfied.

    A new row is mapped to the point with the minimum stress against the fitted rows, which the
    model stores.

    Departures from the paper: the local variant starts from Isomap's embedding, because a random
    start leaves a long manifold twisted. Above 4,000 rows, `solver="auto"` embeds 2,000 random
    landmarks and transforms the other rows, with a note; `stress` is then that of the landmarks.
    Duplicate rows count once.
    """

    name = "spe"
    aliases = ("stochastic_proximity_embedding",)
    traits = replace(TRAITS, reference="Agrafiotis and Xu 2002; Rassokhin and Agrafiotis 2003")

    variant: Literal["global", "local"] = pydantic.Field(
        "global", description="Match all distances, or only those between neighbors."
    )
    n_neighbors: pydantic.PositiveInt = pydantic.Field(
        12, description="Neighbors per row whose distances the local variant matches."
    )
    n_epochs: pydantic.PositiveInt | Literal["auto"] = pydantic.Field(
        "auto",
        description="Times that each row is the pivot; 'auto' gives 20,000 pivots in total, or 300 "
        "epochs if local.",
    )

    def embed_landmarks(self, task: drkit.Task, targets: Array) -> StressSolution:
        n, k = len(targets), task.n_components
        is_local = self.variant == "local"
        default_epochs = _LOCAL_EPOCHS if is_local else math.ceil(_GLOBAL_PIVOTS / max(n, 50))
        n_epochs = default_epochs if self.n_epochs == "auto" else self.n_epochs
        task.record(n_epochs=n_epochs)
        if is_local:
            cutoffs, axes = _initialize_local(task, targets)
        else:
            cutoffs, axes = np.full(n, np.inf, np.float32), task.rng.random((k, n), np.float32)
        for epoch in task.progress(range(n_epochs), "epochs"):
            progress = (epoch + np.arange(n, dtype=np.float32) / n) / n_epochs
            # In the global variant every pivot moves every row, so the rate must decay much more.
            rates = 1 - progress if is_local else (0.5 / n) ** progress
            solvers.run_pivot_updates(axes, targets, cutoffs, task.rng.permutation(n), rates)

        scores = axes.T.astype(np.float64)
        stress, _ = solvers.compute_raw_stress(scores, targets.__getitem__, cutoffs=cutoffs)
        diagnostics = {"stress": (stress / solvers.sum_squares(targets)) ** 0.5, "n_iter": n_epochs}
        return StressSolution(scores, diagnostics, cutoff_radii=cutoffs if is_local else None)

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"variant": ["global", "local"]}


def _initialize_local(task: drkit.Task, targets: Array) -> tuple[Array, Array]:
    """Return each row's cutoff radius, and Isomap's embedding of shape (n_components, n_rows).

    From a random initialization, an elongated manifold ends up twisted.
    """
    k = task.limit("n_neighbors", len(targets) - 1)
    graph = numerics.search_graph(targets, k, "precomputed", True)
    geodesics = numerics.compute_shortest_paths(numerics.build_bridged_graph(targets, graph))
    initial = solvers.compute_initial_scores(geodesics, task.n_components, task.rng)
    return graph.distances[:, -1].astype(np.float32), initial.T.astype(np.float32, order="C")
