"""The terminal output of a command: its result on stdout, and its notes and log on stderr."""

import json
import math
import sys
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from drkit.core.contract.notes import Note
from drkit.errors import Message, Parameter

# The keywords whose option is not the keyword itself with hyphens.
_OPTION_NAMES = {
    "n_clusters": "--clusters",
    "n_components": "-k",
    "n_jobs": "--jobs",
    "n_permutations": "--permutations",
    "n_seeds": "--seeds",
    "random_state": "--seed",
    "sample_weight": "--weights",
    "y": "--label or --view",
}


def format_option(parameter: Parameter) -> str:
    """Format a keyword argument of the library as its command-line option."""
    option = _OPTION_NAMES.get(parameter.name, "--" + parameter.name.replace("_", "-"))
    if parameter.value is False:
        return f"--no-{option[2:]}"
    is_flag = parameter.value is True and parameter.name != "header"  # --header takes a value.
    has_no_value = is_flag or parameter.value is None or parameter.value is ...
    if isinstance(parameter.value, list):
        return f"{option}={','.join(map(str, parameter.value))}"
    return option if has_no_value else f"{option} {parameter.value!r}"


def format_message(message: str) -> str:
    """Format the parameters of a `Message` as options. Plain text is returned unchanged."""
    return Message(message).render(format_option)


@dataclass
class Console:
    """Prints for one command, and collects what its JSON output reports."""

    quiet: bool
    as_json: bool
    notes: dict[str, Note] = field(default_factory=dict)  #: all reported notes, by message
    script_lines: list[str] = field(default_factory=list)  #: Python code for the same result

    def log_info(self, text: str) -> None:
        if not self.quiet:
            print(text, file=sys.stderr)

    def report_warning(self, message: str) -> None:
        self.report_notes([Note("warning", message, serious=True)])

    def report_notes(self, notes: Iterable[Note]) -> None:
        """Print each note once. ``quiet`` does not suppress warnings."""
        for note in notes:
            if note.message not in self.notes and (note.serious or not self.quiet):
                level = "warning" if note.serious else "note"
                print(f"{level}: {format_message(note.message)}", file=sys.stderr)
            self.notes[note.message] = note

    def print_result(self, text: str | None, record: Mapping[str, Any]) -> None:
        """Print ``text``, or with ``as_json`` print ``record`` as one JSON object."""
        script = ["import drkit", *self.script_lines] if self.script_lines else []
        if script:
            self.log_info("\n    ".join(["The same in Python:", *"\n".join(script).splitlines()]))
        if self.as_json:
            notes = [asdict(note) for note in self.notes.values()]
            print(json.dumps(_to_json({**record, "notes": notes, "python": "\n".join(script)})))
        elif text is not None:
            encoding = sys.stdout.encoding or "utf-8"
            print(format_message(text).encode(encoding, "backslashreplace").decode(encoding))


def format_call(function: str, *expressions: str, **keywords: Any) -> str:
    """Format a Python call. ``expressions`` are source code; a keyword that is None is omitted."""
    assignments = [f"{name}={value!r}" for name, value in keywords.items() if value is not None]
    return f"{function}({', '.join([*expressions, *assignments])})"


def _to_json(value: Any) -> Any:
    """Convert recursively to JSON types, with None for a non-finite number."""
    if hasattr(value, "columns"):
        frame = value if value.index.name is None else value.reset_index()
        value = frame.to_dict("records")
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _to_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
