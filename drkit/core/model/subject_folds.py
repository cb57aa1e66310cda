"""Inner folds that keep the rows of one subject together.

A subject's other rows are its nearest neighbors. Leaving out single rows would therefore select the
nearest neighbor, and calibrate it as reliable, also where it fails on every new subject.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from drkit.numerics import Array

FOLD_COUNT = 5  # Of every inner cross-validation. The default of scikit-learn.

#: A function that returns the held-out scores, or "scores" if the fit did not use the labels.
type HeldOutSource = Callable[[], Array] | Literal["scores"]


@dataclass(frozen=True, eq=False)
class FoldedSource:
    """The source of held-out scores whose rows must be held out in the given folds."""

    source: HeldOutSource
    folds: Array  #: the fold index of each labeled row


def assign_subject_folds(subjects: Array | None, codes: Array) -> Array | None:
    """Return a fold index for each row, stratified by class. A code of -1 is unlabeled.

    Returns None without ``subjects``, or if most classes are one subject each, as in face
    recognition: then the subjects are what is predicted.
    """
    if subjects is None:
        return None
    subjects = np.unique_inverse(subjects).inverse_indices
    subject_classes = np.full(subjects.max() + 1, -1)
    np.maximum.at(subject_classes, subjects, codes)
    folds = np.argsort(np.argsort(subject_classes, kind="stable"))[subjects] % FOLD_COUNT
    is_labeled = codes >= 0
    counts = count_rows_outside_fold(folds[is_labeled], codes[is_labeled])
    return folds if 2 * np.count_nonzero(counts) > len(counts) else None


def count_rows_outside_fold(folds: Array, codes: Array) -> Array:
    """For each row, count the rows of its class in the other folds."""
    cells = codes * FOLD_COUNT + folds
    return np.asarray(np.bincount(codes)[codes] - np.bincount(cells)[cells])
