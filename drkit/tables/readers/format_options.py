"""Reject the options that the format of a file cannot honor."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from drkit.errors import InputError, Parameter
from drkit.tables.inference.dialect import SEPARATOR_ALIASES
from drkit.tables.options import ReadOptions
from drkit.tables.row_block import TableSource

# The options that depend on the format. `header` is checked once the file is open.
_FORMAT_OPTIONS = (
    *("separator", "decimal", "encoding", "quoting", "skip_rows", "fill_short_rows"),
    *("sheet", "variable", "transpose"),
)
_LABELS_FILE_OPTIONS = ("decimal", "encoding")


@dataclass(frozen=True)
class FormatOptions:
    """The options that the reader of one format honors, and the values that the format fixes."""

    description: str
    honored: tuple[str, ...]
    fixed_values: Mapping[str, tuple[Any, ...]] = field(default_factory=dict)

    def check_options(self, options: ReadOptions) -> None:
        """Raise at the first option that is neither honored, nor true of every such file."""
        honored = (*self.honored, *(_LABELS_FILE_OPTIONS if options.labels_file else ()))
        fixed_values = {"decimal": (".",), "transpose": (False,), **self.fixed_values}
        for name in _FORMAT_OPTIONS:
            value = getattr(options, name)
            accepted: tuple[Any, ...] = (
                getattr(ReadOptions, name),
                [],
                *fixed_values.get(name, ()),
            )
            resolved = SEPARATOR_ALIASES.get(str(value).lower(), value)
            if name not in honored and resolved not in accepted:
                parameter = Parameter(name, value)
                raise InputError(t"{parameter} does not apply to {self.description}. Remove it.")

    def check_header(self, source: TableSource, options: ReadOptions) -> None:
        """Raise if ``header`` contradicts a file whose names do not come from rows of cells."""
        header = options.header
        is_honored = "header" in self.honored or "header_rows" in source.schema_fields
        if not (is_honored or header is None or header is source.has_header):
            cause = "stores its column names" if source.has_header else "has no column names"
            parameter = Parameter("header", header)
            raise InputError(t"{parameter} does not apply: this file {cause}. Remove it.")


_LINE_OPTIONS = ("decimal", "encoding", "skip_rows", "fill_short_rows")
_SPACE = {"separator": (" ",), "quoting": (False,)}

DELIMITED = FormatOptions(
    "delimited text", (*_LINE_OPTIONS, "separator", "quoting", "header", "transpose")
)
WORKBOOK = FormatOptions(
    "a workbook", ("sheet", "decimal", "skip_rows", "fill_short_rows", "header", "transpose")
)
# `decimal` applies to the numbers that these three formats store as text.
ARRAYS = FormatOptions("a NumPy or Matlab file", ("variable", "decimal", "transpose"))
PARQUET = FormatOptions("Parquet", ("decimal", "transpose"))
SPSS_OR_STATA = FormatOptions("an SPSS or Stata file", ("decimal", "encoding", "transpose"))
ANNDATA = FormatOptions("an AnnData file", ("variable", "transpose"))
MATRIX_MARKET = FormatOptions("a Matrix Market file", ("skip_rows", "transpose"), _SPACE)
DIRECTORY_10X = FormatOptions("a 10x directory", ("variable", "encoding", "transpose"))
EXPRESSION = FormatOptions(
    "a GCT, GEO or featureCounts file, which is tab-separated",
    (*_LINE_OPTIONS, "header", "transpose"),
    {"separator": ("\t",), "quoting": (True,)},
)
ARFF = FormatOptions(
    "an ARFF file", ("encoding", "skip_rows"), {"separator": (",",), "quoting": (True,)}
)
LIBSVM = FormatOptions("a LIBSVM file", (), _SPACE | {"fill_short_rows": (True,)})
WORD_VECTORS = FormatOptions("word vectors with a count line", _LINE_OPTIONS, _SPACE)
