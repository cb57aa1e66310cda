from dataclasses import replace
from typing import Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array
from drkit_plugins.distance import solvers, stress_base

# A heuristic: the solution is degenerate if near pairs shrink below this fraction of their initial
# distance. A higher value also rejects valid solutions.
_MIN_SHRINKAGE_RATIO = 1 / 3


class NonmetricMDS(stress_base.StressMethod):
    """Preserve the rank order of the distances, not their magnitudes.

    Minimizes Kruskal's `stress` (formula 1), the square root of sum (d - f(t))^2 / sum d^2, over
    the embedded distances d and every increasing function f of the input distances t. Use it for
    ratings, ecological dissimilarities and other distances on an ordinal scale. It starts from
    classical MDS, and scales the scores to the root mean square of the input distances.

    `ties="primary"` is Kruskal's primary treatment, as in vegan's `metaMDS`: pairs with equal t may
    get different f(t). `ties="secondary"` gives them one value, and so a higher stress.

    A new row is mapped to the point with the minimum stress against the fitted rows, which the
    model stores.

    Departures from the paper: the optimizer is L-BFGS. More than 4,096 distinct distances are
    binned into about that many ranks, and a histogram orders the pairs within a tie; both raise
    `stress` slightly. Where groups, or an outlier, are separated by more than any group's diameter,
    the minimum stress collapses each group to a point. If near pairs shrink to under a third of
    their initial distance, the embedding of `metric_mds` is returned instead, with a note. Above
    4,000 rows, `solver="auto"` embeds 2,000 random landmarks and transforms the other rows, with a
    note; `stress` is then that of the landmarks. Duplicate rows count once.
    """

    name = "nonmetric_mds"
    aliases = ("nmds", "ordinal_mds")
    traits = replace(stress_base.TRAITS, reference="Shepard 1962; Kruskal 1964")

    ties: Literal["primary", "secondary"] = pydantic.Field(
        "primary",
        description="Whether tied distances may get different disparities, or must get equal ones.",
    )
    max_iter: stress_base.MaxIter = 1000
    tol: stress_base.Tolerance = 1e-5

    def embed_landmarks(self, task: drkit.Task, targets: Array) -> stress_base.StressSolution:
        stress = solvers.OrdinalStress(targets, self.ties == "primary")
        classical = solvers.compute_initial_scores(targets, task.n_components, task.rng)
        # The stress is scale-invariant. At a norm of 10, L-BFGS's first step of 1 is a small one.
        initial = classical * (10 / np.linalg.norm(classical))
        steps = task.progress(range(self.max_iter), "steps")
        result = numerics.minimize_lbfgs(stress, initial, steps, self.tol, solvers.STRESS_FLOOR)
        min_disparity = _MIN_SHRINKAGE_RATIO * stress.compute_near_disparity(initial)
        if stress.compute_near_disparity(result.point) < min_disparity:
            task.note(
                "collapsed_groups",
                "The rank order of the distances alone collapses well-separated groups to points, "
                "so the distances themselves were matched, as in metric_mds.",
            )
            steps = task.progress(range(self.max_iter), "metric steps")
            result = solvers.minimize_stress(targets, classical, steps, self.tol)
            diagnostics = {"stress": stress(result.point)[0] ** 0.5, **result.diagnostics}
            return stress_base.StressSolution(result.point, diagnostics)
        scores = result.point - result.point.mean(axis=0)
        scores *= np.sqrt(solvers.sum_squares(targets) / (2 * len(scores))) / np.linalg.norm(scores)
        diagnostics = {"stress": result.losses[-1] ** 0.5, **result.diagnostics}
        curve = stress.compute_disparity_curve(scores)
        return stress_base.StressSolution(scores, diagnostics, disparity_curve=curve)
