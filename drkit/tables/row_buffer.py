"""The matrix in which the blocks of a table are concatenated."""

from threading import RLock

import numpy as np

from drkit.numerics import Array, require_memory
from drkit.tables.column_copy import copy_columns


class RowBuffer:
    """A growing row-major matrix. One thread appends blocks, which any thread may fill in place."""

    def __init__(self, expected_row_count: int = 0) -> None:
        self.row_count = 0  #: the rows appended so far
        self._expected_row_count = expected_row_count
        self._numbers: Array | None = None
        self._lock = RLock()

    def reserve_rows(self, start: int, shape: tuple[int, ...], dtype: np.dtype) -> Array:
        """Return a view of the rows from ``start``, with at least the precision of ``dtype``.

        The caller fills the view and passes it to `append_rows`, which copies it only if the
        matrix was reallocated in between.
        """
        stop = start + shape[0]
        with self._lock:
            current = np.empty((0, shape[1]), dtype) if self._numbers is None else self._numbers
            dtype = np.result_type(current, dtype)
            if stop > len(current) or dtype != current.dtype:
                capacity = max(self._expected_row_count, len(current))
                capacity = capacity if capacity >= stop else 2 * stop
                current = self._numbers = _reallocate_rows(
                    current[: self.row_count], capacity, dtype
                )
            return current[start:stop]

    def append_rows(self, numbers: Array) -> None:
        """Append a block. If it is the only one, it is not copied, and may be sparse."""
        with self._lock:
            if self._numbers is None:
                self._numbers = numbers
            else:
                out = self.reserve_rows(self.row_count, numbers.shape, numbers.dtype)
                if not np.may_share_memory(numbers, out):
                    copy_columns(numbers, slice(None), out)
            self.row_count += numbers.shape[0]

    def get_numbers(self) -> Array:
        """Return the appended rows."""
        assert self._numbers is not None
        is_full = self._numbers.shape[0] == self.row_count
        return self._numbers if is_full else self._numbers[: self.row_count]


def _reallocate_rows(numbers: Array, capacity: int, dtype: np.dtype) -> Array:
    """Copy into ``capacity`` rows. Unused rows take no memory, as their pages stay untouched."""
    require_memory(
        capacity * numbers.shape[1] * dtype.itemsize,
        f"A buffer of {capacity:,} rows and {numbers.shape[1]:,} columns",
        "Read the file in blocks, with read_blocks or --stream.",
    )
    buffer = np.empty((capacity, numbers.shape[1]), dtype)
    copy_columns(numbers, slice(None), out=buffer[: len(numbers)])
    return buffer
