"""Extract the texts, points and lines that a figure shows."""

import io
from xml.etree import ElementTree

import matplotlib
import numpy as np
from matplotlib.text import Text


def get_visible_texts(figure):
    figure.draw_without_rendering()
    return [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]


def get_figure_text(figure):
    return " ".join(" ".join(text.get_text() for text in get_visible_texts(figure)).split())


def get_svg_texts(figure):
    """Return the strings as they are drawn. Mathtext would be split into single characters."""
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(buffer := io.BytesIO(), format="svg")
    root = ElementTree.fromstring(buffer.getvalue())
    return [element.text for element in root.findall(".//{*}text")]


def get_points(ax):
    """Return the position and color of every point, in drawing order."""
    return (
        np.vstack([c.get_offsets() for c in ax.collections]),
        np.vstack([c.get_facecolors()[:, :3] for c in ax.collections]),
    )


def get_legend_entries(figure):
    [legend] = figure.legends or [figure.axes[0].get_legend()]
    return dict(zip((t.get_text() for t in legend.get_texts()), legend.legend_handles, strict=True))


def get_lines(ax):
    return {line.get_label(): line.get_xydata() for line in ax.lines}
