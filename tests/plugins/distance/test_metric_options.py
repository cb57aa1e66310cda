"""Methods under the metrics that have parameters, an alias, or no name."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist, cityblock, pdist

import drkit
from drkit.errors import DrkitError

X = np.random.default_rng(0).gamma(2, size=(70, 5))


def test_alias_is_resolved():
    assert drkit.reduce(X, "mds", metric="l1")[1].params["metric"] == "manhattan"
    assert drkit.knn_graph(X, metric="l2").metric == "euclidean"


@pytest.mark.parametrize("method", ["mds", "isomap"])
def test_saved_mahalanobis_model_uses_the_training_covariance(method, tmp_path):
    training, new = X[:60], X[60:]
    inverse = np.linalg.inv(np.cov(training.T))
    distances = cdist(X, training, "mahalanobis", VI=inverse)
    expected = drkit.reduce(distances[:60], method, n_components=5, metric="precomputed")[1]
    drkit.reduce(training, method, n_components=5, metric="mahalanobis")[1].save(tmp_path / "model")
    transformed = drkit.load(tmp_path / "model").transform(new)
    # Whitened rows have equal eigenvalues, so only the distances between scores are defined.
    np.testing.assert_allclose(pdist(transformed), pdist(expected.transform(distances[60:])), 1e-5)


def test_callable_equals_named_metric_and_cannot_be_saved(tmp_path):
    scores, info = drkit.reduce(X, "mds", metric=cityblock)
    np.testing.assert_allclose(scores, drkit.reduce(X, "mds", metric="manhattan")[0], atol=1e-9)
    with pytest.raises(DrkitError, match="cityblock"):
        info.save(tmp_path / "model")
