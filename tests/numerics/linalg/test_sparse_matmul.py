import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from drkit.numerics.linalg.sparse_matmul import VECTOR_WIDTH, SparseProduct

SEEDS = st.integers(0, 999)


@given(st.integers(1, 30), st.integers(1, 30), st.integers(1, 3), st.floats(0, 1), SEEDS)
def test_sparse_product_equals_dense_product(n, d, vector_count, density, seed):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n, d), density=density, rng=rng, format="csr")
    B = rng.normal(size=(d, vector_count * VECTOR_WIDTH))
    np.testing.assert_allclose(SparseProduct(X)(B), X.toarray() @ B, atol=1e-5)


@pytest.mark.parametrize("shape", [(2, VECTOR_WIDTH), (3, VECTOR_WIDTH + 1)])
def test_sparse_product_rejects_incompatible_shape(shape):
    with pytest.raises(ValueError, match=r"shape \(3, a multiple of 16\)"):
        SparseProduct(sparse.eye_array(3, format="csr"))(np.ones(shape))
