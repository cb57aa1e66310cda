import dataclasses
import itertools

import numpy as np
import pytest
from matplotlib.colors import ListedColormap, to_rgb
from matplotlib.figure import Figure

import drkit
from drkit import plot
from tests.plot.figure_contents import (
    get_figure_text,
    get_legend_entries,
    get_points,
    get_visible_texts,
)
from tests.plot.markup import LABELS, METHOD


@pytest.fixture(scope="module")
def lda(blobs):
    return drkit.reduce(blobs[0], "lda", y=blobs[1])


def test_embedding_draws_each_row_once_in_its_label_color(blobs, pca):
    scores, info = pca
    figure = plot.embedding(scores, blobs[1], info=info)
    positions, colors = get_points(figure.axes[0])
    color_by_position = dict(zip(map(tuple, positions), map(tuple, colors), strict=True))
    legend = {
        name: to_rgb(handle.get_color()) for name, handle in get_legend_entries(figure).items()
    }
    assert len(positions) == 90
    assert [color_by_position[tuple(row)] for row in scores] == [
        legend[label] for label in blobs[1]
    ]
    assert figure.axes[0].get_aspect() == 1
    assert figure.axes[0].get_xlabel() == f"PC1 ({info.explained_variance_ratio[0]:.1%})"
    assert "kind" in get_figure_text(figure)


def test_title_lists_tunable_and_non_default_parameters(pca):
    params = {"metric": "cosine", "perplexity": 30.0, "early_exaggeration": 12.0}
    info = dataclasses.replace(pca[1], method="tsne", params=params)
    assert plot.embedding(pca[0], info=info).axes[0].get_title() == (
        "tsne: metric=cosine, perplexity=30"
    )
    unregistered = dataclasses.replace(info, method="mine", params={"width": 0.5, "off": None})
    assert plot.embedding(pca[0], info=unregistered).axes[0].get_title() == "mine: width=0.5"


def test_supervised_scores_get_footnote_under_any_title(pca, lda):
    scores, info = lda
    assert "Training scores" in get_figure_text(plot.embedding(scores, info=info, title="Mine"))
    assert "supervised fit" in get_figure_text(plot.embedding(scores[:20], info=info))
    assert "supervised" not in get_figure_text(plot.embedding(pca[0], info=pca[1]))


def test_embedding_handles_one_three_and_five_columns(blobs):
    X, y = blobs[0].to_numpy(), blobs[1]
    strips = plot.embedding(X[:, 0], y).axes[0]
    height = dict(get_points(strips)[0])
    names = {tick.get_position()[1]: tick.get_text() for tick in strips.get_yticklabels()}
    assert [names[round(height[x])] for x in X[:, 0]] == list(y)
    figure_3d = plot.embedding(X[:, :3], y, ids=y.index)
    assert figure_3d.axes[0].name == "3d"
    assert "dim3" in get_figure_text(figure_3d)
    assert "s0" in get_figure_text(figure_3d)
    figure_5d = plot.embedding(X)
    assert set(map(tuple, get_points(figure_5d.axes[0])[0])) == set(map(tuple, X[:, :2]))
    assert "First 2 of 5 axes" in get_figure_text(figure_5d)


def test_unequal_scales_get_footnote(pca):
    assert "not to scale" in get_figure_text(plot.embedding(pca[0] * [1000, 1]))


def test_embedding_colors_by_per_row_quality(blobs, pca):
    figure = plot.embedding(pca[0], {"stress": 0.1, "row_trustworthiness": np.ones(90)})
    assert figure.axes[1].get_ylabel() == "row trustworthiness"
    assert len(plot.embedding(pca[0], drkit.quality(blobs[0], pca[0])).axes) == 2


def test_embedding_styles_and_annotates_60_classes_of_70000_rows():
    rng = np.random.default_rng(0)
    y = np.sort(rng.integers(60, size=70_000))
    scores = 12 * np.column_stack(np.divmod(y, 8)) + rng.normal(size=(70_000, 2))
    figure = plot.embedding(scores, np.char.add("type ", y.astype(str)))
    legend = get_legend_entries(figure)
    assert list(legend) == [f"type {i}" for i in range(60)]
    assert len({(to_rgb(h.get_color()), h.get_marker()) for h in legend.values()}) == 60
    positions, _ = get_points(figure.axes[0])
    assert len(positions) == 70_000
    assert all(c.get_rasterized() for c in figure.axes[0].collections)
    class_texts = [text for text in get_visible_texts(figure) if text.get_text().startswith("type")]
    assert len(class_texts) == 2 * 60  # Once in the legend, and once on the embedding.
    assert all(
        figure.bbox.count_contains(t.get_window_extent().corners()) == 4 for t in class_texts
    )


def test_id_annotations_avoid_overlap_and_prefer_outliers():
    scores = np.random.default_rng(0).normal(size=(300, 2))
    scores[17] = 6
    ids = [f"sample {i}" for i in range(300)]
    texts_by_name = {
        t.get_text(): t for t in get_visible_texts(plot.embedding(scores[:60], ids=ids[:60]))
    }
    boxes = [text.get_window_extent() for name, text in texts_by_name.items() if name in ids]
    assert len(boxes) > 25
    assert f"{60 - len(boxes)} of the names did not fit" in texts_by_name
    assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
    strings = [text.get_text() for text in get_visible_texts(plot.embedding(scores, ids=ids))]
    assert "sample 17" in strings
    assert len(set(strings) & set(ids)) <= 15


def test_embedding_draws_on_user_axes_without_resizing(blobs):
    figure = Figure((7, 3))
    left, right = figure.subfigures(1, 2)[0].subplots(1, 2)
    assert plot.embedding(blobs[0].iloc[:, :3], blobs[1], ax=right) is figure
    assert (len(left.collections), len(get_points(right)[0])) == (0, 90)
    assert tuple(figure.get_size_inches()) == (7, 3)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("scores", [np.zeros((1, 2)), np.ones((4, 3)), np.zeros((4, 1))])
def test_degenerate_embeddings_draw_without_warning(scores):
    figure = plot.embedding(scores, np.full(len(scores), 0.5), ids=range(len(scores)))
    assert "dim1" in get_figure_text(figure)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda s, i: plot.embedding((s, i)), "info=info"),
        (lambda s, i: plot.embedding(s * np.nan), "missing values"),
        (lambda s, i: plot.embedding(s[:0]), "no rows"),
        (lambda s, i: plot.embedding(s, [1, 2]), "each of the 90 rows"),
        (lambda s, i: plot.embedding(s, "red"), "each of the 90 rows"),
        (lambda s, i: plot.embedding(s, {"stress": 1}), "no measure"),
        (lambda s, i: plot.embedding(s, ["a"] * 90, color_kind="values"), "needs numbers"),
        (lambda s, i: plot.embedding(s, color_kind="x"), "color_kind"),
        (lambda s, i: plot.embedding(s, ids=[1]), "ids needs an entry"),
        (lambda s, i: plot.embedding(s, info="pca"), "drkit.reduce"),
        (lambda s, i: plot.embedding(s, ax=Figure()), "Axes"),
        (lambda s, i: plot.embedding(s, ax=Figure().add_subplot(projection="3d")), "three"),
        (lambda s, i: plot.grid({}), "no embedding"),
        (lambda s, i: plot.grid([s]), "dict"),
        (lambda s, i: plot.grid({"a": s, "b": s[:5]}), "same rows"),
        (lambda s, i: plot.grid({"a": s}, n_columns=0), "n_columns"),
    ],
)
def test_invalid_input_raises(pca, call, message):
    with pytest.raises(drkit.InputError, match=message):
        call(*pca)


def test_grid_draws_mapping(blobs, pca, lda):
    figure = plot.grid({"plain": pca[0], "fit": pca, 3: lda, "line": pca[0][:, :1]}, blobs[1])
    assert [ax.get_title() for ax in figure.axes] == ["plain", "fit", "3 *", "line"]
    assert list(get_legend_entries(figure)) == ["ant", "bee", "cat"]
    assert set(map(tuple, get_points(figure.axes[2])[0])) == set(map(tuple, lda[0]))
    assert "* Training scores" in get_figure_text(figure)


@pytest.mark.filterwarnings("ignore:No installed font", "ignore:Glyph")
def test_grid_draws_comparison(markup_comparison):
    figure = plot.grid(markup_comparison)
    assert [ax.get_title() for ax in figure.axes] == [METHOD, "lda *"]
    assert figure.axes[0].get_xlabel() == "held-out accuracy 1.000"
    assert list(get_legend_entries(figure)) == LABELS
    assert "No embedding from 'broken'" in get_figure_text(figure)


def test_grid_names_the_strips_of_a_one_axis_panel(blobs, pca):
    [ax] = plot.grid({"one": pca[0][:, 0]}, blobs[1]).axes
    strips = dict(zip(ax.get_yticks(), (t.get_text() for t in ax.get_yticklabels()), strict=True))
    label_by_score = dict(zip(pca[0][:, 0], blobs[1], strict=True))
    assert all(strips[round(y)] == label_by_score[x] for x, y in get_points(ax)[0])
    [ax] = plot.grid({"one": pca[0][:, 0]}, np.arange(90).astype(str)).axes
    assert np.abs(get_points(ax)[0][:, 1]).max() < 0.5  # Too many classes to name: one strip.


@pytest.mark.parametrize(
    "palette", [["r", "g", "b"], {"cat": "b", "ant": "r", "bee": "g"}, ListedColormap([*"rgb"])]
)
def test_palette_and_marker_size_style_the_classes(blobs, pca, palette):
    figure = plot.embedding(pca[0], blobs[1], palette=palette, marker_size=7)
    colors = [to_rgb(handle.get_color()) for handle in get_legend_entries(figure).values()]
    assert colors == [to_rgb(color) for color in "rgb"]
    assert figure.axes[0].collections[0].get_sizes() == [49]


def test_palette_sets_the_scale_of_values(pca):
    ax = plot.embedding(pca[0], pca[0][:, 0], palette="gray").axes[0]
    positions, colors = get_points(ax)
    assert np.corrcoef(positions[:, 0], colors[:, 2])[0, 1] > 0.99


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"palette": "sunny"}, "palette must be"),
        ({"palette": {"ant": "r"}}, "no color for 'bee'"),
        ({"marker_size": 0}, "marker_size must be"),
    ],
)
def test_invalid_style_raises(blobs, pca, options, message):
    with pytest.raises(drkit.InputError, match=message):
        plot.embedding(pca[0], blobs[1], **options)
