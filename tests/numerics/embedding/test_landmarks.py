import numpy as np
from scipy.spatial.distance import cdist

from drkit.numerics.embedding.landmarks import select_distant_landmarks, select_maxmin_landmarks

X = np.random.default_rng(0).normal(size=(300, 6)) * [6, 5, 4, 3, 2, 1]


def test_maxmin_landmark_is_farthest_from_previous_landmarks():
    D = cdist(X, X)
    landmarks = select_maxmin_landmarks(
        lambda row, limit: D[row], 300, 10, np.random.default_rng(0)
    )
    assert list(landmarks[1:]) == [D[landmarks[:i]].min(axis=0).argmax() for i in range(1, 10)]


def test_distant_landmarks_include_outlier_and_exclude_current_landmarks():
    distances = np.where(np.arange(100) == 70, 1e3, 1)
    actual = select_distant_landmarks(distances, np.arange(50), 5, np.random.default_rng(0))
    assert 70 in actual
    assert actual.min() >= 50
