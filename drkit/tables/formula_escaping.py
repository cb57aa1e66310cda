"""Reversible escaping of text that a spreadsheet would evaluate as a formula.

The escape is a leading apostrophe. Text that already looks escaped gets one more, so that
`unescape_formulas` restores every cell exactly.
"""

import pyarrow as pa
import pyarrow.compute as pc

# The last four signs are the full-width forms of the first four.
_FORMULA_PATTERN = r"^'*(\s*[-+=@\x{FF1D}\x{FF0B}\x{FF0D}\x{FF20}]|[\t\r])"
_SIGNED_NUMBER_PATTERN = r"^'*[-+](([0-9]+[.,]?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?%?)?$"


def escape_formulas(cells: pa.Array) -> pa.Array:
    """Prefix an apostrophe to each formula. Signed numbers and lone signs are unchanged."""
    is_formula = _match_formulas(cells)
    if not pc.any(is_formula).as_py():
        return cells
    return pc.if_else(is_formula, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def unescape_formulas(cells: pa.Array) -> pa.Array:
    """Remove the apostrophes that `escape_formulas` adds, and no others."""
    has_apostrophe = pc.starts_with(cells, "'")
    if not pc.any(has_apostrophe).as_py():
        return cells
    is_escaped = pc.and_(has_apostrophe, _match_formulas(cells))
    return pc.if_else(is_escaped, pc.utf8_slice_codeunits(cells, 1), cells)


def _match_formulas(cells: pa.Array) -> pa.Array:
    is_number = pc.match_substring_regex(cells, _SIGNED_NUMBER_PATTERN)
    return pc.and_not(pc.match_substring_regex(cells, _FORMULA_PATTERN), is_number)
