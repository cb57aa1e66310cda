"""The fitted model, with its parameters, diagnostics and notes."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from drkit.core.contract.maps import Map, NeighborMap, TransformKind
from drkit.core.contract.notes import Note
from drkit.core.inputs.features import read_features
from drkit.core.inputs.preprocessing_steps import Preprocessing
from drkit.core.inputs.schema import TableSchema
from drkit.core.inputs.table_matching import conform_table
from drkit.core.model.archive import read_archive, write_archive
from drkit.core.model.classification import ClassificationMixin
from drkit.core.model.outliers import DeferredStatistics, OutlierScorer, OutlierStatistics
from drkit.core.model.prediction import LabeledScores
from drkit.core.streaming.dispatch import is_blockwise, open_blocks
from drkit.errors import InputError
from drkit.numerics import Array
from drkit.utils.files import FilePath
from drkit.utils.immutable import FrozenMapping, make_read_only

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Info(ClassificationMixin):
    """A fitted model and its report: the second result of `reduce`.

    It is immutable. Each entry of ``diagnostics`` can also be read as an attribute, as in
    ``info.loadings``.

    Attributes
    ----------
    method : str
        The registered name of the method.
    params : mapping of str to object
        The parameter values that the fit used, including those selected from the data.
    n_components : int
        The number of columns of the scores.
    n_samples : int
        The number of input rows.
    feature_names : tuple of str or None
        The names of the input columns.
    seconds : float
        The wall-clock time of the fit.
    diagnostics : mapping of str to object
        Method-specific results, such as ``explained_variance_ratio``.
    notes : tuple of Note
        Changes to the data, and reasons to check the result.
    supervised : bool
        Whether the method used ``y``. If so, the training scores overstate class separation.
    view_only : bool
        Whether the embedding is for visualization, and unsuitable as features for another model.
    preprocessing : Preprocessing
        The encoding, normalization, imputation and scaling that `transform` applies first.
    map : Map
        The mapping from preprocessed rows to scores.
    inverse : Map or None
        The mapping from scores to preprocessed rows; None after precomputed input.
    labelled : LabeledScores or None
        The training scores and labels that `predict` uses; None after a fit without labels.
    outlier_statistics : object or None
        The aggregates of the training rows that `score_outliers` needs beyond the mappings.
    schema : TableSchema or None
        How the training table was read; pass it as ``read_table(schema=)`` for later files. None
        unless the input was a `Table` from a file.
    """

    method: str
    params: Mapping[str, Any]
    n_components: int
    n_samples: int
    feature_names: tuple[str, ...] | None
    seconds: float
    diagnostics: Mapping[str, Any]
    notes: tuple[Note, ...]
    supervised: bool
    view_only: bool
    preprocessing: Preprocessing
    map: Map
    inverse: Map | None
    labelled: LabeledScores | None
    outlier_statistics: OutlierStatistics | DeferredStatistics | None = None
    schema: TableSchema | None = None

    def __post_init__(self) -> None:
        for name in ("params", "diagnostics"):
            object.__setattr__(self, name, FrozenMapping(getattr(self, name)))

    @property
    def n_features(self) -> int:
        """The number of input columns."""
        return self.preprocessing.n_features

    @property
    def categories(self) -> dict[str | int, tuple[str, ...]]:
        """The training levels of each categorical column, by its name or else its index."""
        encoding, names = self.preprocessing.encoding, self.feature_names
        levels = encoding.level_names if encoding else {}
        return {names[j] if names else j: column_levels for j, column_levels in levels.items()}

    @property
    def encoded_names(self) -> tuple[str, ...] | None:
        """The names of the rows of ``loadings``: each feature, or ``column=level`` if one-hot."""
        encoding = self.preprocessing.encoding
        return encoding.build_names(self.feature_names) if encoding else self.feature_names

    @property
    def column_loadings(self) -> Array:
        """The ``loadings`` by input column, of shape (n_features, n_components).

        A one-hot column has the Euclidean norm of the loadings of its levels.
        """
        loadings: Array = self.loadings
        encoding = self.preprocessing.encoding
        if encoding is None or encoding.indicator_values is None:
            return loadings
        starts = encoding.layout.starts
        rows, norms = loadings[starts], np.hypot.reduceat(abs(loadings), starts)
        rows[list(encoding.columns)] = norms[list(encoding.columns)]
        return rows

    @property
    def transform_kind(self) -> TransformKind:
        """How `transform` computes scores: ``"exact"``, ``"nystrom"`` or ``"interpolated"``."""
        return self.map.kind

    def transform(self, X_new: Any) -> Array:
        """Compute the scores of new rows, after the preprocessing of the training rows.

        Parameters
        ----------
        X_new : array-like, frame, sparse matrix, AnnData or Table of shape (n_new, n_features)
            New rows, in any format that `reduce` accepts. Named columns are matched by name. A dict
            or a pandas Series is one row. After precomputed input, the distances or kernel values
            of shape (n_new, n_samples).

        Returns
        -------
        ndarray of shape (n_new, n_components)
            float32 for float32 input, and otherwise float64. For Dask, Parquet and Zarr input, a
            lazy Dask array.
        """
        if is_blockwise(X_new):
            meta = np.empty((0, self.n_components), self.preprocessing.dtype)
            return cast(Array, open_blocks(X_new).apply(self.transform, meta))
        rows = conform_table(X_new, self.schema)
        features = self.preprocessing.read_features(rows, self.feature_names or ())
        scores = self.map.transform(make_read_only(self.preprocessing.apply(features)))
        return _check_finite(np.ascontiguousarray(scores, features.X.dtype))

    def inverse_transform(self, scores: Any) -> Array:
        """Reconstruct rows from scores.

        Parameters
        ----------
        scores : array-like of shape (n_new, n_components)
            Points of the embedding.

        Returns
        -------
        ndarray or pandas.DataFrame of shape (n_new, n_features)
            The rows, in the original units; a frame if there are categorical columns. A
            ``normalization`` is undone except for the size of each row, which it discards.

        Raises
        ------
        InputError
            If the model was fitted on precomputed input.
        """
        if self.inverse is None:
            raise InputError("A fit on precomputed input has no features to reconstruct.")
        features = read_features(scores, name="scores")
        if features.X.shape[1] != self.n_components or features.has_missing:
            raise InputError(f"scores must have {self.n_components} columns and no missing value.")
        rows = self.inverse.transform(features.X.astype(self.preprocessing.dtype, copy=False))
        # The nearest training row is returned as it is, with any missing values.
        is_stored = isinstance(self.inverse, NeighborMap) and self.inverse.n_neighbors == 1
        rows = np.asarray(self.preprocessing.invert(rows), features.X.dtype)
        rows = rows if is_stored else _check_finite(rows)
        return cast(Array, self.preprocessing.decode_rows(rows, self.feature_names))

    def score_outliers(
        self, X_new: Any, *, false_alarm_rate: float = 0.01, contributions: bool = False
    ) -> pd.DataFrame:
        """Flag the new rows that are unlike the training rows.

        Parameters
        ----------
        X_new : array-like, frame, sparse matrix or Table of shape (n_new, n_features)
            New rows, as for `transform`.
        false_alarm_rate : float, default 0.01
            The probability that a new row from the training distribution is flagged.
        contributions : bool, default False
            Add a column such as ``"q: height"`` for each statistic and feature. A row's
            contributions sum to its statistic.

        Returns
        -------
        pandas.DataFrame with n_new rows
            ``is_outlier``, and for a linear model ``t2``, ``t2_limit``, ``q`` and ``q_limit``; for
            any other, ``distance`` and ``distance_limit``. All refer to the preprocessed rows.

        Raises
        ------
        InputError
            After a precomputed kernel, or if a format 1 model lacks the statistics.
        """
        rows = conform_table(X_new, self.schema)
        return self._outlier_scorer.build_frame(rows, false_alarm_rate, contributions)

    @cached_property
    def _outlier_scorer(self) -> OutlierScorer:
        model = (self.preprocessing, self.feature_names, self.map, self.inverse, self.params)
        return OutlierScorer.from_model(self.outlier_statistics, *model)

    def save(self, path: FilePath) -> None:
        """Write the model atomically to one file of arrays and JSON, which `load` reads.

        The file can contain training rows, scores and labels.

        Parameters
        ----------
        path : str or path-like
            The file to create or replace.
        """
        if self.labelled is not None:
            self.labelled.resolve_calibration()
        write_archive({field.name: getattr(self, field.name) for field in fields(self)}, path)

    def __getattr__(self, name: str) -> Any:
        diagnostics = vars(self).get("diagnostics", {})
        if name in diagnostics:
            return diagnostics[name]
        raise AttributeError(f"info has no {name!r}; its diagnostics are {list(diagnostics)}.")

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.diagnostics]

    def __repr__(self) -> str:
        parts = {
            "params": ", ".join(
                f"{key}={_format_value(value)}" for key, value in self.params.items()
            ),
            "diagnostics": ", ".join(
                f"{key}={_format_value(value)}" if np.isscalar(value) else key
                for key, value in self.diagnostics.items()
            ),
            "transform": self.transform_kind
            + (", for visualization only" if self.view_only else ""),
        }
        if "explained_variance_ratio" in self.diagnostics:
            parts["variance kept"] = f"{self.explained_variance_ratio.sum():.1%}"
        lines = [f"{label}: {text}" for label, text in parts.items() if text]
        lines += [f"{'warning' if note.serious else 'note'}: {note}" for note in self.notes]
        wrap = textwrap.TextWrapper(96, initial_indent="  ", subsequent_indent="    ").fill
        heading = (
            f"{self.method}: {self.n_samples:,} x {self.n_features:,} -> "
            f"{self.n_components} in {self.seconds:.2g} s"
        )
        return "\n".join([heading, *map(wrap, lines)])


def load(path: FilePath) -> Info:
    """Read a model that `Info.save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str or path-like
        The model file.

    Returns
    -------
    Info

    Raises
    ------
    InputError
        If the file is unreadable or damaged, or needs a newer release or an absent plugin.
    """
    return read_archive(path, Info)


def _format_value(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else textwrap.shorten(repr(value), 40)


def _check_finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise InputError("The result overflows: some rows are too far from the training data.")
    return values
