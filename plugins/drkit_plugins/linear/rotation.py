"""Rotate loadings toward simple structure, where each feature loads on few factors."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from drkit.numerics import Array, compute_axis_signs
from drkit_plugins.linear import solvers

type RotationName = Literal["varimax", "promax", "oblimin"]

# Initializations of varimax. Heuristic: more find the global maximum more often, in more time.
_START_COUNT = 4
# Iterations per initialization. Heuristic: it bounds the time of a rotation that stalls.
_MAX_ITERATIONS = 3000


@dataclass(frozen=True, eq=False)
class Rotation:
    """Uncorrelated unit-variance factors z become ``z @ matrix``, and L z is unchanged."""

    matrix: Array
    pattern: Array  #: features x factors: the weight of each rotated factor in each feature
    converged: bool = True

    @property
    def correlations(self) -> Array:
        return self.matrix.T @ self.matrix

    @property
    def variances(self) -> Array:
        """Each factor's part of the common variance; correlated factors split their covariance."""
        return np.asarray((self.correlations * (self.pattern.T @ self.pattern)).sum(axis=0))


def rotate_loadings(
    loadings: Array, name: RotationName | None, kaiser_normalization: bool = True
) -> Rotation:
    """Rotate loadings (features x factors), sort by descending variance, and fix the signs."""
    if name is None or loadings.shape[1] == 1:
        signs = compute_axis_signs(loadings)
        return Rotation(np.diag(signs), loadings * signs)
    # Kaiser normalization gives every feature the same weight.
    norms = np.linalg.norm(loadings, axis=1)
    normalized = loadings[norms > 0] / norms[norms > 0, None]
    # Otherwise all features get one scale, because the solvers' tolerances assume norms near 1.
    weighted = normalized if kaiser_normalization else loadings / norms.max()
    # R's promax always normalizes in its varimax step.
    matrix, converged = maximize_varimax(normalized if name == "promax" else weighted)
    if name == "promax":
        matrix = matrix @ _fit_promax(weighted @ matrix)
    elif name == "oblimin":
        matrix, converged = solvers.minimize_quartimin(weighted, matrix, _MAX_ITERATIONS)
    unsorted = Rotation(matrix, loadings @ np.linalg.inv(matrix).T)
    order = np.argsort(-unsorted.variances, kind="stable")
    signs = compute_axis_signs(unsorted.pattern[:, order])
    return Rotation(matrix[:, order] * signs, unsorted.pattern[:, order] * signs, converged)


def maximize_varimax(loadings: Array, start_count: int = _START_COUNT) -> tuple[Array, bool]:
    """Maximize the variance of the squared loadings. Return the rotation, and if it converged."""
    k, rng = loadings.shape[1], np.random.default_rng(0)
    # The criterion is stationary at the unrotated axes of symmetric data, and has local maxima.
    starts = [np.eye(k), *np.linalg.qr(rng.normal(size=(start_count - 1, k, k)))[0]]
    results = [_iterate_varimax(loadings, start) for start in starts]
    return max(results, key=lambda result: result[0])[1:]


def _iterate_varimax(loadings: Array, rotation: Array) -> tuple[float, Array, bool]:
    """Return the criterion at a local maximum, its rotation, and whether it converged."""
    damping, previous = 0.0, -np.inf
    for _ in range(_MAX_ITERATIONS):
        rotated = loadings @ rotation
        deviations = rotated**2 - np.mean(rotated**2, axis=0)
        criterion = float(np.vdot(deviations, deviations))
        gradient = loadings.T @ (rotated * deviations)
        projected = rotation.T @ gradient  # Symmetric at a stationary point.
        scale = np.vdot(rotated**2, rotated**2) / len(rotation)
        if np.abs(projected - projected.T).max() <= 1e-7 * scale:
            return criterion, rotation, True
        # The undamped step can oscillate around a sharp maximum; a proximal term prevents that.
        min_gain = 1e-3 * np.sum((projected - projected.T) ** 2) / scale
        if criterion - previous < min_gain or len(rotation) == 2:
            damping = scale / 2
        left, _, right = np.linalg.svd(gradient + damping * rotation)
        rotation, previous = left @ right, criterion
    return criterion, rotation, False


def _fit_promax(loadings: Array) -> Array:
    """Fit a rotation to the signed 4th powers of varimax loadings (Hendrickson and White 1964)."""
    matrix = np.linalg.inv(np.linalg.lstsq(loadings, loadings * np.abs(loadings) ** 3)[0]).T
    return np.asarray(matrix / np.linalg.norm(matrix, axis=0))
