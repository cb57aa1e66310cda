"""Check that a Table means what a model or a method takes it to mean."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from drkit.core.inputs.schema import TableSchema
from drkit.core.inputs.table import Table
from drkit.errors import InputError, format_list
from drkit.numerics import is_sparse


def conform_table(X: Any, schema: TableSchema | None) -> Any:
    """Return ``X`` as a model's ``schema`` would have read it, if it is a Table from a file.

    The missing codes of ``schema`` are applied. A difference that cannot be undone raises.
    """
    if schema is None or not isinstance(X, Table) or X.schema is None or X.schema is schema:
        return X
    if conflict := _describe_conflict(X, X.schema, schema):
        raise InputError(
            f"This table was read differently from the model's training table: {conflict}. "
            "Read it with read_table(..., schema=info.schema)."
        )
    if all(isinstance(code, str) for code in schema.missing_codes):
        return X
    matrix = X.X.copy()
    replace_missing_codes(matrix, X.feature_columns or (), schema)
    return replace(X, X=matrix)


def replace_missing_codes(X: Any, names: Sequence[str], schema: TableSchema) -> None:
    """Overwrite the schema's numeric codes with NaN in ``X``, whose columns have ``names``."""
    values = X.data if is_sparse(X) else X
    for code in schema.missing_codes:
        if not isinstance(code, str):
            is_code = values == code
            if schema.code_exempt_columns and len(names) == X.shape[1]:
                has_codes = ~np.isin(names, schema.code_exempt_columns)
                is_code &= has_codes[X.indices] if is_sparse(X) else has_codes
            values[is_code] = np.nan


def _describe_conflict(table: Table, actual: TableSchema, expected: TableSchema) -> str | None:
    note_codes = {note.code for note in table.notes}
    if erased := format_list(set(table.missing_codes) - set(expected.missing_codes)):
        return f"{erased} was inferred to mean missing, and is a value for the model"
    if "decimal_mark" in note_codes and expected.decimal == ",":
        return "a point was taken as the decimal mark, and groups thousands for the model"
    if "numeric_header" in note_codes and expected.header_rows == () and actual.header_rows:
        return "its first row of numbers was taken as a header, and the model expects none"
    return None
