"""Minimize a cost matrix over linear functions of the features: the linear solver."""

import numpy as np
from scipy.linalg import eigh

import drkit
from drkit.numerics import Eigenpairs, PrincipalAxes, compute_axis_signs, compute_principal_axes
from drkit_plugins.spectral.base import CostMatrix

# The default n_principal, as its description states. Heuristic: more axes fit the graph better,
# but with as many axes as rows, a projection gives the training rows any scores and new rows noise.
_ROWS_PER_DEFAULT_AXIS, _MAX_DEFAULT_AXES = 10, 50


def compute_search_axes(task: drkit.Task, n_principal: int | None) -> PrincipalAxes:
    """Compute the principal axes that span the projections, and limit n_components to them."""
    max_count = max(_MAX_DEFAULT_AXES, 2 * task.n_components)
    default = np.clip(task.n_rows // _ROWS_PER_DEFAULT_AXIS, task.n_components + 1, max_count)
    axes = compute_principal_axes(task.X, n_principal or int(default))
    axis_count = len(axes.variances)
    task.record(n_principal=axis_count)
    cause = "n_principal" if axis_count == n_principal else "the rank of the data"
    task.limit_components(axis_count, cause)
    return axes


def solve_projection(
    task: drkit.Task, cost: CostMatrix, axes: PrincipalAxes
) -> tuple[Eigenpairs, drkit.LinearMap]:
    """Solve Z' M Z a = t Z' diag(mass) Z a, for the cost M and whitened principal scores Z.

    Returns the lowest eigenvalues with the scores as their vectors, and the projection.
    """
    k, std = task.n_components, np.sqrt(axes.variances)
    Z = axes.project(task.X) / std
    Z -= np.average(Z, axis=0, weights=cost.mass)
    values, vectors = eigh(Z.T @ (cost.matrix @ Z), (Z.T * cost.mass) @ Z)
    weights = (axes.components.T / std) @ vectors[:, :k] * np.sqrt(cost.mass.sum())
    weights *= compute_axis_signs(weights)
    projection = drkit.LinearMap.from_mean(axes.mean, weights)
    scores = projection.transform(task.X)
    return Eigenpairs(np.maximum(values[:k], 0), scores, True, "dense"), projection
