"""Convert the options to a table, to method parameters, and to the default preprocessing."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import compress
from pathlib import Path
from typing import Any, Self

import numpy as np

from drkit.cli.console import Console, format_call
from drkit.core.contract.component import Component
from drkit.core.contract.notes import Note
from drkit.core.inputs.preprocessing_options import takes_level_codes
from drkit.core.inputs.table import Table
from drkit.core.inputs.validation import check_metric
from drkit.core.registry.loading import RESERVED_PARAMETERS
from drkit.core.streaming.block_source import BlockStream
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.numerics import Array, Metric, get_metric_properties, is_sparse
from drkit.tables.options import ReadOptions
from drkit.tables.read import read_blocks, read_table

# A larger file is streamed by default. Heuristic: streaming saves memory and takes more passes.
_MAX_IN_MEMORY_BYTES = 500_000_000
# Heuristic: a sparse matrix with more nonzero entries is a table in a sparse format, not counts.
_MAX_COUNT_DENSITY = 0.5


@dataclass(frozen=True)
class ReadRequest:
    """A file, and the keywords of ``read_table`` for it."""

    path: str
    keywords: dict[str, Any]
    is_demo: bool = False

    @classmethod
    def from_options(cls, options: Namespace) -> Self:
        keywords = get_explicit_options(options, *(field.name for field in fields(ReadOptions)))
        if options.table != "demo" or Path(options.table).is_file():
            return cls(options.table, keywords)
        from drkit.datasets import DEMO_PATH

        return cls(str(DEMO_PATH), keywords, is_demo=True)

    def with_keywords(self, **keywords: Any) -> Self:
        """Return a copy with these keywords set. None removes a keyword."""
        items = (self.keywords | keywords).items()
        return replace(self, keywords={name: value for name, value in items if value is not None})

    def without_columns(self, columns: list[str]) -> Self:
        return self.with_keywords(exclude=[*self.keywords.get("exclude", ()), *columns] or None)

    def read_table(self) -> Table:
        return _name_features(read_table(self.path, **self.keywords))

    def read_blocks(self) -> BlockStream:
        stream = read_blocks(self.path, **self.keywords)
        return BlockStream(lambda: map(_name_features, stream))

    def format_call(self, function: str = "read_table") -> str:
        path = "drkit.datasets.DEMO_PATH" if self.is_demo else repr(self.path)
        return format_call(f"drkit.{function}", path, **self.keywords)


def get_explicit_options(options: Namespace, *names: str) -> dict[str, Any]:
    """Return those of ``names`` that are set, so that the library's defaults apply to the rest."""
    return {name: value for name in names if (value := getattr(options, name, None)) is not None}


def get_single_method_params(options: Namespace) -> dict[str, Any]:
    """Return the -p assignments with --metric, for a command that fits one method."""
    params, metric = get_method_params(options), get_explicit_options(options, "metric")
    if metric and "metric" in params:
        raise InputError("Pass either --metric or -p metric=, not both.")
    return params | metric


def get_method_params(options: Namespace) -> dict[str, Any]:
    """Return the -p assignments. Raises for a keyword of ``reduce``, which has its own option."""
    params = dict(options.param)
    for name in RESERVED_PARAMETERS & params.keys():
        raise InputError(t"{name} is not a method parameter; see {Parameter(name)} in --help.")
    return params


def is_streamed(options: Namespace) -> bool:
    if options.stream is not None:
        return bool(options.stream)
    file = Path(options.table).expanduser()
    is_implied = bool(get_explicit_options(options, "scheduler", "sample_rows"))
    return is_implied or (file.is_file() and file.stat().st_size > _MAX_IN_MEMORY_BYTES)


def resolve_preprocessing(
    options: Namespace, *methods: Component, is_single: bool = False
) -> dict[str, Any]:
    """Return the preprocessing keywords of ``reduce``.

    By default, pairwise input is left unchanged. Missing values are not imputed for a method that
    models them, if ``is_single`` says that no other method shares the table.
    """
    is_pairwise = any(method.pairwise for method in methods)
    models_missing = is_single and methods[0].get_active_traits().missing
    standardize = options.standardize
    if standardize is None:
        standardize = not is_pairwise and _is_standardized_by_default(options, methods)
    missing = options.missing or ("error" if is_pairwise or models_missing else "median")
    encoding = get_explicit_options(options, "categorical", "normalization")
    return {"standardize": standardize, "missing": missing} | encoding


def _is_standardized_by_default(options: Namespace, methods: Sequence[Component]) -> bool:
    """Return False if any method reads the values as counts, or all scale the columns anew."""
    metrics = [getattr(options, "metric", None), *(method.row_metric for method in methods)]
    metrics += dict(getattr(options, "grid", getattr(options, "sweep", ()))).get("metric", ())
    if options.normalization or any(_needs_raw_values(metric) for metric in metrics if metric):
        return False
    if any(method.get_active_traits().counts for method in methods):
        return False
    return not (methods and all(map(takes_level_codes, methods)))


def _needs_raw_values(metric: Metric) -> bool:
    """Return whether ``metric`` compares amounts, presence or equality, and not positions."""
    check_metric(metric)
    properties = get_metric_properties(metric)
    is_binary = properties.row_transform == "binarize"
    return properties.non_negative or is_binary or properties.base in ("hamming", "canberra")


def adapt_standardization(
    keywords: dict[str, Any], table: Table, options: Namespace, console: Console
) -> dict[str, Any]:
    """Return ``keywords`` without the default z-scoring, for sparse counts and distances.

    Z-scoring would give the rarest words or genes the largest values, so that they made the axes.
    """
    X: Any = table.X
    if options.standardize is not None or not keywords["standardize"]:
        return keywords
    if table.schema and table.schema.content != "features":
        return keywords | {"standardize": False, "missing": options.missing or "error"}
    if (
        not is_sparse(X)
        or X.nnz > _MAX_COUNT_DENSITY * X.shape[0] * X.shape[1]
        or (X.data < 0).any()
    ):
        return keywords
    parameter = Parameter("standardize", True)
    message = Message(
        t"Sparse counts are not z-scored by default; {parameter} does that. For raw counts, pass "
        t"{Parameter('normalization', 'tfidf')} (words) or "
        t"{Parameter('normalization', 'log1p_total')} (genes)."
    )
    console.report_notes([Note("sparse_counts", message)])
    return keywords | {"standardize": False}


def exclude_mostly_missing(
    request: ReadRequest, names: tuple[str, ...], fractions: Array, limit: Any, console: Console
) -> ReadRequest:
    """Exclude the columns whose ``fractions`` of missing values exceed ``limit``."""
    if not (isinstance(limit, int | float) and 0 <= limit <= 1):
        raise InputError(f"--max-missing must be a fraction from 0 to 1, not {limit!r}.")
    dropped = [] if "features" in request.keywords else list(compress(names, fractions > limit))
    if dropped and len(dropped) == len(names):
        raise InputError(f"Every column is more than {limit:.0%} empty. See --max-missing.")
    if dropped:
        message = f"Dropped columns that are more than {limit:.0%} empty: {format_list(dropped)}."
        console.report_notes([Note("mostly_empty", message)])
    return request.without_columns(dropped)


def read_filtered_table(request: ReadRequest, options: Namespace, console: Console) -> Table:
    """Read the table. Mostly missing columns are dropped before any incomplete row is."""
    unfiltered_request = request.with_keywords(complete_rows=None)
    table = unfiltered_request.read_table()
    console.report_notes(table.notes)
    names = table.feature_names or ()
    fractions = np.asarray((table.X != table.X).sum(axis=0)) / table.X.shape[0]
    request = exclude_mostly_missing(request, names, fractions, options.max_missing, console)
    if request != unfiltered_request:
        del table  # Two copies may not fit in memory.
        table = request.read_table()
        console.report_notes(table.notes)
    if isinstance(table.X, np.ndarray) and fractions.any():
        empty_rows = np.flatnonzero(np.isnan(table.X).all(axis=1))
        if len(empty_rows):
            rows = format_list(empty_rows + 1 if table.ids is None else table.ids[empty_rows])
            extent = "numeric value" if table.categories else "value at all"
            message = f"Samples with no {extent}: {rows}. --complete-rows leaves them out."
            console.report_notes([Note("empty_rows", message)])
    console.script_lines.append(f"table = {request.format_call()}")
    return table


def read_column(
    request: ReadRequest,
    table: Table,
    column: str,
    variable: str,
    console: Console,
    is_streamed: bool = False,
) -> Any:
    """Read ``column`` for the rows of ``table``. ``variable`` is its name in the printed code."""
    request = request.with_keywords(label=column, id=False, labels_file=None, missing_labels=[])
    if "complete_rows" in request.keywords:  # The same features make the same rows complete.
        request = request.with_keywords(features=table.feature_columns)
    if not is_streamed:
        console.script_lines.append(f"{variable} = {request.format_call()}.y")
        return request.read_table().y
    blocks = request.format_call("read_blocks")
    console.script_lines.append(f"{variable} = [value for block in {blocks} for value in block.y]")
    return np.concatenate([block.y for block in request.read_blocks()])


def _name_features(table: Table) -> Table:
    """Name the columns of a file without a header by position, so that a model can find them."""
    return replace(table, feature_names=table.feature_columns)
