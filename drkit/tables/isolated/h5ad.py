"""Load one matrix of an AnnData file. Requires the optional anndata package."""

from pathlib import Path
from typing import Any

import anndata
from pandas.api.types import infer_dtype

from drkit.errors import InputError
from drkit.tables.columns import NameResolver
from drkit.tables.row_block import to_text


def load_matrix(
    path: Path, variable: str, transpose: bool
) -> tuple[Any, list[str] | None, dict[str, Any], list[str]]:
    """Return the matrix, any column names, the row names and metadata, and which are text."""
    data = anndata.read_h5ad(path)
    # Each matrix, with the annotations of its columns. A layer named "raw" hides the attribute.
    matrices = {"X": (data.X, data.var)}
    if data.raw is not None:
        matrices |= dict.fromkeys(("raw", "raw.X"), (data.raw.X, data.raw.var))
    matrices |= {name: (layer, data.var) for name, layer in data.layers.items() if name}
    matrices |= {name: (matrix, None) for name, matrix in data.obsm.items()}
    names = [name for name in matrices if matrices[name][0] is not None]
    name = names[NameResolver(names, "variable").resolve_index(variable, "variable")]
    (X, columns), rows = matrices[name], data.obs
    if transpose:
        if columns is None:
            raise InputError(f"{name!r} cannot be transposed: its columns have no names.")
        X, rows, columns = X.T, columns, rows
    header = None if columns is None else [str(name) for name in columns.index]
    id_name = rows.index.name or ("obs_names" if "id" in rows else "id")
    row_metadata = {id_name: rows.index, **{key: rows[key] for key in rows}}
    vectors = {key: values.to_numpy() for key, values in row_metadata.items()}
    text_names = [key for key, values in vectors.items() if infer_dtype(values) == "string"]
    return X, header, {key: to_text(values) for key, values in vectors.items()}, text_names
