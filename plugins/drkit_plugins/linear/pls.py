import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.errors import Parameter
from drkit.numerics import Array, Matrix


class PLS(drkit.Method):
    """The directions that covary most with numeric targets.

    Partial least squares regression (PLS2), for many correlated features and few rows, as in
    spectra. `y` holds one or more targets. Text or categorical labels become one target per class
    (PLS-DA); integers are treated as numeric targets. Scores are uncorrelated, and equal those of
    NIPALS. Unlike scikit-learn, this scales X only under `standardize=True`.

    `scores @ y_loadings.T + y_mean` predicts y. Unless there are more targets than rows, so does
    `X @ coefficients + intercept`, for X after preprocessing (standardized, if requested).
    `vip` is each feature's importance in the projection, with a mean square of 1.
    `y_explained_variance_ratio` is measured on the training rows, and is optimistic on few rows.

    Departures from the paper: none in the result. Each weight vector is a singular vector, computed
    directly and not by the power iteration of NIPALS.
    """

    name = "pls"
    axis_prefix = "LV"
    aliases = ("PLSRegression", "plsda", "partial_least_squares")
    traits = drkit.Traits(
        y="numeric",
        needs_y=True,
        linear=True,
        sparse=True,
        shift_invariant=True,
        reference="Wold, Sjostrom and Eriksson 2001; Dayal and MacGregor 1997",
    )

    scale_y: bool = pydantic.Field(
        True, description="Scale each target to unit variance, so that all have equal weight."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        n = task.n_rows
        mean, variance = numerics.compute_mean_and_variance(task.X)
        y_mean, y_variance = numerics.compute_mean_and_variance(task.target)
        is_nonconstant = y_variance > numerics.compute_noise_floor(y_mean**2, task.target.dtype)
        if not is_nonconstant.any():
            raise task.refusal(t"needs {Parameter('y')} to vary, but all its rows are equal")
        y_scale = np.where(is_nonconstant, np.sqrt(y_variance) if self.scale_y else 1.0, np.inf)
        Y = (task.target - y_mean) / y_scale

        scores, rotations, loadings, weights = _extract_components(task, mean, variance, Y)
        task.limit_components(len(scores), "the covariance of X with the targets")
        squared_norms = np.einsum("ij,ij->i", scores, scores)
        y_loadings = scores @ Y / squared_norms[:, None]
        explained = squared_norms * np.sum(loadings**2, axis=1)
        y_explained = squared_norms * np.sum(y_loadings**2, axis=1)
        y_loadings *= np.where(is_nonconstant, y_scale, 0)
        regression = {}
        if Y.shape[1] <= n:
            coefficients = rotations.T @ y_loadings
            regression = {"coefficients": coefficients, "intercept": y_mean - mean @ coefficients}
        diagnostics = {
            "components": rotations,
            "loadings": loadings.T,
            "y_loadings": y_loadings.T,
            "y_mean": y_mean,
            **regression,
            "vip": np.sqrt(task.n_features * y_explained @ weights**2 / y_explained.sum()),
            "explained_variance": explained / (n - 1),
            "explained_variance_ratio": explained / (n * variance.sum()),
            "y_explained_variance_ratio": y_explained / np.vdot(Y, Y),
        }
        projection = drkit.LinearMap.from_mean(mean, rotations.T)
        return drkit.Fit(scores.T, diagnostics, projection, drkit.LinearMap(loadings, mean))


def _extract_components(
    task: drkit.Task, mean: Array, variance: Array, Y: Array
) -> tuple[Array, Array, Array, Array]:
    """Return scores, rotations, loadings and weights, one row per component above round-off.

    Only X'Y is deflated (Dayal and MacGregor 1997), so X is read twice for each component and
    never rewritten.
    """
    (n, d), k = task.X.shape, task.n_components
    X: Matrix = task.X - mean if isinstance(task.X, np.ndarray) else task.X.astype(np.float64)
    shift = np.zeros(d) if isinstance(X, np.ndarray) else mean
    if Y.shape[1] > n:  # Only Y Y' matters, and X'Y would be features x targets.
        Y = np.asarray(np.linalg.qr(Y.T, mode="r")).T
    cross_products = Y.T @ X
    cross_products[:, variance == 0] = 0
    roundoff = 1e-12 * np.sqrt(n * variance * np.vdot(Y, Y))
    noise_floor = n * numerics.compute_noise_floor(variance + mean**2, task.X.dtype)
    scores, (rotations, loadings, weights) = np.zeros((k, n)), np.zeros((3, k, d))
    rank = 0
    while rank < k and (np.abs(cross_products) > roundoff).any():
        y_weight = numerics.compute_dense_eigenpairs(cross_products @ cross_products.T, 1)[1][0]
        weight = y_weight @ cross_products
        weight *= numerics.compute_axis_signs(weight[:, None]) / np.linalg.norm(weight)
        rotation = weight - (loadings @ weight) @ rotations
        score = X @ rotation - shift @ rotation
        squared_norm = score @ score
        if not squared_norm > rotation**2 @ noise_floor:
            break
        loading = score @ X / squared_norm
        cross_products -= np.outer(score @ Y, loading)
        scores[rank], rotations[rank] = score, rotation
        loadings[rank], weights[rank] = loading, weight
        rank += 1
    return scores[:rank], rotations[:rank], loadings[:rank], weights[:rank]
