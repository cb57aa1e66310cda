"""The executor on which compare, tune and stability run their jobs."""

import pickle
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, Literal

import joblib

from drkit.core.pipeline.prepare import FitOptions
from drkit.errors import InputError, Parameter
from drkit.evaluate.workers.pool import cancel_run, run_in_worker
from drkit.evaluate.workers.protocol import Failure, SharedPayload, pickle_for_worker
from drkit.numerics import check_n_jobs, count_available_cores, get_available_memory
from drkit.utils.progress import track_progress

# Heuristic memory use of a worker: bytes for its libraries, and a number of copies of the data.
_WORKER_BASE_BYTES, _DATA_COPY_COUNT = 300 * 2**20, 5
# Heuristic: on small data, starting a process for each of many cores costs more than the fits.
# The default is this many workers, and one more for each so many bytes of payload.
_BASE_WORKER_COUNT, _BYTES_PER_EXTRA_WORKER = 4, 2**16


@dataclass(frozen=True)
class ExecutorOptions:
    n_jobs: int | None = None
    time_limit: float | None = None  #: seconds for one job, excluding start-up and compilation
    progress: bool | Literal["auto"] = "auto"

    def __post_init__(self) -> None:
        FitOptions(progress=self.progress)  # Validates it.
        check_n_jobs(self.n_jobs)
        limit = self.time_limit
        if limit is not None and not (isinstance(limit, Real) and limit > 0):
            raise InputError(t"{Parameter('time_limit')} must be a positive number; got {limit!r}.")


@dataclass(frozen=True, eq=False)
class Executor[Shared]:
    """Runs jobs on shared data.

    joblib dispatches the jobs to threads, or to the backend that ``parallel_config`` names. On any
    backend a job runs single-threaded in a worker process, so its result is the same.
    """

    shared: Shared
    _options: ExecutorOptions
    _payload_bytes: int
    _build_task: Callable[..., Any]  #: from a job's index, group and call to joblib's task

    def run_jobs[Job, Result](
        self,
        function: Callable[[Shared, Job], Result],
        jobs: Sequence[Job],
        stage: str,
        get_job_group: Callable[[Job], Hashable] = id,
    ) -> list[Result | Failure]:
        """Return ``function(shared, job)`` or a `Failure` for each job, in order.

        After a job fails, later jobs of its group in this stage may be skipped. They get the same
        failure. ``stage`` also labels the progress bar.
        """
        if not jobs:
            return []
        results: list[Any] = [None] * len(jobs)
        completed = self.iterate_results(function, jobs, stage, get_job_group)
        for index, result in track_progress(completed, stage, self._options.progress, len(jobs)):
            results[index] = result
        return results

    def iterate_results[Job, Result](
        self,
        function: Callable[[Shared, Job], Result],
        jobs: Sequence[Job],
        stage: str,
        get_job_group: Callable[[Job], Hashable] = id,
    ) -> Iterator[tuple[int, Result | Failure]]:
        """Run the jobs as `run_jobs` does, and yield each index and result on completion."""
        if not jobs:
            return
        unsent: list[tuple[int, Failure]] = []
        pickled_function = pickle_for_worker(function)

        def generate_tasks() -> Iterator[Any]:
            for index, job in enumerate(jobs):
                try:
                    call = pickled_function, pickle_for_worker(job)
                    yield self._build_task(index, (stage, get_job_group(job)), call)
                except InputError as error:
                    unsent.append((index, Failure.from_error(error)))

        completed = joblib.Parallel(
            self._count_workers(), prefer="threads", batch_size=1, return_as="generator_unordered"
        )(generate_tasks())
        for index, result in completed:
            yield index, result if isinstance(result, Failure) else pickle.loads(result)
        yield from unsent

    def _count_workers(self) -> int:
        """Return the requested count, or else one that suits the cores, memory and data size."""
        backend = joblib.parallel.get_active_backend(prefer="threads")[0]
        n_jobs = self._options.n_jobs or joblib.parallel.get_active_backend()[1]
        if n_jobs or not getattr(backend, "uses_threads", False):
            return int(n_jobs or -1)
        worker_bytes = _WORKER_BASE_BYTES + _DATA_COPY_COUNT * self._payload_bytes
        max_count = min(count_available_cores(), get_available_memory() // worker_bytes)
        useful_count = _BASE_WORKER_COUNT + self._payload_bytes // _BYTES_PER_EXTRA_WORKER
        return max(1, min(max_count, useful_count))


@contextmanager
def open_executor[Shared](shared: Shared, options: ExecutorOptions) -> Iterator[Executor[Shared]]:
    """Yield an executor for ``shared``. On exit, kill its unfinished jobs and free its data."""
    payload = SharedPayload(pickle_for_worker(shared), options.time_limit)
    build_task = partial(joblib.delayed(run_in_worker), payload)
    with ExitStack() as stack:
        if client := getattr(joblib.parallel.get_active_backend()[0], "client", None):
            from drkit.evaluate.workers import dask_backend  # Dask is an optional dependency.

            future = stack.enter_context(dask_backend.scatter_payload(payload, client))
            build_task = partial(joblib.delayed(dask_backend.run_on_cluster), future)
        try:
            yield Executor(shared, options, len(payload.content), build_task)
        finally:
            payload.is_canceled = True
            cancel_run(payload.run_id)
