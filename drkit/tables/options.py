"""The validated options of ``read_table``."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from drkit.core.inputs.schema import TableSchema
from drkit.errors import InputError, Parameter
from drkit.tables.numbers import MISSING_TOKENS, is_number
from drkit.utils.files import FilePath

type Column = str | int
type Columns = Column | Iterable[Column]


class ModelColumn(str):
    """The name of a feature that a schema requires, as opposed to one that the user passed."""


def to_list(value: Any) -> list[Any]:
    """Convert a scalar or an iterable to a list. None and False give an empty list."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return list(value)
    return [] if value is None or value is False else [value]


@dataclass(frozen=True)
class ReadOptions:
    """The keyword arguments of `drkit.read_table`, which documents them."""

    label: Column | None = None
    id: Column | None = None
    transpose: bool | None = None
    features: Columns | None = None
    exclude: Columns | None = None
    categories: Columns | None = None
    labels_file: FilePath | None = None
    sheet: str | int | None = None
    variable: str | None = None
    missing_codes: str | float | Iterable[str | float] | None = None
    missing_labels: str | Iterable[str] | None = None
    complete_rows: bool = False
    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    quoting: bool | None = None
    header: bool | int | Iterable[int] | None = None
    skip_rows: int | Iterable[int] | None = None
    fill_short_rows: bool = False
    schema: TableSchema | None = None  #: the schema to replay, which the other options override

    def __post_init__(self) -> None:
        selectors = ("features", "exclude", "categories")
        for name in (*selectors, "missing_codes", "missing_labels", "skip_rows"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, to_list(value))  # An iterator is read only once.
        if self.decimal not in (None, ".", ","):
            raise InputError(t"{Parameter('decimal')} must be '.' or ',', not {self.decimal!r}.")
        if not isinstance(self.header, bool | None):
            rows = to_list(self.header)
            if not (rows and all(isinstance(row, int) and row >= 1 for row in rows)):
                raise InputError(
                    t"{Parameter('header')} must be True, False or a row number that counts from "
                    t"1, or several row numbers, not {self.header!r}."
                )
            object.__setattr__(self, "header", sorted(set(rows)) if rows[1:] else rows[0])

    @classmethod
    def from_keywords(cls, schema: TableSchema | FilePath | None = None, **keywords: Any) -> Self:
        """Take the keywords of ``read_table``, with defaults from ``schema`` or its JSON file."""
        options = cls(**keywords)
        if schema is None:
            return options
        if not isinstance(schema, TableSchema):
            schema = TableSchema.from_file(schema)
        names = ("transpose", "missing_codes", "missing_labels")
        defaults = {name: getattr(schema, name) for name in names if getattr(options, name) is None}
        return replace(options, schema=schema, **defaults)

    @cached_property
    def missing_tokens(self) -> frozenset[str]:
        """The lowercase cell texts that denote a missing value."""
        codes = (str(code).strip().lower() for code in to_list(self.missing_codes))
        return MISSING_TOKENS | {code for code in codes if not is_number(code)}

    @cached_property
    def missing_numbers(self) -> list[float]:
        """The numeric entries of ``missing_codes``."""
        codes = (str(code).strip().replace(",", ".") for code in to_list(self.missing_codes))
        try:
            return [float(code) for code in codes if is_number(code)]
        except ValueError as error:
            message = t"{Parameter('missing_codes')} must hold plain numbers or words: {error}."
            raise InputError(message) from error

    @cached_property
    def skipped_rows(self) -> frozenset[int]:
        rows = to_list(self.skip_rows)
        if not all(str(row).isdecimal() and int(row) >= 1 for row in rows):
            raise InputError(t"{Parameter('skip_rows')} must hold row numbers that count from 1.")
        return frozenset(map(int, rows))


def reject_decimal_comma(options: ReadOptions, description: str) -> None:
    """Raise if ``decimal`` is a comma that cannot apply to the file, nor to a labels file."""
    if options.decimal == "," and not options.labels_file:
        parameter = Parameter("decimal", ",")
        raise InputError(t"{parameter} does not apply to {description}. Remove it.")
