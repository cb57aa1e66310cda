"""Findings about the geometry of the data and about its classes.

All thresholds are heuristics that trade missed structure against false positives.
"""

import warnings
from collections.abc import Iterator

import numpy as np

from drkit.core.contract.notes import Note
from drkit.core.inputs.targets import Labels
from drkit.core.pipeline.reduce import reduce
from drkit.errors import DrkitWarning, InputError, format_list
from drkit.evaluate.dimension import estimate_dimension
from drkit.evaluate.inspection.sample import MAX_COMPONENTS, RowSample
from drkit.numerics import search_graph, smallest_connecting_k

_MIN_ROWS = 30  # for a neighbor graph or a cross-validation
_MIN_ROWS_FOR_CURVATURE = 200
_NEIGHBOR_COUNT = 12
_FOLD_COUNT = 3


def inspect_geometry(sample: RowSample) -> Iterator[Note]:
    """Report whether the neighbor graph is connected, and whether the data is curved."""
    scores, scaling = sample.scores, sample.scaling_clause
    if len(scores) < _MIN_ROWS:
        return
    graph = search_graph(scores, _NEIGHBOR_COUNT)
    if graph.n_connected_components > 1:
        message = (
            f"The {_NEIGHBOR_COUNT}-neighbor graph of {len(scores):,} rows{scaling} has "
            f"{graph.n_connected_components} connected components; "
            f"{smallest_connecting_k(scores, graph)} neighbors would connect it."
        )
        yield Note("disconnected_graph", message)
    else:
        message = f"The {_NEIGHBOR_COUNT}-neighbor graph{scaling} is connected."
        yield Note("connected_graph", message)
    with warnings.catch_warnings(action="ignore", category=DrkitWarning):
        linear = estimate_dimension(scores, "variance", threshold=0.9).dimension
        intrinsic = estimate_dimension(scores, "mle").dimension
    # The intrinsic estimate is biased low as the dimension grows, by about a third at 20.
    is_curved = linear > intrinsic and (intrinsic <= 3 or linear >= 2 * intrinsic)
    scope = f" of the first {MAX_COMPONENTS}" if scores.shape[1] == MAX_COMPONENTS else ""
    evidence = (
        f"the intrinsic dimension is about {intrinsic}, and {linear} principal components explain "
        f"90% of the variance{scope}."
    )
    if is_curved and len(scores) >= _MIN_ROWS_FOR_CURVATURE:
        yield Note("curved", f"The data looks curved or clustered{scaling}: {evidence}")
    else:
        yield Note("flat", f"There is no evidence of curvature{scaling}: {evidence}")


def inspect_class_sizes(labels: Labels) -> Iterator[Note]:
    sizes = np.bincount(labels.codes[labels.codes >= 0])
    unlabeled_count = len(labels.codes) - sizes.sum()
    size_range = " to ".join(f"{size:,}" for size in sorted({sizes.min(), sizes.max()}))
    suffix = f"; {unlabeled_count:,} unlabeled" if unlabeled_count else ""
    yield Note("class_sizes", f"{len(sizes)} classes of {size_range} rows{suffix}.")
    if small := labels.classes[sizes < 5].tolist():
        message = f"Classes with fewer than 5 rows, too few to validate: {format_list(small)}."
        yield Note("small_classes", message)


def inspect_class_boundaries(labels: Labels, sample: RowSample) -> Iterator[Note]:
    """Report whether a kernel discriminant beats a linear one in cross-validation."""
    codes = labels.codes[sample.indices]
    labeled = np.flatnonzero(codes >= 0)
    if len(labeled) < _MIN_ROWS:
        return
    # Round-robin assignment of rows that are sorted by class gives stratified folds.
    by_class = labeled[np.argsort(codes[labeled], kind="stable")]

    def compute_accuracy(method: str) -> float:
        correct_count = 0
        for fold in range(_FOLD_COUNT):
            test = by_class[fold::_FOLD_COUNT]
            train = np.setdiff1d(labeled, test)
            _, info = reduce(sample.X[train], method, y=codes[train], standardize=True)
            correct_count += int((info.predict(sample.X[test]) == codes[test]).sum())
        return correct_count / len(labeled)

    try:
        with warnings.catch_warnings(action="ignore", category=DrkitWarning):
            linear, kernel = compute_accuracy("srda"), compute_accuracy("kernel_srda")
    except InputError:  # A fold has too few classes or rows for a conclusion.
        return
    # Only the difference is reported: the accuracies of `compare` come from other folds.
    evidence = (
        f"in a {_FOLD_COUNT}-fold check on {len(labeled):,} rows with z-scored columns, it changes "
        f"the accuracy of a linear discriminant by {100 * (kernel - linear):+z.1f} points."
    )
    # The gain must exceed two binomial standard errors.
    if kernel - linear > max(0.01, 2 * np.sqrt(linear * (1 - linear) / len(labeled))):
        yield Note("kernel_boundaries", f"A kernel separates the classes better: {evidence}")
    else:
        yield Note("linear_boundaries", f"A kernel gives no clear gain: {evidence}")
