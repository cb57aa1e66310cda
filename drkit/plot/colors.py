"""Assign each row a color and a marker, from a column of labels or values."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import (
    Colormap,
    LinearSegmentedColormap,
    ListedColormap,
    Normalize,
    is_color_like,
    to_rgba,
    to_rgba_array,
)

from drkit.core.inputs.targets import Labels, has_categorical_dtype, infer_column_kind, read_labels
from drkit.core.inputs.validation import check_choice
from drkit.errors import InputError, format_list
from drkit.numerics import Array
from drkit.plot.text import format_label, truncate_label

type ColorKind = Literal["auto", "labels", "values"]
type Palette = str | Colormap | Sequence[Any] | Mapping[Any, Any] | None

# Okabe and Ito's eight colors for color-blind readers, and two darker ones by Paul Tol.
PALETTE = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7",
    "#56B4E9", "#111111", "#F0E442", "#882255", "#332288",
)  # fmt: skip
BLUE, ORANGE, GREEN, RED = PALETTE[:4]
GRAY = "#CCCCCC"
MARKERS = ("o", "^", "s", "P", "D", "v", "X", "*")
MAX_CLASSES = len(PALETTE) * len(MARKERS)
_SHADE_COUNT = 128  # With gray, a style code must fit the one byte that the report stores.
# Viridis without its palest yellow, which has no contrast on white.
COLORMAP = ListedColormap(colormaps["viridis"](np.linspace(0, 0.96, _SHADE_COUNT)))


@dataclass(frozen=True, eq=False)
class Coloring:
    """Each row's index into a list of styles. The last style is gray, for rows without a value."""

    codes: Array
    colors: Array  #: RGBA, per style
    markers: tuple[str, ...]  #: per style
    name: str = ""
    classes: tuple[str, ...] = ()  #: the legend entries, in the order of the styles
    scale: Normalize | None = None  #: set if the colors show values
    clipped: Literal["neither", "min", "max", "both"] = "neither"  #: ends that values exceed

    @property
    def is_gray(self) -> Array:
        return np.asarray(self.codes == len(self.colors) - 1)

    def compute_drawing_order(self) -> Array:
        """Order gray rows first and shuffle the rest, so that no class hides another."""
        order = np.random.default_rng(0).permutation(len(self.codes))
        return order[np.argsort(~self.is_gray[order], kind="stable")]


def read_coloring(
    color: Any,
    n_rows: int,
    name: str | None = None,
    kind: ColorKind = "auto",
    palette: Palette = None,
) -> Coloring:
    """Convert the arguments ``color``, ``color_name``, ``color_kind`` and ``palette`` of a plot."""
    check_choice("color_kind", kind, get_args(ColorKind.__value__))
    if color is None:
        colors = to_rgba_array([_read_palette(palette, 1)[0], GRAY])
        return Coloring(np.zeros(n_rows, np.intp), colors, ("o", "o"))
    if isinstance(color, Mapping):
        per_row = [key for key, value in color.items() if np.shape(value) == (n_rows,)]
        if not per_row:
            raise InputError(f"color holds no measure with a value for each of {n_rows:,} rows.")
        color, name, kind = color[per_row[0]], name or str(per_row[0]).replace("_", " "), "values"
    name = getattr(color, "name", None) if name is None else name
    name = "" if name is None else str(name)
    labels = read_labels(read_column(color, n_rows, "color"))
    if kind == "auto":
        is_categorical = has_categorical_dtype(color) or isinstance(palette, Mapping)
        kind = _select_color_kind(replace(labels, is_categorical=is_categorical))
    if kind == "labels" or not len(labels.classes):
        return _color_by_label(labels, name, palette)
    if labels.classes.dtype.kind not in "biuf":
        raise InputError("color_kind='values' needs numbers, but color holds non-numeric labels.")
    values = np.append(labels.classes.astype(np.float64), np.nan)[labels.codes]
    return _color_by_value(values, name, palette)


def read_column(column: Any, n_rows: int, name: str) -> Array:
    """Convert the argument ``name`` to shape (n_rows,), with NaN for masked or infinite floats."""
    values = np.asanyarray(column, dtype=object if isinstance(column, list | tuple) else None)
    if values.shape not in ((n_rows,), (n_rows, 1)):
        actual = f"shape {values.shape}" if values.ndim else truncate_label(repr(column))
        raise InputError(f"{name} needs an entry for each of the {n_rows:,} rows; got {actual}.")
    if values.dtype.kind == "f":
        values = np.where(np.isfinite(np.ma.filled(values, np.nan)), values, np.nan)
    return values.reshape(n_rows)


def _select_color_kind(labels: Labels) -> ColorKind:
    """Never raise: either coloring shows an ambiguous column truthfully."""
    is_numeric = labels.classes.dtype.kind in "iuf" and not labels.is_categorical
    if is_numeric and len(labels.classes) > MAX_CLASSES:
        return "values"  # The styles would not suffice.
    kind = infer_column_kind(labels, "numeric" if labels.has_fractions else "labels")
    return "labels" if kind == "labels" else "values"


def _read_palette(palette: Palette, count: int, labels: Sequence[Any] = ()) -> Array:
    """Return RGBA colors. A continuous color map gives ``count``; a mapping, one for each label."""
    if isinstance(palette, str) and palette in colormaps:
        palette = colormaps[palette]
    colors: Any = PALETTE if palette is None else [palette] if is_color_like(palette) else palette
    if isinstance(palette, Colormap):
        # matplotlib's qualitative maps have at most 20 colors, and its continuous ones 256 or more.
        is_qualitative = palette.N <= MAX_CLASSES
        colors = palette(np.arange(palette.N) if is_qualitative else np.linspace(0, 1, count))
    elif isinstance(palette, Mapping):
        if missing := [truncate_label(label) for label in labels if label not in palette]:
            raise InputError(f"palette has no color for {format_list(missing)}.")
        colors = [palette[label] for label in labels]
    if not (
        np.iterable(colors) and len(colors := list(colors)) and all(map(is_color_like, colors))
    ):
        raise InputError(
            "palette must be a matplotlib color map or its name, a list of colors, or a dict from "
            f"each class in color to a color; got {truncate_label(repr(palette), 60)}."
        )
    return np.array([to_rgba(color) for color in colors])


def _color_by_label(labels: Labels, name: str, palette: Palette) -> Coloring:
    counts = np.bincount(labels.codes[labels.codes >= 0], minlength=len(labels.classes))
    styled = sorted(np.argsort(-counts, kind="stable")[:MAX_CLASSES])
    if all(isinstance(label, str) for label in labels.classes):
        styled.sort(key=lambda code: _pad_numbers(str(labels.classes[code])))
    style_by_code = np.full(len(counts) + 1, len(styled))
    style_by_code[styled] = np.arange(len(styled))
    gray_names = [f"{len(counts) - len(styled):,} more"] if len(styled) < len(counts) else []
    gray_names += ["no label"] if labels.codes.min() < 0 else []
    cycle = _read_palette(palette, max(len(styled), 1), labels.classes[styled].tolist())
    cycle_counts, positions = np.divmod(np.arange(len(styled)), len(cycle))
    if cycle_counts.max(initial=0) >= len(MARKERS):
        required = -(-len(styled) // len(MARKERS))
        raise InputError(f"palette needs at least {required} colors for {len(styled)} classes.")
    colors = np.vstack([cycle[positions], to_rgba_array(GRAY)])
    markers = (*(MARKERS[i] for i in cycle_counts), "o")
    gray_entry = [", or ".join(gray_names)] if gray_names else []
    classes = (*map(format_label, labels.classes[styled]), *gray_entry)
    return Coloring(style_by_code[labels.codes], colors, markers, name, classes)


def _pad_numbers(label: str) -> str:
    """Build a natural sort key, under which "type 2" precedes "type 10"."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), label)


def _color_by_value(values: Array, name: str, palette: Palette) -> Coloring:
    stops = _read_palette(COLORMAP if palette is None else palette, _SHADE_COUNT)
    if len(stops) < 2:
        raise InputError("palette needs at least two colors, because color holds values.")
    colormap = LinearSegmentedColormap.from_list("", stops, _SHADE_COUNT)
    is_finite = np.isfinite(values)
    minimum, low, high, maximum = np.percentile(values[is_finite], [0, 2, 98, 100])
    # Without clipping, a few outliers would leave all other values with one shade.
    clip_min, clip_max = (0 < high - low < tail for tail in (low - minimum, maximum - high))
    low, high = low if clip_min else minimum, high if clip_max else maximum
    if low == high:
        low, high = low - (abs(low) or 1) / 2, high + (abs(high) or 1) / 2
    codes = np.full(len(values), _SHADE_COUNT)
    shades = (values[is_finite] - low) / (high - low) * _SHADE_COUNT
    codes[is_finite] = np.clip(shades, 0, _SHADE_COUNT - 1)
    return Coloring(
        codes,
        np.vstack([colormap(np.arange(_SHADE_COUNT)), to_rgba_array(GRAY)]),
        ("o",) * (_SHADE_COUNT + 1),
        name,
        scale=Normalize(low, high),
        clipped=("both" if clip_max else "min") if clip_min else ("max" if clip_max else "neither"),
    )
