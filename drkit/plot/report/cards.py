"""The title, the captions and the notes of each embedding on the page."""

from collections.abc import Collection
from dataclasses import dataclass

from drkit.core.contract.notes import Note
from drkit.evaluate.compare_result import MethodResult
from drkit.numerics import Array
from drkit.plot.embeddings import format_axis_name, format_view_caveat
from drkit.plot.report.interpretation import Interpretation, interpret_embedding
from drkit.plot.report.ranking import RankedTable
from drkit.plot.report.subject import Subject
from drkit.plot.text import format_params

_SUPERVISED_FOOTNOTE = "Supervised: the fit used the labels, and can separate even random ones."


@dataclass(frozen=True, eq=False)
class Card:
    name: str
    result: MethodResult
    scores: Array
    axis_names: list[str]  #: of the one or two axes that are shown
    title: str  #: of the exported image
    caption: str
    footnote: str  #: of the exported image
    params: str
    interpretation: Interpretation
    notes: list[Note]


def list_common_notes(subject: Subject) -> list[Note]:
    """List the notes that every fit has."""
    notes = [result.notes for result in subject.results.values()]
    return [note for note in notes[0] if all(note in other for other in notes)] if notes else []


def build_card(
    subject: Subject,
    name: str,
    table: RankedTable | None,
    common_notes: Collection[Note],
    source: str | None,
) -> Card:
    result = subject.results[name]
    assert result.scores is not None
    axis_count = result.scores.shape[1]
    captions = [table.format_criterion(name) if table else "", format_view_caveat(result.scores)]
    prefix = result.method.axis_prefix if result.method else "dim"
    axis_names = [
        format_axis_name(subject.info, j, axis_count) if subject.info else f"{prefix}{j + 1}"
        for j in range(min(2, axis_count))
    ]
    return Card(
        name=name,
        result=result,
        scores=result.scores,
        axis_names=axis_names,
        title=f"{name} of {source}" if source else name,
        caption="; ".join(filter(None, captions)),
        footnote=_SUPERVISED_FOOTNOTE if result.supervised else "",
        params=format_params(result.params),
        interpretation=interpret_embedding(result),
        notes=[note for note in result.notes if note not in common_notes],
    )
