"""Threads that run compiled kernels over blocks of rows, without the GIL between blocks or calls.

The caller publishes a job in shared memory. Each thread owns a range of its blocks, so that it
works on the same rows in each iteration of an optimizer, and then takes blocks from other ranges.
The caller waits only for blocks that have started, never for a thread, so a worker that has no core
delays nothing. Workers spin between jobs, and exit after a few idle milliseconds.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np

from drkit.numerics.runtime.jit import jit_inline, jit_kernel
from drkit.numerics.runtime.native_calls import (
    add_atomically,
    build_record,
    call_record,
    load_atomically,
    pause_core,
    read_clock,
    store_atomically,
    yield_core,
)
from drkit.numerics.runtime.threads import get_thread_count
from drkit.numerics.types import Array

# Heuristics. A waiting thread yields its core after about the time of one block. A worker exits
# after about ten times as long as it takes to wake all workers through the GIL.
_SPIN_NANOSECONDS, _IDLE_TIMEOUT_NANOSECONDS = 50_000, 4_000_000
_PAUSES_PER_POLL = 16

# Byte offsets of the int64 fields of the shared state. Fields that different threads write
# are a pair of cache lines apart. The last is repeated for each thread.
_STRIDE = 128
_JOB_NUMBER, _JOB = 0, 8
_UNFINISHED_BLOCKS, _ERROR_COUNT = _STRIDE, _STRIDE + 8
_UNCLAIMED_BLOCKS = 2 * _STRIDE
# Byte offsets of the int64 fields of a job. The last is repeated for each call.
_ROW_COUNT, _BLOCK_SIZE, _CALL_COUNT, _CALLS = range(0, 32, 8)


class KernelCall:
    """A kernel with all arguments but its last two, ``start`` and ``stop``; see `run_kernels`.

    Parameters
    ----------
    kernel : callable
        A `jit_kernel` that returns None.
    *arguments
        Arrays, scalars and tuples of them. The arrays are not copied. So a loop can reuse one call,
        which is faster than making a new one, if it keeps the values that change in an array.
    """

    def __init__(self, kernel: Callable[..., None], *arguments: Any) -> None:
        self.kernel, self.arguments = kernel, arguments

    def __call__(self, start: int, stop: int) -> None:
        """Run the kernel on one block, in the current thread."""
        self.kernel(*self.arguments, start, stop)

    @cached_property
    def address(self) -> int:
        """The address of the call record, which is valid while this object exists."""
        self._record, address = build_record(self.kernel, self.arguments)
        return address


def run_kernels(calls: Sequence[KernelCall], row_count: int, block_size: int) -> None:
    """Run kernels on every block of rows, in parallel, at a cost of microseconds for each call.

    It suits the steps of an iterative method, for which `run_blocks` would contend for the GIL.
    Ctrl-C takes effect when it returns. The kernels must not call BLAS.

    Parameters
    ----------
    calls : sequence of KernelCall
        One thread runs all of them on a block, in this order.
    row_count, block_size : int
        As in `split_row_blocks`.

    Raises
    ------
    RuntimeError
        If a kernel raises an exception in one of several blocks.
    """
    if row_count > max(block_size, 1):
        KernelSequence((calls, row_count, block_size)).run_stages()
    elif row_count:
        for call in calls:
            call(0, row_count)


class KernelSequence:
    """Consecutive calls of `run_kernels`, which a loop can repeat with one call from Python.

    Parameters
    ----------
    *stages : tuple of (sequence of KernelCall, int, int)
        The arguments of each `run_kernels`. A stage starts when the previous one is complete.
    """

    def __init__(self, *stages: tuple[Sequence[KernelCall], int, int]) -> None:
        self.stages, words = stages, []
        for calls, row_count, block_size in stages:
            words += [row_count, max(block_size, 1), len(calls), *(call.address for call in calls)]
        self._table = np.array(words, np.int64)

    def run_stages(self) -> None:
        """Run all stages. Raises RuntimeError, and omits the later ones, if a kernel raises."""
        if _get_worker_group(get_thread_count()).run_jobs(self._table):
            names = ", ".join(call.kernel.__name__ for calls, *_ in self.stages for call in calls)
            raise RuntimeError(f"A kernel raised an exception or ran out of memory: {names}.")


class _WorkerGroup:
    """The workers of one calling thread, which is itself number 0."""

    def __init__(self, thread_count: int) -> None:
        self.thread_count = thread_count
        self.memory = np.zeros(_UNCLAIMED_BLOCKS + (thread_count + 1) * _STRIDE, np.uint8)
        self.address = -(-self.memory.ctypes.data // _STRIDE) * _STRIDE
        self.stopped_workers = deque(range(1, thread_count))
        self.executor = ThreadPoolExecutor(thread_count, "drkit-kernels")

    def run_jobs(self, table: Array) -> int:
        for _ in range(len(self.stopped_workers)):
            self.executor.submit(self.run_worker, self.stopped_workers.pop())
        return _run_jobs(self.address, self.thread_count, table)

    def run_worker(self, thread: int) -> None:
        try:
            _serve_jobs(self.address, self.thread_count, thread)
        finally:
            self.stopped_workers.append(thread)


class _ThreadState(threading.local):
    def __init__(self) -> None:
        self.worker_groups: dict[int, _WorkerGroup] = {}


_local = _ThreadState()


def _get_worker_group(thread_count: int) -> _WorkerGroup:
    if thread_count not in _local.worker_groups:
        _local.worker_groups[thread_count] = _WorkerGroup(thread_count)
    return _local.worker_groups[thread_count]


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _local.worker_groups.clear())


@jit_kernel
def _run_jobs(state: int, thread_count: int, table: Array) -> int:
    """Run each job of a table until one fails, and return its number of errors."""
    job, error_count = np.int64(table.ctypes.data), 0
    table_end = job + 8 * len(table)
    while job < table_end and not error_count:
        error_count = _run_job(state, thread_count, job)
        job += _CALLS + 8 * load_atomically(job + _CALL_COUNT)
    return error_count


@jit_inline
def _run_job(state: int, thread_count: int, job: Any) -> int:
    """Publish the job at an address, and work on it until it is complete."""
    block_count = -(-load_atomically(job + _ROW_COUNT) // load_atomically(job + _BLOCK_SIZE))
    store_atomically(state + _JOB, job)
    store_atomically(state + _UNFINISHED_BLOCKS, block_count)
    store_atomically(state + _ERROR_COUNT, 0)
    for owner in range(thread_count):
        first = _find_first_block(owner, thread_count, block_count)
        count = _find_first_block(owner + 1, thread_count, block_count) - first
        store_atomically(state + _UNCLAIMED_BLOCKS + owner * _STRIDE, count)
    add_atomically(state + _JOB_NUMBER, 1)
    _run_unclaimed_blocks(state, thread_count, 0)
    start_time = read_clock()
    while load_atomically(state + _UNFINISHED_BLOCKS):
        _wait_briefly(start_time)
    return int(load_atomically(state + _ERROR_COUNT))


@jit_kernel
def _serve_jobs(state: int, thread_count: int, thread: int) -> None:
    while True:
        job_number = load_atomically(state + _JOB_NUMBER)
        _run_unclaimed_blocks(state, thread_count, thread)
        start_time = read_clock()
        while load_atomically(state + _JOB_NUMBER) == job_number:
            if _wait_briefly(start_time) > _IDLE_TIMEOUT_NANOSECONDS:
                return


@jit_inline
def _find_first_block(owner: int, thread_count: int, block_count: int) -> int:
    return -(-owner * block_count // thread_count)


@jit_inline
def _run_unclaimed_blocks(state: int, thread_count: int, thread: int) -> None:
    finished_count = 0
    for offset in range(thread_count):
        owner = (thread + offset) % thread_count
        counter = state + _UNCLAIMED_BLOCKS + owner * _STRIDE
        while load_atomically(counter) > 0:
            unclaimed_count = add_atomically(counter, -1)
            if unclaimed_count <= 0:
                break
            # The job is read after the claim, which keeps the caller from replacing it.
            job = load_atomically(state + _JOB)
            row_count = load_atomically(job + _ROW_COUNT)
            block_size = load_atomically(job + _BLOCK_SIZE)
            last = _find_first_block(owner + 1, thread_count, -(-row_count // block_size))
            start = (last - unclaimed_count) * block_size
            for index in range(load_atomically(job + _CALL_COUNT)):
                record = load_atomically(job + _CALLS + 8 * index)
                if call_record(record, start, min(start + block_size, row_count)):
                    add_atomically(state + _ERROR_COUNT, 1)
                    break
            finished_count += 1
    if finished_count:
        add_atomically(state + _UNFINISHED_BLOCKS, -finished_count)


@jit_inline
def _wait_briefly(start_time: int) -> int:
    """Wait for under a microsecond, or yield. Return the nanoseconds since ``start_time``."""
    for _ in range(_PAUSES_PER_POLL):
        pause_core()
    elapsed: int = read_clock() - start_time
    if elapsed > _SPIN_NANOSECONDS:
        yield_core()
    return elapsed
