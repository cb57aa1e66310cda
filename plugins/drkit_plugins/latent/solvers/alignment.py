"""Give each chart of a fixed mixture an affine map into global coordinates, by one eigenproblem."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from drkit.numerics import Array, Neighborhoods, compute_axis_signs, compute_dense_eigenpairs
from drkit_plugins.latent.mixture import MixtureMap, temper_responsibilities
from drkit_plugins.latent.solvers.mixture_ppca import MixtureFit, fit_local_ppca


@dataclass(frozen=True, eq=False, repr=False)
class AlignedCharts:
    """The charts of one connected component, in a global coordinate system."""

    mapping: MixtureMap
    sample: Array  #: indices into the component's rows
    responsibilities: Array  #: (charts, sampled rows)
    losses: Array
    converged: bool
    diagnostics: Mapping[str, Any]


def align_charts(
    fit: MixtureFit, overlap: int, build_cost: Callable[[Array, Array], Array]
) -> AlignedCharts:
    """Find the stacked affine maps L that minimize tr(L' A L), subject to whitened scores.

    A is ``build_cost(local, design)``. ``local``, of shape (charts, components + 1, rows), holds
    each row's factors and a 1. ``design``, of shape (unknowns, rows), is ``local`` weighted by the
    responsibilities, so that the scores are design' L.
    """
    chart_count, k, _ = fit.mixture.loadings.shape
    # Refitting to the tempered responsibilities gives overlapping charts similar planes, as Brand's
    # prior does. Dissimilar planes cannot be aligned, and the optimum would isolate one cluster.
    rows, is_allowed = fit.extract_sample()
    weights = temper_responsibilities(fit.mixture.infer_factors(rows)[0], is_allowed, overlap)
    mixture = fit_local_ppca(rows, weights, k, fit.min_noise)

    log_joint, factors = mixture.infer_factors(fit.X)
    weights = temper_responsibilities(log_joint, fit.adjacent[:, fit.assignments], overlap)
    local = np.concatenate([factors, np.ones((chart_count, 1, len(fit.X)))], axis=1)
    design = (local * weights[:, None]).reshape(-1, len(fit.X))
    mean = design.mean(axis=1)
    L, eigenvalues = _solve_alignment(build_cost(local, design), design - mean[:, None], k)
    affine_maps = L.reshape(chart_count, k + 1, k)
    centers, frames = affine_maps[:, k] - mean @ L, affine_maps[:, :k].mT
    mapping = MixtureMap.from_mixture(mixture, centers, frames, fit.adjacent, overlap)
    weights, diagnostics = weights[:, fit.sample], {"eigenvalues": eigenvalues}
    return AlignedCharts(mapping, fit.sample, weights, fit.losses, fit.converged, diagnostics)


def build_llc_cost(fit: MixtureFit, reg: float, local: Array, design: Array) -> Array:
    """Build the matrix of LLE's reconstruction error (Teh and Roweis 2003)."""
    neighborhoods = Neighborhoods(fit.X, fit.graph, np.full(len(fit.X), fit.graph.n_neighbors))
    residuals: Array = neighborhoods.compute_residual_coefficients(reg) @ design.T
    return residuals.T @ residuals


def build_charting_cost(local: Array, design: Array) -> Array:
    """Build the matrix of sum r_a r_b (image_a - image_b)^2 over rows and pairs of charts a, b.

    With responsibilities r, that is the variance of a row's images: their weighted second moment
    minus their squared mean.
    """
    second_moments = block_diag(*(design.reshape(local.shape) @ local.mT))
    return np.asarray(second_moments - design @ design.T)


def _solve_alignment(cost: Array, centered: Array, k: int) -> tuple[Array, Array]:
    """Return the k lowest solutions v and t of cost v = t centered centered' v.

    The scores have variance 1, except on axes beyond the rank of the rows, which are 0.
    """
    scatter = centered @ centered.T
    # Solved as scatter v = (scatter + cost) v / (1 + t), since the scatter alone is nearly
    # singular. Both sides vanish on the constant solution, which therefore drops out.
    values, basis = np.linalg.eigh(scatter + cost)
    is_significant = values > 1e-10 * max(values[-1], 1)
    whitening = basis[:, is_significant] / np.sqrt(values[is_significant])
    ratios, vectors = compute_dense_eigenpairs(whitening.T @ scatter @ whitening, k)
    axes = np.flatnonzero(ratios > 1e-8)
    L, eigenvalues = np.zeros((len(cost), k)), np.zeros(k)
    L[:, axes] = whitening @ vectors[axes].T * np.sqrt(centered.shape[1] / ratios[axes])
    eigenvalues[axes] = np.maximum(1 / ratios[axes] - 1, 0)
    return L * compute_axis_signs(centered.T @ L), eigenvalues
