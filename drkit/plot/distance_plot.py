"""The outlier map of a robust fit: distances within its subspace, against distances from it."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure

from drkit.core.model.info import Info
from drkit.errors import InputError
from drkit.plot.annotations import PointAnnotations
from drkit.plot.colors import BLUE, GRAY, GREEN, ORANGE, RED, Coloring, read_column
from drkit.plot.figure import check_type, label_axes, prepare_axes
from drkit.plot.points import draw_color_key, draw_points
from drkit.plot.style import MUTED_COLOR

_DISTANCES = ("score_distance", "orthogonal_distance")
# The types of Hubert et al. (2005). Bit 0 of the index is set beyond the score distance's cutoff,
# and bit 1 beyond the orthogonal distance's.
_ROW_TYPES = ("regular", "good leverage", "orthogonal outlier", "bad leverage")
_MAX_NAMED_ROWS = 20  # Heuristic: more names overlap.


def outlier_map(
    info: Info, *, ids: Any = None, title: str | None = None, ax: Axes | None = None
) -> Figure:
    """Draw each training row's orthogonal distance against its score distance, with the cutoffs.

    A good leverage row lies far along the subspace, an orthogonal outlier far from it, and a bad
    leverage row does both. Up to 20 of the most outlying rows are named.

    Parameters
    ----------
    info : Info
        A fit of ``robust_pca``, or of another method with the diagnostics ``score_distance``,
        ``orthogonal_distance``, ``score_distance_cutoff`` and ``orthogonal_distance_cutoff``.
    ids : array-like of shape (n_samples,), optional
        A name for each row. The default is its index, counted from 0.
    title : str, optional
        Replaces the default title.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on, instead of a new figure.

    Returns
    -------
    matplotlib.figure.Figure
        The new figure, or the one that contains ``ax``.

    Raises
    ------
    InputError
        If the fit lacks those diagnostics, or ``ids`` has another length.
    """
    diagnostics = check_type(info, Info, "info must come from drkit.reduce").diagnostics
    if not all(name in diagnostics and f"{name}_cutoff" in diagnostics for name in _DISTANCES):
        raise InputError(
            f"This fit of {info.method} has no outlier distances with cutoffs. Fit robust_pca."
        )
    distances = np.column_stack([diagnostics[name] for name in _DISTANCES])
    cutoffs = np.array([diagnostics[f"{name}_cutoff"] for name in _DISTANCES])
    n = len(distances)
    names = np.arange(n) if ids is None else read_column(ids, n, "ids")
    codes = (distances > cutoffs) @ [1, 2]
    counts = np.bincount(codes, minlength=len(_ROW_TYPES))
    coloring = Coloring(
        codes,
        to_rgba_array([BLUE, GREEN, ORANGE, RED, GRAY]),
        ("o", "s", "^", "X", "o"),
        classes=tuple(
            f"{name} ({count:,})" for name, count in zip(_ROW_TYPES, counts, strict=True)
        ),
    )

    ax = prepare_axes(ax, (4.8, 3.8))
    draw_points(ax, distances, coloring)
    ax.axvline(cutoffs[0], color=MUTED_COLOR, linewidth=0.7, linestyle="--")
    ax.axhline(cutoffs[1], color=MUTED_COLOR, linewidth=0.7, linestyle="--")
    limits = np.maximum(distances.max(axis=0), cutoffs)
    limits[limits == 0] = 1  # All rows lie in the subspace.
    ax.set(xlim=limits[0] * np.array([-0.03, 1.08]), ylim=limits[1] * np.array([-0.03, 1.08]))
    ratios = (distances / np.where(cutoffs > 0, cutoffs, limits)).max(axis=1)
    rows = np.argsort(-ratios, kind="stable")
    rows = rows[codes[rows] > 0][:_MAX_NAMED_ROWS]
    PointAnnotations(ax).add_names("row", distances[rows], list(names[rows]))
    footnotes = [
        "Dashed lines: the cutoffs." + " Labels: row indices, from 0." * (ids is None),
        "Only the most outlying rows are named." * bool(np.count_nonzero(codes) > len(rows)),
    ]
    title = f"{info.method}: outlier map" if title is None else str(title)
    figure = label_axes(ax, title, "score distance", "orthogonal distance", footnotes)
    draw_color_key([ax], coloring)
    return figure
