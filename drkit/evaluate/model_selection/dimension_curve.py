"""Cross-validate a method at each of several dimensions."""

from typing import Any

import numpy as np

from drkit.core.contract.method import Method
from drkit.core.contract.task import Task
from drkit.core.registry.discovery import resolve_method
from drkit.errors import InputError
from drkit.evaluate.model_selection.candidates import Candidate
from drkit.evaluate.model_selection.dataset import Dataset, Fold, read_dataset
from drkit.evaluate.model_selection.scoring import DownstreamScorer, infer_target_kind
from drkit.evaluate.model_selection.splitting import Splitter
from drkit.evaluate.model_selection.target import TargetKind
from drkit.evaluate.model_selection.trials import Trial, fit_fold
from drkit.numerics import Array


def score_dimensions(
    task: Task,
    method: Method | None,
    dimensions: list[int],
    cv: int,
    model: str,
    scoring: Any,
    target: TargetKind,
) -> Array:
    """Return test scores, with a row for each fold and a column for each dimension.

    The columns end at the largest dimension that the method supports in every fold.
    """
    method = method or resolve_method("pca", {})
    takes_labels = method.get_active_traits().y == "labels"
    target = "labels" if takes_labels and target == "auto" else target
    y, kind = task.target, infer_target_kind(target, model, scoring)
    if y.shape[1] > 1 and np.isin(y, (0, 1)).all() and (y.sum(axis=1) == 1).all():
        y, kind = y.argmax(axis=1), "labels"  # The core one-hot encodes non-numeric labels.
    try:
        data = read_dataset(task.X, y, kind, False, "error", task.draw_seed())
    except InputError as error:
        if "target" not in error.parameters:
            raise
        # Here ``target`` is a parameter of the estimator, and has no command-line option.
        raise InputError(f"{task.method.name} needs its parameter target: {error}") from error
    assert data.target is not None
    scorer = DownstreamScorer(data.target, model, scoring)
    folds = Splitter.from_dataset(data, task.log.notes).split(
        cv, np.arange(data.n_rows), task.log.notes
    )
    curves = [
        _score_fold_dimensions(data, scorer, method, fold, dimensions)
        for fold in task.progress(folds, "folds")
    ]
    scores = np.array([curve[: min(map(len, curves))] for curve in curves])
    if not np.isfinite(scores).all():
        raise task.refusal(f"cannot compute {scorer.scoring_name} on folds this small")
    return scores


def _score_fold_dimensions(
    data: Dataset, scorer: DownstreamScorer, method: Method, fold: Fold, dimensions: list[int]
) -> list[float]:
    def embed_fold(max_components: int) -> tuple[Array, Array]:
        candidate = Candidate("", method, max_components, allow_fewer=True)
        train_embedding, info, X_test = fit_fold(data, Trial(candidate, fold))
        return train_embedding, info.transform(X_test)

    traits = method.get_active_traits()
    # Axes that are ranked by variance are nested, so one fit serves every dimension.
    nested = embed_fold(dimensions[-1]) if traits.variances and not traits.iterative else None
    curve: list[float] = []
    for k in dimensions:
        try:
            train_embedding, test_embedding = nested or embed_fold(k)
        except InputError:
            if not curve:
                raise
            break
        if train_embedding.shape[1] < k:
            break
        result = scorer.score_features(fold, train_embedding[:, :k], test_embedding[:, :k])
        curve.append(result.score)
    return curve
