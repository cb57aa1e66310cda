"""drkit plugins."""

import keyword
import re
import string
import tempfile
import textwrap
from argparse import Namespace
from importlib import resources
from itertools import groupby
from pathlib import Path

from drkit.cli.console import Console
from drkit.core.contract.hooks import API_VERSION
from drkit.core.contract.method import Method
from drkit.core.registry.discovery import get_registry
from drkit.errors import DrkitError, InputError


def run_plugins(options: Namespace, console: Console) -> None:
    if (options.action == "list") != (options.name is None):
        raise InputError("Use 'plugins list', 'plugins new NAME' or 'plugins check NAME'.")
    if options.action == "list":
        _list_plugins(console)
    else:
        (_create_plugin if options.action == "new" else _check_plugin)(options.name, console)


def _list_plugins(console: Console) -> None:
    lines, rows = [], []
    for distribution, group in groupby(get_registry().plugins, lambda plugin: plugin.distribution):
        plugins = list(group)
        version = getattr(plugins[0].point.dist, "version", None)
        lines.append(f"{distribution} {version}")
        for plugin in plugins:
            names = [component.name for _, component in plugin.components]
            status = "disabled" if plugin.is_disabled else "error" if plugin.error else "loaded"
            text = f"{plugin.point.name} ({status}): {plugin.error or ', '.join(names)}"
            lines.append(textwrap.fill(text, 96, initial_indent="  ", subsequent_indent="    "))
            rows.append(
                {"distribution": distribution, "version": version, "name": plugin.point.name}
                | {"status": status, "provides": names, "error": plugin.error}
            )
    console.print_result("\n".join(lines), {"plugins": rows})


def _create_plugin(requested_name: str, console: Console) -> None:
    name = requested_name.lower().replace("-", "_")
    class_name = name.title().replace("_", "")
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", name) or keyword.iskeyword(class_name):
        raise InputError(
            f"NAME must be a letter, then letters, digits or _; got {requested_name!r}."
        )
    if get_registry().methods.find_entries(name):
        raise InputError(f"An installed method is already called {name!r}. Choose another name.")
    output_directory = Path("drkit-" + name.replace("_", "-"))
    if output_directory.exists():
        raise InputError(f"{output_directory} already exists.")
    values = {"name": name, "class_name": class_name, "distribution": output_directory.name}
    with tempfile.TemporaryDirectory(dir=".", prefix=".drkit-") as parent:
        package = Path(parent, output_directory)
        (package / "tests").mkdir(parents=True)
        for template, path in {
            "pyproject.toml.in": "pyproject.toml",
            "method.py.in": f"drkit_{name}.py",
            "test_method.py.in": f"tests/test_{name}.py",
        }.items():
            text = (
                resources.files("drkit.cli")
                .joinpath("plugin_template", template)
                .read_text("utf-8")
            )
            text = string.Template(text).substitute(values, api_version=API_VERSION)
            (package / path).write_text(text, "utf-8")
        package.rename(output_directory)
    steps = [
        f"pip install -e ./{output_directory}",
        f"drkit plugins check {name}",
        f"drkit compare demo --methods {name},pca",
    ]
    text = "\n    ".join([f"Wrote {output_directory}. Edit drkit_{name}.py, then run:", *steps])
    console.print_result(text, {"directory": str(output_directory)})


def _check_plugin(name: str, console: Console) -> None:
    from drkit.testing import check_method  # It loads scikit-learn.

    registry = get_registry()
    plugins = [plugin for plugin in registry.plugins if plugin.has_name(name)]
    for plugin in plugins:
        if plugin.error or plugin.is_disabled:
            cause = plugin.error or "DRKIT_DISABLE_PLUGINS names it"
            raise DrkitError(f"The plugin {plugin.point.name!r} is not loaded: {cause}.")
    classes = [component for plugin in plugins for _, component in plugin.components]
    methods = [c for c in classes or [registry.methods[name]] if issubclass(c, Method)]
    if not methods:
        raise InputError(f"The plugin {name!r} has no method to check.")
    failures = {}
    for method in methods:
        console.log_info(f"Checking {method.name}")
        try:
            check_method(method())
        except AssertionError as error:
            failures[method.name] = str(error)
    names = [method.name for method in methods]
    text = "\n".join(failures.get(name, f"{name} passed all checks.") for name in names)
    console.print_result(text, {"methods": names, "failures": failures})
    if failures:
        raise DrkitError(f"Checks failed for {', '.join(failures)}.")
