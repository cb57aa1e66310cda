import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit_plugins.linear import solvers
from drkit_plugins.linear.base import MaxIterField
from drkit_plugins.linear.posterior_map import PosteriorMap


class PPCA(drkit.Method):
    """PCA as a probability model, for tables with missing values.

    Each row is a linear function of a few standard normal scores, plus isotropic noise. Missing
    values (NaN) need no imputation: the fit maximizes the likelihood of the observed values, and
    the scores of a training row or a new row are their posterior means given its observed values.
    `info.inverse_transform(scores)` then estimates the missing values. They must be missing at
    random, that is, for reasons unrelated to their size.

    A complete table is solved in closed form, and has PCA's axes. One with missing values takes EM
    iterations at a cost of rows x features x components^2 each; a variance ratio then refers to
    the mean-imputed table. `log_likelihood` is the mean over rows.

    Departures from the paper: none in the model. With missing values, EM starts from the fit to the
    mean-imputed table, and is accelerated by parameter expansion (Liu, Rubin and Wu 1998).
    """

    name = "ppca"
    axis_prefix = "PC"
    aliases = ("ProbPCA", "probabilistic_pca", "EMPCA")
    traits = drkit.Traits(
        variances=True,
        missing=True,
        shift_invariant=True,
        reference="Tipping and Bishop 1999; Liu, Rubin and Wu 1998",
    )
    map_types = (PosteriorMap,)

    max_iter: MaxIterField = 1000
    tol: pydantic.PositiveFloat = pydantic.Field(
        1e-7, description="Stop when an iteration gains less log likelihood than this per value."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        X = imputed = numerics.to_dense(task.X)
        d, ratio = task.n_features, task.variance_ratio
        if has_missing := bool(np.isnan(numerics.compute_sum_of_squares(X))):
            imputed = np.where(np.isnan(X), np.nanmean(X, axis=0, dtype=float).astype(X.dtype), X)
        axes = numerics.compute_principal_axes(imputed, task.n_components, variance_ratio=ratio)
        k = task.limit_components(len(axes.variances))

        ml_factor = 1 - 1 / task.n_rows  # Maximum likelihood divides by n.
        variances, components = axes.variances * ml_factor, axes.components
        residual = (axes.total_variance * ml_factor - variances.sum()) / (d - k) if k < d else 0.0
        min_noise = 1e-9 * variances[-1]
        noise = float(np.clip(residual, min_noise, (1 - 1e-6) * variances[-1]))
        model = PosteriorMap(axes.mean, components.T * np.sqrt(variances - noise), noise)
        mahalanobis = k + (d - k) * max(residual, 0) / noise
        log_likelihood = -(np.log(variances).sum() + (d - k) * np.log(noise) + mahalanobis) / 2
        log_likelihood -= d * np.log(2 * np.pi) / 2
        n_iter, converged = 0, True
        if has_missing:
            min_gain = self.tol * np.count_nonzero(~np.isnan(X)) / task.n_rows
            log_likelihood, min_noise = -np.inf, max(min_noise, 1e-12 * variances[0])
            for n_iter in task.progress(range(1, self.max_iter + 1), "EM"):  # noqa: B007
                previous = log_likelihood
                model, log_likelihood = solvers.run_em_step(model, X, min_noise)
                if converged := bool(log_likelihood - previous < min_gain):
                    break
            directions, norms, _ = np.linalg.svd(model.loadings, full_matrices=False)
            directions *= numerics.compute_axis_signs(directions)
            noise, components = model.noise_variance, directions.T
            model, variances = PosteriorMap(model.mean, directions * norms, noise), norms**2 + noise
        diagnostics = {
            "components": components,
            "loadings": model.loadings,
            "explained_variance": variances / ml_factor,
            "explained_variance_ratio": variances / (variances.sum() + (d - k) * noise),
            "noise_variance": noise,
            "log_likelihood": log_likelihood,
            "n_iter": n_iter,
            "converged": converged,
        }
        inverse = drkit.LinearMap(model.loadings.T, model.mean)
        return drkit.Fit(model.transform(X), diagnostics, model, inverse)
