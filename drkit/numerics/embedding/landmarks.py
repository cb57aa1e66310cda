"""Selection of landmark rows, and distances to them."""

from collections.abc import Callable

import numpy as np

from drkit.numerics.distances.pairwise import pairwise_distances
from drkit.numerics.types import Array, Matrix, Metric


def select_random_landmarks(n_rows: int, count: int, rng: np.random.Generator) -> Array:
    """Draw landmarks uniformly, so that they follow the density of the data.

    Parameters
    ----------
    n_rows : int
    count : int
        The maximum number of landmarks.
    rng : numpy.random.Generator

    Returns
    -------
    ndarray of int of shape (min(count, n_rows),)
        Distinct row indices in ascending order.
    """
    if count >= n_rows:
        return np.arange(n_rows)
    return np.sort(rng.choice(n_rows, count, replace=False))


def select_maxmin_landmarks(
    distances_from: Callable[[int, float], Array], n_rows: int, count: int, rng: np.random.Generator
) -> Array:
    """Select landmarks by farthest-point sampling, so that they cover the data evenly.

    Parameters
    ----------
    distances_from : callable
        ``distances_from(row, limit)`` returns the distances from a row to all rows. It may return
        infinity for those beyond ``limit``.
    n_rows : int
    count : int
        The maximum number of landmarks.
    rng : numpy.random.Generator
        Draws the first landmark.

    Returns
    -------
    ndarray of int of shape (min(count, n_rows),)
        Distinct row indices in order of selection.
    """
    landmarks = np.empty(min(count, n_rows), np.intp)
    min_distances = np.full(n_rows, np.inf)
    row = int(rng.integers(n_rows))
    for index in range(len(landmarks)):
        landmarks[index] = row
        np.minimum(min_distances, distances_from(row, min_distances[row]), out=min_distances)
        min_distances[row] = -1
        row = int(min_distances.argmax())
    return landmarks


def select_distant_landmarks(
    distances: Array, landmarks: Array, count: int, rng: np.random.Generator
) -> Array:
    """Draw further landmarks with probability proportional to their squared distance.

    This is the seeding of k-means++. It finds the outliers and small clusters that a sample missed.

    Parameters
    ----------
    distances : ndarray of shape (n_samples,)
        Each row's distance to its nearest landmark.
    landmarks : ndarray of int
        The indices of the current landmarks.
    count : int
        The number of further landmarks.
    rng : numpy.random.Generator

    Returns
    -------
    ndarray of int of shape (count,)
        Row indices in ascending order.
    """
    # The largest ratios of weight to exponential noise are a weighted sample without replacement.
    keys = np.square(distances, dtype=np.float64) / rng.exponential(size=len(distances))
    keys[landmarks] = -1
    return np.sort(np.argsort(-keys)[:count])


def compute_landmark_distances(X: Matrix, landmarks: Array | None, metric: Metric) -> Array:
    """Compute the distances from every row to the landmarks.

    Parameters
    ----------
    X : ndarray or csr_array of shape (n_samples, n_features)
        The rows, or their distance matrix if ``metric`` is ``"precomputed"``.
    landmarks : ndarray of int of shape (n_landmarks,) or None
        Row indices; None for all rows.
    metric : str

    Returns
    -------
    ndarray of shape (n_samples, n_landmarks)
        A new array.
    """
    if metric == "precomputed":
        return np.array(X) if landmarks is None else np.take(X, landmarks, axis=1)
    return pairwise_distances(X, None if landmarks is None else X[landmarks], metric)
