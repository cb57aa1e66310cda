"""What a page shows, in one form for a comparison and for a single fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from drkit.core.contract.measure import Measure
from drkit.core.contract.method import Method
from drkit.core.contract.notes import Note
from drkit.core.inputs.annotated import is_anndata
from drkit.core.inputs.features import Features
from drkit.core.inputs.frames import is_pandas_frame
from drkit.core.inputs.table import Table
from drkit.core.inputs.targets import Labels, resolve_y
from drkit.core.model.info import Info
from drkit.core.registry.discovery import get_registry
from drkit.errors import format_list
from drkit.evaluate import quality
from drkit.evaluate.compare_result import Comparison, MethodResult
from drkit.evaluate.inspection import Inspection, inspect
from drkit.evaluate.model_selection.dataset import compute_kernel_distances
from drkit.evaluate.model_selection.target import Target, read_target
from drkit.numerics import Array, Matrix, Metric
from drkit.plot.points import read_scores
from drkit.plot.text import format_label

# These findings come from folds of their own, so they can contradict the scores on the page.
_BOUNDARY_CODES = ("linear_boundaries", "kernel_boundaries")
_SCALE_CODES = ("dominant_column", "mixed_units")
_TEXT_CODES = ("text_columns", "set_aside")  # These list encoded categories as excluded.


@dataclass(frozen=True, eq=False, kw_only=True)
class Subject:
    X: Any  #: as the user passed it
    features: Features | None  #: the raw columns that were reduced; None for precomputed input
    preprocessed: Matrix  #: the rows in which neighbors are searched, or their distances
    metric: Metric
    target: Target | None
    target_name: str
    results: Mapping[str, MethodResult]  #: those with an embedding, best first
    measures: tuple[Measure, ...]
    predictions: Mapping[str, Array]  #: class codes of the target, or -1, by method
    findings: tuple[Note, ...]
    suggestions: Mapping[str, str]  #: the reason for each suitable method that was not run
    comparison: Comparison | None = None
    info: Info | None = None

    @property
    def row_count(self) -> int:
        return int(self.preprocessed.shape[0])

    @classmethod
    def from_comparison(cls, comparison: Comparison) -> Self:
        X, data, checkup = comparison._X, comparison._data, comparison.checkup
        ranked = {name: comparison.results[name] for name in comparison.ranked.index}
        results = {name: result for name, result in ranked.items() if result.scores is not None}
        predictions = {}
        for name in (name for name in comparison.classified_rows if name in results):
            predictions[name] = np.full(data.n_rows, -1)
            test_rows = np.concatenate([fold.test for fold in comparison.folds])
            predictions[name][test_rows] = results[name].predictions
        has_excluded_ids = any(note.code == "ids_excluded" for note in comparison.notes)
        resolved_codes = ("id_like_columns",) if has_excluded_ids else ()
        method_names = {result.method.name for result in ranked.values() if result.method}
        suggestions = checkup.suggestions if checkup else {}
        is_kernel = data.pairwise == "kernel"
        return cls(
            X=X,
            features=None if data.pairwise else data.features,
            preprocessed=(
                compute_kernel_distances(data.features.X)
                if is_kernel
                else data.preprocess_all_rows()
            ),
            metric=comparison._metric,
            target=data.target,
            target_name=comparison.label_name or "target",
            results=results,
            measures=comparison.measures,
            predictions=predictions,
            findings=_select_findings(checkup, X, data.features, resolved_codes) if checkup else (),
            suggestions={name: s for name, s in suggestions.items() if name not in method_names},
            comparison=comparison,
        )

    @classmethod
    def from_fit(cls, X: Any, scores: Any, info: Info, y: Any) -> Self:
        method = _restore_method(info)
        features = info.preprocessing.read_features(X, info.feature_names)
        if method and method.pairwise == "kernel":
            metric: Metric = "precomputed"
            preprocessed = compute_kernel_distances(features.X)
            measured = quality.quality(preprocessed, scores, metric=metric)
        else:
            measured = quality.quality(X, scores, info=info)
            metric = quality.get_fitted_metric(info)
            preprocessed = quality.preprocess_for_measures(X, info, metric)
        scores, is_pairwise = read_scores(scores), metric == "precomputed"
        target, target_name = _read_fit_target(X, y, scores, info)
        result = MethodResult(
            method=method,
            status="ok",
            reason="",
            fold_scores=np.empty(0),
            view_only=info.view_only,
            supervised=info.supervised,
            scores=scores,
            params=info.params,
            quality=measured,
            notes=info.notes,
        )
        return cls(
            X=X,
            features=None if is_pairwise else features,
            preprocessed=preprocessed,
            metric=metric,
            target=target,
            target_name=target_name,
            results={info.method: result},
            measures=tuple(quality.resolve_measures(list(measured))),
            predictions=_predict_classes(info, scores, target),
            findings=() if is_pairwise else _inspect_fit_input(X, y, features, info),
            suggestions={},
            info=info,
        )


def read_row_ids(X: Any) -> tuple[list[str] | None, str]:
    """Return the ID of each row, or None, and the name of the IDs."""
    if isinstance(X, Table):
        ids, name = X.ids, X.id_name
    else:
        ids = X.obs_names if is_anndata(X) else X.index if is_pandas_frame(X) else None
        name = getattr(ids, "name", None)
    if ids is None:
        return None, "row"
    return list(map(format_label, ids.tolist())), str(name or "id")


def _restore_method(info: Info) -> Method | None:
    """Return the method with the parameters of the fit; None if it is not registered."""
    methods = get_registry().methods
    if info.method not in methods.entries:
        return None
    return methods[info.method].model_construct(**info.params)


def _read_fit_target(X: Any, y: Any, scores: Array, info: Info) -> tuple[Target | None, str]:
    y, labelled = resolve_y(X, y), info.labelled
    name = X.label_name if isinstance(X, Table) and y is X.y else getattr(y, "name", None)
    if y is None and labelled and np.array_equal(labelled.scores, scores):
        y = Labels(labelled.codes, labelled.classes).decode_values()
    kind: Any = "labels" if labelled and info.supervised else "auto"
    return read_target(y, len(scores), kind, fallback="labels"), str(name or "target")


def _predict_classes(info: Info, scores: Array, target: Target | None) -> dict[str, Array]:
    """Predict with the fitted model, if its classes are those of ``target``."""
    classes = None if target is None else target.classes
    if classes is None or not (info.labelled and np.array_equal(info.labelled.classes, classes)):
        return {}
    code_by_class = {label: code for code, label in enumerate(classes.tolist())}
    labels = info.labelled.predict(scores, "auto").tolist()
    return {info.method: np.array([code_by_class[label] for label in labels])}


def _inspect_fit_input(X: Any, y: Any, features: Features, info: Info) -> tuple[Note, ...]:
    if len(features.levels) == features.X.shape[1]:  # The inspection needs a numeric column.
        return ()
    steps, method = info.preprocessing, _restore_method(info)
    is_unit_free = method is not None and method.get_active_traits().unit_free
    ignores_units = is_unit_free or steps.scale is not None or steps.normalization is not None
    return _select_findings(inspect(X, y), X, features, _SCALE_CODES if ignores_units else ())


def _select_findings(
    inspection: Inspection, X: Any, features: Features, resolved_codes: tuple[str, ...]
) -> tuple[Note, ...]:
    """Drop the findings that contradict the page, and name rows as the page does."""
    dropped = {*_BOUNDARY_CODES, *resolved_codes, *(_TEXT_CODES if features.levels else ())}
    findings = [note for note in inspection.findings if note.code not in dropped]
    if inspection.outlying_rows:
        ids = read_row_ids(X)[0]
        names = format_list(ids[row] if ids else row + 1 for row in inspection.outlying_rows)
        renamed = Note("outlying_rows", f"Rows far from all the others: {names}.")
        findings = [renamed if note.code == renamed.code else note for note in findings]
    return tuple(findings)
