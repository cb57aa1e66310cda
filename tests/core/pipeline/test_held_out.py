"""Held-out scores match those of an explicit refit without each row."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import drkit


def make_classes(n_rows, n_features):
    X, y = np.random.default_rng(0).normal(size=(n_rows, n_features)), np.arange(n_rows) % 3
    X[:, :6] += 0.7 * np.tile(np.eye(3)[y], 2)
    return X, y


def compute_loo_scores(X, y, scores, alpha):
    """Refit the ridge regression of the class indicators, and map it to the axes of ``scores``."""
    indicators, ridge = np.eye(3)[y] - 1 / 3, Ridge(alpha)
    rotation = np.linalg.lstsq(ridge.fit(X, indicators).predict(X), scores, rcond=1e-9)[0]
    return cross_val_predict(ridge, X, indicators, cv=LeaveOneOut()) @ rotation


def test_wide_srda_has_exact_leave_one_out_scores():
    X, y = make_classes(30, 60)
    scores, info = drkit.reduce(X, "srda", y=y)
    expected = compute_loo_scores(X, y, scores, info.params["alpha"])
    np.testing.assert_allclose(info.labelled.calibration(), expected, atol=1e-7)


@pytest.mark.parametrize(("method", "shape"), [("srda", (90, 40)), ("lda", (180, 6))])
def test_mean_leverage_removes_bias_of_training_scores(method, shape):
    X, y = make_classes(*shape)
    scores, info = drkit.reduce(X, method, y=y)
    expected = compute_loo_scores(X, y, scores, info.params.get("alpha", 1e-9))
    error = np.linalg.norm(info.labelled.calibration() - expected)
    assert error < 0.5 * np.linalg.norm(scores - expected)


@pytest.mark.parametrize("method", ["lda", "spectral_regression"])
def test_inner_folds_match_spread_of_new_rows(method):
    X, y = make_classes(690, 300)
    labels = np.where(np.arange(90) < 3, None, y[:90])
    info = drkit.reduce(X[:90], method, y=labels)[1]
    held_out, new = info.labelled.calibration(), info.transform(X[90:])
    assert held_out.shape == (87, 2)
    assert held_out.std() == pytest.approx(new.std(), rel=0.3)


def test_inner_folds_slice_precomputed_kernel():
    X, y = make_classes(60, 8)
    expected = drkit.reduce(X, "kernel_lda", y=y, kernel="linear")[1].predict_proba(X)
    info = drkit.reduce(X @ X.T, "kernel_lda", y=y, kernel="precomputed")[1]
    np.testing.assert_allclose(info.predict_proba(X @ X.T), expected, atol=1e-4)


def make_repeated_subjects(seed, shift=0.0):
    """Four similar rows for each of 40 subjects, whose classes differ by ``shift``."""
    rng, subjects = np.random.default_rng(seed), np.arange(160) // 4
    X = rng.normal(size=(40, 60))[subjects] + 0.2 * rng.normal(size=(160, 60))
    return drkit.Table(X + shift * (subjects % 2)[:, None], y=subjects % 2, ids=subjects)


@pytest.mark.parametrize(("method", "n_components"), [("pca", 5), ("srda", 1)])
def test_probabilities_are_calibrated_for_new_subjects(method, n_components):
    def compute_losses(shift):
        table, new = make_repeated_subjects(0, shift), make_repeated_subjects(1, shift)
        for data in (table, table.X):
            info = drkit.reduce(data, method, n_components, y=table.y)[1]
            yield log_loss(new.y, info.predict_proba(new.X))

    loss, loss_without_ids = compute_losses(0)
    assert loss < 0.8 < 1.2 < loss_without_ids  # Chance is log(2) = 0.69.
    assert next(compute_losses(1)) < 0.2


def test_subjects_that_are_the_classes_are_not_held_out_together():
    table = make_repeated_subjects(0)
    info = drkit.reduce(table, "srda", y=table.ids)[1]
    assert info.predict_proba(table.X)[np.arange(160), table.ids].min() > 0.9
