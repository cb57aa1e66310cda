"""Headers of several rows."""

import numpy as np
import pytest

from drkit import InputError, read_table

pytestmark = pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")

BODY = "u,5,1,7,2\nv,2,9,1,4\nw,3,3,8,1\n"
JOINED_NAMES = ("oak young", "oak old", "ash young", "ash old")


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("site,oak,oak,ash,ash\nsite,young,old,young,old\n", JOINED_NAMES),
        ("site,oak,,ash,\n,young,old,young,old\n", JOINED_NAMES),
        ("Census\n,oak,,ash,\nsite,young,old,young,old\n", JOINED_NAMES),
        ("site,2020,2020,2021,2021\n,m,f,m,f\n", ("2020 m", "2020 f", "2021 m", "2021 f")),
        ("code,A,B,C,D\nsite,rice,tea,oil,salt\n", tuple("ABCD")),
        ("code,A,B,C,D\nsite,rice,tea,oil,salt\n{0},{1},{2},{3},{4}\n", tuple("ABCD")),
    ],
)
def test_header_rows_give_names_and_no_samples(write_file, header, names):
    table = read_table(write_file(header + BODY))
    assert (table.feature_names, table.ids.tolist()) == (names, [*"uvw"])
    later = read_table(write_file(header + "x,1,2,3,4\n"), schema=table.schema)
    assert later.X.tolist() == [[1, 2, 3, 4]]


def test_header_takes_several_row_numbers(write_file):
    table = read_table(write_file("site,oak,,ash,\n,1,2,1,2\n" + BODY), header=[1, 2])
    assert (table.feature_names[:2], len(table.X)) == (("oak 1", "oak 2"), 3)


def test_numeric_axes_are_header_rows(write_file):
    wavenumbers, X = np.linspace(12500, 4000, 20), np.random.default_rng(0).random((5, 20))
    rows = zip(["nm", "cm-1", *"abcde"], [1e7 / wavenumbers, wavenumbers, *X], strict=True)
    text = "".join(f"{name},{','.join(map(str, row))}\n" for name, row in rows)
    np.testing.assert_array_equal(read_table(write_file(text)).X, X)


def test_first_row_with_few_values_is_sample(write_file):
    assert read_table(write_file("t,1,,,\n" + BODY)).ids.tolist() == [*"tuvw"]


def test_first_row_of_words_for_missing_values_is_no_header(write_file):
    with pytest.raises(InputError, match="row 2 has 'ND'"):
        read_table(write_file("site,a,b,c,d\nt,ND,ND,BDL,ND\n" + BODY))


@pytest.mark.parametrize("first_row", ["1,2,3,4,5,6,7", "1,1.2,3,3.1,4,7,7.5,8"])
def test_ascending_first_row_raises_if_it_may_be_sample(write_file, first_row):
    X = 9 * np.random.default_rng(0).random((3, first_row.count(",") + 1))
    path = write_file(first_row + "\n" + "".join(",".join(map(str, row)) + "\n" for row in X))
    with pytest.raises(InputError, match="header=True or header=False"):
        read_table(path)
    assert [len(read_table(path, header=flag).X) for flag in (True, False)] == [3, 4]
