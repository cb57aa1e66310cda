"""One thread pool that runs serial, GIL-free kernels over fixed blocks of rows.

Blocks never depend on the thread count, so neither do results. No OpenMP or TBB layer is involved,
which keeps concurrent callers and forked children safe.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar, copy_context
from functools import cache, partial
from numbers import Integral
from typing import Any

from drkit.errors import InputError, Parameter
from drkit.numerics.runtime.blas import is_blas_single_threaded, limit_blas_threads

# Threads. A heuristic that lets n_jobs exceed the core count of a small machine.
_MIN_POOL_SIZE = 4

_thread_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


@cache
def count_available_cores() -> int:
    """Count the cores that this process may use, within its affinity mask and container quota."""
    from joblib import cpu_count

    return int(cpu_count())


def get_thread_count() -> int:
    """Return the number of threads that the current call may use; see `limit_threads`."""
    return _thread_limit.get() or count_available_cores()


def check_n_jobs(n_jobs: object) -> None:
    """Raise `InputError` unless ``n_jobs`` is None or a nonzero integer."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise InputError(
            t"{Parameter('n_jobs')} must be a nonzero integer (-1 uses every core); got {n_jobs!r}."
        )


@contextmanager
def limit_threads(n_jobs: int | None) -> Iterator[None]:
    """Limit the thread pool and BLAS inside a ``with`` block.

    Apple's Accelerate cannot be limited, and chooses its own thread count.

    Parameters
    ----------
    n_jobs : int or None
        The number of threads. -1 is every core, -2 all but one, and None keeps the current limit.
    """
    if n_jobs is None:
        yield
        return
    check_n_jobs(n_jobs)
    thread_count = int(n_jobs if n_jobs > 0 else max(1, count_available_cores() + 1 + int(n_jobs)))
    blas_thread_count = min(thread_count, count_available_cores())
    with _thread_limit.set(thread_count), limit_blas_threads(blas_thread_count):
        yield


def limit_blas_to_one_thread() -> AbstractContextManager[None]:
    """Limit BLAS to one thread inside a ``with`` block.

    `run_tasks` does so itself. Around a loop of such calls, this saves switching at each one.
    Apple's Accelerate cannot be limited, and chooses its own thread count.
    """
    return limit_blas_threads(1)


def split_row_blocks(row_count: int, block_size: int) -> list[tuple[int, int]]:
    """Split ``range(row_count)`` into consecutive blocks.

    Parameters
    ----------
    row_count : int
    block_size : int
        The number of rows in each block but the last. A value below 1 counts as 1.

    Returns
    -------
    list of (int, int)
        The start and stop of each block.
    """
    step = max(1, block_size)
    return [(start, min(start + step, row_count)) for start in range(0, row_count, step)]


def run_blocks[Result](
    function: Callable[[int, int], Result], row_count: int, block_size: int
) -> list[Result]:
    """Call a function on every block of rows, on the thread pool.

    Parameters
    ----------
    function : callable
        Called as ``function(start, stop)``.
    row_count, block_size : int
        As in `split_row_blocks`.

    Returns
    -------
    list
        The result of each call, in row order.
    """
    blocks = split_row_blocks(row_count, block_size)
    return run_tasks([partial(function, *block) for block in blocks])


def run_tasks[Result](tasks: Sequence[Callable[[], Result]]) -> list[Result]:
    """Run tasks on the thread pool, with BLAS limited to one thread in each.

    Parameters
    ----------
    tasks : sequence of callable
        Started in this order. After an exception no further task starts, and it propagates.

    Returns
    -------
    list
        The result of each task.
    """
    if _thread_limit.get() == 1 and is_blas_single_threaded():
        return [task() for task in tasks]
    results: list[Any] = [None] * len(tasks)
    queue = deque(enumerate(tasks))

    def drain_queue() -> None:
        # Under the limit of 1, a task that calls the pool again runs that work in its own thread.
        with _thread_limit.set(1):
            try:
                while True:
                    try:
                        index, task = queue.popleft()
                    except IndexError:
                        return
                    results[index] = task()
            finally:
                queue.clear()  # After an error or Ctrl-C, the other threads stop at the next task.

    def run_worker() -> None:
        with limit_blas_threads(1):  # Some libraries keep one setting per thread.
            drain_queue()

    with limit_blas_threads(1):
        worker_count = min(get_thread_count(), len(tasks)) - 1 if len(tasks) > 1 else 0
        # The caller's context holds NumPy's error state.
        futures = [_get_pool().submit(copy_context().run, run_worker) for _ in range(worker_count)]
        try:
            drain_queue()
        finally:
            if started := [future for future in futures if not future.cancel()]:
                wait(started)
        for future in started:
            future.result()
    return results


@cache
def _get_pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(max(_MIN_POOL_SIZE, count_available_cores()), "drkit")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_get_pool.cache_clear)
