import numba
import numpy as np
import pytest

from drkit.evaluate.workers import profiling


def test_stopwatch_pauses_during_compilation(monkeypatch):
    now = [0.0]
    clocks = dict.fromkeys(["perf_counter", "process_time"], lambda: now[0])
    monkeypatch.setattr(profiling, "time", type("Clock", (), clocks))

    def compute_and_compile():
        now[0] += 25
        with numba.core.compiler_lock.global_compiler_lock:
            now[0] += 100
        now[0] += 5

    with profiling.STOPWATCH.time_job():
        assert profiling.profile_call(compute_and_compile)[1].seconds == 30


def test_peak_memory_counts_only_profiled_call():
    with profiling.STOPWATCH.time_job():
        large, small = (profiling.profile_call(lambda n=n: np.ones(n))[1] for n in (2**23, 10))
    assert large.peak_bytes == pytest.approx(2**26, rel=0.15)
    assert small.peak_bytes < 2**22
