"""Labels that are stored in a second file."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drkit.core.contract.notes import Note
from drkit.errors import InputError, Parameter, format_list
from drkit.numerics import Array
from drkit.tables.columns import NameResolver
from drkit.tables.numbers import parse_numbers, to_mask
from drkit.tables.options import ReadOptions
from drkit.tables.readers.dispatch import read_all_rows
from drkit.tables.row_block import to_text
from drkit.utils.files import FilePath


class LabelsFile:
    """Labels that are joined to the table by ID if both files have IDs, and else by position."""

    def __init__(self, path: FilePath, ids: pa.Array | None, options: ReadOptions) -> None:
        file_options = ReadOptions(label=options.label, encoding=options.encoding)
        source, block = read_all_rows(path, file_options)
        if block.row_count == 1 and not source.has_header and not block.text:
            columns = {"label": to_text(block.numbers[0])}  # A row vector.
        else:
            columns = {name: block.get_cells(j) for j, name in enumerate(source.names)}
        columns |= source.row_metadata
        names, label_name = list(columns), None
        if options.label is not None:
            label_name = names.pop(NameResolver(names).resolve_index(options.label, "label"))

        self.path = path
        self.keys: pa.Array | None = None  #: the file's IDs; None to join by position
        if ids is not None and len(columns) > 1:
            match_counts = {name: to_mask(pc.is_in(ids, columns[name])).sum() for name in names}
            key_name = max(match_counts, key=match_counts.__getitem__)
            if not match_counts[key_name]:
                raise InputError(
                    t"No column of {path} holds the table's IDs, such as {ids[0].as_py()!r}. "
                    t"Name the table's ID column with {Parameter('id', ...)}, or match by "
                    t"position with {Parameter('id', False)}."
                )
            names.remove(key_name)
            self.keys = columns[key_name]
        if label_name is None and len(names) > 1:
            label, choices = Parameter("label", ...), format_list(names)
            raise InputError(t"Name the label column of {path} with {label}: {choices}.")
        self.label_name = label_name or names[0]
        self.cells = columns[self.label_name]
        self.values = parse_numbers(self.cells, options.decimal or ".")
        if self.keys is not None:
            first_labels = self.cells.take(pc.index_in(self.keys, self.keys))
            if conflicts := self.keys.filter(pc.not_equal(first_labels, self.cells)).to_pylist():
                raise InputError(f"{path} gives the ID {conflicts[0]!r} two different labels.")

    def look_up_labels(
        self, ids: pa.Array | None, rows: slice
    ) -> tuple[pa.Array, Array, list[Note]]:
        """Return the label cells and values of some table rows, and a note on unmatched IDs."""
        if self.keys is None or ids is None:
            if rows.stop > len(self.cells):
                self.check_length(rows.stop)
            return self.cells[rows], self.values[rows], []
        indices, notes = pc.index_in(ids, self.keys), []
        if indices.null_count:
            unmatched = format_list(ids.filter(indices.is_null()).to_pylist())
            notes.append(Note("unmatched_ids", f"{self.path} has no label for {unmatched}.", True))
        values = np.append(self.values, np.nan)[np.asarray(indices.fill_null(-1))]
        return self.cells.take(indices).fill_null(""), values, notes

    def check_length(self, row_count: int) -> None:
        """Raise if the labels are joined by position and their count is not ``row_count``."""
        if self.keys is None and row_count != len(self.cells):
            raise InputError(f"{self.path} has {len(self.cells):,} labels for {row_count:,} rows.")
