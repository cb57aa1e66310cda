"""The positions of indicator columns in a one-hot encoding of mixed data."""

import numpy as np

from drkit.numerics.types import Array


class IndicatorLayout:
    """Maps each input column to consecutive encoded columns: one for each level, or a single one.

    Parameters
    ----------
    level_counts : ndarray of int of shape (n_features,)
        The number of levels of each column, or 0 for a numeric column.

    Attributes
    ----------
    widths, starts : ndarray of int of shape (n_features,)
        The number of encoded columns of each input column, and the index of the first.
    """

    def __init__(self, level_counts: Array) -> None:
        self.level_counts, self.widths = level_counts, np.maximum(level_counts, 1)
        self.starts: Array = np.cumsum(self.widths) - self.widths

    def locate_cells(self, X: Array) -> Array:
        """Find the encoded column of each cell. A negative code gets that of the first level.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            Numbers, and level codes in the categorical columns.

        Returns
        -------
        ndarray of int32 of shape (n_samples, n_features)
        """
        indices: Array = np.where((self.level_counts > 0) & (X > 0), X, 0).astype(np.int32)
        indices += self.starts.astype(np.int32)
        return indices

    def collapse_rows(self, encoded: Array) -> Array:
        """Replace each column's indicators by the code of the largest.

        Parameters
        ----------
        encoded : ndarray of shape (n_samples, n_encoded)

        Returns
        -------
        ndarray of shape (n_samples, n_features)
        """
        rows = encoded[:, self.starts]
        for j in np.flatnonzero(self.level_counts):
            rows[:, j] = encoded[:, self.starts[j] : self.starts[j] + self.widths[j]].argmax(axis=1)
        return rows
