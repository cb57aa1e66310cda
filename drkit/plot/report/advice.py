"""Say which method of a comparison to use for features, and which embedding to look at."""

from dataclasses import dataclass

import numpy as np

from drkit.evaluate.compare_result import Comparison
from drkit.evaluate.quality import quality
from drkit.plot.report.ranking import RankedTable
from drkit.plot.report.subject import Subject

_VIEW_MEASURE = "rnx_auc"


@dataclass(frozen=True)
class Advice:
    feature_reason: str  #: the text that follows the recommended method, or explains its absence
    best_view: str | None
    view_reason: str


def build_advice(subject: Subject, comparison: Comparison, table: RankedTable) -> Advice:
    unsupervised = [name for name, result in subject.results.items() if not result.supervised]
    values = {name: _measure_view(subject, name) for name in unsupervised}
    values = {name: value for name, value in values.items() if np.isfinite(value)}
    best_view = max(values, key=values.__getitem__, default=None)
    if best_view is None:
        view_reason = "No unsupervised method gave an embedding. Add one, such as pca or umap."
    else:
        view_reason = (
            f"Of the unsupervised embeddings, it keeps each row's neighbors best in the axes "
            f"shown: rnx auc {values[best_view]:z.3f}, where 1 is perfect and 0 is chance."
        )
    if any(result.supervised for result in subject.results.values()):
        view_reason += " A supervised embedding can separate even random labels."
    return Advice(_explain_recommendation(comparison, table), best_view, view_reason)


def _measure_view(subject: Subject, name: str) -> float:
    """Measure the axes that the page shows. The table measures all axes."""
    result = subject.results[name]
    assert result.scores is not None
    measured = result.quality
    if result.scores.shape[1] > 2 or _VIEW_MEASURE not in measured:
        X, view = subject.preprocessed, result.scores[:, :2]
        measured = quality(X, view, measures=_VIEW_MEASURE, metric=subject.metric)
    return float(measured[_VIEW_MEASURE])


def _explain_recommendation(comparison: Comparison, table: RankedTable) -> str:
    if (best := comparison.recommended) is None:
        has_ranks = any(row.rank for row in table.rows)
        reason = "Each ranked method is view only, or failed." if has_ranks else "None has a score."
        return comparison.caveat.strip() or reason
    names = [row.name for row in table.rows]
    superior = [row for row in table.rows[: names.index(best)] if row.rank]
    text = f"It has rank {len(superior) + 1}, with {table.format_criterion(best)}."
    text += comparison.caveat
    for row in superior:
        cause = "it is view only (made for plots, not as the input of another model)"
        cause = cause if row.result.view_only else f"its status is {row.result.status}"
        text += f" Rank {row.rank}, {row.name}, is passed over because {cause}."
    return text
