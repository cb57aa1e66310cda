"""Plugin classes of one kind, looked up by name."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from drkit.core.contract.component import Component
from drkit.errors import InputError, format_suggestion

FIRST_PARTY = "drkit"


@lru_cache
def normalize_name(name: str) -> str:
    """Return the name in lower case, without spaces, hyphens and underscores."""
    return re.sub(r"[\s_-]", "", name).casefold()


@dataclass(frozen=True)
class Entry[Kind: Component]:
    """A plugin class and its origin."""

    component: type[Kind]
    distribution: str
    family: str  #: the name of its entry point

    @property
    def qualified_name(self) -> str:
        return f"{self.distribution}:{self.component.name}"


class UnknownNameError(InputError, KeyError):
    """A name matches no plugin class, or more than one."""

    __str__ = InputError.__str__  # KeyError would put quotes around the message.


class Catalog[Kind: Component](Mapping[str, type[Kind]]):
    """A mapping from name to class, which prints as a table."""

    def __init__(self, kind: str, entries: Sequence[Entry[Kind]], problems: Sequence[str]) -> None:
        self.kind = kind
        self.problems = tuple(problems)  #: plugins that were skipped, each with the reason
        self._entries_by_name: dict[str, list[Entry[Kind]]] = defaultdict(list)
        for entry in entries:
            spellings = (entry.component.name, *entry.component.aliases, entry.qualified_name)
            for spelling in dict.fromkeys(map(normalize_name, spellings)):
                self._entries_by_name[spelling].append(entry)
        self.entries = {self._get_listed_name(entry): entry for entry in entries}

    def __getitem__(self, name: str) -> type[Kind]:
        candidates = self.find_entries(name)
        if len(candidates) == 1:
            return candidates[0].component
        if candidates:
            names = " or ".join(repr(self._get_listed_name(entry)) for entry in candidates)
            raise UnknownNameError(f"{name!r} can mean {names}. Use the full name.")
        hint = format_suggestion(str(name), self) or f" Choose from: {', '.join(self)}."
        skipped = "".join(f" {problem}" for problem in self.problems)
        raise UnknownNameError(f"There is no {self.kind} {name!r}.{hint}{skipped}")

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def find_entries(self, name: str) -> list[Entry[Kind]]:
        """Return the entries that match ``name``. A first-party entry shadows all others."""
        entries = self._entries_by_name.get(normalize_name(str(name)), [])
        return [entry for entry in entries if entry.distribution == FIRST_PARTY] or entries

    def get_name(self, component: type[Kind]) -> str:
        """Return the key of a class, or its ``name`` if it is not registered."""
        listed = (name for name, entry in self.entries.items() if entry.component is component)
        return next(listed, component.name)

    def build_rows(self) -> list[dict[str, str]]:
        """Return the printed table, as one dict per class."""
        rows = []
        for name, entry in self.entries.items():
            traits = entry.component.traits
            optional = "" if traits.needs_y or traits.y == "none" else " (optional)"
            flags = ("linear", "sparse", "precomputed", "missing", "streams", "view_only")
            rows.append(
                {
                    "name": name,
                    "family": entry.family,
                    "y": "" if traits.y == "none" else traits.y + optional,
                    "cost": traits.cost,
                    "traits": ", ".join(f.replace("_", " ") for f in flags if getattr(traits, f)),
                    "summary": entry.component.get_summary(),
                }
            )
        return rows

    def __repr__(self) -> str:
        rows = self.build_rows()
        cells = [list(rows[0]), *(list(row.values()) for row in rows)] if rows else []
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        lines = ["  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in cells]
        return "\n".join([*lines, *self.problems])

    def _get_listed_name(self, entry: Entry[Kind]) -> str:
        is_unique = self.find_entries(entry.component.name) == [entry]
        return entry.component.name if is_unique else entry.qualified_name
