"""The record of how a table is read, which a model stores and replays for later files."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self, get_args

from drkit.errors import InputError, format_list
from drkit.utils.files import FilePath, atomic_write
from drkit.utils.immutable import FrozenMapping

type Role = Literal["feature", "category", "label", "id", "text", "date", "counter", "excluded"]
type Content = Literal["features", "distances", "correlations", "similarities"]

_CHOICES: dict[str, tuple[Any, ...]] = {
    "decimal": (None, ".", ","),
    "quoting": (None, True, False),
    "transpose": (None, True, False),
    "drop_totals": (True, False),
    "label_type": (None, "number", "text"),
    "content": get_args(Content.__value__),
}
_TEXT_LISTS = ("annotation_columns", "feature_order", "code_exempt_columns", "missing_labels")


@dataclass(frozen=True, kw_only=True)
class TableSchema:
    """Everything that determines what the cells of a table mean.

    `read_table` infers one and parses by it. A model stores it as ``info.schema``. It prints as
    JSON; edit it with `copy.replace` or in a saved file, and pass it as ``read_table(schema=)``.
    A field that is None is inferred from each file.

    Attributes
    ----------
    variable : str or None
        The matrix of an .h5ad file that was read, if it is not X.
    encoding : str or None
        The text encoding. A later file may be Unicode instead.
    separator : str or None
        The cell separator; a space stands for any run of whitespace.
    quoting : bool or None
        Whether double quotes enclose cells, or are ordinary characters.
    decimal : {".", ","} or None
        The decimal mark.
    header_rows : tuple of tuple of str, or None
        The cells of each header row; empty for a table without a header.
    transpose : bool or None
        Whether the file has samples in columns. None is the convention of the file's format.
    name_column : str or None
        The column of a transposed file that names the features.
    annotation_columns : tuple of str, or None
        The other columns of a transposed file that are not samples.
    columns : mapping of str to str
        The role of each column, in file order and after any transposition. A ``"feature"`` holds
        numbers, and a ``"category"`` the levels of a categorical feature. The ``"id"``, and each
        ``"text"``, ``"date"`` or ``"counter"`` column, is kept as text. There may be one
        ``"label"``. An ``"excluded"`` column is left out.
    feature_order : tuple of str, or None
        The order of the features, if it is not that of ``columns``.
    missing_codes : tuple of float or str
        The numbers and words that denote a missing value, besides ``NA`` and similar words.
    code_exempt_columns : tuple of str
        The features in which the numbers in ``missing_codes`` are measurements.
    label_type : {"number", "text"} or None
        The type of the labels.
    missing_labels : tuple of str, or None
        The labels that denote an unlabeled row.
    label_spellings : mapping of str to str
        The class that each spelling of a text label denotes. Other spellings denote themselves.
    drop_totals : bool
        Whether to leave out first or last rows that equal the totals or means of the others.
    content : {"features", "distances", "correlations", "similarities"}
        What the numbers are. A symmetric matrix with the same names on both axes is not features.
    """

    variable: str | None = None
    encoding: str | None = None
    separator: str | None = None
    quoting: bool | None = None
    decimal: str | None = None
    header_rows: tuple[tuple[str, ...], ...] | None = None
    transpose: bool | None = None
    name_column: str | None = None
    annotation_columns: tuple[str, ...] | None = None
    columns: Mapping[str, Role] = field(default_factory=dict)
    feature_order: tuple[str, ...] | None = None
    missing_codes: tuple[float | str, ...] = ()
    code_exempt_columns: tuple[str, ...] = ()
    label_type: Literal["number", "text"] | None = None
    missing_labels: tuple[str, ...] | None = None
    label_spellings: Mapping[str, str] = field(default_factory=dict)
    drop_totals: bool = True
    content: Content = "features"

    def __post_init__(self) -> None:
        for name in ("columns", "label_spellings"):
            if not isinstance(value := getattr(self, name), FrozenMapping):
                object.__setattr__(self, name, FrozenMapping(value))
        for name in _TEXT_LISTS:
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(map(str, _check_list(name, value))))
        object.__setattr__(self, "missing_codes", _check_list("missing_codes", self.missing_codes))
        if self.header_rows is not None:
            rows = (tuple(map(str, _check_list("header_rows", row))) for row in self.header_rows)
            object.__setattr__(self, "header_rows", tuple(rows))
        self._validate_fields()

    def _validate_fields(self) -> None:
        for name, choices in _CHOICES.items():
            if (value := getattr(self, name)) not in choices:
                expected = format_list(choices)
                raise InputError(f"The schema's {name} must be one of {expected}, not {value!r}.")
        role_counts, roles = Counter(self.columns.values()), get_args(Role.__value__)
        if unknown := format_list(role_counts.keys() - set(roles)):
            raise InputError(f"A column's role must be one of {format_list(roles, 8)}: {unknown}.")
        for role in ("label", "id"):
            if role_counts[role] > 1:
                raise InputError(f"Only one column can be the {role}: {self.find_columns(role)}.")

    def find_columns(self, role: str) -> tuple[str, ...]:
        """Return the names of the columns that have ``role``, in file order."""
        return tuple(name for name, actual_role in self.columns.items() if actual_role == role)

    @cached_property
    def feature_columns(self) -> tuple[str, ...]:
        """The names of the features, in the order of the columns of ``X``."""
        ranks = {name: rank for rank, name in enumerate(self.feature_order or ())}
        names = self.find_columns("feature")
        return tuple(sorted(names, key=lambda name: ranks.get(name, len(ranks))))

    @cached_property
    def category_columns(self) -> tuple[str, ...]:
        """The names of the categorical features, in the order of ``Table.categories``."""
        return self.find_columns("category")

    @property
    def has_features(self) -> bool:
        """Whether any column is a numeric or categorical feature. If none is, they are inferred."""
        return bool(self.feature_columns or self.category_columns)

    def __str__(self) -> str:
        def format_field(name: str) -> str:
            value = getattr(self, name)
            indent = 2 if isinstance(value, Mapping) else None
            text = json.dumps(value, ensure_ascii=False, indent=indent, default=dict)
            return f'  "{name}": ' + text.replace("\n", "\n  ")

        return "{\n" + ",\n".join(format_field(entry.name) for entry in fields(self)) + "\n}"

    def save(self, path: FilePath) -> None:
        """Write the schema to ``path`` as JSON."""
        with atomic_write(path) as stream:
            stream.write(f"{self}\n".encode())

    @classmethod
    def from_file(cls, path: FilePath) -> Self:
        """Read a schema from the JSON file at ``path``. Omitted fields take their defaults."""
        try:
            return cls(**json.loads(Path(path).expanduser().read_bytes()))
        except (OSError, ValueError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"Cannot read the schema in {path}: {error}") from error


def _check_list(name: str, value: Any) -> tuple[Any, ...]:
    if not isinstance(value, list | tuple):
        raise InputError(f"The schema's {name} must hold lists, not {value!r}.")
    return tuple(value)


def migrate_reading(
    reading: Mapping[str, Any], feature_names: tuple[str, ...] | None
) -> TableSchema | None:
    """Convert the read options that model format 1 stores to a schema."""
    if not reading:
        return None
    columns: dict[str, Role] = dict.fromkeys(feature_names or (), "feature")
    roles: tuple[Role, ...] = ("label", "id")
    columns |= {name: role for role in roles if (name := reading.get(role)) and name not in columns}
    return TableSchema(
        columns=columns,
        transpose=reading.get("transpose"),
        missing_codes=reading.get("missing_codes") or (),
        missing_labels=reading.get("missing_labels"),
    )
