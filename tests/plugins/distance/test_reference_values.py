"""Ordinal and classical MDS against the values of R 4.2.2, and against their definitions."""

import numpy as np
import pytest
from scipy.optimize import isotonic_regression
from scipy.spatial.distance import pdist, squareform

import drkit

# The presence of 30 species in 20 dune meadows: `dune > 0` in the R package vegan, from Jongman,
# ter Braak and van Tongeren 1987.
DUNE = """
100000000001000010110000000000 100101100001000010110000101000 010101000001000010110000101010
010101101001000010110010101010 100011100001000011110100111010 100010000000000011110100111010
100010100000000111110100111010 010100000010001010111010101010 010100000001001110110110101010
100011100000000011110000101110 000000000000010011100010101110 010100000000000100010110101010
010100010000000100111010101000 010000000110000000001000101001 010000000110001000001000101010
010100000010001000011000000011 101010000000010001100000100000 000001000000000011100001101110
001010000000110000000011101010 010000000010001000001001100011
"""


def compute_jaccard(presence):
    return squareform(pdist(presence, "jaccard"))


def compute_primary_stress(D, scores):
    distances = pdist(scores)
    distances = distances[np.lexsort((distances, squareform(D).round(9)))]
    return np.linalg.norm(distances - isotonic_regression(distances).x) / np.linalg.norm(distances)


def make_tied_distances(site_count):
    """Return the Jaccard distances of sites along two gradients, most of which equal 1."""
    rng = np.random.default_rng(0)
    sites, optima = rng.random((site_count, 1, 2)), rng.random((100, 2))
    presence = np.exp(-np.square(sites - optima).sum(axis=2) / 0.02) > rng.random((site_count, 100))
    return compute_jaccard(np.unique(presence[presence.any(axis=1)], axis=0))


DUNE_JACCARD = compute_jaccard(np.array([list(row) for row in DUNE.split()]) == "1")


@pytest.mark.parametrize(
    ("params", "expected"), [({}, 0.106717), ({"ties": "secondary"}, 0.120603)]
)
def test_nonmetric_stress_matches_vegan(params, expected):
    info = drkit.reduce(DUNE_JACCARD, "nonmetric_mds", metric="precomputed", **params)[1]
    assert info.stress == pytest.approx(expected, abs=1e-5)


def test_primary_ties_hold_for_sampled_ranks_and_for_transformed_rows():
    D = make_tied_distances(600)
    scores, info = drkit.reduce(D, "nonmetric_mds", metric="precomputed")
    assert info.stress == pytest.approx(compute_primary_stress(D, scores), rel=1e-3)
    scores = drkit.reduce(D, "nonmetric_mds", metric="precomputed", n_landmarks=250)[0]
    assert compute_primary_stress(D, scores) < 1.15 * info.stress


def test_mds_variance_ratios_match_cmdscale():
    info = drkit.reduce(DUNE_JACCARD, "mds", metric="precomputed")[1]
    np.testing.assert_allclose(info.explained_variance_ratio, [0.335998771, 0.188273527])
    assert info.negative_variance_ratio == pytest.approx(1 - 0.508611478 / 0.524272298)


@pytest.mark.parametrize(
    ("row_count", "solver", "tolerance"), [(50, "auto", 1e-9), (1100, "approximate", 0.02)]
)
def test_mds_variance_ratios_of_euclidean_distances_match_pca(row_count, solver, tolerance):
    X = np.random.default_rng(0).normal(size=(row_count, 4)) * [4, 3, 2, 1]
    expected = drkit.reduce(X, "pca")[1].explained_variance_ratio
    for rows, metric in ((X, "euclidean"), (squareform(pdist(X)), "precomputed")):
        info = drkit.reduce(rows, "mds", metric=metric, solver=solver)[1]
        np.testing.assert_allclose(info.explained_variance_ratio, expected, tolerance)
        assert info.negative_variance_ratio == 0


@pytest.mark.parametrize(
    ("solver", "tolerance", "codes"), [("auto", 0.05, ["sampled"]), ("exact", 1e-6, [])]
)
def test_mds_notes_estimated_variance_ratios(solver, tolerance, codes):
    X = np.random.default_rng(0).normal(size=(1100, 4))
    centering = np.eye(len(X)) - 1 / len(X)
    values = np.linalg.eigvalsh(-centering @ squareform(pdist(X, "cityblock")) ** 2 @ centering)
    info = drkit.reduce(X, "mds", metric="manhattan", solver=solver)[1]
    expected = -values[values < 0].sum() / np.abs(values).sum()
    assert info.negative_variance_ratio == pytest.approx(expected, rel=tolerance)
    assert [note.code for note in info.notes] == codes
