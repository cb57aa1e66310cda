"""Write docs/methods/ from the registry: an index, and one page for each method."""

from itertools import groupby
from pathlib import Path

from drkit.core.registry.catalog import FIRST_PARTY
from drkit.core.registry.description import describe_component
from drkit.core.registry.discovery import get_registry

OUTPUT_DIRECTORY = Path(__file__).parents[1] / "methods"
INDEX_HEADER = """\
# All methods

These pages are generated from the registry by `docs/generate/reference.py`, and
`drkit methods NAME` prints the same. [The Python interface](../python.md) has the keywords that all
methods share. [Dimension estimators](dimension-estimators.md) and
[quality measures](quality-measures.md) have a page each.
"""
INDEX_FOOTER = "```{toctree}\n:glob:\n:hidden:\n\n*\n```\n"


def format_row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def format_component(component: type, heading: str) -> list[str]:
    description = describe_component(component)
    lines = [f"{heading} {description['name']}", "", description["description"], ""]
    if aliases := description["aliases"]:
        lines += [f"**Aliases:** {', '.join(f'`{alias}`' for alias in aliases)}", ""]
    if reference := description["traits"]["reference"]:
        lines += [f"**Reference:** {reference}", ""]
    if hasattr(component, "fit"):
        lines += ["**Traits:**", "", *(f"- {trait}" for trait in description["remarks"]), ""]
    if parameters := description["parameters"]:
        lines += ["| parameter | default | values | meaning |", "|---|---|---|---|"]
        for row in parameters:
            name, default = f"`{row['name']}`", f"`{row['default']}`"
            lines.append(format_row(name, default, row["values"], row["description"]))
        lines.append("")
    return lines


def list_first_party(catalog) -> list:
    return [entry for entry in catalog.entries.values() if entry.distribution == FIRST_PARTY]


def generate_pages() -> dict[str, str]:
    """Return the text of each page, by file name."""
    registry, pages, index = get_registry(), {}, [INDEX_HEADER]
    for family, entries in groupby(list_first_party(registry.methods), lambda entry: entry.family):
        index += [f"## {family.replace('_', ' ').capitalize()}", ""]
        index += ["| method | summary |", "|---|---|"]
        for method in (entry.component for entry in entries):
            pages[method.name] = format_component(method, "#")
            index.append(format_row(f"[`{method.name}`]({method.name}.md)", method.get_summary()))
        index.append("")
    pages["index"] = [*index, INDEX_FOOTER]
    for title, catalog in {
        "Dimension estimators": registry.dimension_estimators,
        "Quality measures": registry.measures,
    }.items():
        lines = pages[title.lower().replace(" ", "-")] = [f"# {title}", ""]
        for entry in list_first_party(catalog):
            lines += format_component(entry.component, "##")
    return {f"{name}.md": "\n".join(lines) for name, lines in pages.items()}


if __name__ == "__main__":
    for stale_page in OUTPUT_DIRECTORY.glob("*.md"):
        stale_page.unlink()
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    for file_name, text in generate_pages().items():
        (OUTPUT_DIRECTORY / file_name).write_text(text, encoding="utf-8")
