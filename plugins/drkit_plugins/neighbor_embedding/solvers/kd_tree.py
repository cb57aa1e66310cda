"""A k-d tree over 3-D positions, with eight children for each node.

In k-d order, node i of level l holds the 8^l rows from i 8^l on, so level 0 holds single rows. A
*block* stores the eight children of a node, with a vector for each field.
"""

import numpy as np

from drkit.numerics import Array, jit_inline, jit_kernel, simd

_LANES = simd.VECTOR_WIDTH
# The offsets of a node's fields in its block. The variance is the mean over the axes.
X, Y, Z, MASS, RADIUS, VARIANCE, BLOCK_SIZE = range(0, 7 * _LANES, _LANES)


@jit_kernel
def split_rows(positions: Array, order: Array, left_count: int, start: int, stop: int) -> None:
    """Move the ``left_count`` lowest rows on the widest axis to the front, by quickselect."""
    rows = order[start:stop]
    if len(rows) <= left_count:
        return
    axes, split_axis, max_span = np.empty((3, len(rows)), np.float32), 0, np.float32(0)
    for axis in range(3):
        minimum, maximum = np.float32(np.inf), np.float32(-np.inf)
        for i in range(len(rows)):
            axes[axis, i] = value = positions[axis // 2, rows[i], axis % 2]
            minimum, maximum = min(minimum, value), max(maximum, value)
        if maximum - minimum > max_span:
            split_axis, max_span = axis, maximum - minimum
    keys, low, high = axes[split_axis], 0, len(rows) - 1
    while low < high:
        pivot, i, j = keys[left_count], low, high
        while i <= j:
            while keys[i] < pivot:
                i += 1
            while pivot < keys[j]:
                j -= 1
            if i <= j:
                keys[i], keys[j], rows[i], rows[j] = keys[j], keys[i], rows[j], rows[i]
                i, j = i + 1, j - 1
        low, high = i if j < left_count else low, j if left_count < i else high


@jit_inline
def find_node(first_block: int, node: int) -> int:
    """Return the offset of a node's first field."""
    return (first_block + node // _LANES) * BLOCK_SIZE + node % _LANES


@jit_kernel
def summarize_nodes(
    positions: Array,
    order: Array,
    blocks: Array,
    first_blocks: Array,
    level: int,
    start: int,
    stop: int,
) -> None:
    """Compute the fields of the nodes of one level. The padding of a block keeps a mass of 0."""
    for node in range(start, stop):
        own = find_node(first_blocks[level], node)
        if level == 0:
            row = order[node]
            blocks[own + X], blocks[own + Y] = positions[0, row, 0], positions[0, row, 1]
            blocks[own + Z], blocks[own + MASS] = positions[1, row, 0], 1
            continue
        children = (first_blocks[level - 1] + node) * BLOCK_SIZE
        masses, s = simd.load(blocks, children + MASS), simd.broadcast_scalar(0.0)
        blocks[own + MASS] = mass = simd.reduce_sum(masses)
        for axis in range(X, MASS, _LANES):
            values = simd.load(blocks, children + axis)
            blocks[own + axis] = center = simd.reduce_sum(masses * values) / mass
            s += (values - center) * (values - center)
        radii = simd.select_if_positive(
            masses, simd.sqrt(s) + simd.load(blocks, children + RADIUS), 0.0
        )
        blocks[own + RADIUS] = -simd.reduce_min(0.0 - radii)
        variances = s * (1 / 3) + simd.load(blocks, children + VARIANCE)
        blocks[own + VARIANCE] = simd.reduce_sum(masses * variances) / mass
