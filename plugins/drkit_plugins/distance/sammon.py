from dataclasses import replace

import drkit
from drkit.numerics import Array
from drkit_plugins.distance import solvers, stress_base


class Sammon(stress_base.StressMethod):
    """Match distances, with more weight on the short ones.

    Minimizes Sammon's `stress`, the sum of (d - t)^2 / t over the sum of t, for input distances t
    and embedded distances d, starting from classical MDS. It preserves neighborhoods somewhat
    better than `metric_mds`, and the global structure somewhat worse.

    A new row is mapped to the point with the minimum stress against the fitted rows, which the
    model stores.

    Departures from the paper: the optimizer is L-BFGS. A distance below 1/10,000 of the mean is
    weighted as if it had that length. Above 4,000 rows, `solver="auto"` embeds 2,000 random
    landmarks and transforms the other rows, with a note; `stress` is then that of the landmarks.
    Duplicate rows count once.
    """

    name = "sammon"
    aliases = ("sammon_mapping",)
    traits = replace(stress_base.TRAITS, reference="Sammon 1969")

    max_iter: stress_base.MaxIter = 1000
    tol: stress_base.Tolerance = 1e-5

    def embed_landmarks(self, task: drkit.Task, targets: Array) -> stress_base.StressSolution:
        initial = solvers.compute_initial_scores(targets, task.n_components, task.rng)
        steps = task.progress(range(self.max_iter), "steps")
        result = solvers.minimize_stress(targets, initial, steps, self.tol, inverse_weights=True)
        diagnostics = {"stress": result.losses[-1], **result.diagnostics}
        return stress_base.StressSolution(result.point, diagnostics, inverse_weights=True)
