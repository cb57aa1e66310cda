"""The keywords of UMAP and PaCMAP keep the meaning that they have in their own packages."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import drkit
from drkit.estimators import TSNE, UMAP, PaCMAP

X, Y = (array[:150] for array in load_digits(return_X_y=True))
IS_HIDDEN = np.arange(len(Y)) % 2 == 0


def assert_equals_reduce(scores, method, **keywords):
    np.testing.assert_array_equal(scores, drkit.reduce(X, method, **keywords)[0])


@pytest.mark.parametrize("y", [None, np.full(len(Y), -1)], ids=["None", "all unlabeled"])
def test_umap_works_as_bertopic_calls_it(y):
    params = {"n_neighbors": 15, "n_components": 5, "min_dist": 0.0, "metric": "cosine"}
    model = UMAP(**params, low_memory=False).fit(X, y=y)
    assert_equals_reduce(model.embedding_, "umap", **params)
    np.testing.assert_allclose(model.transform(X), model.embedding_, atol=1e-5)
    assert model.graph_.shape == (150, 150)
    assert abs(model.graph_ - model.graph_.T).max() < 1e-6


@pytest.mark.parametrize(
    "y",
    [
        np.where(IS_HIDDEN, -1, Y),
        np.where(IS_HIDDEN, -1.0, Y),
        [-1 if hidden else f"digit {label}" for hidden, label in zip(IS_HIDDEN, Y, strict=True)],
        pd.Series(np.where(IS_HIDDEN, -1, Y), dtype="category"),
    ],
    ids=["int", "float", "mixed list", "categorical"],
)
def test_umap_is_supervised_and_minus_one_is_unlabeled(y):
    scores = UMAP(target_weight=0.9).fit_transform(X, y)
    labels = np.where(IS_HIDDEN, np.nan, Y)
    assert_equals_reduce(scores, "umap", y=labels, supervised=True, target_weight=0.9)


def test_umap_keeps_minus_one_as_numeric_target():
    scores = UMAP(target_metric="l2").fit_transform(X, Y - 1.0)
    assert_equals_reduce(scores, "umap", y=Y - 1.0, supervised=True, target_metric="l2")


def test_umap_takes_neighbors_as_first_argument_and_selects_densmap():
    scores = UMAP(10, 3, init="auto", densmap=True, dens_lambda=1, n_epochs=30).fit_transform(X)
    params = {"n_neighbors": 10, "dens_lambda": 1, "n_epochs": 30}
    assert_equals_reduce(scores, "densmap", n_components=3, **params)


def test_pacmap_translates_keywords():
    model = PaCMAP(2, None, 1.0, FP_ratio=3.0, distance="angular", num_iters=20)
    params = {"mn_ratio": 1, "fp_ratio": 3, "metric": "cosine", "max_iter": 220, "init": "random"}
    assert_equals_reduce(model.fit_transform(X, init="random"), "pacmap", **params)
    with pytest.raises(drkit.InputError, match="Pass init= by keyword"):
        model.fit_transform(X, "random")
    with pytest.raises(drkit.InputError, match="num_iters"):
        PaCMAP(num_iters=(10, 10, 10)).fit(X)


def test_tsne_takes_initial_array_and_keeps_all_columns():
    wide, initial = np.hstack([X, X]), X[:, 20:22] + np.arange(150)[:, None] / 150
    model = TSNE(init=initial, method="exact").fit(wide)
    expected = drkit.reduce(wide, "tsne", init=initial, solver="exact", pca_components=None)[0]
    np.testing.assert_array_equal(model.embedding_, expected)
