"""Run a benchmark, and resume it from its stored results."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any, Literal

from drkit.core.contract.measure import Measure
from drkit.core.contract.notes import Note, emit_warnings
from drkit.core.inputs.validation import check_integer
from drkit.core.pipeline.n_components import ComponentRequest
from drkit.core.registry.discovery import get_registry
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.evaluate import quality
from drkit.evaluate.benchmark import sources
from drkit.evaluate.benchmark.evaluation import Job, Protocol, evaluate_job
from drkit.evaluate.benchmark.fingerprint import compute_fingerprint
from drkit.evaluate.benchmark.methods import get_requested_dimension, resolve_methods
from drkit.evaluate.benchmark.plan import DatasetPlan, RunSettings, plan_dataset
from drkit.evaluate.benchmark.records import (
    RESERVED_NAMES,
    build_benchmark,
    describe_measure,
    read_current_records,
)
from drkit.evaluate.benchmark.result import Benchmark, select_dimension
from drkit.evaluate.benchmark.storage import ResultStore, describe_environment
from drkit.evaluate.model_selection.candidates import Candidate
from drkit.evaluate.workers.executor import ExecutorOptions, open_executor
from drkit.evaluate.workers.protocol import Failure
from drkit.utils.files import FilePath
from drkit.utils.progress import track_progress

type _Record = dict[str, Any]


def run_benchmark(
    datasets: Mapping[str, Any],
    methods: Any,
    seeds: int | Iterable[int] = 3,
    output_directory: FilePath | None = None,
    *,
    n_components: ComponentRequest = 2,
    cv: Any = 5,
    max_folds: int | None = None,
    measures: quality.Measures = None,
    n_neighbors: int | None = None,
    time_limit: float | None = None,
    n_jobs: int | None = None,
    progress: bool | Literal["auto"] = "auto",
    **options: Any,
) -> Benchmark:
    """Evaluate methods on several data sets with several seeds, for ranks and statistical tests.

    Each data set, method and seed is evaluated as in `compare`: the folds give the held-out score,
    and a fit to all rows gives the time and the quality measures. All input is validated before
    the first fit. Under joblib's Dask backend, the fits run on the cluster.

    Parameters
    ----------
    datasets : mapping of str to data set
        Each value is a pair ``(X, y)``, an X without a target, a Table, a path for `read_table`,
        or a ``Manifold``. It can also be a dict with one of those as ``"data"``, and optionally
        ``"y"``, ``"groups"`` and any of ``options`` for this data set alone.
    methods : str, Method, scikit-learn transformer, or a list or dict of those
        The keys of a dict name the methods, and ``"all"`` is every installed method. A pair such
        as ``("umap", {"n_neighbors": [5, 50]})`` is a grid, with one method for each combination.
        In a dict, ``"umap": {"n_neighbors": [5, 50]}`` means the same.
    seeds : int or iterable of int, default=3
        The seeds, or their count from 0. A seed determines the folds and the fits.
    output_directory : str or path-like, optional
        Where each result is stored on completion. A later call computes only the results that
        are missing, or whose data, parameters or code have changed.
    n_components : int, float, str, DimensionEstimator or None, default=2
        As in `compare`: a count is an upper bound.
    cv : int or scikit-learn splitter, default=5
        The folds.
    max_folds : int, optional
        How many of the folds are scored. With 1, each seed is a single training and test split.
    measures : str, Measure or iterable of those, optional
        Scalar quality measures. By default, all installed ones that have a `Measure.group`.
    n_neighbors : int, optional
        The neighborhood size of the measures, as in `quality`.
    time_limit : float, optional
        The timeout of each fit in seconds. A stored timeout is retried under a higher limit.
    n_jobs : int, optional
        The number of concurrent single-threaded fits, as in `compare`.
    progress : bool or "auto", default="auto"
        Whether to show a progress bar on stderr. ``"auto"`` shows it for long interactive runs.
    **options
        Defaults for all data sets: the preprocessing keywords of `compare` such as ``standardize``
        and ``missing``, and its ``metric``, ``target``, ``detect_ids``, ``model`` and ``scoring``.
        ``max_rows`` draws a stratified subsample of a larger data set, with ``subsample_seed``.

    Returns
    -------
    Benchmark

    Raises
    ------
    InputError
        If a data set, a method or a parameter is invalid. A fit that fails is a row of the table.

    See Also
    --------
    load_benchmark : Read the results in an output directory.

    Examples
    --------
    >>> datasets = {"roll": drkit.datasets.swiss_roll(300), "helix": drkit.datasets.helix(300)}
    >>> benchmark = drkit.run_benchmark(datasets, ["pca", "random_projection"], seeds=2)
    >>> benchmark.compute_ranks("stress").index[0]
    'pca'
    """
    executor_options = ExecutorOptions(n_jobs, time_limit, progress)
    sources.check_keys(options, list(sources.DATASET_DEFAULTS))
    if not isinstance(datasets, Mapping) or not datasets:
        raise InputError("datasets must be a dict from names to data sets, with at least one.")
    candidates = resolve_methods(methods, n_components)
    settings = RunSettings(
        read_seeds(seeds),
        cv if hasattr(cv, "split") and not isinstance(cv, str) else check_integer("cv", cv, 2),
        None if max_folds is None else check_integer("max_folds", max_folds, 1),
        resolve_benchmark_measures(measures),
        n_neighbors,
        select_dimension(map(get_requested_dimension, candidates)) or 2,
    )
    plans = _plan_datasets(datasets, options, candidates, settings)
    notes = [
        Note(note.code, Message(t"{name}: {note.message}"), note.serious)
        for name, plan in zip(datasets, plans, strict=True)
        for note in plan.notes
    ]
    emit_warnings(notes)
    hashes = {measure.name: compute_fingerprint(measure) for measure in settings.measures}
    manifest = {
        "datasets": [plan.description for plan in plans],
        "measures": [describe_measure(measure) for measure in settings.measures],
        "measure_hashes": hashes,
        "notes": [asdict(note) for note in notes],
        "rows": [row for plan in plans for row in plan.rows],
    }
    records: dict[str, _Record] = {}
    store = None if output_directory is None else ResultStore(output_directory)
    if store:
        store.start_run(manifest)
        stored = read_current_records(store, manifest)
        records = {key: row for key, row in stored.items() if not _needs_retry(row, time_limit)}
    keys = {key for plan in plans for key in plan.jobs} - records.keys()
    completed = _compute_records(plans, keys, executor_options)
    for key, record in track_progress(
        completed, "benchmark", progress if keys else False, len(keys)
    ):
        finished = datetime.now(UTC).isoformat(timespec="seconds")
        limit = None if time_limit is None else float(time_limit)
        records[key] = record | {"finished": finished, "time_limit": limit, "measures": hashes}
        if store:
            store.write_record(key, records[key])
    benchmark = build_benchmark(manifest, records)
    if store:
        store.write_table(benchmark.table)
    return benchmark


def read_seeds(seeds: Any) -> list[int]:
    """Validate a count of seeds, or the seeds themselves."""
    if not isinstance(seeds, Iterable) or isinstance(seeds, str):
        return list(range(check_integer(Parameter("seeds"), seeds, 1)))
    values = [check_integer("Each seed", seed, 0) for seed in seeds]
    if not values or len(set(values)) < len(values):
        raise InputError(t"{Parameter('seeds')} must be one or more distinct seeds; got {values}.")
    return values


def resolve_benchmark_measures(measures: quality.Measures) -> list[Measure]:
    """Instantiate the measures, and require that each can be a column of the table."""
    catalog = get_registry().measures
    if measures is None:
        measures = [name for name in catalog if catalog[name].scalar and catalog[name].group]
    resolved = quality.resolve_measures(measures)
    if curves := [measure.name for measure in resolved if not measure.scalar]:
        raise InputError(f"A benchmark needs scalar measures; got {format_list(curves)}.")
    names = [*RESERVED_NAMES, *(measure.name for measure in resolved)]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise InputError(f"Two columns would be named {format_list(sorted(repeated))}.")
    return resolved


def _plan_datasets(
    datasets: Mapping[str, Any],
    options: Mapping[str, Any],
    candidates: list[Candidate],
    settings: RunSettings,
) -> list[DatasetPlan]:
    """Plan each data set, or raise one error that lists all invalid ones."""
    plans, problems = [], []
    for name, entry in datasets.items():
        try:
            source = sources.read_source(entry, options, candidates)
            plans.append(plan_dataset(str(name), source, settings))
        except InputError as error:
            problems.append(t"datasets.{name}: {error.message}")
    if problems:
        raise InputError(Message.from_items(problems, "\n"))
    return plans


def _needs_retry(record: _Record, time_limit: float | None) -> bool:
    is_timeout = record["status"] == "timeout"
    return is_timeout and (time_limit is None or time_limit > record["time_limit"])


def _compute_records(
    plans: list[DatasetPlan], keys: set[str], options: ExecutorOptions
) -> Iterator[tuple[str, _Record]]:
    """Yield the key and the record of each job on completion, one data set after another.

    A crash counts only if it recurs. A signal that ends the whole run can reach a worker first.
    """
    remaining = set(keys)
    for plan in plans:
        pending = [key for key in plan.jobs if key in remaining]
        pending.sort(key=lambda key: plan.jobs[key].seed)
        remaining -= set(pending)
        if not pending:
            continue
        with open_executor(plan.protocol, options) as executor:
            for attempt in ("first", "last"):
                jobs, crashed = [plan.jobs[key] for key in pending], []
                for index, output in executor.iterate_results(_run_job, jobs, attempt):
                    if not isinstance(output, Failure):
                        yield pending[index], output
                    elif output.status == "crashed" and attempt == "first":
                        crashed.append(pending[index])
                    else:
                        yield pending[index], vars(output) | describe_environment()
                pending = crashed


def _run_job(protocol: Protocol, job: Job) -> _Record:
    return evaluate_job(protocol, job) | describe_environment()
