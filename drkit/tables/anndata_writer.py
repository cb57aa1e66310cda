"""Write .h5ad files. Requires the optional anndata package."""

import shutil
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Literal

import anndata
import h5py
import numpy as np
import pandas as pd
from anndata.io import read_elem, write_elem

from drkit.numerics import Matrix


def write_anndata(
    columns: Mapping[str, Any],
    stream: BinaryIO,
    X: Matrix | None = None,
    feature_names: Sequence[str] | None = None,
    has_ids: bool = False,
) -> None:
    """Write a new AnnData, with the matrices of ``columns`` in obsm and its vectors in obs.

    With ``has_ids``, the first column becomes ``obs_names``, unless a value repeats or is empty.
    """
    vectors, matrices = _split_columns(columns, reserved=["_index"])
    row_count = len(next(iter(columns.values())))
    index = _build_index(range(row_count))
    if has_ids:
        name = next(iter(vectors))
        ids = _build_index(vectors[name]).rename(name)
        if ids.is_unique and "" not in ids:
            index = ids
            del vectors[name]
    var = pd.DataFrame(index=_build_index(feature_names)) if feature_names else None
    data = anndata.AnnData(X, pd.DataFrame(vectors, index), var, obsm=matrices)
    with h5py.File(stream, "w") as file:
        write_elem(file, "/", data)


def write_annotated_copy(
    source: Path, columns: Mapping[str, Any], stream: BinaryIO, axis: Literal["obs", "var"]
) -> list[str]:
    """Write ``source`` with ``columns`` added along ``axis``. Return the entries that they replace.

    The file is copied bytewise, which keeps its compression and does not load its matrices.
    """
    _copy_file(source, stream, axis)
    vectors, matrices = _split_columns(columns)
    with h5py.File(stream, "r+") as file:
        group = file[f"{axis}m"]
        replaced = [f"{axis}m[{name!r}]" for name in matrices if name in group]
        for name, matrix in matrices.items():
            write_elem(group, name, matrix)
        if vectors:
            frame = read_elem(file[axis])
            replaced += [f"{axis}[{name!r}]" for name in vectors if name in frame]
            write_elem(file, axis, frame.assign(**vectors))
    return replaced


def _copy_file(source: Path, stream: BinaryIO, axis: str) -> None:
    """Copy the bytes, or rewrite a file of an earlier format or with links to other files."""
    with h5py.File(source, "r") as file:
        has_external_links = file.visititems_links(
            lambda _, link: isinstance(link, h5py.ExternalLink) or None
        )
        is_current = file.attrs.get("encoding-type") == "anndata" and f"{axis}m" in file
    if is_current and not has_external_links:
        with source.open("rb") as original:
            shutil.copyfileobj(original, stream)
        return
    with warnings.catch_warnings(action="ignore"), h5py.File(stream, "w") as file:
        write_elem(file, "/", anndata.read_h5ad(source))


def _split_columns(
    columns: Mapping[str, Any], reserved: Sequence[str] = ()
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the vectors, with text as categoricals, and the matrices, under valid HDF5 keys."""
    vectors: dict[str, Any] = {}
    matrices: dict[str, Any] = {}
    for name, values in columns.items():
        array, key = np.asarray(values), name.replace("/", "_")
        target = matrices if array.ndim == 2 else vectors
        while key in target or key in ("", ".", *reserved):
            key += "_"
        target[key] = _build_categorical(array) if array.dtype.kind in "OSU" else array
    return vectors, matrices


def _build_categorical(values: Any) -> Any:
    codes, categories = pd.factorize(pd.Series(values, dtype=object).map(str, "ignore"), sort=True)
    return pd.Categorical.from_codes(codes, _build_index(categories))


def _build_index(names: Iterable[Any]) -> Any:
    # pandas' own string dtype would be written in a form that anndata before 0.11 cannot read.
    return pd.Index(list(map(str, names)), dtype=object)
