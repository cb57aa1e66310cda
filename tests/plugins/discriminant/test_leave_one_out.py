import tracemalloc

import numpy as np
import pytest

import drkit


def make_classes(n_rows, n_features, shift=0.7, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, n_features))
    y = np.arange(n_rows) % 4 % 3
    X[:, :6] += shift * np.tile(np.eye(3)[y], 2)
    return X, y


def solve_class_directions(X, y, shrinkage):
    """Return the shrunk within-class scatter's inverse times each class's centered mean."""
    means = np.array([X[y == code].mean(axis=0) for code in range(3)])
    scatter = (X - means[y]).T @ (X - means[y])
    target = np.diag(scatter.diagonal() + X.var(axis=0))
    shrunk = (1 - shrinkage) * scatter + shrinkage * target
    return np.linalg.solve(shrunk, (means[1:] - means[0]).T)


@pytest.mark.parametrize("priors", [None, (0.1, 0.2, 0.7)])
@pytest.mark.parametrize(
    ("shape", "shrinkage", "tolerance"),
    [
        ((16, 200), 1.0, 0.05),
        ((16, 200), 0.5, 0.05),
        ((16, 200), 1e-6, 0.05),
        ((60, 200), 0.5, 0.1),
        ((120, 40), 0.0, 0.3),
        ((120, 40), 0.5, 0.3),
    ],
)
def test_scores_match_refits_without_each_row(shape, shrinkage, tolerance, priors):
    X, y = make_classes(*shape)
    scores, info = drkit.reduce(X, "lda", y=y, shrinkage=shrinkage, priors=priors)
    contrasts = np.linalg.lstsq(solve_class_directions(X, y, shrinkage), info.components.T)[0]
    mean, expected = X.mean(axis=0), np.empty_like(scores)
    for index in range(len(X)):
        directions = solve_class_directions(np.delete(X, index, 0), np.delete(y, index), shrinkage)
        expected[index] = (X[index] - mean) @ directions @ contrasts
    expected += info.transform(mean[None])
    error = np.linalg.norm(info.labelled.calibration() - expected)
    assert error < tolerance * np.linalg.norm(scores - expected)


def test_column_scales_do_not_leak_random_labels():
    X, y = np.random.default_rng(0).normal(size=(30, 30_000)), np.arange(30) % 2
    scores, info = drkit.reduce(X, "lda", y=y)
    # Without the correction for the scales, the mean is about two standard deviations.
    margins = info.labelled.calibration() * np.sign(scores)
    assert abs(margins.mean()) < 0.6 * margins.std()


def test_wide_model_holds_no_copy_of_rows():
    X, y = make_classes(200, 5000)
    drkit.reduce(X[:20], "lda", y=y[:20])
    tracemalloc.start()
    info = drkit.reduce(X, "lda", y=y)[1]
    retained_bytes = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert retained_bytes < X.nbytes / 4
    assert info.default_rule == "gaussian"


@pytest.mark.parametrize("n_features", [8, 100])
def test_only_row_of_class_is_not_held_out(n_features):
    X, y = make_classes(40, n_features)
    y[0] = 3
    is_finite = np.isfinite(drkit.reduce(X, "lda", y=y)[1].labelled.calibration()).all(axis=1)
    np.testing.assert_array_equal(is_finite, y != 3)
