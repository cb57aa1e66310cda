"""Apply a saved model to a new table, for drkit transform and drkit predict."""

from argparse import Namespace
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any

from drkit.cli import outputs
from drkit.cli.cluster import open_block_mapper
from drkit.cli.console import Console
from drkit.cli.inputs import ReadRequest, is_streamed
from drkit.core.inputs.schema import Role, TableSchema
from drkit.core.inputs.table import Table
from drkit.core.model.info import Info
from drkit.errors import format_count


def apply_model(
    info: Info,
    process_block: Callable[[Table], dict[str, Any]],
    script_line: str,
    options: Namespace,
    console: Console,
) -> None:
    """Write ``process_block`` of each block. ``script_line`` is its equivalent in Python."""
    request, printed_request = _build_requests(info, options)
    outputs.check_paths(options, request.path, options.model)
    row_count = 0

    def prepare_blocks(tables: Iterable[Table]) -> Iterator[Table]:
        nonlocal row_count
        for table in tables:
            console.report_notes(table.notes)
            row_count += table.X.shape[0]
            # It is read as the model and the options say, which may name other features.
            yield replace(table, feature_names=_match_feature_names(table, info), schema=None)

    with open_block_mapper(options) as mapper:
        tables = request.read_blocks() if is_streamed(options) else [request.read_table()]
        blocks = mapper(process_block, prepare_blocks(tables))
        rows = outputs.write_results(blocks, tables, info, options, console)
    row_text = format_count(row_count, "row")
    console.log_info(f"{info.method}: transformed {row_text} ({info.transform_kind})")
    console.script_lines.append(f"info = drkit.load({options.model!r})")
    console.script_lines += [f"table = {printed_request.format_call()}", script_line]
    console.print_result(None, {"method": info.method, "n_samples": row_count, "rows": rows})


def get_input_expression(info: Info) -> str:
    """Return the argument of ``info.transform`` in the printed code."""
    return "table" if info.preprocessing.encoding else "table.X"


def _match_feature_names(table: Table, info: Info) -> tuple[str, ...] | None:
    """Name the numeric columns as the model does, if it needs names to find the categories."""
    if not (info.preprocessing.encoding and info.feature_names):
        return None
    names = tuple(name for name in info.feature_names if name not in table.categories)
    return names if len(names) == table.X.shape[1] else table.feature_names


class _Expression(str):
    """Source code that stands for a value in the printed Python code."""

    def __repr__(self) -> str:
        return str(self)


def _build_requests(info: Info, options: Namespace) -> tuple[ReadRequest, ReadRequest]:
    """Return the request that replays the model's schema, and its form for the printed code."""
    request = ReadRequest.from_options(options)
    if options.schema is not None:
        return request, request
    schema, names = info.schema, info.feature_names
    columns = schema.feature_columns if schema else ()
    columns += schema.category_columns if schema and info.preprocessing.encoding else ()
    if schema and len(columns) == info.n_features and names in (None, columns):
        printed_request = request.with_keywords(schema=_Expression("info.schema"))
        return request.with_keywords(schema=schema), printed_request
    # The model was fitted on a frame, an array, or a table that was changed after reading.
    indices = info.preprocessing.categorical_columns
    categories = [names[j] for j in indices] if names else []
    roles: dict[str, Role] = {n: "category" if n in categories else "feature" for n in names or ()}
    schema = replace(schema or TableSchema(), columns=roles, feature_order=None)
    features: Any = _Expression("info.feature_names") if names else None
    if categories:
        features = [name for name, role in roles.items() if role == "feature"]
    printed_request = request.with_keywords(
        features=options.features or features or None,
        categories=options.categories or categories or None,
    )
    return request.with_keywords(schema=schema), printed_request
