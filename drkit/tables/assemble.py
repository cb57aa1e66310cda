"""Build Tables from blocks of rows, strictly by a schema."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drkit.core.contract.notes import Note
from drkit.core.inputs.table import Table
from drkit.core.inputs.table_matching import replace_missing_codes
from drkit.errors import InputError, Parameter
from drkit.numerics import Array, Matrix, is_sparse
from drkit.tables.column_copy import select_columns_in_place
from drkit.tables.inference.categories import parse_levels
from drkit.tables.inference.labels import parse_labels
from drkit.tables.inference.table_schema import BoundSchema
from drkit.tables.numbers import is_missing, is_number, to_mask
from drkit.tables.row_block import RowBlock, TableSource, decode_cells, to_strings
from drkit.tables.split_matrix import SplitMatrix

_SET_ASIDE_ROLES = ("text", "date", "counter", "category")


class TableAssembler:
    """Converts the blocks of a file, in order. It raises at a value that contradicts the schema."""

    def __init__(self, source: TableSource, bound: BoundSchema) -> None:
        self.source, self.bound, self.options = source, bound, bound.options
        self.names = [*source.names, *source.row_metadata]
        self.feature_indices = set(bound.roles.features)
        self.missing_numbers = [c for c in bound.schema.missing_codes if not isinstance(c, str)]
        self.row_count = 0
        self.holds_percentages: dict[int, bool] = {}
        self.has_values = np.zeros(len(source.names), bool)  #: nonzero ones, in earlier blocks

    def build_table(self, block: RowBlock, is_last: bool) -> Table:
        """Convert the next block. This consumes it: the features reuse its memory."""
        bound, roles, schema = self.bound, self.bound.roles, self.bound.schema
        self._check_features_are_numeric(block)
        if not is_last and not is_sparse(block.numbers):
            unseen = np.flatnonzero(~self.has_values)
            self.has_values[unseen] = (abs(block.numbers[:, unseen]) > 0).any(axis=0)
        notes = [*(bound.notes if self.row_count == 0 else ()), *block.notes]
        rows = slice(self.row_count, self.row_count + block.row_count)
        self.row_count = rows.stop
        get_cells = partial(self._get_cells, block, rows)
        id_column, label_column = roles.find_column("id"), roles.find_column("label")
        ids = None if id_column is None else decode_cells(get_cells(id_column))
        label_name = None
        if bound.labels_file:
            if is_last:
                bound.labels_file.check_length(rows.stop)
            cells, values, unmatched_notes = bound.labels_file.look_up_labels(ids, rows)
            label_name = bound.labels_file.label_name
            notes += unmatched_notes
        elif label_column is not None:
            label_name = self.names[label_column]
            cells, values = get_cells(label_column), np.empty(0)  # Text labels need no numbers.
            if schema.label_type != "text":
                values = self._get_values(block, rows, label_column)
        texts = {j: get_cells(j) for j, role in roles.others.items() if role in _SET_ASIDE_ROLES}
        # Moving features and encoding labels release the GIL, and creating Python strings holds it.
        with ThreadPoolExecutor(2) as executor:
            # The first task starts at once. A later one may wait for the GIL until the IDs exist.
            features = executor.submit(self._select_features, block)
            labels = None if label_name is None else executor.submit(cells.dictionary_encode)
            ids = None if ids is None else np.asarray(ids)
            y = parse_labels(labels.result(), values, schema, self.options) if labels else None
            set_aside = {self.names[j]: to_strings(text) for j, text in texts.items()}
            category_names = roles.category_names.items()
            categories = {name: parse_levels(texts[j], schema) for j, name in category_names}
        table = Table(
            features.result(),
            feature_names=schema.feature_columns if bound.has_feature_names else None,
            y=y,
            label_name=label_name,
            ids=ids,
            id_name=None if id_column is None else self.names[id_column],
            set_aside=set_aside,
            notes=tuple(dict.fromkeys(notes)),
            feature_columns=schema.feature_columns,
            missing_codes=bound.inferred_codes,
            schema=schema,
            categories=categories,
            source=self.source.file_name,
        )
        return _drop_incomplete_rows(table) if self.options.complete_rows else table

    def _get_cells(self, block: RowBlock, rows: slice, column: int) -> pa.Array:
        """Return the cells of any column, which may be dictionary-encoded."""
        if column < len(self.source.names):
            return block.text[column] if column in block.text else block.get_cells(column)
        return self.source.row_metadata[self.names[column]][rows]

    def _get_values(self, block: RowBlock, rows: slice, column: int) -> Array:
        if column < len(self.source.names):
            return block.get_values(column)
        return self.source.get_column(block, column, rows)[1]

    def _select_features(self, block: RowBlock) -> Matrix:
        features = self.bound.roles.features
        X: Any = block.numbers
        if isinstance(X, SplitMatrix):
            X = X.select_columns(features)
        elif not is_sparse(X):
            X = select_columns_in_place(X, features)
        elif 0 in self.missing_numbers:
            raise InputError(t"{Parameter('missing_codes')} cannot hold 0 for a sparse matrix.")
        elif features != list(range(X.shape[1])):
            X = X[:, features].sorted_indices()
        replace_missing_codes(X, self.bound.schema.feature_columns, self.bound.schema)
        return X

    def _check_features_are_numeric(self, block: RowBlock) -> None:
        """Raise at the first feature that holds text, or percentages among plain numbers."""
        options = self.options
        for j in sorted({*block.text, *self.holds_percentages} & self.feature_indices):
            cells, values, name = block.get_cells(j), block.get_values(j), self.source.names[j]
            is_unparsable = np.isnan(values) & ~is_missing(cells, options.missing_tokens)
            is_percent = to_mask(pc.ends_with(cells, "%"))
            is_plain = ~is_percent & (abs(values) > 0) & ~np.isin(values, self.missing_numbers)
            if is_percent.any() or is_plain.any():
                first = int((is_percent | is_plain).argmax())
                self.holds_percentages.setdefault(
                    j, bool(is_percent[first]) and not self.has_values[j]
                )
            is_inconsistent = is_plain if self.holds_percentages.get(j) else is_percent
            if is_unparsable.any():
                index = int(is_unparsable.argmax())
                cell = cells[index].as_py()[:40]
                advice = (
                    t"Its decimal mark differs from the rest of the table: correct it, or set "
                    t"{Parameter('decimal', ...)}"
                    if is_number(cell)
                    else t"Correct it or, if it means missing, "
                    t"pass {Parameter('missing_codes', cell)}"
                )
            elif is_inconsistent.any():
                index = int(is_inconsistent.argmax())
                cell, advice = cells[index].as_py(), t"Write a percent sign in all cells or in none"
            else:
                continue
            row = int(block.row_numbers[index])
            row_advice = t" or the row with {Parameter('skip_rows', row)}"
            header_advice = t" If the row holds names, see {Parameter('header', ...)}."
            raise InputError(
                t"{name!r} should hold numbers, but {self.source.sample_noun} {row:,} has "
                t"{cell!r}. {advice}. Or leave out the column with {Parameter('exclude', name)}"
                t"{'' if options.transpose else row_advice}."
                t"{'' if self.source.has_header else header_advice}"
            )


def _drop_incomplete_rows(table: Table) -> Table:
    # The product propagates NaN in dense and sparse matrices alike; abs prevents inf - inf.
    is_complete = ~np.isnan(abs(table.X) @ np.ones(table.X.shape[1], table.X.dtype))
    for levels in () if table.X.shape[1] else table.categories.values():
        is_complete &= [level is not None for level in levels]
    if is_complete.all():
        return table
    message = f"Left out {np.sum(~is_complete):,} of {len(is_complete):,} rows with missing values."
    return table.take(is_complete, notes=(*table.notes, Note("incomplete_rows", message)))
