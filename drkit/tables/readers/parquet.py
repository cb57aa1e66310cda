"""Parquet files, and directories of them with hive partitions."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet

from drkit.core.inputs import arrow
from drkit.numerics import get_thread_count
from drkit.tables.options import ReadOptions
from drkit.tables.readers.batch_conversion import MIN_BATCH_ROWS
from drkit.tables.readers.record_batches import is_string_type, open_batches
from drkit.tables.row_block import TableSource

# Heuristic: Arrow ends a batch of dictionaries with each row group, so short groups would be slow.
_MIN_DICTIONARY_ROWS = 50_000
# Arrow cannot decode the delta encodings into a dictionary.
_DICTIONARY_ENCODINGS = {"PLAIN", "PLAIN_DICTIONARY", "RLE", "RLE_DICTIONARY", "BIT_PACKED"}


def open_parquet(path: Path, options: ReadOptions) -> TableSource:
    file = _open_file(path)
    schema = file.schema_arrow  # Each access converts every field.
    if arrow.register_pandas_types(schema):
        file = _open_file(path)
        schema = file.schema_arrow
    if columns := _find_dictionary_columns(file.metadata, schema):
        file = _open_file(path, metadata=file.metadata, read_dictionary=columns)
    return open_batches(schema, file.metadata.num_rows, partial(_read_batches, file), options)


def open_parquet_directory(directory: Path, options: ReadOptions) -> TableSource:
    """Open the files below a directory as one table. Partition keys are categorical columns."""
    from pyarrow.dataset import get_partition_keys

    dataset = arrow.open_parquet_dataset(directory.absolute())
    fragments = list(dataset.get_fragments())
    row_count = sum(fragment.metadata.num_rows for fragment in fragments)
    key_names = dataset.partitioning.schema.names

    def read_batches(batch_rows: int) -> Iterator[pa.RecordBatch]:
        for fragment in fragments:
            keys = get_partition_keys(fragment.partition_expression)
            for batch in _read_batches(_open_file(Path(fragment.path)), batch_rows):
                for name in set(key_names) - set(batch.schema.names):
                    batch = batch.append_column(name, pa.repeat(keys.get(name), batch.num_rows))
                yield batch.select(dataset.schema.names).cast(dataset.schema)

    return open_batches(dataset.schema, row_count, read_batches, options, key_names)


def _open_file(path: Path, **reader_options: Any) -> pyarrow.parquet.ParquetFile:
    # Without buffer_size, Arrow loads a full row group at once, which is often the entire file.
    return pyarrow.parquet.ParquetFile(
        path, pre_buffer=False, buffer_size=2**14, page_checksum_verification=True, **reader_options
    )


def _find_dictionary_columns(
    metadata: pyarrow.parquet.FileMetaData, schema: pa.Schema
) -> list[int]:
    """Return the string columns that take under a byte for each cell, so have few distinct ones."""
    group_count = metadata.num_row_groups
    # Otherwise, a field is nested, and the indices of fields and stored columns differ.
    is_flat = metadata.num_columns == len(schema)
    if not is_flat or metadata.num_rows <= _MIN_DICTIONARY_ROWS * group_count:
        return []

    def is_compact(j: int) -> bool:
        chunks = [metadata.row_group(index).column(j) for index in range(group_count)]
        byte_count = sum(chunk.total_uncompressed_size for chunk in chunks)
        encodings = {encoding for chunk in chunks for encoding in chunk.encodings}
        return byte_count < metadata.num_rows and encodings <= _DICTIONARY_ENCODINGS

    return [j for j, type_ in enumerate(schema.types) if is_string_type(type_) and is_compact(j)]


def _read_batches(file: pyarrow.parquet.ParquetFile, batch_rows: int) -> Iterator[pa.RecordBatch]:
    declared_count, row_count = file.metadata.num_rows, 0
    # Arrow starts a task for each column. With 120 rows, that added 60% to the decoding time.
    use_threads = declared_count > MIN_BATCH_ROWS and get_thread_count() > 1
    for batch in file.iter_batches(batch_rows, use_threads=use_threads):
        row_count += batch.num_rows
        yield batch
    if row_count != declared_count:
        raise ValueError(f"it declares {declared_count:,} rows and holds {row_count:,}")
