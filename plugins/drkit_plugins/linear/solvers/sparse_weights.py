"""The weights of a sparse random projection."""

import numpy as np
from scipy.sparse import csc_array

from drkit.numerics import Sparse


def draw_sparse_weights(d: int, k: int, density: float, rng: np.random.Generator) -> Sparse:
    """Draw d x k random signs, equally many in each column so that no column is empty."""
    nonzero_count = max(1, round(density * d))
    rows = np.concatenate([rng.choice(d, nonzero_count, replace=False) for _ in range(k)])
    values = rng.choice([-1.0, 1.0], len(rows)) * np.sqrt(d / (nonzero_count * k))
    return csc_array((values, rows, nonzero_count * np.arange(k + 1)), shape=(d, k)).tocsr()
