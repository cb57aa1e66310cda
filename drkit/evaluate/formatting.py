"""Format results as text that keeps its parameter names as data."""

import itertools
import re
import textwrap
from abc import ABC, abstractmethod
from collections.abc import Iterable
from string.templatelib import Template

from drkit.core.contract.notes import Note
from drkit.errors import Message, Parameter

_LINE_WIDTH = 96  # characters


class TextResult(ABC):
    """A result whose ``repr`` is its ``format_text``."""

    @abstractmethod
    def format_text(self) -> Message:
        """Format the result as text, with the keywords that it names as `Parameter` values."""

    def __repr__(self) -> str:
        return str(self.format_text())


def wrap_message(text: str | Template, first_indent: str = "", indent: str = "  ") -> Message:
    """Wrap the text to the line width, and never break a line inside a parameter."""
    message = Message(text)
    # textwrap returns plain text, so a run of NULs of the same length stands in for a parameter.
    masked = message.render(lambda parameter: "\0" * len(str(parameter)))
    wrapped = textwrap.fill(
        masked, _LINE_WIDTH, initial_indent=first_indent, subsequent_indent=indent
    )
    parameters = (part for part in message.parts if isinstance(part, Parameter))
    pairs = itertools.zip_longest(re.split("\0+", wrapped), parameters, fillvalue="")
    return Message.from_items((t"{literal}{parameter}" for literal, parameter in pairs), "")


def format_notes(notes: Iterable[Note]) -> list[Template]:
    """Format one line for each distinct note."""
    return [
        t"{'warning' if note.serious else 'note'}: {note.message}" for note in dict.fromkeys(notes)
    ]


def format_report(heading: str, table: str, footer_lines: Iterable[str | Template]) -> Message:
    """Join a heading, a formatted table and its footer. The table is not wrapped."""
    table_lines = map(str.rstrip, table.splitlines())
    lines = [wrap_message(heading), *table_lines, *map(wrap_message, footer_lines)]
    return Message.from_items(lines, "\n")
