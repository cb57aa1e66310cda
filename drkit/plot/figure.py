"""Create, style and save figures. Every style is set on the figure, and none in rcParams."""

import io
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure

from drkit.errors import InputError
from drkit.plot.fonts import render_literally
from drkit.plot.style import LARGE_FONT, MUTED_COLOR, NORMAL_FONT, SMALL_FONT
from drkit.plot.text import truncate_label, wrap_text
from drkit.utils.files import FilePath, atomic_write

DPI = 300  # The usual resolution for print.
_FORMATS = ("png", "pdf", "svg", "eps", "tif", "tiff", "jpg", "jpeg", "webp")


class NotebookFigure(Figure):
    """A figure that a notebook displays whether or not pyplot has been imported."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png", dpi=130, bbox_inches="tight")
        return buffer.getvalue()


def check_format(path: FilePath) -> str:
    """Check that `save` supports the suffix of a path, for example before a long fit.

    Parameters
    ----------
    path : str or path-like
        The file name. The file system is not accessed.

    Returns
    -------
    str
        The suffix in lower case, without the dot.

    Raises
    ------
    InputError
        If the suffix is not png, pdf, svg, eps, tif, tiff, jpg, jpeg or webp.
    """
    suffix = Path(path).suffix.lower().removeprefix(".")
    if suffix not in _FORMATS:
        valid = ", ".join(f".{name}" for name in _FORMATS)
        raise InputError(f"Cannot save a figure as {str(path)!r}: end the name in one of {valid}.")
    return suffix


def save(figure: Figure, path: FilePath) -> None:
    """Write a figure at 300 dpi. The write is atomic: a failure leaves an existing file intact.

    Parameters
    ----------
    figure : matplotlib.figure.Figure
        Any matplotlib figure.
    path : str or path-like
        The output file. Its suffix sets the format; see `check_format`.

    Raises
    ------
    InputError
        If ``figure`` is not a figure, or the suffix is not supported.
    DrkitError
        If the file cannot be written.
    """
    check_type(figure, Figure, "save takes a figure, then a path")
    file_format = check_format(path)
    with atomic_write(path) as stream:
        figure.savefig(stream, format=file_format, dpi=DPI, bbox_inches="tight")


def check_type[Value](value: object, expected: type[Value], requirement: str) -> Value:
    """Return ``value``; raise an InputError that states the requirement if its type is wrong."""
    if not isinstance(value, expected):
        raise InputError(f"{requirement}; got a {type(value).__name__}.")
    return value


def create_figure(width: float, height: float) -> Figure:
    """Create a figure of this size in inches, unknown to pyplot."""
    return NotebookFigure(figsize=(width, height), layout="constrained")


def prepare_axes(ax: Axes | None, size: tuple[float, float] = (4.8, 3.4), **options: Any) -> Axes:
    """Style the user's axes, or those of a new figure of this size in inches."""
    if ax is None:
        ax = create_figure(*size).add_subplot(**options)
    check_type(ax, Axes, "ax must be one matplotlib Axes")
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(labelsize=SMALL_FONT)
    for axis in (ax.xaxis, ax.yaxis):
        axis.get_offset_text().set_fontsize(SMALL_FONT)
    return ax


def get_root_figure(ax: Axes) -> Figure:
    """Return the top-level figure, also for axes in a subfigure."""
    assert ax.figure is not None
    return ax.figure.figure


def get_axes_width(ax: Axes) -> float:
    """Return the width of the axes in points."""
    return ax.get_position(original=True).width * get_root_figure(ax).get_figwidth() * 72


def label_axes(
    ax: Axes, title: str = "", x: str = "", y: str = "", footnotes: Iterable[str] = ()
) -> Figure:
    """Set the title, the axis labels and the non-empty footnotes, and return the root figure."""
    figure = get_root_figure(ax)
    width = get_axes_width(ax)
    texts = [
        ax.set_title(wrap_text(title, width / LARGE_FONT), fontsize=LARGE_FONT),
        ax.set_xlabel(x, fontsize=NORMAL_FONT),
        ax.set_ylabel(y, fontsize=NORMAL_FONT),
    ]
    if footnote := "\n".join(wrap_text(line, width / SMALL_FONT) for line in footnotes if line):
        annotation = ax.annotate(
            footnote,
            (0, 0),
            (0, -20 if ax.name == "3d" else -5),
            xycoords="axes fraction" if ax.name == "3d" else ("axes fraction", ax.xaxis.label),
            textcoords="offset points",
            va="top",
            fontsize=SMALL_FONT,
            color=MUTED_COLOR,
        )
        texts.append(annotation)
    render_literally(texts)
    return figure


def add_colorbar(mappable: ScalarMappable, axes: list[Axes], name: str, **options: Any) -> None:
    """Add a color bar to the right of the axes. The options are those of ``Figure.colorbar``."""
    assert axes[0].figure is not None
    options.setdefault("pad", 0.03)
    colorbar = axes[0].figure.colorbar(mappable, ax=axes, aspect=28, **options)
    colorbar.set_label(truncate_label(name, 50), fontsize=NORMAL_FONT)
    colorbar.ax.tick_params(labelsize=SMALL_FONT)
    colorbar.ax.spines[:].set_visible(False)
    render_literally([colorbar.ax.yaxis.label])
