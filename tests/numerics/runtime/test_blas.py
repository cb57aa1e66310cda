"""Each test runs against the installed BLAS, and against a fake library of each scope."""

import contextvars
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest
import threadpoolctl

from drkit.numerics.runtime import blas
from drkit.numerics.runtime.threads import limit_blas_to_one_thread, limit_threads, run_tasks

TIMEOUT = 60


class FakeLibrary:
    """A controller whose setting is per thread or per process. The setting 0 means the default."""

    def __init__(self, internal_api, threading_layer, is_per_thread):
        self.internal_api, self.threading_layer = internal_api, threading_layer
        self.state = threading.local() if is_per_thread else SimpleNamespace()
        self.default = 8

    @property
    def num_threads(self):
        return getattr(self.state, "setting", 0) or self.default

    def set_num_threads(self, thread_count):
        previous, self.state.setting = getattr(self.state, "setting", 0), thread_count
        return previous if self.internal_api == "mkl" else None


FAKE_LIBRARIES = {
    "pthreads": ("openblas", "pthreads", False),
    "openmp": ("openblas", "openmp", sys.platform != "win32"),
    "mkl": ("mkl", "intel", True),
}


@pytest.fixture
def install_libraries(monkeypatch):
    def install_libraries(libraries):
        selection = SimpleNamespace(lib_controllers=libraries)
        controller = SimpleNamespace(select=lambda user_api: selection)
        monkeypatch.setattr(threadpoolctl, "ThreadpoolController", lambda: controller)
        blas._find_libraries.cache_clear()

    yield install_libraries
    blas._find_libraries.cache_clear()


@pytest.fixture(params=["installed", *FAKE_LIBRARIES])
def get_thread_counts(request, install_libraries):
    """A function that returns the set of BLAS thread counts that the calling thread sees."""
    if request.param != "installed":
        install_libraries([FakeLibrary(*FAKE_LIBRARIES[request.param])])
    libraries = [library for group in blas._find_libraries() for library in group]
    if not libraries:
        pytest.skip("threadpoolctl cannot control the installed BLAS")
    return lambda: {library.num_threads for library in libraries}


def test_pool_threads_are_limited(get_thread_counts):
    expected, barrier = get_thread_counts(), threading.Barrier(3, timeout=TIMEOUT)

    def read_concurrently():
        barrier.wait()
        return get_thread_counts()

    with limit_threads(3):
        assert run_tasks([read_concurrently] * 3) == [{1}] * 3
    assert get_thread_counts() == expected


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_error_restores_the_thread_count(get_thread_counts, error):
    expected = get_thread_counts()

    def raise_error():
        raise error

    with limit_threads(2), pytest.raises(error):
        run_tasks([raise_error] * 4)
    assert get_thread_counts() == expected


def test_limit_lasts_until_the_last_context_exits(get_thread_counts):
    expected = get_thread_counts()
    first, second = limit_blas_to_one_thread(), limit_blas_to_one_thread()
    first.__enter__()
    second.__enter__()
    first.__exit__(None, None, None)
    assert get_thread_counts() == {1}
    second.__exit__(None, None, None)
    assert get_thread_counts() == expected


def test_nested_limits_only_lower_the_thread_count(get_thread_counts):
    original = get_thread_counts()
    with blas.limit_blas_threads(2):
        with blas.limit_blas_threads(1), blas.limit_blas_threads(64):
            assert get_thread_counts() == {1}
        assert get_thread_counts() == {min(2, count) for count in original}


def test_overlapping_callers_restore_every_thread(get_thread_counts):
    with ThreadPoolExecutor(1) as executor:

        def call_in_thread(function, *arguments):
            return executor.submit(function, *arguments).result(TIMEOUT)

        expected = get_thread_counts(), call_in_thread(get_thread_counts)
        context = limit_blas_to_one_thread()
        with limit_blas_to_one_thread():
            call_in_thread(context.__enter__)
            assert get_thread_counts() == call_in_thread(get_thread_counts) == {1}
        assert call_in_thread(get_thread_counts) == {1}
        call_in_thread(context.__exit__, None, None, None)
        assert (get_thread_counts(), call_in_thread(get_thread_counts)) == expected


def test_thread_with_a_copied_context_is_limited(get_thread_counts):
    with limit_threads(1), ThreadPoolExecutor(1) as executor:
        future = executor.submit(contextvars.copy_context().run, run_tasks, [get_thread_counts])
        assert future.result(TIMEOUT) == [{1}]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_forked_child_starts_without_limits(get_thread_counts):
    expected = get_thread_counts()
    with limit_blas_to_one_thread():
        if (process_id := os.fork()) == 0:
            os._exit(get_thread_counts() != expected)
    assert os.waitpid(process_id, 0)[1] == 0


def test_mkl_follows_its_global_setting_after_a_limit(install_libraries):
    library = FakeLibrary(*FAKE_LIBRARIES["mkl"])
    install_libraries([library])
    run_tasks([])
    library.default = 3
    assert library.num_threads == 3


def test_tasks_run_without_a_controllable_library(install_libraries):
    install_libraries([])
    with limit_threads(2):
        assert run_tasks([lambda: 1, lambda: 2]) == [1, 2]
