"""A distance matrix is not taken for features."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import pdist, squareform

import drkit


@pytest.fixture
def path(tmp_path):
    names = [f"site{index}" for index in range(12)]
    distances = squareform(pdist(np.random.default_rng(0).normal(size=(12, 3))))
    pd.DataFrame(distances, names, names).to_csv(path := tmp_path / "distances.csv")
    return path


@pytest.mark.parametrize("function", [drkit.estimate_dimension, drkit.inspect])
def test_distance_matrix_raises(path, function):
    with pytest.raises(drkit.InputError, match=r"holds distances.*features='2:last'"):
        function(drkit.read_table(path))


def test_explicit_features_are_accepted(path):
    assert drkit.inspect(drkit.read_table(path, features="2:last")).n_features == 12
