"""Errors, warnings, and messages that keep their parameter names as data."""

import difflib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from string.templatelib import Template, convert
from typing import Self, SupportsInt


@dataclass(frozen=True)
class Parameter:
    """A reference to a keyword argument inside a `Message`.

    Parameters
    ----------
    name : str
        The Python keyword.
    value : object, optional
        ``Parameter("label")`` reads ``label``, ``Parameter("label", ...)`` reads ``label=``, and
        ``Parameter("label", False)`` reads ``label=False``.
    """

    name: str
    value: object = None

    def __str__(self) -> str:
        if self.value is None:
            return self.name
        return f"{self.name}={'' if self.value is ... else repr(self.value)}"


class Message(str):
    """A string that remembers its parameters, so that each interface can spell them its own way.

    Parameters
    ----------
    text : str or Template
        A t-string keeps each `Parameter`, also those of a `Message` or t-string inside it.
        An f-string or ``+`` gives plain text.

    Examples
    --------
    >>> message = Message(t"Pass {Parameter('missing', 'median')}.")
    >>> message
    "Pass missing='median'."
    >>> message.render(lambda parameter: f"--{parameter.name} {parameter.value}")
    'Pass --missing median.'
    """

    parts: tuple[str | Parameter, ...]

    def __new__(cls, text: str | Template) -> Self:
        parts = tuple(_split_parts(text))
        message = super().__new__(cls, "".join(map(str, parts)))
        message.parts = parts
        return message

    @classmethod
    def from_items(cls, items: Iterable[str | Template], separator: str = " ") -> Self:
        """Join the items as ``separator.join`` does, and keep their parameters."""
        joined = t""
        for index, item in enumerate(items):
            joined += t"{separator if index else ''}{item}"
        return cls(joined)

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the parameters that the message refers to, in order."""
        return tuple(dict.fromkeys(part.name for part in self.parts if isinstance(part, Parameter)))

    def render(self, format_parameter: Callable[[Parameter], str]) -> str:
        """Return the text with each parameter spelled by ``format_parameter``."""
        return "".join(
            format_parameter(part) if isinstance(part, Parameter) else part for part in self.parts
        )


def _split_parts(text: str | Template) -> Iterator[str | Parameter]:
    if isinstance(text, str):
        yield from text.parts if isinstance(text, Message) else [text]
        return
    for item in text:
        if isinstance(item, str):
            yield item
        elif isinstance(item.value, Parameter):
            yield item.value
        elif isinstance(item.value, Message | Template):
            yield from _split_parts(item.value)
        else:
            yield format(convert(item.value, item.conversion), item.format_spec)


class DrkitError(Exception):
    """The base class of every error that drkit raises deliberately.

    Parameters
    ----------
    message : str or Template
        The cause. Use a t-string with `Parameter` values to name keyword arguments.
    """

    def __init__(self, message: str | Template = "") -> None:
        self.message = Message(message)
        super().__init__(self.message)

    @property
    def parameters(self) -> tuple[str, ...]:
        """The names of the keyword arguments that the message refers to."""
        return self.message.parameters


class InputError(DrkitError, ValueError):
    """The data or a parameter is invalid; the message names the cause."""


class DrkitWarning(UserWarning):
    """A result was returned, but it needs to be checked."""


def format_list(items: Iterable[object], limit: int = 5) -> str:
    """Format the first ``limit`` items: ``'a', 'b' and 7 more``."""
    texts = [repr(str(item)) if isinstance(item, str) else str(item) for item in items]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more


def format_count(count: SupportsInt, noun: str) -> str:
    """Format a count with its noun: ``1 row``, ``1,200 rows``."""
    return f"{int(count):,} {noun}{'' if int(count) == 1 else 's'}"


def format_suggestion(name: str, valid: Iterable[str]) -> str:
    """Return a sentence that names the closest valid spelling, or an empty string."""
    nearest = difflib.get_close_matches(name.lower(), list(valid), n=1)
    return f" Did you mean {nearest[0]!r}?" if nearest else ""
