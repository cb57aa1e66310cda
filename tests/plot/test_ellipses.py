import numpy as np
import pytest
from scipy import stats

import drkit
from drkit import plot
from tests.plot.figure_contents import get_figure_text


@pytest.mark.parametrize(("ellipses", "level"), [(True, 0.95), (0.5, 0.5)])
def test_ellipse_is_mahalanobis_contour_of_each_class(blobs, pca, ellipses, level):
    figure = plot.embedding(pca[0], blobs[1], ellipses=ellipses)
    for patch, label in zip(figure.axes[0].patches, ["ant", "bee", "cat"], strict=True):
        members = pca[0][blobs[1] == label]
        offsets = patch.get_xy() - members.mean(axis=0)
        distances = np.sum(offsets @ np.linalg.inv(np.cov(members.T)) * offsets, axis=1)
        np.testing.assert_allclose(distances, 2 * stats.f.ppf(level, 2, len(members) - 1))
    assert f"Ellipses: {level:.0%}" in get_figure_text(figure)


def test_class_of_two_rows_is_named_and_has_no_ellipse(pca):
    figure = plot.embedding(pca[0], ["rare"] * 2 + ["common"] * 88, ellipses=True)
    assert len(figure.axes[0].patches) == 1
    assert "None for 'rare'" in get_figure_text(figure)


def test_grid_and_biplot_draw_ellipses(blobs, pca):
    figure = plot.grid({"two": pca[0], "one": pca[0][:, 0]}, blobs[1], ellipses=True)
    assert [len(ax.patches) for ax in figure.axes] == [3, 0]
    assert len(plot.biplot(*pca, blobs[1], ellipses=True).axes[0].patches) == 3


def test_invalid_ellipses_raise(pca):
    with pytest.raises(drkit.InputError, match="between 0 and 1; got 95"):
        plot.embedding(pca[0], ellipses=95)
    with pytest.raises(drkit.InputError, match="needs classes"):
        plot.embedding(pca[0], pca[0][:, 0], ellipses=True)
    with pytest.raises(drkit.InputError, match="2-D plot"):
        plot.embedding(pca[0][:, 0], ellipses=True)
