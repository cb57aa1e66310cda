"""Repeat a cross-validation with a permuted target, to sample the scores of the null hypothesis."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import batched, islice
from typing import Any

import numpy as np

from drkit.core.inputs.validation import check_integer
from drkit.errors import InputError, Parameter
from drkit.evaluate.model_selection.candidates import Candidate
from drkit.evaluate.model_selection.dataset import Dataset, Fold
from drkit.evaluate.model_selection.scoring import DownstreamScorer, FoldScore
from drkit.evaluate.model_selection.splitting import Splitter
from drkit.evaluate.model_selection.target import Target
from drkit.evaluate.model_selection.trials import Trial, score_fold
from drkit.evaluate.workers.executor import Executor
from drkit.numerics import Array

_PERMUTATIONS = Parameter("n_permutations")
# Permutations that are dispatched together. It trades idle workers against the memory of the folds.
_BATCH_SIZE = 25


def check_permutation_count(count: Any, scorer: object) -> int:
    if check_integer(_PERMUTATIONS, count, 0) and not isinstance(scorer, DownstreamScorer):
        raise InputError(t"{_PERMUTATIONS} needs a {Parameter('y')} that is predicted and scored.")
    return int(count)


def score_permutations(
    executor: Executor[Dataset],
    scorer: DownstreamScorer,
    candidates: Sequence[Candidate],
    splitter: Splitter,
    rows: Array,
    build_folds: Callable[[Splitter], Sequence[Sequence[Fold]]],
    count: int,
) -> Iterator[list[Array]]:
    """For each permutation of ``rows``, yield the scores of each list from ``build_folds``.

    Each array has the shape (n_candidates, n_folds), and NaN for a failure. The folds are built
    again, because only folds that are stratified by the permuted target resemble the real ones.
    """
    rng = np.random.default_rng([splitter.seed, 1])
    for batch in batched(range(count), _BATCH_SIZE, strict=False):
        targets = [splitter.permute_target(rows, rng) for _ in batch]
        fold_lists = [build_folds(replace(splitter, target=target)) for target in targets]
        jobs = [
            (target, Trial(candidate, fold))
            for target, lists in zip(targets, fold_lists, strict=True)
            for folds in lists
            for fold in folds
            for candidate in candidates
        ]
        outputs = executor.run_jobs(partial(_score_trial, scorer), jobs, "permutations")
        scores = (output if isinstance(output, float) else np.nan for output in outputs)
        for lists in fold_lists:
            shapes = [(len(folds), len(candidates)) for folds in lists]
            yield [np.reshape(list(islice(scores, n * m)), (n, m)).T for n, m in shapes]


def _score_trial(scorer: DownstreamScorer, data: Dataset, job: tuple[Target, Trial]) -> float:
    target, trial = job
    result: FoldScore = score_fold(
        replace(data, target=target), trial, replace(scorer, target=target)
    )
    return result.score
