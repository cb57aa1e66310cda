"""Convert the decoded fields of a model in an earlier format to those of the current one."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from drkit.core.inputs.schema import migrate_reading

type _Fields = dict[str, Any]


def _migrate_format_1(stored: _Fields) -> _Fields:
    """Format 1 has read options in place of a schema, and no held-out scores to calibrate on."""
    migrated = dict(stored)
    migrated["schema"] = migrate_reading(migrated.pop("reading"), stored["feature_names"])
    if stored["labelled"] is not None:
        migrated["labelled"] = replace(stored["labelled"], calibration=None)
    return migrated


# Each function converts the format of its key to the next one.
_MIGRATIONS: dict[int, Callable[[_Fields], _Fields]] = {1: _migrate_format_1}


def migrate_fields(stored: _Fields, version: int, target_version: int) -> _Fields:
    """Convert the fields of `Info` from the format ``version`` to ``target_version``."""
    for source_version in range(version, target_version):
        stored = _MIGRATIONS[source_version](stored)
    return stored
