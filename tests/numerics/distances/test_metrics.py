"""Every metric against SciPy or its formula, through each distance routine."""

from typing import get_args

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

from drkit import numerics
from drkit.errors import InputError
from drkit.numerics.types import MetricName

CLASSIC_METRICS = ("euclidean", "cosine", "correlation", "manhattan", "precomputed")
NEW_METRICS = [name for name in numerics.METRIC_NAMES if name not in CLASSIC_METRICS]


def sum_root_differences(a, b):
    return np.sqrt(np.abs(a - b)).sum()


def compute_reference(A, B, metric):
    if metric == "gower":
        terms = np.minimum(np.abs(A[:, None] - B), 1)
        return np.ma.masked_invalid(terms).mean(axis=2).filled(1)
    if metric == "hellinger":
        affinities = np.sqrt(A[:, None] * B).sum(axis=2) / np.sqrt(np.outer(A.sum(1), B.sum(1)))
        return np.sqrt(np.maximum(1 - affinities, 0))
    if metric == "seuclidean":
        return cdist(A, B, metric, V=B.var(axis=0, ddof=1))
    if metric == "mahalanobis":
        return cdist(A, B, metric, VI=np.linalg.inv(np.cov(B.T)))
    if numerics.get_metric_properties(metric).row_transform == "binarize":
        A, B = A != 0, B != 0
    return cdist(A, B, {"l1": "cityblock", "l2": "euclidean"}.get(metric, metric))


def draw_rows(row_count, metric, seed):
    rng = np.random.default_rng(seed)
    X = rng.poisson(1.5, (row_count, 70)) * (rng.random((row_count, 70)) < 0.25) / 2
    if metric == "gower":
        X[rng.random(X.shape) < 0.2] = np.nan
    return X


def test_every_name_has_properties():
    assert {*get_args(MetricName.__value__), "precomputed"} == set(numerics.METRIC_NAMES)


@pytest.mark.parametrize("convert", [np.asarray, csr_array])
@pytest.mark.parametrize("metric", [*NEW_METRICS, sum_root_differences])
def test_routines_match_reference(metric, convert):
    A, B = draw_rows(9, metric, 0), draw_rows(150, metric, 1)
    expected, within = compute_reference(A, B, metric), compute_reference(B, B, metric)
    A, B = convert(A), convert(B)
    np.testing.assert_allclose(numerics.pairwise_distances(A, B, metric), expected)
    np.testing.assert_allclose(numerics.pairwise_distances(A, B, metric, True), expected**2)
    pairs = np.arange(9)[:, None], np.arange(150)
    np.testing.assert_allclose(numerics.paired_distances(A, B, *pairs, metric), expected)
    index = numerics.NeighborIndex(B, metric)
    indices, distances = index.query(A, 5)
    np.testing.assert_allclose(distances, np.sort(expected)[:, :5])
    np.testing.assert_allclose(distances, np.take_along_axis(expected, indices, 1))
    np.testing.assert_allclose(index.query(A[:1], 5)[1], distances[:1])
    np.fill_diagonal(within, np.inf)
    graph = numerics.search_graph(B, 1, metric)
    np.testing.assert_allclose(graph.distances[:, 0], within.min(axis=1))
    sources, targets, lengths = numerics.bridges(B, graph)
    np.testing.assert_allclose(lengths, within[sources, targets])
    labels = graph.piece_of_row
    assert lengths.min() == pytest.approx(within[labels[:, None] != labels].min())


@pytest.mark.parametrize("metric", ["jaccard", "braycurtis", "hellinger"])
@pytest.mark.parametrize("column_count", [4, 2000])
def test_zero_rows_are_equal_and_far_from_others(metric, column_count):
    X = np.zeros((4, column_count))
    X[2:, :3] = [0.1, 0.7, 0.3]
    for rows in X, csr_array(X):
        distances = numerics.pairwise_distances(rows, rows.copy(), metric)
        np.testing.assert_allclose(distances, np.kron(1 - np.eye(2), np.ones((2, 2))))


def test_gower_rows_without_common_column_are_at_distance_one():
    X = np.array([[np.nan, 0.0], [0.5, np.nan], [0.25, 3.0]])
    expected = [[0, 1, 1], [1, 0, 0.25], [1, 0.25, 0]]
    np.testing.assert_allclose(numerics.pairwise_distances(X, metric="gower"), expected)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_fitted_metric_ignores_constant_columns_and_subsets(metric):
    X = np.random.default_rng(0).normal(size=(40, 3))
    padded = np.column_stack([X, np.full(40, 0.1)])
    fitted = numerics.fit_metric(metric, padded)
    expected = compute_reference(X, X, metric)
    np.testing.assert_allclose(
        numerics.pairwise_distances(padded[:3], None, fitted), expected[:3, :3]
    )
    assert fitted(padded[0], padded[1]) == pytest.approx(expected[0, 1])


def test_mahalanobis_rejects_equidistant_rows():
    with pytest.raises(InputError, match="same distance"):
        numerics.fit_metric("mahalanobis", np.random.default_rng(0).normal(size=(5, 9)))


@pytest.mark.parametrize("value", [np.nan, np.inf, -1.0])
def test_invalid_result_of_callable_is_rejected(value):
    with pytest.raises(InputError, match="finite and non-negative"):
        numerics.search_graph(np.eye(3), 1, lambda a, b: value)


@pytest.mark.parametrize(
    ("metric", "convert_sum"),
    [
        ("gower", lambda total: total / 70),
        ("hamming", lambda total: total / 70),
        ("canberra", lambda total: total),
        ("hellinger", lambda total: np.sqrt(total / 2)),
        ("seuclidean", np.sqrt),
    ],
)
def test_distance_terms_add_up_to_distance(metric, convert_sum):
    A, B = draw_rows(150, None, 0), draw_rows(150, None, 1)
    totals = numerics.compute_distance_terms(A, B, metric).sum(axis=1)
    np.testing.assert_allclose(convert_sum(totals), compute_reference(A, B, metric).diagonal())
