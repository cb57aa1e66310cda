"""Run work locally, or on the Dask cluster that --scheduler names."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, Literal

from drkit.core.streaming.block_source import BlockMapper
from drkit.errors import DrkitError
from drkit.numerics import limit_threads
from drkit.utils.progress import track_progress

# In seconds. Heuristic: a mistyped address fails quickly, but so does a very slow network.
_CONNECTION_TIMEOUT = 10


def get_progress_mode(options: Namespace) -> Literal[False, "auto"]:
    return False if options.quiet else "auto"


@contextmanager
def open_block_mapper(options: Namespace) -> Iterator[BlockMapper]:
    """Yield a ``map`` over blocks. This process reads them, so workers need no shared disk."""
    with limit_threads(options.n_jobs), _connect_client(options.scheduler) as client:
        map_blocks: BlockMapper = map
        if client is not None:
            from drkit.core.streaming.dask_source import map_on_cluster

            map_blocks = partial(map_on_cluster, client)
        mode = get_progress_mode(options)
        yield lambda function, blocks: track_progress(map_blocks(function, blocks), "blocks", mode)


@contextmanager
def use_job_backend(options: Namespace) -> Iterator[None]:
    """Send the fits of compare, tune and stability to the cluster, if there is one."""
    with _connect_client(getattr(options, "scheduler", None)) as client:
        if client is None:
            yield
        else:
            import joblib

            with joblib.parallel_config(backend="dask"):
                yield


@contextmanager
def _connect_client(address: str | None) -> Iterator[Any]:
    if address is None:
        yield None
        return
    try:
        from distributed import Client

        client = Client(address, timeout=_CONNECTION_TIMEOUT)
    except ImportError as error:
        raise DrkitError("--scheduler needs Dask: install drkit's 'dask' extra.") from error
    except (OSError, ValueError) as error:
        raise DrkitError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            raise DrkitError(f"The Dask scheduler at {address} has no workers.")
        yield client
