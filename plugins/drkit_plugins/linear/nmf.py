import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array
from drkit_plugins.linear import solvers
from drkit_plugins.linear.base import MaxIterField
from drkit_plugins.linear.nnls_map import NnlsMap


class NMF(drkit.Method):
    """Non-negative parts that add up to each row.

    Fits X = W H with no negative entry in either, by alternating least squares with momentum.
    For counts, spectra, images and other data made of additive parts. The optimum is a local one;
    the initialization is built from singular vectors (NNDSVD), so it does not depend on the seed.

    `components` holds the rows of H, each of unit norm, in order of their contribution. The scores
    of a training row or a new row are its non-negative least-squares weights.
    `reconstruction_error` is the Frobenius norm of X - W H.

    Departures from the paper: the loss is Lee and Seung's squared error, but coordinate descent
    with momentum replaces their multiplicative updates, which converge more slowly. The fit also
    stops when the error changes by at most `tol` of itself per six sweeps of coordinate descent,
    over ten iterations; for k < 150 components, that fraction is multiplied by (k / 150)^2.
    """

    name = "nmf"
    aliases = ("nnmf",)
    traits = drkit.Traits(
        sparse=True,
        non_negative=True,
        iterative=True,
        reference="Lee and Seung 1999; Boutsidis and Gallopoulos 2008; Ang and Gillis 2019",
    )
    map_types = (NnlsMap,)

    max_iter: MaxIterField = 5000
    tol: pydantic.PositiveFloat = pydantic.Field(
        1e-4, description="Stop when an iteration changes W H by this fraction of the error."
    )

    def fit(self, task: drkit.Task) -> drkit.Fit:
        X, iterations = task.X, task.progress(range(self.max_iter), "iterations")
        values = X.ravel() if isinstance(X, np.ndarray) else X.data
        squared_norm = float(np.einsum("i,i", values, values, dtype=np.float64))
        with numerics.limit_blas_to_one_thread():
            W, Ht, losses, converged = solvers.factorize_nonnegative(
                X, squared_norm, *_initialize_nndsvd(task), iterations, self.tol
            )
        norms = np.linalg.norm(Ht, axis=0)
        contributions = norms * np.linalg.norm(W, axis=0)
        k = task.limit_components(int(np.count_nonzero(contributions)), "the factorization")
        order = np.argsort(-contributions, kind="stable")[:k]
        mapping = NnlsMap(Ht.T[order] / norms[order, None])
        products = numerics.multiply_thin(X, mapping.parts.T)
        scores = solvers.solve_nnls(mapping.gram, products)
        squared_error = solvers.compute_squared_error(
            squared_norm, scores, scores.T @ scores, mapping.gram, products
        )
        diagnostics = {
            "components": mapping.parts,
            "reconstruction_error": np.sqrt(squared_error),
            "loss_history": losses,
            "n_iter": len(losses),
            "converged": converged,
        }
        return drkit.Fit(scores, diagnostics, mapping, inverse=drkit.LinearMap(mapping.parts))


def _initialize_nndsvd(task: drkit.Task) -> tuple[Array, Array]:
    """Build W and H' from the positive or negative parts of each singular pair, the larger ones.

    Zeros stay zero: filling them with the mean of X would depend on the units of X.
    """
    axes = numerics.compute_principal_axes(task.X, task.n_components, center=False)
    task.limit_components(len(axes.variances))
    left, right = axes.project(task.X).T, axes.components
    use_positive = _compute_positive_norms(left) * _compute_positive_norms(right) >= (
        _compute_positive_norms(-left) * _compute_positive_norms(-right)
    )
    Wt, H = (np.maximum(np.where(use_positive, rows, -rows), 0) for rows in (left, right))
    left_norms = np.maximum(_compute_positive_norms(Wt), np.finfo(Wt.dtype).tiny)
    scales = np.sqrt(left_norms / _compute_positive_norms(H))
    return (Wt / scales).T, (H * scales).T


def _compute_positive_norms(rows: Array) -> Array:
    """Compute the norm of the positive part of each row, as a column."""
    return np.linalg.norm(np.maximum(rows, 0), axis=1, keepdims=True)
