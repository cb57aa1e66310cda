"""The data that all jobs of a run share, and its preprocessing within each fold."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import Any

import numpy as np

from drkit.core.contract.method import Method
from drkit.core.contract.notes import Note
from drkit.core.inputs.categorical import read_mixed_features
from drkit.core.inputs.features import Features, convert_features
from drkit.core.inputs.preprocessing import Missing, learn_metric_preprocessing
from drkit.core.inputs.preprocessing_options import PreprocessingOptions, takes_level_codes
from drkit.core.inputs.preprocessing_steps import Preprocessing
from drkit.core.inputs.table import Table
from drkit.core.inputs.targets import ColumnKind, resolve_y
from drkit.core.inputs.validation import (
    check_magnitude,
    check_pairwise,
    check_rows_differ,
    check_weight_count,
)
from drkit.core.pipeline.prepare import FitOptions
from drkit.core.pipeline.sample_weights import read_sample_weights
from drkit.core.registry.discovery import resolve_method
from drkit.errors import InputError, Message, Parameter, format_list
from drkit.evaluate.model_selection.target import Target, TargetKind, read_target
from drkit.numerics import Array, Matrix, Metric, is_sparse


@dataclass(frozen=True, eq=False)
class Fold:
    train: Array  #: row indices
    test: Array  #: row indices, of labeled rows only


@dataclass(frozen=True, eq=False)
class Dataset:
    features: Features  #: raw: nothing is learned from all rows before they are split
    target: Target | None
    pairwise: str | None  #: "distances" or "kernel", if X is precomputed
    options: PreprocessingOptions
    seed: int
    subjects: Array | None = None  #: codes of a Table's repeating IDs, as `reduce` finds them
    weights: Array | None = None
    metric: Metric = "euclidean"  #: of the measures and the baseline, for all methods alike
    #: Whether a method for numbers omits the categorical columns, as it does those of a Table.
    has_optional_categories: bool = False
    _fold_cache: dict[Any, tuple[Matrix, Matrix]] = field(default_factory=dict, init=False)

    @property
    def n_rows(self) -> int:
        return int(self.features.X.shape[0])

    @property
    def standardize(self) -> bool:
        return self.options.standardize

    @property
    def imputation(self) -> Missing:
        """The strategy for baselines and measures, which cannot model missing values.

        With ``missing="error"``, missing values pass validation only if all methods model them.
        """
        missing = self.options.missing
        return "mean" if self.features.has_missing and missing == "error" else missing

    def omits_categories(self, method: Method) -> bool:
        """Return whether ``method`` is fitted without the categorical columns."""
        is_optional = self.has_optional_categories and bool(self.features.levels)
        return is_optional and not self.options.resolve_categorical_columns(method)

    def select_features(self, method: Method) -> Features:
        """Return the columns that `reduce` would fit ``method`` to."""
        return self.select_numeric_features() if self.omits_categories(method) else self.features

    def select_numeric_features(self) -> Features:
        columns = np.arange(self.features.X.shape[1])
        return select_feature_columns(self.features, ~np.isin(columns, list(self.features.levels)))

    def build_fit_options(self, method: Method, rows: Array | slice, seed: int) -> FitOptions:
        """Build the options of a fit to raw ``rows``. A method for counts gets them unscaled."""
        options = self.options
        if method.get_active_traits().counts:
            options = replace(options, standardize=False, normalization=None)
        weights = self.get_weights(rows)
        return FitOptions(
            **options.keywords, random_state=seed, progress=False, sample_weight=weights
        )

    def get_weights(self, rows: Array | slice) -> Array | None:
        return None if self.weights is None else self.weights[rows]

    def take_rows(self, rows: Array) -> Dataset:
        """Select rows, and the same columns of a precomputed matrix."""
        features = self.features
        if self.pairwise:
            features = convert_features(features.X[np.ix_(rows, rows)], None)
        return replace(
            self,
            features=features if self.pairwise else features.take_rows(rows),
            target=self.target and replace(self.target, values=self.target.values[rows]),
            subjects=None if self.subjects is None else self.subjects[rows],
            weights=self.get_weights(rows),
        )

    def slice_fold(self, fold: Fold, method: Method | None = None) -> tuple[Features, Features]:
        """Return the raw training and test rows, with the columns that ``method`` takes."""
        features = self.select_features(method) if method else self.features
        X = features.X
        if self.pairwise:
            train = convert_features(X[np.ix_(fold.train, fold.train)], None)
            return train, replace(train, X=X[np.ix_(fold.test, fold.train)])
        if features.has_missing and isinstance(X, np.ndarray):
            is_observed = ~np.isnan(X)[fold.train].all(axis=0)  # It may have test values only.
            if not is_observed.all():
                features = select_feature_columns(features, is_observed)
        train = features.take_rows(fold.train)
        if not len(fold.test):
            return train, replace(train, X=train.X[:0])
        return train, features.take_rows(fold.test)

    def preprocess_fold(self, fold: Fold, metric: Metric = "euclidean") -> tuple[Matrix, Matrix]:
        """Preprocess both sets as the training rows determine. The last fold is cached."""
        key = fold.train.tobytes(), fold.test.tobytes(), metric
        if key not in self._fold_cache:
            self._fold_cache.clear()
            train, test = self.slice_fold(fold)
            preprocessing, X_train = self._learn_preprocessing(train, fold.train, metric)
            X_test = preprocessing.apply(test, []) if len(fold.test) else X_train[:0]
            self._fold_cache[key] = X_train, X_test
        return self._fold_cache[key]

    def preprocess_all_rows(self, metric: Metric | None = None) -> Matrix:
        """Preprocess X for quality measures. In a scored fit, this would be a leak."""
        return self._learn_preprocessing(self.features, slice(None), metric or self.metric)[1]

    def _learn_preprocessing(
        self, features: Features, rows: Array | slice, metric: Metric
    ) -> tuple[Preprocessing, Matrix]:
        options = replace(self.options, categorical="one_hot")
        if metric != "gower":  # It takes missing values.
            options = replace(options, missing=self.imputation)
        metric = "euclidean" if self.pairwise else metric
        return learn_metric_preprocessing(features, options, metric, self.get_weights(rows))

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_fold_cache": {}}


def read_dataset(
    X: Any,
    y: Any,
    kind: TargetKind,
    standardize: bool,
    missing: Missing,
    random_state: Any,
    fallback: ColumnKind | None = None,
    *,
    methods: Sequence[Method] = (),
    metric: Metric | None = None,
    sample_weight: Any = None,
    **preprocessing: Any,
) -> Dataset:
    """Validate X, y and the weights, and resolve ``random_state`` to an integer seed.

    Categorical columns are read if ``preprocessing``, ``metric`` or one of ``methods`` takes them.
    """
    options = PreprocessingOptions(standardize, missing, **preprocessing)
    if methods and all(method.get_active_traits().counts for method in methods):
        options.check_method(methods[0])
    is_one_hot = options.categorical == "one_hot"
    is_mixed = is_one_hot or metric == "gower" or any(map(takes_level_codes, methods))
    features = read_mixed_features(X, "detect" if is_mixed else ())
    check_rows_differ(features.X)
    rng = FitOptions(random_state=random_state).create_rng()
    seed = random_state if isinstance(random_state, Integral) else rng.integers(2**31 - 1)
    target = read_target(resolve_y(X, y), features.X.shape[0], kind, fallback)
    weights = _read_weights(sample_weight, methods)
    check_weight_count(weights, features.X.shape[0])
    if target is not None and weights is not None:
        target = target.clear_rows(weights == 0)
    if target is not None and len(np.unique(target.values[target.is_labeled])) < 2:
        raise InputError(t"{Parameter('y')} must have at least two distinct values to predict.")
    return Dataset(
        features,
        target,
        None,
        options,
        int(seed),
        weights=weights,
        metric=metric or ("gower" if features.levels and not is_one_hot else "euclidean"),
        has_optional_categories=isinstance(X, Table) and X.X.shape[1] > 0,
    )


def _read_weights(values: Any, methods: Sequence[Method]) -> Array | None:
    """Validate the weights, and reject them if none of ``methods`` takes any."""
    if values is None:
        return None
    methods = methods or [resolve_method("pca", {})]  # It is among the default methods.
    return read_sample_weights(values, max(methods, key=lambda m: m.get_active_traits().weights))


def adapt_to_methods(
    data: Dataset, methods: Sequence[Method], is_distance_matrix: bool = False
) -> Dataset:
    """Set ``pairwise`` as the methods require, and reject input on which every fit would fail."""
    kinds = {method.pairwise for method in methods if method.pairwise}
    if is_distance_matrix:
        kinds.add("distances")
    if len(kinds) > 1:
        raise InputError("Some methods take X as distances, and others as a kernel.")
    pairwise = kinds.pop() if kinds else None
    if pairwise:
        for name, value in data.options.keywords.items():
            raise InputError(t"{Parameter(name, value)} does not apply to precomputed input.")
        if is_sparse(data.features.X):
            raise InputError(
                "Precomputed X is sparse, but compare, tune and stability need every pairwise "
                "value, because they select rows and neighbors anew. Pass the dense matrix, or the "
                "features without 'precomputed'. Only reduce accepts sparse neighbor distances."
            )
        check_pairwise(data.features.X, pairwise)
    traits = [method.get_active_traits() for method in methods]
    options = replace(data.options, categorical="one_hot")
    if all(item.missing or item.categorical == "all" for item in traits):
        options = replace(options, missing=data.imputation)
    check_magnitude(learn_metric_preprocessing(data.features, options)[1])
    return replace(data, pairwise=pairwise, metric="precomputed" if pairwise else data.metric)


def build_input_notes(data: Dataset, methods: Mapping[str, Method]) -> Iterator[Note]:
    """Note each method, by its label, whose input differs from that of the others."""
    if labels := [label for label, method in methods.items() if data.omits_categories(method)]:
        option = Parameter("categorical", "one_hot")
        columns = data.features.format_columns(data.features.levels)
        text = t"Fitted {format_list(labels)} without the categorical {columns}; see {option}."
        yield Note("unused_categories", Message(text))
    labels = [label for label, method in methods.items() if method.get_active_traits().counts]
    if labels and (data.options.standardize or data.options.normalization):
        yield Note("raw_counts", f"Fitted {format_list(labels)} to the raw counts, unscaled.")


def select_feature_columns(features: Features, is_kept: Array) -> Features:
    """Return the columns in the mask ``is_kept``, with their names and levels."""
    indices = np.flatnonzero(is_kept).tolist()
    names = features.names and tuple(features.names[j] for j in indices)
    levels = {i: features.levels[j] for i, j in enumerate(indices) if j in features.levels}
    return replace(convert_features(features.X[:, indices], names), levels=levels)


def compute_kernel_distances(kernel: Array) -> Array:
    """Compute distances in feature space: ``d(a, b)^2 = k(a, a) + k(b, b) - 2 k(a, b)``."""
    diagonal = np.diagonal(kernel)
    return np.asarray(np.sqrt(np.maximum(diagonal[:, None] + diagonal - 2 * kernel, 0)))
