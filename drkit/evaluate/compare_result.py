"""The result of `compare`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import compress
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

from drkit.core.contract.measure import Measure
from drkit.core.contract.method import Method
from drkit.core.contract.notes import Note
from drkit.errors import InputError, Message, format_list
from drkit.evaluate.formatting import TextResult, format_notes, format_report
from drkit.evaluate.inspection import Inspection
from drkit.evaluate.model_selection import significance
from drkit.evaluate.model_selection.dataset import Dataset, Fold
from drkit.evaluate.model_selection.target import Target
from drkit.evaluate.model_selection.trials import find_first_failure
from drkit.evaluate.workers.protocol import Failure
from drkit.numerics import Array, Metric
from drkit.utils.files import FilePath

_PRINTED_COLUMNS = (
    *("status", "n_components", "cv_score", "cv_std", "p_value"),
    *("trustworthiness", "rnx_auc", "seconds"),
)


@dataclass(frozen=True, eq=False)
class FullDataFit:
    """The fields of a `MethodResult` that a worker returns from a fit to all rows."""

    scores: Array
    params: Mapping[str, Any]
    notes: list[Note]
    supervised: bool
    seconds: float
    peak_mb: float
    quality: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class MethodResult:
    """The details behind one row of `Comparison.table`.

    Attributes
    ----------
    method : Method or None
        The configured method; None for a baseline.
    status : {"ok", "failed", "crashed", "timeout"}
        The outcome of the first job that did not succeed, or ``"ok"``.
    reason : str
        The cause of a failure, or an empty string.
    fold_scores : ndarray of shape (n_folds,)
        The test score of each fold. Empty unless every job succeeded.
    predictions : ndarray of int, or None
        The predicted class of the test rows of each fold in turn, as an index into the sorted
        labels. None for a numeric target, and unless every job succeeded.
    p_value : float
        The fraction of permutations of y in which some method reached this score; NaN without any.
    view_only : bool
        Whether the method is for visualization only.
    supervised : bool
        Whether the fit to all rows used y. If so, ``scores`` overstates the separation of the
        classes; ``fold_scores`` does not.
    scores : ndarray of shape (n_samples, n_components) or None
        The embedding of all rows.
    params : mapping
        The resolved parameters of the fit to all rows.
    quality : mapping
        The value of each measure, including curves and per-row values.
    notes : tuple of Note
        The notes of the fit to all rows, and those of failed measures.
    seconds, peak_mb : float
        The time and the peak additional memory, in MiB, of the fit to all rows on one thread.
    """

    method: Method | None
    status: Literal["ok", "failed", "crashed", "timeout"]
    reason: str
    fold_scores: Array
    view_only: bool
    predictions: Array | None = None
    p_value: float = np.nan
    supervised: bool = False
    scores: Array | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    quality: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[Note, ...] = ()
    seconds: float = np.nan
    peak_mb: float = np.nan

    @classmethod
    def from_jobs(
        cls, method: Method | None, fit: FullDataFit | Failure | None, fold_scores: Sequence[Any]
    ) -> Self:
        """Combine the results of a row's jobs. Each fold has a score or a failure."""
        failure = fit if isinstance(fit, Failure) else find_first_failure(fold_scores)
        fit_fields: dict[str, Any] = {}
        if isinstance(fit, FullDataFit):
            fit_fields = vars(fit) | {"notes": tuple(fit.notes)}
        scored = [] if failure else fold_scores
        predictions = [fold.predictions for fold in scored if fold.predictions is not None]
        return cls(
            method=method,
            status=failure.status if failure else "ok",
            reason=failure.reason if failure else "",
            fold_scores=np.array([fold.score for fold in scored], np.float64),
            predictions=np.concatenate(predictions) if predictions else None,
            view_only=method is not None and method.get_active_traits().view_only,
            **fit_fields,
        )

    def __repr__(self) -> str:
        return f"MethodResult({self.method!r}, {self.status})"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison(TextResult):
    """The result of `compare`.

    Attributes
    ----------
    table : DataFrame
        One row for each method and, if there is a y, the baselines ``no_reduction`` and
        ``chance``. The columns are ``status``, ``n_components``, ``cv_score``, ``cv_std``, after
        permutations ``p_value``, each scalar measure, ``seconds``, ``peak_mb``, ``supervised``,
        ``view_only`` and ``reason``.
    results : mapping of str to MethodResult
        The embedding and the details of each row.
    measures : tuple of Measure
        The quality measures that were computed.
    shape : tuple of int
        The shape of X, without excluded IDs and counters.
    y : ndarray of shape (n_samples,) or (n_samples, n_targets), or None
        The labels (None if unlabeled), or the numeric targets (NaN if unknown).
    target : {"labels", "numeric"} or None
        How y was read.
    label_name : str or None
        The name of y, from a Table or a Series.
    ids : ndarray of shape (n_samples,) or None
        The IDs of a Table, or the index of a DataFrame.
    folds : tuple of Fold
        The ``train`` and ``test`` row indices of each fold. Empty without y.
    model, scoring : str or None
        The names of the downstream model and of its scorer.
    notes : tuple of Note
        The notes on the folds. Each of ``results`` has its own notes.
    n_permutations : int
        The number of permutations behind ``p_value``.
    """

    table: pd.DataFrame
    results: Mapping[str, MethodResult]
    measures: tuple[Measure, ...]
    shape: tuple[int, ...]
    y: Array | None
    target: Literal["labels", "numeric"] | None
    label_name: str | None
    ids: Array | None
    folds: tuple[Fold, ...]
    model: str | None
    scoring: str | None
    notes: tuple[Note, ...]
    n_permutations: int
    _target: Target | None
    _chance: significance.ChanceLevel | None
    _inspect_data: Callable[[], Inspection] | None
    _X: Any  #: the input as passed, for the report
    _data: Dataset
    _metric: Metric

    @cached_property
    def checkup(self) -> Inspection | None:
        """The result of `inspect` on X and y, computed on first access; None if precomputed."""
        return self._inspect_data() if self._inspect_data else None

    @property
    def scores(self) -> dict[str, Array]:
        """Each method's embedding of all rows, of shape (n_samples, n_components)."""
        return {name: row.scores for name, row in self.results.items() if row.scores is not None}

    @property
    def criterion(self) -> str | None:
        """The column that ranks the rows: ``cv_score``, or without y a quality measure."""
        names = ["cv_score"] if self.folds else ["rnx_auc", *(m.name for m in self.measures)]
        return next((name for name in names if name in self.table), None)

    @property
    def ranked(self) -> pd.DataFrame:
        """The table sorted by ``criterion``, best first. Ties go to fewer components."""
        if (criterion := self.criterion) is None:
            return self.table
        is_loss = any(m.name == criterion and not m.higher_is_better for m in self.measures)
        rounded = self.table.round({criterion: 10})
        return rounded.sort_values([criterion, "n_components"], ascending=[is_loss, True])

    @property
    def recommended(self) -> str | None:
        """The best method for feature extraction; None unless it is clearly above chance.

        It is never a view-only method.
        """
        names = self._list_usable_methods()
        return names[0] if names and self._is_above_chance(names[0], len(names)) else None

    @property
    def ties(self) -> tuple[str, ...]:
        """The other usable methods whose held-out scores are not clearly below ``recommended``."""
        if not self.folds or (best := self.recommended) is None:
            return ()
        others = self._list_usable_methods()[1:]
        return tuple(name for name in others if not self._is_clearly_better(best, name))

    @property
    def caveat(self) -> str:
        """Sentences, each after a space, that qualify ``recommended`` or explain its absence."""
        if not self.folds or not (names := self._list_usable_methods()):
            return ""
        best, score = names[0], self.table.cv_score
        if self.recommended is None:
            return (
                f" The best, {best} at {score[best]:.3f}, is not clearly better than chance at "
                f"{score['chance']:.3f}."
            )
        text = f" It is tied with {format_list(self.ties, len(names))}." if self.ties else ""
        if score["no_reduction"] > score[best]:
            is_clear = self._is_clearly_better("no_reduction", best)
            text += f" Using all columns scores higher{'' if is_clear else ', within the noise'}."
        return text

    def compute_confusion_matrix(self, name: str | None = None) -> pd.DataFrame:
        """Count the held-out predictions of one row of the table.

        Parameters
        ----------
        name : str, optional
            The row. By default, the method with the best score, whether or not it is recommended.

        Returns
        -------
        DataFrame of shape (n_classes, n_classes)
            The test rows of all folds, by actual class (rows) and predicted class (columns).

        Raises
        ------
        InputError
            If y holds no labels, or the row does not exist or has failed.
        """
        names = self.classified_rows
        if not names or self._target is None:
            raise InputError("A confusion matrix needs class labels, and a fit that succeeded.")
        if name is not None and name not in names:
            raise InputError(f"name must be one of {format_list(names, 20)}; got {name!r}.")
        name = name or next(iter([*self._list_usable_methods(), *names]))
        predictions = self.results[name].predictions
        assert predictions is not None
        rows = np.concatenate([fold.test for fold in self.folds])
        return self._target.build_confusion_matrix(rows, predictions)

    @property
    def classified_rows(self) -> list[str]:
        """The names of the rows that have a confusion matrix, best first."""
        names = self.ranked.index if self.folds else []
        return [name for name in names if self.results[name].predictions is not None]

    def _list_usable_methods(self) -> list[str]:
        """List the methods that succeeded and are not view-only, best first."""
        if self.criterion is None:
            return []
        usable = self.ranked.query("status == 'ok' and not view_only").dropna(subset=self.criterion)
        return [name for name in usable.index if self.results[name].method]

    def _is_above_chance(self, name: str, candidate_count: int) -> bool:
        result = self.results[name]
        return self._chance is None or self._chance.is_exceeded_by(
            result.fold_scores, candidate_count, result.p_value, self.n_permutations
        )

    def _is_clearly_better(self, name: str, other: str) -> bool:
        scores = (self.results[row].fold_scores for row in (name, other))
        return not significance.is_tied(*scores)

    def to_html(self, path: FilePath, **options: Any) -> None:
        """Write the table, the embeddings and the checkup as one self-contained HTML page.

        Parameters
        ----------
        path : str or path-like
            The output file.
        **options
            The keywords of `drkit.plot.build_report`, such as ``feature_values=False``.
        """
        from drkit.plot.report import write_report  # drkit.plot imports this module.

        write_report(self, path, **options)

    def format_text(self) -> Message:
        """Format the main columns, the failures, the warnings and the recommendation."""
        heading = f"{self.shape[0]:,} rows x {self.shape[1]:,} columns"
        if self.folds:
            kind = "classification" if self.target == "labels" else "regression"
            predictor = "the model's predict" if self.model == "auto" else f"{self.model} {kind}"
            heading += f"; cv_score is held-out {self.scoring} of {predictor}"
            heading += f" in {len(self.folds)} folds"
        table = self.table.filter(_PRINTED_COLUMNS).dropna(axis=1, how="all")
        if "n_components" in table:
            table["n_components"] = table["n_components"].astype("string").fillna("")
        table[""] = [
            ", ".join(compress(["supervised", "view only"], [row.supervised, row.view_only]))
            for row in self.results.values()
        ]
        footer = [t"{name}: {row.reason}" for name, row in self.results.items() if row.reason]
        warnings = (note for row in self.results.values() for note in row.notes if note.serious)
        footer += format_notes([*self.notes, *warnings])
        if best := self.recommended:
            footer.append(t"Recommended for features: {best}, by {self.criterion}.{self.caveat}")
        elif self.caveat:
            footer.append(t"No method is recommended.{self.caveat}")
        text = table.to_string(float_format="{:.3f}".format, na_rep="", index_names=False)
        return format_report(heading, text, footer)


def build_table(
    results: Mapping[str, MethodResult], measures: Sequence[Measure], n_features: int
) -> pd.DataFrame:
    """Build `Comparison.table`."""
    has_p_values = not all(np.isnan(result.p_value) for result in results.values())

    def build_row(name: str, result: MethodResult) -> dict[str, Any]:
        fold_scores = result.fold_scores if len(result.fold_scores) else np.array([np.nan])
        baseline_count = n_features if name == "no_reduction" else None
        return {
            "status": result.status,
            "n_components": baseline_count if result.scores is None else result.scores.shape[1],
            "cv_score": fold_scores.mean(),
            "cv_std": fold_scores.std(),
            **({"p_value": result.p_value} if has_p_values else {}),
            **{m.name: result.quality.get(m.name, np.nan) for m in measures if m.scalar},
            "seconds": result.seconds,
            "peak_mb": result.peak_mb,
            "supervised": result.supervised,
            "view_only": result.view_only,
            "reason": result.reason,
        }

    rows = [build_row(name, result) for name, result in results.items()]
    table = pd.DataFrame(rows, pd.Index(list(results), name="method"))
    return table.astype({"n_components": "Int64"})
