"""Plan a benchmark before any fit: the rows of each data set, and the key of each result."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from drkit.core.contract.measure import Measure
from drkit.core.contract.method import Method
from drkit.core.contract.notes import Note
from drkit.evaluate.benchmark.evaluation import Job, Protocol
from drkit.evaluate.benchmark.fingerprint import compute_fingerprint
from drkit.evaluate.benchmark.methods import explain_inapplicability, get_requested_dimension
from drkit.evaluate.benchmark.sources import Source
from drkit.evaluate.model_selection.candidates import Candidate
from drkit.evaluate.model_selection.dataset import Fold
from drkit.evaluate.model_selection.scoring import DownstreamScorer
from drkit.evaluate.quality import resolve_neighbor_count

CONTROL_LABEL = "random"


@dataclass(frozen=True)
class RunSettings:
    """The validated settings that all data sets share."""

    seeds: Sequence[int]
    cv: Any
    max_folds: int | None
    measures: Sequence[Measure]
    n_neighbors: int | None
    control_dimension: int
    # By the ID of a method. Each entry holds its method, so that the ID is not reused.
    _method_hashes: dict[int, tuple[Method, str]] = field(default_factory=dict, init=False)

    def hash_subject(self, subject: Candidate | int) -> str:
        """Hash what determines a job's fits. A method's code is hashed once for all data sets."""
        if isinstance(subject, int):
            return compute_fingerprint(subject)
        if (key := id(subject.method)) not in self._method_hashes:
            self._method_hashes[key] = subject.method, compute_fingerprint(subject.method)
        return compute_fingerprint(self._method_hashes[key][1], subject.n_components)


@dataclass(frozen=True, eq=False)
class DatasetPlan:
    protocol: Protocol
    #: The columns that are known before the fit. A row with a result to compute has a ``key``.
    rows: list[dict[str, Any]]
    jobs: dict[str, Job]  #: by key
    description: dict[str, Any]  #: a row of `Benchmark.datasets`
    notes: list[Note]


def plan_dataset(name: str, source: Source, settings: RunSettings) -> DatasetPlan:
    """Split the folds of each seed, and list the rows and the jobs."""
    data, notes = source.data, list(source.notes)
    target, options = data.target, source.options
    scorer = DownstreamScorer(target, options["model"], options["scoring"]) if target else None
    has_labels = target is not None and target.kind == "labels"
    protocol = Protocol(
        data,
        {seed: _split_rows(source, settings, seed, notes) for seed in settings.seeds},
        scorer,
        [measure for measure in settings.measures if has_labels or measure.group != "label"],
        resolve_neighbor_count(settings.n_neighbors, data.n_rows),
        source.metric,
    )
    data_hash = compute_fingerprint(data, scorer, protocol.n_neighbors, protocol.metric)
    subjects: list[Candidate | int] = [*source.candidates, settings.control_dimension]
    columns = [_describe_subject(subject, source) for subject in subjects]
    hashes = [settings.hash_subject(subject) for subject in subjects]
    seed_hashes = {seed: compute_fingerprint(seed, folds) for seed, folds in protocol.folds.items()}
    rows, jobs = [], {}
    for subject, subject_columns, subject_hash in zip(subjects, columns, hashes, strict=True):
        for seed, seed_hash in seed_hashes.items():
            row = {"dataset": name, "seed": seed, **subject_columns}
            if "status" not in row:
                row["key"] = compute_fingerprint(data_hash, subject_hash, seed_hash)
                jobs[row["key"]] = Job(seed, subject)
            rows.append(row)
    description = {
        "dataset": name,
        "n_samples": data.n_rows,
        "n_features": data.features.X.shape[1],
        "target": target.kind if target else None,
        "n_classes": len(np.unique(target.values[target.is_labeled]))
        if target and has_labels
        else None,
        "scoring": scorer.scoring_name if scorer else None,
        "metric": source.metric,
        "standardize": bool(data.standardize),
    }
    return DatasetPlan(protocol, rows, jobs, description, list(dict.fromkeys(notes)))


def _split_rows(source: Source, settings: RunSettings, seed: int, notes: list[Note]) -> list[Fold]:
    if source.data.target is None:
        return []
    splitter = replace(source.splitter, seed=seed)
    return splitter.split(settings.cv, np.arange(source.data.n_rows), notes)[: settings.max_folds]


def _describe_subject(subject: Candidate | int, source: Source) -> dict[str, Any]:
    if isinstance(subject, int):
        return {"method": CONTROL_LABEL, "requested_components": subject, "is_control": True}
    traits = subject.method.get_active_traits()
    columns = {
        "method": subject.label,
        "requested_components": get_requested_dimension(subject),
        "supervised": traits.needs_y,  # A result overrides it with whether the fit used y.
        "view_only": traits.view_only,
        "linear": traits.linear,
    }
    reason = explain_inapplicability(subject, source.data)
    return columns | ({"status": "not_applicable", "reason": reason} if reason else {})
