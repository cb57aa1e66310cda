"""Detect pandas arguments whose rows pair differently by position and by index."""

import sys
from typing import Any

from drkit.core.inputs.annotated import get_obs, is_anndata
from drkit.core.inputs.table import Table
from drkit.errors import InputError, Parameter


def check_row_alignment(X: Any, column: Any, name: str = "y", reference_name: str = "X") -> None:
    """Raise an InputError if the argument ``name`` has the index of ``X`` in another order.

    Integer indexes that overlap only in part pass: one of them was reset, or sliced after that.
    """
    pandas, column = sys.modules.get("pandas"), get_obs(column) if is_anndata(column) else column
    if pandas is None or not isinstance(column, pandas.Series | pandas.DataFrame):
        return
    if isinstance(X, pandas.Series | pandas.DataFrame):
        index, reference = X.index, f"{reference_name}.index"
    elif is_anndata(X):
        index, reference = X.obs_names, f"{reference_name}.obs_names"
    elif isinstance(X, Table) and X.ids is not None and column.index.dtype.kind not in "iu":
        index, reference = pandas.Index(X.ids), f"{reference_name}.ids"
    else:
        return
    other = column.index
    if len(index) != len(other) or index.nlevels != other.nlevels or index.equals(other):
        return
    shared, other_shared = index[index.isin(other)], other[other.isin(index)]
    is_permutation = len(shared) == len(other_shared) == len(index)
    has_integers = index.dtype.kind in "iu" or other.dtype.kind in "iu"
    if is_permutation or not (has_integers or shared.tolist() == other_shared.tolist()):
        raise InputError(
            t"The index of {Parameter(name)} is in another order than {reference}, so the pairing "
            t"of their rows is ambiguous. Pass {name}.loc[{reference}] to pair them by index, or "
            t"{name}.to_numpy() to pair them by position."
        )
