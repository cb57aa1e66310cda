"""CSV and other delimited text."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from drkit import InputError, read_table
from drkit.tables.write import write_table

BASE_CSV = """id,height,income,change,group
007,1.75,52300.5,-3,control
012,1.5,1200,4,treated
031,,48000.25,12,control
044,1.8,1250000,-7,treated
"""


EXPECTED_X = [[1.75, 52300.5, -3], [1.5, 1200, 4], [np.nan, 48000.25, 12], [1.8, 1250000, -7]]


GERMAN_CSV = BASE_CSV.replace(",", ";").replace(".", ",")


HEADER, BODY = BASE_CSV.split("\n", 1)


VARIANTS = {
    "clean": BASE_CSV,
    "tabs": BASE_CSV.replace(",", "\t"),
    "bars": BASE_CSV.replace(",", "|"),
    "spaces": BASE_CSV.replace(",,", ",NA,").replace(",", "   "),
    "padded": BASE_CSV.replace(",", " ,  "),
    "windows": BASE_CSV.replace("\n", "\r\n") + "\x1a",
    "old mac": BASE_CSV.replace("\n", "\r"),
    "no last newline": BASE_CSV.strip(),
    "decimal commas": GERMAN_CSV,
    "sep line": "sep=;\n" + GERMAN_CSV,
    "quoted decimal commas": "".join(
        '"' + line.replace(";", '","') + '"\n' for line in GERMAN_CSV.splitlines()
    ),
    "thousands": BASE_CSV.replace("1250000", '"1,250,000"').replace("1200", '"1,200"'),
    "german thousands": GERMAN_CSV.replace("52300", "52.300").replace("1200", "1.200"),
    "typeset": BASE_CSV.replace("-3", "\u22123")
    .replace("-7", "(7)")
    .replace("1200", "$1\u00a0200"),
    "full width": BASE_CSV.replace("1.5", "\uff11\uff0e\uff15"),
    "title": "Survey, spring 2020\n\n" + BASE_CSV,
    "spreadsheet title": "Survey,,,,\nYear:,2020,,,\n,,,,\n" + BASE_CSV,
    "footer": BASE_CSV + "\nSource: a survey\n",
    "units": f"{HEADER}\n,m,EUR,-,\n{BODY}",
    "no units": f"{HEADER}\n-,-,-,-,-\n{BODY}",
    "year under header": f"{HEADER}\n,2015,2015,2015,\n{BODY}".replace("\n0", "\ns0"),
    "total": BASE_CSV + "Total,5.05,1351500.75,6,\n",
    "empty rows": BASE_CSV.replace("\n012", "\n\n,,,,\n012") + ",,,,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in BASE_CSV.splitlines()),
    "header ends in a comma": f"{HEADER},\n{BODY}",
    "rows end in a comma": HEADER + "\n" + BODY.replace("\n", ",\n"),
    **{word: BASE_CSV.replace(",,", f",{word},") for word in ("NA", "n/a", "?", "NULL", "#DIV/0!")},
}


@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
@pytest.mark.parametrize("variant", VARIANTS)
def test_format_variants_give_same_table(write_file, variant):
    table = read_table(write_file(VARIANTS[variant]), label=" GROUP")
    assert_array_equal(table.X, EXPECTED_X)
    assert table.feature_names == ("height", "income", "change")
    assert [i.removeprefix("s") for i in table.ids] == ["007", "012", "031", "044"]
    assert table.y.tolist() == ["control", "treated"] * 2


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("utf-8", "Größe,温度,类别"),
        ("utf-8-sig", "Größe,温度,类别"),
        ("utf-16", "Größe,温度,类别"),
        ("gbk", "农村居民收入,卫生院数量,地区"),
        ("gbk", "身高,体重,性别"),
        ("big5", "農村居民收入,衛生院數量,地區"),
        ("big5", "身高,體重,性別"),
        ("cp1252", "Größe,Température,Région"),
        ("cp1252", "Höhe,Länge,Art"),
        ("cp1252", "T (°C),NO3 (µmol/L),site"),
        ("cp932", "面積,降水量,地区のなまえ"),
        ("cp949", "면적,강수량,지역의 이름"),
        ("cp1251", "Площадь,Осадки,Участок"),
    ],
)
@pytest.mark.parametrize("row_count", [3, 500])
def test_encoding_is_detected(write_file, encoding, names, row_count):
    table = read_table(
        write_file(names + "\n" + "1.5,2.5,a\n" * row_count, encoding=encoding), label=-1
    )
    assert [*table.feature_names, table.label_name] == names.split(",")


def test_gzip_file_and_wrong_extension_are_read(write_file):
    assert_array_equal(
        read_table(write_file(gzip.compress(BASE_CSV.encode()), "t.csv.gz")).X, EXPECTED_X
    )
    assert_array_equal(read_table(write_file(VARIANTS["tabs"], "t.XLS")).X, EXPECTED_X)


@pytest.mark.parametrize(
    ("text", "message", "option", "last_row"),
    [
        ("a;b\n1,234;5\n2,500;6\n", "'1,234'.*decimal=", {"decimal": ","}, [2.5, 6]),
        ("a;b\n1.234;5\n2.500;6\n", "'1.234'.*decimal=", {"decimal": ","}, [2500, 6]),
        ("a,b\n1,2\n3,4\n5\n", "Row 4 has 1.*fill_short", {"fill_short_rows": True}, [5, np.nan]),
        ("a,b\n1,2\n3,4\n5,6,7\n", "Row 4 has 3.*skip_rows=4", {"skip_rows": 4}, [3, 4]),
        (
            "a,b\n1,2\n3,4\n5,lost\n",
            "'b'.*row 4 has 'lost'",
            {"missing_codes": "lost"},
            [5, np.nan],
        ),
        ("a,b\n1,n.d.\n7,n.d.\n1,n.d.\n1,2\n5,3\n", "row 2 has 'n.d.'", {"exclude": "b"}, [5]),
        ("a;b\n1,5;2,5\n3,5;4.5\n", "decimal mark differs", {"skip_rows": [3]}, [1.5, 2.5]),
        ("a,b\n1,5%\n2,7%\n3,9\n", "row 4 has '9'.*percent", {"skip_rows": 4}, [2, 0.07]),
        ("x\n2,5\n3,1\n", "separator=", {"separator": ";"}, [3.1]),
        ("id,a,b\nu,1,2\nv,4,5\nw\n", "Row 4", {"fill_short_rows": True}, [np.nan, np.nan]),
        ('a,b\n1,"x\n2,y\n', "quoting=False", {"quoting": False}, [2]),
        ("a,b,c\n<1,<2,<3\n4,5,7\n4,6,5\n9,7,6\n", "'<1'", {"skip_rows": 2}, [9, 7, 6]),
        ("a,b\nc,d\n1,2\n3,4\n5,x\n", "row 2", {"header": 2, "skip_rows": 5}, [3, 4]),
    ],
)
@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
def test_ambiguous_file_raises_until_option_resolves_it(
    write_file, text, message, option, last_row
):
    with pytest.raises(InputError, match=message):
        read_table(write_file(text))
    assert_array_equal(read_table(write_file(text), **option).X[-1], last_row)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("\n ,\n", "empty"),
        ("a,b\n", "no rows"),
        ("a,b\nx,y\n", "No column of numbers"),
        (bytes(range(256)) * 9, "not a table"),
        ('a,b,c\n1,2,x\n3,4,"y\n5,6,z\n', "row 3.*quote"),
        ('a,b,c\n1,2,"x\n3,4,y\n5,6,z"\n7,8,w\n', "quote in row 2"),
    ],
)
def test_malformed_file_raises(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write_file(content))


@pytest.mark.parametrize("separator", [",", ";", " "])
def test_arrow_chunks_parse_like_head(write_file, small_chunks, separator):
    values = np.random.default_rng(0).normal(size=(600, 3))
    values[[200, 410], 1] = values[300] = np.nan
    rows = [[f"{i:04}", *map(repr, row), "a"] for i, row in enumerate(values.tolist())]
    rows[100][-1], rows[410][2] = '"two\nlines"', "nULL"
    lines = [separator.join(row) for row in [["id", "x", "y", "z", "text"], *rows]]
    lines.insert(500, "")
    text = "\n".join(lines).replace(".", "," if separator == ";" else ".")
    table = read_table(write_file(text + "\n\nSource:made-up\n", encoding="utf-16"), label=False)
    assert_array_equal(table.X, values)
    assert table.ids.tolist() == [row[0] for row in rows]
    assert table.set_aside["text"][100] == "two\nlines"

    path = write_file(text + "\n" + separator.join(["0600", "1", "oops", "3", "a"]))
    with pytest.raises(InputError, match="row 603 has 'oops'"):
        read_table(path)
    assert_array_equal(read_table(path, skip_rows=[52, 603]).X, np.delete(values, 50, axis=0))


@pytest.mark.parametrize("word", ["Neë Sämô-Vuçmüvü", "Gümüşhane", "Väinämöinen", "°"])
def test_valid_utf8_is_read_as_utf8(write_file, word):
    table = read_table(write_file("a,site\n" + f"1.52,{word}\n-0.31,south\n" * 6))
    assert table.y[0] == word


@pytest.mark.parametrize("row_count", [8, 400])
@pytest.mark.parametrize("words", [['"'], ['"Tall', 'tree"']])
def test_unpaired_quotes_in_word_vectors_are_characters(write_file, small_chunks, words, row_count):
    ids = [f"w{i}" for i in range(row_count)]
    ids[-5], ids[-2] = words[0], words[-1] if words[1:] else "last"
    table = read_table(write_file("".join(f"{word} 0.5 -1.25\n" for word in ids)))
    assert (table.ids.tolist(), table.schema.quoting) == (ids, False)


@pytest.mark.parametrize("row_count", [6, 600])
def test_escaped_formulas_are_restored(tmp_path, small_chunks, row_count):
    labels = ["+/+", "-/-", "'=1"] * (row_count // 3)
    write_table({"=a": np.arange(row_count) % 4 / 2, "kind": labels}, tmp_path / "t.csv")
    table = read_table(tmp_path / "t.csv")
    assert (table.feature_names, table.y.tolist()) == (("=a",), labels)
