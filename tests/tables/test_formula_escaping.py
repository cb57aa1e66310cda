"""Escaping of formulas in delimited text."""

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from drkit.tables.formula_escaping import escape_formulas, unescape_formulas


@given(st.lists(st.text("'+-=@/ \t1.aé\uff1d", max_size=5), min_size=1))
def test_unescape_formulas_inverts_escape_formulas(cells):
    escaped = escape_formulas(pa.array(cells, pa.string()))
    assert unescape_formulas(escaped).to_pylist() == cells
    assert not any(cell.lstrip().startswith(("=", "@", "+/")) for cell in escaped.to_pylist())


def test_unescape_formulas_keeps_other_apostrophes():
    cells = ["'tis", "'", "'-1", "a'=b", None]
    assert unescape_formulas(pa.array(cells)).to_pylist() == cells
