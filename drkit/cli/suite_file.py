"""Read a TOML suite file into the arguments of `run_benchmark`, and report each mistake by key."""

import inspect
import json
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from drkit.cli.inputs import ReadRequest
from drkit.core.contract.notes import Note
from drkit.core.inputs.validation import check_integer
from drkit.datasets import suite as builtin
from drkit.errors import DrkitError, InputError, Message, Parameter, format_list, format_suggestion
from drkit.evaluate.benchmark import run, sources
from drkit.evaluate.benchmark.methods import resolve_methods
from drkit.evaluate.model_selection.candidates import Candidate, validate_component_request
from drkit.evaluate.workers.executor import ExecutorOptions
from drkit.tables.read import read_table

_READER_KEYS = [name for name in inspect.signature(read_table).parameters if name != "path"]
_PATH_KEYS = ("path", "labels_file", "schema")
_DATASET_KEYS = ["builtin", "path", "groups", *sources.DATASET_DEFAULTS, *_READER_KEYS]
# The validator of each top-level key, except for the methods and the data sets.
_VALIDATORS: dict[str, Callable[[Any], object]] = {
    "seeds": run.read_seeds,
    "n_components": validate_component_request,
    "cv": lambda value: check_integer("cv", value, 2),
    "max_folds": lambda value: check_integer("max_folds", value, 1),
    "n_neighbors": lambda value: check_integer("n_neighbors", value, 1),
    "measures": run.resolve_benchmark_measures,
    "time_limit": lambda value: ExecutorOptions(time_limit=value),
    "output_directory": Path,
    **{name: partial(sources.check_option, name) for name in sources.DATASET_DEFAULTS},
}


@dataclass
class Suite:
    keywords: dict[str, Any] = field(default_factory=dict)  #: of `run_benchmark`
    input_paths: list[str] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)  #: those of the table reader
    candidates: list[Candidate] = field(default_factory=list)  #: those that are valid
    problems: list[str] = field(default_factory=list)

    @contextmanager
    def collect_problem(self, key: str) -> Iterator[None]:
        """Record an error of the block as a mistake at ``key``. TOML values can have any type."""
        try:
            yield
        except (DrkitError, TypeError, ValueError) as error:
            message = error.message if isinstance(error, DrkitError) else Message(str(error))
            self.problems.append(f"{key}: {message.render(_format_key)}")


def read_suite(
    path: Path | None,
    overrides: Mapping[str, Any],
    dataset_names: list[str] | None = None,
    data_directory: str | None = None,
) -> Suite:
    """Read and validate a suite. Without a file, or without data sets in it, use the built-in ones.

    ``overrides`` replace top-level keys, and ``dataset_names`` select data sets.
    """
    content, suite = _parse_file(path) if path else {}, Suite()
    base = path.parent if path else Path()
    if path and isinstance(name := content.get("output_directory", f"{path.stem}-results"), str):
        content["output_directory"] = base / Path(name).expanduser()
    content |= overrides
    methods, entries = content.pop("methods", None), content.pop("datasets", None)
    for key, value in content.items():
        with suite.collect_problem(key):
            sources.check_keys([key], ["methods", "datasets", *_VALIDATORS])
            _VALIDATORS[key](value)
            suite.keywords[key] = value
    suite.keywords["methods"] = _read_methods(methods, suite)

    if entries is None:
        entries = {name: {"builtin": name} for name in builtin.DATASET_NAMES}
    if not isinstance(entries, dict) or not entries:
        suite.problems.append("datasets: Expected a table such as [datasets.NAME] for each one.")
        entries = {}
    base = Path(data_directory).expanduser() if data_directory else base
    suite.keywords["datasets"] = datasets = {}
    for name in dataset_names or entries:
        with suite.collect_problem(f"datasets.{name}"):
            if name not in entries:
                hint = format_suggestion(name, entries) or f" It has {format_list(entries, 30)}."
                raise InputError(f"The suite has no such data set.{hint}")
            if entry := _read_dataset(name, entries[name], base, suite):
                datasets[name] = entry
    _check_datasets(suite)
    if suite.problems:
        heading = f"{path} is not a valid suite:" if path else "The benchmark is not valid:"
        raise InputError("\n  ".join([heading, *suite.problems]))
    return suite


def _parse_file(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise InputError(f"{path} is not a TOML file: {error}.") from error


def _format_key(parameter: Parameter) -> str:
    if parameter.value is None or parameter.value is ...:
        return parameter.name
    return f"{parameter.name} = {json.dumps(parameter.value, default=str)}"


def _read_methods(methods: Any, suite: Suite) -> Any:
    """Convert a list or a table of methods. Each is a name, or a table with its parameters."""
    if methods in ("all", ["all"]):
        return "all"
    methods = [methods] if isinstance(methods, str) else methods
    if not isinstance(methods, list | dict) or not methods:
        suite.problems.append("methods: Name at least one method, here or with --methods.")
        return None
    is_table, entries = isinstance(methods, dict), {}
    for key, entry in methods.items() if isinstance(methods, dict) else enumerate(methods):
        with suite.collect_problem(f"methods.{key}" if is_table else f"methods[{key}]"):
            grid = dict(entry) if isinstance(entry, dict) else {"method": entry}
            name = grid.pop("method", key if is_table else None)
            if not isinstance(name, str):
                raise InputError("Expected a name, or a table with the name as its key 'method'.")
            suite.candidates += resolve_methods([(name, grid)], None)
            entries[key] = name, grid
    converted = entries if is_table else list(entries.values())
    if entries:
        with suite.collect_problem("methods"):
            resolve_methods(converted, suite.keywords.get("n_components", 2))
    return converted


def _read_dataset(name: str, entry: Any, base: Path, suite: Suite) -> dict[str, Any] | None:
    """Return the value of ``datasets`` for one table of the file, or None if a key is invalid."""
    entry = {"path": entry} if isinstance(entry, str) else entry
    if not isinstance(entry, dict):
        raise InputError(f"Expected a path or a table of keys; got {entry!r}.")
    problem_count = len(suite.problems)
    for key, value in entry.items():
        with suite.collect_problem(f"datasets.{name}.{key}"):
            sources.check_keys([key], _DATASET_KEYS)
            if key in sources.DATASET_DEFAULTS:
                sources.check_option(key, value)
            elif key != "builtin" and "builtin" in entry:
                raise InputError("It applies to a file, not to a built-in data set.")
            elif key in _PATH_KEYS and not (base / Path(value).expanduser()).exists():
                raise InputError(f"There is no file {base / value}.")
    if len(suite.problems) > problem_count:
        return None
    options = {key: value for key, value in entry.items() if key in sources.DATASET_DEFAULTS}
    if "builtin" in entry:
        size = (suite.keywords | options).get("max_rows", builtin.DEFAULT_MAX_ROWS)
        (defaults,) = builtin.build_benchmark_suite([entry["builtin"]], size).values()
        shared = {key: value for key, value in suite.keywords.items() if key in defaults}
        return defaults | shared | options
    if "path" not in entry:
        raise InputError("It needs the key 'path' or 'builtin'.")
    paths = {key: str(base / Path(entry[key]).expanduser()) for key in _PATH_KEYS if key in entry}
    suite.input_paths += paths.values()
    keywords = {key: value for key, value in entry.items() if key in _READER_KEYS} | paths
    request, column = ReadRequest(keywords.pop("path"), keywords), entry.get("groups")
    if isinstance(keywords.get("exclude"), str | int):
        request = request.with_keywords(exclude=[keywords["exclude"]])
    table = request.without_columns([column] if column else []).read_table()
    suite.notes += [replace(note, message=f"{name}: {note.message}") for note in table.notes]
    if column:
        request = request.with_keywords(label=column, id=False, labels_file=None, missing_labels=[])
        options["groups"] = request.with_keywords(features=table.feature_columns).read_table().y
    return {"data": table, **options}


def _check_datasets(suite: Suite) -> None:
    """Add the faults of the data to the other mistakes. Without any, `run_benchmark` finds them."""
    defaults = {k: value for k, value in suite.keywords.items() if k in sources.DATASET_DEFAULTS}
    for name, entry in suite.keywords["datasets"].items() if suite.problems else ():
        with suite.collect_problem(f"datasets.{name}"):
            sources.read_source(entry, defaults, suite.candidates)
