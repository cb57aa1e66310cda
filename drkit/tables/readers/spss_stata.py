"""SPSS and Stata files, whose numeric codes may have value labels."""

from pathlib import Path
from typing import Any

import pyarrow as pa

from drkit.core.contract.notes import Note
from drkit.errors import Message, Parameter, format_list
from drkit.tables.columns import NameResolver, find_text_columns
from drkit.tables.isolated import read_in_subprocess
from drkit.tables.options import ReadOptions
from drkit.tables.readers.record_batches import open_batches
from drkit.tables.row_block import TableSource, to_text

SPSS_SIGNATURES = (b"$FL2", b"$FL3")


def open_spss_or_stata(path: Path, options: ReadOptions) -> TableSource:
    """Open a file. A labeled variable is categorical if it is nominal, or is the label or ID.

    Others, such as rating scales, keep their codes, as does any that is requested as a feature.
    """
    with path.open("rb") as stream:
        is_spss = stream.read(4) in SPSS_SIGNATURES
    reader = "readstat:load_variables"
    table, value_labels, nominal = read_in_subprocess(reader, path, is_spss, options.encoding)
    names, resolver = table.column_names, NameResolver(table.column_names)
    if options.features is None and options.schema:
        requested = set(options.schema.feature_columns)
    else:
        requested = {names[j] for j in resolver.resolve_indices(options.features, "features")}
    requested -= {names[j] for j in resolver.resolve_indices(options.categories, "categories")}
    excluded = set(resolver.resolve_indices(options.exclude, "exclude"))
    text_columns, coded_names = find_text_columns(names, options), []
    for j, name in enumerate(names):
        if name not in value_labels or name in requested:
            continue
        if name in nominal or j in text_columns or pa.types.is_large_string(table[j].type):
            table = table.set_column(j, name, _apply_labels(table[j], value_labels[name]))
        elif j not in excluded and not requested:
            coded_names.append(name)
    source = open_batches(table.schema, table.num_rows, table.to_batches, options)
    if coded_names:
        message = Message(
            t"These features are codes with value labels: {format_list(coded_names)}. Leave out "
            t"those whose order means nothing with {Parameter('exclude', ...)}, or declare them "
            t"with {Parameter('categories', ...)}."
        )
        source.notes.append(Note("value_labels", message))
    return source


def _apply_labels(column: pa.ChunkedArray, labels: dict[Any, str]) -> pa.Array:
    """Return a categorical column. A code without a label stands for itself."""
    encoded = column.combine_chunks().dictionary_encode()
    codes = zip(
        encoded.dictionary.to_pylist(), to_text(encoded.dictionary).to_pylist(), strict=True
    )
    levels = pa.array([labels.get(code, text) for code, text in codes], pa.string())
    return pa.DictionaryArray.from_arrays(encoded.indices, levels)
