from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array, Kernel
from drkit_plugins.latent import solvers
from drkit_plugins.latent.base import PrincipalCount, Subspace, fit_subspace
from drkit_plugins.latent.process_map import ProcessMap


class GPLVM(drkit.Method):
    """Latent positions from which a Gaussian process most likely generated the rows.

    The Gaussian process latent variable model maximizes the likelihood over the positions, the
    kernel's length scale and amplitude, and the noise. It keeps dissimilar rows distant, but may
    separate similar ones. With `kernel="linear"` the optimum is PCA. `noise_variance` is in the
    data's units.

    The process is summarized by inducing points, which are learned too, and the likelihood is
    Titsias's lower bound; with `n_inducing` at the number of rows it is exact, at a cost of n^3. A
    new row gets the position at which the fitted process predicts it best. The search starts from
    its nearest training row, so the model holds the training rows. `inverse_transform` is the
    posterior mean of the process.

    Departures from the paper: it starts from Isomap, because from PCA a rolled manifold stays
    rolled; `init="pca"` is Lawrence's start. The kernel has no constant term, as the rows are
    centered. There is no prior on the positions, which a learned width would undo, and the noise
    stays above 0.1% of the variance. Above `max_rows` it fits a sample, with a note. The model is
    fitted to `n_principal` principal axes.
    """

    name = "gplvm"
    map_types = (ProcessMap,)
    traits = drkit.Traits(
        distinct_rows=True,
        shift_invariant=True,
        iterative=True,
        reference="Lawrence 2004, 2005; Titsias 2009",
    )

    n_principal: PrincipalCount = None
    kernel: Literal["rbf", "linear"] = pydantic.Field(
        "rbf", description="The covariance between latent positions."
    )
    init: Literal["isomap", "pca"] = pydantic.Field(
        "isomap", description="The initial positions; the fit finds a local optimum near them."
    )
    n_inducing: pydantic.PositiveInt | None = pydantic.Field(
        None,
        description="Inducing points; None is twice the square root of the row count, at most 100, "
        "and at least 4 for each component.",
    )
    max_rows: int = pydantic.Field(
        5000, ge=2, description="The limit on rows to fit; the others are transformed as new rows."
    )
    max_iter: pydantic.PositiveInt = pydantic.Field(2000, description="The limit on L-BFGS steps.")
    tol: pydantic.PositiveFloat = pydantic.Field(
        1e-4, description="Stop when a step lowers the loss by less than this fraction."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        subspace = fit_subspace(task, self.n_principal)
        Y = subspace.rows[numerics.select_random_landmarks(task.n_rows, self.max_rows, task.rng)]
        if len(Y) < task.n_rows:
            task.note(
                "sampled",
                f"{task.n_rows - len(Y):,} random rows exceed max_rows={self.max_rows}. They were "
                "excluded from the fit, and then transformed as new rows.",
            )
        graph = None
        if self.init == "isomap":
            graph = solvers.search_init_graph(Y)
            Y, graph = solvers.exclude_outliers(task, Y, graph)
        objective = solvers.NegativeLogLikelihood(Y, self.kernel == "linear", task.n_components)
        with numerics.limit_blas_to_one_thread():
            steps = task.progress(range(self.max_iter), "fitting")
            initial = self._initialize_points(task, Y, graph)
            result = objective.minimize_loss(initial, steps, self.tol)
            positions, covariance, noise = objective.unpack_parameters(result.point)
            evidence = objective.compute_evidence(positions, covariance, noise)
            nearest = drkit.NeighborMap(Y, positions[: len(Y)], n_neighbors=1)
            posterior = evidence.support, evidence.weights, evidence.explained
            encoder = ProcessMap(nearest, covariance.linear, covariance.amplitude, *posterior)
            diagnostics = {**result.diagnostics, "noise_variance": noise * subspace.unit**2}
            return _build_fit(task.X, subspace, encoder, diagnostics)

    def _initialize_points(self, task: drkit.Task, Y: Array, graph: drkit.KnnGraph | None) -> Array:
        """Return the initial latent positions, followed by the inducing points if there are any."""
        n, k = len(Y), task.n_components
        n_inducing = min(n, self.n_inducing or max(4 * k, min(100, int(2 * np.sqrt(n)))))
        task.record(n_inducing=n_inducing)
        operation = f"A Gaussian process on {n:,} rows with n_inducing={n_inducing}"
        numerics.require_memory(80 * n * n_inducing, operation, "Lower n_inducing or max_rows.")
        if graph is None:
            latent: Array = Y[:, :k] / np.sqrt(np.square(Y[:, :k]).mean())
        else:
            latent = solvers.compute_isomap_init(Y, graph, k, task.rng)
        latent *= np.sqrt(2 / k)  # The root mean square distance is then two length scales.
        if n_inducing == n:
            return latent
        inducing = latent[solvers.select_covering_rows(latent, n_inducing, task.rng)]
        return np.vstack([latent, inducing])

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"init": ["isomap", "pca"], "n_inducing": [25, 50, 100]}


def _build_fit(
    X: Array, subspace: Subspace, encoder: ProcessMap, diagnostics: Mapping[str, Any]
) -> drkit.Fit:
    """Transform all rows and rotate them to principal axes: the likelihood fixes no rotation."""
    latent = encoder.transform(subspace.projection.transform(X))
    mean = latent.mean(axis=0)
    latent -= mean
    axes = numerics.compute_principal_rotation(latent)
    kernel = Kernel("linear") if encoder.linear else Kernel("rbf", gamma=0.5)
    decoder = drkit.KernelMap(kernel, encoder.support, encoder.amplitude * encoder.weights)
    forward = subspace.projection, encoder, drkit.LinearMap.from_mean(mean, axes)
    inverse = drkit.LinearMap(axes.T, mean), decoder, subspace.reconstruction
    return drkit.Fit(latent @ axes, diagnostics, drkit.MapChain(forward), drkit.MapChain(inverse))
