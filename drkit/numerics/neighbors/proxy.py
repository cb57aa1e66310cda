"""A Euclidean proxy of a direct metric: few coordinates in which close rows are mostly close."""

import numpy as np
from scipy.sparse import csr_array

from drkit.numerics.neighbors.search_transform import SearchTransform, compute_leading_axes
from drkit.numerics.runtime.threads import run_blocks
from drkit.numerics.types import Array, Matrix, to_dense

# Heuristics that trade the time to search the proxy against the lists that a query must visit.
_AXIS_COUNT = 48
_SAMPLE_SIZE = 2048
# Of 0.25, 0.5 and 1, this visited the fewest lists on Fashion-MNIST and on simulated counts.
_LOG_SUM_WEIGHT = 0.25
# Radians per unit: the golden angle, which spreads integer codes around the circle, and under
# which a chord grows with any difference below 1.
_GOLDEN_ANGLE = 2.39996
# The size of a task. Heuristics that keep it in the CPU cache, and outweigh its dispatch.
_BLOCK_ENTRIES, _MIN_BLOCK_ROWS = 2**17, 128


class EuclideanProxy:
    """Features that suit the base metric, projected on the principal axes of a sample of rows."""

    def __init__(self, rows: Matrix, base: str, seed: int) -> None:
        n, self.base = rows.shape[0], base
        self.sparse_axes: Array | None = None
        sample = rows[np.random.default_rng(seed).choice(n, min(n, _SAMPLE_SIZE), replace=False)]
        if not isinstance(sample, np.ndarray):
            self.sparse_axes = compute_leading_axes(sample.sqrt(), _AXIS_COUNT - 1)
        features = self._compute_features(sample)
        self.transform = SearchTransform.from_rows(features, np.float32)
        if features.shape[1] > _AXIS_COUNT:
            self.transform = self.transform.with_projection(features, _AXIS_COUNT, seed, 0)

    def compute_points(self, X: Matrix) -> Array:
        """Return the float32 coordinates of rows. None depends on the other rows."""

        def compute_block(start: int, stop: int) -> Array:
            return self.transform.apply_to(self._compute_features(X[start:stop]))

        block_size = max(_MIN_BLOCK_ROWS, _BLOCK_ENTRIES // X.shape[1])
        return np.vstack(run_blocks(compute_block, X.shape[0], block_size))

    def _compute_features(self, X: Matrix) -> Array:
        if self.base == "chebyshev":
            return to_dense(X)
        if self.base in ("gower", "hamming"):  # A missing value lies at the center of its circle.
            angles = _GOLDEN_ANGLE * to_dense(X)
            return np.asarray(np.nan_to_num(np.hstack([np.cos(angles), np.sin(angles)])))
        # Both metrics grow with the Hellinger distance, and with the ratio of the row sums.
        X = to_dense(X) if self.sparse_axes is None else csr_array(X)
        sums = X.sum(axis=1)[:, None]
        sums[sums == 0] = 1
        roots = np.sqrt(X) if isinstance(X, np.ndarray) else X.sqrt() @ self.sparse_axes
        return np.hstack([roots / np.sqrt(sums), _LOG_SUM_WEIGHT * np.log(sums)])
