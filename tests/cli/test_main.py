import subprocess
import sys
from pathlib import Path

import pytest

import drkit
from drkit.cli import main

COMMANDS = [
    "reduce",
    "transform",
    "predict",
    "compare",
    "inspect",
    "dimension",
    "tune",
    "stability",
    "methods",
]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_prints_usage(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: drkit {command}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("reduce", 2, "required: TABLE"),
        ("shrink plants.csv", 2, "invalid choice"),
        ("reduce plants.csv -p perplexity", 2, "write name=value"),
        ("reduce plants.csv -k x%", 2, "'x%' is not a percentage"),
        ("reduce absent.csv", 1, "no such file"),
        ("reduce plants.csv -m tsen", 1, "Did you mean 'tsne'?"),
        ("reduce plants.csv -m tsne -p perplexty=4", 1, "Did you mean 'perplexity'?"),
        ("reduce plants.csv -m tsne -p perplexity=-4", 1, "greater than or equal to 1"),
        ("reduce plants.csv -p n_components=3", 1, "see -k"),
        ("reduce plants.csv -k 40", 1, "cannot give -k 40"),
        ("reduce plants.csv -m lda --no-label", 1, "needs --label"),
        ("reduce plants.csv --label knid", 1, "(given as --label). Did you mean 'kind'?"),
        ("reduce plants.csv --missing error", 1, "--missing 'median'"),
        ("reduce plants.csv --missing error --stream", 1, "--missing 'median'"),
        ("reduce plants.csv -o plants.csv", 1, "also an input"),
        ("reduce plants.csv --save ./plants.csv", 1, "also an input"),
        ("reduce plants.csv -o a.csv --loadings a.csv", 1, "both name"),
        ("reduce plants.csv -o a.csv --plot a.doc", 1, "a.doc"),
        ("reduce plants.csv -o nowhere/a.csv", 1, "no directory"),
        ("compare plants.csv --report plants.csv", 1, "also an input"),
        ("compare plants.csv -m pca -p perplexity=3", 1, "No method in --methods"),
        ("transform plants.csv plants.csv", 1, "not a drkit model"),
        ("methods spca", 1, "can mean"),
    ],
)
def test_error_is_one_line_and_writes_no_file(run_command, plants, line, status, cause):
    before = Path("plants.csv").read_bytes()
    result = run_command(f"{line} -q")
    assert (result.status, result.stdout) == (status, "")
    assert result.stderr.startswith("drkit: error: ")
    assert result.stderr.count("\n") == 1
    assert cause in result.stderr
    assert [path.read_bytes() for path in Path().iterdir()] == [before]


def test_unexpected_error_shows_traceback_only_with_option(run_command, monkeypatch):
    monkeypatch.setattr("drkit.cli.handlers.methods.methods", lambda: 1 / 0)
    assert run_command("methods").stderr.startswith("drkit: error: ZeroDivisionError")
    with pytest.raises(ZeroDivisionError):
        run_command("methods --traceback")


def test_methods_lists_and_describes_each_method(run_command):
    assert [row["name"] for row in run_command("methods --json").json["methods"]] == [
        *drkit.methods()
    ]
    overview = run_command("methods").stdout
    for name, method in drkit.methods().items():
        assert method.get_summary() in overview
        page = run_command(f"methods {name}").stdout
        assert all(f"  {parameter} = " in page for parameter in method.model_fields)


def test_help_imports_no_handler_or_numerical_library():
    script = "import sys, drkit.cli; drkit.cli.main([]); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", script], text=True).split())
    assert not modules & {"numpy", "pydantic", "pyarrow"}
    assert not any(name.startswith("drkit.cli.handlers.") for name in modules)


def test_closed_stdout_pipe_prints_no_error():
    command = [sys.executable, "-m", "drkit", "reduce", "demo", "-k", "20", "-q"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"cell,type,dim1,dim2")
        process.stdout.close()
        assert process.stderr.read() == b""
