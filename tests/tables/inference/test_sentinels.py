"""Detection of missing-value codes."""

import numpy as np
import pandas as pd
import pytest

from drkit import DrkitWarning, InputError, read_table


@pytest.fixture
def write_codes(write_file):
    """Return a function that writes ratings from 1 to 4, with a code in every fifth row."""

    def write_ratings(code, column_count, step=0.5):
        rows = (f"{i % 7 * step}" + f",{i % 5 or code}" * column_count + "\n" for i in range(20))
        return write_file(",".join("abcd"[: column_count + 1]) + "\n" + "".join(rows))

    return write_ratings


@pytest.mark.parametrize(("code", "column_count"), [(-9, 2), (-99, 1), (-999.25, 1), (-200, 3)])
def test_sentinel_with_conclusive_evidence_is_missing(write_codes, code, column_count):
    path = write_codes(code, column_count)
    with pytest.warns(DrkitWarning, match=f"missing_codes={code}"):
        assert np.isnan(read_table(path).X).sum() == 4 * column_count
    with pytest.warns(DrkitWarning, match="If it means missing"):
        assert read_table(path, missing_codes="none").X.min() == code


@pytest.mark.parametrize(("code", "column_count"), [(-9, 1), (-200, 2), (999, 3)])
def test_ambiguous_sentinel_raises_until_option_resolves_it(write_codes, code, column_count):
    path = write_codes(code, column_count)
    with pytest.raises(InputError, match=f"missing_codes={code} .*missing_codes='none'"):
        read_table(path)
    table = read_table(path, missing_codes=[str(code)], features="b", complete_rows=True)
    assert (len(table.X), table.X.min()) == (16, 1)
    assert {note.code for note in table.notes} == {"incomplete_rows"}


def test_hundreds_that_another_column_measures_are_kept(write_codes):
    with pytest.warns(DrkitWarning, match="If it means missing"):
        assert not np.isnan(read_table(write_codes(-200, 3, step=-100)).X).any()


def test_log_dose_of_minus_nine_is_kept(write_file):
    path = write_file("dose,a\n" + "".join(f"{d},{d / 7}\n" for d in [-9, -6, -5, -4] * 9))
    table = read_table(path)
    assert (table.X.min(), table.notes) == (-9, ())


@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
class TestConversion:
    def test_rare_sentinel_in_large_table_is_detected(self, tmp_path):
        X = np.random.default_rng(0).integers(1, 100, (60_000, 20))
        X[1::3000, 3] = -9999
        np.save(tmp_path / "t.npy", X)
        assert np.isnan(read_table(tmp_path / "t.npy").X).sum() == 20

    def test_companion_code_is_missing_too(self, write_file):
        X = np.random.default_rng(0).integers(1, 6, (50, 3))
        X[::10, :2], X[3::10, :2] = -9, -8
        table = read_table(write_file(pd.DataFrame(X, columns=[*"abc"]).to_csv(index=False)))
        np.testing.assert_array_equal(table.X, np.where(X < 0, np.nan, X))

    def test_code_is_a_measurement_in_column_that_spans_it(self, write_file):
        rows = [f"{i % 5 or -999},{-999 + 350 * (i * i % 7 - 2)}\n" for i in range(20)]
        table = read_table(write_file("rating,profit\n" + "".join(rows)))
        assert np.isnan(table.X).sum(axis=0).tolist() == [4, 0]
        later = read_table(write_file("rating,profit\n-999,-999\n"), schema=table.schema)
        np.testing.assert_array_equal(later.X, [[np.nan, -999]])
