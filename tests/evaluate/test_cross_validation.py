import numpy as np
import pytest

import drkit
from drkit.core.pipeline.n_components import run_dimension_estimator
from drkit.core.pipeline.prepare import FitOptions
from drkit.evaluate.cross_validation import CrossValidation


def make_hypercube_classes(dimension, row_count=320):
    """Make a class at each corner of a hypercube, so that every axis is needed, and add noise."""
    rng = np.random.default_rng(dimension)
    y = np.arange(row_count) % 2**dimension
    X = 0.3 * rng.normal(size=(row_count, 12))
    X[:, :dimension] += (y[:, None] >> np.arange(dimension) & 1) * (4 + np.arange(dimension))
    return X @ np.linalg.qr(rng.normal(size=(12, 12)))[0], y


@pytest.mark.parametrize("dimension", [1, 3, 4])
def test_estimator_recovers_planted_dimension(dimension):
    X, y = make_hypercube_classes(dimension)
    assert drkit.reduce(X, "pca", "cv", y=y)[1].n_components == dimension


def test_estimator_accepts_string_labels_and_unlabeled_rows():
    X, y = make_hypercube_classes(3)
    names = [None if row < 9 else f"class {code}" for row, code in enumerate(y)]
    result = drkit.estimate_dimension(X, "cross_validation", y=names)
    assert result.dimension == 3
    assert result.curve["cv_score"][1] < 0.9 < result.curve["cv_score"][2]


def test_estimator_counts_only_axes_that_predict_numeric_target():
    X = np.random.default_rng(0).normal(size=(300, 6)) * [9, 6, 3, 1, 0.5, 0.2]
    assert drkit.reduce(X, "pca", "cv", y=X[:, 0] / 9 + X[:, 1] / 6)[1].n_components == 2


def test_curve_ends_at_maximum_dimension_of_method():
    X, y = make_hypercube_classes(2)
    result = run_dimension_estimator(
        CrossValidation(), X, y, FitOptions(), drkit.methods()["lda"]()
    )
    assert result.curve["n_components"].tolist() == [1, 2, 3]  # 4 classes, in 12 columns.
    assert result.dimension == drkit.reduce(X, "lda", "cv", y=y)[1].n_components == 2


def test_estimator_requires_y():
    with pytest.raises(drkit.InputError, match="needs y"):
        drkit.reduce(make_hypercube_classes(2)[0], "pca", "cv")
