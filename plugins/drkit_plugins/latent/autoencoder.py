from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit_plugins.latent import solvers
from drkit_plugins.latent.base import PrincipalCount, fit_subspace

# A fraction of the variance. A heuristic that trades training time against the final error.
_MIN_DEFAULT_TOL = 5e-4


class Autoencoder(drkit.Method):
    """A deep network that reconstructs each row through a bottleneck of a few units.

    The encoder is `transform` and the decoder is `inverse_transform`. Both are layers of tanh
    units, trained together by scikit-learn's `MLPRegressor` with Adam. Training stops when it no
    longer improves on a held-out tenth of the rows; `loss_history` is the unexplained fraction of
    their variance. Scores lie between -1 and 1, and their axes have no order.
    `reconstruction_error` is the mean squared distance from a row to its reconstruction.

    Departures from the paper: the initial weights are ridge regressions on random features, not
    restricted Boltzmann machines. They approximate Isomap where tangent spaces of `n_components`
    dimensions hold 90% of the local variance and as many principal axes hold under 90% of the
    total, and PCA otherwise. From PCA, the layers of a Swiss roll overlap, and training does not
    separate them. The model is fitted to `n_principal` principal axes.
    """

    name = "autoencoder"
    traits = drkit.Traits(
        shift_invariant=True, iterative=True, reference="Hinton and Salakhutdinov 2006"
    )

    n_principal: PrincipalCount = None
    hidden_layer_sizes: tuple[pydantic.PositiveInt, ...] | None = pydantic.Field(
        None,
        min_length=1,
        description="The encoder's layers before the scores, which the decoder mirrors; None is "
        "two layers, twice and once as wide as the principal axes, and at least 32 wide.",
    )
    init: Literal["auto", "isomap", "pca"] = pydantic.Field(
        "auto",
        description="The embedding that the untrained network approximates; 'auto' is Isomap on a "
        "curved manifold of `n_components` dimensions, and PCA otherwise.",
    )
    alpha: pydantic.NonNegativeFloat = pydantic.Field(
        0.05, description="The penalty on squared weights, as in `MLPRegressor`."
    )
    learning_rate_init: float = pydantic.Field(3e-3, gt=0, le=1, description="Adam's step size.")
    batch_size: pydantic.PositiveInt = pydantic.Field(128, description="Rows for each step.")
    max_iter: pydantic.PositiveInt = pydantic.Field(
        500, description="The limit on training rounds; a round is one epoch, of 20 to 200 steps."
    )
    tol: pydantic.NonNegativeFloat | None = pydantic.Field(
        None,
        description="Stop when eight rounds gain less than this fraction of the variance; None is "
        f"0.5 divided by the row count, and at least {_MIN_DEFAULT_TOL}.",
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        subspace = fit_subspace(task, self.n_principal)
        axis_count = subspace.rows.shape[1]
        sizes = self.hidden_layer_sizes or (max(32, 2 * axis_count), max(32, axis_count))
        batch_size = min(self.batch_size, task.n_rows)
        # On few rows, slower progress than this comes from memorizing single rows.
        tol = max(0.5 / task.n_rows, _MIN_DEFAULT_TOL) if self.tol is None else self.tol
        task.record(hidden_layer_sizes=sizes, batch_size=batch_size, tol=tol)
        options = {
            "hidden_layer_sizes": (*sizes, task.n_components, *sizes[::-1]),
            "alpha": self.alpha,
            "batch_size": batch_size,
            "learning_rate_init": self.learning_rate_init,
        }
        with numerics.limit_blas_to_one_thread():
            layers, losses, converged = solvers.train_autoencoder(
                task, subspace.rows, self.init, tol, self.max_iter, options
            )
            layers = (subspace.projection, *layers, subspace.reconstruction)
            encoder, decoder = solvers.split_autoencoder(layers)
            scores = encoder.transform(task.X)
            residuals = decoder.transform(scores) - task.X
        diagnostics = {
            "reconstruction_error": float(np.square(residuals).sum(dtype=np.float64)) / task.n_rows,
            "loss_history": losses,
            "n_iter": len(losses) - 1,
            "converged": converged,
        }
        return drkit.Fit(scores, diagnostics, encoder, decoder)

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {"alpha": [0.005, 0.05, 0.5], "hidden_layer_sizes": [(64,), (128, 64), (256, 128)]}
