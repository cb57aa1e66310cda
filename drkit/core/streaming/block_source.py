"""The interface of a source of row blocks, and its sequential implementation."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from drkit.core.inputs.table import Table
from drkit.core.inputs.targets import check_length, read_y_array
from drkit.core.inputs.validation import check_weight_count
from drkit.errors import InputError
from drkit.numerics import Array

if TYPE_CHECKING:  # Reading a table or loading a model must not pay for this import.
    from drkit.core.streaming.summary import StreamConfig, StreamSummary

# Values per block, 32 MB in float64. A heuristic that trades memory for per-block overhead.
BLOCK_ENTRIES = 2**22

type _Block = tuple[int, Table, Any, Any]  #: the index, the rows, y and the sample weights
type BlockMapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]


class BlockSource(ABC):
    """A table that can be read more than once, in blocks of rows."""

    @abstractmethod
    def summarize(
        self, config: StreamConfig, y: Any, weights: Array | None = None
    ) -> StreamSummary:
        """Read all blocks once, and return their merged summary."""

    @abstractmethod
    def apply(self, function: Callable[[Any], Array], meta: Array) -> Any:
        """Concatenate the results of ``function`` on each block. ``meta`` is an empty result."""


@dataclass(frozen=True, eq=False)
class BlockStream(BlockSource):
    """Blocks that this process reads sequentially. Each iteration restarts at the first block."""

    read: Callable[[], Iterator[Table]]
    n_rows: int | None = None
    map_blocks: BlockMapper = map  #: an order-preserving ``map``, which may run in other processes

    def __iter__(self) -> Iterator[Table]:
        return self.read()

    def summarize(
        self, config: StreamConfig, y: Any, weights: Array | None = None
    ) -> StreamSummary:
        from drkit.core.streaming.summary import StreamSummary

        def enumerate_blocks() -> Iterator[_Block]:
            n_rows, y_array = 0, None if y is None else read_y_array(y, self.n_rows)
            for index, block in enumerate(self):
                start, n_rows = n_rows, n_rows + block.X.shape[0]
                arrays = y_array, weights
                if all(values is None or n_rows <= len(values) for values in arrays):
                    y_block, weight_block = (None if v is None else v[start:n_rows] for v in arrays)
                    yield index, block, y_block, weight_block
            if not n_rows:
                raise InputError("X has no rows.")
            check_length(n_rows if y_array is None else len(y_array), n_rows)
            check_weight_count(weights, n_rows)

        function = partial(_summarize_block, replace(config, total_rows=self.n_rows))
        summary: StreamSummary = reduce(
            StreamSummary.merge, self.map_blocks(function, enumerate_blocks())
        )
        return summary

    def apply(self, function: Callable[[Any], Array], meta: Array) -> Array:
        return np.concatenate(list(self.map_blocks(function, self)) or [meta])


def _summarize_block(config: StreamConfig, block: _Block) -> StreamSummary:
    from drkit.core.streaming.summary import StreamSummary

    return StreamSummary.from_block(config, *block)
