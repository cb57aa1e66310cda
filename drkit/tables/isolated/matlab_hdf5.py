"""Load the arrays of a Matlab v7.3 file. Requires h5py, which some Python versions lack.

The file is HDF5. It stores each array transposed, text as UTF-16 code units, and a cell array as
object references.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import sparse


def load_variables(path: Path) -> dict[str, Any]:
    """Return the arrays by name, with ``struct.field`` for a field. Skips struct arrays."""
    with h5py.File(path, "r") as file:
        return dict(_flatten_group(file, ""))


def _flatten_group(group: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for name in group:
        if name.startswith("#") or not isinstance(group.get(name, getlink=True), h5py.HardLink):
            continue
        node = group[name]
        matlab_class = np.asarray(node.attrs.get("MATLAB_class", b"")).astype(str).item()
        if "MATLAB_sparse" in node.attrs:
            indptr = node["jc"][()].astype(np.int64)
            data, indices = (_read_numbers(node.get(key, [])) for key in ("data", "ir"))
            shape = int(node.attrs["MATLAB_sparse"]), len(indptr) - 1
            yield prefix + name, sparse.csc_array((data, indices, indptr), shape=shape)
        elif isinstance(node, h5py.Group):
            yield from _flatten_group(node, f"{prefix}{name}.")
        elif "MATLAB_empty" in node.attrs or "MATLAB_object_decode" in node.attrs:
            continue
        elif matlab_class == "char":
            yield prefix + name, np.array([_decode_text(row) for row in node[()].T])
        elif matlab_class == "cell":
            references = node[()].T
            cells = [_read_cell(group.file[reference]) for reference in references.flat]
            if None not in cells:
                yield prefix + name, np.array(cells).reshape(references.shape)
        elif node.dtype != object:  # The fields of a struct array hold references.
            yield prefix + name, _read_numbers(node).T


def _read_numbers(node: Any) -> Any:
    values = np.asarray(node)
    is_complex = values.dtype.names == ("real", "imag")
    return values["real"] + 1j * values["imag"] if is_complex else values


def _read_cell(node: Any) -> str | None:
    """Return an element of a cell array as text, or None if it is neither text nor a scalar."""
    if "MATLAB_empty" in node.attrs:
        return ""
    if node.attrs.get("MATLAB_class") == b"char":
        return _decode_text(node[()])
    is_scalar = getattr(node, "size", None) == 1 and node.dtype != object
    return str(_read_numbers(node).item()) if is_scalar else None


def _decode_text(code_units: Any) -> str:
    return str(code_units.astype("<u2").tobytes().decode("utf-16-le"))
