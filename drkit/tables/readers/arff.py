"""Weka's ARFF, with dense or sparse rows.

SciPy's reader rejects string attributes and sparse rows, which many public data sets have.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from drkit.errors import InputError
from drkit.tables.columns import find_text_columns, make_unique_names
from drkit.tables.options import ReadOptions
from drkit.tables.readers.matrix import open_matrix, require_table_memory
from drkit.tables.readers.text_lines import LineReader, Lines, build_row_length_error
from drkit.tables.row_block import ColumnKind, RowBlock, TableSource, parse_records

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_match_attribute = re.compile(rf"(?i)\s*@attribute\s+({_QUOTED}|[^\s{{]++)\s*(\S.*)").match
# A comment, a value, or an empty cell between two commas.
_find_tokens = re.compile(rf"%.*|{_QUOTED}|[^\s,%]++|,(?=\s*+,)").findall
_has_special_characters = re.compile(r"""['"%\s]""").search
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_KINDS: dict[str, ColumnKind | None] = {"string": "text", "date": "date"}
_KINDS |= dict.fromkeys(("numeric", "real", "integer"))


@dataclass(frozen=True)
class _Attribute:
    name: str
    kind: ColumnKind | None  #: None for numbers, which may still be IDs or labels by their name
    levels: tuple[str, ...] = ()  #: the values of a nominal attribute


def open_arff(path: Path, options: ReadOptions) -> TableSource:
    reader = LineReader(path, options, comment="%")
    lines = reader.read_header_lines(
        lambda line: line.lstrip()[:5].lower() == "@data", "@data line"
    )
    attributes = [
        _parse_attribute(line) for line in lines if line.lstrip()[:9].lower() != "@relation"
    ]
    if not attributes:
        raise InputError("The file declares no @attribute.")
    names, notes = make_unique_names([attribute.name for attribute in attributes])
    is_sparse = (reader.next_line or "").lstrip().startswith("{")
    kinds = {
        j: attribute.kind
        for j, attribute in enumerate(attributes)
        # Sparse files declare the presence of a word as nominal.
        if attribute.kind and not (is_sparse and attribute.levels == ("0", "1"))
    }
    nominal_columns = [j for j, attribute in enumerate(attributes) if attribute.levels]
    class_columns = [j for j in nominal_columns if names[j].lower() == "class"]
    class_columns += [j for j in nominal_columns if j == len(names) - 1]  # As in Weka.
    if class_columns:
        kinds[class_columns[0]] = "label"
    if is_sparse:
        source = _open_sparse_rows(reader.iterate_chunks(), attributes, names, set(kinds), options)
    else:
        text_columns = kinds.keys() | find_text_columns(names, options)
        blocks = _parse_dense_rows(reader.iterate_chunks(), len(names), text_columns, options)
        source = TableSource(names, True, blocks)
    return replace(source, notes=notes, declared_kinds={names[j]: kinds[j] for j in kinds})


def _parse_attribute(line: str) -> _Attribute:
    if not (match := _match_attribute(line)):
        raise InputError(f"Expected @attribute or @data, not {line[:40]!r}.")
    name, type_text = _unquote_value(match[1]), match[2]
    if type_text.startswith("{"):
        return _Attribute(name, "category", tuple(_split_values(type_text[1:].rpartition("}")[0])))
    type_name = re.split(r"[\s%\[(]", type_text, maxsplit=1)[0].lower()
    if type_name not in _KINDS:
        raise InputError(
            f"The attribute {name!r} has the type {type_name[:40]!r}. A table takes numeric, "
            "nominal, string and date attributes."
        )
    return _Attribute(name, _KINDS[type_name])


def _unquote_value(token: str) -> str:
    if len(token) > 1 and token[0] == token[-1] and token[0] in "'\"":
        return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), token[1:-1])
    return "" if token in ("?", ",") else token


def _split_values(text: str) -> list[str]:
    """Split at commas and whitespace outside quotes. A missing value becomes empty."""
    if not _has_special_characters(text):
        cells = text.split(",")
        return ["" if cell == "?" else cell for cell in cells] if "?" in text else cells
    return [_unquote_value(token) for token in _find_tokens(text) if token[0] != "%"]


def _parse_dense_rows(
    chunks: Iterable[Lines], column_count: int, text_columns: set[int], options: ReadOptions
) -> Iterator[RowBlock]:
    for lines in chunks:
        records = {row: _split_values(line) for row, line in lines.items()}
        for row, cells in records.items():
            if len(cells) != column_count:
                raise build_row_length_error(row, len(cells), column_count)
        yield parse_records(records, column_count, text_columns, ".", options.missing_tokens)


def _open_sparse_rows(
    chunks: Iterable[Lines],
    attributes: list[_Attribute],
    names: list[str],
    text_columns: set[int],
    options: ReadOptions,
) -> TableSource:
    """Open rows of ``{index value, ...}``. An omitted value is 0, or the first nominal level."""
    from scipy import sparse

    text: dict[int, dict[int, str]] = {j: {} for j in sorted(text_columns)}
    matrices, row_count, entry_count = [], 0, 0
    for lines in chunks:
        values, indices, row_starts = [], [], [0]
        for row, line in lines.items():
            for j, cell in _parse_sparse_row(row, line, len(names)).items():
                if j in text:
                    text[j][row_count] = cell
                    continue
                try:
                    values.append(np.nan if cell.lower() in options.missing_tokens else float(cell))
                except ValueError:
                    location = f"{names[j]!r} should hold numbers, but row {row:,}"
                    raise InputError(f"{location} has {cell[:40]!r}.") from None
                indices.append(j)
            row_starts.append(len(values))
            row_count += 1
        matrices.append(sparse.csr_array((values, indices, row_starts), (len(lines), len(names))))
        entry_count += len(values)
        require_table_memory(row_count, len(names), 24 * (entry_count + row_count * len(text)))
    metadata = {}
    for j, cells in text.items():
        default = (*attributes[j].levels, "" if attributes[j].kind else "0")[0]
        metadata[names[j]] = pa.array([cells.get(i, default) for i in range(row_count)])
    if not row_count:
        raise InputError("The file has no rows of data.")
    columns = [j for j in range(len(names)) if j not in text]
    return open_matrix(sparse.vstack(matrices)[:, columns], [names[j] for j in columns], metadata)


def _parse_sparse_row(row: int, line: str, column_count: int) -> dict[int, str]:
    content, brace, remainder = line.strip().rpartition("}")
    tokens = _split_values(content[1:]) if content[1:] else []
    indices = [int(token) for token in tokens[::2] if token.isdecimal()]
    is_valid = content.startswith("{") and brace and remainder.lstrip()[:1] in ("", "%")
    if (
        not is_valid
        or 2 * len(set(indices)) != len(tokens)
        or max(indices, default=0) >= column_count
    ):
        raise InputError(
            f"Row {row:,} must be a list {{index value, ...}} with distinct indices below "
            f"{column_count:,}, not {line[:40]!r}."
        )
    return dict(zip(indices, tokens[1::2], strict=True))
