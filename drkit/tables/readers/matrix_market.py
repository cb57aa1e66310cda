"""Matrix Market files, and the directories in which 10x Genomics' Cell Ranger writes them."""

from pathlib import Path

import numpy as np
import pyarrow as pa

from drkit.core.contract.notes import Note
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.tables.columns import NameResolver
from drkit.tables.isolated import read_in_subprocess
from drkit.tables.options import ReadOptions
from drkit.tables.readers.matrix import open_expression_matrix, open_matrix, require_table_memory
from drkit.tables.readers.text_lines import LineReader
from drkit.tables.row_block import TableSource

_MATRIX_NAME, _COMPRESSION_SUFFIXES = "matrix.mtx", ("", ".gz")
_DEFAULT_FEATURE_TYPE = "Gene Expression"


def open_matrix_market(path: Path, options: ReadOptions) -> TableSource:
    X = read_in_subprocess("sparse_text:load_matrix_market", path)
    if options.skipped_rows:
        reader = LineReader(path, options, comment="%")
        if max(options.skipped_rows) > reader.line_number:
            raise InputError(t"{Parameter('skip_rows')} cannot leave out a matrix's entries.")
    source = open_matrix(X.T if options.transpose else X, None, {})
    if options.transpose is None and _MATRIX_NAME in path.name and _find_file(path, "barcodes.tsv"):
        message = Message(
            t"The rows of a 10x matrix are genes. For cells as samples, with their names, read "
            t"its directory; or pass {Parameter('transpose', True)}."
        )
        source.notes.append(Note("genes_in_rows", message, serious=True))
    return source


def find_10x_matrices(directory: Path) -> list[Path]:
    """Find the files named ``matrix.mtx`` or ``matrix.mtx.gz``, after any prefix."""
    patterns = (f"[!.]*{_MATRIX_NAME[1:]}{suffix}" for suffix in _COMPRESSION_SUFFIXES)
    return sorted(path for pattern in patterns for path in directory.glob(pattern))


def open_10x_directory(directory: Path, options: ReadOptions) -> TableSource:
    """Open cells x genes. ``variable`` selects a feature type, such as ``Antibody Capture``."""
    path, *others = find_10x_matrices(directory)
    if any(other.name != f"{path.name}.gz" for other in others):
        names = format_list(file.name for file in (path, *others))
        raise InputError(f"The directory holds several matrices: {names}. Give each its own.")
    X = read_in_subprocess("sparse_text:load_matrix_market", path)
    require_table_memory(X.shape[1], X.shape[0])
    features = _read_names(path, ("features.tsv", "genes.tsv"), X.shape[0], options)
    barcodes = _read_names(path, ("barcodes.tsv",), X.shape[1], options)
    feature_types = [cells[2] if len(cells) > 2 else _DEFAULT_FEATURE_TYPE for cells in features]
    type_names, notes = list(dict.fromkeys(feature_types)), []
    if options.variable is not None or len(type_names) > 1:
        resolver = NameResolver(type_names, "feature type")
        index = resolver.resolve_index(options.variable or _DEFAULT_FEATURE_TYPE, "variable")
        selected = np.flatnonzero(np.array(feature_types) == type_names[index])
        X, features = X.tocsr()[selected], [features[i] for i in selected]
        if options.variable is None:
            choice = t"{Parameter('variable', ...)} selects among {format_list(type_names)}"
            notes.append(Note("variable", Message(t"Read {type_names[index]!r}; {choice}.")))
    rows = {
        "gene": pa.array([cells[:2][-1] for cells in features], pa.string()),
        "gene_id": pa.array([cells[0] for cells in features], pa.string()),
    }
    columns = {"barcode": pa.array([cells[0] for cells in barcodes], pa.string())}
    source = open_expression_matrix(X, rows, columns, options)
    source.notes += notes
    return source


def _find_file(matrix_path: Path, *names: str) -> Path | None:
    """Find a file beside the matrix that has the same prefix and one of ``names``."""
    prefix = matrix_path.name.rpartition(_MATRIX_NAME)[0]
    file_names = (prefix + name + suffix for name in names for suffix in _COMPRESSION_SUFFIXES)
    return next(filter(Path.is_file, map(matrix_path.with_name, file_names)), None)


def _read_names(
    matrix_path: Path, file_names: tuple[str, ...], expected_count: int, options: ReadOptions
) -> list[list[str]]:
    """Read the cells of the file that names the rows or the columns of the matrix."""
    if (path := _find_file(matrix_path, *file_names)) is None:
        raise InputError(f"There is no {' or '.join(file_names)} beside {matrix_path.name}.")
    rows: list[list[str]] = []
    for chunk in LineReader(path, options).iterate_chunks():
        rows += (line.split("\t", 3)[:3] for line in chunk.values())
        if len(rows) > expected_count:
            break
        require_table_memory(0, len(rows), len(rows) * len(rows[-1][0]))
    if len(rows) != expected_count:
        comparison = "more" if len(rows) > expected_count else "fewer"
        raise InputError(
            f"{path.name} has {comparison} names than the {expected_count:,} that "
            f"{matrix_path.name} declares."
        )
    return rows
