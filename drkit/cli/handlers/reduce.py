"""drkit reduce."""

from argparse import Namespace
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from drkit.cli import inputs, outputs, report_output
from drkit.cli.cluster import get_progress_mode, open_block_mapper
from drkit.cli.console import Console, format_call
from drkit.cli.inputs import ReadRequest, get_explicit_options, resolve_preprocessing
from drkit.core.contract.method import Method
from drkit.core.contract.notes import Note
from drkit.core.inputs.table import Table
from drkit.core.model.info import Info
from drkit.core.pipeline.prepare import FitOptions
from drkit.core.pipeline.reduce import reduce
from drkit.core.pipeline.symmetric_input import adapt_method
from drkit.core.registry.discovery import resolve_method
from drkit.core.streaming.block_source import BlockMapper
from drkit.errors import InputError
from drkit.numerics import Array, to_dense
from drkit.tables.write import check_writable

_JSON_FIELDS = ("method", "params", "n_samples", "n_components", "feature_names", "seconds")


@dataclass(frozen=True, eq=False)
class _Reduction:
    info: Info
    table: Table  #: all rows, or the sample of a stream
    scores: Array  #: of the rows in ``table``
    keywords: dict[str, Any]  #: the preprocessing and the seed
    output_blocks: Iterable[dict[str, Any]]  #: the output columns for all rows
    input_blocks: Iterable[Table]  #: all rows


def run_reduce(options: Namespace, console: Console) -> None:
    params = inputs.get_single_method_params(options)
    method = resolve_method(options.method, params, second_view=bool(options.view))
    request = ReadRequest.from_options(options)
    outputs.check_paths(options, request.path)
    report_output.check_report_options(options)
    _check_pairwise_options(method, options)
    is_streamed = inputs.is_streamed(options)
    if options.view and (is_streamed or options.complete_rows):
        raise InputError("--view works neither on a streamed file nor with --complete-rows.")

    with open_block_mapper(options) as mapper:
        if is_streamed:
            reduction = _reduce_stream(request, method, mapper, options, console)
        else:
            reduction = _reduce_in_memory(request, method, options, console)
        info, table = reduction.info, reduction.table
        console.report_notes(info.notes)
        console.log_info(repr(replace(info, notes=())))
        if options.save:
            replace(info, schema=table.schema).save(options.save)
            console.log_info(f"Wrote {options.save}")
        blocks, tables = reduction.output_blocks, reduction.input_blocks
        rows = outputs.write_results(blocks, tables, info, options, console)
    _write_optional_outputs(reduction, options, console)

    expressions = ["table", repr(info.method), *(["y=view"] if options.view else [])]
    expressions += ["sample_weight=weights"] if options.weights else []
    keywords = get_explicit_options(options, "n_components") | reduction.keywords | params
    keywords |= get_explicit_options(options, "sample_rows") if is_streamed else {}
    call = format_call("drkit.reduce", *expressions, **keywords)
    console.script_lines.append(f"scores, info = {call}")
    small_diagnostics = {
        name: entry
        for name, entry in info.diagnostics.items()
        if np.isscalar(entry) or getattr(entry, "shape", None) == (info.n_components,)
    }
    record = {name: getattr(info, name) for name in _JSON_FIELDS}
    console.print_result(None, record | {"diagnostics": small_diagnostics, "rows": rows})


def _check_pairwise_options(method: Method, options: Namespace) -> None:
    if options.pcs is not None and (options.pcs < 1 or method.pairwise):
        raise InputError("--pcs must be at least 1, and needs a table of features.")
    if options.loadings and method.pairwise:
        raise InputError("--loadings needs a table of features.")


def _reduce_in_memory(
    request: ReadRequest,
    method: Method,
    options: Namespace,
    console: Console,
) -> _Reduction:
    view = None
    if options.view:
        view_request = request.with_keywords(features=options.view, exclude=None)
        view, request = view_request.read_table(), request.without_columns(options.view)
        console.script_lines.append(f"view = {view_request.format_call()}")
    table = inputs.read_filtered_table(_exclude_weights(request, options), options, console)
    weights = _read_weights(request, table, options, console)
    check_writable(options.output, shape=(table.X.shape[0], 0))
    adapted_method = adapt_method(table, method)
    if adapted_method is not method:
        _check_pairwise_options(adapted_method, options)
        console.report_notes([Note("precomputed", "Took the table as precomputed distances.")])
    keywords = _resolve_keywords(table, options, console, adapted_method)
    progress = get_progress_mode(options)
    scores, info = reduce(
        table,
        adapted_method,
        options.n_components,
        y=view,
        sample_weight=weights,
        progress=progress,
        **keywords,
    )
    results = {"dim": scores}
    if options.pcs:
        pca_keywords = _resolve_keywords(table, options, console, resolve_method("pca", {}))
        results["pc"] = reduce(table, "pca", options.pcs, sample_weight=weights, **pca_keywords)[0]
    columns = outputs.prepend_metadata(table, results)
    return _Reduction(info, table, scores, keywords, [columns], [table])


def _exclude_weights(request: ReadRequest, options: Namespace) -> ReadRequest:
    return request.without_columns([options.weights] if options.weights else [])


def _read_weights(request: ReadRequest, table: Table, options: Namespace, console: Console) -> Any:
    if not options.weights:
        return None
    is_streamed = inputs.is_streamed(options)
    return inputs.read_column(request, table, options.weights, "weights", console, is_streamed)


def _resolve_keywords(
    table: Table, options: Namespace, console: Console, method: Method
) -> dict[str, Any]:
    keywords = resolve_preprocessing(options, method, is_single=True)
    keywords = inputs.adapt_standardization(keywords, table, options, console)
    return keywords | get_explicit_options(options, "random_state", "target")


def _reduce_stream(
    request: ReadRequest,
    method: Method,
    mapper: BlockMapper,
    options: Namespace,
    console: Console,
) -> _Reduction:
    from drkit.core.pipeline.fit_streaming import build_stream_config, fit_blocks

    weights_request, request = request, _exclude_weights(request, options)
    unfiltered_request = request.with_keywords(complete_rows=None)
    blocks = replace(unfiltered_request.read_blocks(), map_blocks=mapper)
    head = next(iter(blocks))
    console.report_notes(head.notes)
    method = adapt_method(head, method)
    keywords = _resolve_keywords(head, options, console, method)
    fit_options = FitOptions(progress=get_progress_mode(options), **keywords)
    config = build_stream_config(method, fit_options, options.sample_rows)
    # Missing values in columns that will be dropped must not stop the pass that counts them.
    counting_config = replace(config, missing="mean") if config.missing == "error" else config
    summary = blocks.summarize(counting_config, None)
    names = head.feature_names or ()  # The categorical columns follow these.
    fractions = summary.statistics.missing_counts[: len(names)] / summary.n_rows
    request = inputs.exclude_mostly_missing(request, names, fractions, options.max_missing, console)
    if request != unfiltered_request or (counting_config is not config and fractions.any()):
        blocks = replace(request.read_blocks(), map_blocks=mapper)
        head, summary = next(iter(blocks)), blocks.summarize(config, None)
    check_writable(options.output, shape=(summary.n_rows, 0))
    weights = _read_weights(weights_request, head, options, console)
    fit_options = replace(fit_options, sample_weight=weights)
    first_pass = summary if weights is None else None
    sample, scores, info = fit_blocks(
        blocks, None, method, options.n_components, fit_options, options.sample_rows, first_pass
    )
    models = {"dim": info}
    if options.pcs:
        pca = resolve_method("pca", {})
        pca_options = FitOptions(
            sample_weight=weights, **_resolve_keywords(head, options, console, pca)
        )
        models["pc"] = fit_blocks(blocks, None, pca, options.pcs, pca_options)[2]
    console.script_lines.append(f"table = {request.format_call('read_blocks')}")
    table = replace(head, X=sample.X, y=sample.y, ids=None, set_aside={}, categories={})
    table = _decode_categories(table, info) if info.preprocessing.encoding else table
    output_blocks = mapper(partial(outputs.transform_block, models), blocks)
    return _Reduction(info, table, scores, keywords, output_blocks, blocks)


def _decode_categories(sample: Table, info: Info) -> Table:
    """Convert a stream's sample, whose ``X`` has a column of level codes for each category."""
    frame = info.preprocessing.decode_rows(to_dense(sample.X), info.feature_names)
    width = len(sample.feature_names or ())
    categories = {
        name: frame[name].to_numpy(object, na_value=None) for name in frame.columns[width:]
    }
    return replace(sample, X=frame.iloc[:, :width].astype(float).to_numpy(), categories=categories)


def _write_optional_outputs(reduction: _Reduction, options: Namespace, console: Console) -> None:
    info, table, scores = reduction.info, reduction.table, reduction.scores
    if options.save_schema and table.schema:
        table.schema.save(options.save_schema)
        console.log_info(f"Wrote {options.save_schema}")
    if options.loadings:
        columns = outputs.tabulate_loadings(info, table, scores, console)
        outputs.write_columns(columns, options.loadings, console)
    if options.diagnostics:
        outputs.write_columns(outputs.tabulate_diagnostics(info), options.diagnostics, console)
    if options.plot:
        from drkit.plot import embedding

        ids = table.ids if options.plot_ids else None
        figure = embedding(scores, table.y, info=info, ids=ids, color_name=table.label_name)
        outputs.save_plot(figure, options.plot, console)
    if len(scores) < info.n_samples:  # The rows of a stream's sample are named by their numbers.
        table = replace(table, ids=info.diagnostics["sampled_rows"] + 1, id_name="row")
    report_output.write_report(options, console, table, scores, info)
