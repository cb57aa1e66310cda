"""Assignment of column roles."""

import numpy as np
import pandas as pd
import pytest

from drkit import DrkitWarning, InputError, read_table
from tests.tables.sample_data import STUDY_CSV


def test_only_measurements_become_features(write_file):
    table = read_table(write_file(STUDY_CSV))
    assert table.feature_names == ("NO", "a", "A")
    assert (table.id_name, table.label_name) == ("Patient ID", "site")
    assert list(table.set_aside) == ["no", "day", "zip", "remark"]
    assert table.set_aside["zip"][0] == "02130"
    table = read_table(write_file(STUDY_CSV), label=False, id=False)
    assert (table.y, table.ids, len(table.set_aside)) == (None, None, 6)


def test_single_leading_zero_keeps_column_numeric(write_file):
    assert read_table(write_file("a,b\n1.5,12\n2.5,05\n0.5,31\n")).X[:, 1].tolist() == [12, 5, 31]


def test_id_like_first_column_is_id_only_without_header(write_file):
    rows = "".join(f"{1000025 + 37 * i},{i % 9},{i % 4}\n" for i in range(30))
    with pytest.warns(DrkitWarning, match="id='column 1'"):
        table = read_table(write_file(rows), label="last")
    assert (table.X.shape, table.ids[1]) == ((30, 1), "1000062")
    with pytest.warns(DrkitWarning, match="id='population'"):
        assert read_table(write_file("population,a,b\n" + rows)).X.shape == (30, 3)


def test_first_column_counter_may_start_at_offset(write_file):
    table = read_table(write_file("run,a\n" + "".join(f"{1001 + i},{i % 9}\n" for i in range(30))))
    assert (table.feature_names, table.ids[0]) == (("a",), "1001")


@pytest.mark.parametrize("name", ["label", "Class", "target"])
def test_numeric_column_named_as_labels_is_not_feature(write_file, name):
    path = write_file(f"a,{name},sex\n1.5,0,m\n2.5,1,f\n0.5,1,m\n3.5,2,f\n")
    table = read_table(path)
    assert (table.feature_names, table.y.tolist()) == (("a",), [0, 1, 1, 2])
    assert read_table(path, label="sex").feature_names == ("a",)
    assert read_table(path, features=["a", name]).X.shape == (4, 2)


def test_measurements_with_units_raise_but_doses_and_wells_are_text(write_file):
    rows = "".join(f"{i + 1}B,{i % 2 * 10} mg,{i / 7},{i}.5 mm\n" for i in range(6))
    path = write_file("well,dose,a,length\n" + rows)
    with pytest.raises(InputError, match=r"'length' should hold numbers.*'0.5 mm'"):
        read_table(path)
    table = read_table(path, exclude="length")
    assert (table.id_name, table.label_name, table.feature_names) == ("well", "dose", ("a",))


def test_counts_named_like_ids_are_features(write_file):
    names = ["case", "price", "user", "date", "target", "index", "ID_mm"]
    frame = pd.DataFrame(np.random.default_rng(0).poisson(3, (100, 7)), columns=names)
    with pytest.warns(DrkitWarning, match="'case', 'user', 'date', 'target'"):
        assert read_table(write_file(frame.to_csv(index=False))).feature_names == tuple(names)


@pytest.mark.parametrize(
    "subjects", [np.arange(30) // 4, np.arange(30) % 5, np.arange(30) * 7 % 31]
)
def test_subject_numbers_are_ids(write_file, subjects):
    frame = pd.DataFrame({"a": np.arange(30) / 7, "subject": subjects, "b": 0.5})
    assert read_table(write_file(frame.to_csv(index=False))).id_name == "subject"


def test_year_feature_draws_warning(write_file):
    path = write_file("mass,year\n1.5,2007\n2.5,2009\n0.5,2007\n")
    with pytest.warns(DrkitWarning, match="exclude='year'"):
        assert read_table(path).feature_names == ("mass", "year")
    assert read_table(path, features="mass:year").notes == ()


def test_counter_with_omissions_is_not_feature(write_file):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"a": rng.random(50), "k": np.sort(rng.permutation(70)[:50])})
    frame["height"] = np.sort(rng.permutation(70)[:50]) + 140
    assert read_table(write_file(frame.to_csv(index=False))).feature_names == ("a", "height")
