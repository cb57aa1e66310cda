"""Test data for fits from blocks."""

import numpy as np


def generate_classes(n=900, d=8, seed=0):
    """Return X and y sorted by class, so that most blocks lack most classes."""
    rng = np.random.default_rng(seed)
    codes = np.sort(rng.choice(4, n, p=[0.6, 0.25, 0.14, 0.01]))
    X = (rng.normal(size=(n, d)) + 2 * rng.normal(size=(4, d))[codes]) * np.linspace(1, 3, d)
    return X, np.array(["d", "b", "a", "c"], object)[codes]
