import threading

import numpy as np
import pytest

from drkit.errors import InputError
from drkit.numerics.runtime.threads import check_n_jobs, limit_threads, run_blocks, run_tasks


@pytest.mark.parametrize("n_jobs", [None, 1, -1, -3, np.int64(4)])
def test_check_n_jobs_accepts_none_and_nonzero_integers(n_jobs):
    check_n_jobs(n_jobs)


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2"])
def test_check_n_jobs_names_the_parameter_and_value(n_jobs):
    with pytest.raises(InputError, match=f"n_jobs must .* got {n_jobs!r}") as raised:
        check_n_jobs(n_jobs)
    assert raised.value.parameters == ("n_jobs",)


@pytest.mark.parametrize("n_jobs", [1, 2, 7, -1])
def test_blocks_do_not_depend_on_the_thread_count(n_jobs):
    with limit_threads(n_jobs):
        assert run_blocks(lambda *block: block, 10, 4) == [(0, 4), (4, 8), (8, 10)]


def test_tasks_run_concurrently_and_may_nest():
    barrier = threading.Barrier(2, timeout=60)

    def count_rows():
        barrier.wait()
        return sum(run_blocks(lambda start, stop: stop - start, 9, 2))

    with limit_threads(2):
        assert run_tasks([count_rows, count_rows]) == [9, 9]


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
def test_error_cancels_remaining_blocks(error):
    started = []

    def raise_error(start, stop):
        started.append(start)
        raise error

    with limit_threads(2), pytest.raises(error):
        run_blocks(raise_error, 100, 1)
    assert len(started) <= 2


def test_pool_threads_inherit_the_numpy_error_state():
    barrier = threading.Barrier(2, timeout=60)

    def get_overflow_mode(start, stop):
        barrier.wait()
        return np.geterr()["over"]

    with limit_threads(2), np.errstate(over="ignore"):
        assert run_blocks(get_overflow_mode, 2, 1) == ["ignore"] * 2
