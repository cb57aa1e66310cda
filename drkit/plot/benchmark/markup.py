"""Format the tables of a benchmark as LaTeX and Markdown, with each name escaped."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

from drkit.evaluate.benchmark.result import Benchmark, DimensionFilter
from drkit.plot.benchmark.rankings import check_benchmark
from drkit.plot.benchmark.tables import Cell, TextTable, build_table
from drkit.plot.text import truncate_label

_LATEX_ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    # A bracket or an asterisk after \\ would be its argument, and two hyphens would be a dash.
    | {character: f"{{{character}}}" for character in "[]*"}
    | {
        "-": "-{}",
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "'": r"\textquotesingle{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",  # The default font encoding has no \textquotedbl.
    }
)
# A tabular cannot break. These sizes fit the text block of the article class at \footnotesize.
_MAX_LATEX_ROWS, _MAX_LATEX_CHARACTERS = 50, 80
_COLUMN_GAP = 1.5  # In characters.
# An underscore inside a word is literal. "://", "www." and "@" would start automatic links.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]<>|&~${}@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.")


def format_markdown(
    result: Benchmark, measure: str | None = None, n_components: DimensionFilter = "auto"
) -> str:
    """Implement `Benchmark.to_markdown`."""
    table = build_table(check_benchmark(result), measure, n_components)
    rows = [[_escape_markdown(text) for text in _list_headers(table)]]
    for method, cells in table.list_rows():
        texts = (
            f"**{cell.text}**" if cell.is_best else _escape_markdown(cell.text) for cell in cells
        )
        rows.append([_escape_markdown(method), *texts])
    widths = [max(4, *map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, [":".ljust(widths[0], "-"), *(":".rjust(width, "-") for width in widths[1:])])
    lines = []
    for name, *values in rows:
        padded = [name.ljust(widths[0]), *map(str.rjust, values, widths[1:], strict=True)]
        lines.append(f"| {' | '.join(padded)} |")
    paragraphs = [_escape_markdown(table.caption), "\n".join(lines)]
    return "\n\n".join([*paragraphs, *map(_escape_markdown, table.notes)]) + "\n"


def format_latex(
    result: Benchmark, measure: str | None = None, n_components: DimensionFilter = "auto"
) -> str:
    """Implement `Benchmark.to_latex`."""
    table = build_table(check_benchmark(result), measure, n_components)
    lines = [r"% Requires \usepackage{booktabs}.", r"\begingroup\footnotesize\tabcolsep=3pt"]
    lines.append(rf"\noindent {_escape_latex(table.caption)}\par\nopagebreak\smallskip")
    block_count = -(-len(table.methods) // _MAX_LATEX_ROWS)
    for part in _split_columns(table):
        rows = [
            " & ".join([_escape_latex(method), *map(_format_latex_cell, cells)]) + r" \\"
            for method, cells in part.list_rows()
        ]
        if table.has_control:
            rows[-1] = "\\midrule\n" + rows[-1]
        header = " & ".join(map(_escape_latex, _list_headers(part))) + r" \\"
        for block in itertools.batched(rows, -(-len(rows) // block_count), strict=False):
            lines.append(rf"\noindent\begin{{tabular}}{{l{'r' * len(part.columns)}}}")
            lines += [r"\toprule", header, r"\midrule", *block, r"\bottomrule"]
            lines.append(r"\end{tabular}\par\medskip")
    lines += [rf"\noindent\raggedright {_escape_latex(note)}\par" for note in table.notes]
    return "\n".join([*lines, r"\endgroup\bigskip"]) + "\n"


def _list_headers(table: TextTable) -> list[str]:
    return ["method", *(header for header, _ in table.columns)]


def _split_columns(table: TextTable) -> Iterator[TextTable]:
    """Split the table into parts that fit the page width, each with at least one column."""
    available = _MAX_LATEX_CHARACTERS - max(map(len, table.methods))
    start, used = 0, 0.0
    for index, (header, cells) in enumerate(table.columns):
        width = _COLUMN_GAP + max(len(header), *(len(cell.text) for cell in cells))
        if index > start and used + width > available:
            yield replace(table, columns=table.columns[start:index])
            start, used = index, 0
        used += width
    yield replace(table, columns=table.columns[start:])


def _format_latex_cell(cell: Cell) -> str:
    text = _escape_latex(cell.text).replace("-{}", r"\textminus{}")
    return rf"\textbf{{{text}}}" if cell.is_best else text


def _escape_latex(text: str) -> str:
    return _format_line(text).translate(_LATEX_ESCAPES)


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", _format_line(text))


def _format_line(text: str) -> str:
    """Replace control characters, since a line break would end a table row."""
    return truncate_label(text, len(text))
