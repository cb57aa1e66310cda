"""Load the arrays of a Matlab file in the v5 format, which ``save -v6`` and ``-v7`` write."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io


def load_variables(path: Path) -> dict[str, Any]:
    """Return the arrays by name. A field of a struct is named ``struct.field``."""
    with path.open("rb") as stream:
        variables = scipy.io.loadmat(stream)
    names = (name for name in variables if not name.startswith("__"))
    return dict(item for name in names for item in _flatten_variable(name, variables[name]))


def _flatten_variable(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Yield the named arrays in a variable. Skips objects, struct arrays and nested cells."""
    if isinstance(value, scipy.io.matlab.MatlabOpaque):
        return
    if value.dtype.names:
        for field in value.dtype.names if value.size == 1 else ():
            yield from _flatten_variable(f"{name}.{field}", value[field].item())
    elif value.dtype != object:
        yield name, value
    elif all(isinstance(cell, np.ndarray) and cell.size <= 1 for cell in value.flat):
        cells = [str(cell.item()) if cell.size else "" for cell in value.flat]
        yield name, np.array(cells).reshape(value.shape)
