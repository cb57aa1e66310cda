"""The nodes of scalars that JSON lacks, such as dates and intervals that serve as class labels."""

import datetime
import sys
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from uuid import UUID


def encode_scalar(value: Any) -> dict[str, Any] | None:
    """Return the node of ``value``, or None if it has none of the supported types."""
    pandas = sys.modules.get("pandas")  # Its objects cannot exist before it is imported.
    encoded: Any
    if isinstance(value, datetime.datetime):
        kind, encoded = "datetime", value.isoformat()
    elif isinstance(value, datetime.date):
        kind, encoded = "date", value.isoformat()
    elif isinstance(value, datetime.time):
        kind, encoded = "time", value.isoformat()
    elif isinstance(value, datetime.timedelta):
        kind, encoded = "timedelta", [value.days, value.seconds, value.microseconds]
    elif isinstance(value, bytes):
        kind, encoded = "bytes", value.hex()
    elif isinstance(value, Decimal):
        kind, encoded = "decimal", str(value)
    elif isinstance(value, UUID):
        kind, encoded = "uuid", str(value)
    elif pandas and isinstance(value, pandas.Period):
        kind, encoded = "period", [value.ordinal, value.freqstr]
    elif pandas and isinstance(value, pandas.Interval):
        kind, encoded = "interval", [*map(_encode_bound, (value.left, value.right)), value.closed]
    else:
        return None
    return {"type": kind, "value": encoded}


def _encode_bound(bound: Any) -> list[str]:
    """Encode an interval's bound as text, which keeps nanoseconds and infinity."""
    if isinstance(bound, datetime.datetime | datetime.timedelta):
        return [type(bound).__name__, str(bound)]
    return ["int", str(bound)] if hasattr(bound, "__index__") else ["float", repr(float(bound))]


def _decode_interval(parts: list[Any]) -> Any:
    import pandas as pd

    types: dict[str, Any] = {t.__name__: t for t in (int, float, pd.Timestamp, pd.Timedelta)}
    left, right = (types[name](text) for name, text in parts[:2])
    if getattr(left, "tz", None):  # Daylight saving time can give the bounds different offsets.
        right = right.tz_convert(left.tz)
    return pd.Interval(left, right, parts[2])


def _decode_period(parts: list[Any]) -> Any:
    import pandas as pd

    return pd.Period(ordinal=parts[0], freq=parts[1])


SCALAR_DECODERS: dict[str, Callable[[Any], Any]] = {
    "bytes": bytes.fromhex,
    "date": datetime.date.fromisoformat,
    "datetime": datetime.datetime.fromisoformat,
    "decimal": Decimal,
    "float": float,
    "interval": _decode_interval,
    "period": _decode_period,
    "time": datetime.time.fromisoformat,
    "timedelta": lambda parts: datetime.timedelta(*parts),
    "uuid": UUID,
}
