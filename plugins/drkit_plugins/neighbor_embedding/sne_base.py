"""The base class of t-SNE, SNE and symmetric SNE, which differ only in their forces."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Literal, Self

import pydantic

import drkit
from drkit.numerics import Array, Solver
from drkit_plugins.neighbor_embedding import solvers
from drkit_plugins.neighbor_embedding.base import (
    EmbeddingResult,
    Init,
    PcaComponents,
    find_coincident_rows,
    fit_embedding,
    is_changed,
)
from drkit_plugins.neighbor_embedding.maps import FrozenLayoutMap

EarlyExaggeration = Annotated[
    float,
    pydantic.Field(ge=1, le=1e3, description="The factor on attraction while clusters first form."),
]
EarlyExaggerationIter = Annotated[
    pydantic.NonNegativeInt,
    pydantic.Field(description="Iterations of early exaggeration, which then decays over 50 more."),
]
_TETHER_DESCRIPTION = (
    "The weight of a penalty toward the initialization, which keeps weakly connected clusters "
    "from drifting. 0 minimizes the divergence alone, as does `init='random'`."
)
Tether = Annotated[float, pydantic.Field(ge=0, le=1, description=_TETHER_DESCRIPTION)]

_NEIGHBORS_PER_PERPLEXITY = 3  # As in van der Maaten 2014, and in scikit-learn.
# A graph of 4 GB. Beyond it the neighbor count falls, by at most a half.
_MAX_GRAPH_EDGES = 500_000_000
# Rows. Fewer are always summed exactly, since the approximate kernels need several SIMD vectors.
_MIN_APPROXIMATE_ROWS = 32


class StochasticEmbedding(drkit.MetricMethod):
    """Minimize the KL divergence between neighbor probabilities in the data and the embedding.

    The similarities in the embedding are Gaussian, unless a subclass overrides `build_forces`.
    """

    map_types = (FrozenLayoutMap,)
    #: Whether each row has a conditional distribution, instead of one joint distribution of pairs.
    conditional: ClassVar[bool] = False
    #: The standard deviation of the first axis of the initial embedding, in kernel widths.
    initial_std: ClassVar[float] = 1.0
    #: The row count up to which solver="auto" is exact. A heuristic: exact time is quadratic.
    max_exact_rows: ClassVar[int] = 500
    #: The affinity, in units of 1 / perplexity, below which the approximate solver merges edges.
    sparsify_threshold: ClassVar[float] = 0.0

    init: Init = "pca"
    pca_components: PcaComponents = 50
    perplexity: float = pydantic.Field(
        30.0, ge=1, description="The effective number of neighbors of each row."
    )
    early_exaggeration: EarlyExaggeration = 1.0
    early_exaggeration_iter: EarlyExaggerationIter = 50
    exaggeration: float = pydantic.Field(
        1.0, gt=0, le=1e3, description="The final factor on attraction; above 1 separates clusters."
    )
    tether: Tether = 0.0
    learning_rate: pydantic.PositiveFloat | Literal["auto"] = pydantic.Field(
        "auto",
        description="The step size, which is divided by the current exaggeration; 'auto' is n / 4.",
    )
    max_iter: pydantic.PositiveInt = pydantic.Field(1000, description="The iteration limit.")
    tol: pydantic.NonNegativeFloat = pydantic.Field(
        0.02, description="Converged when 25 iterations change the divergence by less than this."
    )
    solver: Solver = pydantic.Field(
        "auto", description="'exact' finds exact neighbors and sums the repulsion over all pairs."
    )

    @property
    def needs_exact_neighbors(self) -> bool:
        return self.solver == "exact"

    def _has_random_init(self) -> bool:
        return isinstance(self.init, str) and self.init == "random"

    @pydantic.model_validator(mode="after")
    def _check_tether(self) -> Self:
        if self.tether and is_changed(self, "tether") and self._has_random_init():
            raise ValueError(f"tether={self.tether:g} has no effect with init='random'")
        return self

    def is_exact(self, task: drkit.Task) -> bool:
        """Return whether the repulsion is summed over all pairs."""
        max_rows = self.max_exact_rows if self.solver == "auto" else _MIN_APPROXIMATE_ROWS - 1
        return self.solver == "exact" or task.n_rows <= max_rows

    def build_forces(
        self, task: drkit.Task, edges: solvers.Edges, positions: Array
    ) -> tuple[solvers.EdgeForces, solvers.Repulsion]:
        """Build the attractive and repulsive terms of the KL-divergence gradient."""
        attraction = solvers.EdgeForces(edges, solvers.Potential.GAUSSIAN)
        arguments = (positions, task.n_rows, self.conditional)
        if self.is_exact(task):
            return attraction, solvers.GaussianRepulsion(*arguments)
        return attraction, solvers.GaussianGridRepulsion(*arguments, task.n_components)

    def fit(self, task: drkit.Task) -> drkit.Fit:
        return fit_embedding(task, self.pca_components, self._compute_embedding)

    def _compute_embedding(self, task: drkit.Task) -> EmbeddingResult:
        task.record(solver="exact" if self.is_exact(task) else "approximate")
        if self.solver == "auto" and not self.is_exact(task):
            task.note(
                "approximate_solver",
                f"Above {self.max_exact_rows:,} rows the gradient is approximated; solver='exact' "
                "sums over all pairs, in quadratic time.",
            )
        max_k = task.max_neighbors
        # The default shrinks until the data holds its full number of neighbors.
        is_user_set = "perplexity" in self.model_fields_set
        max_perplexity = max_k if is_user_set else max(1.0, max_k / _NEIGHBORS_PER_PERPLEXITY)
        perplexity = task.limit("perplexity", max_perplexity)
        k = min(max_k, self._count_neighbors(task, perplexity))
        # The graph is the largest object of the fit, so the task's cache must not keep it.
        graph = replace(task, neighbors=replace(task.neighbors)).knn_graph(k)
        representatives = find_coincident_rows(graph)
        permutation = solvers.RowPermutation.from_graph(graph)
        threshold = 0.0 if self.is_exact(task) else self.sparsify_threshold
        directed, entropy = solvers.compute_perplexity_affinities(
            graph, permutation, perplexity, threshold, self.conditional
        )
        del graph
        affinities = directed.add_transpose()
        del directed
        layout = solvers.MemoryLayout.from_graph(affinities)
        edges = layout.pack_edges(affinities)
        initial = solvers.compute_initial_scores(task, self.init, affinities, permutation)
        del affinities
        positions = layout.pack_scores(self.initial_std * initial)
        learning_rate = task.n_rows / 4 if self.learning_rate == "auto" else self.learning_rate
        task.record(learning_rate=learning_rate)
        schedule = solvers.Schedule(
            early_exaggeration=self.early_exaggeration,
            early_steps=self.early_exaggeration_iter,
            exaggeration=self.exaggeration,
            anchor_weight=0.0 if self._has_random_init() else self.tether,
            step_size=4 * learning_rate / task.n_rows,  # A force is -n / 4 times the gradient.
            max_steps=self.max_iter,
            tolerance=self.tol,
        )
        divergence = solvers.KlDivergence(*self.build_forces(task, edges, positions), entropy)
        diagnostics = solvers.run_gradient_descent(task, divergence, schedule)
        scores = layout.unpack_scores(positions, task.n_components)
        return EmbeddingResult(
            scores.take(permutation.inverse, axis=0), representatives, diagnostics
        )

    def _count_neighbors(self, task: drkit.Task, perplexity: float) -> int:
        k = math.ceil(_NEIGHBORS_PER_PERPLEXITY * perplexity)
        max_k = max(_MAX_GRAPH_EDGES // task.n_rows, math.ceil(k / 2))
        if k <= max_k or self.solver == "exact" or task.neighbors.user_graph:
            return k
        task.note(
            "approximate_solver",
            f"To bound the memory for {task.n_rows:,} rows, affinities cover {max_k} neighbors of "
            f"each row, not {k}; pass a graph with {k} neighbors to use them all.",
        )
        return max_k

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"perplexity": [p for p in (5, 15, 30, 50, 100) if p < n_rows / 3] or [1]}
