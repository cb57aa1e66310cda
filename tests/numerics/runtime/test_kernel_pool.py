import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from drkit.numerics import (
    KernelCall,
    KernelSequence,
    jit_inline,
    jit_kernel,
    limit_threads,
    run_kernels,
)
from drkit.numerics.runtime import kernel_pool
from drkit.numerics.runtime.native_calls import add_atomically, load_atomically, yield_core

ADD, RAISE, WAIT = range(3)


@jit_kernel
def run_test_kernel(action, arrays, factor, start, stop):
    """One kernel serves all tests, so that it compiles once."""
    values, addends = arrays
    if action == RAISE and start == 8:
        raise ValueError
    if action == WAIT:
        wait_for_all_blocks(addends, len(values))
    for row in range(start, stop):
        values[row] = factor * values[row] + addends[row]


@jit_inline
def wait_for_all_blocks(counter, block_count):
    add_atomically(counter.ctypes.data, 1)
    for _ in range(10**8):
        if load_atomically(counter.ctypes.data) == block_count:
            break
        yield_core()


def run_steps(n_jobs, row_count, block_size, step_count):
    values, rows = np.zeros(row_count), np.arange(row_count)
    calls = [
        KernelCall(run_test_kernel, ADD, (values, rows), -1.0),
        KernelCall(run_test_kernel, ADD, (values, 2 * rows), -1.0),
    ]
    with limit_threads(n_jobs):
        for _ in range(step_count):
            run_kernels(calls, row_count, block_size)
    np.testing.assert_array_equal(values, step_count * rows)


@pytest.mark.parametrize("n_jobs", [1, 2, 7])
@pytest.mark.parametrize(("row_count", "block_size"), [(0, 4), (3, 4), (10, 4), (9, 0), (999, 8)])
def test_each_block_runs_each_call_once_and_in_order(n_jobs, row_count, block_size):
    run_steps(n_jobs, row_count, block_size, 200)


@pytest.mark.parametrize("n_jobs", [1, 2, 7])
def test_stage_sees_all_results_of_previous_stage(n_jobs):
    first, second = np.zeros(100), np.zeros(100)
    sequence = KernelSequence(
        ([KernelCall(run_test_kernel, ADD, (first, np.ones(100)), 1.0)], 100, 3),
        ([], 0, 0),
        ([KernelCall(run_test_kernel, ADD, (second, first), 1.0)], 90, 40),
    )
    with limit_threads(n_jobs):
        for _ in range(200):
            sequence.run_stages()
    np.testing.assert_array_equal(second, np.where(np.arange(100) < 90, sum(range(201)), 0))


def test_stages_after_kernel_exception_are_omitted():
    values, rows = np.zeros(40), np.arange(40)
    failing = KernelCall(run_test_kernel, RAISE, (np.zeros(40), rows), 1.0)
    later = KernelCall(run_test_kernel, ADD, (values, rows), 1.0)
    with pytest.raises(RuntimeError, match="run_test_kernel"):
        KernelSequence(([failing], 40, 4), ([later], 40, 4)).run_stages()
    assert not values.any()


def test_concurrent_callers_have_separate_jobs():
    with ThreadPoolExecutor(3) as executor:
        list(executor.map(lambda row_count: run_steps(2, row_count, 4, 500), [50, 70, 90]))


def test_blocks_run_concurrently_also_after_idle_workers_exit():
    for _ in range(2):
        values, counter = np.zeros(3), np.zeros(3, np.int64)
        with limit_threads(3):
            run_kernels([KernelCall(run_test_kernel, WAIT, (values, counter), 0.0)], 3, 1)
        assert values[0] == 3  # The first block ended only after all three had started.
        deadline = time.monotonic() + 60
        while len(kernel_pool._get_worker_group(3).stopped_workers) < 2:
            assert time.monotonic() < deadline
            time.sleep(0.005)


def test_kernel_exception_is_reported_and_leaves_pool_usable():
    call = KernelCall(run_test_kernel, RAISE, (np.zeros(40), np.arange(40)), 1.0)
    with limit_threads(2), pytest.raises(RuntimeError, match="run_test_kernel"):
        run_kernels([call], 40, 4)
    run_steps(2, 40, 4, 1)
