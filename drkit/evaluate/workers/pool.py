"""A pool of worker processes that persist between calls and can be killed individually.

One single-process loky executor for each worker would also isolate crashes and kill single jobs.
But ``compare`` must run on a Dask cluster, whose workers are daemonic processes, and neither loky
nor multiprocessing starts children from those. This pool also pauses a job's timeout while numba
compiles.
"""

import atexit
import os
import platform
import signal
import sys
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import cast

import psutil

from drkit.errors import DrkitError
from drkit.evaluate.workers.protocol import Failure, PickledCall, SharedPayload
from drkit.utils.child_process import CHANNEL_ERRORS, ChildProcess

# Seconds. Heuristic, the same as joblib's: it trades idle memory against start-up time.
_IDLE_TIMEOUT = 300
_THREAD_VARIABLES = [f"{name}_NUM_THREADS" for name in ("OMP", "OPENBLAS", "MKL", "NUMBA")]
_SINGLE_THREAD_ENVIRONMENT = dict.fromkeys([*_THREAD_VARIABLES, "VECLIB_MAXIMUM_THREADS"], "1")
# Bytes. By default glibc returns each freed array to the system, and small fits then spend a
# quarter of their time in page faults.
_MALLOC_DEFAULTS = {"MALLOC_MMAP_THRESHOLD_": str(2**25), "MALLOC_TRIM_THRESHOLD_": str(2**26)}


class _Worker(ChildProcess):
    """The caller's handle on one worker process."""

    def __init__(self) -> None:
        environment = _MALLOC_DEFAULTS | os.environ | _SINGLE_THREAD_ENVIRONMENT
        super().__init__("drkit.evaluate.workers.worker:serve_requests", environment)
        self.run_id: str | None = None  #: of the loaded payload
        self.timer: threading.Timer | None = None
        self.timed_out = False

    def load_payload(self, payload: SharedPayload) -> bool:
        """Send the payload. Return False if the worker is dead or has imported stale code."""
        if self.run_id == payload.run_id:
            return self.process.poll() is None
        try:
            self.channel.send(("load", os.getcwd(), sys.path, payload.content))
            self.run_id = payload.run_id
            return bool(self.channel.receive()[1])
        except CHANNEL_ERRORS:
            return False

    def run_job(self, call: PickledCall, time_limit: float | None) -> bytes | Failure:
        try:
            self.channel.send(("run", call))
            while (reply := self.channel.receive())[0] == "clock":
                self.cancel_timer()
                if time_limit is not None and reply[1] is not None:
                    self.start_timer(time_limit - reply[1], self._handle_timeout)
            if reply[0] == "missing":
                raise DrkitError(
                    f"A worker on {platform.node()} cannot import {reply[1]!r}. Install the same "
                    "plugins and packages on every worker."
                )
            return cast(bytes | Failure, reply[1])
        except CHANNEL_ERRORS:
            code = self.close()
            if self.timed_out:
                return Failure("timeout", f"Stopped at the time limit of {time_limit:g} s.")
            cause = f"signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"code {code}"
            return Failure("crashed", f"The worker process crashed with {cause}.")
        finally:
            self.cancel_timer()

    def start_timer(self, seconds: float, callback: Callable[[], object]) -> None:
        self.timer = threading.Timer(min(seconds, threading.TIMEOUT_MAX), callback)
        self.timer.daemon = True
        self.timer.start()

    def cancel_timer(self) -> None:
        if timer := self.timer:
            timer.cancel()
            timer.join()  # Wait for a callback that has already started.

    def kill_process_tree(self) -> None:
        if self.process.poll() is None:
            with suppress(psutil.Error):
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    child.kill()
            self.process.kill()

    def close(self) -> int:
        self.kill_process_tree()
        return super().close()

    def _handle_timeout(self) -> None:
        self.timed_out = True
        self.kill_process_tree()


class _WorkerPool:
    def __init__(self) -> None:
        self.reset_state()

    def reset_state(self) -> None:
        """Drop all handles without killing: after a fork, the workers belong to the parent."""
        self.lock = threading.Lock()
        self.idle: list[_Worker] = []
        self.busy: dict[_Worker, SharedPayload] = {}

    def acquire_worker(self, payload: SharedPayload) -> _Worker:
        """Return an idle or a new worker that has loaded the payload."""
        while True:
            with self.lock:
                is_new = not self.idle
                worker = _Worker() if is_new else self.idle.pop()
                self.busy[worker] = payload
            worker.cancel_timer()
            if not payload.is_canceled and worker.load_payload(payload):
                return worker
            code = worker.close()
            self.release_worker(worker)
            if is_new or payload.is_canceled:
                raise DrkitError(f"A worker process could not start (exit code {code}).")

    def release_worker(self, worker: _Worker) -> None:
        with self.lock:
            del self.busy[worker]
            if not worker.timed_out and worker.process.poll() is None:
                self.idle.append(worker)
                worker.start_timer(_IDLE_TIMEOUT, worker.close)
                return
        worker.close()

    def close_workers(self) -> None:
        with self.lock:
            for worker in self.busy:
                worker.kill_process_tree()
            while self.idle:
                self.idle.pop().close()


_pool = _WorkerPool()
atexit.register(_pool.close_workers)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset_state)


def run_in_worker(
    payload: SharedPayload, job_index: int, job_group: Hashable, call: PickledCall
) -> tuple[int, bytes | Failure]:
    """Run a job, unless an earlier job of its group has failed.

    Returns the job's index, and its pickled result or its failure.
    """
    if (earlier := payload.failures.get(job_group)) and earlier[0] < job_index:
        return job_index, earlier[1]
    if payload.is_canceled:
        return job_index, Failure("failed", "The run was interrupted.")
    worker = _pool.acquire_worker(payload)
    try:
        result = worker.run_job(call, payload.time_limit)
    except DrkitError:
        raise
    except BaseException:  # Ctrl-C, if joblib runs the job in the calling thread.
        worker.close()
        raise
    finally:
        _pool.release_worker(worker)
    if isinstance(result, Failure):
        payload.failures.setdefault(job_group, (job_index, result))
    return job_index, result


def cancel_run(run_id: str) -> None:
    """Kill the run's unfinished jobs, and free its payload in the idle workers."""
    with _pool.lock:
        for worker, payload in _pool.busy.items():
            if payload.run_id == run_id:
                payload.is_canceled = True
                worker.kill_process_tree()
        for worker in _pool.idle:
            if worker.run_id == run_id:
                worker.run_id = None
                with suppress(*CHANNEL_ERRORS):
                    worker.channel.send(("release",))
