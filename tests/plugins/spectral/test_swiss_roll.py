"""Held-out rows of a Swiss roll are embedded consistently with their true coordinates."""

import numpy as np
import pytest
from scipy.interpolate import RBFInterpolator

import drkit

X, COORDINATES, _ = drkit.datasets.swiss_roll(1400)
TRAIN, NEW = slice(1200), slice(1200, None)


def compute_affine_errors(scores, coordinates, new_scores, new_coordinates):
    """Compute the RMS error of new rows in each true coordinate, relative to its std."""
    weights = np.linalg.lstsq(np.column_stack([scores, np.ones(len(scores))]), coordinates)[0]
    errors = new_scores @ weights[:-1] + weights[-1] - new_coordinates
    return np.sqrt(np.square(errors).mean(axis=0)) / coordinates.std(axis=0)


@pytest.mark.parametrize(
    ("method", "params", "tolerance"),
    [
        ("ltsa", {}, 0.04),
        ("hessian_lle", {}, 0.04),
        ("lle", {"variant": "modified"}, 0.05),
        ("isomap", {}, 0.1),
        ("isomap", {"solver": "approximate"}, 0.1),
        ("landmark_isomap", {}, 0.1),
        ("landmark_isomap", {"selection": "maxmin", "n_landmarks": 40}, 0.12),
        ("spe", {"variant": "local"}, 0.05),
    ],
)
def test_unfolding_methods_recover_coordinates_up_to_affine_map(method, params, tolerance):
    scores, info = drkit.reduce(X[TRAIN], method, **params)
    assert (
        compute_affine_errors(
            scores, COORDINATES[TRAIN], info.transform(X[NEW]), COORDINATES[NEW]
        ).max()
        < tolerance
    )


@pytest.mark.parametrize(
    "method",
    [
        *("laplacian_eigenmaps", "diffusion_maps", "lle", "kernel_pca"),
        *("metric_mds", "nonmetric_mds", "sammon", "spe", "phate"),
    ],
)
def test_transform_interpolates_nonaffine_embeddings(method):
    """The training rows define the expected function from true coordinates to scores."""
    params = {"n_landmarks": 400} if method == "phate" else {}
    scores, info = drkit.reduce(X[TRAIN], method, **params)
    expected = RBFInterpolator(COORDINATES[TRAIN], scores, neighbors=15)(COORDINATES[NEW])
    errors = np.linalg.norm(info.transform(X[NEW]) - expected, axis=1)
    assert np.quantile(errors, 0.9) < 0.05 * scores.std()


@pytest.mark.parametrize("method", ["isomap", "ltsa"])
def test_adaptive_neighborhoods_remove_short_circuit_edges(method):
    def compute_error(adaptive):
        scores = drkit.reduce(X[TRAIN], method, n_neighbors=25, adaptive=adaptive)[0]
        return compute_affine_errors(scores, COORDINATES[TRAIN], scores, COORDINATES[TRAIN]).max()

    assert compute_error(adaptive=True) < 0.1 < 0.3 < compute_error(adaptive=False)
