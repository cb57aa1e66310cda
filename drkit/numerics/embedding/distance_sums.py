"""Sums over the pairwise distances in the first 1, 2, ... axes of an embedding."""

import numpy as np

from drkit.numerics.runtime.jit import jit_kernel
from drkit.numerics.types import Array


@jit_kernel
def sum_distances_by_axis_count(points: Array, axes: Array, weights: Array) -> Array:
    """Sum the distances from ``points`` (n, k) to the columns of ``axes`` (k, m).

    Column j of the result refers to the first j + 1 axes. Its rows hold the sums of the distances,
    of their squares, and of their products with ``weights`` (n, m).
    """
    sums, squared = np.zeros((3, len(axes))), np.empty(axes.shape[1])
    for i in range(len(points)):
        row_weights = weights[i]
        for j in range(len(squared)):
            squared[j] = 0.0
        for axis in range(len(axes)):
            value, values = points[i, axis], axes[axis]
            total = squared_total = weighted_total = 0.0
            for j in range(len(squared)):
                square = squared[j] + (value - values[j]) * (value - values[j])
                squared[j], distance = square, np.sqrt(square)
                total += distance
                squared_total += square
                weighted_total += distance * row_weights[j]
            sums[0, axis] += total
            sums[1, axis] += squared_total
            sums[2, axis] += weighted_total
    return sums
