import numpy as np
from scipy.spatial.distance import cdist

from drkit.numerics.embedding.distance_sums import sum_distances_by_axis_count


def test_sums_match_numpy_for_each_axis_count():
    rng = np.random.default_rng(0)
    points, axes, weights = (rng.normal(size=shape) for shape in [(7, 5), (5, 37), (7, 37)])
    D = np.array([cdist(points[:, :count], axes[:count].T) for count in range(1, 6)])
    expected = np.sum([D, D**2, D * weights], axis=(2, 3))
    np.testing.assert_allclose(sum_distances_by_axis_count(points, axes, weights), expected)
