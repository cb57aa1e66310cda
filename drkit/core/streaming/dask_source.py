"""A block source that Dask processes in threads, or on the cluster of the current client."""

import os
import pickle
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import reduce
from itertools import batched
from pathlib import Path
from typing import Any

import cloudpickle
import dask
import dask.array as da
import numpy as np

from drkit.core.inputs.targets import check_length, read_y_array
from drkit.core.inputs.validation import check_weight_count
from drkit.core.streaming.block_source import BLOCK_ENTRIES, BlockSource
from drkit.core.streaming.summary import StreamConfig, StreamSummary
from drkit.errors import DrkitError, InputError, Parameter, format_suggestion
from drkit.numerics import Array, get_thread_count, limit_threads

# Summaries per merge task. A heuristic: more means fewer tasks, but more memory in each.
_MERGE_FAN_IN = 4

#: The summary of consecutive blocks (None if all are empty), and the row count of each block.
type _PartialSummary = tuple[StreamSummary | None, tuple[int, ...]]


@dataclass(eq=False)
class DaskSource(BlockSource):
    """A Dask array or frame, or a Parquet or Zarr data set."""

    blocks: list[Any]  #: delayed arrays or frames, each with all columns
    lengths: tuple[int, ...] | None  #: the row count of each block, once known
    columns: tuple[str, ...] = ()
    y_column: str | None = None  #: the column that is used as y and excluded from the features
    partition_keys: tuple[str, ...] = ()  #: the columns that name directories, and are no features

    @classmethod
    def from_input(cls, X: Any) -> DaskSource:
        """Wrap a Dask collection, or open a data set, without reading its rows."""
        if not dask.is_dask_collection(X):
            try:
                X = _open_dataset(X)
                if not dask.is_dask_collection(X):
                    return cls._from_arrow_dataset(X)
            except ImportError:
                raise
            except Exception as error:  # Zarr and Arrow raise many types for an invalid data set.
                raise InputError(f"Cannot open {X} as Parquet or Zarr: {error}") from error
        if getattr(X, "ndim", None) != 2:
            raise InputError("X must be samples x features: a 2-D Dask array or a Dask frame.")
        if not isinstance(X, da.Array):
            return cls(_list_blocks(X), None, tuple(map(str, X.columns)))
        has_row_count = not np.isnan(X.shape[0])
        if X.numblocks[1] > 1:
            X = X.rechunk({0: "auto", 1: -1} if has_row_count else {1: -1})
        return cls(_list_blocks(X), X.chunks[0] if has_row_count else None)

    @classmethod
    def _from_arrow_dataset(cls, dataset: Any) -> DaskSource:
        from pyarrow.dataset import get_partition_keys

        # A filtered data set exposes its files and its filter only through the pickle protocol.
        constructor, (fragments, *arguments), scan_options = dataset.__reduce__()
        blocks, partition_keys = [], set()
        for fragment in fragments:
            partition_keys |= set(get_partition_keys(fragment.partition_expression))
            for part in _split_fragment(fragment, len(dataset.schema)):
                block = constructor([part], *arguments)
                block.__setstate__(scan_options)
                blocks.append(dask.delayed(_read_arrow_dataset)(block))
        if not blocks:
            raise InputError("it has no rows.")
        columns = tuple(map(str, dataset.schema.empty_table().to_pandas().columns))
        return cls(blocks, None, columns, partition_keys=tuple(partition_keys & set(columns)))

    def summarize(
        self, config: StreamConfig, y: Any, weights: Array | None = None
    ) -> StreamSummary:
        y_blocks, weight_blocks = self._split_y(y), self._split_weights(weights)
        config = replace(config, total_rows=sum(self.lengths) if self.lengths else None)
        shared_config = dask.delayed(config, traverse=False)
        nodes = [
            dask.delayed(_summarize_block)(shared_config, index, *block)
            for index, block in enumerate(
                zip(self._feature_blocks, y_blocks, weight_blocks, strict=True)
            )
        ]
        # A fixed merge tree gives bit-identical results on any cluster.
        while len(nodes) > 1:
            groups = batched(nodes, _MERGE_FAN_IN, strict=False)
            nodes = [dask.delayed(_merge_summaries)(*group) for group in groups]
        with dask.config.set(num_workers=get_thread_count()):
            result: _PartialSummary = nodes[0].compute()
        summary, self.lengths = result
        if summary is None:
            raise InputError("X has no rows.")
        return summary

    def apply(self, function: Callable[[Any], Array], meta: Array) -> Any:
        # As one node of the graph, the model is sent to each worker once.
        shared = dask.delayed(_unpickle_function)(cloudpickle.dumps(function))
        lengths, results = self.lengths or [np.nan] * len(self.blocks), []
        for block, length in zip(self._feature_blocks, lengths, strict=True):
            result = dask.delayed(_apply_to_block)(shared, block, meta)
            results.append(da.from_delayed(result, (length, *meta.shape[1:]), meta=meta))
        return da.concatenate(results)

    def _split_y(self, y: Any) -> list[Any]:
        """Split ``y`` into the blocks of X. A string selects the column of that name."""
        if y is None:
            return [None] * len(self.blocks)
        if isinstance(y, str):
            if y not in self.columns:
                hint = format_suggestion(y, self.columns)
                raise InputError(t"X has no column {y!r} (given as {Parameter('y')}).{hint}")
            self.y_column = y
            return [block[y] for block in self.blocks]
        if not dask.is_dask_collection(y):
            self.lengths = self.lengths or _compute_lengths(self.blocks)
            return np.split(read_y_array(y, sum(self.lengths)), np.cumsum(self.lengths)[:-1])
        y_blocks = _list_blocks(y.rechunk({1: -1}) if getattr(y, "chunks", ())[1:] else y)
        if self.columns and len(y_blocks) == len(self.blocks) and not isinstance(y, da.Array):
            return y_blocks  # X and y are columns of one frame.
        self.lengths = self.lengths or _compute_lengths(self.blocks)
        if not isinstance(y, da.Array) or np.isnan(y.shape[0]):
            arrays = [
                da.from_delayed(dask.delayed(np.asarray)(block), (length, *y.shape[1:]), object)
                for block, length in zip(y_blocks, _compute_lengths(y_blocks), strict=True)
            ]
            y = da.concatenate(arrays)
        check_length(y.shape[0], sum(self.lengths))
        return _list_blocks(y.rechunk((self.lengths, *y.shape[1:])))

    def _split_weights(self, weights: Array | None) -> list[Any]:
        if weights is None:
            return [None] * len(self.blocks)
        self.lengths = self.lengths or _compute_lengths(self.blocks)
        check_weight_count(weights, sum(self.lengths))
        return np.split(weights, np.cumsum(self.lengths)[:-1])

    @property
    def _feature_blocks(self) -> list[Any]:
        excluded = sorted({*self.partition_keys, *([self.y_column] if self.y_column else [])})
        return [block.drop(columns=excluded) if excluded else block for block in self.blocks]


def map_on_cluster(
    client: Any, function: Callable[[Any], Any], blocks: Iterable[Any]
) -> Iterator[Any]:
    """Compute ``map(function, blocks)`` on a cluster, with two pending blocks per thread."""
    shared = client.submit(_unpickle_function, cloudpickle.dumps(function), pure=False)
    max_pending = 2 * max(1, sum(client.nthreads().values()))
    pending: deque[Any] = deque()
    # Dask traverses tuples and dataclasses, but treats bytes as opaque data.
    for payload in map(pickle.dumps, blocks):
        pending.append(client.submit(_apply_to_pickled_block, shared, payload, pure=False))
        if len(pending) > max_pending:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _open_dataset(source: Any) -> Any:
    """Return a Dask collection, or an Arrow data set."""
    if isinstance(source, str | os.PathLike):
        source = os.fspath(source).rstrip("/")
        metadata_files = (Path(source, name) for name in ("zarr.json", ".zarray", ".zgroup"))
        if source.lower().endswith(".zarr") or any(map(Path.exists, metadata_files)):
            import zarr

            source = zarr.open_array(source, mode="r")
    if hasattr(source, "chunks"):
        if source.ndim != 2:
            return da.from_zarr(source)
        stored_rows = (source.shards or source.chunks)[0]
        block_rows = stored_rows * max(1, BLOCK_ENTRIES // (stored_rows * source.shape[1]))
        return da.from_zarr(source, chunks=(block_rows, -1))
    if not isinstance(source, str):
        return source
    if os.path.exists(source):
        from drkit.core.inputs.arrow import open_parquet_dataset

        return open_parquet_dataset(Path(source).absolute())
    import dask.dataframe as dd  # It resolves URLs and glob patterns.

    return dd.read_parquet(source, split_row_groups="adaptive", blocksize=8 * BLOCK_ENTRIES)


def _split_fragment(fragment: Any, column_count: int) -> list[Any]:
    """Split a Parquet file into runs of row groups of about ``BLOCK_ENTRIES`` values."""
    if not hasattr(fragment, "row_groups"):
        return [fragment]
    groups = fragment.row_groups
    row_count = sum(group.num_rows for group in groups)
    groups_per_block = max(1, BLOCK_ENTRIES * len(groups) // max(1, row_count * column_count))
    runs = batched((group.id for group in groups), groups_per_block, strict=False)
    return [fragment.subset(row_group_ids=list(run)) for run in runs]


def _read_arrow_dataset(dataset: Any) -> Any:
    from drkit.core.inputs.arrow import find_categorical_names

    frame = dataset.to_table(use_threads=False).to_pandas(use_threads=False)
    categorical_names = find_categorical_names(dataset.schema) & set(frame.columns)
    return frame.astype(dict.fromkeys(categorical_names, "category"))


def _list_blocks(collection: Any) -> list[Any]:
    blocks = collection.to_delayed()
    return list(blocks.ravel() if isinstance(blocks, np.ndarray) else blocks)


def _compute_lengths(blocks: list[Any]) -> tuple[int, ...]:
    return tuple(dask.compute(*map(dask.delayed(len), blocks)))


def _summarize_block(
    config: StreamConfig, index: int, X: Any, y: Any, weights: Array | None
) -> _PartialSummary:
    with limit_threads(1):
        summary = StreamSummary.from_block(config, index, X, y, weights) if X.shape[0] else None
        return summary, (X.shape[0],)


def _merge_summaries(*partials: _PartialSummary) -> _PartialSummary:
    summaries = [summary for summary, _ in partials if summary is not None]
    lengths = tuple(length for _, block_lengths in partials for length in block_lengths)
    with limit_threads(1):
        return reduce(StreamSummary.merge, summaries) if summaries else None, lengths


def _unpickle_function(payload: bytes) -> Any:
    try:
        return pickle.loads(payload)
    except ImportError as error:
        raise DrkitError(
            f"A Dask worker lacks the module {error.name!r}, which this model needs. "
            "Install the same plugins on every worker."
        ) from error


def _apply_to_block(function: Callable[[Any], Array], block: Any, meta: Array) -> Array:
    with limit_threads(1):
        return function(block).astype(meta.dtype, copy=False) if block.shape[0] else meta


def _apply_to_pickled_block(function: Callable[[Any], Any], payload: bytes) -> Any:
    with limit_threads(1):
        return function(pickle.loads(payload))
