"""Determine the decimal mark of a file from the first cells that depend on it."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drkit.core.contract.notes import Note
from drkit.core.inputs.schema import TableSchema
from drkit.errors import InputError, Message, Parameter
from drkit.tables.columns import NameResolver
from drkit.tables.numbers import FORMATTED_PATTERNS, match_cells
from drkit.tables.options import ReadOptions

# Heuristic: a clear majority among this many cells saves matching patterns against the rest.
_LEADING_CELLS = 2000


class DecimalMark:
    """The decimal mark of one file. ``mark`` is None while every number reads alike under both."""

    def __init__(self, options: ReadOptions, separator: str | None) -> None:
        self.mark, self.schema, self.separator = options.decimal, options.schema, separator

    def update_from_rows(self, rows: Iterable[list[str]], names: Sequence[str]) -> list[Note]:
        """Update from the cells of ``rows``, without the columns that are text in the schema."""
        if self.mark is None and self.schema:
            resolver, roles = NameResolver(names), self.schema.columns.items()
            ignored = {resolver.find_name(name) for name, role in roles if role != "feature"}
            rows = ([cell for j, cell in enumerate(row) if j not in ignored] for row in rows)
        return [] if self.mark else self.update_from_cells(list(chain.from_iterable(rows)))

    def update_from_cells(self, cells: list[str]) -> list[Note]:
        """Take the mark that most cells require. Raises if they fit both, with different values."""
        if self.mark:
            return []
        text, point_count, comma_count = _count_required_marks(cells[:_LEADING_CELLS])
        is_conclusive = abs(point_count - comma_count) > _LEADING_CELLS / 2
        if len(cells) > _LEADING_CELLS and not is_conclusive:
            text, point_count, comma_count = _count_required_marks(cells)
        if point_count or comma_count:
            self.mark = "." if point_count >= comma_count else ","
        elif len(text):
            return self._resolve_ambiguity(text)
        return []

    def _resolve_ambiguity(self, cells: pa.Array) -> list[Note]:
        """Set the mark for cells such as ``1,250`` and ``1.250``."""
        with_comma = cells.filter(pc.match_substring(cells, ","))
        example = (with_comma if len(with_comma) else cells)[0].as_py()
        stored = self.schema or TableSchema()
        # A file with another separator may come from another locale.
        if stored.decimal and (stored.separator == self.separator or stored.decimal in example):
            self.mark = stored.decimal
            return []
        if "," in example or self.separator == ";":
            raise InputError(
                t"The mark in {example!r} may be a decimal mark or a thousands separator. "
                t"Pass {Parameter('decimal', '.')} or {Parameter('decimal', ',')}."
            )
        self.mark = "."
        if self.separator == ",":
            return []
        advice = t"if it groups thousands, pass {Parameter('decimal', ',')}"
        message = Message(t"Took the point in {example!r} as the decimal mark; {advice}.")
        return [Note("decimal_mark", message)]


def _count_required_marks(cells: list[str]) -> tuple[pa.Array, int, int]:
    """Return the numbers with a mark, and how many require a decimal point and a decimal comma."""
    text = select_marked_numbers(pc.utf8_trim_whitespace(pa.array(cells, pa.string())))
    fits_point, fits_comma = (match_cells(text, FORMATTED_PATTERNS[mark]) for mark in ".,")
    return text, int(np.sum(~fits_comma)), int(np.sum(~fits_point))


def select_marked_numbers(cells: pa.Array) -> pa.Array:
    """Return the numeric cells that contain a point or a comma."""
    cells = cells.filter(pc.or_(pc.match_substring(cells, "."), pc.match_substring(cells, ",")))
    return cells.filter(match_cells(cells, "|".join(FORMATTED_PATTERNS.values())))
