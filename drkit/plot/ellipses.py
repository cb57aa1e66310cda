"""Normal-theory confidence ellipses of the classes of an embedding."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba
from matplotlib.patches import Polygon

from drkit.errors import InputError, format_list
from drkit.numerics import Array
from drkit.plot.colors import Coloring
from drkit.plot.text import truncate_label

_DEFAULT_LEVEL = 0.95
_MIN_ROWS = 3  # The covariance of two rows is singular.
_VERTEX_COUNT = 120  # A style choice: the outline looks smooth at 300 dpi.


def draw_ellipses(ax: Axes, scores: Array, coloring: Coloring, ellipses: bool | float) -> str:
    """Draw one ellipse for each class, and return the footnote that describes them."""
    if ellipses is False:
        return ""
    level = _DEFAULT_LEVEL if ellipses is True else ellipses
    if not (isinstance(level, float | np.floating) and 0 < level < 1):
        raise InputError(f"ellipses must be True, False or a level between 0 and 1; got {level!r}.")
    if scores.shape[1] < 2 or ax.name == "3d":
        raise InputError("ellipses needs a 2-D plot. Pass two columns, such as scores[:, :2].")
    if coloring.scale is not None:
        raise InputError("ellipses needs classes, but color holds values. See color_kind.")
    omitted = []
    for style, color in enumerate(coloring.colors[:-1]):
        members = scores[coloring.codes == style, :2]
        if len(members) < _MIN_ROWS:
            omitted.append(truncate_label(coloring.classes[style]) if coloring.classes else "X")
            continue
        outline = _compute_outline(members, level)
        ax.add_patch(Polygon(outline, fc=to_rgba(color, 0.08), ec=color, lw=0.8, zorder=0.5))
    ax.autoscale_view()
    footnote = f"Ellipses: {100 * level:g}% of a normal distribution fitted to each class."
    if omitted:
        footnote += f" None for {format_list(omitted)}: fewer than {_MIN_ROWS} rows."
    return footnote


def _compute_outline(points: Array, level: float) -> Array:
    """Compute the contour at the squared Mahalanobis radius 2 F(level; 2, n - 1)."""
    degrees_of_freedom = len(points) - 1
    squared_radius = degrees_of_freedom * ((1 - level) ** (-2 / degrees_of_freedom) - 1)
    variances, directions = np.linalg.eigh(np.cov(points.T))
    angles = np.linspace(0, 2 * np.pi, _VERTEX_COUNT, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    semi_axes = np.sqrt(squared_radius * variances.clip(0))
    return np.asarray(points.mean(axis=0) + (circle * semi_axes) @ directions.T)
