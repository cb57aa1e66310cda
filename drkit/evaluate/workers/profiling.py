"""Measure the time and memory of a job in its worker, excluding compilation and imports."""

import ctypes
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import psutil
from numba.core import event

# Seconds. Heuristic: above this, imports are a small fraction of the time, and a repeat is costly.
_MAX_REPEATED_SECONDS = 20.0
# Seconds. Heuristic: Python's default thread switch interval. Shorter memory peaks can be missed.
_SAMPLING_INTERVAL = 0.005


class _Stopwatch(event.Listener):  # type: ignore[misc]
    """A timer that pauses while numba compiles a kernel or loads one from its cache."""

    def __init__(self) -> None:
        #: Called with the elapsed seconds when the timer starts or resumes; None when it pauses.
        self.on_change: Callable[[float | None], None] = lambda elapsed_seconds: None
        self._lock = threading.Lock()
        self.reset_timer()

    def reset_timer(self) -> None:
        self.pause_count = self._pause_depth = 0
        self._accumulated_seconds, self._resume_time = 0.0, time.perf_counter()
        self.on_change(0.0)

    @property
    def elapsed_seconds(self) -> float:
        return self._accumulated_seconds + time.perf_counter() - self._resume_time

    @contextmanager
    def time_job(self) -> Iterator[None]:
        self.reset_timer()
        with event.install_listener("numba:compiler_lock", self):
            yield

    @contextmanager
    def pause_timer(self) -> Iterator[None]:
        """Exclude a block from the job's time and from its timeout."""
        self.on_start(None)
        try:
            yield
        finally:
            self.on_end(None)

    def on_start(self, _: Any) -> None:
        with self._lock:
            self._pause_depth += 1
            if self._pause_depth == 1:
                self._accumulated_seconds = self.elapsed_seconds
                self.pause_count += 1
                self.on_change(None)

    def on_end(self, _: Any) -> None:
        with self._lock:
            self._pause_depth -= 1
            if self._pause_depth == 0:
                self._resume_time = time.perf_counter()
                self.on_change(self._accumulated_seconds)


STOPWATCH = _Stopwatch()


@dataclass(frozen=True)
class ResourceUsage:
    seconds: float
    cpu_seconds: float  #: of this process, which other load on the machine hardly changes
    peak_bytes: int  #: resident memory, above the level before the call


def profile_call[Result](function: Callable[[], Result]) -> tuple[Result, ResourceUsage]:
    """Call the function and measure it. A short call that imported or compiled is repeated."""
    module_count = len(sys.modules)
    result, usage = _profile_once(function)
    was_cold = STOPWATCH.pause_count or len(sys.modules) > module_count
    if was_cold and usage.seconds < _MAX_REPEATED_SECONDS:
        del result
        result, usage = _profile_once(function)
    STOPWATCH.reset_timer()
    return result, usage


def _profile_once[Result](function: Callable[[], Result]) -> tuple[Result, ResourceUsage]:
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)  # Reusing memory that earlier jobs freed would not raise the resident size.
    process, finished = psutil.Process(), threading.Event()
    baseline = peak = process.memory_info().rss

    def sample_memory() -> None:
        nonlocal peak
        while not finished.wait(_SAMPLING_INTERVAL):
            peak = max(peak, process.memory_info().rss)

    sampler = threading.Thread(target=sample_memory)
    sampler.start()
    try:
        STOPWATCH.reset_timer()
        cpu_start = time.process_time()
        result = function()
        seconds, cpu_seconds = STOPWATCH.elapsed_seconds, time.process_time() - cpu_start
    finally:
        finished.set()
        sampler.join()
    peak = max(peak, process.memory_info().rss)
    return result, ResourceUsage(seconds, cpu_seconds, peak - baseline)
