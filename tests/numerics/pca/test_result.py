import pytest

from drkit.numerics.pca.result import count_components


@pytest.mark.parametrize(("threshold", "expected"), [(0.1, 1), (0.7, 1), (0.8, 2), (0.95, 4)])
def test_count_components_reaches_threshold_up_to_roundoff(threshold, expected):
    assert count_components([0.7, 0.1, 0.1], threshold) == expected
