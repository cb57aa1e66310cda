"""Limits on the number of BLAS threads that are safe under concurrent callers.

The scope of a limit depends on the library. MKL and the OpenMP builds of OpenBLAS keep one setting
per calling thread; the other libraries keep one per process. Apple's Accelerate cannot be limited:
threadpoolctl has no controller for it, so it chooses its own thread count.
"""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

type _Library = Any  #: A ``threadpoolctl.LibController``.


@contextmanager
def limit_blas_threads(thread_count: int) -> Iterator[None]:
    """Limit the BLAS calls of the current thread to at most ``thread_count`` threads."""
    # The thread scope is outermost: FlexiBLAS also changes the per-thread setting of its backend.
    scopes = _thread_scope, _process_scope
    _find_libraries()  # This imports SciPy, which must not happen under the lock.
    with _lock:
        for scope in scopes:
            scope.set_limits([*scope.limits, thread_count])
    try:
        yield
    finally:
        with _lock:
            for scope in reversed(scopes):
                scope.remove_limit(thread_count)


def is_blas_single_threaded() -> bool:
    """Return whether the current thread is inside ``limit_blas_threads(1)``."""
    return 1 in _thread_scope.limits


class _Scope:
    """The active limits on the libraries of one scope. The lowest limit applies."""

    is_per_thread = False

    def __init__(self) -> None:
        self.limits: list[int] = []
        #: For each library, its thread count before the first limit and the setting to restore.
        self.saved: list[tuple[_Library, int, int]] = []

    def set_limits(self, limits: list[int]) -> None:
        if limits and not self.limits:
            self.saved = [
                (library, library.num_threads, _get_setting(library))
                for library in _find_libraries()[self.is_per_thread]
            ]
        has_changed = min(limits, default=0) != min(self.limits, default=0)
        self.limits = limits
        if has_changed and self.saved:
            from threadpoolctl import OpenBLASController

            # threadpoolctl obeys only the first thread that sets a limit, until that is cleared.
            OpenBLASController.clear_controlling_thread(force=True)
            for library, thread_count, setting in self.saved:
                library.set_num_threads(min(thread_count, *limits) if limits else setting)
            OpenBLASController.clear_controlling_thread()

    def remove_limit(self, thread_count: int) -> None:
        if thread_count in self.limits:  # A forked child starts without limits.
            index = self.limits.index(thread_count)
            self.set_limits(self.limits[:index] + self.limits[index + 1 :])


class _ThreadScope(_Scope, threading.local):
    is_per_thread = True


@cache
def _find_libraries() -> tuple[list[_Library], list[_Library]]:
    """Find the BLAS libraries with a setting per process, and those with one per thread."""
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, found only once it is loaded.
    from threadpoolctl import ThreadpoolController

    groups: tuple[list[_Library], list[_Library]] = [], []
    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        uses_openmp = library.internal_api == "openblas" and library.threading_layer == "openmp"
        # The OpenMP runtime of Visual C++ keeps one setting per process.
        is_per_thread = library.internal_api == "mkl" or (uses_openmp and sys.platform != "win32")
        if library.num_threads is not None:
            groups[is_per_thread].append(library)
    return groups


def _get_setting(library: _Library) -> int:
    """Return the argument of ``set_num_threads`` that restores the library's current state."""
    if library.internal_api != "mkl":
        return int(library.num_threads)
    # MKL returns the previous per-thread setting, which is 0 if the thread uses the global one.
    setting = library.set_num_threads(0)
    library.set_num_threads(setting)
    return int(setting)


def _reset_after_fork() -> None:
    global _lock
    _lock = threading.Lock()
    _process_scope.set_limits([])
    _thread_scope.set_limits([])


_lock, _process_scope, _thread_scope = threading.Lock(), _Scope(), _ThreadScope()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
