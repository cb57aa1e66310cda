"""The manual's Python examples run, its links resolve, and its reference matches the code."""

import ast
import re
import runpy
from pathlib import Path

import pytest

import drkit

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = {page.name: page.read_text("utf-8") for page in sorted(DOCS.glob("*.md"))}
PAGES["../README.md"] = (ROOT / "README.md").read_text("utf-8")
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize("name", [name for name, text in PAGES.items() if EXAMPLE.search(text)])
def test_examples_run(name, tmp_path, monkeypatch):
    if "import anndata" in PAGES[name]:
        pytest.importorskip("anndata")  # It has no build for Python 3.15.
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    exec(compile("\n".join(EXAMPLE.findall(PAGES[name])), name, "exec"), {"__name__": "__main__"})


def list_anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", PAGES)
def test_links_and_anchors_resolve(name):
    page = DOCS / name
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", PAGES[name]):
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in list_anchors(path), f"{target}#{anchor}"


def test_method_pages_are_current():
    expected = runpy.run_path(str(DOCS / "generate/reference.py"))["generate_pages"]()
    actual = {page.name: page.read_text("utf-8") for page in (DOCS / "methods").glob("*.md")}
    assert actual == expected, "run docs/generate/reference.py"


def test_api_reference_lists_every_export():
    text = "".join(page.read_text("utf-8") for page in (DOCS / "api").glob("*.rst"))
    assert set(drkit.__all__) - set(re.findall(r":: drkit\.(\w+)", text)) == {
        "hookimpl",
        "estimators",
    }


def test_plugin_page_shows_example_package():
    assert (DOCS / "example-plugin/drkit_sketch.py").read_text("utf-8") in PAGES["plugins.md"]


def test_ci_runs_readme_test_command():
    command = re.search(r"uv run .*pytest.*", PAGES["../README.md"])[0]
    assert command in (ROOT / ".ci/run").read_text("utf-8").splitlines()


def test_note_codes_are_listed():
    codes = {
        node.args[0].value
        for path in (*ROOT.glob("drkit/**/*.py"), *ROOT.glob("plugins/**/*.py"))
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call)
        and ast.unparse(node.func).lower().endswith("note")
        and node.args
        and isinstance(node.args[0], ast.Constant)
    }
    assert "disconnected_graph" in codes
    assert not codes - set(
        re.findall(r"`(\w+)`", PAGES["note-codes.md"] + PAGES["checking-data.md"])
    )


def test_matlab_page_matches_names_and_defaults():
    rows = re.findall(r"^\| ([\w, -]+) \|[^|]*\| `(\w+)` \|(.*)\|$", PAGES["matlab.md"], re.M)
    assert len(rows) == 35  # The 34 that compute_mapping lists, and SimplePCA.
    for spellings, name, defaults in rows:
        method = drkit.methods()[name]
        assert all(drkit.methods()[spelling] is method for spelling in spellings.split(", "))
        for parameter, default in re.findall(r"`(\w+)=([^`]+)`", defaults):
            assert repr(method.model_fields[parameter].default) == default, (name, parameter)
    X = drkit.datasets.swiss_roll(200).X
    for estimator in re.findall(r"`'(\w+)'`", PAGES["matlab.md"]):
        assert drkit.estimate_dimension(X, estimator).dimension > 0


def test_gallery_shows_every_method():
    assert all(f"`{name}`" in PAGES["gallery.md"] for name in drkit.methods())
