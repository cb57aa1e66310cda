import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial.distance import pdist, squareform
from scipy.special import rel_entr

import drkit
from drkit_plugins.neighbor_embedding import solvers
from drkit_plugins.neighbor_embedding.solvers import gradient_descent


def test_update_kernel_matches_numpy():
    arrays = np.random.default_rng(0).normal(0, 2, (5, 2, 16, 2)).astype(np.float32)
    positions, forces, velocities, gains, anchors = arrays.copy()
    preconditioner = np.linspace(0.1, 1, 32, dtype=np.float32).reshape(16, 2)
    gradient_descent._update_rows(
        *arrays[:4], preconditioner, arrays[4], np.array([0.25, 0.5]), 0, 16
    )
    forces += 0.25 * (anchors - positions)
    gains = np.where(forces * velocities > 0, gains + 0.2, 0.8 * gains + 0.01)
    velocities = np.clip(0.9 * velocities + 0.5 * preconditioner * gains * forces, -5, 5)
    expected = [positions + velocities, 0 * forces, velocities, gains, anchors]
    np.testing.assert_allclose(arrays, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("method", "compute_similarity"),
    [("tsne", lambda s: 1 / (1 + s)), ("symmetric_sne", lambda s: np.exp(-s))],
)
def test_gradient_descent_reaches_local_minimum_of_kl_divergence(method, compute_similarity):
    X = np.random.default_rng(0).normal(size=(31, 4))
    graph = drkit.knn_graph(X, 30)
    permutation = solvers.RowPermutation.from_graph(graph)
    affinities = solvers.compute_perplexity_affinities(graph, permutation, 10)[0].add_transpose()
    p = squareform(affinities.toarray().astype(np.float64))

    def compute_kl(coordinates):
        w = compute_similarity(pdist(coordinates.reshape(31, 2), "sqeuclidean"))
        return rel_entr(p / p.sum(), w / w.sum()).sum()

    scores, _ = drkit.reduce(X, method, perplexity=10, tether=0, tol=1e-5)
    # BFGS with finite differences shares no code with the kernels.
    expected = minimize(compute_kl, scores.ravel()).fun
    assert compute_kl(scores) == pytest.approx(expected, abs=1e-3)


def test_anchor_penalty_follows_similarity_transform_and_weakens_after_shuffle():
    rng = np.random.default_rng(0)
    positions = rng.normal(size=(1, 400, 2)).astype(np.float32)
    penalty = gradient_descent.AnchorPenalty(positions, 400)
    positions[:] = 30 * positions @ [[0.6, 0.8], [0.8, -0.6]] + 5
    penalty.align_anchors(1.0)
    np.testing.assert_allclose(penalty.anchors, positions, atol=1e-3)
    aligned_stiffness = penalty.stiffness
    positions[0] = rng.permutation(positions[0])
    penalty.align_anchors(1.0)
    assert penalty.stiffness < 0.01 * aligned_stiffness
