"""Infer whether labels are numbers or text, and which of them denote an unlabeled row."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drkit.core.contract.notes import Note
from drkit.core.inputs.schema import TableSchema
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.numerics import Array
from drkit.tables.columns import normalize_name
from drkit.tables.numbers import is_missing, match_cells, to_mask
from drkit.tables.options import ReadOptions, to_list
from drkit.tables.row_block import is_digit_code, is_exact_integer

# What programs write for a missing text label. "None", "-" and "missing" are likely to be classes.
UNLABELED_TOKENS = {"NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NULL", "null", "?"}
# Distinct labels that are checked for similar spellings. This bounds the time of a Python loop.
_MAX_COMPARED_LABELS = 1000
# A schema lists up to this many labels, so that users can merge spellings by editing it.
_MAX_LISTED_SPELLINGS = 100


def parse_labels(
    encoded: pa.DictionaryArray, values: Array, schema: TableSchema, options: ReadOptions
) -> Array:
    """Return strings with None, or numbers with NaN, for the unlabeled rows."""
    cells, indices = encoded.dictionary, np.asarray(encoded.indices)
    unlabeled_tokens = pa.array(["", *(schema.missing_labels or ())], pa.string())
    is_unlabeled = to_mask(pc.is_in(cells, unlabeled_tokens))
    if schema.label_type == "text":
        classes = [schema.label_spellings.get(cell, cell) for cell in cells.to_pylist()]
        labels: Array = np.array(classes, object)
        labels[is_unlabeled] = None
        return labels.take(indices)
    # One row stands for each entry of the dictionary, and an unused entry counts as 0.
    rows = np.full(len(cells), -1)
    rows[indices] = np.arange(len(indices))
    values = np.where(rows < 0, 0, np.where(is_unlabeled, np.nan, values[rows]))
    unparsed = cells.filter(np.isnan(values) & ~is_unlabeled)
    if len(unparsed := unparsed.filter(~is_missing(unparsed, options.missing_tokens))):
        raise InputError(
            t"The labels are numbers, but one is {unparsed[0].as_py()!r}. If it means unlabeled, "
            t"pass {Parameter('missing_labels', unparsed[0].as_py())}."
        )
    return values.astype(np.int64 if is_exact_integer(values).all() else np.float64).take(indices)


def find_similar_spellings(values: Iterable[str]) -> list[str]:
    """Return the first values that differ only in case, spacing, Unicode form or a final point."""
    spellings: dict[str, list[str]] = {}
    for value in dict.fromkeys(values):
        spellings.setdefault(normalize_name(value).rstrip("."), []).append(value)
    return next((group for group in spellings.values() if len(group) > 1 and len(group[0]) > 2), [])


def infer_label_fields(
    cells: pa.Array, values: Array, options: ReadOptions
) -> tuple[dict[str, Any], list[Note]]:
    """Return the schema's fields for labels, from cells that include each distinct label.

    Labels are numbers only if that alters no code and merges no two spellings.
    """
    distinct = pc.unique(cells)
    stored = options.schema or TableSchema()
    requested = {str(label) for label in to_list(options.missing_labels)}
    is_missing_token = is_missing(distinct, options.missing_tokens)
    missing_tokens = set(distinct.filter(is_missing_token).to_pylist())
    is_requested = to_mask(pc.is_in(distinct, pa.array(list(requested), pa.string())))
    labels = distinct.filter(~is_missing_token & ~is_requested)
    numbers = values[np.asarray(pc.index_in(labels, cells))]
    is_numeric = stored.label_type != "text" and not np.isnan(numbers).any()
    if stored.label_type is None:
        is_numeric &= len(np.unique(numbers)) == len(labels) > 0
        is_numeric &= not np.any(is_digit_code(labels) | match_cells(labels, "^[+(]|%$"))
    if options.missing_labels is not None:
        unlabeled = requested
        is_numeric &= stored.label_type == "number" or missing_tokens <= unlabeled | {""}
    else:
        unlabeled = UNLABELED_TOKENS | (missing_tokens - {""} if is_numeric else set())
        if "NA" in missing_tokens and len(labels) and match_cells(labels, "^[A-Z]{2}$").all():
            unlabeled.discard("NA")  # North America or Namibia, among codes such as EU or ZA.
        unlabeled |= {str(code) for code in to_list(options.missing_codes)}

    notes = []
    spelled = [] if is_numeric else labels[:_MAX_COMPARED_LABELS].to_pylist()
    class_by_spelling = dict(stored.label_spellings)
    if options.schema is None and len(spelled) <= _MAX_LISTED_SPELLINGS:
        class_by_spelling = {label: label for label in sorted(spelled)}
    if not is_numeric:
        if tokens := format_list(sorted(unlabeled.intersection(distinct.to_pylist()) - {""})):
            parameter = Parameter("missing_labels", ...)
            message = t"Rows labeled {tokens} count as unlabeled (see {parameter})."
            notes.append(Note("unlabelled", Message(message)))
        classes = (class_by_spelling.get(name, name) for name in spelled)
        if similar := format_list(find_similar_spellings(classes)):
            warning = f"The labels {similar} look alike but count as different classes."
            notes.append(Note("similar_labels", warning, serious=True))
    fields = {
        "label_type": "number" if is_numeric else "text",
        "missing_labels": sorted(unlabeled),
        "label_spellings": class_by_spelling,
    }
    return fields, notes
