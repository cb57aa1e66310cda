"""Infer the schema of a file, or complete a stored schema for it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from drkit.core.contract.notes import Note
from drkit.core.inputs.schema import Content, Role, TableSchema
from drkit.numerics import Array
from drkit.tables.columns import to_match_key
from drkit.tables.inference.categories import check_level_spellings
from drkit.tables.inference.column_kinds import ColumnClassifier
from drkit.tables.inference.column_roles import ColumnRoles, assign_roles
from drkit.tables.inference.labels import infer_label_fields
from drkit.tables.inference.profile import TableProfile
from drkit.tables.inference.sentinels import resolve_sentinels
from drkit.tables.labels_file import LabelsFile
from drkit.tables.numbers import MISSING_TOKENS
from drkit.tables.options import ReadOptions, reject_decimal_comma
from drkit.tables.row_block import TableSource

# A matrix that a program printed is symmetric up to this fraction of its largest entry.
_SYMMETRY_TOLERANCE = 1e-6


@dataclass(frozen=True)
class BoundSchema:
    """A complete schema, with the indices of its columns in one file."""

    schema: TableSchema
    roles: ColumnRoles
    has_feature_names: bool
    inferred_codes: tuple[float, ...]
    labels_file: LabelsFile | None
    options: ReadOptions
    notes: list[Note]


def bind_schema(source: TableSource, profile: TableProfile, options: ReadOptions) -> BoundSchema:
    """Take each field from the options, or else from their schema, or else infer it."""
    options = source.options or options
    stored = options.schema or TableSchema()
    columns = ColumnClassifier(source, profile, options)
    roles = assign_roles(columns, options)

    sentinels = profile.sentinels.find_sentinels(roles.features)
    sentinels = [s for s in sentinels if s.value not in options.missing_numbers]
    converted, code_notes = resolve_sentinels(
        sentinels, source.names, may_convert=options.missing_codes is None
    )
    inferred_codes = tuple(sentinel.value for sentinel in converted)
    inliers = {j for sentinel in converted for j in sentinel.inlier_columns}
    inliers -= {j for sentinel in converted for j in sentinel.columns}
    exempt_columns = [source.names[j] for j in sorted(inliers)]
    if options.missing_codes == list(stored.missing_codes):
        exempt_columns += stored.code_exempt_columns

    labels_file = None
    label_fields: dict[str, Any] = {}
    label_notes: list[Note] = []
    if options.labels_file is not None:
        ids = None if (j := roles.find_column("id")) is None else profile.get_levels(j)[0]
        labels_file = file = LabelsFile(options.labels_file, ids, options)
        label_fields, label_notes = infer_label_fields(file.cells, file.values, options)
    elif (j := roles.find_column("label")) is not None:
        label_fields, label_notes = infer_label_fields(*profile.get_levels(j), options)

    if source.string_columns is not None:
        has_numeric_labels = label_fields.get("label_type") == "number"
        parsed = {*roles.features, roles.find_column("label") if has_numeric_labels else None}
        if parsed.isdisjoint(source.string_columns):
            reject_decimal_comma(options, "this file, which stores no feature as text")

    names = [*columns.names]
    numeric_names = dict(zip(roles.features, roles.feature_names, strict=True))
    for j, name in (numeric_names | roles.category_names).items():
        names[j] = name
    role_by_index: dict[int, Role] = dict.fromkeys(roles.features, "feature")
    words = sorted(options.missing_tokens - MISSING_TOKENS)
    header: dict[str, Any] = {"header_rows": [source.names] if source.has_header else None}
    is_reordered = roles.features != sorted(roles.features)
    schema = TableSchema(
        **header | source.schema_fields | label_fields,
        transpose=options.transpose,
        columns=_collect_roles(names, role_by_index | roles.others),
        feature_order=tuple(roles.feature_names) if is_reordered else None,
        missing_codes=(*options.missing_numbers, *inferred_codes, *words),
        code_exempt_columns=tuple(exempt_columns),
        drop_totals=stored.drop_totals,
        content=stored.content,
    )
    notes = [*source.notes, *roles.notes, *code_notes, *label_notes]
    for j, name in roles.category_names.items():
        notes += check_level_spellings(name, profile.get_levels(j)[0], schema)
    is_inferred = not stored.columns and options.features is None
    if is_inferred and (content := _infer_content(source, profile, roles)) != "features":
        schema = replace(schema, content=content)
        message = f"The table is symmetric, with the same names on both axes: {content}."
        notes.append(Note("symmetric_matrix", message))
    is_named = any(not name.startswith("column ") for name in roles.feature_names)
    has_names = is_named or (source.has_header and not stored.columns)
    return BoundSchema(schema, roles, has_names, inferred_codes, labels_file, options, notes)


def check_new_codes(profile: TableProfile, bound: BoundSchema) -> list[Note]:
    """Warn of the sentinels that a replayed schema reads as measurements, if not yet reported."""
    sentinels = profile.sentinels.find_sentinels(bound.roles.features)
    sentinels = [s for s in sentinels if s.value not in bound.schema.missing_codes]
    notes = resolve_sentinels(sentinels, profile.source.names, may_convert=False)[1]
    return [note for note in notes if note not in bound.notes]


def _collect_roles(names: list[str], roles: dict[int, Role]) -> dict[str, Role]:
    """Return the role of each name. A feature's stored name overrides an equal name in the file."""
    columns = {name: roles.get(j, "excluded") for j, name in enumerate(names)}
    if len(columns) < len(names):
        columns |= {names[j]: role for j, role in roles.items() if role == "feature"}
    return columns


def _infer_content(source: TableSource, profile: TableProfile, roles: ColumnRoles) -> Content:
    """Classify a symmetric matrix whose row names are its column names."""
    id_column, block = roles.find_column("id"), profile.single_block
    is_square = profile.row_count == len(roles.features) > 2
    if block is None or id_column is None or not (is_square and source.has_header):
        return "features"
    ids = source.get_column(block, id_column, slice(None))[0].to_pylist()
    if list(map(to_match_key, ids)) != list(map(to_match_key, roles.feature_names)):
        return "features"
    matrix: Array = block.numbers[:, roles.features]
    if not isinstance(matrix, np.ndarray) or not np.isfinite(matrix).all():
        return "features"
    tolerance = _SYMMETRY_TOLERANCE * abs(matrix).max()
    if abs(matrix - matrix.T).max() > tolerance:
        return "features"
    diagonal = matrix.diagonal()
    if abs(diagonal - 1).max() <= tolerance and abs(matrix).max() <= 1 + tolerance:
        return "correlations"
    if abs(diagonal).max() > tolerance or matrix.min() < -tolerance:
        return "similarities"
    # A zero distance makes two rows equal. Zeros between unequal rows mean an adjacency matrix.
    nearest = (matrix + np.diag(np.full(len(matrix), np.inf))).argmin(axis=1)
    has_zero = matrix[np.arange(len(matrix)), nearest] <= tolerance
    is_unequal = abs(matrix - matrix[nearest]).max(axis=1) > tolerance
    return "similarities" if np.mean(has_zero & is_unequal) > 0.5 else "distances"
