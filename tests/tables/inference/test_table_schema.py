"""A schema is inferred once, whatever the blocks, and replayed for later files."""

import copy

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import drkit
from drkit import InputError, TableSchema, read_blocks, read_table

pytestmark = pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")


def generate_frame(rng, row_count):
    """Return columns of which a few rows, read on their own, would be read differently."""
    return pd.DataFrame(
        {
            "name": [f"s{i}" for i in range(row_count)],
            "temperature": rng.choice([-9, -9, -12, 0, 2, 5, 20], row_count),
            "humidity": np.where(
                rng.random(row_count) < 0.2, -999, rng.integers(20, 99, row_count)
            ),
            "step": np.arange(row_count) % 40,
            "mass": rng.choice([1.125, 2.375, 3, 0.5], row_count),
            "late": np.where(np.arange(row_count) > 0.7 * row_count, rng.random(row_count), np.nan),
            "kind": np.sort(rng.choice(["10", "NA", "x", "y", "z"], row_count)),
        }
    )


@pytest.mark.parametrize("seed", range(12))
def test_any_subset_of_rows_gets_its_training_scores(write_file, small_chunks, seed):
    rng = np.random.default_rng(seed)
    frame = generate_frame(rng, 330)
    separator, decimal = [(",", "."), (";", ","), ("\t", ","), ("|", "."), (" ", "."), (",", ",")][
        seed % 6
    ]
    style = {"sep": separator, "decimal": decimal, "header": seed < 6, "na_rep": "NA"}
    path = write_file(frame.to_csv(index=False, **style), "training.csv")
    table = read_table(path)
    assert_array_equal(table.X, frame.iloc[:, 1:6].replace(-999, np.nan))
    scores, info = drkit.reduce(table, "pca", standardize=True, missing="median")

    blocks = list(read_blocks(path, block_rows=int(rng.integers(1, 120))))
    assert all(block.schema == table.schema for block in blocks)
    assert_array_equal(np.vstack([block.X for block in blocks]), table.X)
    assert_array_equal(np.concatenate([block.y for block in blocks]), table.y)
    for size in (1, 2, 3, 12, 25, 250):
        start = rng.integers(len(frame) - size)
        rows = rng.permutation(len(frame))[:size] if rng.random() < 0.5 else start + np.arange(size)
        later = write_file(frame.iloc[rows].to_csv(index=False, **style))
        subset = read_table(later, schema=info.schema)
        assert subset.y.tolist() == table.y[rows].tolist()
        assert subset.ids.tolist() == table.ids[rows].tolist()
        for source in subset, read_blocks(later, schema=info.schema, block_rows=100):
            np.testing.assert_allclose(info.transform(source), scores[rows], atol=1e-12)


@pytest.mark.parametrize(
    "save",
    [
        lambda frame, path: frame.to_csv(path, index=False),
        lambda frame, path: frame.to_csv(path, index=False, sep="\t", encoding="utf-16"),
        lambda frame, path: frame.iloc[:, ::-1].to_csv(path, sep=";", decimal=","),
        lambda frame, path: frame.rename(columns=str.upper).assign(extra=1.5).to_csv(path),
        lambda frame, path: frame.to_excel(path, index=False, startrow=2, engine="openpyxl"),
        lambda frame, path: frame.to_parquet(path),
    ],
)
def test_later_file_saved_another_way_gives_same_values(write_file, tmp_path, save):
    frame = generate_frame(np.random.default_rng(0), 60).rename(columns={"mass": "Größe"})
    text = frame.to_csv(index=False, sep=";", decimal=",")
    table = read_table(write_file(text, encoding="cp1252"), encoding="cp1252")
    save(frame.rename(columns={"Größe": "größe"})[:3], path := tmp_path / "later.xlsx")
    later = read_table(path, schema=table.schema)
    assert_array_equal(later.X, table.X[:3])
    assert (later.feature_names, later.y.tolist()) == (table.feature_names, table.y[:3].tolist())


@pytest.mark.parametrize(
    ("training", "options", "later", "expected"),
    [
        ("a\tb\n1,5\t2\n", {}, "a\tb\n2.100\t2\n", [[2100, 2]]),
        ("a;b\n1,5;2\n", {}, "a;b\n1,250;2\n", [[1.25, 2]]),
        ("a;b\n1,5;2\n", {}, "a,b\n1.250,2\n", [[1.25, 2]]),
        ("a\tb\n1.5\tx\n", {}, "a\tb\n2.125\t1,2\n", [[2.125]]),
        ("4.5,2,1\n3,1,2\n", {}, "1,2,3\n1.5,4.1,2.7\n", [[1, 2, 3], [1.5, 4.1, 2.7]]),
        ("4.5,2,1\n3,1,2\n", {}, "a,b,c\n1,2,3\n", [[1, 2, 3]]),
        ("u,4.5,2\nv,3,1\n", {}, "w,,\n", [[np.nan, np.nan]]),
        ("7.50,3,1\n1,2,3\n", {"header": True}, "3,1,7.5\n4,5,6\n", [[6, 4, 5]]),
        ("id,a,b\n,m,kg\nu,1,2\nv,3,1\n", {}, "id,a,b\n,m,kg\nw,5,6\n", [[5, 6]]),
        ("id,a,b\n,m,kg\nu,1,2\nv,3,1\n", {}, "id,a,b\nw,5,6\n", [[5, 6]]),
        ("id,a,b\nu,1,2\n", {}, "id,a,b\n,m,kg\nv,5,6\nw,7,1\n", [[5, 6], [7, 1]]),
        ("a,b\n1,x\n2,3\n4,5\n", {"missing_codes": "x"}, "a,b\n1,x\n", [[1, np.nan]]),
        ("a,b\n1,2\n", {"features": ["b", "a"]}, "a,b\n3,4\n", [[4, 3]]),
        (
            "g,Length,s,t\nu,9,1,2\nv,8,3,1\n",
            {"transpose": True},
            "g,Length,x\nv,8,5\nu,9,6\n",
            [[6, 5]],
        ),
    ],
)
def test_replayed_schema_decides_what_short_file_cannot(
    write_file, training, options, later, expected
):
    schema = read_table(write_file(training), **options).schema
    assert_array_equal(read_table(write_file(later), schema=schema).X, expected)


@pytest.mark.parametrize(
    ("training", "later", "message"),
    [
        ("first,last\n1,2\n", "first,other\n1,2\n", "no column 'last'"),
        (",a\n0.5,2\n1.5,1\n", "b,a\n1,2\n", "no column 'column 1'"),
        ("1.5,2\n2.5,1\n", "7,1.5,2\n", "cannot be matched.*features="),
        ("1.5,2,1\n2.5,1,3\n", "x,y,1\n1,2,3\n4,5,6\n", "row 1 has 'x'"),
        ("0,1,2\n.5,.1,.7\n.2,.3,.1\n", "9,9,9\n0,1,2\n3,3,3\n", "no column '0'"),
    ],
)
def test_later_file_that_contradicts_schema_raises(write_file, training, later, message):
    schema = read_table(write_file(training)).schema
    with pytest.raises(InputError, match=message):
        read_table(write_file(later), schema=schema)


def test_decimal_mark_is_taken_from_first_rows_that_have_one(write_file, small_chunks):
    head = "a;b\n" + "".join(f"{i % 7};{i % 5}\n" for i in range(2000))
    for reader in read_table, lambda path: list(read_blocks(path))[-1]:
        assert reader(write_file(head + "1,250;2,5\n")).X[-1].tolist() == [1.25, 2.5]
        for cell in "1,250", "1.250":
            with pytest.raises(InputError, match=f"'{cell}' may be a decimal mark"):
                reader(write_file(f"{head}{cell};2\n"))


def test_percent_sign_must_agree_across_blocks(write_file, small_chunks):
    path = write_file("a,b\n" + "1,5\n2,7\n" * 900 + "3,5%\n" * 900)
    for reader in read_table, lambda path: list(read_blocks(path, block_rows=50)):
        with pytest.raises(InputError, match="row 1,802 has '5%'"):
            reader(path)


def test_edited_schema_file_changes_roles_and_labels(write_file, tmp_path):
    path = write_file("a,b,sex\n1,2,m\n3,1,M\n2,5,m\n7,1,M\n")
    schema = read_table(path).schema
    columns = {**schema.columns, "a": "id"}
    edited = copy.replace(schema, columns=columns, label_spellings={"M": "m"})
    edited.save(tmp_path / "schema.json")
    assert TableSchema.from_file(tmp_path / "schema.json") == edited
    table = read_table(path, schema=tmp_path / "schema.json")
    assert (table.feature_names, table.id_name, set(table.y)) == (("b",), "a", {"m"})
    assert read_table(path, schema=schema, exclude="b").feature_names == ("a",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"columns": {"a": "featur"}}', "role must be one of"),
        ('{"columns": {"a": "id", "b": "id"}}', "Only one column"),
        ('{"decimal": ";"}', "decimal must be"),
        ('{"missing_codes": -9}', "missing_codes must hold lists"),
        ('{"seperator": ";"}', "seperator"),
        ("[1", "Cannot read the schema"),
    ],
)
def test_invalid_schema_file_raises(write_file, text, message):
    with pytest.raises(InputError, match=message):
        read_table(write_file("a,b\n1,2\n"), schema=write_file(text, "schema.json"))


class TestTableReadWithoutSchema:
    @pytest.fixture
    def frame(self):
        return generate_frame(np.random.default_rng(0), 60)[["temperature", "humidity", "mass"]]

    def test_saved_model_applies_its_missing_codes(self, write_file, tmp_path, frame):
        table = read_table(write_file(frame.to_csv(index=False)))
        scores, info = drkit.reduce(table, "pca", standardize=True, missing="median")
        info.save(tmp_path / "model.drkit")
        info, row = drkit.load(tmp_path / "model.drkit"), frame.humidity.argmin()
        assert info.schema == table.schema
        later = read_table(write_file(frame[row : row + 1].to_csv(index=False)))
        np.testing.assert_allclose(info.transform(later), scores[[row]])

    def test_conflicting_inference_raises(self, write_file, frame):
        text = frame[frame.humidity > 0].to_csv(index=False, sep="\t", decimal=",")
        info = drkit.reduce(read_table(write_file(text)), "pca", standardize=True)[1]
        for later in frame.to_csv(index=False), "temperature\thumidity\tmass\n1\t2\t2.100\n":
            with pytest.raises(InputError, match=r"schema=info\.schema"):
                info.transform(read_table(write_file(later)))


class TestSymmetricMatrix:
    POINTS = np.random.default_rng(0).normal(size=(8, 5))
    DISTANCES = np.linalg.norm(POINTS[:, None] - POINTS, axis=2)

    @pytest.mark.parametrize(
        ("matrix", "content"),
        [
            (DISTANCES, "distances"),
            (np.corrcoef(POINTS), "correlations"),
            (np.cov(POINTS), "similarities"),
            (np.eye(8, k=1) + np.eye(8, k=-1), "similarities"),
            (DISTANCES + np.eye(8, k=1), "features"),
        ],
    )
    def test_content_is_recognized(self, write_file, matrix, content):
        path = write_file(pd.DataFrame(matrix, [*"abcdefgh"], [*"abcdefgh"]).to_csv())
        assert read_table(path).schema.content == content
        assert read_table(path, features="2:last").schema.content == "features"
