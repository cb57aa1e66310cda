"""Format Arrow columns of any type as text, for output files and for label and ID columns."""

from typing import Any

import pyarrow as pa

# Arrow's cast to text suits these types. It would show a duration or a period as an integer.
_CASTABLE_TYPE_CHECKS = (
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_string_view,
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_decimal,
    pa.types.is_boolean,
    pa.types.is_null,
    pa.types.is_date,
    pa.types.is_time,
    pa.types.is_timestamp,
)
_CONTROL_ESCAPES = {code: f"\\x{code:02x}" for code in range(32)}


def format_cells(column: pa.Array) -> pa.Array:
    """Convert a column to text, with nulls preserved."""
    if pa.types.is_dictionary(column.type):
        return format_cells(column.dictionary).take(column.indices)
    if any(check(column.type) for check in _CASTABLE_TYPE_CHECKS):
        return column.cast(pa.string())
    is_pandas_type = getattr(column.type, "extension_name", "").startswith("pandas.")
    values = column.to_pandas() if is_pandas_type else column.to_pylist()
    return pa.array(map(format_cell, values), pa.string(), size=len(column))


def format_cell(value: Any) -> str | None:
    """Convert a Python object to text, or to None if it is None, NaN, NaT or pandas' NA."""
    if value is None or (value == value) not in {True}:
        return None
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace").translate(_CONTROL_ESCAPES)
    return str(value)
