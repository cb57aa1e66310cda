"""A backed AnnData that is too large to load, as a source of row blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from drkit.core.inputs.annotated import convert_anndata, count_backed_bytes
from drkit.core.inputs.table import Table
from drkit.core.inputs.targets import resolve_y
from drkit.core.streaming.block_source import BLOCK_ENTRIES, BlockSource, BlockStream
from drkit.numerics import Array

if TYPE_CHECKING:
    from drkit.core.streaming.summary import StreamConfig, StreamSummary


@dataclass(frozen=True, eq=False)
class AnnDataSource(BlockSource):
    """Reads consecutive rows from the file. ``y`` may name a column of ``obs``."""

    data: Any

    def summarize(
        self, config: StreamConfig, y: Any, weights: Array | None = None
    ) -> StreamSummary:
        return self._open_stream().summarize(config, resolve_y(self.data, y), weights)

    def apply(self, function: Callable[[Any], Array], meta: Array) -> Array:
        return self._open_stream().apply(function, meta)

    def _open_stream(self) -> BlockStream:
        return BlockStream(self._read_blocks, self.data.n_obs)

    def _read_blocks(self) -> Iterator[Table]:
        row_count = self.data.n_obs
        step = max(1, row_count * 8 * BLOCK_ENTRIES // count_backed_bytes(self.data))
        for start in range(0, row_count, step):
            yield convert_anndata(self.data, slice(start, start + step))
