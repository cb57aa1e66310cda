"""The preprocessing that a model stores, and replays for new rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from drkit.core.contract.notes import Note, emit_warnings
from drkit.core.inputs.categorical import decode_levels, read_mixed_features
from drkit.core.inputs.encoding import CategoryEncoding
from drkit.core.inputs.features import Features, convert_features
from drkit.core.inputs.imputation import fill_missing
from drkit.core.inputs.normalization import Normalization
from drkit.core.inputs.validation import clip_rounded_distances
from drkit.errors import InputError, Parameter
from drkit.numerics import Array, Matrix, is_sparse, require_memory, to_dense


@dataclass(frozen=True, eq=False, repr=False)
class Preprocessing:
    """The steps from input rows to the matrix that the method was fitted on.

    In order: level codes, normalization, imputation, centering and scaling, and indicators. Only
    the last step changes the columns. Model files store the field names.
    """

    n_features: int
    dtype: Literal["float32", "float64"]
    sparse: bool = False
    fill: Array | None = None
    center: Array | None = None
    scale: Array | None = None
    keeps_gaps: bool = False  #: the method models missing values itself
    non_negative: bool = False
    columns: Array | None = None  #: for precomputed input, the training rows that were fitted
    is_distances: bool = False  #: negative round-off in precomputed distances becomes 0
    encoding: CategoryEncoding | None = None
    normalization: Normalization | None = None

    @property
    def categorical_columns(self) -> tuple[int, ...]:
        return self.encoding.columns if self.encoding else ()

    @property
    def encoded_width(self) -> int:
        """The number of columns, with one for each indicator."""
        return int(self.encoding.layout.widths.sum()) if self.encoding else self.n_features

    def read_features(self, X: Any, expected_names: Sequence[str] | None) -> Features:
        """Read new rows for `apply`, with the column types of the training rows."""
        return read_mixed_features(X, self.categorical_columns, expected_names)

    def apply(self, features: Features, notes: list[Note] | None = None) -> Matrix:
        """Return the preprocessed rows; ``features.X`` itself if no step changes it.

        Without a list of ``notes`` to append to, unseen levels and zero rows cause a warning.
        """
        new_notes: list[Note] = []
        X = self.impute_rows(self.encode_rows(features, new_notes if notes is None else notes))
        emit_warnings(new_notes)
        return self.expand_indicators(self.center_and_scale(X).astype(self.dtype, copy=False))

    def encode_rows(self, features: Features, notes: list[Note]) -> Features:
        """Return the rows with the training codes of their levels, and normalized."""
        if (width := features.X.shape[1]) != self.n_features:
            raise InputError(
                f"X has {width:,} columns, but the model was fitted on {self.n_features:,}."
            )
        if self.encoding:
            features = self.encoding.recode_levels(self.read_features(features, None), notes)
        if self.normalization is None:
            return features
        if self.normalization.name == "clr":
            features = replace(features, X=_convert_format(features.X, sparse=False))
        numbers = replace(features, X=mask_codes(features.X, self.categorical_columns))
        X = self._restore_codes(self.normalization.normalize_rows(numbers, notes), features.X)
        return convert_features(X, features.names)

    def impute_rows(self, features: Features) -> Matrix:
        """Validate encoded rows, fill their missing values, and convert their format."""
        X = features.X
        if features.has_missing and self.fill is None and not self.keeps_gaps:
            raise InputError(
                t"X has missing values (NaN) in {features.format_missing_columns()}. Fit with "
                t"{Parameter('missing', 'median')} or {Parameter('missing', 'mean')} to fill them."
            )
        if self.is_distances and is_sparse(X):
            raise InputError(
                "The distances of new rows must be dense: an absent entry of a sparse matrix may "
                "be zero or unknown. Pass the distance to every training row."
            )
        X = _convert_format(X, self.sparse and not self.encoding)
        if features.has_missing and self.fill is not None:
            X = fill_missing(X, self.fill)
        if self.is_distances:
            X = clip_rounded_distances(X)
        if self.non_negative and (X < 0).sum():
            indices = np.setdiff1d(np.flatnonzero((X < 0).sum(axis=0)), self.categorical_columns)
            if len(indices):
                # scikit-learn's estimator checks require the first four words.
                raise InputError(
                    "Negative values in data that must be non-negative: see "
                    f"{features.format_columns(indices)}."
                )
        return X if self.columns is None else X.take(self.columns, axis=1)

    def center_and_scale(self, X: Matrix) -> Matrix:
        """Return (X - center) / scale, or ``X`` itself if neither is set."""
        if self.center is None and self.scale is None:
            return X
        if not isinstance(X, np.ndarray):
            X = X.copy()
            X.data /= 1.0 if self.scale is None else self.scale[X.indices]
            return X
        # The subtraction runs in float64, whatever the dtypes of its input and output.
        center = 0.0 if self.center is None else self.center
        result: Array = np.subtract(X, center, out=np.empty(X.shape, self.dtype))
        if self.scale is not None:
            result /= self.scale.astype(self.dtype)
        return result

    def expand_indicators(self, X: Matrix) -> Matrix:
        """Replace the level codes by indicators, if the encoding is one-hot."""
        return self.encoding.expand_indicators(X, self.sparse) if self.encoding else X

    def invert(self, X: Array) -> Array:
        """Undo the indicators, the centering and scaling, and the normalization."""
        if self.encoding:
            X = self.encoding.collapse_indicators(X)
        if self.scale is not None:
            X = X * self.scale
        if self.center is not None:
            X = X + self.center
        if self.normalization is None:
            return X
        numbers = self.normalization.restore_rows(mask_codes(X, self.categorical_columns))
        return to_dense(self._restore_codes(numbers, X))

    def decode_rows(self, X: Array, names: tuple[str, ...] | None) -> Any:
        """Return a frame with levels in place of their codes; ``X`` itself if it has none."""
        if self.encoding is None:
            return X
        return decode_levels(self.encoding.attach_levels(convert_features(X, names)))

    def _restore_codes(self, X: Matrix, original: Matrix) -> Matrix:
        if self.encoding:
            X[:, self.encoding.columns] = original[:, self.encoding.columns]
        return X


def mask_codes(X: Matrix, categorical_columns: tuple[int, ...]) -> Matrix:
    """Return ``X`` with NaN for the level codes, which a normalization then leaves out."""
    if categorical_columns:
        X = X.copy()
        X[:, categorical_columns] = np.nan
    return X


def _convert_format(X: Matrix, sparse: bool) -> Matrix:
    if is_sparse(X) == sparse:
        return X
    if sparse:
        from scipy.sparse import csr_array

        return csr_array(X)
    n_bytes = 3 * X.shape[0] * X.shape[1] * X.dtype.itemsize  # The matrix and two working copies.
    require_memory(n_bytes, "Making X dense", "Use a method that takes sparse data, such as pca.")
    return to_dense(X)
