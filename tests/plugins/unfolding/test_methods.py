"""The unfolding methods through `drkit.reduce`: shape, scale, notes and errors."""

import numpy as np
import pytest
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_digits
from sklearn.manifold import trustworthiness

import drkit
from drkit_plugins.unfolding import base

METHODS = ["mvu", "landmark_mvu", "fast_mvu", "conformal_eigenmaps"]


def make_plane(row_count=200):
    return np.random.default_rng(0).uniform(size=(row_count, 2)) @ [[3.0, 0, 1], [0, 2, 0]]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", METHODS)
def test_defaults_unroll_swiss_roll(method, seed):
    X, coordinates, _ = drkit.datasets.swiss_roll(1500, random_state=seed)
    scores, info = drkit.reduce(X, method, random_state=seed)
    assert info.converged
    assert procrustes(coordinates, scores)[2] < 0.015
    assert np.ptp(scores[:, 0]) == pytest.approx(np.ptp(coordinates[:, 0]), rel=0.1)
    assert info.eigenvalues[:2].sum() > 0.98 * info.eigenvalues.sum()


@pytest.mark.parametrize("method", METHODS)
def test_connected_components_keep_scale_and_do_not_overlap(method):
    plane = make_plane()
    single_scores = drkit.reduce(plane, method)[0]
    scores = drkit.reduce(np.vstack([plane, 5 * plane + 100]), method)[0]
    small, large = scores[:200], scores[200:]
    assert pdist(small).mean() == pytest.approx(pdist(single_scores).mean(), rel=0.05)
    assert pdist(large).mean() == pytest.approx(5 * pdist(single_scores).mean(), rel=0.05)
    assert ((small.max(axis=0) < large.min(axis=0)) | (large.max(axis=0) < small.min(axis=0))).any()


def test_small_wide_component_does_not_shrink_largest_component():
    plane = make_plane(600)
    scores = drkit.reduce(np.vstack([plane, plane[:12] + 100]), "fast_mvu")[0]
    assert np.ptp(scores[:600], axis=0).max() > 0.4 * np.ptp(scores, axis=0).max()


@pytest.mark.parametrize("method", METHODS)
def test_adaptive_neighborhoods_drop_shortcut_edges(method):
    X, coordinates, _ = drkit.datasets.swiss_roll(600, noise=0)
    assert procrustes(coordinates, drkit.reduce(X, method, n_neighbors=14)[0])[2] > 0.1
    assert (
        procrustes(coordinates, drkit.reduce(X, method, n_neighbors=14, adaptive=True)[0])[2] < 0.05
    )


def get_note_codes(info):
    return {note.code for note in info.notes}


@pytest.mark.parametrize("method", METHODS)
def test_outliers_and_near_duplicates_do_not_distort_embedding(method):
    X, coordinates, _ = drkit.datasets.swiss_roll(1000)
    rng = np.random.default_rng(0)
    near_duplicates = np.tile(X, (2, 1)) + rng.normal(0, 1e-3, (2000, 3))
    scores, info = drkit.reduce(np.vstack([X, near_duplicates, rng.normal(0, 100, (5, 3))]), method)
    assert info.converged
    assert procrustes(np.tile(coordinates, (3, 1)), scores[:3000])[2] < 0.015
    assert get_note_codes(info) == {"outliers_set_aside", "near_copies_set_aside"}


def test_outliers_are_excluded_from_precomputed_distances():
    X = np.vstack([[50, 50, 50], make_plane()])
    scores, info = drkit.reduce(cdist(X, X), "fast_mvu", metric="precomputed", adaptive=True)
    np.testing.assert_allclose(pdist(scores[1:]), pdist(X[1:]), atol=0.01)
    assert list(np.flatnonzero(info.neighbor_counts == 0)) == [0]


@pytest.mark.parametrize("method", ["landmark_mvu", "conformal_eigenmaps"])
def test_only_high_dimensional_data_is_sampled(method, monkeypatch):
    monkeypatch.setattr(base, "_MIN_SAMPLE_SIZE", 300)
    monkeypatch.setattr(base, "_MAX_SEPARATOR_SIZE", 120)
    assert "sampled" not in get_note_codes(drkit.reduce(make_plane(800), method)[1])
    X = np.random.default_rng(0).normal(size=(800, 8)) * [3, 3, 1, 1, 1, 1, 1, 1]
    scores, info = drkit.reduce(X, method)
    assert "sampled" in get_note_codes(info)
    assert trustworthiness(X, scores) > 0.8


def test_mvu_straightens_curve_and_zeroes_second_axis():
    angles = np.geomspace(1, 4, 40)  # The spacing grows, so nearest neighbors form a chain.
    X = np.column_stack([np.cos(angles), np.sin(angles)])
    scores, info = drkit.reduce(X, "mvu", n_neighbors=1, tol=1e-6)
    assert np.ptp(scores[:, 0]) == pytest.approx(2 * np.sin(np.diff(angles) / 2).sum(), rel=1e-5)
    assert not scores[:, 1].any()
    assert "empty_components" in get_note_codes(info)


@pytest.mark.parametrize("method", METHODS[:3])
def test_reaching_max_iter_is_reported(method):
    with pytest.warns(drkit.DrkitWarning):
        info = drkit.reduce(make_plane(), method, max_iter=5)[1]
    assert not info.converged
    assert info.n_iter == len(info.loss_history) <= 10


def test_fast_mvu_flattens_plane_but_not_digits():
    plane = make_plane()
    scores, info = drkit.reduce(plane, "fast_mvu")
    assert info.params["refinement"] == "flatten"
    np.testing.assert_allclose(pdist(scores), pdist(plane), atol=0.01)

    X = load_digits().data[:500]
    scores, info = drkit.reduce(X, "fast_mvu", n_neighbors="auto")
    flattened = drkit.reduce(X, "fast_mvu", n_neighbors="auto", refinement="flatten")[0]
    assert info.params["refinement"] == "free"
    assert trustworthiness(X, scores) > trustworthiness(X, flattened)


def test_conformal_eigenmaps_restores_proportions_lost_by_lle():
    X, coordinates, _ = drkit.datasets.swiss_roll(1500)
    assert procrustes(coordinates, drkit.reduce(X, "lle")[0])[2] > 0.1
    assert procrustes(coordinates, drkit.reduce(X, "conformal_eigenmaps")[0])[2] < 0.002


@pytest.mark.parametrize(
    ("method", "parameter"),
    [("landmark_mvu", "n_landmarks"), ("fast_mvu", "n_basis"), ("conformal_eigenmaps", "n_basis")],
)
def test_basis_smaller_than_n_components_is_rejected(method, parameter):
    with pytest.raises(drkit.InputError, match=f"{parameter}=2.*at least"):
        drkit.reduce(make_plane(), method, 3, **{parameter: 2})


def test_parallel_rows_are_rejected_under_cosine():
    X = np.outer(2.0 ** np.arange(20), [1, 0])
    with pytest.raises(drkit.InputError, match="distance 0"):
        drkit.reduce(X, "mvu", metric="cosine")


def test_mvu_rejects_large_input_and_names_alternatives():
    with pytest.raises(drkit.InputError, match="fast_mvu or landmark_mvu"):
        drkit.reduce(make_plane(10_001), "mvu")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(8))
def test_conformal_eigenmaps_finds_exact_fit(seed):
    X = np.random.default_rng(seed).normal(size=(5, 8))
    scores, info = drkit.reduce(X, "conformal_eigenmaps", 4)
    assert info.converged
    np.testing.assert_allclose(pdist(scores), pdist(X), rtol=1e-3)
