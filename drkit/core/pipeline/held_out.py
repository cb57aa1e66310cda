"""Scores of the training rows as if they were new rows, for selecting a prediction rule.

A supervised method separates its training rows even under random labels, so their own scores
cannot tell how reliable a prediction is.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from drkit.core.contract.maps import LinearMap, Map
from drkit.core.contract.method import Fit
from drkit.core.contract.neighbor_cache import NeighborCache
from drkit.core.contract.task import FitLog, Task
from drkit.core.inputs.row_selection import RowSelection
from drkit.core.model.rules import compute_centroids, sort_rows
from drkit.core.model.subject_folds import (
    FOLD_COUNT,
    FoldedSource,
    HeldOutSource,
    assign_subject_folds,
    count_rows_outside_fold,
)
from drkit.errors import DrkitError
from drkit.numerics import Array
from drkit.utils.immutable import make_read_only

type _FitTask = Callable[[Task], tuple[Fit, Map]]

# Inner folds run until this many rows are held out. Heuristic: it gives an accuracy to about two
# points, and a large data set then costs one more fit.
_MIN_HELD_OUT_ROWS = 500
# From this many rows per column, a linear method is treated as least squares on all columns and is
# not refitted. Heuristic: the mean leverage, which bounds the correction, is then about 3%.
_MIN_ROWS_PER_COLUMN = 30


def defer_held_out_scores(
    task: Task,
    fit: Fit,
    fit_task: _FitTask,
    selection: RowSelection,
    codes: Array,
    subjects: Array | None = None,
) -> HeldOutSource | FoldedSource:
    """Return the source of the held-out scores of the labeled input rows.

    ``codes`` has the class of each input row, or -1. Rows with equal ``subjects`` are held out
    together. A row that is never held out gets NaN.
    """
    folds = assign_subject_folds(subjects, codes)
    source: HeldOutSource = "scores"
    if task.y is not None:
        compute = _defer_fit_rows(task, fit, fit_task, selection, codes, folds)
        source = partial(_expand_labeled_rows, compute, selection, codes)
    return source if folds is None else FoldedSource(source, folds[codes >= 0])


def _expand_labeled_rows(
    compute: Callable[[], Array], selection: RowSelection, codes: Array
) -> Array:
    return np.asarray(selection.expand_rows(compute())[codes >= 0])


def _defer_fit_rows(
    task: Task,
    fit: Fit,
    fit_task: _FitTask,
    selection: RowSelection,
    codes: Array,
    folds: Array | None,
) -> Callable[[], Array]:
    """Return a function that computes the held-out scores of the rows of ``task``."""
    row_count = task.streamed_moments.count if task.streamed_moments else task.n_rows
    is_linear = task.method.get_active_traits().linear
    if folds is not None:  # The closed forms leave out single rows.
        folds = folds[selection.fit_indices]
    elif fit.held_out_scores is not None:
        return fit.held_out_scores
    elif is_linear and row_count >= _MIN_ROWS_PER_COLUMN * task.n_features:
        leverage = (task.n_features + 1) / row_count
        return partial(_estimate_loo_scores, fit.scores, selection.take_codes(codes), leverage)
    # A linear method's X can be the user's array, which may change before the refits run.
    task = task.with_rows(task.X.copy() if is_linear else task.X)
    return partial(_refit_on_folds, task, fit.scores, selection.take_codes(codes), fit_task, folds)


def _estimate_loo_scores(scores: Array, codes: Array, leverage: float) -> Array:
    """Remove each row's own contribution from least-squares scores, at the mean leverage h.

    A fitted value is h times the row's response plus 1 - h times its leave-one-out value. On an
    axis whose between-class fraction of the variance is t, the response is the centroid over t.
    """
    is_labeled = codes >= 0
    mean = scores[is_labeled].mean(axis=0, dtype=np.float64)
    centered = scores[is_labeled] - mean
    centroids = compute_centroids(centered, codes[is_labeled])[codes[is_labeled]]
    between, total = np.square(centroids).sum(axis=0), np.square(centered).sum(axis=0)
    # On an axis with t < h, the centroids are removed, not reversed.
    fractions = np.divide(
        leverage * total, between, np.ones_like(total), where=between > leverage * total
    )
    estimates = np.full(scores.shape, np.nan)
    estimates[is_labeled] = mean + (centered - fractions * centroids) / (1 - leverage)
    return estimates


def _refit_on_folds(
    task: Task, scores: Array, codes: Array, fit_task: _FitTask, folds: Array | None
) -> Array:
    """Transform each stratified fold with a fit to the other rows, aligned with ``scores``."""
    held_out = np.full(scores.shape, np.nan)
    order = sort_rows(scores, codes)
    order = order[codes[order] >= 0]
    # The rows of a class that would be missing from a fit stay in every fit.
    if folds is None:
        order = order[np.bincount(codes[order])[codes[order]] > 1]
        order_folds = np.arange(len(order)) % FOLD_COUNT
    else:
        order = order[count_rows_outside_fold(folds[order], codes[order]) > 0]
        order_folds = folds[order]
    for fold in np.unique(order_folds):
        test = order[order_folds == fold]
        train = np.setdiff1d(np.arange(task.n_rows), test)
        X = task.X.take(train, axis=1) if task.method.pairwise else task.X
        fold_task = replace(
            task,
            X=make_read_only(X[train]),
            y=task.target[train],
            weights=None if task.weights is None else task.weights[train],
            requested_components=min(scores.shape[1], len(train) - 1),
            explicit_components=False,
            rng=np.random.default_rng(fold),
            show_progress=False,
            streamed_moments=None,
            log=FitLog(),
            neighbors=NeighborCache(),
        )
        with suppress(DrkitError):  # The parameters can need more rows than the fold has.
            fit, mapping = fit_task(fold_task)
            alignment = LinearMap.from_least_squares(fit.scores, scores[train])
            held_out[test] = alignment.transform(mapping.transform(make_read_only(X[test])))
        if np.count_nonzero(~np.isnan(held_out[:, 0])) >= _MIN_HELD_OUT_ROWS:
            break
    return held_out
