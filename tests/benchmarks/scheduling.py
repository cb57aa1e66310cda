"""Bound the speed-up on many cores, from a run on one thread, and print a Markdown table.

Every task of the thread pool is timed in CPU time, and the tasks of each pool call are scheduled in
order on P cores. The time outside the pool is serial, that of BLAS included. The bound ignores the
cost of dispatch, the GIL and memory bandwidth, so measured speed-ups are lower.
"""

import argparse
import ctypes
import heapq
import signal
import sys
import time
import warnings
from collections import Counter
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from unittest import mock

import numba
import numpy as np

import drkit
from drkit.numerics import KernelSequence
from drkit.numerics.runtime import threads
from drkit.numerics.runtime.native_calls import call_record
from drkit.numerics.statistics import moments
from tests.benchmarks import data

CORE_COUNTS = (2, 8, 16)
SAMPLING_SECONDS = 0.002
#: The method, the number of rows of F50, and the target on 16 cores.
CASES = [
    *((method, 70_000, 10) for method in ("tsne", "umap", "pacmap")),
    *((method, 5000, 4) for method in ("tsne", "umap")),
    ("isomap", 20_000, 6),
    ("laplacian_eigenmaps", 70_000, 6),
    ("lle", 20_000, 6),
    ("phate", 20_000, 6),
]
clock_gettime = ctypes.CDLL(None).clock_gettime
clock_gettime.argtypes = [ctypes.c_int, ctypes.c_void_p]


def compute_makespan(durations, core_count):
    """Return when the last task ends, if each starts on the first core that becomes free."""
    loads = [0.0] * core_count
    for duration in durations:
        heapq.heapreplace(loads, loads[0] + duration)
    return max(loads)


@numba.njit("float64[:](int64[::1], int64, int64)")
def time_records(addresses, row_count, block_size):
    """Run call records on each block of rows, and return the CPU seconds of each block."""
    timespec, times = np.zeros(2, np.int64), np.empty(-(-row_count // block_size) + 1)
    for block in range(len(times)):
        clock_gettime(time.CLOCK_THREAD_CPUTIME_ID, timespec.ctypes)
        times[block] = timespec[0] + 1e-9 * timespec[1]
        start = block * block_size
        if start < row_count:
            for address in addresses:
                call_record(address, start, min(start + block_size, row_count))
    return np.diff(times)


def find_stage(frame):
    """Name the innermost function of the project on the stack, outside of its runtime."""
    while frame:
        module = frame.f_globals.get("__name__", "")
        if module.startswith("drkit") and ".runtime." not in module:
            return f"{Path(frame.f_code.co_filename).stem}.{frame.f_code.co_name}"
        frame = frame.f_back
    return "other"


class Profile:
    """The CPU seconds of one call: by serial stage, and for each task of each pool call."""

    def __init__(self, function):
        self.serial_seconds, self.pool_calls, self.is_in_pool = Counter(), [], False
        self.unassigned_seconds = 0.0
        run_tasks = threads.run_tasks
        with ExitStack() as stack:
            for module in list(sys.modules.values()):
                if getattr(module, "__dict__", {}).get("run_tasks") is run_tasks:
                    stack.enter_context(mock.patch.object(module, "run_tasks", self.time_tasks))
            stack.enter_context(
                mock.patch.object(KernelSequence, "run_stages", lambda each: self.time_stages(each))
            )
            stack.enter_context(threads.limit_threads(1))
            # A scatter matrix is split into tasks by the machine's core count.
            stack.enter_context(
                mock.patch.object(moments, "count_available_cores", return_value=CORE_COUNTS[-1])
            )
            stack.callback(
                signal.signal, signal.SIGPROF, signal.signal(signal.SIGPROF, self.record_sample)
            )
            stack.callback(signal.setitimer, signal.ITIMER_PROF, 0)
            self.serial_start = time.thread_time()
            signal.setitimer(signal.ITIMER_PROF, SAMPLING_SECONDS, SAMPLING_SECONDS)
            function()
            self.record_sample(None, None)

    def record_sample(self, signal_number, frame):
        """Assign the serial time since the last sample to the running function."""
        if not self.is_in_pool:
            now = time.thread_time()
            seconds = self.unassigned_seconds + now - self.serial_start
            self.serial_seconds[find_stage(frame)] += seconds
            self.serial_start, self.unassigned_seconds = now, 0.0

    def time_tasks(self, tasks):
        if self.is_in_pool:  # A nested call runs in the thread of its task.
            return [task() for task in tasks]
        self.stop_serial_time()
        results, times = [], [time.thread_time()]
        for task in tasks:
            results.append(task())
            times.append(time.thread_time())
        self.pool_calls.append((find_stage(sys._getframe()), np.diff(times)))
        self.serial_start, self.is_in_pool = time.thread_time(), False
        return results

    def time_stages(self, sequence):
        """Replace ``KernelSequence.run_stages``. Binding its arguments is serial."""
        is_nested = self.is_in_pool
        if not is_nested:
            self.stop_serial_time()
        for calls, row_count, block_size in sequence.stages:
            addresses = np.array([call.address for call in calls], np.int64)
            durations = time_records(addresses, row_count, max(block_size, 1))
            if not is_nested:
                stage = f"{find_stage(sys._getframe())}: {calls[0].kernel.__name__}"
                self.pool_calls.append((stage, durations))
        self.serial_start, self.is_in_pool = time.thread_time(), is_nested

    def stop_serial_time(self):
        self.is_in_pool = True
        self.unassigned_seconds += time.thread_time() - self.serial_start

    def compute_pool_seconds(self, core_count):
        seconds = Counter()
        for stage, durations in self.pool_calls:
            seconds[stage] += compute_makespan(durations, core_count)
        return seconds

    def compute_seconds(self, core_count):
        return self.serial_seconds.total() + self.compute_pool_seconds(core_count).total()

    def format_row(self, name, target=""):
        total = self.compute_seconds(1)
        bounds = [f"{total / self.compute_seconds(count):.1f}" for count in CORE_COUNTS]
        serial_share = f"{self.serial_seconds.total() / total:.1%}"
        cells = [
            name,
            f"{total:.3g}",
            str(len(self.pool_calls)),
            serial_share,
            *bounds,
            str(target),
        ]
        return f"| {' | '.join(cells)} |"

    def format_stages(self, count):
        """List the stages that take longest on the most cores, in milliseconds."""
        totals = self.compute_pool_seconds(1)
        pool_seconds = self.compute_pool_seconds(CORE_COUNTS[-1])
        lines = [
            f"  serial {1e3 * seconds:8.1f}  {stage}"
            for stage, seconds in self.serial_seconds.most_common(count)
        ]
        lines += [
            f"  pool   {1e3 * seconds:8.1f}  {stage} ({1e3 * totals[stage]:.1f} on one core)"
            for stage, seconds in pool_seconds.most_common(count)
        ]
        return "\n".join(lines)


def measure_wall_seconds(function, thread_count):
    """Return the shortest of three runs."""
    times = []
    for _ in range(3):
        start = time.perf_counter()
        with threads.limit_threads(thread_count):
            function()
        times.append(time.perf_counter() - start)
    return min(times)


def main():
    parser = argparse.ArgumentParser(prog=f"python -m {__spec__.name}", description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="METHOD/ROWS", help="such as umap/70000")
    parser.add_argument("--stages", type=int, default=6, help="how many stages to list")
    parser.add_argument(
        "--threads", type=int, nargs="+", help="measure wall time on these thread counts instead"
    )
    options = parser.parse_args()
    targets = {f"{method}/{row_count}": target for method, row_count, target in CASES}
    if options.threads:
        header = [f"{count} threads, s (speed-up)" for count in options.threads]
    else:
        bounds = [f"bound on {count}" for count in CORE_COUNTS]
        header = ["CPU s", "pool calls", "outside the pool", *bounds, "target"]
    print(f"| case | {' | '.join(header)} |\n{'|---' * (len(header) + 1)}|")
    reports = []
    for name in options.cases or targets:
        method, row_count = name.split("/")
        fit = partial(drkit.reduce, data.load_f50(int(row_count))[0], method, random_state=0)
        fit()  # Loads and compiles what the timed run needs.
        if options.threads:
            times = [measure_wall_seconds(fit, count) for count in options.threads]
            cells = [f"{seconds:.3g} ({times[0] / seconds:.2f})" for seconds in times]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)
        else:
            profile = Profile(fit)
            print(profile.format_row(name, targets.get(name, "")), flush=True)
            stages = profile.format_stages(options.stages)
            reports.append(f"\n{name}, milliseconds on {CORE_COUNTS[-1]} cores:\n{stages}")
    print("\n".join(reports))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
