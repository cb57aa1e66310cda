"""Inspect a table before it is reduced, and suggest methods."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from drkit.core.contract.notes import Note
from drkit.core.inputs.annotated import convert_anndata, is_anndata
from drkit.core.inputs.features import read_features
from drkit.core.inputs.frames import expand_vector_columns, is_frame
from drkit.core.inputs.label_order import build_label_order_notes
from drkit.core.inputs.preprocessing import impute_missing
from drkit.core.inputs.preprocessing_options import PreprocessingOptions
from drkit.core.inputs.table import Table
from drkit.core.inputs.targets import Labels, has_categorical_dtype, resolve_y
from drkit.core.inputs.validation import build_label_leak_notes, check_rows_differ
from drkit.core.registry.discovery import get_registry
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.evaluate.formatting import TextResult, wrap_message
from drkit.evaluate.inspection import columns, data_kind, rows, structure
from drkit.evaluate.inspection.sample import RowSample
from drkit.evaluate.inspection.suggestions import (
    CATEGORY_SUGGESTIONS,
    select_keywords,
    suggest_methods,
)
from drkit.evaluate.model_selection.target import TargetKind, read_target
from drkit.evaluate.symmetric_table import reject_symmetric_table

# These findings assume measurements, and their advice is wrong for counts and compositions.
_MEASUREMENT_CODES = (
    "dominant_column",
    "mixed_units",
    "outlying_channels",
    "label_like_columns",
    "looks_transposed",
)

_RESOLVED_CODES = {
    "standardize": ("dominant_column", "mixed_units"),
    "normalization": ("dominant_column", "mixed_units", "counts", "compositional"),
    "categorical": ("categories",),
}


@dataclass(frozen=True, eq=False, repr=False)
class Inspection(TextResult):
    """The result of `inspect`.

    Attributes
    ----------
    n_samples, n_features : int
        The shape of the numeric part of X.
    findings : tuple of Note
        The findings, with the serious ones first.
    suggestions : mapping of str to str
        The reason for each suggested method, in the order in which to try them.
    keywords : mapping of str to mapping
        For each suggested method, the keywords that suit X: ``reduce(X, name, **keywords[name])``.
    columns : DataFrame of shape (n_features, 4)
        Each feature's fraction of ``missing`` values, its ``mean``, its standard ``deviation``,
        and its fraction of the total variance, ``variance_share``.
    outlying_rows : tuple of int
        The row indices of the outliers, most distant first.
    """

    n_samples: int
    n_features: int
    findings: tuple[Note, ...]
    suggestions: Mapping[str, str]
    keywords: Mapping[str, Mapping[str, Any]]
    columns: pd.DataFrame
    outlying_rows: tuple[int, ...]

    def format_text(self) -> Message:
        """Format the findings and the suggestions as lists."""
        lines: list[str] = [f"{self.n_samples:,} samples x {self.n_features:,} features"]
        for note in self.findings:
            lines.append(wrap_message(note.message, "  ! " if note.serious else "  - ", "    "))
        lines.append("Suggested methods")
        for name, reason in self.suggestions.items():
            options = [t"{Parameter(*item)}" for item in self.keywords[name].items()]
            suffix = Message(t" with {Message.from_items(options, ' ')}") if options else ""
            lines.append(wrap_message(t"{name}{suffix}: {reason}", "  - ", "    "))
        return Message.from_items(lines, "\n")


def inspect(
    X: Any, y: Any = None, *, target: TargetKind = "auto", random_state: int = 0
) -> Inspection:
    """Find problems that would distort a reduction of X, and suggest methods.

    The findings are heuristics. Structure is assessed on up to 2,000 sampled rows, with missing
    values imputed and dense columns standardized.

    Parameters
    ----------
    X : array-like, sparse matrix, DataFrame, Table or AnnData of shape (n_samples, n_features)
        The data. Missing values, categories and other text are reported, not rejected.
    y : array-like of shape (n_samples,) or (n_samples, n_targets), optional
        Labels or numeric targets. By default, those of a Table. For an AnnData, a string names a
        column of ``obs``.
    target : {"auto", "labels", "numeric"}, default="auto"
        How to read y, as in `compare`.
    random_state : int, default=0
        The seed of the row sample.

    Returns
    -------
    Inspection
        The ``findings``, the ``suggestions``, and a summary of the ``columns``.

    Raises
    ------
    InputError
        If X cannot be read as numbers, all its rows are equal, or y does not match it.

    Examples
    --------
    >>> "isomap" in drkit.inspect(drkit.datasets.swiss_roll(800).X).suggestions
    True
    """
    reject_symmetric_table(X)
    findings, y = list(X.notes) if isinstance(X, Table) else [], resolve_y(X, y)
    X = convert_anndata(X) if is_anndata(X) else expand_vector_columns(X)
    numbers, text_names = columns.select_numeric_columns(X) if is_frame(X) else (X, [])
    category_names = data_kind.find_category_names(X, text_names)
    if text_names := [name for name in text_names if name not in category_names]:
        message = f"Columns of text or dates are no features; exclude {format_list(text_names)}."
        findings.append(Note("text_columns", message))
    routes = []
    if category_names:
        has_numbers = (numbers.X if isinstance(X, Table) else numbers).shape[1] > 0
        routes.append(data_kind.build_category_route(category_names, has_numbers))
        findings = [note for note in findings if note.code != "categories"]  # That of the reader.
        if not has_numbers:
            row_count = len(X.X if isinstance(X, Table) else X)
            return _inspect_categories(row_count, findings, routes[0])
    features = read_features(numbers)
    n_samples, n_features = features.X.shape
    check_rows_differ(features.X)
    encoded = read_target(y, n_samples, target, fallback="labels")
    try:
        read_target(y, n_samples, target)
    except InputError as error:  # Only the ambiguity is left, which is a finding.
        findings.append(Note("ambiguous_target", error.message))
    imputed = impute_missing(features, "median")
    summary = columns.summarize_columns(features, imputed)
    sample = RowSample.from_matrix(imputed, np.random.default_rng(random_state))
    outliers = rows.find_outlying_rows(imputed, sample)

    findings += columns.inspect_columns(features, imputed, summary, sample)
    findings += rows.inspect_rows(features, sample, outliers, getattr(X, "ids", None))
    findings += structure.inspect_geometry(sample)
    if encoded is not None and encoded.classes is not None and len(encoded.classes):
        labels = Labels(encoded.values, encoded.classes)
        findings += build_label_leak_notes(imputed, features, labels)
        if target == "auto" and not has_categorical_dtype(y):
            findings += build_label_order_notes(imputed, labels)
        findings += structure.inspect_class_sizes(labels)
        findings += structure.inspect_class_boundaries(labels, sample)
    if count_route := data_kind.detect_count_route(imputed):
        routes.append(count_route)
        findings = [note for note in findings if note.code not in _MEASUREMENT_CODES]
    findings = [route.note for route in routes] + findings
    findings.sort(key=lambda note: not note.serious)
    suggestions = suggest_methods(features, encoded, {note.code for note in findings})
    keywords = {name: select_keywords(name, routes, features.has_missing) for name in suggestions}
    outlying_rows = tuple(outliers.tolist())
    return Inspection(
        n_samples, n_features, tuple(findings), suggestions, keywords, summary, outlying_rows
    )


def inspect_preprocessed(
    X: Any, y: Any, target: TargetKind, seed: int, options: PreprocessingOptions
) -> Inspection:
    """Run `inspect`, and drop the findings that ``options`` resolve."""
    checkup = inspect(X, y, target=target, random_state=seed)
    resolved = [code for name in options.keywords for code in _RESOLVED_CODES.get(name, ())]
    return replace(checkup, findings=tuple(n for n in checkup.findings if n.code not in resolved))


def _inspect_categories(row_count: int, findings: list[Note], route: data_kind.Route) -> Inspection:
    """Build the result for a table without numeric columns."""
    suggestions = {
        name: reason
        for name, reason in CATEGORY_SUGGESTIONS.items()
        if name in get_registry().methods
    }
    keywords = {name: select_keywords(name, [route], False) for name in suggestions}
    summary = pd.DataFrame(columns=["missing", "mean", "deviation", "variance_share"], dtype=float)
    return Inspection(row_count, 0, (route.note, *findings), suggestions, keywords, summary, ())
