"""drkit compare, inspect, dimension, tune and stability."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from drkit.cli import inputs, outputs, report_output
from drkit.cli.cluster import get_progress_mode, use_job_backend
from drkit.cli.console import Console, format_call
from drkit.cli.inputs import ReadRequest, get_explicit_options, resolve_preprocessing
from drkit.core.contract.method import Method
from drkit.core.registry.discovery import get_registry, resolve_method
from drkit.errors import InputError, Message, format_suggestion
from drkit.evaluate.compare import compare
from drkit.evaluate.compare_result import Comparison
from drkit.evaluate.dimension import estimate_dimension
from drkit.evaluate.inspection import inspect
from drkit.evaluate.stability import stability
from drkit.evaluate.tune import tune
from drkit.evaluate.tune_result import Tuning

# These options are passed on unchanged, by each command that has them.
_FORWARDED = (
    *("n_components", "cv", "model", "scoring", "target", "time_limit", "random_state"),
    *("detect_ids", "n_permutations"),
)
# The keyword that receives the column that each of these options names.
_COLUMN_KEYWORDS = {"groups": "groups", "weights": "sample_weight"}


def run_compare(options: Namespace, console: Console) -> None:
    report_output.check_report_options(options)
    methods = _build_methods(options.methods or [], inputs.get_method_params(options))
    keywords = resolve_preprocessing(options, *methods) | {"methods": methods or None}
    keywords |= get_explicit_options(options, "metric")
    result = _run_evaluation(compare, keywords, options, console)
    console.report_notes(result.notes)
    table = result.table.reset_index()
    _write_outputs(table, lambda plot: plot.grid(result), options, console)
    report_output.write_report(options, console, result)
    record = {"table": table, "recommended": result.recommended, "ties": result.ties}
    _print_scores(result, record, options, console)


def run_tune(options: Namespace, console: Console) -> None:
    keywords = _get_method_keywords(options) | get_explicit_options(options, "subsample")
    keywords["grid"] = dict(options.grid) or None
    result = _run_evaluation(tune, keywords, options, console)
    console.report_notes(result.notes)
    _write_outputs(result.table, lambda plot: plot.tuning(result), options, console)
    fields = ["table", "best_params", "recommended", "ties", "score", "score_std", "scoring"]
    record = {name: getattr(result, name) for name in (*fields, "chance", "p_value")}
    _print_scores(result, record, options, console)


def run_stability(options: Namespace, console: Console) -> None:
    counts = get_explicit_options(options, "n_seeds", "n_clusters")
    keywords = _get_method_keywords(options) | counts | {"sweep": dict(options.sweep) or None}
    result = _run_evaluation(stability, keywords, options, console)
    table = result.table.reset_index(drop=result.parameter is None)
    _write_outputs(table, lambda plot: plot.stability(result), options, console)
    record = {"table": table, "parameter": result.parameter, "stable_range": result.stable_range}
    console.print_result(result.format_text(), record)


def run_dimension(options: Namespace, console: Console) -> None:
    params = dict(options.param)
    estimator = get_registry().dimension_estimators[options.method](**params)
    keywords = {"method": options.method} | resolve_preprocessing(options) | params
    result = _run_evaluation(estimate_dimension, keywords, options, console)
    console.report_notes(result.notes)
    _write_outputs(dict(result.curve), lambda plot: plot.scree(result), options, console)
    if result.estimate is not None:
        console.log_info(f"{estimator.name} gives {result.estimate:.2f} before rounding")
    record = {name: getattr(result, name) for name in ("dimension", "estimate", "curve")}
    console.print_result(str(result.dimension), {"method": estimator.name} | record)


def run_inspect(options: Namespace, console: Console) -> None:
    request = ReadRequest.from_options(options)
    outputs.check_paths(options, request.path)
    result = inspect(request.read_table())
    columns = result.columns.rename_axis("feature").reset_index()
    if options.output:
        outputs.write_columns(columns, options.output, console)
    console.script_lines += [f"table = {request.format_call()}", "result = drkit.inspect(table)"]
    fields = ("n_samples", "n_features", "suggestions", "keywords", "outlying_rows")
    record = {name: getattr(result, name) for name in fields}
    findings = [asdict(note) for note in result.findings]
    console.print_result(result.format_text(), record | {"findings": findings, "columns": columns})


def _print_scores(
    result: Comparison | Tuning, record: dict[str, Any], options: Namespace, console: Console
) -> None:
    text = result.format_text()
    if options.confusion:
        matrix = result.compute_confusion_matrix()
        text = Message(t"{text}\nHeld-out predictions of the best result:\n{matrix.to_string()}")
        counts = {"classes": matrix.index.tolist(), "counts": matrix.to_numpy()}
        record = record | {"confusion_matrix": counts}
    console.print_result(text, record)


def _run_evaluation(
    function: Callable[..., Any], keywords: dict[str, Any], options: Namespace, console: Console
) -> Any:
    """Read the table, and call ``function`` on it with ``keywords`` and the shared options."""
    request = ReadRequest.from_options(options)
    outputs.check_paths(options, request.path)
    columns = get_explicit_options(options, *_COLUMN_KEYWORDS)
    feature_request = request.without_columns(list(columns.values()))
    table = inputs.read_filtered_table(feature_request, options, console)
    keywords = inputs.adapt_standardization(keywords, table, options, console)
    if table.schema and table.schema.content == "distances":
        keywords = keywords | {"standardize": False, "missing": "error"}  # The defaults for pairs.
        keywords |= get_explicit_options(options, "standardize", "missing")
    keywords = keywords | get_explicit_options(options, *_FORWARDED)
    expressions = [f"{_COLUMN_KEYWORDS[option]}={option}" for option in columns]
    call = format_call(f"drkit.{function.__name__}", "table", *expressions, **keywords)
    for option, column in columns.items():
        values = inputs.read_column(request, table, column, option, console)
        keywords[_COLUMN_KEYWORDS[option]] = values
    console.script_lines.append(f"result = {call}")
    with use_job_backend(options):
        progress = get_progress_mode(options)
        return function(table, n_jobs=options.n_jobs, progress=progress, **keywords)


def _get_method_keywords(options: Namespace) -> dict[str, Any]:
    params = inputs.get_single_method_params(options)
    method = resolve_method(options.method, params)
    preprocessing = resolve_preprocessing(options, method, is_single=True)
    return {"method": options.method} | preprocessing | params


def _write_outputs(
    table: Any, build_figure: Callable[[Any], Any], options: Namespace, console: Console
) -> None:
    """Write -o and --plot. ``build_figure`` receives ``drkit.plot``, which is slow to import."""
    if options.output:
        outputs.write_columns(table, options.output, console)
    if options.plot:
        from drkit import plot

        outputs.save_plot(build_figure(plot), options.plot, console)


def _build_methods(names: list[str], assignments: dict[str, Any]) -> list[Method]:
    """Instantiate the methods. ``tsne.x`` sets ``x`` on one, and ``x`` on all that have it."""
    catalog = get_registry().methods
    configurations: list[tuple[type[Method], dict[str, Any]]] = [(catalog[n], {}) for n in names]
    for key, value in assignments.items():
        prefix, _, name = key.rpartition(".")
        targets = [
            params
            for method, params in configurations
            if (method is catalog[prefix] if prefix else name in method.model_fields)
        ]
        if not targets:
            fields = (field for method, _ in configurations for field in method.model_fields)
            hint = "" if prefix else format_suggestion(name, fields)
            raise InputError(f"No method in --methods takes {key!r}.{hint}")
        for params in targets:
            params[name] = value
    return _MethodList(method(**params) for method, params in configurations)


class _MethodList(list[Method]):
    """A list whose ``repr`` is Python code that creates the methods."""

    def __repr__(self) -> str:
        def format_method(method: Method) -> str:
            name = repr(get_registry().methods.get_name(type(method)))
            params = [f"{key}={getattr(method, key)!r}" for key in sorted(method.model_fields_set)]
            return format_call("drkit.Reducer", name, *params) if params else name

        return f"[{', '.join(map(format_method, self))}]"
