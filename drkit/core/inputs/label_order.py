"""Reject numbers that would be taken as classes, although they may be measurements.

The histogram of ages that are uniform from 0 to 17 equals that of 18 class numbers. Only the
features tell them apart: class numbers are arbitrary, so no feature has a trend in them.
"""

import math
from string.templatelib import Template

import numpy as np

from drkit.core.contract.component import Component
from drkit.core.contract.notes import Note
from drkit.core.inputs.targets import (
    MAX_ORDINAL_CLASSES,
    Labels,
    infer_column_kind,
    is_balanced,
    may_be_class_numbers,
)
from drkit.errors import InputError, Message, Parameter
from drkit.numerics import Matrix, to_dense

# Bounds the memory of the class means, which are dense also for sparse features.
_MAX_MEAN_ENTRIES = 2**23
# The nominal probability that any feature shows a trend in arbitrary class numbers.
_FALSE_ALARM_RATE = 1e-6

_Y, _AS_LABELS = Parameter("y"), Parameter("target", "labels")
REGRESSION_REMEDY = t"pass {Parameter('target', 'numeric')}"


def check_class_numbers(X: Matrix, labels: Labels, method: Component) -> list[Note]:
    """Raise an InputError if a method that takes only labels receives possible measurements."""
    remedy = t"bin them, or use a method that takes numeric targets, such as pls"
    if may_be_class_numbers(labels):
        return check_label_order(X, labels, remedy)
    is_conclusive = infer_column_kind(labels, "labels") == "numeric"
    raise InputError(
        t"{method.name} needs class labels, but {_describe_values(labels)} "
        t"{'look like' if is_conclusive else 'may be'} measurements. If they are, {remedy}. "
        t"If they are classes, pass {_AS_LABELS}."
    )


def check_label_order(X: Matrix, labels: Labels, remedy: Template) -> list[Note]:
    """Raise an InputError if a feature follows the labels. ``remedy`` applies to measurements.

    Equal frequencies identify the levels of a design, such as doses, so those only get a note.
    """
    notes = build_label_order_notes(X, labels, remedy)
    if notes and not is_balanced(np.bincount(labels.codes[labels.codes >= 0])):
        raise InputError(notes[0].message)
    return notes


def build_label_order_notes(
    X: Matrix, labels: Labels, remedy: Template = REGRESSION_REMEDY
) -> list[Note]:
    """Warn if the class means of a feature are linear in the numbers of undeclared ``labels``."""
    if labels.is_categorical or labels.classes.dtype.kind not in "iuf":
        return []
    level_count = len(labels.classes)
    if level_count > _MAX_MEAN_ENTRIES // X.shape[1]:
        return []
    if level_count <= MAX_ORDINAL_CLASSES and infer_column_kind(labels, "numeric") == "labels":
        return []
    if level_count <= 3:  # Fisher's z is undefined.
        return []
    # Fisher's z of a correlation is normal, and the bound covers the maximum over the features.
    z_limit = math.sqrt(2 * math.log(X.shape[1] / _FALSE_ALARM_RATE) / (level_count - 3))
    if not _compute_max_correlation(X, labels) > math.tanh(z_limit):
        return []
    message = Message(
        t"As with ages or scores, a feature rises or falls with {_describe_values(labels)} so they "
        t"may be measurements. If they are, {remedy}. If they are classes, pass {_AS_LABELS}."
    )
    return [Note("ordered_labels", message, serious=True)]


def _describe_values(labels: Labels) -> Template:
    values = labels.classes
    return t"the {len(values):,} values of {_Y}, from {values[0]:g} to {values[-1]:g},"


@np.errstate(all="ignore")
def _compute_max_correlation(X: Matrix, labels: Labels) -> float:
    """Return the largest absolute correlation of a feature's class means with the class values."""
    from scipy.sparse import csr_array

    rows = np.flatnonzero(labels.codes >= 0)
    codes, shape = labels.codes[rows], (len(labels.classes), X.shape[0])
    indicator = csr_array((np.ones(len(rows), X.dtype), (codes, rows)), shape)
    counts = np.bincount(codes, minlength=shape[0])
    means = to_dense(indicator @ X).astype(np.float64) / counts[:, None]
    # The sums of a constant feature are rounded in proportion to the counts, which may be sorted.
    rounding_error = np.finfo(X.dtype).eps * counts.max() * np.abs(means).max(axis=0)
    means -= means.mean(axis=0)
    values = labels.classes - labels.classes.mean(dtype=np.float64)
    norms = np.linalg.norm(means, axis=0)
    correlations = np.abs(values @ means) / (np.linalg.norm(values) * norms)
    return float(correlations.max(where=norms > rounding_error, initial=0))
