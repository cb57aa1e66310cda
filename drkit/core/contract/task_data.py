"""The rows, targets and moments that a task holds."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from drkit import numerics
from drkit.errors import InputError
from drkit.numerics import Array, Matrix, is_sparse

type _Moments = numerics.Moments


@dataclass(frozen=True, eq=False, kw_only=True)
class TaskData:
    """The data of a `Task`, which documents the fields."""

    X: Matrix
    y: Array | None = None
    classes: Array | None = None
    weights: Array | None = None
    feature_names: tuple[str, ...] | None = None
    levels: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    streamed_moments: _Moments | None = None  #: of all rows, when X is only a sample of them
    #: The user's row count, and which of those rows X holds; None if it holds all.
    input_rows: tuple[int, Array] | None = None

    @property
    def n_rows(self) -> int:
        """The number of rows of ``X``."""
        return int(self.X.shape[0])

    @property
    def n_features(self) -> int:
        """The number of columns of ``X``."""
        return int(self.X.shape[1])

    @property
    def n_classes(self) -> int:
        """The number of classes, or 0 without labels."""
        return 0 if self.classes is None else len(self.classes)

    def take_input_rows(self, name: str, values: Array) -> Array:
        """Select the rows that ``X`` holds from a parameter with one row for each input row.

        Parameters
        ----------
        name : str
            The parameter, for the error message.
        values : ndarray of shape (n_samples, ...)

        Returns
        -------
        ndarray of shape (n_rows, ...)
        """
        row_count, indices = self.input_rows or (self.n_rows, np.arange(self.n_rows))
        if len(values) != row_count:
            raise InputError(f"{name} has {len(values):,} rows, but X has {row_count:,}.")
        return np.asarray(values[indices])

    @property
    def streamed(self) -> bool:
        """Whether ``X`` is only a sample, so that the fit must come from `moments`."""
        return self.streamed_moments is not None

    @property
    def prefers_moments(self) -> bool:
        """Whether to solve in the (n_features, n_features) form, from `moments`."""
        return self.streamed or (not is_sparse(self.X) and self.n_rows >= self.n_features)

    def moments(self) -> numerics.Moments:
        """Return the first and second moments of all rows, also if ``X`` is only a sample.

        Returns
        -------
        drkit.numerics.Moments
            With ``count``, ``mean`` of shape (n_features,), ``scatter`` of shape
            (n_features, n_features), ``class_counts`` of shape (n_classes,) and ``class_sums`` of
            shape (n_classes, n_features). Each row counts with its weight.
        """
        codes = self.y if self.n_classes else None
        return self.streamed_moments or numerics.Moments.from_rows(
            self.X, codes, self.n_classes, weights=self.weights
        )
