"""Recognize input that is read in blocks, and choose its source."""

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np

from drkit.core.inputs.annotated import count_backed_bytes, is_anndata
from drkit.core.inputs.table import Table
from drkit.core.streaming.anndata_source import AnnDataSource
from drkit.core.streaming.block_source import BLOCK_ENTRIES, BlockSource, BlockStream
from drkit.errors import DrkitError
from drkit.numerics import get_available_memory

# Bytes above which a memory map is read in blocks. A heuristic, far above the 1 MB from which
# joblib passes arrays to its workers as memory maps, which must not change a result.
_MAX_LOADED_MEMMAP_BYTES = 2**28
# A backed AnnData is loaded if it takes at most this fraction of the free memory. A heuristic that
# leaves space for a preprocessed copy and for the fit.
_MAX_LOADED_MEMORY_FRACTION = 0.25


def is_blockwise(X: Any) -> bool:
    """Return whether ``X`` is to be read in blocks instead of being loaded."""
    if isinstance(X, np.ndarray):
        return isinstance(X, np.memmap) and X.ndim == 2 and X.nbytes > _MAX_LOADED_MEMMAP_BYTES
    if isinstance(X, str | os.PathLike):
        return Path(X).suffix.lower() in (".parquet", ".pq", ".zarr") or os.path.isdir(X)
    if is_anndata(X):
        byte_count = count_backed_bytes(X)
        return byte_count > 0 and byte_count > _MAX_LOADED_MEMORY_FRACTION * get_available_memory()
    zarr, arrow = sys.modules.get("zarr"), sys.modules.get("pyarrow.dataset")
    return (
        isinstance(X, BlockSource)
        or hasattr(type(X), "__dask_graph__")
        or (zarr is not None and isinstance(X, zarr.Array))
        or (arrow is not None and isinstance(X, arrow.FileSystemDataset))
    )


def open_blocks(X: Any) -> BlockSource:
    """Return a block source for an array, or for any input that `is_blockwise` accepts."""
    if isinstance(X, BlockSource):
        return X
    if is_anndata(X):
        return AnnDataSource(X)
    if isinstance(X, np.ndarray):
        step = max(1, BLOCK_ENTRIES // max(1, X.shape[1]))
        return BlockStream(lambda: (Table(X[i : i + step]) for i in range(0, len(X), step)), len(X))
    try:  # Dask is optional, and slow to import.
        from drkit.core.streaming.dask_source import DaskSource
    except ImportError as error:
        raise DrkitError(
            "Reading a data set lazily needs Dask: install drkit's 'dask' extra. "
            "A table that fits in memory can be read with drkit.read_table."
        ) from error
    return DaskSource.from_input(X)
