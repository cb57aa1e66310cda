"""The result of `tune`."""

from collections.abc import Mapping
from dataclasses import dataclass
from string.templatelib import Template
from typing import Any

import numpy as np
import pandas as pd

from drkit.core.contract.method import Method
from drkit.core.contract.notes import Note
from drkit.core.pipeline.n_components import ComponentRequest
from drkit.errors import InputError, Message
from drkit.evaluate.formatting import TextResult, format_notes, format_report
from drkit.evaluate.model_selection import candidates
from drkit.evaluate.model_selection.significance import ChanceLevel
from drkit.evaluate.model_selection.target import Target
from drkit.numerics import Array

_MAX_PRINTED_SETTINGS, _MAX_PRINTED_TIES = 10, 4


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Tuning(TextResult):
    """The result of `tune`. Apply it with ``drkit.reduce(X, t.method, t.n_components)``.

    Attributes
    ----------
    table : DataFrame
        One row for each setting: its parameters, ``cv_score``, ``cv_std``, ``status`` and
        ``reason``.
    parameters : tuple of str
        The names of the searched parameters, which are the first columns of ``table``.
    best_params : mapping
        The setting with the best ``cv_score``.
    ties : tuple of mapping
        The other settings whose scores are not clearly worse than those of ``best_params``.
    method : Method
        The method, configured with the best setting.
    n_components : int, float, str, DimensionEstimator or None
        The best value if it was searched, and otherwise the requested one.
    fold_scores : ndarray of shape (n_folds,)
        For each outer fold, the test score of the setting that its training rows selected.
    fold_params : tuple of mapping
        The setting that each outer fold selected.
    scoring : str
        The name of the scorer or of the quality measure.
    higher_is_better : bool
        Whether the search maximized the score.
    n_rows : int
        The number of rows that the search used.
    p_value : float
        The fraction of permutations of y whose nested score reached ``score``; NaN without any.
    n_permutations : int
        The number of permutations behind ``p_value``.
    notes : tuple of Note
        The notes on the subsample, the outer folds, and interpolated test rows.
    """

    table: pd.DataFrame
    parameters: tuple[str, ...]
    best_params: Mapping[str, Any]
    ties: tuple[Mapping[str, Any], ...]
    method: Method
    n_components: ComponentRequest
    fold_scores: Array
    fold_params: tuple[Mapping[str, Any], ...]
    scoring: str
    higher_is_better: bool
    n_rows: int
    p_value: float
    n_permutations: int
    notes: tuple[Note, ...]
    _chance: ChanceLevel | None
    _predictions: tuple[Target, Array, Array] | None  #: the test rows, and their predicted codes

    @property
    def score(self) -> float:
        """The nested score, which is the one to report. The best ``cv_score`` is optimistic."""
        return float(self.fold_scores.mean())

    @property
    def score_std(self) -> float:
        """The standard deviation of ``fold_scores``."""
        return float(self.fold_scores.std())

    @property
    def chance(self) -> float:
        """The score of a constant prediction on the outer folds; NaN for a quality measure."""
        return np.nan if self._chance is None else float(self._chance.fold_scores.mean())

    @property
    def recommended(self) -> Mapping[str, Any] | None:
        """``best_params``, or None if the nested score is not clearly above ``chance``."""
        is_above_chance = self._chance is None or self._chance.is_exceeded_by(
            self.fold_scores, 1, self.p_value, self.n_permutations
        )
        return self.best_params if is_above_chance else None

    def compute_confusion_matrix(self) -> pd.DataFrame:
        """Count the held-out predictions behind the nested score.

        Returns
        -------
        DataFrame of shape (n_classes, n_classes)
            The test rows of all outer folds, by actual class (rows) and predicted class (columns).

        Raises
        ------
        InputError
            If the search did not predict class labels.
        """
        if self._predictions is None:
            raise InputError("A confusion matrix needs a search that predicts class labels.")
        target, rows, predictions = self._predictions
        return target.build_confusion_matrix(rows, predictions)

    def format_text(self) -> Message:
        """Format the leading settings, the best one, and the nested score."""
        table = self.table[[*self.parameters, "cv_score", "cv_std", "status"]]
        table = table.sort_values("cv_score", ascending=not self.higher_is_better, kind="stable")
        name = candidates.get_method_name(self.method)
        chance = "" if np.isnan(self.chance) else f"; chance is {self.chance:.3f}"
        p_value = f"; p = {self.p_value:.3g}" if self.n_permutations else ""
        footer = [
            *format_notes(self.notes),
            self._format_recommendation(),
            t"Nested {self.scoring}: {self.score:.3f} +/- {self.score_std:.3f}{chance}{p_value}. "
            t"Report this score, not the table's best.",
        ]
        leading = table.head(_MAX_PRINTED_SETTINGS)
        text = leading.to_string(index=False, float_format="{:.4g}".format, na_rep="")
        return format_report(f"{name}: {len(table)} settings on {self.n_rows:,} rows", text, footer)

    def _format_recommendation(self) -> Template:
        if self.recommended is None:
            return t"No setting is recommended: the search is not clearly better than chance."
        best = t"Best: {candidates.format_setting(self.best_params)}."
        if not self.ties:
            return best
        ties = Message.from_items(
            map(candidates.format_setting, self.ties[:_MAX_PRINTED_TIES]), "; "
        )
        omitted_count = len(self.ties) - _MAX_PRINTED_TIES
        return t"{best} It is tied with {ties}{f' and {omitted_count} more' * (omitted_count > 0)}."
