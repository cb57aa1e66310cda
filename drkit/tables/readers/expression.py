"""Gene expression tables with samples in columns: GCT, GEO series matrix and featureCounts."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drkit.errors import InputError
from drkit.tables.columns import make_unique_names
from drkit.tables.concatenation import parse_in_threads
from drkit.tables.numbers import is_number
from drkit.tables.options import ReadOptions
from drkit.tables.readers.matrix import open_expression_matrix, require_table_memory
from drkit.tables.readers.text_lines import LineReader, Lines, RowFormat
from drkit.tables.row_block import TableSource

#: The name of each sample annotation, with one cell for each sample.
type _SampleAnnotations = list[tuple[str, list[str]]]

_FEATURECOUNTS_ANNOTATIONS = ("Chr", "Start", "End", "Strand", "Length")


def open_gct(path: Path, options: ReadOptions) -> TableSource:
    """Open GCT 1.2 or 1.3, whose second line gives the numbers of rows, samples and annotations."""
    reader = LineReader(path, options)
    reader.read_header_line("version line")
    size_line = reader.read_header_line("size line")
    if not re.fullmatch(r"\s*[0-9]+\s+[0-9]+(\s+[0-9]+\s+[0-9]+)?\s*", size_line):
        raise InputError(f"The second line must hold 2 or 4 sizes, not {size_line[:40]!r}.")
    # Version 1.2 has one row annotation, the description, and no sample annotations.
    sizes = [*map(int, size_line.split()), 1, 0][:4]
    row_count, sample_count, text_count = sizes[0], sizes[1], 1 + sizes[2]
    header = _split_cells(reader.read_header_line("header"))
    reader.check_header_option()
    annotation_rows = [
        _split_cells(reader.read_header_line("sample annotations")) for _ in range(sizes[3])
    ]
    for cells in (header, *annotation_rows):
        if len(cells) != text_count + sample_count:
            raise InputError(
                f"The row {cells[0][:40]!r} has {len(cells):,} cells where the second line "
                f"declares {text_count + sample_count:,}."
            )
    annotations = [(cells[0], cells[text_count:]) for cells in annotation_rows]
    chunks = reader.iterate_counted_chunks(row_count)
    return _open_table(header, text_count, annotations, chunks, options)


def open_series_matrix(path: Path, options: ReadOptions) -> TableSource:
    """Open a GEO series matrix, with the fields that distinguish its samples as annotations."""
    reader, begin_marker = LineReader(path, options), "!series_matrix_table_begin"
    lines = reader.read_header_lines(lambda line: line.startswith(begin_marker), begin_marker)
    header = _split_cells(reader.read_header_line("header"))
    reader.check_header_option()
    end_marker, sample_count = "!series_matrix_table_end", len(header) - 1
    if (reader.next_line or "").startswith(end_marker):
        raise InputError(
            "The series matrix describes samples but holds no values. GEO keeps those of a "
            "sequencing study in the supplementary files."
        )
    annotations: _SampleAnnotations = []
    characteristics: dict[str, dict[int, str]] = {}
    for field, *cells in (_split_cells(line) for line in lines if line.startswith("!Sample_")):
        name = field.removeprefix("!Sample_")
        if len(cells) != sample_count:
            raise InputError(f"{field} has {len(cells):,} values for {sample_count:,} samples.")
        if name.startswith("characteristics") and all(":" in cell for cell in cells if cell):
            # One row may hold different keys, if a sample lacks one of the characteristics.
            channel = "" if name.endswith("_ch1") else name.removeprefix("characteristics")
            for j, (key, _, value) in enumerate(cell.partition(":") for cell in cells):
                values = characteristics.setdefault(key.strip() + channel, {}) if key else {}
                values[j] = "; ".join(filter(None, [values.get(j), value.strip()]))
        elif len(set(cells)) > 1 and cells != header[1:]:
            annotations.append((name, cells))
    require_table_memory(
        sample_count, len(characteristics), 16 * sample_count * len(characteristics)
    )
    annotations += [
        (key, [values.get(j, "") for j in range(sample_count)])
        for key, values in characteristics.items()
    ]
    return _open_table(header, 1, annotations, reader.iterate_chunks(end_marker), options)


def open_featurecounts(path: Path, options: ReadOptions) -> TableSource:
    """Open the output of featureCounts, whose first line records its command."""
    reader = LineReader(path, options)
    has_command = (reader.next_line or "").startswith("#")
    command = reader.read_header_line("command") if has_command else ""
    header = _split_cells(reader.read_header_line("header"))
    reader.check_header_option()
    extra_attributes = re.search(r'"--extraAttributes" "([^"]*)"', command)
    names = {
        *_FEATURECOUNTS_ANNOTATIONS,
        *(extra_attributes[1].split(",") if extra_attributes else ()),
    }
    first_row = _split_cells(reader.next_line or "")
    text_count = 1
    for name, cell in zip(header[1:], first_row[1:], strict=False):
        if name not in names and is_number(cell):
            break
        text_count += 1
    return _open_table(header, text_count, [], reader.iterate_chunks(), options)


def _split_cells(line: str) -> list[str]:
    return [cell.strip(' "') for cell in line.split("\t")]


def _open_table(
    header: list[str],
    text_count: int,
    annotations: _SampleAnnotations,
    chunks: Iterable[Lines],
    options: ReadOptions,
) -> TableSource:
    """Load rows of ``text_count`` annotations and then one number for each sample."""
    sample_count = len(header) - text_count
    if not sample_count:
        raise InputError("The header names no samples.")
    row_format = RowFormat("\t", text_count, sample_count, options)
    texts, matrices, row_count, byte_count = [], [], 0, 0
    for text, numbers in parse_in_threads(row_format.parse_rows, chunks):
        row_count += len(numbers)
        byte_count += numbers.nbytes + sum(column.nbytes for column in text)
        require_table_memory(sample_count, row_count, byte_count)  # For the concatenation.
        texts.append(text)
        matrices.append(numbers)
    if not row_count:
        raise InputError("The file has no rows of data.")
    row_cells = [pc.ascii_trim(pa.concat_arrays(parts), ' "') for parts in zip(*texts, strict=True)]
    rows = dict(zip(make_unique_names(header[:text_count])[0], row_cells, strict=True))
    names, cells = zip(("sample", header[text_count:]), *annotations, strict=True)
    columns = dict(zip(make_unique_names(names)[0], map(pa.array, cells), strict=True))
    X = np.empty((row_count, sample_count), order="C" if options.transpose is False else "F")
    np.concatenate(matrices, out=X)
    return open_expression_matrix(X, rows, columns, options)
