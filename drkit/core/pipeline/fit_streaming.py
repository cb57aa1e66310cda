"""Fit from a stream summary: to all rows if the method streams, and otherwise to the sample."""

import time
from dataclasses import replace
from typing import Any

from drkit.core.contract.method import Method
from drkit.core.contract.notes import Note
from drkit.core.inputs.features import read_features
from drkit.core.inputs.normalization import Normalization
from drkit.core.inputs.preprocessing_steps import Preprocessing
from drkit.core.inputs.validation import check_integer
from drkit.core.model.info import Info
from drkit.core.pipeline.distant_rows import include_distant_rows
from drkit.core.pipeline.fit import run_pipeline
from drkit.core.pipeline.n_components import ComponentRequest
from drkit.core.pipeline.prepare import FitOptions, Precomputed
from drkit.core.pipeline.sample_weights import read_sample_weights
from drkit.core.streaming.block_source import BlockSource
from drkit.core.streaming.reservoir import RowSample
from drkit.core.streaming.summary import StreamConfig, StreamSummary
from drkit.errors import InputError, Message, Parameter, format_count
from drkit.numerics import Array

# These notes are dropped, because they would count the rows of the sample and not of the table.
_ROW_COUNT_NOTES = ("unlabelled_rows", "duplicate_rows", "zero_rows")


def build_stream_config(
    method: Method, options: FitOptions, sample_rows: Any = None
) -> StreamConfig:
    """Validate the options before any block is read, and return what to collect for ``method``."""
    if method.pairwise or options.graph is not None:
        raise InputError("Precomputed input and graph= need X in memory, not in blocks.")
    if sample_rows is not None:
        sample_rows = check_integer(Parameter("sample_rows"), sample_rows, 10)
    options.check_method(method)
    traits, seed = method.get_active_traits(), int(options.create_rng().integers(2**63))
    return StreamConfig(
        traits=traits,
        missing=options.missing,
        seed=seed,
        sample_rows=sample_rows,
        categorical=options.resolve_categorical_columns(method),
        normalization=options.normalization,
    )


def fit_blocks(
    blocks: BlockSource,
    y: Any,
    method: Method,
    n_components: ComponentRequest,
    options: FitOptions,
    sample_rows: Any = None,
    first_pass: StreamSummary | None = None,
) -> tuple[RowSample, Array, Info]:
    """Summarize the blocks and fit. Return the sampled rows, their scores, and the model.

    ``first_pass`` is a summary of the same blocks for the same method and seed. It saves one pass.
    """
    started = time.perf_counter()
    config = build_stream_config(method, options, sample_rows)
    weights = read_sample_weights(options.sample_weight, method)
    summary = (
        replace(first_pass, config=config) if first_pass else blocks.summarize(config, y, weights)
    )
    if summary.encoding:
        config = replace(config, encoder=summary.encoding.build_steps(method, options))
        summary = blocks.summarize(config, y, weights)
    if summary.needs_fill and not summary.is_complete:
        summary = blocks.summarize(replace(summary.config, fill=summary.resolve_fill()), y, weights)
    # A projection extrapolates, and distant rows would get too much weight in its axes.
    is_projection = config.streams or config.traits.linear or config.traits.categorical != "none"
    if not (summary.is_complete or is_projection or weights is not None):
        summary = include_distant_rows(summary, blocks, y, method, options)
    scores, info = fit_summary(summary, method, n_components, options)
    return summary.sample, scores, replace(info, seconds=time.perf_counter() - started)


def extend_summary(
    summary: StreamSummary | None, config: StreamConfig, X: Any, y: Any
) -> StreamSummary:
    """Return ``summary`` with one more batch.

    The batches up to the first one with a missing value determine the fill values of all batches.
    """
    if config.categorical or config.normalization not in (None, "hellinger", "l2"):
        raise InputError(
            t"partial_fit sees each batch once, so it can learn neither levels nor the constants "
            t"of a {Parameter('normalization')} other than 'hellinger' and 'l2'. Pass all blocks "
            t"to fit, for example as a Dask frame or the result of read_blocks."
        )
    if config.normalization:
        width = len(summary.statistics.mean) if summary else read_features(X).X.shape[1]
        encoder = Preprocessing(width, "float64", normalization=Normalization(config.normalization))
        config = replace(config, encoder=encoder)
    if summary is not None:
        names = summary.feature_names or ()
        config = replace(config, feature_names=names, fill=summary.config.fill)
    batch = StreamSummary.from_block(config, summary.n_rows if summary else 0, X, y)
    merged = summary.merge(batch) if summary else batch
    if not merged.needs_fill:
        return merged
    config = replace(config, fill=merged.resolve_fill())
    return extend_summary(summary and replace(summary, config=config), config, X, y)


def fit_summary(
    summary: StreamSummary, method: Method, n_components: ComponentRequest, options: FitOptions
) -> tuple[Array, Info]:
    """Return the scores of the sampled rows, and the model for all rows."""
    sample, fill = summary.sample, summary.resolve_fill()
    statistics = None if summary.is_complete else summary.build_dataset_statistics(fill)
    precomputed = Precomputed(statistics=statistics, moments=summary.moments)
    rows, options = summary.read_rows(sample), replace(options, sample_weight=sample.weights)
    scores, info = run_pipeline(rows, sample.y, method, n_components, options, precomputed)
    info = replace(info, schema=summary.schema)
    if summary.is_complete:
        return scores, info
    notes = [note for note in info.notes if note.code not in _ROW_COUNT_NOTES]
    notes.append(_build_sampling_note(summary, info, isinstance(n_components, str)))
    diagnostics = {**info.diagnostics, "sampled_rows": sample.indices}
    info = replace(info, n_samples=summary.n_rows, diagnostics=diagnostics, notes=tuple(notes))
    return scores, info


def _build_sampling_note(summary: StreamSummary, info: Info, is_estimated: bool) -> Note:
    """Say which results come from the sample. ``is_estimated`` refers to ``n_components``."""
    kind = "random" if summary.classes is None else "stratified"
    sample = f"a {kind} sample of {len(summary.sample.codes):,}"
    if summary.moments is None:
        distant_count = int((summary.sample.priorities < 0).sum())
        distant = f" It includes {format_count(distant_count, 'row')} for being far from the rest."
        message = Message(
            t"{info.method} was fitted on {sample} of the {summary.n_rows:,} rows, and transforms "
            t"the others as new rows. {Parameter('sample_rows', ...)} sets the sample size."
            t"{distant if distant_count else ''}"
        )
        return Note("sampled", message)
    has_missing = summary.statistics.missing_counts.any()
    uses_sample = {
        "per-row diagnostics": True,
        "predict": info.labelled is not None,
        "the medians": has_missing and summary.config.missing == "median",
        "the dimension estimate": is_estimated,
    }
    uses = " and ".join(use for use, applies in uses_sample.items() if applies)
    text = f"The axes are exact for all {summary.n_rows:,} rows; {sample} is used for {uses}."
    return Note("streamed", text)
