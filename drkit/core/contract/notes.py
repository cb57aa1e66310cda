"""Notes on what was done to the data and on what to check in a result."""

import inspect
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

from drkit.errors import DrkitWarning


@dataclass(frozen=True)
class Note:
    """A record of a change to the data, or of a reason to check a result.

    Attributes
    ----------
    code : str
        A stable identifier for programs, such as ``"duplicate_rows"``.
    message : str
        The text for people. Its wording may change between releases.
    serious : bool, default False
        Whether the note is also issued as a `DrkitWarning`.
    """

    code: str
    message: str
    serious: bool = False

    def __str__(self) -> str:
        return self.message


def emit_warnings(notes: Iterable[Note]) -> None:
    """Issue each serious note as a DrkitWarning, attributed to the first caller outside drkit."""
    for note in notes:
        if note.serious:
            frame, level = inspect.currentframe(), 1
            while frame and frame.f_globals.get("__name__", "").startswith("drkit."):
                frame, level = frame.f_back, level + 1
            warnings.warn(DrkitWarning(note.message), stacklevel=level)
