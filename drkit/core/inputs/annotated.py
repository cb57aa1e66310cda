"""Read an AnnData, or its ``raw``, without importing the optional anndata package."""

import sys
from typing import Any

import numpy as np

from drkit.core.inputs.table import Table
from drkit.errors import InputError, Parameter, format_list, format_suggestion
from drkit.numerics import is_sparse, require_memory

_MEMORY_ADVICE = "Pass a sample of its rows; only reduce and a fitted model read it in blocks."


def is_anndata(X: Any) -> bool:
    """Return whether ``X`` is an AnnData or its ``raw``."""
    anndata = sys.modules.get("anndata")
    return anndata is not None and isinstance(X, anndata.AnnData | anndata.Raw)


def get_obs(data: Any) -> Any:
    """Return the row annotations, which ``raw`` shares with its parent."""
    return _get_parent(data).obs


def resolve_obs_column(X: Any, column: Any, parameter: str = "y") -> Any:
    """Return the column of ``X.obs`` that the string ``column`` names, or else ``column``."""
    if not (isinstance(column, str) and is_anndata(X)):
        return column
    obs = get_obs(X)
    if column not in obs.columns:
        names = list(map(str, obs.columns))
        content = f"its columns are {format_list(names, 12)}" if names else "it has no columns"
        raise InputError(
            t"{Parameter(parameter)} names no column of obs: got {column!r}, and {content}."
            t"{format_suggestion(column, names)}"
        )
    return obs[column]


def convert_anndata(data: Any, rows: slice | None = None) -> Table:
    """Return the matrix in memory, or only its ``rows``, with the names of both axes."""
    matrix, ids = _get_matrix(data), data.obs_names
    if rows is not None:
        matrix, ids = matrix[rows], ids[rows]
    if not (isinstance(matrix, np.ndarray) or is_sparse(matrix)):
        require_memory(_count_bytes(matrix), "Loading the AnnData", _MEMORY_ADVICE)
        matrix = matrix.compute() if hasattr(matrix, "compute") else matrix[:]
    return Table(matrix, tuple(map(str, data.var_names.tolist())), ids=np.asarray(ids))


def count_backed_bytes(data: Any) -> int:
    """Return the size of a matrix that is on disk, and 0 for a view, which loads as a whole."""
    parent = _get_parent(data)
    return _count_bytes(_get_matrix(data)) if parent.isbacked and not parent.is_view else 0


def _get_parent(data: Any) -> Any:
    # The public Raw.to_adata copies the matrix, and fails on a backed one.
    return data._adata if isinstance(data, sys.modules["anndata"].Raw) else data


def _get_matrix(data: Any) -> Any:
    try:
        matrix = data.X
    except KeyError:  # The file of a backed AnnData has no X.
        matrix = None
    if matrix is None:
        raise InputError(
            "The AnnData has no X. Assign a layer to its X, or pass an entry of layers or obsm."
        )
    if matrix.shape != data.shape:
        raise InputError(
            f"The AnnData has shape {data.shape}, but its X has shape {matrix.shape}. Call "
            "to_memory() before selecting columns of a backed raw."
        )
    return matrix


def _count_bytes(matrix: Any) -> int:
    """Return the size of an HDF5, Zarr or Dask array, or of a sparse matrix in such a store."""
    if hasattr(matrix, "group"):
        return sum(int(matrix.group[name].nbytes) for name in ("data", "indices", "indptr"))
    return int(matrix.nbytes)
