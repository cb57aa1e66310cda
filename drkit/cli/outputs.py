"""The files and the columns that commands write."""

from argparse import Namespace
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from drkit.cli.console import Console
from drkit.cli.inputs import get_explicit_options
from drkit.core.inputs.table import Table
from drkit.core.model.info import Info
from drkit.errors import InputError
from drkit.numerics import Array, is_sparse, to_dense
from drkit.tables.write import check_writable, is_anndata_path, write_table
from drkit.utils.files import check_output_path

_TABLE_OPTIONS = ("output", "loadings", "diagnostics")
_PATH_OPTIONS = (*_TABLE_OPTIONS, "plot", "save", "save_schema", "report")
_PER_FEATURE_DIAGNOSTICS = ("components", "loadings")
# Heuristic: a wider matrix is left out of --diagnostics, as each entry takes one row there.
_MAX_DIAGNOSTIC_COLUMNS = 100


def check_paths(options: Namespace, *inputs: str | None) -> None:
    """Raise if an output is not writable, or would overwrite an input or another output."""
    option_by_path: dict[Path, str] = {}
    for option, path in get_explicit_options(options, *_PATH_OPTIONS).items():
        check_output_path(path, [*inputs, options.labels_file])
        if option in _TABLE_OPTIONS:
            check_writable(path)
        elif option == "plot":
            from drkit.plot import check_format

            check_format(path)
        first_option = option_by_path.setdefault(Path(path).expanduser().resolve(), option)
        if first_option != option:
            flags = (f"--{name.replace('_', '-')}" for name in (first_option, option))
            raise InputError(f"{' and '.join(flags)} both name {path}.")


def prepend_metadata(table: Table, results: Mapping[str, Array]) -> dict[str, Any]:
    """Return the ID, label and set-aside columns, renamed if they collide, and then ``results``."""
    metadata = [(table.id_name, table.ids), (table.label_name, table.y), *table.set_aside.items()]
    result_names = set(results)
    for key, values in results.items():
        result_names |= {f"{key}{j + 1}" for j in range(values.shape[1] if values.ndim == 2 else 0)}
    columns = {}
    for name, column in metadata:
        if name is not None:
            while name in result_names or name in columns:
                name += " (input)"
            columns[name] = column
    return columns | dict(results)


def transform_block(models: Mapping[str, Info], block: Table) -> dict[str, Any]:
    """Return the output columns of a block, with the scores of each model under its key."""
    return prepend_metadata(block, {name: info.transform(block) for name, info in models.items()})


def write_results(
    blocks: Iterable[dict[str, Any]],
    tables: Iterable[Table],
    info: Info,
    options: Namespace,
    console: Console,
) -> Any:
    """Call `write_rows`, unless --output is an AnnData, which also holds the input ``tables``."""
    if not is_anndata_path(options.output):
        return write_rows(blocks, options, console)
    from drkit.cli.anndata_output import write_anndata_output

    write_anndata_output(_concatenate_blocks(blocks), tables, info.method, options, console)
    console.log_info(f"Wrote {options.output}")
    return None


def _concatenate_blocks(blocks: Iterable[dict[str, Any]]) -> dict[str, Array]:
    blocks = list(blocks)
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}


def write_rows(blocks: Iterable[dict[str, Any]], options: Namespace, console: Console) -> Any:
    """Write the rows to --output or stdout, or return them if they belong in the JSON object."""
    if options.output is None and console.as_json:
        return _concatenate_blocks(blocks)
    write_columns(blocks, options.output, console)
    return None


def write_columns(columns: Any, path: str | None, console: Console) -> None:
    write_table(columns, path)
    if path:
        console.log_info(f"Wrote {path}")


def save_plot(figure: Any, path: str, console: Console) -> None:
    from drkit.plot import save

    save(figure, path)
    console.log_info(f"Wrote {path}")


def tabulate_loadings(info: Info, table: Table, scores: Array, console: Console) -> dict[str, Any]:
    """Return the column coordinates, loadings or weights, or else correlations with the scores."""
    if "column_coordinates" in info.diagnostics:
        return {"feature": info.column_names, "dim": info.column_coordinates}
    if "loadings" in info.diagnostics:
        weights = info.loadings
    elif "components" in info.diagnostics:
        weights = to_dense(info.components).T
    else:
        from drkit.evaluate.explain import explain

        console.log_info(f"{info.method} has no loadings; writing correlations with its axes.")
        X = table if info.preprocessing.encoding else table.X
        return {"feature": info.feature_names, "dim": explain(X, scores).correlations.to_numpy()}
    return {"feature": info.encoded_names, "dim": weights}


def tabulate_diagnostics(info: Info) -> dict[str, Any]:
    """Return the numeric diagnostics in long format, with rows and columns numbered from 1."""
    names, rows, columns, values = [], [], [], []
    for name, entry in info.diagnostics.items():
        if name in _PER_FEATURE_DIAGNOSTICS or is_sparse(entry):
            continue
        array = np.asarray(entry)
        is_too_wide = array.ndim == 2 and array.shape[1] > _MAX_DIAGNOSTIC_COLUMNS
        if array.dtype.kind not in "biuf" or array.ndim > 2 or is_too_wide:
            continue
        indices = np.full((2, array.size), np.nan)
        indices[: array.ndim] = np.indices(array.shape).reshape(array.ndim, array.size) + 1
        names += [name] * array.size
        rows.append(indices[0])
        columns.append(indices[1])
        values.append(array.ravel() + (name == "sampled_rows"))  # Its values are row indices.
    chunks = {"row": rows, "column": columns, "value": values}
    return {"name": names} | {key: np.concatenate([[], *arrays]) for key, arrays in chunks.items()}
