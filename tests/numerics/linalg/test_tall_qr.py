import numpy as np
import pytest

from drkit.numerics.linalg.tall_qr import orthonormalize_columns


@pytest.mark.parametrize("row_count", [5, 60, 62, 200])
@pytest.mark.parametrize("rank", [2, 5])
def test_basis_is_orthonormal_and_spans_the_leading_columns(row_count, rank):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(row_count, rank)) @ rng.normal(size=(rank, 5))
    Q = A.copy()
    orthonormalize_columns(Q)
    np.testing.assert_allclose(Q.T @ Q, np.eye(5), atol=1e-13)
    np.testing.assert_allclose(Q @ np.triu(Q.T @ A), A, atol=1e-12)
