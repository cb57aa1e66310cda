"""Categorical features: which columns they are, and their levels in every reading."""

import copy

import numpy as np
import pandas as pd
import pytest

from drkit import DrkitWarning, InputError, read_blocks, read_table
from drkit.tables.readers import text_chunks

ROW_COUNT = 240


@pytest.fixture
def frame():
    rng, rows = np.random.default_rng(0), range(ROW_COUNT)
    return pd.DataFrame(
        {
            "name": [f"s{row}" for row in rows],
            "subject": [f"p{row % 8}" for row in rows],
            "visited": [f"2024-05-0{1 + row % 3}" for row in rows],
            "study": "pilot",
            "mass": rng.normal(size=ROW_COUNT),
            "color": rng.choice(["red", "None", None], ROW_COUNT),
            "Notes": rng.choice(["checked", "redone"], ROW_COUNT),
            "incident": ["The tag was lost." if row % 9 == 0 else None for row in rows],
            "diary": [f"was seen on day {row}" if row % 10 == 0 else "fine" for row in rows],
            "street": [f"street{row}" if row % 2 else "main" for row in rows],
            "grade": rng.integers(1, 4, ROW_COUNT),
            "smoker": rng.choice(["TRUE", "FALSE"], ROW_COUNT),
            "class": rng.choice(["a", "b"], ROW_COUNT),
        }
    )


def save_frame(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path, index=False)
    elif path.suffix == ".xlsx":
        frame.to_excel(path, index=False)
    else:
        frame.to_csv(
            path, index=False, **{".txt": {"sep": ";", "decimal": ","}}.get(path.suffix, {})
        )
    return path


def get_levels(table):
    return {name: levels.tolist() for name, levels in table.categories.items()}


@pytest.mark.parametrize(
    ("options", "numeric_names", "category_names"),
    [
        ({}, ("mass", "grade"), ("color", "smoker")),
        ({"categories": "grade"}, ("mass",), ("color", "grade", "smoker")),
        ({"exclude": "color"}, ("mass", "grade"), ("smoker",)),
        ({"features": "mass"}, ("mass",), ()),
        ({"features": "mass:color"}, ("mass",), ("color",)),
        ({"features": "smoker", "categories": "street"}, (), ("street", "smoker")),
        ({"label": "color", "categories": "color"}, ("mass", "grade"), ("smoker", "class")),
    ],
)
def test_options_select_categories(frame, tmp_path, options, numeric_names, category_names):
    table = read_table(save_frame(frame, tmp_path / "table.csv"), **options)
    assert table.feature_names == numeric_names
    assert table.X.shape == (ROW_COUNT, len(numeric_names))
    assert tuple(table.categories) == table.schema.category_columns == category_names
    assert table.set_aside.keys() >= table.categories.keys()


@pytest.mark.parametrize("suffix", [".csv", ".txt", ".parquet", ".xlsx"])
def test_later_file_has_the_same_levels(frame, tmp_path, suffix):
    path = save_frame(frame, tmp_path / "training.csv")
    schema = read_table(path).schema
    schema = copy.replace(schema, columns={**schema.columns, "grade": "category"})
    later = pd.DataFrame(
        {
            "Smoker": [True, False, True, True],
            "grade": [1, None, 3, 3],
            "site": ["x", "y", "x", "y"],
            "color": ["None", "blue", None, "red"],
            "mass": [0.5, 1.5, 2.5, 3.5],
        }
    )
    table = read_table(save_frame(later, tmp_path / f"later{suffix}"), schema=schema)
    assert list(get_levels(table).items()) == [
        ("color", ["None", "blue", None, "red"]),
        ("grade", ["1", None, "3", "3"]),
        ("smoker", ["True", "False", "True", "True"]),
    ]
    assert set(read_table(path, schema=schema).categories["smoker"]) == {"True", "False"}


def test_later_file_may_lack_a_category(frame, tmp_path):
    schema = read_table(save_frame(frame, tmp_path / "training.csv")).schema
    later = save_frame(frame.drop(columns="color"), tmp_path / "later.csv")
    assert tuple(read_table(later, schema=schema).categories) == ("smoker",)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_survey_has_only_categories(frame, tmp_path, suffix):
    survey = frame[["color", "smoker", "grade"]].astype({"color": "category"})
    path = save_frame(survey, tmp_path / f"survey{suffix}")
    options = {"categories": "grade", "missing_codes": 3}
    table = read_table(path, **options, label=False)
    expected = {
        "color": [None if pd.isna(color) else color for color in frame["color"]],
        "smoker": frame["smoker"].str.title().tolist(),
        "grade": [None if grade == 3 else str(grade) for grade in frame["grade"]],
    }
    assert table.X.shape == (ROW_COUNT, 0)
    assert get_levels(table) == expected
    for keywords in (options | {"label": False}, {"schema": table.schema}):
        blocks = [get_levels(block) for block in read_blocks(path, block_rows=100, **keywords)]
        assert {name: [x for b in blocks for x in b[name]] for name in expected} == expected
    complete = read_table(path, schema=table.schema, complete_rows=True)
    assert len(complete.X) == sum(None not in row for row in zip(*expected.values(), strict=True))


def test_unknown_category_is_rejected(frame, tmp_path):
    with pytest.raises(InputError, match=r"no column 'grades'.*categories"):
        read_table(save_frame(frame, tmp_path / "table.csv"), categories="grades")


def test_long_survey_keeps_incomplete_rows_and_drops_the_footer(write_file, monkeypatch):
    monkeypatch.setattr(text_chunks, "_HEAD_BYTES", 200)
    monkeypatch.setattr(text_chunks, "_CHUNK_BYTES", 200)
    rows = "yes,no,no\nno,,\nno,yes,\n,,yes\n" * 100 + "yes,yes,no\nno,no,yes\n" * 400
    table = read_table(write_file(f"a,b,c\n{rows},,\nSource: a poll,,\n"))
    expected = [[cell or None for cell in row.split(",")] for row in rows.splitlines()]
    assert np.column_stack(list(table.categories.values())).tolist() == expected


@pytest.mark.parametrize("header", ["smoker,diet,agree\n", ""])
def test_name_that_is_also_a_level_is_no_sample(write_file, header):
    table = read_table(write_file(header + "yes,fish,agree\nno,vegan,disagree\n" * 5))
    assert [len(levels) for levels in table.categories.values()] == [10, 10, 10]
    assert table.schema.category_columns[2] == ("agree" if header else "column 3")


def test_similar_levels_are_reported(write_file):
    path = write_file("smoker,diet\n" + "yes,fish\nno,vegan\n" * 5 + "no,Vegan\n")
    with pytest.warns(DrkitWarning, match="'vegan', 'Vegan' in 'diet' look alike"):
        assert set(read_table(path).categories["diet"]) == {"fish", "vegan", "Vegan"}
