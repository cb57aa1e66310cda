"""A streamed fit receives only a few rows, and must use the moments of all rows."""

from functools import reduce

import numpy as np
import pytest

import drkit
from drkit.numerics import Moments


def fit_from_moments(method, k, X, y, n_classes):
    blocks = np.array_split(np.argsort(y), 5)  # Most blocks lack most classes.
    is_supervised = method.traits.needs_y
    block_moments = (
        Moments.from_rows(X[rows], y[rows], n_classes * is_supervised) for rows in blocks
    )
    task = drkit.Task(
        method=method,
        X=X[:2],
        y=y[:2] if is_supervised else None,
        classes=np.arange(n_classes) if is_supervised else None,
        requested_components=k,
        rng=np.random.default_rng(0),
        streamed_moments=reduce(Moments.merge, block_moments),
    )
    return method.fit(task), task.log.params


@pytest.mark.parametrize("n_classes", [4, 6], ids=["all classes seen", "two not yet seen"])
@pytest.mark.parametrize(
    ("name", "params", "d"),
    [
        ("pca", {}, 12),
        ("pca", {"rotation": "varimax"}, 150),
        ("factor_analysis", {}, 12),
        ("lda", {}, 12),
        ("lda", {}, 150),
        ("srda", {}, 12),
        ("srda", {"whiten": True}, 12),
        ("srda", {"alpha": 3}, 150),
    ],
)
def test_streamed_fit_matches_in_memory_fit(name, params, d, n_classes):
    rng, y = np.random.default_rng(0), np.arange(100) % 4
    X = rng.normal(size=(100, d)) + rng.normal(size=(4, d))[y] + rng.normal(size=(100, 1))
    method = drkit.methods()[name](**params)
    scores, info = drkit.reduce(X, method, 3, y=y)
    fit, recorded = fit_from_moments(method, 3, X, y, n_classes)
    tolerance = 1e-3 if name == "factor_analysis" else 1e-6
    np.testing.assert_allclose(fit.map.transform(X), scores, atol=tolerance)
    np.testing.assert_allclose(
        fit.inverse.transform(scores), info.inverse_transform(scores), atol=tolerance
    )
    assert recorded == pytest.approx({name: info.params[name] for name in recorded})
