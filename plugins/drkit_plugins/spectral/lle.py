from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

import drkit
from drkit import numerics
from drkit.numerics import Array
from drkit_plugins.spectral import solvers
from drkit_plugins.spectral.base import GRAPH_TRAITS, CostMatrix, SpectralMethod

RidgeField = Annotated[
    float,
    pydantic.Field(
        ge=1e-12,
        description="The ridge on the weights, as a fraction of the local Gram matrix's trace.",
    ),
]

# variant="auto" is standard up to this many rows. Heuristic: the published method, against its
# cubic time on data of high intrinsic dimension.
_MAX_STANDARD_ROWS = 10_000


class LLE(SpectralMethod):
    """Coordinates in which neighbors reconstruct each row as in the data.

    Locally linear embedding writes each row as a weighted mean of its neighbors, and finds the
    scores that the same weights reconstruct best. The modified variant uses several nearly optimal
    weight vectors for each row, which unfolds a clean manifold with far less distortion; its
    default `n_neighbors` grows with the components, as in `ltsa`. On noisy data a larger `reg`
    gives a smoother embedding.

    Departures from the paper: `variant="auto"` is standard up to 10,000 rows and modified above,
    with a note, if there are at least two more neighbors than components. On data of high intrinsic
    dimension the standard variant takes time cubic in the rows, and raises an error from about
    40,000. The modified variant weights rows as `ltsa` does. Each connected component of the graph
    is embedded separately, and duplicate rows count once.
    """

    name = "lle"
    aliases = ("locally_linear_embedding",)
    traits = replace(GRAPH_TRAITS, reference="Roweis and Saul 2000; Zhang and Wang 2007")

    variant: Literal["auto", "standard", "modified"] = pydantic.Field(
        "auto", description="One weight vector for each row ('standard'), or several."
    )
    reg: RidgeField = 1e-3

    def fit(self, task: drkit.Task) -> drkit.Fit:
        variant, k = self.variant, task.n_components
        if variant == "auto":
            can_modify = self.build_neighbor_graph(task).n_neighbors >= k + 2
            variant = "modified" if task.n_rows > _MAX_STANDARD_ROWS and can_modify else "standard"
            if variant == "modified":
                task.note(
                    "variant_changed",
                    f"Above {_MAX_STANDARD_ROWS:,} rows the default is modified LLE (Zhang and "
                    "Wang 2007). variant='standard' gives the method of Roweis and Saul.",
                )
        task.record(variant=variant)
        if variant == "standard":
            cost = build_lle_matrix(self.find_neighborhoods(task), self.reg)
            _check_factorization_size(task, cost.factor)
        else:
            cost = build_modified_lle_matrix(self.find_tangent_neighborhoods(task, k), k, self.reg)
        return self.build_fit(cost, solvers.solve_embedding(cost, k))

    def search_space(self, n_rows: int, n_features: int) -> Mapping[str, Sequence[Any]]:
        return {**super().search_space(n_rows, n_features), "reg": [1e-3, 1e-2, 1e-1]}


def build_lle_matrix(neighborhoods: numerics.Neighborhoods, reg: float) -> CostMatrix:
    """Build (I - W)' (I - W), for the reconstruction weights W."""
    R = neighborhoods.compute_residual_coefficients(reg)
    return CostMatrix(neighborhoods, R.T.tocsr() @ R, np.ones(R.shape[0]), factor=R)


def build_modified_lle_matrix(
    neighborhoods: numerics.Neighborhoods, d: int, reg: float
) -> CostMatrix:
    """Build the alignment matrix of Zhang and Wang (2007), for a manifold of dimension d."""
    ratios = neighborhoods.compute_factors(partial(_compute_tail_ratios, d=d), 1)[:, 0, 0]
    compute_residuals = partial(_compute_residuals, d=d, reg=reg, eta=float(np.median(ratios)))
    factors = neighborhoods.compute_factors(compute_residuals, neighborhoods.graph.n_neighbors - d)
    matrix = neighborhoods.assemble_matrix(factors)
    # With equal masses, a spike at a row that has few weight vectors would cost little.
    return CostMatrix(neighborhoods, matrix, matrix.diagonal())


def _compute_tail_ratios(grams: Array, d: int) -> Array:
    """Divide the sum of all but the d largest eigenvalues by the sum of those, for a trace of 1."""
    tail_sums = np.linalg.eigvalsh(grams)[:, :-d].sum(axis=1)
    return np.asarray(tail_sums / (1 - tail_sums))[:, None, None]


def _compute_residuals(grams: Array, d: int, reg: float, eta: float) -> Array:
    """Compute the residual coefficients of the weight vectors (1 - a) w 1' + V H.

    V holds the lowest eigenvectors whose tail ratio is below eta. The Householder reflection H
    gives every column of V H the same sum a, so that each weight vector sums to 1.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(grams)
    tail_sums = np.cumsum(eigenvalues, axis=1)[:, :-d]
    vector_counts = np.maximum((tail_sums < eta * (1 - tail_sums)).sum(axis=1), 1)[:, None, None]
    is_used = np.arange(tail_sums.shape[1]) < vector_counts
    V = eigenvectors[:, :, :-d] * is_used
    column_sums = V.sum(axis=1, keepdims=True)
    a = np.linalg.norm(column_sums, axis=2, keepdims=True) / np.sqrt(vector_counts)
    h = a * is_used - column_sums
    norms = np.linalg.norm(h, axis=2, keepdims=True)
    h /= np.where(norms > 1e-12, norms, np.inf)
    VH = V - 2 * (V @ h.transpose(0, 2, 1)) * h
    w = numerics.compute_reconstruction_weights(grams, reg)
    return numerics.build_residual_coefficients(VH + (1 - a) * w * is_used)


def _check_factorization_size(task: drkit.Task, R: numerics.Sparse) -> None:
    """Reject an R = I - W that is slow to factorize. Its eigenvalues are too small to iterate."""
    limit = numerics.SLOW_SEPARATOR_SIZE
    if task.n_rows > limit and numerics.estimate_separator_size(abs(R) + abs(R).T) > limit:
        raise task.refusal(
            f"would take many minutes on {task.n_rows:,} rows of high intrinsic dimension; use "
            'variant="modified", with twice as many neighbors as components'
        )
