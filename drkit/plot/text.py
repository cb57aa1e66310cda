"""Format labels and parameter values as text for a figure."""

import re
import textwrap
import unicodedata
from collections.abc import Mapping
from typing import Any

import numpy as np

_CHARACTER_WIDTH = 0.52  # In ems. A heuristic average for Latin text; a larger one wraps earlier.


def format_label(value: Any) -> str:
    """Format a label or an ID as a table shows it: 3.0 becomes 3."""
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def truncate_label(value: Any, max_length: int = 32) -> str:
    """Format one printable line. Names mostly differ at their ends, so the middle is elided."""
    line = _replace_control_characters(format_label(value))
    if len(line) <= max_length:
        return line
    return f"{line[: max_length // 2]}…{line[1 - max_length // 2 :]}"


def wrap_text(text: str, width_in_ems: float) -> str:
    """Wrap text to about this width. matplotlib's own wrapping would parse dollar signs."""
    lines = []
    for line in map(_replace_control_characters, text.splitlines()):
        wide_count = sum(unicodedata.east_asian_width(character) in "WF" for character in line)
        character_width = _CHARACTER_WIDTH * (1 + wide_count / max(1, len(line)))
        lines.append(textwrap.fill(line, max(12, int(width_in_ems / character_width))))
    return "\n".join(lines)


def format_value(value: Any) -> str:
    """Format the value of a parameter."""
    return f"{value:.4g}" if isinstance(value, float | np.floating) else truncate_label(value, 24)


def format_params(params: Mapping[str, Any]) -> str:
    """Format parameters as ``name=value``, omitting those that are None or False."""
    enabled = {name: v for name, v in params.items() if v is not None and v is not False}
    return ", ".join(f"{name}={format_value(value)}" for name, value in enabled.items())


def _replace_control_characters(text: str) -> str:
    # A control character has no glyph, and would make an SVG file invalid.
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text)
