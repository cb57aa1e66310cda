"""The job of a benchmark, which evaluates one method with one seed on one data set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from drkit.core.contract.measure import Embedding, Measure
from drkit.core.model.info import Info
from drkit.errors import Message
from drkit.evaluate.model_selection import trials
from drkit.evaluate.model_selection.candidates import Candidate
from drkit.evaluate.model_selection.dataset import Dataset, Fold
from drkit.evaluate.model_selection.scoring import DownstreamScorer, FoldScore
from drkit.evaluate.workers.profiling import STOPWATCH, profile_call
from drkit.evaluate.workers.protocol import Failure
from drkit.numerics import Array, Metric
from drkit.utils.immutable import make_read_only

# A worker keeps the preprocessed rows of each of up to this many folds. It bounds the memory of
# leave-one-out, and covers the usual fold counts.
_MAX_CACHED_FOLDS = 10


@dataclass(frozen=True, eq=False)
class Job:
    seed: int
    #: A candidate, or the dimension of the control, which is a random embedding.
    subject: Candidate | int


@dataclass(frozen=True, eq=False)
class Protocol:
    """How each method is evaluated on one data set. It is sent to each worker once."""

    data: Dataset
    folds: Mapping[int, Sequence[Fold]]  #: by seed
    scorer: DownstreamScorer | None
    measures: Sequence[Measure]
    n_neighbors: int
    metric: Metric
    _contexts: dict[int, _SeedContext] = field(default_factory=dict, init=False)

    def get_context(self, seed: int) -> _SeedContext:
        """Return the shared work of a seed. Jobs arrive in seed order, so only the last is kept."""
        if seed not in self._contexts:
            self._contexts.clear()
            self._contexts[seed] = _SeedContext(self, seed)
        return self._contexts[seed]


class _SeedContext:
    """The preprocessing, the neighbor graphs and the distances that all methods share."""

    def __init__(self, protocol: Protocol, seed: int) -> None:
        self.data = data = replace(protocol.data, seed=seed)
        self.graphs = trials.GraphCache()
        self.cache = trials.build_dataset_cache(data, [], protocol.n_neighbors, protocol.metric)
        # Each copy of a Dataset caches the preprocessing of one fold.
        self.folds = [
            (fold, replace(data) if index < _MAX_CACHED_FOLDS else data)
            for index, fold in enumerate(protocol.folds[seed])
        ]


def evaluate_job(protocol: Protocol, job: Job) -> dict[str, Any]:
    """Fit all rows and each fold, and return the JSON values of a row of the table."""
    with STOPWATCH.pause_timer():
        context = protocol.get_context(job.seed)
    if isinstance(job.subject, int):
        with STOPWATCH.pause_timer():
            return _evaluate_control(protocol, context, job.subject)
    candidate = job.subject
    (scores, info), usage = profile_call(lambda: trials.fit_all_rows(context.data, candidate))
    fold_scores: list[FoldScore | Failure] = []
    for fold, data in context.folds:
        assert protocol.scorer is not None  # There are folds only if there is a target.
        try:
            with STOPWATCH.pause_timer():
                trial = context.graphs.attach_graph(data, trials.Trial(candidate, fold))
            STOPWATCH.reset_timer()
            fold_scores.append(trials.score_fold(data, trial, protocol.scorer))
        except Exception as error:  # The reason names the fold.
            fold_scores.append(Failure.from_error(error))
            break
    if failure := trials.find_first_failure(fold_scores):
        return {"status": failure.status, "reason": failure.reason}
    with STOPWATCH.pause_timer():
        record = _build_record(protocol, context, scores, fold_scores, info)
    return record | {
        "seconds": usage.seconds,
        "cpu_seconds": usage.cpu_seconds,
        "peak_mb": usage.peak_bytes / 2**20,
        "supervised": info.supervised,
    }


def _evaluate_control(protocol: Protocol, context: _SeedContext, dimension: int) -> dict[str, Any]:
    # A child of the seed, since a synthetic data set may consist of the seed's own random numbers.
    rng = np.random.default_rng(context.data.seed).spawn(1)[0]
    scores = rng.standard_normal((context.data.n_rows, dimension))
    fold_scores = [
        protocol.scorer.score_features(fold, scores[fold.train], scores[fold.test])
        for fold, _ in context.folds
        if protocol.scorer
    ]
    return _build_record(protocol, context, scores, fold_scores, None)


def _build_record(
    protocol: Protocol,
    context: _SeedContext,
    scores: Array,
    fold_scores: Sequence[Any],
    info: Info | None,
) -> dict[str, Any]:
    notes = [note.message for note in info.notes if note.serious] if info else []
    record: dict[str, Any] = {"status": "ok", "n_components": scores.shape[1]}
    if values := [fold.score for fold in fold_scores]:
        record |= {"cv_score": float(np.mean(values)), "cv_std": float(np.std(values))}
    cache = context.cache.replace_embeddings([make_read_only(scores)])
    embedding = Embedding(cache, 0)
    for measure in protocol.measures:
        try:
            subject = _attach_model(context, scores, info) if measure.needs_info else embedding
            record[measure.name] = float(measure.measure(subject)) if subject else np.nan
        except Exception as error:  # One faulty measure must not discard the fits.
            notes.append(Message(t"{measure.name}: {Failure.from_error(error).reason}"))
    return record | {"warnings": " ".join(notes)}


def _attach_model(context: _SeedContext, scores: Array, info: Info | None) -> Embedding | None:
    if info is None or context.data.pairwise:
        return None
    cache = context.cache
    return trials.build_model_embedding(context.data, scores, info, cache.n_neighbors, cache.metric)
