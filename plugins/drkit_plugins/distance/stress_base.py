"""The base class of the stress methods: embed all rows or the landmarks, and map the others."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array
from drkit_plugins.distance import solvers
from drkit_plugins.distance.maps import StressMap

# These are not `type` aliases, in which pydantic ignores a field's description.
MaxIter = Annotated[pydantic.PositiveInt, pydantic.Field(description="The L-BFGS iteration limit.")]
Tolerance = Annotated[
    pydantic.NonNegativeFloat,
    pydantic.Field(description="Stop when an iteration lowers the stress by under this fraction."),
]
# The cost is linear in the rows, apart from the landmarks' own fit, whose size is bounded.
TRAITS = drkit.Traits(
    sparse=True, precomputed=True, distinct_rows=True, shift_invariant=True, iterative=True
)
# A heuristic. Up to this ratio, the exact solver has at most four times the landmarks' pairs.
_MAX_EXACT_ROWS_PER_LANDMARK = 2


@dataclass(frozen=True, eq=False)
class StressSolution:
    """An embedding of the landmarks, and the form of the stress that new rows minimize."""

    scores: Array
    diagnostics: Mapping[str, Any]
    inverse_weights: bool = False  #: whether a pair's weight is the reciprocal of its dissimilarity
    cutoff_radii: Array | None = None  #: beyond its radius, a landmark only repels
    disparity_curve: Array | None = None  #: as `StressMap`'s ``curve``


class StressMethod(drkit.MetricMethod):
    """A method that optimizes an embedding until its distances match the dissimilarities."""

    map_types = (StressMap,)

    solver: numerics.Solver = pydantic.Field(
        "auto",
        description="Fit all pairs, or those of the landmarks; 'auto' is exact up to twice "
        "`n_landmarks` rows.",
    )
    n_landmarks: int = pydantic.Field(
        2000, ge=3, description="Randomly sampled rows that the approximate solver embeds."
    )

    @abstractmethod
    def embed_landmarks(self, task: drkit.Task, targets: Array) -> StressSolution:
        """Embed the rows whose float32 dissimilarities, scaled to a mean of 1, are ``targets``."""

    def fit(self, task: drkit.Task) -> drkit.Fit:
        n, m = task.n_rows, self.n_landmarks
        max_exact = {"exact": n, "auto": _MAX_EXACT_ROWS_PER_LANDMARK * m, "approximate": m}
        m = n if n <= max_exact[self.solver] else m
        task.record(solver="exact" if m == n else "approximate", n_landmarks=m)
        if m < n and self.solver == "auto":
            task.note(
                "approximate_solver",
                f"Above {max_exact['auto']:,} rows, {m:,} random landmarks are embedded and the "
                "other rows are transformed; the stress is that of the landmarks. "
                "solver='exact' fits all pairs.",
            )
        task.limit_components(m - 1, "the number of landmarks")
        numerics.require_memory(
            (task.X.dtype.itemsize + 4) * m * m,
            f"{self.name}'s matrix of {m:,} x {m:,} distances",
            "Use solver='approximate' with a lower n_landmarks.",
        )
        landmarks = numerics.select_random_landmarks(n, m, task.rng)
        metric = numerics.fit_metric(self.metric, task.X)
        rows = task.X if m == n else task.X[landmarks]
        columns = landmarks if self.pairwise else None
        targets, unit = solvers.normalize_distances(
            numerics.compute_landmark_distances(rows, columns, metric)
        )
        if not targets.any():
            raise task.refusal(f"needs a nonzero distance, and all {self.metric} distances are 0")
        solution = self.embed_landmarks(task, targets)
        embedding = solvers.rotate_to_principal_axes(solution.scores)
        stress_form = (solution.inverse_weights, solution.cutoff_radii, solution.disparity_curve)
        mapping = StressMap(
            None if self.pairwise else rows, columns, metric, unit, embedding, *stress_form
        )
        scores = embedding * unit if m == n else mapping.transform(task.X)
        return drkit.Fit(scores, solution.diagnostics, mapping)
