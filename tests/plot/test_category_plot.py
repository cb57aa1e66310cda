import numpy as np
import pandas as pd
import pytest

import drkit
from drkit import plot
from tests.plot.figure_contents import get_figure_text, get_legend_entries, get_points


def test_levels_are_drawn_at_their_coordinates(blobs):
    frame = blobs[0].assign(kind=blobs[1], side=np.where(blobs[0]["e"] > 0, "$up$", "down"))
    info = drkit.reduce(frame, "famd")[1]
    figure = plot.categories(info)
    expected = info.diagnostics["column_coordinates"][info.diagnostics["is_level"]]
    assert sorted(map(tuple, get_points(figure.axes[0])[0])) == sorted(map(tuple, expected))
    assert list(get_legend_entries(figure)) == ["kind", "side"]
    assert {"ant", "bee", "cat", "$up$", "down"} <= set(get_figure_text(figure).split())


def test_columns_of_counts_are_limited_to_the_largest_contributions():
    counts = pd.DataFrame(10 + np.diag([90, 50, 0, 0]), columns=["oak", "elm", "ash", "yew"])
    scores, info = drkit.reduce(counts, "ca")
    words = get_figure_text(plot.categories(info, scores, n_categories=2)).split()
    assert set(words) & set(counts) == {"oak", "elm"}


def test_fit_without_categories_raises(pca):
    with pytest.raises(drkit.InputError, match="pca fit has no categories"):
        plot.categories(pca[1])
