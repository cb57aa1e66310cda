import numpy as np
import pytest


@pytest.fixture(scope="session")
def make_classes():
    """Generate four classes of unequal size, with correlated columns in unequal units."""

    def generate_rows(n, d, seed=0, separation=1.0):
        rng = np.random.default_rng(seed)
        y = rng.permutation(np.array([0, 0, 0, 0, 1, 1, 1, 2, 2, 3])[np.arange(n) % 10])
        X = (
            rng.normal(size=(n, d))
            + rng.normal(size=(n, 1))
            + separation * rng.normal(size=(4, d))[y]
        )
        return X * rng.uniform(0.5, 2, d), y

    return generate_rows


@pytest.fixture(scope="session")
def make_rings():
    """Generate three concentric rings, which are not linearly separable."""

    def generate_rows(n, seed=0):
        rng, y = np.random.default_rng(seed), np.arange(n) % 3
        angles, radii = rng.uniform(0, 2 * np.pi, n), 1 + y + rng.normal(0, 0.12, n)
        return np.column_stack([radii * np.cos(angles), radii * np.sin(angles)]), y

    return generate_rows
