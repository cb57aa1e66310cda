"""Assemble the templates, the scripts and the data into one HTML document."""

import base64
import html
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version
from importlib.resources import files
from typing import Any, Self

import jinja2

from drkit.core.inputs.table import Table
from drkit.errors import Message, Parameter, format_count
from drkit.numerics import search_graph
from drkit.plot.report import columns, ranking
from drkit.plot.report.advice import build_advice
from drkit.plot.report.cards import build_card, list_common_notes
from drkit.plot.report.payload import build_payload, has_rounded_numbers
from drkit.plot.report.subject import Subject
from drkit.utils.files import FilePath, atomic_write

# A style choice. Above the row count, the page lists half as many, to bound its size.
_NEIGHBOR_COUNT, _MAX_ROWS_FOR_ALL_NEIGHBORS = 10, 100_000
_NOTEBOOK_HEIGHT = 800  # In pixels; a style choice.
_OMISSION_ADVICE = Message(
    t"To omit them and the other columns of the input, pass {Parameter('feature_values', False)}."
)


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """The result of `build_report`: an HTML page that makes no network request.

    A notebook shows it inline.
    """

    _context: Mapping[str, Any]

    @classmethod
    def from_subject(
        cls, subject: Subject, metadata: Any, feature_values: bool, source: str | None
    ) -> Self:
        """Compute the contents of the page. Users call `build_report` instead."""
        comparison, X = subject.comparison, subject.X
        source = source or (X.source if isinstance(X, Table) else None)
        table = ranking.build_ranked_table(comparison) if comparison else None
        common_notes = list_common_notes(subject)
        cards = [build_card(subject, name, table, common_notes, source) for name in subject.results]
        notes = dict.fromkeys([*common_notes, *subject.findings])
        context = {
            "title": "Methods compared" if comparison else cards[0].title,
            "source": source or f"an unnamed {type(X).__name__}",
            "date": datetime.now().astimezone().strftime("%Y-%m-%d %H:%M %Z"),
            "version": version("drkit"),
            "subject": subject,
            "comparison": comparison,
            "table": table,
            "advice": build_advice(subject, comparison, table) if comparison and table else None,
            "confusion_matrices": comparison and ranking.build_confusion_matrices(comparison),
            "measures": [ranking.describe_measure(m) for m in subject.measures if m.scalar],
            "cards": cards,
            "omission_advice": _OMISSION_ADVICE,
            "warnings": [note for note in notes if note.serious],
            "fit_notes": [note for note in common_notes if not note.serious],
            "findings": [n for n in subject.findings if not n.serious and n not in common_notes],
        }
        if not cards:
            return cls(context)
        page_columns = [*columns.list_result_columns(subject)]
        page_columns += columns.read_metadata(subject, metadata)
        if feature_values:
            page_columns += columns.list_other_columns(subject)
            page_columns += columns.list_feature_columns(subject)
        neighbor_count = _NEIGHBOR_COUNT // (1 + (subject.row_count > _MAX_ROWS_FOR_ALL_NEIGHBORS))
        neighbor_count = min(neighbor_count, subject.row_count - 1)
        graph = search_graph(subject.preprocessed, neighbor_count, subject.metric)
        row_data = {
            "feature_count": sum(column.role == "feature" for column in page_columns),
            "metadata_names": [column.name for column in page_columns if column.role == "metadata"],
            "is_rounded": has_rounded_numbers(subject, page_columns),
            "neighbor_count": neighbor_count,
            "has_exact_neighbors": graph.exact,
            "payload": build_payload(subject, cards, page_columns, graph.indices),
        }
        return cls(context | row_data)

    def render_html(self, format_message: Callable[[str], str] = str) -> str:
        """Return the page as text.

        Parameters
        ----------
        format_message : callable, optional
            Converts each `drkit.errors.Message` to text. By default, it names Python keywords.
        """
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            finalize=lambda value: format_message(value) if isinstance(value, Message) else value,
        )
        environment.filters["count_of"] = format_count
        template = environment.get_template("page.html")
        page = template.render(self._context, import_map=_build_import_map())
        return page.encode("utf-8", "replace").decode()  # A lone surrogate cannot be written.

    def save(self, path: FilePath, format_message: Callable[[str], str] = str) -> None:
        """Write the page as one file. A failure leaves an existing file intact.

        Parameters
        ----------
        path : str or path-like
            The output file.
        format_message : callable, optional
            As in `render_html`.

        Raises
        ------
        DrkitError
            If the file cannot be written.
        """
        with atomic_write(path) as stream:
            stream.write(self.render_html(format_message).encode())

    def _repr_html_(self) -> str:
        # The frame isolates the page's styles and element IDs from those of the notebook.
        return (
            f'<iframe srcdoc="{html.escape(self.render_html())}" title="drkit report" '
            'sandbox="allow-scripts allow-downloads" '
            f'style="width: 100%; height: {_NOTEBOOK_HEIGHT}px; border: 0"></iframe>'
        )

    def __repr__(self) -> str:
        row_count = format_count(self._context["subject"].row_count, "row")
        return f"Report({self._context['title']!r}, {row_count})"


def _build_import_map() -> dict[str, Any]:
    """Map the name of each script to a data URL, so that modules import each other in one file."""
    imports = {
        script.name.removesuffix(".js"): "data:text/javascript;base64,"
        + base64.b64encode(script.read_bytes()).decode("ascii")
        for script in files(__package__).joinpath("scripts").iterdir()
        if script.name.endswith(".js")
    }
    return {"imports": imports}
