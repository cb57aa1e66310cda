"""Open a file with the reader for its format, and convert the readers' failures to InputError."""

import codecs
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from drkit.errors import InputError, Parameter
from drkit.tables.concatenation import concatenate_blocks
from drkit.tables.options import ReadOptions
from drkit.tables.readers import format_options
from drkit.tables.readers.arff import open_arff
from drkit.tables.readers.arrays import open_anndata, open_matlab, open_numpy
from drkit.tables.readers.delimited import open_delimited
from drkit.tables.readers.expression import open_featurecounts, open_gct, open_series_matrix
from drkit.tables.readers.libsvm import is_libsvm, open_libsvm
from drkit.tables.readers.matrix_market import (
    find_10x_matrices,
    open_10x_directory,
    open_matrix_market,
)
from drkit.tables.readers.parquet import open_parquet, open_parquet_directory
from drkit.tables.readers.spreadsheet import open_workbook
from drkit.tables.readers.spss_stata import SPSS_SIGNATURES, open_spss_or_stata
from drkit.tables.readers.word_vectors import is_word_vectors, open_word_vectors
from drkit.tables.row_block import RowBlock, TableSource
from drkit.tables.row_buffer import RowBuffer
from drkit.utils.files import FilePath

type _Reader = Callable[[Path, ReadOptions], TableSource]

_FORMAT_OPTIONS: dict[_Reader, format_options.FormatOptions] = {
    open_delimited: format_options.DELIMITED,
    open_workbook: format_options.WORKBOOK,
    open_numpy: format_options.ARRAYS,
    open_matlab: format_options.ARRAYS,
    open_parquet: format_options.PARQUET,
    open_parquet_directory: format_options.PARQUET,
    open_spss_or_stata: format_options.SPSS_OR_STATA,
    open_anndata: format_options.ANNDATA,
    open_matrix_market: format_options.MATRIX_MARKET,
    open_10x_directory: format_options.DIRECTORY_10X,
    open_gct: format_options.EXPRESSION,
    open_series_matrix: format_options.EXPRESSION,
    open_featurecounts: format_options.EXPRESSION,
    open_arff: format_options.ARFF,
    open_libsvm: format_options.LIBSVM,
    open_word_vectors: format_options.WORD_VECTORS,
}
_ZIP_SIGNATURE, _OLE_SIGNATURE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PARQUET_SIGNATURE = b"PAR1\x15"
# Heuristic: holds a first line that lists thousands of samples, and the start of the second.
_TEXT_HEAD_BYTES = 2**20
_TEXT_SIGNATURES: dict[_Reader, bytes] = {
    open_matrix_market: rb"%%?MatrixMarket",
    open_arff: rb"(?i)(?:\s++|%[^\r\n]*+)*+@relation\s",
    open_gct: rb"#1\.[23]\s*\n[0-9]+[\t ]+[0-9]+\s",
    open_series_matrix: rb"\s*!Series_\w+\t",
    open_featurecounts: rb"# Program:featureCounts.*\nGeneid\t"
    rb"|Geneid\tChr\tStart\tEnd\tStrand\tLength\t",
}
# A file with one of these extensions and no signature is damaged, and is not delimited text.
_TEXT_SUFFIXES = {".mtx": open_matrix_market, ".arff": open_arff, ".gct": open_gct}
_ARCHIVE_SUFFIXES = {".zip", ".7z", ".rar", ".tar", ".tgz", ".xz"}
_UNSUPPORTED_SUFFIXES = {".drkit", ".feather", ".gctx", ".h5", ".html", ".json", ".jsonl"}
_UNSUPPORTED_SUFFIXES |= {".pickle", ".pkl", ".rdata", ".rds", ".sas7bdat"}
_INSTALL_ADVICE = {
    "h5py": " Install it, or use a Python version for which it has a build. A Matlab file that is "
    "saved with -v7 does not need it.",
    "anndata": " Install 'drkit[anndata]', on a Python version for which h5py has a build.",
    "pyreadstat": " Install 'drkit[readstat]'.",
}


def read_all_rows(path: FilePath, options: ReadOptions) -> tuple[TableSource, RowBlock]:
    """Open a file and concatenate its blocks."""
    source = _call_reader(path, options)
    with _translate_errors(path):
        buffer = RowBuffer(source.expected_row_count)
        blocks = source.fill_buffer(buffer) if source.fill_buffer else source.blocks
        return source, concatenate_blocks(blocks, buffer)


def open_source(path: FilePath, options: ReadOptions) -> TableSource:
    """Open a file. Iterating over the source's blocks reads the rest of it."""
    source = _call_reader(path, options)

    def iterate_blocks() -> Iterator[RowBlock]:
        with _translate_errors(path):
            yield from source.blocks

    return replace(source, blocks=iterate_blocks())


def _call_reader(path: FilePath, options: ReadOptions) -> TableSource:
    file = Path(path).expanduser()
    if not (file.is_file() or file.is_dir()):
        cause = "it is a device" if file.exists() else "there is no such file"
        raise InputError(f"Cannot read {path}: {cause}.")
    with _translate_errors(path):
        reader = _select_directory_reader(file) if file.is_dir() else _select_reader(file, options)
        _FORMAT_OPTIONS[reader].check_options(options)
        source = reader(file, options)
        _FORMAT_OPTIONS[reader].check_header(source, options)
        return replace(source, file_name=file.absolute().name)


def _select_directory_reader(directory: Path) -> _Reader:
    if find_10x_matrices(directory):
        return open_10x_directory
    data_files = (file for file in directory.rglob("[!._]*") if file.is_file())
    if (file := next(data_files, None)) and _read_head(file).startswith(_PARQUET_SIGNATURE):
        return open_parquet_directory
    raise InputError("It is a directory that holds neither Parquet files only, nor a 10x matrix.")


def _select_reader(file: Path, options: ReadOptions) -> _Reader:
    """Select the reader by the file's signature if it has one, as extensions are often wrong."""
    head, suffix = _read_head(file), file.suffix.lower()
    if not head:
        raise InputError("The file is empty.")
    if suffix in _ARCHIVE_SUFFIXES | _UNSUPPORTED_SUFFIXES:
        advice = "Unpack it" if suffix in _ARCHIVE_SUFFIXES else "Convert it to CSV or Parquet"
        raise InputError(f"A {suffix} file is not read as a table. {advice} first.")
    is_npz = head.startswith(_ZIP_SIGNATURE) and suffix.startswith(".np")
    if head.startswith(b"\x93NUMPY") or is_npz:
        return open_numpy
    if head.startswith((_ZIP_SIGNATURE, _OLE_SIGNATURE)):
        return open_workbook
    if head.startswith(_PARQUET_SIGNATURE):
        return open_parquet
    if suffix == ".h5ad":
        return open_anndata
    if suffix == ".mat" or head.startswith((b"MATLAB 5.0 MAT", b"MATLAB 7.3 MAT")):
        return open_matlab
    if suffix in (".sav", ".zsav", ".dta") or head.startswith((*SPSS_SIGNATURES, b"<stata_dta>")):
        return open_spss_or_stata
    return _select_text_reader(file, options)


def _select_text_reader(file: Path, options: ReadOptions) -> _Reader:
    with pa.input_stream(file) as stream:
        head = stream.read(_TEXT_HEAD_BYTES).removeprefix(codecs.BOM_UTF8)
    for reader, signature in _TEXT_SIGNATURES.items():
        if re.match(signature, head):
            return reader
    for suffix in map(str.lower, file.suffixes[-2:]):
        if suffix in _TEXT_SUFFIXES and file.suffix.lower() in (suffix, ".gz", ".bz2"):
            return _TEXT_SUFFIXES[suffix]
    # These two have no signature, so `separator` can say that a look-alike is delimited text.
    if options.separator is None and is_word_vectors(head):
        return open_word_vectors
    return open_libsvm if options.separator is None and is_libsvm(head) else open_delimited


def _read_head(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(16)


@contextmanager
def _translate_errors(path: FilePath) -> Iterator[None]:
    """Convert any exception to an InputError that names the file."""
    try:
        yield
    except InputError as error:
        raise InputError(t"{Path(path).name}: {error.message}") from None
    except ModuleNotFoundError as error:
        raise InputError(
            f"Cannot read {path}: its format requires the package {error.name}, which is not "
            f"installed.{_INSTALL_ADVICE.get(str(error.name), '')}"
        ) from error
    except UnicodeError as error:
        raise InputError(
            t"Cannot read {path}: some of its text is in another encoding ({error}). "
            t"Name it with {Parameter('encoding', ...)}, such as 'cp1252' or 'gbk'."
        ) from error
    except MemoryError as error:
        raise InputError(
            f"Cannot read {path}: it is damaged, or unpacks to more than fits in memory. A large "
            "text or Parquet file can be read with read_blocks or --stream."
        ) from error
    except Exception as error:  # The libraries report a damaged file with many exception types.
        cause = " ".join(str(error).split()) or type(error).__name__
        raise InputError(f"Cannot read {path}: it is damaged or not a table ({cause}).") from error
