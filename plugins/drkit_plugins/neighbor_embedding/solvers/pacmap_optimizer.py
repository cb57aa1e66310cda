"""PaCMAP's three-phase optimization, with the constants of Wang et al. 2021."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

import drkit
from drkit.numerics import Array, Sparse
from drkit_plugins.neighbor_embedding.solvers.adam import Adam, build_term
from drkit_plugins.neighbor_embedding.solvers.edge_forces import LOSS_PERIOD, EdgeForces, Potential
from drkit_plugins.neighbor_embedding.solvers.far_pairs import CyclicRepulsion, FarPairs
from drkit_plugins.neighbor_embedding.solvers.memory_layout import MemoryLayout

_PHASE_STEPS = 100  # Iterations in each of the first two phases.
# With t = 1 + d^2, near and mid-near pairs have the loss t / (c + t) = 1 - c / (c + 1 + d^2), and
# far pairs have the loss 1 / (1 + t). These are the two values of c.
_NEAR_SCALE, _MID_NEAR_SCALE = 10.0, 10_000.0


def optimize_pacmap(
    task: drkit.Task,
    pair_graphs: Sequence[Sparse],
    far_pairs: FarPairs,
    n_neighbors: int,
    initial: Array,
    n_steps: int,
) -> tuple[Array, Array]:
    """Return the scores and the history of the loss per row.

    ``pair_graphs`` holds the symmetric counts of the near and the mid-near pairs.
    """
    layout = MemoryLayout.from_graph(pair_graphs[0])
    graphs = (*pair_graphs, far_pairs.corrections)
    near, mid_near, corrections = (
        EdgeForces(layout.pack_edges(graph), Potential.SATURATING, scale + 1)
        for graph, scale in zip(graphs, (_NEAR_SCALE, _MID_NEAR_SCALE, 1), strict=True)
    )
    far = CyclicRepulsion(layout.inverse[far_pairs.cycle], far_pairs.pair_count, task.n_components)
    adam = Adam(layout.pack_scores(initial, row_major=True), beta1=0.9, beta2=0.999)
    history, weights = [], np.zeros(3)
    terms = [
        build_term(pairs.bind_forces, weights[index, ...])
        for index, pairs in enumerate((near, mid_near, corrections))
    ]
    for step in task.progress(range(n_steps), "steps"):
        weights[:] = compute_pair_weights(step)
        far.add_forces(adam.positions, adam.forces)
        adam.take_step(tuple(compress(terms, weights.tolist())), learning_rate=1.0)
        if (n_steps - 1 - step) % LOSS_PERIOD == 0:
            # The loss of the last phase. Each pair is counted from both of its rows.
            loss = _NEAR_SCALE * near.compute_loss(adam.positions)
            loss += 2 * far.compute_loss(adam.positions) - corrections.compute_loss(adam.positions)
            history.append(n_neighbors + loss / (2 * task.n_rows))
    return layout.unpack_scores(adam.positions, task.n_components), np.array(history)


def compute_pair_weights(step: int) -> tuple[float, float, float]:
    """Return the factors on -1 / (a + d^2) for near, mid-near and far pairs at an iteration."""
    if step < _PHASE_STEPS:
        near, mid_near = 2, 1000 + (3 - 1000) * step / _PHASE_STEPS
    else:
        near, mid_near = (3, 3) if step < 2 * _PHASE_STEPS else (1, 0)
    return near * _NEAR_SCALE, mid_near * _MID_NEAR_SCALE, -1
