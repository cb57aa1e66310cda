import numpy as np
import pytest
from scipy import sparse
from sklearn import decomposition

import drkit


@pytest.mark.parametrize("to_matrix", [np.asarray, sparse.csr_array])
def test_truncated_svd_matches_sklearn(to_matrix):
    X = to_matrix(np.random.default_rng(0).poisson(0.2, (60, 90)).astype(float))
    scores, info = drkit.reduce(X, "truncated_svd", 4)
    reference = decomposition.TruncatedSVD(4, algorithm="arpack", random_state=0).fit(X)
    np.testing.assert_allclose(scores, reference.transform(X), atol=1e-8)
    np.testing.assert_allclose(info.singular_values, reference.singular_values_)
    np.testing.assert_allclose(info.explained_variance_ratio, reference.explained_variance_ratio_)
