"""The map of the categories of a correspondence analysis."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from drkit.core.inputs.validation import check_integer
from drkit.core.model.info import Info
from drkit.errors import InputError
from drkit.plot import points
from drkit.plot.annotations import PointAnnotations
from drkit.plot.colors import GRAY, Palette, read_coloring
from drkit.plot.embeddings import format_axis_name
from drkit.plot.figure import check_type, label_axes, prepare_axes


def categories(
    info: Info,
    scores: Any = None,
    *,
    n_categories: int = 30,
    palette: Palette = None,
    title: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the levels of ``mca`` or ``famd``, or the columns of ``ca``, on the first two axes.

    Parameters
    ----------
    info : Info
        The fit, with at least two axes.
    scores : array-like of shape (n_samples, n_components), optional
        Rows to draw in gray behind the categories.
    n_categories : int, default 30
        The maximum number of categories: those that contribute most to the two axes.
    palette : str, Colormap, sequence or mapping, optional
        As in `embedding`, with one color for each input column.
    title : str, optional
        Replaces the default title.
    ax : matplotlib.axes.Axes, optional
        The 2-D axes to draw on, instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that contains ``ax``.

    Raises
    ------
    InputError
        If the fit has no categories or only one axis, or ``scores`` has other columns.
    """
    diagnostics = check_type(info, Info, "info must come from drkit.reduce").diagnostics
    names = np.array(diagnostics.get("column_names", ()), object)
    indices = np.flatnonzero(diagnostics.get("is_level", np.ones(len(names))))
    if "column_coordinates" not in diagnostics or not len(indices):
        raise InputError(
            f"This {info.method} fit has no categories. Fit ca to counts, or mca or famd to a "
            "table with categorical columns."
        )
    if info.n_components < 2:
        raise InputError("A map of the categories needs two axes, and this fit has one.")
    importance = diagnostics["column_contributions"][indices, :2] @ diagnostics["inertia"][:2]
    ranking = np.argsort(-importance, kind="stable")
    shown = indices[ranking[: check_integer("n_categories", n_categories, 1)]]
    positions, variables = diagnostics["column_coordinates"][shown, :2], None
    if "column_variables" in diagnostics:
        input_names = info.feature_names or [f"column {j}" for j in range(info.n_features)]
        variables = [input_names[j] for j in diagnostics["column_variables"][shown]]
        names[shown] = [
            n.removeprefix(f"{v}=") for n, v in zip(names[shown], variables, strict=True)
        ]
    coloring = read_coloring(variables, len(shown), kind="labels", palette=palette)

    ax = prepare_axes(ax, (4.8, 4.4))
    if scores is not None:
        rows = points.read_scores(scores)
        if rows.shape[1] != info.n_components:
            raise InputError(
                f"scores has shape {rows.shape}; expected {info.n_components} columns."
            )
        points.draw_points(ax, rows[:, :2], read_coloring(None, len(rows), palette=GRAY), scale=0.6)
    for draw_line in (ax.axhline, ax.axvline):
        draw_line(0, color=GRAY, linewidth=0.6, zorder=0)
    points.draw_points(ax, positions, coloring)
    ax.margins(0.12)
    ax.set_aspect("equal", adjustable="datalim")
    PointAnnotations(ax).add_names("row", positions, list(names[shown]))
    x, y = (format_axis_name(info, j, info.n_components) for j in range(2))
    footnote = f"The {len(shown)} of {len(indices):,} categories that contribute most."
    title = f"{info.method}: categories" if title is None else title
    figure = label_axes(ax, title, x, y, [footnote * (len(shown) < len(indices))])
    points.draw_color_key([ax], coloring)
    return figure
