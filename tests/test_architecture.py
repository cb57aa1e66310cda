"""Imports point one way and form no cycle, and plugins use only the public API."""

import ast
import graphlib
from pathlib import Path

import pytest

import drkit

ROOT = Path(__file__).parents[1]
# A package imports only packages that precede it.
LAYERS = [
    f"drkit.{name}"
    for name in """
    errors utils
    numerics.types numerics.knn_graph numerics.runtime numerics.statistics numerics.linalg
    numerics.eigen numerics.distances numerics.pca numerics.neighbors numerics.ridge numerics.graph
    numerics.embedding numerics
    core.contract core.inputs core.registry core.streaming core.model core.pipeline core.estimators
    core estimators tables evaluate testing datasets plot cli __main__
    """.split()  # noqa: SIM905
]
# A result's to_html, to_latex and to_markdown are one-line conveniences over drkit.plot.
DECLARED_CYCLES = {
    ("drkit.evaluate.compare_result", "drkit.plot.report"),
    ("drkit.evaluate.benchmark.result", "drkit.plot.benchmark"),
}
DOCUMENTED_BASES = {drkit.Method, drkit.MetricMethod, drkit.GraphMethod, drkit.KernelMethod}


def get_module_name(path):
    parts = path.relative_to(ROOT).with_suffix("").parts
    return ".".join(parts).removeprefix("plugins.").removesuffix(".__init__")


TREES = {
    get_module_name(path): ast.parse(path.read_text("utf-8"))
    for path in (*ROOT.glob("drkit/**/*.py"), *ROOT.glob("plugins/**/*.py"))
}
CORE_MODULES = [name for name in TREES if name.startswith("drkit.")]
PLUGIN_MODULES = [name for name in TREES if name.startswith("drkit_plugins.")]


def list_imported_names(module):
    """Yield each first-party name, also from imports in functions and TYPE_CHECKING blocks."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{module} has a relative import"
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names = (prefix + alias.name for alias in node.names)
            yield from (name for name in names if name.startswith("drkit"))


def find_imported_modules(module):
    names = list_imported_names(module)
    modules = {name if name in TREES else name.rpartition(".")[0] for name in names}
    return {imported for imported in modules if (module, imported) not in DECLARED_CYCLES}


def find_layer_index(module):
    return next(i for i, layer in enumerate(LAYERS) if f"{module}.".startswith(f"{layer}."))


def test_imports_follow_layer_order():
    violations = [
        (module, imported)
        for module in CORE_MODULES
        for imported in find_imported_modules(module)
        if not imported.startswith("drkit.")
        or find_layer_index(imported) > find_layer_index(module)
    ]
    assert not violations


def test_modules_form_no_import_cycle():
    graph = {module: find_imported_modules(module) for module in TREES}
    assert set(graphlib.TopologicalSorter(graph).static_order()) == set(TREES)


def test_numerics_is_imported_only_through_its_api():
    violations = [
        (module, name)
        for module in TREES
        if not module.startswith("drkit.numerics")
        for name in (
            *list_imported_names(module),
            *(
                f"drkit.numerics.{node.attr}"
                for node in ast.walk(TREES[module])
                if isinstance(node, ast.Attribute)
                and ast.unparse(node.value) in ("numerics", "drkit.numerics")
            ),
        )
        if name.startswith("drkit.numerics.")
        and name.removeprefix("drkit.numerics.") not in drkit.numerics.__all__
    ]
    assert not violations


def test_plugins_import_only_public_names_and_their_own_family():
    for module in PLUGIN_MODULES:
        for name in list_imported_names(module):
            package, *rest = name.split(".")
            allowed = {"errors", *drkit.__all__} if package == "drkit" else {module.split(".")[1]}
            assert not rest or rest[0] in allowed, f"{module} imports {name}"
            assert not any(part.startswith("_") for part in rest), f"{module} imports {name}"


def test_plugins_import_only_at_module_level():
    violations = [
        f"{module}:{node.lineno}"
        for module in PLUGIN_MODULES
        for function in ast.walk(TREES[module])
        if isinstance(function, ast.FunctionDef)
        for node in ast.walk(function)
        if isinstance(node, ast.Import | ast.ImportFrom)
    ]
    assert not violations


@pytest.mark.parametrize("name", drkit.methods())
def test_method_has_at_most_one_family_base(name):
    method = drkit.methods()[name]
    bases = [base for base in method.__mro__[1:] if base.__module__.startswith("drkit_plugins")]
    assert len(method.__bases__) == 1
    assert len(bases) <= 1
    assert not set(bases) & set(drkit.methods().values())
    assert method.__mro__[len(bases) + 1] in DOCUMENTED_BASES
