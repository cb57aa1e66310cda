"""Messages show keyword arguments as options, and leave the user's own text unchanged."""

from pathlib import Path

import pytest

from drkit.cli.console import format_option
from drkit.errors import Parameter


@pytest.mark.parametrize(
    ("parameter", "expected"),
    [
        (Parameter("n_components", 3), "-k 3"),
        (Parameter("random_state"), "--seed"),
        (Parameter("labels_file", ...), "--labels-file"),
        (Parameter("missing", "median"), "--missing 'median'"),
        (Parameter("complete_rows", True), "--complete-rows"),
        (Parameter("header", True), "--header True"),
        (Parameter("header", False), "--no-header"),
    ],
)
def test_format_option(parameter, expected):
    assert format_option(parameter) == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a,b\n1,2\n3,4\n5\n", "--fill-short-rows; otherwise"),
        ("a,b\n1,2\n3,4\n5,x\n", "--missing-codes 'x'. Or leave out the column with --exclude 'b'"),
        ("a,b\n1,2\n3,4\n5,x\n", "or the row with --skip-rows 4."),
        ("a;b\n1,234;5\n2,500;6\n", "--decimal '.' or --decimal ','"),
        ("a,b\n" + "1,2\n3,-99\n2,5\n" * 4, "--missing-codes -99 confirms that"),
        ("0,1,2\n.5,.1,.7\n.2,.3,.1\n.4,.9,.3\n", "--no-header reads them as data"),
    ],
)
def test_reader_errors_and_notes_show_options(run_command, content, expected):
    Path("table.csv").write_text(content)
    assert expected in run_command("reduce table.csv").stderr


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("reduce plants.csv -k 0", "-k must"),
        ("reduce plants.csv --jobs 0", "--jobs must"),
        ("reduce plants.csv --seed -1", "--seed must"),
        ("reduce plants.csv --sample-rows 2", "--sample-rows must"),
        ("reduce plants.csv -m kernel_pca --sample-rows 40", "--sample-rows sets"),
        ("reduce plants.csv --no-standardize", "--standardize"),
        ("compare plants.csv -m pca --time-limit 0", "--time-limit"),
        ("compare plants.csv -m pca --missing error", "--missing 'median'"),
        ("inspect plants.csv", "--standardize"),
    ],
)
def test_core_and_evaluate_messages_show_options(run_command, plants, line, expected):
    result = run_command(line)
    assert expected in result.stderr.partition("The same in Python")[0] + result.stdout


@pytest.mark.parametrize("name", ["label=", "n_components must", "standardize=True"])
def test_column_named_like_keyword_is_printed_unchanged(run_command, plants, name):
    plants.rename(columns={"rare": name}).to_csv("renamed.csv", index=False)
    assert f"empty: {name!r}." in run_command("reduce renamed.csv").stderr
    assert name in run_command("inspect renamed.csv").stdout
    error = run_command("reduce renamed.csv --label absent").stderr
    assert "(given as --label)" in error
    assert repr(name) in error
