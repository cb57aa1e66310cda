"""The main loop of a worker process: load a payload, then run jobs on it."""

import importlib
import os
import pickle
import signal
import sys
import threading
import time
import warnings
from contextlib import suppress
from typing import Any

import psutil

from drkit.core.registry.discovery import get_registry
from drkit.evaluate.workers.profiling import STOPWATCH
from drkit.evaluate.workers.protocol import Failure, PickledCall, pickle_for_worker
from drkit.numerics import limit_threads
from drkit.utils.child_process import Channel


def serve_requests(channel: Channel) -> None:
    """Handle the requests that `protocol` lists, until the channel closes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the caller kills its workers.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    warnings.simplefilter("ignore")  # drkit's own warnings reach the caller as notes.
    STOPWATCH.on_change = lambda elapsed_seconds: channel.send(("clock", elapsed_seconds))
    get_registry()  # Loading the plugins must not count toward the first job's time.
    first_load_time: float | None = None
    shared: Any = None
    with suppress(EOFError, BrokenPipeError), limit_threads(1):
        while True:
            # pop() drops the last reference to the pickled bytes once they are used.
            kind, *arguments = channel.receive()
            if kind == "run":
                channel.send(_run_job(shared, arguments.pop()))
            elif kind == "release":
                shared = None
            else:
                os.chdir(arguments[0])
                sys.path[:] = arguments[1]
                importlib.invalidate_caches()
                is_code_current = not (first_load_time and _has_stale_module(first_load_time))
                first_load_time = first_load_time or time.time()
                shared = pickle.loads(arguments.pop())
                channel.send(("loaded", is_code_current))


def _run_job(shared: Any, call: PickledCall) -> tuple[str, Any]:
    """Run one job, and return the reply."""
    try:
        try:
            function, job = map(pickle.loads, call)
        except ModuleNotFoundError as error:
            return "missing", error.name
        with STOPWATCH.time_job():
            result = function(shared, job)
        return "result", pickle_for_worker(result)
    except BaseException as error:  # sys.exit() in a method fails the job, not the worker.
        return "result", Failure.from_error(error)
    finally:
        sys.stdout.flush()


def _has_stale_module(load_time: float) -> bool:
    """Return whether the file of an imported module was modified after ``load_time``."""
    for module in list(sys.modules.values()):
        with suppress(OSError, TypeError, KeyError):
            if load_time < os.stat(vars(module)["__file__"]).st_mtime < time.time():
                return True
    return False


def _exit_with_parent() -> None:
    with suppress(psutil.Error):
        parent = psutil.Process(os.getppid())
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(1)
    os._exit(1)
