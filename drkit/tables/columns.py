"""Column names: deduplication, classification, and resolution of the user's selectors."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from numbers import Integral

from drkit.core.contract.notes import Note
from drkit.errors import InputError, Parameter, format_list, format_suggestion
from drkit.tables.options import Column, Columns, ModelColumn, ReadOptions, to_list

_SAMPLE_NOUNS = (
    "sample|subject|patient|participant|respondent|specimen|customer|student|user|animal|"
    "individual|case|record|row|serial|obs|observation"
)
#: Matches the names that declare an identifier, such as "patient_id" or "Sample Number".
is_explicit_id_name = re.compile(
    r"__index_level_\d+__|level_0|Unnamed: 0(\.\d+)?"  # An index that pandas saved.
    r"|(?=.*+(?<!\d))("  # This rejects the numbered names of a wide table without backtracking.
    rf"(?i:(.*[\W_])?u?u?id|({_SAMPLE_NOUNS})[\W_]*(id|no\.?|nr\.?|num|number|code|name|#)"
    r"|idx|#|zip[\W_]*code|post(al)?[\W_]*code)"
    r"|.*[a-z]I[dD]|.*(编号|序号|編號|序號|学号|代码))"
).fullmatch
# These are also words that a table may count, or abbreviations such as that of "inner diameter".
_is_possible_id_name = re.compile(
    rf"(?i){_SAMPLE_NOUNS}|id[ _.].*|index|zip|date|timestamp"
).fullmatch
is_label_name = re.compile(r"(?i)labels?|class([\W_]?label)?|target|标签|类别|標籤|類別").fullmatch
#: Matches the names that drkit, pandas, pyarrow and readr generate for a column without one.
is_unnamed = re.compile(r"column \d+|Unnamed: \d+|__index_level_\d+__|\.\.\.1").fullmatch
_is_decimal_name = re.compile(r"-?(0|[1-9][0-9]{0,14})([.,][0-9]+)?(e[-+]?[0-9]+)?").fullmatch
_RANGE_SEPARATOR = re.compile(r":|\.\.|-")


def is_id_name(name: str) -> bool:
    """Return whether a column of this name may hold identifiers or dates."""
    return bool(is_explicit_id_name(name) or _is_possible_id_name(name))


def make_unique_names(header: Sequence[str]) -> tuple[list[str], list[Note]]:
    """Name each blank column by its position, and add a numeric suffix to each duplicate name."""
    names = [cell.strip() or f"column {j}" for j, cell in enumerate(header, 1)]
    if len(used_names := set(names)) == len(names):
        return names, []
    counts: dict[str, int] = {}
    for j, name in enumerate(names):
        if name in counts:
            while names[j] in used_names:
                counts[name] += 1
                names[j] = f"{name} ({counts[name]})"
            used_names.add(names[j])
        counts.setdefault(name, 1)
    repeated = format_list(name for name, count in counts.items() if count > 1)
    message = f"More than one column is named {repeated}; the later ones end in (2), (3) and so on."
    return names, [Note("repeated_names", message)]


def normalize_name(name: str) -> str:
    """Normalize Unicode, letter case and whitespace, for comparisons that ignore them."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def to_match_key(name: str) -> str:
    """Normalize a name, and also the format of a numeric one, which a spreadsheet rewrites."""
    key = normalize_name(name)
    return repr(float(key.replace(",", "."))) if _is_decimal_name(key) else key


class NameResolver:
    """Resolves a selector to an index: a name, a 1-based position as text, or a Python index.

    ``noun`` is what error messages call an entry of ``names``.
    """

    def __init__(self, names: Sequence[str], noun: str = "column") -> None:
        self.names, self.noun = names, noun

    @cached_property
    def _index_by_name(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.names)}

    @cached_property
    def _indices_by_normalized_name(self) -> dict[str, list[int]]:
        indices: dict[str, list[int]] = {}
        for j, name in enumerate(self.names):
            indices.setdefault(to_match_key(name), []).append(j)
        return indices

    @cached_property
    def _has_numeric_names(self) -> bool:
        return any(name.isdecimal() for name in self.names)

    def find_name(self, name: str) -> int | None:
        """Return the index of ``name``, exact or else normalized. Raises if it is ambiguous."""
        if name in self._index_by_name:
            return self._index_by_name[name]
        if len(indices := self._indices_by_normalized_name.get(to_match_key(name), [])) > 1:
            choices = format_list(self.names[j] for j in indices)
            raise InputError(f"{name!r} matches {choices}: write one of them exactly.")
        return indices[0] if indices else None

    def find_index(self, selector: Column) -> int | None:
        """Return the index that ``selector`` denotes, or None. Raises if it is ambiguous."""
        name_count = len(self.names)
        if isinstance(selector, Integral) and not isinstance(selector, bool):
            return int(selector) % name_count if -name_count <= int(selector) < name_count else None
        if (index := self.find_name(str(selector))) is not None:
            return index
        key = normalize_name(str(selector))
        if isinstance(selector, ModelColumn):
            return None  # A stored name such as "last" or "3" is not a position.
        if key in ("first", "last"):
            return self.find_index(0 if key == "first" else -1)
        # Among numeric names, such as wavelengths, an unknown number is a typo and not a position.
        match = re.fullmatch(r"(column )?(-?[1-9][0-9]*)", key)
        if match and (match[1] or key[0] == "-" or not self._has_numeric_names):
            position = int(match[2])
            return self.find_index(position - 1 if position > 0 else position)
        return None

    def resolve_index(self, selector: Column, parameter: str) -> int:
        """Return the index that ``selector`` denotes, or raise an error naming ``parameter``."""
        if (index := self.find_index(selector)) is None:
            origin = t"given as {Parameter(parameter, ...)}"
            if isinstance(selector, ModelColumn):
                origin = t"which the model needs"
            hint = format_suggestion(str(selector), self.names)
            raise InputError(
                t"There is no {self.noun} {selector!r} ({origin}).{hint} "
                t"The file has {format_list(self.names, 12)}."
            )
        return index

    def resolve_indices(self, selectors: Columns | None, parameter: str) -> list[int]:
        """Resolve selectors and inclusive ranges such as ``"A1:O5"``, in order, without repeats."""
        indices: list[int] = []
        for selector in to_list(selectors):
            if (index := self.find_index(selector)) is not None:
                indices.append(index)
            else:
                indices += self._find_elements(selector) or self._resolve_range(selector, parameter)
        return list(dict.fromkeys(indices))

    def _find_elements(self, selector: Column) -> list[int]:
        """Find ``x[1]``, ``x[2]`` and so on, the elements of a column of lists ``x``."""
        is_element = re.compile(rf"{re.escape(str(selector))}\[[0-9]+\]").fullmatch
        return [j for j, name in enumerate(self.names) if is_element(name)]

    def _resolve_range(self, selector: Column, parameter: str) -> list[int]:
        text = "" if isinstance(selector, ModelColumn) else str(selector)
        for separator in _RANGE_SEPARATOR.finditer(text):
            ends = text[: separator.start()], text[separator.end() :]
            if separator[0] == "-" and not all(end.strip().isdecimal() for end in ends):
                continue  # An absent column named "a-b" must not select the columns a to b.
            first, last = self.find_index(ends[0] or "first"), self.find_index(ends[1] or "last")
            if first is not None and last is not None:
                return list(range(min(first, last), max(first, last) + 1))
        return [self.resolve_index(selector, parameter)]


def find_text_columns(names: Sequence[str], options: ReadOptions) -> set[int]:
    """Find the possible label, ID and category columns, whose text is kept even if numeric."""
    resolver = NameResolver(names)
    indices = [*map(resolver.find_index, to_list(options.label) + to_list(options.id))]
    for selector in to_list(options.categories):
        with suppress(InputError):  # Assigning the roles reports an unknown name.
            indices += resolver.resolve_indices(selector, "categories")
    if options.schema:
        roles, text_roles = options.schema.columns.items(), ("label", "id", "category")
        indices += [resolver.find_name(name) for name, role in roles if role in text_roles]
    named = {j for j, name in enumerate(names) if is_id_name(name) or is_label_name(name)}
    return {j for j in indices if j is not None} | named
