"""Convert one new row, given as a mapping or a pandas Series, to a frame."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from drkit.errors import InputError
from drkit.numerics import is_sparse


def is_record(X: Any) -> bool:
    """Return whether ``X`` is a mapping or a pandas Series."""
    pandas = sys.modules.get("pandas")
    if isinstance(X, Mapping):
        return not is_sparse(X)  # SciPy's DOK format is a dict.
    return pandas is not None and isinstance(X, pandas.Series)


def convert_record(record: Any, expected_names: Sequence[str]) -> Any:
    """Return a pandas frame of one row, whose columns are the keys of ``record``.

    ``expected_names`` are the model's features, and are empty if it was fitted on an array.
    """
    import pandas as pd

    if not len(record):
        raise InputError(f"X is empty; a {type(record).__name__} must hold the values of one row.")
    if isinstance(record, Mapping):
        if not expected_names and list(record) != list(range(len(record))):
            raise InputError(
                "The model was fitted without feature names, so the keys of a mapping cannot be "
                "matched. Pass an array of shape (1, n_features), or fit on named columns."
            )
        record = pd.Series(list(record.values()), list(record), dtype=object)
    if expected_names:  # A default index would be matched by position, also that of a column.
        record = record.set_axis(record.index.map(str))
    if record.dtype != object:
        return record.to_frame().T
    expected = set(expected_names)
    for name, value in record.items():
        if isinstance(value, list | tuple | np.ndarray | pd.Series) and str(name) in expected:
            raise InputError(
                f"A mapping or Series is one row, but {name!r} holds a {type(value).__name__}. "
                "Pass several rows as a DataFrame."
            )
    return record.to_frame().T.infer_objects()
