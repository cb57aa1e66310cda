import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import drkit
from drkit_plugins import discriminant, linear

METHODS = [*linear.drkit_methods(), *discriminant.drkit_methods()]


def measure_peak_bytes(X, method, n_components, **keywords):
    tracemalloc.start()
    try:
        drkit.reduce(X, method, n_components, **keywords)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.fixture(scope="module")
def wide_data():
    rng = np.random.default_rng(0)
    return rng.random((120, 3)) @ rng.random((3, 20_000)) + 0.1 * rng.random((120, 20_000))


@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_wide_data_needs_no_features_by_features_matrix(method, wide_data):
    fast_params = {"max_iter": 2, "max_features": 30}
    keywords = {name: value for name, value in fast_params.items() if name in method.model_fields}
    if method.traits.y == "labels":
        keywords["y"] = wide_data[:, :50].sum(axis=1).argsort().argsort() // 40
    elif method.traits.needs_y:
        keywords["y"] = wide_data[:, ::-1]
    if method.traits.missing:
        wide_data = np.where(wide_data > 2, np.nan, wide_data)
    # Imports and compilation are slow under tracemalloc, so a narrow fit comes first.
    drkit.reduce(wide_data[:, :50], method(), 2, **keywords)
    # One such matrix would take 167 times the data.
    assert measure_peak_bytes(wide_data, method(), 2, **keywords) < 10 * wide_data.nbytes


def test_pca_variance_ratio_keeps_sparse_data_sparse():
    rng = np.random.default_rng(0)
    X = sparse.random_array((3000, 30_000), density=1e-3, rng=rng, format="csr")
    X.data *= 1e3 / (30 + X.indices)
    assert measure_peak_bytes(X, "pca", 0.4) < 0.1 * 8 * 3000 * 30_000
