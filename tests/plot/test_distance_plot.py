import numpy as np
import pytest
from matplotlib.text import Text

import drkit
from drkit.plot.distance_plot import outlier_map
from tests.plugins.linear.published_tables import BUSHFIRE


def list_texts(figure):
    figure.draw_without_rendering()
    return {text.get_text() for text in figure.findobj(Text)}


def test_outlier_map_draws_distances_and_cutoffs_and_names_outliers():
    _, info = drkit.reduce(BUSHFIRE, "robust_pca")
    figure = outlier_map(info, ids=[f"pixel {i + 1}" for i in range(38)])
    ax = figure.axes[0]
    points = np.vstack([collection.get_offsets() for collection in ax.collections])
    np.testing.assert_allclose(np.sort(points[:, 0]), np.sort(info.score_distance))
    np.testing.assert_allclose(np.sort(points[:, 1]), np.sort(info.orthogonal_distance))
    assert ax.lines[0].get_xdata()[0] == info.score_distance_cutoff
    assert ax.lines[1].get_ydata()[0] == info.orthogonal_distance_cutoff
    texts = list_texts(figure)
    assert {text for text in texts if "pixel" in text} == {f"pixel {i}" for i in range(7, 13)}
    assert {"regular (32)", "orthogonal outlier (6)", "bad leverage (0)"} <= texts


def test_outlier_map_of_full_rank_fit_has_only_leverage_rows():
    _, info = drkit.reduce(BUSHFIRE, "robust_pca", 5)
    assert f"good leverage ({info.outliers.sum()})" in list_texts(outlier_map(info))


def test_outlier_map_rejects_fit_without_distances():
    with pytest.raises(drkit.InputError, match="Fit robust_pca"):
        outlier_map(drkit.reduce(BUSHFIRE, "fa", 1)[1])
