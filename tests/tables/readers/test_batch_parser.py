"""Tall tables with typed columns, which arrive in batches and with dictionary-encoded text."""

from itertools import combinations

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from drkit import InputError, read_blocks, read_table
from drkit.tables.readers import batch_conversion, parquet

pytestmark = pytest.mark.usefixtures("small_batches")

ROW_COUNT = 3500
RNG = np.random.default_rng(0)
VALUES = RNG.normal(size=ROW_COUNT)
CODES = RNG.integers(0, 4, ROW_COUNT)
STORAGE_OPTIONS = {
    "default": {},
    "row_groups": {"row_group_size": 1200},
    "plain": {"use_dictionary": False},
    "delta": {"use_dictionary": False, "column_encoding": {"label": "DELTA_BYTE_ARRAY"}},
}


@pytest.fixture
def write_columns(tmp_path, monkeypatch):
    """Return a function that writes a Parquet file, which may be read as dictionaries."""
    monkeypatch.setattr(parquet, "_MIN_DICTIONARY_ROWS", 0)

    def write_file(columns, **options):
        pq.write_table(pa.table(columns), tmp_path / "table.parquet", **options)
        return tmp_path / "table.parquet"

    return write_file


def assert_labels_equal(path, expected):
    assert_array_equal(read_table(path).y, expected, strict=True)
    assert_array_equal(np.concatenate([block.y for block in read_blocks(path)]), expected)


@pytest.mark.parametrize("storage", STORAGE_OPTIONS)
def test_repeated_labels_are_trimmed_and_may_be_missing(write_columns, storage):
    cells = np.array(["a", " a ", "b", None], object)[np.sort(CODES)]
    cells[-1] = "rare"
    path = write_columns({"x": VALUES, "label": cells}, **STORAGE_OPTIONS[storage])
    assert_labels_equal(path, np.array([cell and cell.strip() for cell in cells], object))
    assert read_table(path).schema.label_spellings.keys() == {"a", "b", "rare"}


@pytest.mark.parametrize("type_name", ["int8", "uint64", "string"])
@pytest.mark.parametrize("has_nulls", [False, True])
def test_repeated_numeric_labels(write_columns, type_name, has_nulls):
    is_null = (CODES == 3) & has_nulls
    path = write_columns({"x": VALUES, "label": pa.array(CODES, mask=is_null).cast(type_name)})
    assert_labels_equal(path, np.where(is_null, np.nan, CODES) if has_nulls else CODES)


def test_unused_categories_are_no_labels(write_columns):
    levels = ["10", "20", "30", "40", "0.5", "other"]
    path = write_columns({"x": VALUES, "label": pa.DictionaryArray.from_arrays(CODES, levels)})
    assert_labels_equal(path, 10 * (CODES + 1))


def test_column_may_be_repetitive_in_only_some_batches(write_columns):
    cells = ["none yet"] * 1500 + [f"remark {row}" for row in range(ROW_COUNT - 1500)]
    table = read_table(write_columns({"x": VALUES, "remark": cells}), label=False, id=False)
    assert table.set_aside["remark"].tolist() == cells


def test_repeated_ids_and_categories(write_columns):
    ids, sites = np.arange(ROW_COUNT) // 100, np.array(["p", "q", "r", "s"])[CODES]
    table = read_table(write_columns({"id": ids, "x": VALUES, "site": sites}), label=False)
    assert table.ids.tolist() == list(map(str, ids))
    assert table.categories["site"].tolist() == table.set_aside["site"].tolist() == sites.tolist()


def test_word_among_repeated_numbers_is_located(write_columns):
    cells = CODES.astype(str).astype(object)
    cells[3000] = "absent"
    with pytest.raises(InputError, match="row 3,001 has 'absent'"):
        read_table(write_columns({"x": VALUES, "dose": cells}), features=["x", "dose"])


def test_named_total_is_dropped_from_repeated_text(write_columns):
    cells = [*np.array(["p", "q", "r", "s"])[CODES], "Total"]
    table = read_table(write_columns({"label": cells, "x": [*VALUES, VALUES.sum()]}))
    assert table.y.tolist() == cells[:-1]


def test_number_in_a_later_batch_promotes_earlier_rows(write_columns):
    values, cells = VALUES.astype(np.float32), [""] * (ROW_COUNT - 1) + ["0.1"]
    table = read_table(write_columns({"x": values, "late": cells}), features=["x", "late"])
    expected = np.column_stack([values, [np.nan] * (ROW_COUNT - 1) + [0.1]])
    assert_array_equal(table.X, expected, strict=True)


@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
def test_each_pair_of_number_types_keeps_its_extremes(write_columns):
    columns = {
        code: np.array([np.iinfo(code).max, np.iinfo(code).min, 1], code) for code in "bBhHiI"
    }
    columns |= {code: np.array([0.1, -7.7, 3], code) for code in "efd"}
    columns["?"] = np.array([True, False, True])
    for left, right in combinations(columns.values(), 2):
        table = read_table(write_columns({"p": left, "q": right}), features=["p", "q"])
        assert_array_equal(table.X, np.array([left.tolist(), right.tolist()], float).T, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_tiles_join_to_the_batch(monkeypatch, dtype):
    monkeypatch.setattr(batch_conversion, "_TILE_CELLS", 0)
    values = (100 * VALUES).astype(dtype)
    batch = pa.record_batch({"x": pa.array(values, mask=CODES == 0), "code": CODES.astype(str)})
    block = batch_conversion.parse_batch(batch, {1: batch.column(1)}, ".", allocate=np.empty)
    X = np.column_stack([np.where(CODES == 0, np.nan, values), CODES])
    assert_array_equal(block.numbers[:], X)
    expected = np.nanmin(X, 0), np.nanmax(X, 0), np.nansum(X, 0), np.isfinite(X).sum(axis=0)
    np.testing.assert_allclose(block.statistics, expected)
