"""Serialize the data of the page's scripts: JSON that refers to typed arrays in one buffer."""

import base64
import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from matplotlib.colors import to_hex
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from drkit.core.inputs.targets import Labels
from drkit.numerics import Array, compute_mean_and_variance
from drkit.plot.colors import MARKERS, MAX_CLASSES, Coloring, read_coloring
from drkit.plot.points import compute_point_style, is_to_scale
from drkit.plot.report.cards import Card
from drkit.plot.report.columns import Column
from drkit.plot.report.subject import Subject, read_row_ids
from drkit.plot.text import format_label
from drkit.tables.formula_escaping import escape_formulas

# Up to this many values, numbers keep their full precision. A heuristic: 8 MB in float64.
_MAX_EXACT_VALUES = 1_000_000
# Above that, a column is float32 unless its rounding error exceeds this many standard deviations.
_MAX_ROUNDING_ERROR = 1e-5
_COMPRESSION_LEVEL = 1  # Higher levels take several times as long, and gain little on floats.


def has_rounded_numbers(subject: Subject, columns: Sequence[Column]) -> bool:
    """Return whether the page stores numbers as float32, to bound its size."""
    return subject.row_count * (len(columns) + 2 * len(subject.results)) > _MAX_EXACT_VALUES


def build_payload(
    subject: Subject, cards: Sequence[Card], columns: Sequence[Column], neighbors: Array
) -> dict[str, str]:
    """Return the compressed JSON and buffer in base64, by the ID of their element."""
    is_rounded = has_rounded_numbers(subject, columns)
    ids, id_name = read_row_ids(subject.X)
    entries = [_serialize_column(column, list(subject.results), is_rounded) for column in columns]
    embeddings = [_serialize_card(card, is_rounded) for card in cards]
    texts = [id_name, *(ids or ())]
    for entry in (*entries, *(axis for embedding in embeddings for axis in embedding["axes"])):
        texts += [*entry["csvNames"], *entry.get("levels", ())]
    diameter, opacity = compute_point_style(subject.row_count)
    data = {
        "rowCount": subject.row_count,
        "ids": ids,
        "idName": id_name,
        "formulas": _find_formulas(texts),
        "diameter": diameter,
        "opacity": opacity,
        "markers": {marker: _convert_marker(marker) for marker in MARKERS},
        "uniform": _serialize_legend(read_coloring(None, 1)),
        "shades": _serialize_legend(read_coloring([0, 1], 2, kind="values")),
        "embeddings": embeddings,
        "columns": entries,
        "neighbors": neighbors.astype(np.int32).ravel(),
    }
    return _encode_payload(data)


def _serialize_card(card: Card, is_rounded: bool) -> dict[str, Any]:
    axes = [
        {
            "name": axis_name,
            "csvNames": [f"{card.name} dim{j + 1}"],
            "values": [_convert_numbers(card.scores[:, j], is_rounded)],
        }
        for j, axis_name in enumerate(card.axis_names)
    ]
    texts = {name: getattr(card, name) for name in ("name", "title", "caption", "footnote")}
    return texts | {"axes": axes, "toScale": is_to_scale(card.scores[:, :2])}


def _serialize_column(column: Column, methods: list[str], is_rounded: bool) -> dict[str, Any]:
    name, values = column.name, column.values
    csv_names = [f"{method} {name}" for method in methods] if column.role == "quality" else [name]
    entry = {"name": name, "role": column.role, "csvNames": csv_names}
    if isinstance(values, Labels):
        return entry | _serialize_labels(values, column.role == "prediction")
    return entry | _serialize_numbers(np.atleast_2d(values), is_rounded)


def _serialize_numbers(values: Array, is_rounded: bool) -> dict[str, Any]:
    observed = values[np.isfinite(values)].astype(np.float64)
    observed = observed if len(observed) else np.zeros(1)
    coloring = read_coloring(observed, len(observed), kind="values")
    assert coloring.scale is not None
    low, high, clipped = coloring.scale.vmin, coloring.scale.vmax, coloring.clipped
    assert low is not None
    assert high is not None
    (mean,), (variance,) = compute_mean_and_variance(observed[:, None])
    # Enough digits to distinguish the limits of a column with a large offset.
    digits = 4 + max(0, int(np.log10(max(abs(low), abs(high)) / (high - low))))
    low_text, high_text = (format_label(float(f"{limit:.{digits}g}")) for limit in (low, high))
    return {
        "values": [_convert_numbers(part, is_rounded) for part in values],
        "limits": [low, high],
        "scaleLabels": [
            "≤ " * (clipped in ("min", "both")) + low_text,
            "≥ " * (clipped in ("max", "both")) + high_text,
        ],
        "mean": mean,
        # As in `explain`, which imputes the mean.
        "deviation": np.sqrt(variance * len(observed) / values.size),
    }


def _convert_numbers(values: Array, is_rounded: bool) -> Array:
    if is_rounded and len(observed := values[np.isfinite(values)]):
        with np.errstate(over="ignore"):
            error = np.abs(observed.astype(np.float32) - observed).max()
        if error <= _MAX_ROUNDING_ERROR * observed.std():
            return values.astype(np.float32)
    return values


def _serialize_labels(labels: Labels, lists_absent_levels: bool) -> dict[str, Any]:
    """Serialize the levels. With ``lists_absent_levels``, predictions get the labels' colors."""
    levels, codes = list(map(format_label, labels.classes)), labels.codes
    entry: dict[str, Any] = {
        "levels": levels,
        "codes": codes.astype(np.int8 if len(levels) < 128 else np.int32),
        "levelCounts": np.bincount(codes[codes >= 0], minlength=len(levels)).astype(np.float64),
    }
    if len(levels) > MAX_CLASSES and (order := _parse_ordered_levels(levels)) is not None:
        styles = read_coloring(order, len(order), kind="values").codes
        scale_labels = [levels[order.argmin()], levels[order.argmax()]]
        return entry | {"levelStyles": styles.astype(np.uint8), "scaleLabels": scale_labels}
    codes = np.append(codes, np.arange(len(levels))) if lists_absent_levels else codes
    coloring = read_coloring(
        Labels(codes, labels.classes).decode_values(), len(codes), "", "labels"
    )
    styles = np.zeros(len(levels) + 1, np.uint8)
    styles[codes] = coloring.codes
    return entry | {"levelStyles": styles[:-1], "legend": _serialize_legend(coloring)}


def _parse_ordered_levels(levels: list[str]) -> Array | None:
    """Return the rank of each level if all are numbers or all are ISO dates, and else None."""
    texts = pd.Series(levels)
    parsed = pd.to_numeric(texts, errors="coerce")
    if parsed.isna().any():
        parsed = pd.to_datetime(texts, errors="coerce", format="ISO8601", utc=True)
    return None if parsed.isna().any() else parsed.rank().to_numpy()


def _serialize_legend(coloring: Coloring) -> dict[str, Any]:
    colors = list(map(to_hex, coloring.colors))
    return {"colors": colors, "markers": coloring.markers, "classes": coloring.classes}


def _convert_marker(marker: str) -> str:
    """Convert a marker to an SVG path about one unit wide."""
    style = MarkerStyle(marker)
    # Curves become segments of about one unit, so the path is enlarged to keep a circle round.
    polygon = style.get_path().to_polygons(style.get_transform() + Affine2D().scale(20, -20))[0]
    return "M" + "L".join(f"{x:.3f} {y:.3f}" for x, y in np.divide(polygon, 20)) + "Z"


def _find_formulas(texts: Iterable[str]) -> list[str]:
    """List the texts that the CSV export must escape."""
    distinct = list(dict.fromkeys(texts))
    cells = pa.array([text.encode("utf-8", "replace") for text in distinct], pa.string())
    return list(compress(distinct, pc.not_equal(escape_formulas(cells), cells).to_pylist()))


def _encode_payload(data: Mapping[str, Any]) -> dict[str, str]:
    buffer = bytearray()

    def append_array(array: Array) -> dict[str, Any]:
        buffer.extend(bytes(-len(buffer) % array.itemsize))  # A typed array must be aligned.
        array_type = f"{array.dtype.name.capitalize()}Array"
        reference = {"arrayType": array_type, "offset": len(buffer), "length": len(array)}
        buffer.extend(array.astype(array.dtype.newbyteorder("<")).tobytes())
        return reference

    text = json.dumps(data, default=append_array, allow_nan=False, separators=(",", ":"))
    parts = {"data": text.encode("ascii"), "arrays": bytes(buffer)}
    return {
        name: base64.b64encode(zlib.compress(part, _COMPRESSION_LEVEL)).decode("ascii")
        for name, part in parts.items()
    }
