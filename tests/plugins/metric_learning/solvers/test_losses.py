"""Each blockwise loss against the formula of its paper, and against finite differences."""

from functools import partial
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

from drkit_plugins.metric_learning.lmnn import find_target_neighbors
from drkit_plugins.metric_learning.solvers import losses


def compute_log_probabilities(Y, codes):
    squared_distances = cdist(Y, Y, "sqeuclidean") + np.diag(np.full(len(Y), np.inf))
    return log_softmax(-squared_distances, axis=1), (codes[:, None] == codes) & ~np.eye(
        len(Y), dtype=bool
    )


def make_nca_case(codes, rng):
    def compute_expected(Y):
        logs, is_same_class = compute_log_probabilities(Y, codes)
        return 1 - np.exp(logs[is_same_class]).sum() / len(Y)

    return partial(losses.sum_nca_loss, bounds=losses.find_class_bounds(codes)), compute_expected


def make_mcml_case(codes, rng):
    def compute_expected(Y):
        rows = zip(*compute_log_probabilities(Y, codes), strict=True)
        return sum(-np.log(m.sum()) - logs[m].mean() for logs, m in rows if m.any()) / len(Y)

    return partial(losses.sum_mcml_loss, bounds=losses.find_class_bounds(codes)), compute_expected


def make_lmnn_case(codes, rng, mu=0.3):
    X = rng.normal(size=(len(codes), 3))
    input_distances = cdist(X, X)
    edges = [
        (i, j)
        for i, code in enumerate(codes)
        for j in [j for j in np.argsort(input_distances[i]) if codes[j] == code and j != i][:2]
    ]

    def compute_expected(Y):
        d = cdist(Y, Y, "sqeuclidean")
        hinges = sum(np.maximum(0, 1 + d[i, j] - d[i, codes != codes[i]]).sum() for i, j in edges)
        return ((1 - mu) * sum(d[i, j] for i, j in edges) + mu * hinges) / len(Y)

    targets, bounds = find_target_neighbors(X, codes, 2), losses.find_class_bounds(codes)
    return partial(losses.sum_lmnn_loss, bounds=bounds, targets=targets, mu=mu), compute_expected


@pytest.mark.parametrize("make_case", [make_nca_case, make_mcml_case, make_lmnn_case])
@given(
    sizes=st.lists(st.integers(1, 30), min_size=2, max_size=5),
    k=st.integers(1, 4),
    std=st.sampled_from([0.2, 1.0, 8.0]),
    block_rows=st.integers(1, 9),
)
def test_loss_and_gradient_match_published_formula(make_case, sizes, k, std, block_rows):
    rng = np.random.default_rng(sum(sizes))
    codes = np.repeat(np.arange(len(sizes)), sizes)
    Y = rng.normal(0, std, (len(codes), k)).astype(np.float32).astype(np.float64)
    kernel, compute_expected = make_case(codes, rng)
    with mock.patch.multiple(losses, _MAX_BLOCKS=1000, _MIN_BLOCK_ROWS=block_rows):
        loss, gradient = losses.compute_mean_loss(kernel, Y)
    assert loss == pytest.approx(compute_expected(Y), rel=1e-5, abs=1e-5)
    for direction in rng.normal(size=(3, *Y.shape)):
        expected = (
            compute_expected(Y + 1e-7 * direction) - compute_expected(Y - 1e-7 * direction)
        ) / 2e-7
        tolerance = 1e-4 * np.linalg.norm(gradient) + 1e-5
        assert np.vdot(gradient, direction) == pytest.approx(expected, abs=tolerance)
