import operator

import numpy as np
import pytest
from scipy import sparse

from drkit.numerics.graph import sparse_blocks


@pytest.mark.parametrize("block_rows", [7, 100])
def test_blocks_match_numpy_and_do_not_modify_the_input(block_rows, monkeypatch):
    monkeypatch.setattr(sparse_blocks, "_MIN_BLOCK_ROWS", block_rows)
    rng = np.random.default_rng(0)
    columns = np.argsort(rng.random((30, 30)))[:, :4].ravel()
    directed = sparse.csr_array((rng.random(120), columns.copy(), 4 * np.arange(31)), (30, 30))
    dense = directed.toarray()
    for combine, expected in [(operator.add, np.add), (sparse.csr_array.maximum, np.maximum)]:
        actual = sparse_blocks.symmetrize_graph(directed, combine)
        np.testing.assert_array_equal(actual.toarray(), expected(dense, dense.T))
    product = sparse_blocks.multiply_sparse(directed, directed)
    np.testing.assert_allclose(product.toarray(), dense @ dense)
    np.testing.assert_array_equal(directed.indices, columns)
