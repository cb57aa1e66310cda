"""Variational EM for coordinated factor analysis (Verbeek 2006); g is a row's latent position."""

from dataclasses import dataclass

import numpy as np

import drkit
from drkit.numerics import Array
from drkit_plugins.latent.mixture import MixtureMap, compute_responsibilities
from drkit_plugins.latent.solvers.alignment import AlignedCharts
from drkit_plugins.latent.solvers.initialization import compute_isomap_init
from drkit_plugins.latent.solvers.mixture_ppca import MixtureFit, has_converged, regress_charts

# The initial posterior variance of g, relative to the squared median neighborhood radius. A
# heuristic: a small value makes the first M-steps follow the Isomap positions closely.
_INITIAL_VARIANCE_FRACTION = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class VariationalPosterior:
    """q(chart) q(g) for each row: one Gaussian over g, whichever chart generated the row."""

    responsibilities: Array  #: (charts, rows)
    positions: Array  #: (components, rows)
    covariances: Array  #: (rows, components, components)


def fit_cfa(task: drkit.Task, fit: MixtureFit, tol: float, max_iter: int) -> AlignedCharts:
    """Fit the charts and their alignment together, initialized from a mixture and Isomap."""
    X, is_allowed = fit.extract_sample()
    initial = compute_isomap_init(fit.X, fit.graph, task.n_components, task.rng)
    squared_radius = np.median(np.square(initial - initial[fit.graph.indices[:, -1]]))
    covariance = _INITIAL_VARIANCE_FRACTION * squared_radius * np.eye(task.n_components)
    weights = compute_responsibilities(fit.mixture.infer_factors(X)[0], is_allowed)[0]
    q = VariationalPosterior(weights, initial[fit.sample].T, np.tile(covariance, (len(X), 1, 1)))
    losses: list[float] = []
    is_clamped, converged = True, False  # The positions are fixed until the charts fit them.
    for _ in task.progress(range(max_iter), "coordinating"):
        model = run_m_step(X, fit, q)
        q, loss = run_e_step(X, model, q, is_allowed, is_clamped)
        losses.append(loss)
        if has_converged(losses, tol):
            if converged := not is_clamped:
                break
            is_clamped = False
    return AlignedCharts(model, fit.sample, q.responsibilities, np.array(losses), converged, {})


def run_m_step(X: Array, fit: MixtureFit, q: VariationalPosterior) -> MixtureMap:
    """Return the model that maximizes the bound under q."""
    covariances = np.tensordot(q.responsibilities, q.covariances, 1)
    covariances /= q.responsibilities.sum(axis=1)[:, None, None]
    parameters = regress_charts(X, q.responsibilities, q.positions, covariances, fit.min_noise)
    return MixtureMap.from_mixture(*parameters, fit.adjacent)


def run_e_step(
    X: Array, model: MixtureMap, q: VariationalPosterior, is_allowed: Array, is_clamped: bool
) -> tuple[VariationalPosterior, float]:
    """Update q, or if clamped only q(chart). Also return the mean negative evidence lower bound."""
    log_joint, factors = model.infer_factors(X)
    # Given the row and chart c, g has the mean images[c] and the precision V[c].
    images = model.frames @ factors + model.centres[:, :, None]
    inverse_frames = np.linalg.inv(model.frames)
    V = inverse_frames.mT @ model.precisions @ inverse_frames
    positions, covariances = q.positions, q.covariances
    if not is_clamped:
        covariances = np.linalg.inv(np.tensordot(q.responsibilities, V, (0, 0)))
        weighted_images = np.einsum("cn,cjn->jn", q.responsibilities, V @ images)
        positions = np.einsum("nij,jn->in", covariances, weighted_images)
    differences = images - positions
    twice_kl = np.einsum("cin,cin->cn", differences, V @ differences) - len(positions)
    twice_kl += np.tensordot(V, covariances, ((1, 2), (1, 2)))
    twice_kl -= np.linalg.slogdet(covariances)[1] + np.linalg.slogdet(V)[1][:, None]
    responsibilities, bounds = compute_responsibilities(log_joint - 0.5 * twice_kl, is_allowed)
    return VariationalPosterior(responsibilities, positions, covariances), -float(bounds.mean())
