"""Keep a run's payload on the Dask cluster to which joblib's backend sends the jobs."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any

import dask

from drkit.errors import DrkitError
from drkit.evaluate.workers.pool import cancel_run, run_in_worker
from drkit.evaluate.workers.protocol import Failure, SharedPayload

_payloads_by_key: dict[str, SharedPayload] = {}


@contextmanager
def scatter_payload(payload: SharedPayload, client: Any) -> Iterator[Any]:
    """Yield a future of the payload, which the Dask workers fetch from each other.

    The future is a task's result, which Dask can recompute. Data from ``client.scatter``, which
    joblib uses, is lost when its worker dies.
    """
    _check_worker_versions(client)
    with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
        fields = payload.content, payload.time_limit, payload.run_id
        future = client.submit(SharedPayload, *fields, key=f"drkit-data-{payload.run_id}")
        _payloads_by_key[future.key] = payload
        try:
            yield future
        finally:
            del _payloads_by_key[future.key]
            client.run(cancel_run, payload.run_id, on_error="ignore")
            future.release()


def run_on_cluster(handle: Any, *arguments: Any) -> tuple[int, bytes | Failure]:
    """Call `run_in_worker` with a payload or its future.

    A Dask worker receives the payload itself. If the cluster has shrunk to one thread, joblib
    runs the job in the caller and passes the unresolved future.
    """
    payload = handle if isinstance(handle, SharedPayload) else _payloads_by_key[handle.key]
    return run_in_worker(payload, *arguments)


def _check_worker_versions(client: Any) -> None:
    """Require the same drkit on each worker: joblib hangs on a job that cannot be unpickled."""
    expected = version("drkit")
    for address, actual in client.run(version, "drkit", on_error="return").items():
        if isinstance(actual, ImportError | str) and actual != expected:
            installed = f"drkit {actual}" if isinstance(actual, str) else "no drkit"
            raise DrkitError(f"The worker at {address} has {installed}. Install drkit {expected}.")
