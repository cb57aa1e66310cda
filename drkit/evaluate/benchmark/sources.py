"""Read, validate and subsample the data sets of a benchmark."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from drkit.core.contract.notes import Note
from drkit.core.inputs.alignment import check_row_alignment
from drkit.core.inputs.annotated import resolve_obs_column
from drkit.core.inputs.preprocessing_options import PreprocessingOptions
from drkit.core.inputs.subjects import find_subjects
from drkit.core.inputs.table import Table
from drkit.core.inputs.targets import resolve_y
from drkit.core.inputs.validation import check_choice, check_integer, check_metric
from drkit.core.pipeline.symmetric_input import adapt_method
from drkit.errors import InputError, format_list, format_suggestion
from drkit.evaluate.model_selection import dataset, identifiers
from drkit.evaluate.model_selection.candidates import Candidate, apply_metric
from drkit.evaluate.model_selection.dataset import Dataset
from drkit.evaluate.model_selection.scoring import DownstreamScorer, infer_target_kind
from drkit.evaluate.model_selection.splitting import Splitter
from drkit.evaluate.model_selection.target import Target
from drkit.numerics import Metric
from drkit.tables.read import read_table

#: The keywords that are forwarded to `read_dataset`, with their defaults.
PREPROCESSING_DEFAULTS: dict[str, Any] = asdict(PreprocessingOptions())
#: The options that a run sets for all data sets, and that each data set can override.
DATASET_DEFAULTS: dict[str, Any] = PREPROCESSING_DEFAULTS | {
    "metric": None,
    "target": "auto",
    "detect_ids": True,
    "max_rows": None,
    "subsample_seed": 0,
    "model": "auto",
    "scoring": None,
}
#: The keys that only one data set can have.
SOURCE_KEYS = ("data", "y", "groups")


@dataclass(frozen=True, eq=False)
class Source:
    """A validated data set, with the candidates as they are configured for it."""

    data: Dataset
    splitter: Splitter
    metric: Metric
    candidates: list[Candidate]
    options: Mapping[str, Any]
    notes: list[Note]


def check_keys(keys: Any, valid: Sequence[str]) -> None:
    """Raise an InputError for the first key that is not valid."""
    for key in keys:
        if key not in valid:
            hint = format_suggestion(str(key), valid) or f" Expected {format_list(valid, 30)}."
            raise InputError(f"Unknown option {key!r}.{hint}")


def check_option(name: str, value: Any) -> None:
    """Validate one of `DATASET_DEFAULTS`, as far as that needs no data."""
    if name in PREPROCESSING_DEFAULTS:
        PreprocessingOptions(**{name: value})
    elif name in ("model", "scoring"):
        DownstreamScorer(Target(np.empty(0)), **{name: value})
    elif name == "target":
        check_choice(name, value, ("auto", "labels", "numeric"))
    elif name == "detect_ids":
        check_choice(name, value, (True, False))
    elif name == "subsample_seed":
        check_integer(name, value, 0)
    elif name == "max_rows" and value is not None:
        check_integer(name, value, 3)
    elif name == "metric" and value is not None:
        check_metric(value)


def read_source(entry: Any, defaults: Mapping[str, Any], candidates: list[Candidate]) -> Source:
    """Read one value of ``datasets``, and prepare it as `compare` does."""
    entry = entry if isinstance(entry, Mapping) else {"data": entry}
    check_keys(entry, [*SOURCE_KEYS, *DATASET_DEFAULTS])
    options = DATASET_DEFAULTS | dict(defaults) | dict(entry)
    X, y = _unpack_data(options.get("data"), options.get("y"))
    y, groups = resolve_obs_column(X, y), resolve_obs_column(X, options.get("groups"), "groups")
    check_row_alignment(X, groups, "groups")
    for name in DATASET_DEFAULTS:
        check_option(name, options[name])
    kind = infer_target_kind(options["target"], options["model"], options["scoring"])
    notes: list[Note] = []
    features, ids = identifiers.separate_ids(X, notes) if options["detect_ids"] else (X, {})
    preprocessing = {name: options[name] for name in PREPROCESSING_DEFAULTS}
    # The methods do not determine how X is read, so that no result depends on the other methods.
    data = dataset.read_dataset(
        features, y, kind, random_state=0, metric=options["metric"], **preprocessing
    )

    metric: Any = options["metric"]
    content = X.schema.content if isinstance(X, Table) and X.schema and not metric else "features"
    metric = "precomputed" if content == "distances" else metric
    candidates = [replace(item, method=apply_metric(item.method, metric)) for item in candidates]
    if content != "features":
        candidates = [_adapt_to_pairwise(X, item) for item in candidates]
    data = dataset.adapt_to_methods(data, [c.method for c in candidates], metric == "precomputed")
    if options["detect_ids"]:
        data = replace(identifiers.drop_counters(data, notes), subjects=find_subjects(X))
    notes += identifiers.inspect_inferred_labels(data, resolve_y(X, y), kind)
    splitter = Splitter.from_dataset(data, notes, groups, ids)
    seed, max_rows = options["subsample_seed"], options["max_rows"]
    if max_rows is not None and max_rows < data.n_rows:
        data, splitter = _draw_subsample(data, replace(splitter, seed=seed), max_rows)
    return Source(data, splitter, data.metric, candidates, options, notes)


def _unpack_data(data: Any, y: Any) -> tuple[Any, Any]:
    if data is None:
        raise InputError("Expected a table, an (X, y) pair, a file, or a dict with the key 'data'.")
    if isinstance(data, str | os.PathLike):
        return read_table(data), y
    if isinstance(data, tuple) and hasattr(data, "labels"):  # A drkit.datasets.Manifold.
        return data[0], data.labels if y is None else y
    if isinstance(data, tuple):
        if len(data) != 2:
            raise InputError(f"Expected the pair (X, y); got a tuple of length {len(data)}.")
        return data[0], data[1] if y is None else y
    return data, y


def _adapt_to_pairwise(table: Table, candidate: Candidate) -> Candidate:
    try:
        return replace(candidate, method=adapt_method(table, candidate.method))
    except InputError:  # Its rows report that it does not apply.
        return candidate


def _draw_subsample(data: Dataset, splitter: Splitter, row_count: int) -> tuple[Dataset, Splitter]:
    rows = np.sort(splitter.draw_subsample(row_count))
    data, copies = data.take_rows(rows), np.unique_all(splitter.first_duplicate_index[rows])
    return data, replace(
        splitter,
        target=data.target,
        groups=None if splitter.groups is None else splitter.groups[rows],
        first_duplicate_index=copies.indices[copies.inverse_indices],
    )
