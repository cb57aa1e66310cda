"""Parse numbers and missing values from text, in the formats of common locales."""

import re
from collections.abc import Collection

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from drkit.numerics import Array

#: Lowercase cell texts that denote a missing value. The last group holds Excel's error values.
MISSING_TOKENS = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "<na>", "nan", "-nan", "null", "(null)", "none", "nil"}
    | {"missing", "?", ".", "..", "...", "-", "--", "---", "\u2013", "\u2014", "\\n", "缺失"}
    | {"#n/a", "#na", "#div/0!", "#value!", "#num!", "#null!", "#ref!", "#name?", "#nv"}
)

_SPACES = " \u00a0\u202f\u2009"
_GROUP_SEPARATORS = f"'\u2019{_SPACES}"
_CURRENCY_SIGNS = "$€£¥￥₹"
_MINUS_SIGNS = "\u2212\u2013"
_FULL_WIDTH_PATTERN = "^[\uff0b-\uff0e]?[\uff10-\uff19]"
# By the first byte of a cell. Only "inf" is a number that starts with an ASCII letter.
_MAY_START_NUMBER = np.array([not re.match(b"[\0A-HJ-Za-hj-z]", bytes([b])) for b in range(256)])
_PLAIN_PATTERNS = {
    mark: rf"^[-+]?(([0-9]+[{mark}]?[0-9]*|[{mark}][0-9]+)([eE][-+]?[0-9]+)?|(?i:inf|infinity))$"
    for mark in ".,"
}


def _build_formatted_pattern(decimal: str, thousands: str) -> str:
    """Build the pattern of a number with a sign, digit groups, a currency or a percent sign."""
    lakh_groups = "(,[0-9]{2})*" if thousands == "," else ""  # Indian grouping: 12,34,567.
    grouped = rf"[1-9][0-9]{{0,2}}({lakh_groups}[{thousands}{_GROUP_SEPARATORS}][0-9]{{3}})+"
    digits = rf"(({grouped}|[0-9]+)([{decimal}][0-9]*)?|[{decimal}][0-9]+)"
    currency, sign = f"([{_CURRENCY_SIGNS}][{_SPACES}]*)", f"[-+{_MINUS_SIGNS}]"
    amount = rf"{digits}([eE]{sign}?[0-9]+|[{_SPACES}]*[%{_CURRENCY_SIGNS}])?"
    return rf"^(({sign}?{currency}?|{currency}{sign}){amount}|\({currency}?{amount}\))$"


FORMATTED_PATTERNS = {marks[0]: _build_formatted_pattern(*marks) for marks in (".,", ",.")}
NUMBER_PATTERN = "|".join([_PLAIN_PATTERNS["."], *FORMATTED_PATTERNS.values()])
_match_number = re.compile(NUMBER_PATTERN).match


def is_number(cell: str) -> bool:
    """Return whether a cell is a number under either decimal mark."""
    return _match_number(cell) is not None


def to_mask(flags: pa.Array) -> Array:
    """Convert an Arrow array of booleans to NumPy."""
    return np.asarray(flags.to_numpy(zero_copy_only=False), dtype=bool)


def match_cells(cells: pa.Array, pattern: str) -> Array:
    """Return the mask of the cells that contain a match of the RE2 ``pattern``."""
    return to_mask(pc.match_substring_regex(cells, pattern))


def is_missing(cells: pa.Array, missing_tokens: Collection[str]) -> Array:
    """Return the mask of the cells that are among the lowercase ``missing_tokens``."""
    return to_mask(pc.is_in(pc.ascii_lower(cells), pa.array(list(missing_tokens), pa.string())))


def parse_numbers(cells: pa.Array, decimal: str) -> Array:
    """Parse trimmed cells to correctly rounded floats, with NaN for a non-numeric cell."""
    values = np.full(len(cells), np.nan)
    # The first byte excludes most text, much faster than a regular expression.
    if not len(indices := np.flatnonzero(_MAY_START_NUMBER.take(_get_first_bytes(cells)))):
        return values
    candidates = cells if len(indices) == len(cells) else cells.take(indices)
    values[indices] = _parse_candidates(candidates, decimal)
    return values


def may_hold_whitespace(cells: pa.Array) -> bool:
    """Return False if all cells are visible ASCII, in a twentieth of the time of trimming them."""
    offsets, content = _get_buffers(cells)
    # As signed bytes, those of other Unicode characters are negative.
    return bool(content[offsets[0] : offsets[-1]].view(np.int8).min(initial=127) <= ord(" "))


def _get_first_bytes(cells: pa.Array) -> Array:
    """Return the first byte of each cell, or 0 if it is empty."""
    offsets, content = _get_buffers(cells)
    return np.asarray(content.take(offsets[:-1], mode="clip") * (offsets[1:] > offsets[:-1]))


def _get_buffers(cells: pa.Array) -> tuple[Array, Array]:
    """Return the offsets of a string or large_string array, and at least one byte of content."""
    _, offset_buffer, content = cells.buffers()
    if not (len(cells) and content and content.size):
        return np.zeros(len(cells) + 1, np.int32), np.zeros(1, np.uint8)
    offset_type = np.dtype(np.int64 if pa.types.is_large_string(cells.type) else np.int32)
    offsets = np.frombuffer(
        offset_buffer, offset_type, len(cells) + 1, cells.offset * offset_type.itemsize
    )
    return offsets, np.frombuffer(content, np.uint8)


def _parse_candidates(cells: pa.Array, decimal: str) -> Array:
    values = np.full(len(cells), np.nan)
    is_plain = match_cells(cells, _PLAIN_PATTERNS[decimal])
    values[is_plain] = _cast_to_float(cells.filter(is_plain), decimal)
    remaining = np.flatnonzero(~is_plain & ~to_mask(pc.ascii_is_alnum(cells)))
    formatted = remaining[match_cells(cells.take(remaining), FORMATTED_PATTERNS[decimal])]
    if formatted.size:
        text = cells.take(formatted)
        thousands = "," if decimal == "." else "."
        for pattern, replacement in (
            (f"[{thousands}{_GROUP_SEPARATORS}{_CURRENCY_SIGNS})]", ""),
            (f"[({_MINUS_SIGNS}]", "-"),
            ("%", "e-2"),
        ):
            text = pc.replace_substring_regex(text, pattern, replacement)
        values[formatted] = _cast_to_float(text, decimal)
    full_width = remaining[match_cells(cells.take(remaining), _FULL_WIDTH_PATTERN)]
    if full_width.size:
        normalized = pc.utf8_normalize(cells.take(full_width), "NFKC")
        values[full_width] = parse_numbers(normalized, decimal)
    return values


def _cast_to_float(cells: pa.Array, decimal: str) -> Array:
    if decimal == ",":
        cells = pc.replace_substring(cells, ",", ".")
    return np.asarray(cells.cast(pa.float64()))
