import numpy as np
import pytest


@pytest.fixture(scope="session")
def make_plane():
    """Generate noisy rows in the span of the first two of three orthonormal basis vectors."""

    def generate_rows(n=300, d=10):
        rng = np.random.default_rng(0)
        basis = np.linalg.qr(rng.normal(size=(d, 3)))[0].T
        X = rng.normal(0, [5, 3], (n, 2)) @ basis[:2] + rng.normal(0, d**-0.5, (n, d))
        return X, basis

    return generate_rows


@pytest.fixture(scope="session")
def make_views():
    """Generate two tables, of p and q columns, from the same two latent variables."""

    def generate_views(n, p, q):
        rng = np.random.default_rng(0)
        latent = rng.normal(0, [2, 1], (n, 2))
        return (latent @ rng.normal(size=(2, d)) + rng.normal(3, 1, (n, d)) for d in (p, q))

    return generate_views


@pytest.fixture
def nonnegative_data():
    """Sparse non-negative mixtures of three components with disjoint supports, and those."""
    rng = np.random.default_rng(0)
    components = np.kron(np.eye(3), np.ones(5)) * rng.uniform(0.5, 1, 15)
    weights = rng.exponential(size=(200, 3)) * (rng.random((200, 3)) < 0.6)
    return weights @ components + 0.02 * rng.random((200, 15)), components
