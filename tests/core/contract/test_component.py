"""The error for an unknown parameter."""

import pytest

import drkit


@pytest.mark.parametrize(
    ("method", "keyword"),
    [
        ("tsne", "n_init"),
        ("tsne", "min_dist"),
        ("tsne", "rtol"),
        ("umap", "n_iter"),
        ("umap", "output_metric"),
        ("umap", "target_n_neighbors"),
        ("umap", "transform_seed"),
        ("pacmap", "l1_ratio"),
        ("pca", "with_mean"),
        ("isomap", "neighbors_algorithm"),
        ("isomap", "metric_params"),
        ("sparse_srda", "max_iter"),
    ],
)
def test_keyword_of_another_meaning_is_not_suggested(method, keyword):
    with pytest.raises(drkit.InputError, match=f"no parameter '{keyword}'. It takes"):
        drkit.methods()[method](**{keyword: 1})


@pytest.mark.parametrize(
    ("keyword", "expected"),
    [
        ("n_neighbours", "n_neighbors"),
        ("neighbors", "n_neighbors"),
        ("minDist", "min_dist"),
        ("metirc", "metric"),
        ("n_component", "n_components"),
    ],
)
def test_misspelling_is_suggested(keyword, expected):
    with pytest.raises(drkit.InputError, match=f"Did you mean '{expected}'"):
        drkit.methods()["umap"](**{keyword: 1})
