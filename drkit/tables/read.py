"""Read a table from a file, at once or in blocks of rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from drkit.core.contract.notes import emit_warnings
from drkit.core.inputs.schema import TableSchema
from drkit.core.inputs.table import Table
from drkit.core.streaming.block_source import BlockStream
from drkit.errors import InputError, Parameter
from drkit.tables.assemble import TableAssembler
from drkit.tables.concatenation import mark_last, merge_small_blocks
from drkit.tables.inference.profile import TableProfile
from drkit.tables.inference.summary_rows import MIN_BLOCK_ROWS, drop_summary_rows
from drkit.tables.inference.table_schema import BoundSchema, bind_schema, check_new_codes
from drkit.tables.options import Column, Columns, ReadOptions
from drkit.tables.readers.dispatch import open_source, read_all_rows
from drkit.tables.row_block import RowBlock, TableSource
from drkit.utils.files import FilePath

# Cells in a block by default: 8 MB of float64.
_BLOCK_CELLS = 2**20


def read_table(
    path: FilePath,
    label: Column | None = None,
    id: Column | None = None,
    transpose: bool | None = None,
    *,
    schema: TableSchema | FilePath | None = None,
    features: Columns | None = None,
    exclude: Columns | None = None,
    categories: Columns | None = None,
    labels_file: FilePath | None = None,
    sheet: str | int | None = None,
    variable: str | None = None,
    missing_codes: str | float | Iterable[str | float] | None = None,
    missing_labels: str | Iterable[str] | None = None,
    complete_rows: bool = False,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    quoting: bool | None = None,
    header: bool | int | Iterable[int] | None = None,
    skip_rows: int | Iterable[int] | None = None,
    fill_short_rows: bool = False,
) -> Table:
    """Read a table from CSV or other text, a workbook, Parquet, .npy, .npz, .mat or .h5ad.

    Numeric columns become features. IDs, row counters, dates and text go to ``set_aside``, and
    text with recurring levels also to ``categories``. A column is selected by its name, by its
    position from 1 as ``"column 3"`` or ``"3"``, as ``"last"``, or by a Python index. Rows are
    numbered from 1, as in a spreadsheet.

    Parameters
    ----------
    path : str or path-like
        The file. Its leading bytes determine the format where they can, and else its extension.
    label : str, int or False, optional
        The column or variable of labels; False for none. By default, the column named label,
        class or target, or else the only text column with few distinct values.
    id : str, int or False, optional
        The column of IDs; False for none. Inferred by default.
    transpose : bool, optional
        Whether the file has samples in columns; by default, only if its format says so. ``id``,
        ``features`` and ``exclude`` may then name the file's rows or its columns.
    schema : TableSchema, str or path-like, optional
        How to read the file, such as a model's ``info.schema`` or the path of a saved schema.
        The other arguments override it. By default, it is inferred from the file.
    features : str, int or iterable of these, optional
        Exactly these columns, in this order. Accepts inclusive ranges such as ``"A1:O5"``. The
        categorical ones among them go to ``categories``.
    exclude : str, int or iterable of these, optional
        Columns or ranges to leave out.
    categories : str, int or iterable of these, optional
        Columns or ranges to read as categorical features besides the inferred ones, such as
        integer codes. They are not part of ``X``.
    labels_file : str or path-like, optional
        A second file with the labels, matched by ID or else by position.
    sheet : str or int, optional
        The sheet of a workbook. By default, the first visible sheet that holds numbers.
    variable : str, optional
        The array in a .mat, .npz or .h5ad file. By default, the only matrix, or ``X``.
    missing_codes : str, float or iterable of these, optional
        Numbers or words that denote a missing value, in addition to ``NA`` and similar words. By
        default, a negative sentinel such as -999 is detected; ``"none"`` keeps every number.
    missing_labels : str or iterable of str, optional
        The labels that denote an unlabeled row, instead of the default ones.
    complete_rows : bool, default=False
        Whether to leave out the rows that have a missing value in ``X``, or in ``categories`` if
        ``X`` has no columns.
    separator : str, optional
        One character, ``"tab"``, or ``"space"`` for any run of whitespace. Inferred by default.
    decimal : {".", ","}, optional
        The decimal mark. Inferred by default.
    encoding : str, optional
        The text encoding, such as ``"gbk"``. Inferred by default.
    quoting : bool, optional
        Whether double quotes enclose cells, or are ordinary characters. Inferred by default.
    header : bool, int or iterable of int, optional
        Whether the columns have names, or the numbers of the rows that hold them.
    skip_rows : int or iterable of int, optional
        The numbers of the rows to leave out of a text file or sheet.
    fill_short_rows : bool, default=False
        Whether to pad rows that have too few cells with missing values.

    Returns
    -------
    Table
        ``X`` has shape (n_samples, n_features), with NaN for missing values. ``notes`` lists what
        was inferred or skipped; each serious note is also emitted as a `DrkitWarning`.

    Raises
    ------
    InputError
        If the file is unreadable or ambiguous. The message names the location and the parameter
        that resolves it.

    See Also
    --------
    read_blocks : Read a file that is too large for memory.
    """
    keywords = {name: value for name, value in locals().items() if name != "path"}
    options = ReadOptions.from_keywords(**keywords)
    source, rows = read_all_rows(path, options)
    [(rows, _)] = _select_samples(source, lambda: [rows], options)
    profile = TableProfile(source, options)
    profile.add_block(rows, is_last=True)
    table = TableAssembler(source, bind_schema(source, profile, options)).build_table(rows, True)
    if table.X.shape[0] == 0:
        parameter = Parameter("complete_rows", True)
        raise InputError(t"Every row has a missing value, so {parameter} leaves none.")
    emit_warnings(table.notes)
    return table


def read_blocks(
    path: FilePath,
    label: Column | None = None,
    id: Column | None = None,
    transpose: bool | None = None,
    *,
    block_rows: int | None = None,
    **options: Any,
) -> BlockStream:
    """Read a table lazily, in blocks of rows.

    The blocks join to the result of `read_table`. Unless ``schema`` is passed, one extra pass over
    the file infers it, and the first block carries the notes about that. Text and Parquet files
    take constant memory. Other formats, and a table to be transposed, are loaded in full.

    Parameters
    ----------
    path, label, id, transpose
        As in `read_table`.
    block_rows : int, optional
        The maximum number of rows in a block. By default, a block takes about 8 MB.
    **options
        The other keyword arguments of `read_table`.

    Returns
    -------
    iterable of Table
        Each iteration reads the file from its start. `reduce` and `Info.transform` accept it.
    """
    if block_rows is not None and block_rows < 1:
        raise InputError(f"block_rows must be at least 1, not {block_rows}.")
    read_options = ReadOptions.from_keywords(label=label, id=id, transpose=transpose, **options)
    return BlockStream(_BlockReader(path, read_options, block_rows).iterate_tables)


@dataclass
class _BlockReader:
    """Reads a file any number of times, and infers its schema only the first time."""

    path: FilePath
    options: ReadOptions
    block_rows: int | None
    bound: BoundSchema | None = None

    def iterate_tables(self) -> Iterator[Table]:
        options = self.options
        source = open_source(self.path, options)
        block_rows = self.block_rows or max(1, _BLOCK_CELLS // max(1, len(source.names)))
        is_replayed = bool(options.schema and options.schema.has_features)
        profile, assembler = TableProfile(source, options), None
        for block, is_last in self._iterate_blocks(source, block_rows):
            # The first block suffices to match a schema to the file, and to hold a whole table.
            if is_replayed or (is_last and assembler is None):
                profile.add_block(block, is_last)
            if assembler is None:
                if profile.row_count:
                    self.bound = bind_schema(source, profile, options)
                self.bound = self.bound or self._infer_schema()
                assembler = TableAssembler(source, self.bound)
            elif is_replayed and is_last:
                block.notes += check_new_codes(profile, assembler.bound)
            yield from _split_table(assembler.build_table(block, is_last), block_rows)

    def _infer_schema(self) -> BoundSchema:
        source = open_source(self.path, self.options)
        profile = TableProfile(source, self.options)
        for block, is_last in self._iterate_blocks(source, MIN_BLOCK_ROWS):
            profile.add_block(block, is_last)
        return bind_schema(source, profile, self.options)

    def _iterate_blocks(
        self, source: TableSource, min_row_count: int
    ) -> Iterator[tuple[RowBlock, bool]]:
        unread = [source]

        def read_blocks_from_start() -> Iterator[RowBlock]:
            blocks = (unread.pop() if unread else open_source(self.path, self.options)).blocks
            return merge_small_blocks(blocks, max(MIN_BLOCK_ROWS, min_row_count))

        return _select_samples(source, read_blocks_from_start, self.options)


def _select_samples(
    source: TableSource, read_rows: Callable[[], Iterable[RowBlock]], options: ReadOptions
) -> Iterator[tuple[RowBlock, bool]]:
    """Yield each block without the rows that are no samples, and whether it is the last one."""
    # These come from programs that write no totals, and "total" may be one of their words.
    is_array = (
        source.is_matrix or source.row_metadata or (source.declared_kinds and not source.has_header)
    )
    if is_array or (options.schema and not options.schema.drop_totals):
        return mark_last(read_rows())
    return drop_summary_rows(source, read_rows)


def _split_table(table: Table, block_rows: int) -> Iterator[Table]:
    emit_warnings(table.notes)
    for start in range(0, table.X.shape[0], block_rows):
        yield table.take(slice(start, start + block_rows), notes=() if start else table.notes)
