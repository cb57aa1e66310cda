"""Load an SPSS or Stata file. Requires the optional pyreadstat package."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyreadstat


def load_variables(
    path: Path, is_spss: bool, encoding: str | None
) -> tuple[pa.Table, dict[str, dict[Any, str]], set[str]]:
    """Return the table, the value labels of each variable, and the nominal variables' names.

    User-defined missing values become nulls.
    """
    read_file = pyreadstat.read_sav if is_spss else pyreadstat.read_dta
    frame, metadata = read_file(path, encoding=encoding)
    if metadata.number_rows not in (None, len(frame)):
        raise ValueError(f"it declares {metadata.number_rows:,} rows and holds {len(frame):,}")
    nominal = {name for name, measure in metadata.variable_measure.items() if measure == "nominal"}
    table = pa.Table.from_pandas(frame, preserve_index=False, nthreads=1)
    return table.replace_schema_metadata(), metadata.variable_value_labels, nominal
