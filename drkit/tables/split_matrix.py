"""A dense matrix that stores the numbers of its text columns apart from the other columns."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import Any

import numpy as np

from drkit.numerics import Array
from drkit.tables.column_copy import select_columns_in_place


@dataclass(frozen=True)
class SplitMatrix:
    """Indexing gives ordinary arrays. Usually ``main`` is the features, which then need no copy."""

    main: Array
    side: Array  #: the columns at ``is_side``, in their order
    is_side: Array

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.main), len(self.is_side)

    def __len__(self) -> int:
        return len(self.main)

    def __getitem__(self, key: Any) -> Array:
        """Select rows, or rows and then columns by a slice or by indices."""
        rows, columns = key if isinstance(key, tuple) else (key, None)
        main, side = self.main[rows], self.side[rows]
        if columns is None:
            return interleave_columns(main, side, self.is_side)
        is_side, indices = self.is_side[columns], self._stored_indices[columns]
        return interleave_columns(
            main[..., indices[~is_side]], side[..., indices[is_side]], is_side
        )

    def select_columns(self, columns: list[int]) -> Array:
        """Return the columns as a C-contiguous array, which may reuse and overwrite ``main``."""
        if self.is_side[columns].any():
            return select_columns_in_place(self[:], columns)
        return select_columns_in_place(self.main, self._stored_indices[columns].tolist())

    @cached_property
    def _stored_indices(self) -> Array:
        """The index of each column in the array that stores it."""
        return np.where(self.is_side, self.is_side.cumsum(), (~self.is_side).cumsum()) - 1


def interleave_columns(main: Array, side: Array, is_side: Array) -> Array:
    """Merge along the last axis, with the dtype of ``main``."""
    out = np.empty((*main.shape[:-1], len(is_side)), main.dtype)
    sources, counts = (main, side), [0, 0]
    for source, run in groupby(is_side.tolist()):
        start, offset, width = sum(counts), counts[source], len(list(run))
        out[..., start : start + width] = sources[source][..., offset : offset + width]
        counts[source] += width
    return out
