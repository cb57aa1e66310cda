import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import drkit
from drkit.core.registry.discovery import Registry

EXAMPLE = Path(__file__).parents[3] / "docs" / "example-plugin"


def build_method(name, **namespace):
    namespace = {"name": name, "fit": lambda self, task: None, "__module__": __name__} | namespace
    return type(drkit.Method)("Made", (drkit.Method,), namespace)


def build_entry_point(distribution, *classes, hook="drkit_methods", load=None):
    plugin = type("Plugin", (), {hook: drkit.hookimpl(lambda self: list(classes))})()
    dist = type("Distribution", (), {"name": distribution})
    return SimpleNamespace(name="family", dist=dist, load=load or (lambda: plugin))


@pytest.mark.parametrize(
    ("broken", "reason"),
    [
        (build_entry_point("bad", load=lambda: __import__("no_such_module")), "no_such_module"),
        (build_entry_point("bad", load=sys.exit), "SystemExit"),
        (build_entry_point("bad", load=SimpleNamespace), "hook"),
        (build_entry_point("bad", hook="drkit_method"), "unknown hook"),
        (build_entry_point("bad", int), "not a subclass"),
        (build_entry_point("bad", drkit.Method), "'fit'"),
        (build_entry_point("bad", build_method("a:b")), "needs a name"),
        (build_entry_point("bad", build_method("x", aliases="xy")), "aliases"),
        (
            build_entry_point("bad", build_method("x", __annotations__={"n_jobs": int})),
            "reserves: 'n_jobs'",
        ),
    ],
)
def test_broken_plugin_is_reported_and_isolated(broken, reason):
    registry = Registry([broken, build_entry_point("good", build_method("fine"))])
    assert list(registry.methods) == ["fine"]
    assert reason in registry.problems[0]
    with pytest.raises(drkit.InputError, match="Skipped the plugin"):
        registry.methods["absent"]


def test_first_party_names_take_precedence():
    first_party, third_party = (
        build_method("pca", aliases=("axes",)),
        build_method("PCA", aliases=("axes",)),
    )
    methods = Registry(
        [build_entry_point("aaa", third_party), build_entry_point("drkit", first_party)]
    ).methods
    assert dict(methods) == {"pca": first_party, "aaa:PCA": third_party}
    assert methods["Axes"] is first_party


def test_conflicting_names_resolve_by_distribution():
    one, other = build_method("x"), build_method("x")
    methods = Registry([build_entry_point("one", one), build_entry_point("other", other)]).methods
    assert dict(methods) == {"one:x": one, "other:x": other}
    with pytest.raises(drkit.InputError, match="'one:x' or 'other:x'"):
        methods["x"]


@pytest.mark.parametrize(("spelling", "name"), [("t-SNE", "tsne"), ("Kernel PCA", "kernel_pca")])
def test_lookup_ignores_case_and_separators(spelling, name):
    assert drkit.methods()[spelling].name == name


def test_ambiguous_alias_raises_unless_y_resolves_it():
    X, second_view, labels = drkit.datasets.swiss_roll(60)
    with pytest.raises(drkit.InputError, match=r"(?=.*simple_pca)(?=.*sparse_pca)"):
        drkit.reduce(X, "SPCA")
    for y in (None, labels):
        with pytest.raises(
            drkit.InputError, match=r"(?=.*canonical_corr)(?=.*conformal_eigenmaps)"
        ):
            drkit.reduce(X, "cca", y=y)
    assert drkit.reduce(X, "cca", y=second_view)[1].method == "canonical_correlation"


def test_listing_methods_imports_no_heavy_library():
    script = """
import sys, drkit
assert not drkit.methods().problems and "pca" in repr(drkit.methods())
assert not {"scipy", "sklearn", "numba", "umap", "pandas", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_linear_fits_import_no_compiler():
    script = """
import sys, numpy, drkit
for method in "pca", "lda", "srda":
    drkit.reduce(numpy.random.default_rng(0).random((30, 200)), method, y=numpy.arange(30) % 3)
assert not {"sklearn", "numba", "pandas"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_example_plugin_installs_conforms_and_classifies(tmp_path):
    offline = ["--no-deps", "--no-build-isolation", "--no-index", "--quiet"]
    pip = [sys.executable, "-m", "pip", "install", *offline, "--target", tmp_path, EXAMPLE]
    subprocess.run(pip, check=True)
    script = """
import drkit
drkit.testing.check_method("sketch")
X, _, y = drkit.datasets.swiss_roll(200)
assert drkit.Classifier("sketch", 3, scale=2).fit(X, y).score(X + 0.01, y) > 0.9
"""
    environment = os.environ | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], check=True, env=environment)
