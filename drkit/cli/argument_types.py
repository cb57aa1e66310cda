"""Parsers of option values, for argparse's ``type=``."""

import csv
from argparse import ArgumentTypeError
from contextlib import suppress
from typing import Any

_CONSTANTS = {"true": True, "false": False, "none": None}


def parse_literal(text: str) -> Any:
    """Parse a number, True, False, None or a string, or a comma-separated tuple of these."""
    text = text.strip()
    if "," in text:
        return tuple(parse_literal(item) for item in text.strip("()[]").split(",") if item.strip())
    for number_type in (int, float):
        with suppress(ValueError):
            return number_type(text)
    return _CONSTANTS.get(text.lower(), text.strip("'\""))


def parse_percent_or_literal(text: str) -> Any:
    """Parse ``95%`` as 0.95, and anything else as `parse_literal` does."""
    try:
        return float(text[:-1]) / 100 if text.endswith("%") else parse_literal(text)
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is not a percentage") from None


def parse_assignment(text: str) -> tuple[str, Any]:
    """Parse ``name=value``."""
    name, _, value = text.partition("=")
    if not (name.strip() and value.strip()):
        raise ArgumentTypeError(f"write name=value, not {text!r}")
    return name.strip().replace("-", "_"), parse_literal(value)


def parse_grid(text: str) -> tuple[str, list[Any]]:
    """Parse a name with the values to try: ``perplexity=10,30,50``."""
    name, values = parse_assignment(text)
    return "n_components" if name == "k" else name, list(values) if "," in text else [values]


def parse_list(text: str) -> list[str]:
    """Parse a comma-separated list. An item that contains a comma is quoted as in CSV."""
    return [item.strip() for item in next(csv.reader([text], skipinitialspace=True), [])]
