"""Recognize categorical columns, and spell their levels the same way in every file format."""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drkit.core.contract.notes import Note
from drkit.core.inputs.schema import TableSchema
from drkit.errors import format_list
from drkit.numerics import Array
from drkit.tables.columns import is_id_name
from drkit.tables.inference.column_kinds import ColumnClassifier
from drkit.tables.inference.labels import UNLABELED_TOKENS, find_similar_spellings

# Heuristic: a column with more distinct values in the row sample holds identifiers.
_MAX_LEVEL_COUNT = 1000
# The fraction of cells that occur once estimates how often a new row has an unseen level.
# Heuristic: above this fraction, the column holds names or free text.
_MAX_SINGLETON_FRACTION = 0.2
# Heuristic: up to this many levels need no such evidence, which a short table cannot give.
_SMALL_LEVEL_COUNT = 5
# Heuristic: values of this many words on average are free text, if most of them occur once
# or most cells are empty.
_MIN_PHRASE_WORDS = 4
# SAS and Stata write a point for a missing value.
_MISSING_LEVELS = UNLABELED_TOKENS | {"", "."}
_is_free_text_name = re.compile(r"(?i)(comment|remark|note|description)s?|备注").fullmatch
_match_decimal = re.compile(r"(-?[0-9]+)(?:([.,])([0-9]+))?").fullmatch


def is_categorical(columns: ColumnClassifier, j: int) -> bool:
    """Return whether column ``j`` holds recurring levels: no constant, IDs, dates or free text."""
    source, name = columns.source, columns.names[j]
    is_text = columns.kinds.get(j) == "text" and source.declared_kinds.get(name) != "text"
    if not is_text or j >= len(source.names) or is_id_name(name) or _is_free_text_name(name):
        return False
    if pc.count_distinct(columns.profile.get_levels(j)[0]).as_py() == 1:
        return False
    sample = columns.get_sample(j).cells
    cells = sample.filter(pc.invert(pc.is_in(sample, pa.array(list(_MISSING_LEVELS)))))
    levels, counts = pc.value_counts(cells).flatten()
    if len(levels) == len(cells) or len(levels) > _MAX_LEVEL_COUNT:
        return False
    singleton_count = np.count_nonzero(np.asarray(counts) == 1)
    word_counts = np.asarray(pc.count_substring(levels, " ")) + 1
    is_sporadic = 2 * singleton_count > len(levels) or 2 * len(cells) < len(sample)
    if is_sporadic and word_counts.mean() >= _MIN_PHRASE_WORDS:
        return False
    has_few_singletons = singleton_count <= _MAX_SINGLETON_FRACTION * len(cells)
    return bool(has_few_singletons or len(levels) <= _SMALL_LEVEL_COUNT)


def parse_levels(cells: pa.Array, schema: TableSchema) -> Array:
    """Return the level of each cell as a string, or None if the cell is missing."""
    encoded = cells.dictionary_encode()
    levels = [_normalize_level(cell, schema) for cell in encoded.dictionary.to_pylist()]
    return np.array(levels, object).take(np.asarray(encoded.indices))


def check_level_spellings(name: str, cells: pa.Array, schema: TableSchema) -> list[Note]:
    """Report levels that look alike. It is a warning if no method can ignore the categories."""
    levels = parse_levels(pc.unique(cells)[:_MAX_LEVEL_COUNT], schema)
    if not (similar := format_list(find_similar_spellings(filter(None, levels)))):
        return []
    message = f"{similar} in {name!r} look alike but count as different levels."
    return [Note("similar_levels", message, serious=not schema.feature_columns)]


def _normalize_level(cell: str, schema: TableSchema) -> str | None:
    """Undo what depends on the program that saved the file, as in ``1.0``, ``0,5`` and ``TRUE``."""
    if cell in _MISSING_LEVELS or cell.lower() in schema.missing_codes:
        return None
    if cell.lower() in ("true", "false"):
        return cell.title()
    if not (match := _match_decimal(cell)) or match[2] not in (None, schema.decimal or "."):
        return cell
    integer, _, fraction = match.groups("")
    level = f"{integer}.{fraction}" if fraction.strip("0") else integer
    return None if float(level) in schema.missing_codes else level
