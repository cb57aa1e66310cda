from dataclasses import replace

import drkit
from drkit.numerics import Array
from drkit_plugins.distance import solvers, stress_base


class MetricMDS(stress_base.StressMethod):
    """Match all distances as closely as possible, by least squares.

    Minimizes the sum of (d - t)^2 over pairs, for input distances t and embedded distances d: the
    stress of SMACOF, here from classical MDS. Scores are in the units of the distances. Large
    distances dominate, so the global structure is preserved better than neighborhoods. `stress` is
    the square root of sum (d - t)^2 / sum t^2, and `loss_history` holds its square.

    A new row is mapped to the point with the minimum stress against the fitted rows, which the
    model stores.

    Departures from the paper: the optimizer is L-BFGS, not majorization. Above 4,000 rows,
    `solver="auto"` embeds 2,000 random landmarks and transforms the other rows, with a note;
    `stress` is then that of the landmarks. Duplicate rows count once.
    """

    name = "metric_mds"
    aliases = ("smacof", "mmds")
    traits = replace(stress_base.TRAITS, reference="Kruskal 1964; de Leeuw 1977")

    max_iter: stress_base.MaxIter = 1000
    tol: stress_base.Tolerance = 1e-5

    def embed_landmarks(self, task: drkit.Task, targets: Array) -> stress_base.StressSolution:
        initial = solvers.compute_initial_scores(targets, task.n_components, task.rng)
        steps = task.progress(range(self.max_iter), "steps")
        result = solvers.minimize_stress(targets, initial, steps, self.tol)
        diagnostics = {"stress": result.losses[-1] ** 0.5, **result.diagnostics}
        return stress_base.StressSolution(result.point, diagnostics)
