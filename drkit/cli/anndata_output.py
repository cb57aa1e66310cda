"""Write a command's results to .h5ad, together with its input."""

import re
from argparse import Namespace
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from drkit.cli.console import Console
from drkit.cli.inputs import ReadRequest
from drkit.core.contract.notes import Note
from drkit.core.inputs.table import Table
from drkit.numerics import Array, is_sparse, require_memory
from drkit.tables.anndata_writer import write_anndata, write_annotated_copy
from drkit.tables.write import is_anndata_path
from drkit.utils.files import atomic_write


def write_anndata_output(
    columns: dict[str, Array],
    tables: Iterable[Table],
    method_name: str,
    options: Namespace,
    console: Console,
) -> None:
    """Write the input to --output with ``columns``: the metadata of ``tables``, then results."""
    keys = {"dim": "X_" + re.sub(r"\W", "_", method_name), "pc": "X_pcs"}
    columns = {keys.get(name, name) if v.ndim == 2 else name: v for name, v in columns.items()}
    blocks = iter(tables)
    head = next(blocks)
    with atomic_write(options.output) as stream:
        if not is_anndata_path(options.table):
            X = _concatenate_features(chain([head], blocks), len(next(iter(columns.values()))))
            write_anndata(columns, stream, X, head.feature_names, has_ids=bool(head.id_name))
            return
        metadata_count = len(head.set_aside) + bool(head.id_name) + bool(head.label_name)
        results = dict(list(columns.items())[metadata_count:])
        if options.complete_rows:
            is_complete = _find_complete_rows(head, options)
            results = {name: _expand_rows(values, is_complete) for name, values in results.items()}
        is_transposed = head.schema is not None and head.schema.transpose
        source = Path(options.table).expanduser()
        replaced = write_annotated_copy(source, results, stream, "var" if is_transposed else "obs")
    if replaced:
        message = f"The results replace {', '.join(replaced)} of the input in {options.output}."
        console.report_notes([Note("replaced_entries", message)])


def _concatenate_features(blocks: Iterable[Table], row_count: int) -> Any:
    matrices: list[Any] = []
    for block in blocks:
        if len(matrices) == 1 and not is_sparse(block.X):
            byte_count = 2 * row_count * block.X.shape[1] * block.X.dtype.itemsize
            require_memory(byte_count, "The X of the AnnData", "Write the scores to .parquet.")
        matrices.append(block.X)
    if is_sparse(matrices[0]):
        return sparse.csr_matrix(sparse.vstack(matrices))  # The type that scanpy handles best.
    return matrices[0] if len(matrices) == 1 else np.concatenate(matrices)


def _find_complete_rows(table: Table, options: Namespace) -> Array:
    """Return the mask of the input's rows that --complete-rows kept in ``table``."""
    request = ReadRequest.from_options(options)
    X = request.with_keywords(complete_rows=None, schema=table.schema).read_table().X
    return np.asarray((X != X).sum(axis=1) == 0)


def _expand_rows(values: Array, is_present: Array) -> Array:
    """Return ``values`` in the rows of the mask ``is_present``, and NaN in the others."""
    if is_present.all():
        return values
    is_number = values.dtype.kind in "biuf"
    dtype = np.result_type(values.dtype, np.float32) if is_number else object
    expanded = np.full((len(is_present), *values.shape[1:]), np.nan, dtype)
    expanded[is_present] = values
    return expanded
