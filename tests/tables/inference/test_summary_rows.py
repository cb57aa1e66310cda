"""Detection of totals and means."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from drkit import DrkitWarning, read_blocks, read_table


def test_row_named_total_is_kept_if_values_disagree(write_file):
    with pytest.warns(DrkitWarning, match="'Total' from row 4"):
        assert len(read_table(write_file("firm,a,b\nShell,1,2\nBP,3,4\nTotal,9,1\n")).X) == 3
    with pytest.warns(DrkitWarning, match="'Total' from row 5"):
        read_table(write_file("firm,a,b\nShell,1,2\nTotal,1,2\nBP,3,4\nTotal,3,4\n"))


@pytest.mark.parametrize(
    ("last_rows", "expected_ids"),
    [
        ("Mean,2,3\nSD,1.41,1.41\nn,2,2\n", []),
        ("SD,0,0\nTotal,4,6\n", ["SD"]),
        ("average,5,6\nNY,-1,0\naverage,2,3\n", ["average", "NY", "average"]),
    ],
)
def test_trailing_statistics_are_dropped_and_samples_kept(write_file, last_rows, expected_ids):
    table = read_table(write_file("state,a,b\nAK,1,2\nAL,3,4\n" + last_rows), id="state")
    assert table.ids.tolist() == ["AK", "AL", *expected_ids]


@pytest.mark.parametrize("name", ["Total", "All", "Total (n=300)", "", "World"])
@pytest.mark.parametrize("position", ["first", "last", "both"])
@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
def test_exact_sums_are_dropped_in_memory_and_streamed(write_file, small_chunks, name, position):
    X = np.random.default_rng(0).integers(10, 99, (300, 3))
    rows = [f"r{i},{a},{b},{c}\n" for i, (a, b, c) in enumerate(X)]
    total = [f"{name},{','.join(map(str, X.sum(axis=0)))}\n"]
    rows = total * (position != "last") + rows + total * (position != "first")
    path = write_file("site,a,b,c\n" + "".join(rows))
    table = read_table(path)
    assert_array_equal(table.X, X)
    assert_array_equal(np.vstack([block.X for block in read_blocks(path, block_rows=50)]), X)
    assert len(read_table(path, schema=replace(table.schema, drop_totals=False)).X) == len(rows)


def test_sum_of_few_rows_is_sample(write_file):
    assert len(read_table(write_file("site,a,b\nu,10,2\nv,20,4\nw,30,6\nx,60,12\n")).X) == 4
