"""Find the rows that share an ID, and so are not independent."""

import re
from typing import Any

import numpy as np

from drkit.core.inputs.table import Table
from drkit.core.inputs.targets import read_labels
from drkit.numerics import Array

# These names pass for IDs, but their values are shared by unrelated rows.
_is_date_or_postal_name = re.compile(r"(?i)date|timestamp|(zip|post(al)?)[\W_]*(code)?").fullmatch


def find_subjects(X: Any) -> Array | None:
    """Return a subject code for each row of a Table whose ``ids`` repeat, and otherwise None."""
    if not isinstance(X, Table) or X.ids is None or len(set(X.ids)) == len(X.ids):
        return None
    return encode_repeated_ids(X.ids, X.id_name or "ids")


def encode_repeated_ids(values: Any, name: str) -> Array | None:
    """Encode a column of IDs, if some repeat. A row without an ID gets a code of its own."""
    labels = read_labels(values, name=name)
    codes = labels.codes.copy()
    is_blank = np.isin(codes, [-1, *np.flatnonzero(labels.classes.astype(object) == "")])
    codes[is_blank] = len(labels.classes) + np.arange(np.count_nonzero(is_blank))
    has_repeats = 1 < len(np.unique(codes)) < len(codes)
    return codes if has_repeats and not _is_date_or_postal_name(name) else None
