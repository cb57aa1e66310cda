import numpy as np
import pytest

import drkit
from drkit import datasets

DIMENSIONS = {
    datasets.swiss_roll: 2,
    datasets.broken_swiss_roll: 2,
    datasets.changing_swiss_roll: 2,
    datasets.helix: 1,
    datasets.twin_peaks: 2,
    datasets.intersecting: 2,
    datasets.difficult: 5,
}


@pytest.mark.parametrize("generate", DIMENSIONS, ids=lambda generate: generate.__name__)
def test_manifold_features_are_smooth_in_coordinates(generate):
    X, coordinates, labels = generate(1000, noise=0)
    assert coordinates.shape == (1000, DIMENSIONS[generate])
    assert labels.shape == (1000,)
    nearest = drkit.knn_graph(coordinates, 1).indices[:, 0]
    assert np.linalg.norm(X - X[nearest], axis=1).mean() < 0.3 * np.sqrt(X.var(axis=0).sum())
    np.testing.assert_array_equal(generate(50).X, generate(50).X)


def test_swiss_roll_coordinates_preserve_local_distances():
    X, coordinates, _ = datasets.swiss_roll(noise=0)
    expected, actual = (drkit.knn_graph(rows, 3).distances for rows in (coordinates, X))
    np.testing.assert_allclose(actual, expected, rtol=0.01)


def test_cluster_labels_match_nearest_neighbors():
    X, _, labels = datasets.clusters()
    assert np.mean(labels[drkit.knn_graph(X, 1).indices[:, 0]] == labels) > 0.98


def test_demo_has_documented_shape_and_classes():
    table = datasets.demo()
    assert table.X.shape == (1200, 20)
    assert len(set(table.y)) == 7
