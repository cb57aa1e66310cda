"""Join the planned rows of a run with their stored results."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from drkit.core.contract.measure import Measure
from drkit.core.contract.notes import Note, emit_warnings
from drkit.errors import InputError, format_list
from drkit.evaluate.benchmark.result import GROUPS, Benchmark
from drkit.evaluate.benchmark.storage import ResultStore
from drkit.utils.files import FilePath

# The columns before and after the measures, with their types.
_LEADING_COLUMNS = {"dataset": "str", "method": "str", "seed": "int64", "status": "str"}
_LEADING_COLUMNS |= dict.fromkeys(["requested_components", "n_components"], "Int64")
_LEADING_COLUMNS |= dict.fromkeys(["cv_score", "cv_std"], "float64")
_TRAILING_COLUMNS = dict.fromkeys(["seconds", "cpu_seconds", "peak_mb"], "float64")
_TRAILING_COLUMNS |= dict.fromkeys(["supervised", "view_only", "linear"], "bool")
_TRAILING_COLUMNS |= dict.fromkeys(["reason", "warnings", "machine", "versions", "finished"], "str")
#: The names that a measure cannot have.
RESERVED_NAMES = (
    *(*_LEADING_COLUMNS, *_TRAILING_COLUMNS, *GROUPS),
    *("key", "is_control", "measures", "time_limit"),
)
_MEASURE_FIELDS = ("measure", "group", "higher_is_better", "summary")
_CV_SCORE = ("cv_score", "held_out", True, "The score of a prediction of y for held-out rows.")
_SECONDS = ("seconds", "cost", False, "The time of a fit to all rows, on one thread.")


def load_benchmark(output_directory: FilePath) -> Benchmark:
    """Read the latest run in an output directory, without its data or its methods.

    Parameters
    ----------
    output_directory : str or path-like
        The directory of `run_benchmark`. If that run has not finished, the result has the data
        sets that are complete, and there is a warning.

    Returns
    -------
    Benchmark

    Raises
    ------
    InputError
        If the directory holds no benchmark, or no complete data set.
    """
    store = ResultStore(output_directory)
    manifest = store.read_manifest()
    records, rows = read_current_records(store, manifest), manifest["rows"]
    pending = [row["dataset"] for row in rows if "key" in row and row["key"] not in records]
    if incomplete := dict.fromkeys(pending):
        message = f"The run in {output_directory} has not finished {format_list(incomplete)}."
        manifest["rows"] = [row for row in rows if row["dataset"] not in incomplete]
        manifest["datasets"] = [d for d in manifest["datasets"] if d["dataset"] not in incomplete]
        if not manifest["rows"]:
            raise InputError(message)
        manifest["notes"].append(vars(note := Note("benchmark_incomplete", message, True)))
        emit_warnings([note])
    return build_benchmark(manifest, records)


def read_current_records(store: ResultStore, manifest: Mapping[str, Any]) -> dict[str, Any]:
    """Read the stored results of the planned rows, except those that lack one of its measures."""
    records = {
        row["key"]: store.read_record(row["key"]) for row in manifest["rows"] if "key" in row
    }
    hashes = manifest["measure_hashes"].items()
    return {
        key: record
        for key, record in records.items()
        if record and (record["status"] != "ok" or hashes <= record["measures"].items())
    }


def build_benchmark(manifest: Mapping[str, Any], records: Mapping[str, Any]) -> Benchmark:
    """Join the planned rows with their results."""
    measures = pd.DataFrame([_CV_SCORE, *manifest["measures"], _SECONDS], columns=_MEASURE_FIELDS)
    types = dict.fromkeys(measures["measure"].iloc[1:-1], "float64")
    types = _LEADING_COLUMNS | types | _TRAILING_COLUMNS
    defaults: dict[str, Any] = {name: "" for name in types if types[name] == "str"}
    defaults |= {name: False for name in types if types[name] == "bool"}

    def build_table(is_control: bool) -> pd.DataFrame:
        rows = (row for row in manifest["rows"] if row.get("is_control", False) == is_control)
        joined = [defaults | row | records.get(row.get("key"), {}) for row in rows]
        return pd.DataFrame(joined, columns=list(types)).astype(types)

    return Benchmark(
        build_table(is_control=False),
        build_table(is_control=True),
        pd.DataFrame(manifest["datasets"]).set_index("dataset").astype({"n_classes": "Int64"}),
        measures.set_index("measure"),
        tuple(Note(**note) for note in manifest["notes"]),
    )


def describe_measure(measure: Measure) -> tuple[Any, ...]:
    """Return a row of `Benchmark.measures`."""
    return measure.name, measure.group or "other", measure.higher_is_better, measure.get_summary()
