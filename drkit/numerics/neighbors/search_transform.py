"""The coordinates in which the dense search runs."""

from dataclasses import dataclass, replace

import numpy as np

from drkit.numerics.distances.pairwise import compute_robust_center
from drkit.numerics.neighbors.intrinsics import INNER_PRODUCT
from drkit.numerics.neighbors.packing import compute_all_pairs, pack_panels
from drkit.numerics.runtime.threads import limit_blas_to_one_thread, run_blocks
from drkit.numerics.types import Array, Matrix, to_dense

# Heuristics. The rows that estimate the principal axes trade their accuracy against time. Below
# this variance ratio, a projection is not worth calibrating.
_PCA_SAMPLE_SIZE = 2048
_MIN_VARIANCE_RATIO = 0.5


@dataclass(frozen=True, eq=False)
class SearchTransform:
    """Centers rows, scales them by a power of two, casts them, and optionally projects them."""

    center: Array
    scale: float
    dtype: np.dtype
    axes: Array | None = None  #: orthonormal directions to project on, packed in panels
    axis_count: int = 0

    @classmethod
    def from_rows(cls, rows: Array, dtype: type) -> SearchTransform:
        """Fit the transform. In float64 it only scales, which is lossless."""
        center = compute_robust_center(rows) if dtype is np.float32 else np.zeros(rows.shape[1])
        extents = np.abs(rows[:: max(1, len(rows) // 16)] - center).max(axis=1)
        extents = np.sort(extents[extents > 0])
        extent = extents[len(extents) // 2] if len(extents) else np.abs(rows - center).max()
        exponent = np.clip(np.frexp(extent)[1], np.finfo(rows.dtype).minexp, None)
        return cls(center, 2.0 ** -int(exponent), np.dtype(dtype))

    @property
    def clip_bound(self) -> float:
        """Coordinates are clipped to this magnitude, so that no sum of squares overflows."""
        return float(np.sqrt(np.finfo(self.dtype).max)) * 2.0**-14

    def apply_to(self, rows: Array) -> Array:
        """Transform the rows. No row's result depends on the others."""
        points = np.empty((len(rows), self.axis_count or rows.shape[1]), self.dtype)
        bound = self.clip_bound

        def fill_block(start: int, stop: int) -> None:
            with np.errstate(over="ignore", under="ignore"):
                block = rows[start:stop] - self.center
                block *= self.scale
            if not -bound <= block.min() <= block.max() <= bound:
                np.clip(block, -bound, bound, out=block)
            if self.axes is not None:
                block = block.astype(self.dtype, copy=False)
                block = compute_all_pairs(block, self.axes, self.axis_count, INNER_PRODUCT)
            points[start:stop] = block

        run_blocks(fill_block, len(rows), max(16, 2**17 // rows.shape[1]))
        return points

    def with_projection(
        self,
        rows: Array,
        axis_count: int,
        seed: int,
        min_variance_ratio: float = _MIN_VARIANCE_RATIO,
    ) -> SearchTransform:
        """Append a projection on principal axes, unless that would lose most of the variance."""
        sample_size = min(len(rows), _PCA_SAMPLE_SIZE)
        sample = self.apply_to(
            rows[np.random.default_rng(seed).choice(len(rows), sample_size, False)]
        )
        norms = np.linalg.norm(sample, axis=1, keepdims=True)
        max_norm = np.quantile(norms, 0.9)
        if max_norm == 0:
            return self
        sample *= max_norm / np.maximum(norms, max_norm)  # Outliers must not dominate the axes.
        sample -= sample.mean(axis=0)
        with limit_blas_to_one_thread():
            axes = compute_leading_axes(sample, axis_count)
            projected_variance = np.linalg.norm(sample @ axes) ** 2
            if not projected_variance >= min_variance_ratio * np.linalg.norm(sample) ** 2:
                return self
        panels = pack_panels(np.ascontiguousarray(axes.T))
        return replace(self, axes=panels, axis_count=axes.shape[1])


def compute_leading_axes(sample: Matrix, axis_count: int) -> Array:
    """Approximate the leading right singular vectors, as columns, by subspace iteration."""
    axes = to_dense(sample[:axis_count]).T
    for _ in range(2):
        axes = np.linalg.qr(sample.T @ (sample @ (axes / (np.abs(axes).max() or 1))))[0]
    return np.ascontiguousarray(axes)
