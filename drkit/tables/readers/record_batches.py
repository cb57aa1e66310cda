"""Open Arrow record batches, whose types determine which columns hold numbers."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from drkit.core.contract.notes import Note
from drkit.core.inputs import arrow
from drkit.core.inputs.frames import check_vector_length
from drkit.errors import InputError, format_list
from drkit.tables.columns import find_text_columns, is_id_name, make_unique_names
from drkit.tables.inference.layout import open_records
from drkit.tables.options import ReadOptions, reject_decimal_comma, to_list
from drkit.tables.readers.batch_conversion import MIN_BATCH_ROWS
from drkit.tables.readers.batch_parser import BatchParser
from drkit.tables.readers.matrix import require_table_memory
from drkit.tables.row_block import ColumnKind, RowBlock, TableSource
from drkit.tables.row_buffer import RowBuffer

#: Returns the batches from the first row on, given the most rows that one may have.
type BatchReader = Callable[[int], Iterable[pa.RecordBatch]]

# Cells in a batch of a streamed table: 8 MB of float64.
_STREAMED_BATCH_CELLS = 2**20
# Cells in a batch of a table that is read at once. Arrow starts a task for each column of a batch:
# at 1,000,000 x 50 on two cores, batches of 8 MB took a third more time to decode.
_BUFFERED_BATCH_CELLS = 2**22


def open_batches(
    schema: pa.Schema,
    row_count: int,
    read_batches: BatchReader,
    options: ReadOptions,
    categorical_names: Collection[str] = (),
) -> TableSource:
    """Open a table with ``schema``. ``categorical_names`` adds to the categoricals in it."""
    field_names, types = schema.names, schema.types
    # Hashing a type is slow, so each distinct type is classified once and then found by index.
    indices_by_type = defaultdict(list)
    for j, column_type in enumerate(types):
        indices_by_type[column_type].append(j)

    def find_columns(has_type: Callable[[pa.DataType], object]) -> set[int]:
        return {j for key, indices in indices_by_type.items() if has_type(key) for j in indices}

    nested = {j: field_names[j] for j in sorted(find_columns(_is_nested))}
    vectors = [j for j in nested if arrow.is_vector_type(types[j]) and _is_used(nested[j], options)]
    lengths = _find_lengths(read_batches(MIN_BATCH_ROWS), vectors) if vectors else {}
    for j, length in lengths.items():
        check_vector_length(nested[j], length, options.schema.columns if options.schema else ())
    header, positions = _build_header(field_names, nested, lengths)
    names, notes = make_unique_names(header)
    kinds = _find_declared_kinds(schema, indices_by_type, categorical_names)
    declared_kinds = {names[positions[j]]: kinds[j] for j in kinds if j in positions}

    named_columns = find_text_columns(names, options)
    number_columns = find_columns(_is_number_type)
    text_columns = {j for j in positions if j in kinds or j not in number_columns}
    for j, position in positions.items():
        # A boolean with a name such as "case" is no ID.
        if position in named_columns and not (
            types[j] == pa.bool_() and is_id_name(names[position])
        ):
            text_columns.add(j)
    narrow_columns = find_columns(lambda type_: _is_number_type(type_) and type_.bit_width < 32)
    narrow_columns -= text_columns - find_columns(pa.types.is_floating)
    # Arrow's tensors cannot hold booleans, or float16 beside other types.
    cast_columns = narrow_columns - find_columns(pa.types.is_integer)
    min_dtype = np.float64 if narrow_columns else np.float32
    decimal = options.decimal or "."
    parser = BatchParser(positions, lengths, text_columns, cast_columns, min_dtype, decimal)

    def read_blocks(buffer: RowBuffer | None = None) -> Iterator[RowBlock]:
        cell_count = _BUFFERED_BATCH_CELLS if buffer else _STREAMED_BATCH_CELLS
        # A list column, even one that is left out, may have any number of cells in a row.
        batch_rows = 0 if find_columns(arrow.is_vector_type) else cell_count // len(types)
        yield from parser.parse_batches(read_batches(max(MIN_BATCH_ROWS, batch_rows)), buffer)

    omitted = [name for j, name in nested.items() if j not in lengths]
    excluded = to_list(options.exclude)
    options = replace(options, exclude=[name for name in excluded if name not in omitted] or None)
    if options.transpose:
        reject_decimal_comma(options, "a file with typed columns that is transposed")
        source = _open_transposed(names, declared_kinds, read_blocks(), options)
    else:
        source = TableSource(names, True, read_blocks(), notes, declared_kinds=declared_kinds)
        source.expected_row_count, source.fill_buffer = row_count, read_blocks
        source.options = options
        source.string_columns = {positions[j] for j in find_columns(is_string_type)}
    if reported := format_list(name for name in omitted if name not in excluded):
        message = f"Left out columns whose cells hold several values: {reported}."
        source.notes.append(Note("nested_columns", message))
    return source


def _build_header(
    field_names: list[str], nested: Collection[int], lengths: dict[int, int]
) -> tuple[list[str], dict[int, int]]:
    """Return the names with each list expanded, and the index among them of each scalar column."""
    require_table_memory(0, len(field_names) + sum(lengths.values()))
    header: list[str] = []
    positions = {}
    for j, name in enumerate(field_names):
        if j in lengths:
            header += arrow.build_element_names(name, lengths[j])
        elif j not in nested:
            positions[j] = len(header)
            header.append(name)
    if not header:
        raise InputError(f"No column holds numbers or lists of them: {format_list(field_names)}.")
    return header, positions


def _is_nested(column_type: pa.DataType) -> bool:
    return bool(pa.types.is_nested(column_type) or arrow.is_vector_type(column_type))


def _is_number_type(column_type: pa.DataType) -> bool:
    checks = pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean
    return any(check(column_type) for check in checks)


def is_string_type(column_type: pa.DataType) -> bool:
    """Return whether the type is one of Arrow's three string types."""
    checks = pa.types.is_string, pa.types.is_large_string, pa.types.is_string_view
    return any(check(column_type) for check in checks)


def _is_used(name: str, options: ReadOptions) -> bool:
    """Return whether the options may select an element of the list column ``name``."""
    if name in to_list(options.exclude):
        return False
    if options.features is None and options.schema and options.schema.columns:
        return any(column.startswith(f"{name}[") for column in options.schema.feature_columns)
    return True


def _find_lengths(batches: Iterable[pa.RecordBatch], columns: list[int]) -> dict[int, int]:
    """Return the length of the first list of each column that has a nonempty one."""
    lengths: dict[int, int] = {}
    for batch in batches:
        for j in columns:
            if j not in lengths and (distinct := arrow.find_vector_lengths(batch.column(j))):
                lengths[j] = distinct[-1]
        if len(lengths) == len(columns):
            break
    return {j: lengths[j] for j in sorted(lengths) if lengths[j]}


def _find_declared_kinds(
    schema: pa.Schema,
    indices_by_type: dict[pa.DataType, list[int]],
    categorical_names: Collection[str],
) -> dict[int, ColumnKind]:
    """Return the kind of each column that is no feature, whatever its values."""
    type_kinds: dict[int, ColumnKind | None] = {}
    for column_type, indices in indices_by_type.items():
        type_kinds |= dict.fromkeys(indices, _get_type_kind(column_type))
    kinds_by_name: dict[str, ColumnKind] = dict.fromkeys(categorical_names, "category")
    kinds_by_name |= dict.fromkeys(arrow.find_categorical_names(schema), "category")
    index_columns = (schema.pandas_metadata or {}).get("index_columns", ())
    index_names = {name for name in index_columns if isinstance(name, str)}
    kinds: dict[int, ColumnKind] = {}
    for j, name in enumerate(schema.names):
        kind = kinds_by_name.get(name) or type_kinds[j]
        if name in index_names and kind != "date":
            kinds[j] = "id" if len(index_names) == 1 else "text"
        elif kind:
            kinds[j] = kind
    return kinds


def _get_type_kind(column_type: pa.DataType) -> ColumnKind | None:
    """Return None for the types that may be features: numbers, and strings that spell them."""
    if pa.types.is_temporal(column_type):
        return "date"
    if isinstance(column_type, pa.UuidType):
        return "id"
    if pa.types.is_dictionary(column_type):
        return "category"
    checks = [is_string_type, _is_number_type, pa.types.is_decimal, pa.types.is_null]
    return None if any(check(column_type) for check in checks) else "text"


def _open_transposed(
    names: list[str], kinds: dict[str, ColumnKind], blocks: Iterable[RowBlock], options: ReadOptions
) -> TableSource:
    """Open the columns as samples, except for those with a declared kind."""
    # pandas stores the index last. It comes first here, as the default names of the features.
    order = sorted(range(len(names)), key=lambda j: kinds.get(names[j]) != "id")
    rows = [[names[j] for j in order]]
    for block in blocks:
        rows += map(list, zip(*(block.get_cells(j).to_pylist() for j in order), strict=True))
    if options.id is None and kinds.get(rows[0][0]) == "id":
        options = replace(options, id=rows[0][0])
    exclude = [*to_list(options.exclude), *kinds] or None
    return open_records(dict(enumerate(rows)), replace(options, decimal=".", exclude=exclude))
