import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.datasets import load_wine

import drkit
from drkit import plot
from drkit.plot.annotations import PointAnnotations
from tests.plot.figure_contents import get_figure_text


@pytest.mark.parametrize("width", [3.3, 5.5])
def test_biplot_labels_cover_no_point_and_name_every_arrow(width):
    X = load_wine(as_frame=True).data.iloc[:, :11]
    scores, info = drkit.reduce(X, "pca", 2, standardize=True)
    ax = Figure(figsize=(width, width), layout="constrained").add_subplot()
    text = get_figure_text(plot.biplot(scores, info, n_features=11, ax=ax))
    [annotations] = ax.findobj(PointAnnotations)
    labels = annotations.get_children()[1:]
    assert [label.get_visible() for label in labels] == [True] * 11
    pixels = ax.transData.transform(scores)
    assert np.sum([label.get_window_extent().count_contains(pixels) for label in labels]) == 0
    assert all(name in text for name in X.columns)
