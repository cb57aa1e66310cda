"""drkit methods."""

import textwrap
from argparse import Namespace
from itertools import groupby
from typing import Any

from drkit.cli.console import Console
from drkit.core.registry.description import describe_component
from drkit.core.registry.discovery import get_registry, methods

_LINE_WIDTH = 96


def run_methods(options: Namespace, console: Console) -> None:
    catalog, estimators = methods(), get_registry().dimension_estimators
    if options.name is None:
        rows = catalog.build_rows()
        console.print_result(_format_overview(rows, list(estimators)), {"methods": rows})
        return
    is_estimator = estimators.find_entries(options.name) and not catalog.find_entries(options.name)
    description = describe_component((estimators if is_estimator else catalog)[options.name])
    console.print_result(_format_description(description), description)


def _wrap_text(text: str, indent: str = "") -> str:
    return textwrap.fill(text, _LINE_WIDTH, initial_indent=indent, subsequent_indent=indent)


def _format_overview(rows: list[dict[str, str]], estimators: list[str]) -> str:
    name_width = max((len(row["name"]) for row in rows), default=0)
    lines = []
    for family, family_rows in groupby(rows, lambda row: row["family"]):
        lines.append(family.replace("_", " "))
        for row in family_rows:
            view_tag = "view only" if "view only" in row["traits"] else ""
            tags = "; ".join(filter(None, [row["y"].replace("view", "second table"), view_tag]))
            suffix = f" [{tags}]" if tags else ""
            lines.append(f"  {row['name']:{name_width}}  {row['summary']}{suffix}")
    footer = f"Dimension estimators: {', '.join(estimators)}. 'drkit methods NAME' describes one."
    return "\n".join([*lines, "", _wrap_text(footer)])


def _format_description(description: dict[str, Any]) -> str:
    aliases = f" (also {', '.join(description['aliases'])})" if description["aliases"] else ""
    lines = [description["name"] + aliases, "", description["description"], ""]
    lines.append(_wrap_text(f"Traits: {'; '.join(description['remarks'])}."))
    if reference := description["traits"]["reference"]:
        lines.append(f"Reference: {reference}.")
    lines += ["", "Parameters (-p name=value)" if description["parameters"] else "No parameters."]
    for parameter in description["parameters"]:
        lines.append("  {name} = {default}  ({values})".format(**parameter))
        lines.append(_wrap_text(parameter["description"], "      "))
    return "\n".join(lines)
