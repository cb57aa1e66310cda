"""Collect the per-row columns of a page: labels, predictions, quality, metadata and features."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from drkit.core.inputs.alignment import check_row_alignment
from drkit.core.inputs.annotated import get_obs, is_anndata
from drkit.core.inputs.features import Features
from drkit.core.inputs.frames import is_frame, is_pandas_frame
from drkit.core.inputs.table import Table
from drkit.core.inputs.targets import Labels, has_categorical_dtype, infer_column_kind, read_labels
from drkit.errors import InputError
from drkit.evaluate.explain import compute_explained_fractions
from drkit.numerics import Array, to_dense
from drkit.plot.colors import read_column
from drkit.plot.report.subject import Subject

# Heuristics that bound the file size, at about 5 bytes for each value, and the length of the menu.
# Features fill the preferred count of values, and exceed it only to reach _MIN_FEATURES.
_PREFERRED_VALUE_COUNT, _MAX_VALUE_COUNT = 4_000_000, 10_000_000
_MIN_FEATURES, _MAX_FEATURES = 20, 1_000
_MAX_RANKING_ROWS = 10_000  # Features are ranked on a sample of this size, to bound the time.

type Role = Literal["label", "prediction", "quality", "metadata", "feature"]


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    role: Role
    #: Numbers have the shape (n_rows,), or (n_embeddings, n_rows) for a quality measure.
    values: Labels | Array


def list_result_columns(subject: Subject) -> Iterator[Column]:
    """Yield the target, the predictions and the per-row measures."""
    target, name = subject.target, subject.target_name
    if target and target.classes is not None:
        yield Column(name, "label", Labels(target.values, target.classes))
        kind = "held-out prediction" if subject.comparison else "prediction (not held out)"
        for method, codes in subject.predictions.items():
            yield Column(f"{method} {kind}", "prediction", Labels(codes, target.classes))
            if subject.comparison:
                outcomes = np.where(codes < 0, -1, codes != target.values)
                labels = Labels(outcomes, np.array(["correct", "incorrect"]))
                yield Column(f"{method} held-out errors", "prediction", labels)
    elif target:
        columns = target.values.reshape(subject.row_count, -1).T
        for number, values in enumerate(columns, 1):
            yield Column(name if len(columns) == 1 else f"{name} {number}", "label", values)
    for measure in subject.measures:
        values = np.full((len(subject.results), subject.row_count), np.nan)
        for index, result in enumerate(subject.results.values()):
            if np.shape(result.quality.get(measure.name, np.nan)) == (subject.row_count,):
                values[index] = result.quality[measure.name]
        if np.isfinite(values).any():
            yield Column(measure.name.replace("_", " "), "quality", values)


def list_other_columns(subject: Subject) -> Iterator[Column]:
    """Yield the columns of the input that are neither features nor the target."""
    X, features = subject.X, subject.features
    if isinstance(X, Table):
        columns = X.set_aside
    elif is_anndata(X):
        columns = dict(get_obs(X).items())
    elif is_frame(X) and features and features.names and X.shape[1] > len(features.names):
        columns = dict((X if is_pandas_frame(X) else X.to_pandas()).items())
    else:
        return
    used_names = {*((features and features.names) or ()), subject.target and subject.target_name}
    for name, values in columns.items():
        if str(name) not in used_names:
            yield _read_metadata_column(str(name), values, subject.row_count)


def read_metadata(subject: Subject, metadata: Any) -> list[Column]:
    """Convert the argument ``metadata`` of `build_report`."""
    if metadata is None:
        return []
    if not (isinstance(metadata, Mapping) or is_frame(metadata)):
        actual = type(metadata).__name__
        raise InputError(f"metadata must be a DataFrame or a dict of columns; got a {actual}.")
    names = list(metadata if isinstance(metadata, Mapping) else metadata.columns)
    for name in names:
        check_row_alignment(subject.X, metadata[name], "metadata")
    return [_read_metadata_column(str(name), metadata[name], subject.row_count) for name in names]


def _read_metadata_column(name: str, column: Any, row_count: int) -> Column:
    labels = read_labels(read_column(column, row_count, f"metadata[{name!r}]"))
    labels = replace(labels, is_categorical=has_categorical_dtype(column))
    if infer_column_kind(labels, "numeric") == "labels":
        return Column(name, "metadata", labels)
    return Column(name, "metadata", np.append(labels.classes.astype(float), np.nan)[labels.codes])


def list_feature_columns(subject: Subject) -> Iterator[Column]:
    """Yield the features; of a large table, those that the embeddings explain best."""
    if (features := subject.features) is None:
        return
    indices = _select_features(subject, features)
    for j, values in zip(indices, to_dense(features.X[:, indices]).T, strict=True):
        name = features.names[j] if features.names else f"column {j}"
        if j in features.levels:
            codes = np.nan_to_num(values, nan=-1).astype(np.intp)
            yield Column(name, "feature", Labels(codes, np.array(features.levels[j], object)))
        else:
            yield Column(name, "feature", values)


def _select_features(subject: Subject, features: Features) -> list[int]:
    row_count, feature_count = features.X.shape
    minimum = np.clip(_MAX_VALUE_COUNT // row_count, 1, _MIN_FEATURES)
    count = np.clip(_PREFERRED_VALUE_COUNT // row_count, minimum, _MAX_FEATURES)
    if feature_count <= count:
        return list(range(feature_count))
    rows = np.sort(np.random.default_rng(0).permutation(row_count)[:_MAX_RANKING_ROWS])
    views = [r.scores[rows, :2] for r in subject.results.values() if r.scores is not None]
    fractions = compute_explained_fractions(features.take_rows(rows), views)
    # By rank, so that each embedding contributes its own best features.
    best_ranks = pd.DataFrame(fractions.T).rank(ascending=False).min(axis=1).to_numpy()
    return sorted(np.argsort(best_ranks, kind="stable")[:count].tolist())
