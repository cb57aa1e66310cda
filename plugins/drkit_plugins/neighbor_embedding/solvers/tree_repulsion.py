"""t-SNE's repulsion in three dimensions, where a grid would be too large.

As in Barnes and Hut 1986, a distant node of a tree is replaced by its center of mass. As in Dehnen
2002, it acts on a whole node of rows at once, through a first-order expansion of its force.
"""

import math

import numpy as np

from drkit.numerics import (
    Array,
    KernelCall,
    KernelSequence,
    jit_inline,
    jit_kernel,
    run_kernels,
    simd,
)
from drkit_plugins.neighbor_embedding.solvers.kd_tree import (
    BLOCK_SIZE,
    MASS,
    RADIUS,
    VARIANCE,
    X,
    Y,
    Z,
    find_node,
    split_rows,
    summarize_nodes,
)
from drkit_plugins.neighbor_embedding.solvers.memory_layout import BLOCK_ROWS, allocate_aligned
from drkit_plugins.neighbor_embedding.solvers.repulsion import SummedRepulsion

# Two nodes at the distance d are far apart if their radii sum to less than theta sqrt(1 + d^2).
# The values are for a target that is a group of 64 rows, and a leaf of 8. On Fashion-MNIST, 0.7 for
# the second saves a seventh of the time, and raises the divergence by 0.016.
_GROUP_THETA, _LEAF_THETA = 1.0, 0.6
# Iterations between sorts of the rows. A stale order only enlarges the nodes, which costs time.
_SORT_INTERVAL = 20
# Iterations between updates of the far field, a divisor of the above. On Fashion-MNIST, 2 saves a
# quarter of the time and raises the divergence by 0.004; 4 raises it by 0.012.
_FAR_INTERVAL = 2
# Near leaves beyond these count as far, and are summed exactly. On Fashion-MNIST the mean is 46.
_MAX_NEAR_LEAVES = 127
_LANES = simd.VECTOR_WIDTH
_TERM_COUNT = 11  # In an expansion: the potential, the force, and its symmetric Jacobian in 1 + 6.


class TreeRepulsion(SummedRepulsion):
    """t-SNE's w = 1 / (1 + d^2), summed over pairs of nodes of a k-d tree."""

    def __init__(self, positions: Array, n_rows: int) -> None:
        super().__init__(positions, n_rows)
        self.step_count, self.order = 0, np.arange(n_rows, dtype=np.int32)
        self.node_counts = [n_rows]
        while len(self.node_counts) < 3 or self.node_counts[-1] > _LANES:
            self.node_counts.append(math.ceil(self.node_counts[-1] / _LANES))
        #: The first block of each level, and the total. The last level has one block.
        self.first_blocks = np.cumsum([0, *self.node_counts[1:], 1])
        self.blocks = allocate_aligned((self.first_blocks[-1] * BLOCK_SIZE,))
        #: For each leaf, the number of its near leaves, and then their indices.
        self.near_leaves = np.empty((self.node_counts[1], 1 + _MAX_NEAR_LEAVES), np.int32)
        #: For each leaf, the sums of w and of the three forces over all other rows.
        self.far_sums = allocate_aligned((self.node_counts[1], 4, _LANES))
        tree, fields = (self.blocks, self.first_blocks), (self.near_leaves, self.far_sums)
        summaries = [
            ([KernelCall(summarize_nodes, positions, self.order, *tree, level)], count, BLOCK_ROWS)
            for level, count in enumerate(self.node_counts)
        ]
        far = [KernelCall(_sum_far_field, *tree, *fields)], self.node_counts[2], 1
        arrays = self.order, self.blocks, *fields, self.raw_forces, self.row_sums
        near = [KernelCall(_sum_near_field, *arrays)], self.node_counts[1], _LANES
        self.full_update = KernelSequence(*summaries, far, near)
        self.near_update = KernelSequence(summaries[0], near)

    def compute_sums(self) -> None:
        if self.step_count % _SORT_INTERVAL == 0:
            for exponent in range((self.n_rows - 1).bit_length(), _LANES.bit_length() - 1, -1):
                split = KernelCall(split_rows, self.positions, self.order, 2 ** (exponent - 1))
                run_kernels([split], self.n_rows, 2**exponent)
        (self.near_update if self.step_count % _FAR_INTERVAL else self.full_update).run_stages()
        self.step_count += 1


@jit_inline
def _apply_variance(
    potential: simd.Float32x8, w: simd.Float32x8, variance: simd.Float32x8
) -> tuple[simd.Float32x8, simd.Float32x8]:
    """Return m w and m w^2 plus half the variance times the Laplacian, which removes their bias."""
    v = w * variance
    return potential * (1.0 + v * (1.0 - 4.0 * w)), potential * w * (1.0 + v * (2.0 - 12.0 * w))


@jit_inline
def _expand_far_children(
    blocks: Array,
    target: int,
    theta: float,
    first_block: int,
    lists: Array,
    parents: int,
    parent_count: int,
    near: int,
    sums: Array,
) -> int:
    """Add the far children of the nodes ``lists[parents]`` to a target's expansion, in ``sums``.

    Store the other children in ``lists[near]``, and return their number.
    """
    near_count = 0
    for index in range(parent_count):
        parent = lists[parents, index]
        source = (first_block + parent) * BLOCK_SIZE
        dx = simd.load_scalar(blocks, target + X) - simd.load(blocks, source + X)
        dy = simd.load_scalar(blocks, target + Y) - simd.load(blocks, source + Y)
        dz = simd.load_scalar(blocks, target + Z) - simd.load(blocks, source + Z)
        s, masses = dx * dx + dy * dy + dz * dz, simd.load(blocks, source + MASS)
        reach = simd.load_scalar(blocks, target + RADIUS) + simd.load(blocks, source + RADIUS)
        near_masses = simd.select_if_positive(reach * reach - theta**2 * (1.0 + s), masses, 0.0)
        simd.store(sums, _TERM_COUNT * _LANES, near_masses)
        w = 1.0 / (1.0 + s)
        potential = (masses - near_masses) * w
        curvature = -4.0 * potential * w * w
        cx, cy, cz = curvature * dx, curvature * dy, curvature * dz
        variance = simd.load_scalar(blocks, target + VARIANCE)
        variance += simd.load(blocks, source + VARIANCE)
        potential, force = _apply_variance(potential, w, variance)
        terms = (
            potential,
            force * dx,
            force * dy,
            force * dz,
            force,
            cx * dx,
            cy * dy,
            cz * dz,
            cx * dy,
            cx * dz,
            cy * dz,
        )
        for term in range(_TERM_COUNT):
            simd.store(sums, term * _LANES, simd.load(sums, term * _LANES) + terms[term])
        for lane in range(_LANES):
            lists[near, np.uint64(near_count)] = parent * _LANES + lane
            near_count += sums[_TERM_COUNT * _LANES + lane] > 0
    return near_count


@jit_inline
def _load_leaf(blocks: Array, leaf: int) -> tuple[simd.Float32x8, simd.Float32x8, simd.Float32x8]:
    first = leaf * BLOCK_SIZE
    return (
        simd.load(blocks, first + X),
        simd.load(blocks, first + Y),
        simd.load(blocks, first + Z),
    )


@jit_inline
def _sum_leaf_pairs(
    blocks: Array, leaf: int, leaves: Array, start: int, stop: int
) -> tuple[simd.Float32x8, ...]:
    """Sum w and the three forces between a leaf and the rows of ``leaves.flat[start:stop]``."""
    x, y, z = _load_leaf(blocks, leaf)
    force_x = force_y = force_z = total = simd.broadcast_scalar(0.0)
    for index in range(start, stop):
        first = simd.load_index(leaves, index) * BLOCK_SIZE
        for lane in range(_LANES):
            dx = x - simd.load_scalar(blocks, first + lane + X)
            dy = y - simd.load_scalar(blocks, first + lane + Y)
            dz = z - simd.load_scalar(blocks, first + lane + Z)
            mass = simd.load_scalar(blocks, first + lane + MASS)  # 1, or 0 for padding.
            w = mass / (1.0 + dx * dx + dy * dy + dz * dz)
            total += w
            w *= w
            force_x, force_y, force_z = force_x + w * dx, force_y + w * dy, force_z + w * dz
    return total, force_x, force_y, force_z


@jit_kernel
def _sum_far_field(
    blocks: Array, first_blocks: Array, near_leaves: Array, far_sums: Array, start: int, stop: int
) -> None:
    """List the near leaves of each leaf in nodes of level 2, and approximate all other rows."""
    leaf_count, top_level = first_blocks[1], len(first_blocks) - 2
    lists = np.empty((2, leaf_count + _LANES), np.int32)
    sums = np.empty((_TERM_COUNT + 1) * _LANES, np.float32)
    expansions = np.empty((2, _TERM_COUNT), np.float32)  # Of a leaf, and of its group.
    for group in range(start, stop):
        group_target = find_node(first_blocks[2], group)
        lists[top_level % 2, 0], parent_count = 0, 1
        last_leaf = min(_LANES * (group + 1), leaf_count)
        # The group descends to level 2, and then each of its leaves visits level 1.
        for leaf in range(_LANES * group - top_level + 1, last_leaf):
            level = max(1, _LANES * group - leaf + 1)
            target = find_node(first_blocks[1], leaf) if level == 1 else group_target
            if level in (1, top_level):
                for offset in range(0, len(sums), _LANES):
                    simd.store(sums, offset, 0.0)
            near_count = _expand_far_children(
                blocks,
                target,
                _LEAF_THETA if level == 1 else _GROUP_THETA,
                first_blocks[level],
                lists,
                level % 2,
                parent_count,
                1 - level % 2,
                sums,
            )
            if level <= 2:
                for term in range(_TERM_COUNT):
                    expansions[level - 1, term] = simd.reduce_sum(simd.load(sums, term * _LANES))
            if level > 1:
                parent_count = near_count
                continue

            near_leaves[leaf, 0] = stored_count = min(near_count, near_leaves.shape[1] - 1)
            for index in range(stored_count):
                near_leaves[leaf, 1 + index] = lists[0, index]
            x, y, z = _load_leaf(blocks, leaf)
            total, force_x, force_y, force_z = _sum_leaf_pairs(
                blocks, leaf, lists, stored_count, near_count
            )
            for index, center in enumerate((target, group_target)):
                potential, fx, fy, fz, diagonal, xx, yy, zz, xy, xz, yz = expansions[index]
                dx, dy, dz = (
                    x - blocks[center + X],
                    y - blocks[center + Y],
                    z - blocks[center + Z],
                )
                total += potential  # Its linear term sums to 0 over the node.
                force_x += fx + (diagonal + xx) * dx + xy * dy + xz * dz
                force_y += fy + xy * dx + (diagonal + yy) * dy + yz * dz
                force_z += fz + xz * dx + yz * dy + (diagonal + zz) * dz
            for index, values in enumerate((total, force_x, force_y, force_z)):
                simd.store(far_sums, (4 * leaf + index) * _LANES, values)


@jit_kernel
def _sum_near_field(
    order: Array,
    blocks: Array,
    near_leaves: Array,
    far_sums: Array,
    forces: Array,
    row_sums: Array,
    start: int,
    stop: int,
) -> None:
    """Store sum_j w_ij and sum_j w_ij^2 (y_i - y_j) for the rows of each leaf."""
    for leaf in range(start, stop):
        first = leaf * near_leaves.shape[1] + 1
        sums = _sum_leaf_pairs(blocks, leaf, near_leaves, first, first + near_leaves[leaf, 0])
        for lane in range(min(_LANES, len(order) - leaf * _LANES)):
            row = order[leaf * _LANES + lane]
            # This subtracts w_ii = 1.
            row_sums[row] = far_sums[leaf, 0, lane] + simd.extract_lane(sums[0], lane) - 1
            for axis in range(3):
                near_force = simd.extract_lane(sums[1 + axis], lane)
                forces[axis // 2, row, axis % 2] = far_sums[leaf, 1 + axis, lane] + near_force
