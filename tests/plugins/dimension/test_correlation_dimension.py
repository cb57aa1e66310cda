import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine

import drkit


@pytest.mark.filterwarnings("ignore:.*dominates the result")
@pytest.mark.parametrize(
    ("load_data", "expected"), [(load_wine, 1.263349), (load_digits, 5.064770)]
)
def test_neighbor_ranks_reproduce_scikit_dimension(load_data, expected):
    """The expected values are those of ``CorrInt()`` in scikit-dimension 0.5.0."""
    result = drkit.estimate_dimension(load_data().data, "corr_dim", neighbor_ranks=(10, 20))
    assert result.estimate == pytest.approx(expected, rel=1e-3)


def test_default_radii_are_closer_to_true_dimension():
    X = np.random.default_rng(0).normal(size=(600, 10))
    default, larger = (
        drkit.estimate_dimension(X, "corr_dim", neighbor_ranks=ranks).estimate
        for ranks in (None, (10, 20))
    )
    assert larger + 0.5 < default < 10


@pytest.mark.parametrize("ranks", [(5, 5), (6, 5), (10, 20)])
def test_invalid_neighbor_ranks_are_rejected(ranks):
    X = np.random.default_rng(0).normal(size=(20, 3))
    with pytest.raises(drkit.InputError, match="k1 < k2 < 20"):
        drkit.estimate_dimension(X, "corr_dim", neighbor_ranks=ranks)
