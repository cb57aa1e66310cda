"""Decide which columns of a file are samples, and only then transpose them."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any

import numpy as np

from drkit.core.contract.notes import Note
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.numerics import Array
from drkit.tables.columns import NameResolver, is_explicit_id_name, is_unnamed
from drkit.tables.inference.header import MAX_SAMPLED_ROWS, find_monotonic_rows, parse_floats
from drkit.tables.inference.header_rows import Header
from drkit.tables.numbers import is_number
from drkit.tables.options import Column, ReadOptions, to_list
from drkit.tables.row_block import Records

_is_axis_name = re.compile(
    r"(?i)(wave ?(length|number)s?|raman ?shift|m/z|ppm|nm|frequency|(retention )?time|year)"
    r"( ?[(\[/_].*)?"
).fullmatch
_is_annotation_name = re.compile(
    r"(?i)(gene|transcript|sequence)?[ _.]?length|chr(om(osome)?)?|strand|pos(ition)?|entrez.*"
).fullmatch
# Random values are monotonic across 8 rows with probability 2 / 8!, or 5e-5.
_MIN_AXIS_ROWS = 8


@dataclass(frozen=True)
class TransposedTable:
    names: list[str]  #: of the columns after transposing; the first holds the sample names, if any
    has_names: bool
    records: Records  #: keyed by the number of the file's column
    options: ReadOptions  #: without the selectors that named the file's columns
    schema_fields: dict[str, Any]
    notes: list[Note]


def transpose_records(
    header: Header, names: list[str], body: Records, options: ReadOptions
) -> TransposedTable:
    """Return one record for each sample column of a file whose columns are called ``names``."""
    # A header row of text, such as each sample's group, becomes a column like any other row.
    text_rows = [row for row in header.rows[1:] if not any(is_number(c.strip()) for c in row)]
    rows = [*((row + [""] * len(names))[: len(names)] for row in text_rows), *body.values()]
    columns = _FileColumns(names, list(body.values()), bool(header.rows), options)

    def build_names(name_column: int | None) -> list[str]:
        cells = [row[name_column] if name_column is not None else "" for row in rows]
        has_corner = name_column in columns.text and not is_unnamed(names[name_column or 0])
        corner = names[name_column or 0] if has_corner else ""
        return [corner, *cells] if header.rows else cells

    name_column = columns.find_name_column()
    selectors = FileColumnSelector(names, build_names(name_column), options)
    if requested := selectors.select_columns("id"):
        name_column = requested[0]
        selectors.transposed_resolver = NameResolver(build_names(name_column))
    excluded = {name_column, *selectors.select_columns("exclude")}
    samples = selectors.select_columns("features")
    samples = [j for j in samples if j not in excluded] or columns.find_samples(excluded)

    records = {j + 1: [row[j] for row in rows] for j in samples}
    if header.rows:
        for j in samples:
            records[j + 1].insert(0, "" if names[j] == f"column {j + 1}" else names[j])
    dropped = sorted(set(range(len(names))) - {name_column, *samples})
    annotation_names = [names[j] for j in dropped]
    notes = []
    if dropped:
        advice = t"{Parameter('features', ...)} selects the sample columns"
        message = t"Left out columns that are not samples: {format_list(annotation_names, 8)}"
        notes.append(Note("feature_remarks", Message(t"{message}; {advice}.")))
    schema_fields = {
        "header_rows": header.rows,
        "name_column": None if name_column is None else names[name_column],
        "annotation_columns": annotation_names,
    }
    has_names = name_column is not None
    return TransposedTable(
        build_names(name_column), has_names, records, selectors.options, schema_fields, notes
    )


class FileColumnSelector:
    """Resolves the selectors that name a column of the file, and no column after transposing."""

    def __init__(
        self, file_names: list[str], transposed_names: list[str], options: ReadOptions
    ) -> None:
        self.file_resolver = NameResolver(file_names)
        self.transposed_resolver = NameResolver([name.strip() for name in transposed_names])
        self.options = options  #: without the selectors that have been resolved

    def select_columns(self, parameter: str) -> list[int]:
        """Return the file's columns that the option ``features``, ``exclude`` or ``id`` names."""
        indices, remaining = [], to_list(getattr(self.options, parameter))
        for selector in remaining.copy():
            if isinstance(selector, str) and not self._is_transposed_column(selector, parameter):
                with suppress(InputError):  # Assigning the roles reports an unknown name.
                    indices += self.file_resolver.resolve_indices(selector, parameter)
                    remaining.remove(selector)
        if indices:
            changes: dict[str, Any] = {parameter: remaining or None}
            self.options = replace(self.options, **changes)
        return list(dict.fromkeys(indices))

    def _is_transposed_column(self, selector: Column, parameter: str) -> bool:
        try:
            return bool(self.transposed_resolver.resolve_indices(selector, parameter))
        except InputError:
            return False


class _FileColumns:
    """The columns of the file that describe the features instead of holding a sample."""

    def __init__(
        self, names: list[str], rows: list[list[str]], has_header: bool, options: ReadOptions
    ) -> None:
        self.names, self.options = names, options
        sample = [[cell.strip() for cell in row] for row in rows[:MAX_SAMPLED_ROWS]]
        sample = [row for row in sample if any(map(is_number, row))]
        self.text = {
            j
            for j, cells in enumerate(zip(*sample, strict=True))
            if not any(map(is_number, cells))
            and not options.missing_tokens.issuperset(map(str.lower, cells))
        }
        self.axes: list[int] = []
        schema = options.schema
        self.is_replayed = bool(schema and schema.annotation_columns is not None)
        if schema and self.is_replayed:
            stored_names = [*(schema.annotation_columns or ()), schema.name_column or ""]
            indices = map(NameResolver(names).find_name, stored_names)
            self.annotations = {j for j in indices if j is not None}
        else:
            self.annotations = self._find_named_annotations() if has_header else set()
            self.axes = self._find_axes(parse_floats(sample, range(len(names))).T, has_header)

    def _find_named_annotations(self) -> set[int]:
        keys = [name.lower() for name in self.names]
        matchers = (_is_axis_name, _is_annotation_name, is_explicit_id_name)
        indices = {j for j, name in enumerate(self.names) if any(f(name) for f in matchers)}
        # Elsewhere, "start" and "end" may be the time points of an experiment.
        for j in range(len(keys) - 3):
            if keys[j] == "start" and keys[j + 1] in ("end", "stop"):
                indices |= {j, j + 1}
        return indices

    def _find_axes(self, columns: Array, has_header: bool) -> list[int]:
        """Find the leading numeric columns that index the rows, such as wavelengths."""
        if columns.ndim < 2 or columns.shape[1] < 2:
            return []
        is_sorted, row_count = find_monotonic_rows(columns), columns.shape[1]
        numeric = [j for j in range(len(columns)) if j not in self.text]
        leading = list(takewhile(lambda j: is_sorted[j] or j in self.annotations, numeric))
        is_distinctive = row_count >= _MIN_AXIS_ROWS and len(leading) <= len(numeric) / 2
        if is_distinctive and not is_sorted[numeric[len(leading) :]].any():
            return [j for j in leading if is_sorted[j]]
        steps = np.diff(columns[0])
        are_years = (
            row_count > 2 and np.all(steps == steps[0]) and steps[0] and columns[0, 0] >= 100
        )
        is_index = has_header and is_unnamed(self.names[0]) and not np.any(columns[0] % 1)
        return [0] if are_years or is_index else []

    def find_name_column(self) -> int | None:
        """Return the column that names the features: text, else an axis, else an identifier."""
        if self.options.header is False:
            return None
        if self.is_replayed and self.options.schema:
            if (name := self.options.schema.name_column) is None:
                return None
            if (index := NameResolver(self.names).find_name(name)) is not None:
                return index
        named_axes = [j for j in sorted(self.annotations) if _is_axis_name(self.names[j])]
        first = [0] if self.options.header or 0 in self.annotations else []
        identifier = first if is_explicit_id_name(self.names[0]) and not named_axes else []
        candidates = [*identifier, *sorted(self.text), *named_axes, *self.axes[::-1], *first]
        return candidates[0] if candidates else None

    def find_samples(self, excluded: set[int | None]) -> list[int]:
        """Return the sample columns. Raises if text separates some numeric columns from others."""
        others = {*excluded, *self.text, *self.annotations, *self.axes}
        if not (samples := [j for j in range(len(self.names)) if j not in others]):
            parameter = Parameter("features", ...)
            raise InputError(t"No column is left to be a sample. Name them with {parameter}.")
        dividers = [j for j in self.text - excluded if samples[0] < j < samples[-1]]
        if dividers and not self.is_replayed:
            divider = self.names[max(dividers)]
            leading = format_list(self.names[j] for j in samples if j < max(dividers))
            raise InputError(
                t"The numeric columns {leading} stand before the text column {divider!r}, so they "
                t"may describe the features or be samples. Name the sample columns with "
                t"{Parameter('features', ...)}, which takes a range such as 'A:E'."
            )
        return samples
