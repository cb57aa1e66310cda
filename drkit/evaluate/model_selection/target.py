"""The target that a comparison predicts: class labels or numbers."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drkit.core.contract.method import Method
from drkit.core.inputs.features import read_features
from drkit.core.inputs.targets import (
    ColumnKind,
    Labels,
    check_length,
    infer_column_kind,
    is_second_view,
    read_labels,
    resolve_target_kind,
)
from drkit.core.inputs.targets import TargetKind as TargetKind
from drkit.errors import InputError, Parameter
from drkit.numerics import Array, to_dense


@dataclass(frozen=True, eq=False)
class Target:
    #: Class codes with -1 for unlabeled, or numbers (one or more columns) with NaN for unknown.
    values: Array
    classes: Array | None = None

    @property
    def is_labeled(self) -> Array:
        """The mask of the rows that have a label, or a number in every column."""
        if self.classes is not None:
            return self.values >= 0
        return np.asarray(np.isfinite(self.values).reshape(len(self.values), -1).all(axis=1))

    @property
    def kind(self) -> ColumnKind:
        return "numeric" if self.classes is None else "labels"

    def clear_rows(self, is_cleared: Array) -> Target:
        """Return a copy in which the rows in the mask ``is_cleared`` are unlabeled."""
        values = self.values.copy()
        values[is_cleared] = np.nan if self.classes is None else -1
        return replace(self, values=values)

    def decode_values(self) -> Array:
        """Return the original labels with None for unlabeled rows, or the numbers."""
        if self.classes is None:
            return self.values
        return Labels(self.values, self.classes).decode_values()

    def build_confusion_matrix(self, rows: Array, predictions: Array) -> Any:
        """Build a DataFrame that counts the actual (rows) against the predicted (columns) class."""
        import pandas as pd

        assert self.classes is not None
        counts = np.zeros((len(self.classes),) * 2, np.int64)
        np.add.at(counts, (self.values[rows], predictions), 1)
        index = pd.Index(self.classes, name="actual", tupleize_cols=False)
        return pd.DataFrame(counts, index, index.rename("predicted"))

    def encode_for_sklearn(self, indices: Array) -> Array:
        """Return y of these labeled rows, as the original labels if scikit-learn accepts them."""
        values: Array = self.values[indices]
        if (labels := self.classes) is None:
            return values
        if labels.dtype.kind == "O" and all(isinstance(label, str) for label in labels):
            labels = labels.astype(str)
        kind = labels.dtype.kind
        is_supported = kind in "biuU" or (kind == "f" and not (labels % 1).any())
        return labels[values] if is_supported and len(set(labels)) == len(labels) else values

    def encode_for_method(self, method: Method, indices: Array | slice) -> Any:
        """Return y of these rows, in a form whose kind ``reduce`` cannot misread."""
        traits, values = method.get_active_traits(), self.values[indices]
        if self.classes is not None:
            import pandas as pd  # A worker that fits without labels does not need it.

            return pd.Categorical.from_codes(values, range(len(self.classes)))
        if traits.y != "labels":
            return values
        if traits.needs_y:
            raise InputError(
                t"{method.name} needs class labels, but the target is numeric. If its numbers "
                t"name classes, pass {Parameter('target', 'labels')}."
            )
        return None


def read_target(
    y: Any, n_rows: int, kind: TargetKind = "auto", fallback: ColumnKind | None = None
) -> Target | None:
    """Validate and encode y. With ``kind="auto"``, `infer_column_kind` decides, or ``fallback``."""
    kind = resolve_target_kind(kind, y)
    if y is None:
        return None
    if isinstance(y, str):
        advice = "Pass a method name by keyword."
        raise InputError(t"{Parameter('y')} must hold one value per row; got {y!r}. {advice}")
    if kind != "labels" and is_second_view(y) and _has_multiple_columns(y):
        numbers = to_dense(read_features(y, name="y").X).astype(np.float64)
        check_length(len(numbers), n_rows)
        return Target(numbers)
    labels = read_labels(y, n_rows)
    is_numeric = labels.classes.dtype.kind in "biuf"
    if kind == "auto":
        kind = infer_column_kind(labels, fallback)
    if kind == "labels":
        return Target(labels.codes, labels.classes)
    if not is_numeric:
        raise InputError(t"A numeric target is requested, but {Parameter('y')} is not numeric.")
    return Target(np.append(labels.classes.astype(np.float64), np.nan)[labels.codes])


def _has_multiple_columns(y: Any) -> bool:
    shape = np.shape(getattr(y, "X", y))
    return len(shape) > 1 and shape[1] > 1
