import numpy as np
import pytest
from scipy import sparse

from drkit_plugins.discriminant.solvers.label_propagation import propagate_labels


@pytest.mark.parametrize("seed", range(3))
def test_propagate_labels_matches_dense_harmonic_solution(seed):
    W = np.random.default_rng(seed).random((30, 30)) ** 8
    W = (W + W.T) * (1 - np.eye(30))
    codes = np.array([0, 0, 0, 1, 1, 2] + [-1] * 24)
    L = np.diag(W.sum(axis=1)) - W
    harmonic = np.linalg.solve(L[6:, 6:], W[6:, :6] @ np.eye(3)[codes[:6]])
    expected = (harmonic * [3, 2, 1] / (harmonic.sum(axis=0) + np.array([3, 2, 1]))).argmax(axis=1)
    actual, converged = propagate_labels(sparse.csr_array(W), codes, 3)
    assert converged
    np.testing.assert_array_equal(actual, [*codes[:6], *expected])
