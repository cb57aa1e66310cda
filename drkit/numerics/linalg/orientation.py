"""Conventions for the sign and rotation of axes, which solvers leave undetermined."""

import numpy as np

from drkit.numerics.types import Array


def compute_axis_signs(columns: Array) -> Array:
    """Compute the sign that makes each column's entry of largest magnitude positive.

    Among entries that tie up to round-off, as in symmetric data, the first one decides.

    Parameters
    ----------
    columns : ndarray of shape (n_rows, n_axes)

    Returns
    -------
    ndarray of shape (n_axes,)
        +1 or -1, in the dtype of ``columns``.
    """
    magnitudes = np.abs(columns.T, order="C")  # Reductions along short rows are slow.
    pivots = (magnitudes >= magnitudes.max(axis=1, keepdims=True) * (1 - 1e-5)).argmax(axis=1)
    return np.where(columns[pivots, np.arange(len(pivots))] < 0, -1, 1).astype(columns.dtype)


def compute_principal_rotation(centered: Array) -> Array:
    """Compute the rotation of an embedding onto its principal axes.

    Parameters
    ----------
    centered : ndarray of shape (n_samples, n_components)
        Coordinates with zero column means.

    Returns
    -------
    ndarray of shape (n_components, n_components)
        An orthogonal ``R``. The columns of ``centered @ R`` are uncorrelated, in descending order
        of variance, and follow `compute_axis_signs`.
    """
    left_vectors, _, right_vectors = np.linalg.svd(centered, full_matrices=False)
    return np.asarray(right_vectors.T * compute_axis_signs(left_vectors))
