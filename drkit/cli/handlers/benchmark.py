"""drkit benchmark."""

from argparse import Namespace
from pathlib import Path

from drkit.cli import outputs
from drkit.cli.cluster import get_progress_mode, use_job_backend
from drkit.cli.console import Console
from drkit.cli.inputs import get_explicit_options
from drkit.cli.suite_file import read_suite
from drkit.errors import InputError, Parameter
from drkit.evaluate.benchmark import run
from drkit.evaluate.benchmark.records import load_benchmark
from drkit.evaluate.benchmark.result import Benchmark

# These options override the keys of the same name in a suite file.
_SUITE_OPTIONS = (
    *("methods", "seeds", "n_components", "cv", "max_folds", "max_rows", "measures"),
    *("time_limit", "output_directory"),
)
_RUN_ONLY_OPTIONS = (*_SUITE_OPTIONS[1:], "data_directory", "n_jobs", "scheduler")


def run_benchmark(options: Namespace, console: Console) -> None:
    path = None if options.suite is None else Path(options.suite).expanduser()
    outputs.check_paths(Namespace(**vars(options), labels_file=None), options.suite)
    if options.export:
        from drkit.plot.benchmark.export import create_directory, export_benchmark

        create_directory(options.export)  # An invalid path must fail before the fits.
    if path and path.is_dir():
        for name in get_explicit_options(options, *_RUN_ONLY_OPTIONS):
            raise InputError(t"{Parameter(name)} needs a suite file; {path} is a directory.")
        result = load_benchmark(path).select_rows(options.datasets, options.methods)
    else:
        result = _run_suite(path, options, console)
    console.report_notes(note for note in result.notes if note.serious)
    if options.output:
        outputs.write_columns(result.table, options.output, console)
    if options.report:
        result.to_html(options.report)
        console.log_info(f"Wrote {options.report}")
    if options.export:
        export_benchmark(result, options.export)
        console.log_info(f"Wrote the figures and tables to {options.export}")
    record = {name: getattr(result, name) for name in ("table", "control", "datasets", "measures")}
    console.print_result(result.format_text(), {"ranks": result.summarize_ranks(), **record})


def _run_suite(path: Path | None, options: Namespace, console: Console) -> Benchmark:
    overrides = get_explicit_options(options, *_SUITE_OPTIONS)
    suite = read_suite(path, overrides, options.datasets, options.data_directory)
    outputs.check_paths(Namespace(**vars(options), labels_file=None), *suite.input_paths)
    console.report_notes(suite.notes)
    if directory := suite.keywords.get("output_directory"):
        console.log_info(f"Storing the results in {directory}")
    with use_job_backend(options):
        progress = get_progress_mode(options)
        return run.run_benchmark(**suite.keywords, n_jobs=options.n_jobs, progress=progress)
