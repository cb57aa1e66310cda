import numpy as np

import drkit
from drkit import numerics
from drkit_plugins.linear.base import SolverField


class TruncatedSVD(drkit.Method):
    """The best low-rank approximation of the uncentered table, as in LSA.

    For counts and tf-idf weights, where zero is meaningful. The axes pass through the origin, so
    the first one mostly follows the mean and need not have the most variance. The solvers, and the
    shapes at which `"auto"` switches, are those of `pca`.

    Departures from the paper: none. The scores are the left singular vectors times the singular
    values.
    """

    name = "truncated_svd"
    aliases = ("svd", "lsa", "lsi")
    traits = drkit.Traits(
        linear=True,
        sparse=True,
        weights=True,
        reference="Eckart and Young 1936; Deerwester et al. 1990",
    )

    solver: SolverField = "auto"

    def fit(self, task: drkit.Task) -> drkit.Fit:
        X, k, weights = task.X, task.n_components, task.weights
        n = task.n_rows if weights is None else weights.sum()
        axes = numerics.compute_principal_axes(
            X, k, solver=self.solver, center=False, weights=weights
        )
        task.limit_components(len(axes.variances))
        task.record(solver=axes.solver)
        scores = axes.project(X)
        variances = numerics.compute_mean_and_variance(scores, weights)[1]
        total_variance = numerics.compute_mean_and_variance(X, weights)[1].sum()
        diagnostics = {
            "components": axes.components,
            "singular_values": np.sqrt(axes.variances * (n - 1)),
            "explained_variance": variances * n / (n - 1),
            "explained_variance_ratio": variances / total_variance,
        }
        projection = drkit.LinearMap(axes.components.T)
        return drkit.Fit(scores, diagnostics, projection, drkit.LinearMap(axes.components))
