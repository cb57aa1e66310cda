"""The output directory of a benchmark. It holds JSON and Parquet, so reading it runs no code.

==========================  ====================================================================
``results/<key>.json``      one result, keyed by all that determines it; shared by all runs
``benchmark.json``          the data sets, the measures and the rows of the latest run
``table.parquet``           the table of the latest run, once that has finished
==========================  ====================================================================
"""

import json
import math
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from drkit.errors import InputError
from drkit.numerics import count_available_cores
from drkit.utils.files import FilePath, atomic_write, check_output_path

_FORMAT = "drkit-benchmark-1"
_RECORDED_PACKAGES = ("drkit", "numpy", "scipy", "numba", "scikit-learn", "umap-learn")


class ResultStore:
    """Reads and atomically writes the files of one output directory."""

    def __init__(self, directory: FilePath) -> None:
        self.directory = Path(directory).expanduser()
        self._manifest_path = self.directory / "benchmark.json"
        self._table_path = self.directory / "table.parquet"

    def start_run(self, manifest: Mapping[str, Any]) -> None:
        """Create the directory, and record the rows that the run will have."""
        try:
            (self.directory / "results").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to {self.directory}: {error.strerror}.") from error
        check_output_path(self._manifest_path)
        if self._manifest_path.exists():
            self.read_manifest()  # The file of another program must not be replaced.
            self._table_path.unlink(missing_ok=True)
        _write_json(self._manifest_path, {"format": _FORMAT, **manifest})

    def read_manifest(self) -> dict[str, Any]:
        manifest = _read_json(self._manifest_path)
        if manifest is None or manifest.get("format") != _FORMAT:
            raise InputError(f"{self._manifest_path} is missing or is not a drkit benchmark.")
        return manifest

    def read_record(self, key: str) -> dict[str, Any] | None:
        """Return a stored result, or None if it is missing or damaged."""
        record = _read_json(self._get_record_path(key))
        return record if record and "status" in record else None

    def write_record(self, key: str, record: Mapping[str, Any]) -> None:
        _write_json(self._get_record_path(key), record)

    def write_table(self, table: pd.DataFrame) -> None:
        with atomic_write(self._table_path) as stream:
            table.to_parquet(stream)

    def _get_record_path(self, key: str) -> Path:
        return self.directory / "results" / f"{key}.json"


@cache
def describe_environment() -> dict[str, str]:
    """Return the values of the columns ``machine`` and ``versions`` for this process."""
    versions = [f"python {platform.python_version()}"]
    versions += [f"{name} {version(name)}" for name in _RECORDED_PACKAGES]
    machine = f"{platform.system()} {platform.machine()}, {count_available_cores()} cores"
    return {"machine": machine, "versions": ", ".join(versions)}


def _read_json(path: Path) -> dict[str, Any] | None:
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError, NotADirectoryError, ValueError:
        return None
    return content if isinstance(content, dict) else None


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    """Write standard JSON, in which a number that is not finite is a string such as "nan"."""
    encoded = {
        key: str(value) if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in content.items()
    }
    with atomic_write(path) as stream:
        stream.write(json.dumps(encoded, allow_nan=False).encode())
