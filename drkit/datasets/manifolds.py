"""Samples from manifolds with known intrinsic coordinates."""

from numbers import Integral
from typing import NamedTuple

import numpy as np

from drkit.errors import InputError
from drkit.numerics import Array


class Manifold(NamedTuple):
    """A sample from a manifold.

    Attributes
    ----------
    X : ndarray of shape (n_samples, n_features)
        The noisy points.
    coordinates : ndarray of shape (n_samples, dimension)
        The intrinsic coordinates of each point.
    labels : ndarray of int, shape (n_samples,)
        Classes for coloring a plot: six bands along the first coordinate, or the clusters.
    """

    X: Array
    coordinates: Array
    labels: Array


def swiss_roll(n_samples: int = 1500, noise: float = 0.05, random_state: int = 0) -> Manifold:
    """Sample a Swiss roll: a rolled-up rectangle.

    Parameters
    ----------
    n_samples : int, default 1500
        The number of rows.
    noise : float, default 0.05
        The standard deviation of the Gaussian noise on each feature.
    random_state : int, default 0
        The seed.

    Returns
    -------
    Manifold
        ``X`` has shape (n_samples, 3). ``coordinates`` has shape (n_samples, 2): the arc
        length and the height, which preserve geodesic distances.
    """
    rng, (u, height) = _draw_uniform(n_samples, 2, random_state)
    return _build_roll(u, height, noise, rng)


def broken_swiss_roll(
    n_samples: int = 1500, noise: float = 0.05, random_state: int = 0
) -> Manifold:
    """Sample a Swiss roll without its middle fifth, so that its graph may be disconnected.

    Parameters
    ----------
    n_samples : int, default 1500
        The number of rows.
    noise : float, default 0.05
        The standard deviation of the Gaussian noise on each feature.
    random_state : int, default 0
        The seed.

    Returns
    -------
    Manifold
        ``X`` has shape (n_samples, 3). ``coordinates`` has shape (n_samples, 2): the arc
        length and the height.
    """
    rng, (u, height) = _draw_uniform(n_samples, 2, random_state)
    return _build_roll(0.8 * u + 0.2 * (u > 0.5), height, noise, rng)


def changing_swiss_roll(
    n_samples: int = 1500, noise: float = 0.05, random_state: int = 0
) -> Manifold:
    """Sample a Swiss roll with a density that decreases toward its outer end.

    Parameters
    ----------
    n_samples : int, default 1500
        The number of rows.
    noise : float, default 0.05
        The standard deviation of the Gaussian noise on each feature.
    random_state : int, default 0
        The seed.

    Returns
    -------
    Manifold
        ``X`` has shape (n_samples, 3). ``coordinates`` has shape (n_samples, 2): the arc
        length and the height.
    """
    rng, (u, height) = _draw_uniform(n_samples, 2, random_state)
    return _build_roll((u + 2 * u**2) / 3, height, noise, rng)


def helix(n_samples: int = 1500, noise: float = 0.05, random_state: int = 0) -> Manifold:
    """Sample a closed curve that winds eight times around a torus.

    Parameters
    ----------
    n_samples : int, default 1500
        The number of rows.
    noise : float, default 0.05
        The standard deviation of the Gaussian noise on each feature.
    random_state : int, default 0
        The seed.

    Returns
    -------
    Manifold
        ``X`` has shape (n_samples, 3). ``coordinates`` has shape (n_samples, 1): the angle.
    """
    rng, (u,) = _draw_uniform(n_samples, 1, random_state)
    angle = 2 * np.pi * u
    radius = 2 + np.cos(8 * angle)
    features = [radius * np.cos(angle), radius * np.sin(angle), np.sin(8 * angle)]
    return _build_manifold(features, [angle], noise, rng)


def twin_peaks(n_samples: int = 1500, noise: float = 0.01, random_state: int = 0) -> Manifold:
    """Sample the surface ``z = sin(pi x) tanh(3 y)`` over a square.

    Parameters
    ----------
    n_samples : int, default 1500
        The number of rows.
    noise : float, default 0.01
        The standard deviation of the Gaussian noise on each feature.
    random_state : int, default 0
        The seed.

    Returns
    -------
    Manifold
        ``X`` has shape (n_samples, 3). ``coordinates`` has shape (n_samples, 2): x and y.
    """
    rng, square = _draw_uniform(n_samples, 2, random_state)
    x, y = 2 * square - 1
    return _build_manifold([x, y, np.sin(np.pi * x) * np.tanh(3 * y)], [x, y], noise, rng)


def clusters(n_samples: int = 1500, noise: float = 0.05, random_state: int = 0) -> Manifold:
    """Sample five spherical clusters that thin bridges join into a chain.

    Parameters
    ----------
    n_samples : int, default 1500
        The number of rows.
    noise : float, default 0.05
        The standard deviation of the Gaussian noise on each feature.
    random_state : int, default 0
        The seed.

    Returns
    -------
    Manifold
        ``X`` has shape (n_samples, 3). ``coordinates`` has shape (n_samples, 1): the
        position along the chain.
    """
    rng, (u, v) = _draw_uniform(n_samples, 2, random_state)
    centers = np.array([[0, 0, 0], [8, 0, 2], [9, 8, 0], [2, 9, 6], [0, 2, 10]])
    on_bridge = v < 0.1
    position = np.where(on_bridge, 4 * u, np.floor(5 * u))
    features = [
        np.interp(position, range(5), column) + rng.normal(0, 0.7, n_samples) * ~on_bridge
        for column in centers.T
    ]
    manifold = _build_manifold(features, [position], noise, rng)
    return manifold._replace(labels=position.round().astype(int))


def intersecting(n_samples: int = 1500, noise: float = 0.01, random_state: int = 0) -> Manifold:
    """Sample a self-intersecting band in the shape of a figure eight.

    Parameters
    ----------
    n_samples : int, default 1500
        The number of rows.
    noise : float, default 0.01
        The standard deviation of the Gaussian noise on each feature.
    random_state : int, default 0
        The seed.

    Returns
    -------
    Manifold
        ``X`` has shape (n_samples, 3). ``coordinates`` has shape (n_samples, 2): the angle
        and the height.
    """
    rng, (u, height) = _draw_uniform(n_samples, 2, random_state)
    angle = 2 * np.pi * u
    features = [np.cos(angle), np.cos(angle) * np.sin(angle), 2 * height]
    return _build_manifold(features, [angle, 2 * height], noise, rng)


def difficult(n_samples: int = 1500, noise: float = 0.01, random_state: int = 0) -> Manifold:
    """Sample a five-dimensional cube that is embedded nonlinearly in ten dimensions.

    Parameters
    ----------
    n_samples : int, default 1500
        The number of rows.
    noise : float, default 0.01
        The standard deviation of the Gaussian noise on each feature.
    random_state : int, default 0
        The seed.

    Returns
    -------
    Manifold
        ``X`` has shape (n_samples, 10). ``coordinates`` has shape (n_samples, 5): the
        position in the cube.
    """
    rng, cube = _draw_uniform(n_samples, 5, random_state)
    angles = 2 * cube + 0.5 * np.roll(cube, 1, axis=0) ** 2
    return _build_manifold([*np.cos(angles), *np.sin(angles)], list(cube), noise, rng)


def _draw_uniform(n_samples: int, dimension: int, seed: int) -> tuple[np.random.Generator, Array]:
    """Return a generator and points of the unit cube, of shape (dimension, n_samples)."""
    if not isinstance(n_samples, Integral) or int(n_samples) < 1:
        raise InputError(f"n_samples must be a positive integer; got {n_samples!r}.")
    rng = np.random.default_rng(seed)
    return rng, rng.random((dimension, int(n_samples)))


def _build_roll(u: Array, height: Array, noise: float, rng: np.random.Generator) -> Manifold:
    t = 1.5 * np.pi * (1 + 2 * u)
    arc_length = (t * np.sqrt(1 + t**2) + np.arcsinh(t)) / 2  # of the spiral r = t
    features = [t * np.cos(t), 21 * height, t * np.sin(t)]
    return _build_manifold(features, [arc_length, 21 * height], noise, rng)


def _build_manifold(
    features: list[Array], coordinates: list[Array], noise: float, rng: np.random.Generator
) -> Manifold:
    if not noise >= 0:
        raise InputError(f"noise must not be negative; got {noise!r}.")
    X = np.column_stack(features)
    first = coordinates[0]
    bands = np.digitize(first, np.linspace(first.min(), first.max(), 7)[1:-1])
    return Manifold(X + rng.normal(0, noise, X.shape), np.column_stack(coordinates), bands)
