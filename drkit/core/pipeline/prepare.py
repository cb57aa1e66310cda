"""Validate and preprocess X and y, and build the task of a method."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from drkit import numerics
from drkit.core.contract.component import Component
from drkit.core.contract.neighbor_cache import NeighborCache
from drkit.core.contract.notes import Note
from drkit.core.contract.task import FitLog, Task
from drkit.core.inputs import validation
from drkit.core.inputs.categorical import read_mixed_features
from drkit.core.inputs.features import Features, read_features
from drkit.core.inputs.label_order import check_class_numbers
from drkit.core.inputs.preprocessing import DatasetStatistics, learn_preprocessing
from drkit.core.inputs.preprocessing_options import PreprocessingOptions, takes_level_codes
from drkit.core.inputs.preprocessing_steps import Preprocessing
from drkit.core.inputs.row_selection import RowSelection
from drkit.core.inputs.targets import Labels, TargetKind, read_targets, resolve_y
from drkit.core.pipeline import sparse_graph
from drkit.core.pipeline.sample_weights import read_sample_weights
from drkit.errors import InputError, Message, Parameter, format_count
from drkit.numerics import Array, KnnGraph, Matrix, Sparse, is_sparse, run_blocks
from drkit.utils.immutable import make_read_only

_COPY_BLOCK_ENTRIES = 2**20  # A heuristic: a block spans several huge pages.


@dataclass(frozen=True)
class FitOptions(PreprocessingOptions):
    """The keywords of ``reduce`` that mean the same for every method."""

    random_state: Any = 0
    progress: bool | Literal["auto"] = "auto"
    graph: KnnGraph | Sparse | None = None
    target: TargetKind = "auto"
    sample_weight: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        validation.check_choice("progress", self.progress, (True, False, "auto"))

    def create_rng(self) -> np.random.Generator:
        """Create a generator from ``random_state``."""
        seed = self.random_state
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31 - 1)
        try:
            return np.random.default_rng(seed)
        except TypeError, ValueError:
            raise InputError(
                t"{Parameter('random_state')} must be a non-negative integer, a Generator or None; "
                t"got {seed!r}."
            ) from None


@dataclass(frozen=True, eq=False, kw_only=True)
class Precomputed:
    """Work on the input that the caller has already done."""

    graph: KnnGraph | None = None  #: of all rows of X, shared with other fits
    statistics: DatasetStatistics | None = None  #: of the full data set, if X is a sample of it
    moments: numerics.Moments | None = None  #: of the full data set, before standardization


@dataclass(frozen=True, eq=False)
class PreparedTask:
    """A task, with what is needed to extend its result to all input rows."""

    task: Task
    preprocessing: Preprocessing
    X: Matrix  #: all input rows, preprocessed
    selection: RowSelection
    labels: Labels | None
    weights: Array | None  #: of all input rows
    feature_names: tuple[str, ...] | None  #: of the input columns
    y: Any  #: as the user passed it


def prepare_task(
    X: Any, y: Any, method: Component, options: FitOptions, precomputed: Precomputed | None = None
) -> PreparedTask:
    """Validate and preprocess the input, and select the rows that the method's traits require."""
    traits, precomputed = method.get_active_traits(), precomputed or Precomputed()
    options.check_method(method)
    features = read_mixed_features(X, options.resolve_categorical_columns(method))
    y = resolve_y(X, y)
    labels, targets = read_targets(y, features.X.shape[0], method, options.target)
    weights = read_sample_weights(options.sample_weight, method, bool(precomputed.statistics))
    validation.check_weight_count(weights, features.X.shape[0])
    if labels and weights is not None:
        codes = np.where(weights > 0, labels.codes, -1)
        codes, present_classes = _drop_absent_classes(codes, labels.classes, method)
        labels = replace(labels, codes=codes, classes=present_classes)
    notes: list[Note] = []
    graph = options.graph
    if graph is not None and not isinstance(graph, KnnGraph):
        edges = sparse_graph.read_sparse_distances(graph, "graph")
        graph = sparse_graph.build_knn_graph(edges, method.row_metric, notes)
    if method.pairwise:
        if not traits.precomputed:
            raise InputError(f"{method.name} needs rows of features, not precomputed input.")
        if traits.graph and method.pairwise == "distances" and is_sparse(features.X):
            edges = sparse_graph.read_sparse_distances(features.X, "Precomputed X")
            graph = graph or sparse_graph.build_knn_graph(edges, "precomputed", notes)
            features = read_features(sparse_graph.complete_distances(edges, notes))
        validation.check_pairwise(features.X, method.pairwise)
    preprocessing, X = learn_preprocessing(
        features, method, options, notes, precomputed.statistics, weights
    )
    encoding, has_codes = preprocessing.encoding, takes_level_codes(method)
    names = encoding.build_names(features.names) if encoding else features.names
    validation.check_rows_differ(X)
    validation.check_magnitude(X, features.sum_of_squares if X is features.X else None)
    if not (
        options.standardize or method.pairwise or traits.unit_free or traits.counts or has_codes
    ):
        encoded = replace(features, names=names) if encoding else features
        notes += validation.build_dominant_column_notes(X, encoded)
    if labels and traits.y != "none" and not method.pairwise:
        notes += validation.build_label_leak_notes(features.X if encoding else X, features, labels)
    if labels and traits.y == "labels":
        notes += check_class_numbers(X, labels, method)
        if traits.unlabelled:
            notes += _build_minus_one_notes(labels.classes)

    classes = labels.classes if labels and traits.y == "labels" and len(labels.classes) else None
    is_usable: Array = np.ones(X.shape[0], bool)
    if traits.y != "none" and not traits.unlabelled:
        if targets is not None:
            is_usable = np.isnan(targets).sum(axis=1) == 0
        elif labels and classes is not None:
            is_usable = labels.codes >= 0
    selection = _select_rows(X, is_usable, weights, traits.distinct_rows, notes)
    if method.pairwise and not selection.has_all_rows:
        preprocessing = replace(preprocessing, columns=selection.fit_indices)
        X = X.take(selection.fit_indices, axis=1)
    rows = selection.take(X)
    if not traits.linear and _may_share_memory(rows, features):
        rows = _copy_rows(rows)  # The mapping may store the rows, and the user may modify X later.

    task_y = None if targets is None else selection.take(targets)
    if labels and classes is not None:
        task_y, classes = _drop_absent_classes(selection.take_codes(labels.codes), classes, method)
    task = Task(
        method=method,
        X=make_read_only(rows),
        y=task_y,
        classes=classes,
        weights=None if weights is None else selection.take(weights),
        requested_components=1,  # resolve_n_components returns a task with the real count.
        feature_names=names,
        levels=encoding.level_names if encoding and has_codes else {},
        input_rows=(len(selection.inverse_indices), selection.fit_indices),
        rng=options.create_rng(),
        show_progress=options.progress,
        streamed_moments=_standardize_moments(precomputed.moments, preprocessing),
        log=FitLog(notes),
        neighbors=NeighborCache(
            _validate_user_graph(graph, method, selection, notes),
            precomputed.graph if selection.has_all_rows else None,
        ),
    )
    return PreparedTask(task, preprocessing, X, selection, labels, weights, features.names, y)


def _copy_rows(rows: Matrix) -> Matrix:
    """Copy on all threads, which share the page faults of a large array."""
    if not isinstance(rows, np.ndarray):
        return rows.copy()
    copy = np.empty(rows.shape, rows.dtype)

    def copy_block(start: int, stop: int) -> None:
        copy[start:stop] = rows[start:stop]

    run_blocks(copy_block, len(rows), _COPY_BLOCK_ENTRIES // rows.shape[1])
    return copy


def _build_minus_one_notes(classes: Array) -> list[Note]:
    """Warn of a class -1, which scikit-learn's and umap-learn's semi-supervised fits ignore."""
    if classes.dtype.kind not in "if" or len(classes) < 3 or classes[0] != -1:
        return []
    message = Message(
        t"{Parameter('y')} holds -1, which is taken as a class. If it means unlabeled, replace it "
        t"with NaN or None."
    )
    return [Note("minus_one_label", message, serious=True)]


def _standardize_moments(
    moments: numerics.Moments | None, preprocessing: Preprocessing
) -> numerics.Moments | None:
    if moments is None:
        return None
    has_rows = moments.class_counts > 0  # A class can have only rows of weight 0.
    moments = replace(
        moments,
        class_counts=moments.class_counts[has_rows],
        class_sums=moments.class_sums[has_rows],
    )
    ones = np.ones(preprocessing.n_features)
    center = 0 * ones if preprocessing.center is None else preprocessing.center
    scale = ones if preprocessing.scale is None else preprocessing.scale
    widths = preprocessing.encoding.layout.widths if preprocessing.encoding else 1
    return moments.standardize(np.repeat(center, widths), np.repeat(scale, widths))


def _select_rows(
    X: Matrix, is_usable: Array, weights: Array | None, distinct: bool, notes: list[Note]
) -> RowSelection:
    unlabeled_count = np.count_nonzero(
        ~is_usable if weights is None else ~is_usable & (weights > 0)
    )
    if weights is not None:
        is_usable = is_usable & (weights > 0)
    usable_count = int(np.count_nonzero(is_usable))
    if usable_count < 2:
        raise InputError(t"Fewer than two rows have a value of {Parameter('y')}.")
    selection = RowSelection.from_mask(X, is_usable, distinct)
    if usable_count < len(is_usable):
        validation.check_rows_differ(selection.take(X))
    if unlabeled_count:
        rows = format_count(unlabeled_count, "row")
        message = Message(t"Transformed {rows} without {Parameter('y')} after the fit.")
        notes.append(Note("unlabelled_rows", message))
    if duplicate_count := usable_count - len(selection.fit_indices):
        rows = format_count(duplicate_count, "duplicate row")
        notes.append(Note("duplicate_rows", f"X has {rows}; equal rows get equal scores."))
    return selection


def _may_share_memory(rows: Matrix, features: Features) -> bool:
    if isinstance(rows, np.ndarray) and isinstance(features.X, np.ndarray):
        return bool(np.may_share_memory(rows, features.X))
    return not isinstance(rows, np.ndarray)


def _drop_absent_classes(codes: Array, classes: Array, method: Component) -> tuple[Array, Array]:
    """Recode the classes if deduplication or zero weights removed all rows of one."""
    is_present = np.bincount(codes[codes >= 0], minlength=len(classes)) > 0
    if is_present.sum() < 2 and method.get_active_traits().needs_y:
        raise InputError(f"{method.name} needs two classes, but the rows of the fit have only one.")
    return np.append(np.cumsum(is_present) - 1, -1)[codes], classes[is_present]


def _validate_user_graph(
    graph: KnnGraph | None, method: Component, selection: RowSelection, notes: list[Note]
) -> KnnGraph | None:
    """Return a copy of the user's graph, or None if it does not match the selected rows."""
    if graph is None:
        return None
    n = len(selection.inverse_indices)
    if len(graph.indices) != n:
        raise InputError(f"graph has {len(graph.indices):,} rows, but X has {n:,}.")
    if graph.distances.shape != graph.indices.shape or not (
        0 <= graph.indices.min() <= graph.indices.max() < n
    ):
        raise InputError("graph has invalid indices or distances; build it with drkit.knn_graph.")
    if selection.has_all_rows:
        return replace(graph, indices=graph.indices.copy(), distances=graph.distances.copy())
    message = f"{method.name} excludes some rows, so it rebuilt the graph on the others."
    notes.append(Note("graph_rebuilt", message))
    return None
