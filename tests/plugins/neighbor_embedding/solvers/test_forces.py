"""Each force against the finite-difference gradient of its published loss, written in NumPy."""

from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.signal import fftconvolve
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, squareform
from scipy.special import rel_entr
from scipy.stats import chisquare, zscore

from drkit.numerics import KernelSequence
from drkit_plugins.neighbor_embedding import solvers
from drkit_plugins.neighbor_embedding.solvers import (
    EdgeForces,
    MemoryLayout,
    Potential,
    negative_sampling,
    pacmap_optimizer,
    tree_repulsion,
)
from drkit_plugins.neighbor_embedding.solvers.density import DensityCorrelation
from drkit_plugins.neighbor_embedding.solvers.far_pairs import CyclicRepulsion
from drkit_plugins.neighbor_embedding.solvers.grid_convolution import (
    GridConvolution,
    find_transform_size,
)

N = 21  # Not a multiple of the vector width.
A, B = 1.6, 0.9
POTENTIALS = {
    Potential.CAUCHY: np.log1p,
    Potential.GAUSSIAN: lambda s: s,
    Potential.SATURATING: lambda s: -1 / (A + s),
    Potential.UMAP: lambda s: np.log1p(A * (s + 0.03) ** B),
}


def make_sparse_weights(rng):
    """Return directed weights whose rows sum to 1 and differ in degree."""
    weights = rng.random((N, N)) * (rng.random((N, N)) < 0.4) * (1 - np.eye(N))
    return weights / weights.sum(axis=1, keepdims=True)


def compute_squared_distances(scores):
    return cdist(scores, scores, "sqeuclidean")


def estimate_gradient(compute_loss, scores):
    gradient = approx_fprime(scores.ravel(), lambda x: compute_loss(x.reshape(scores.shape)), 1e-7)
    return gradient.reshape(scores.shape)


def pack_problem(weights, scores, rng):
    layout = MemoryLayout(rng.permutation(N).astype(np.int32))
    edges = layout.pack_edges(csr_array((weights + weights.T) / 2))
    return layout, edges, layout.pack_scores(scores)


def evaluate_repulsion(repulsion, layout, n_axes):
    """Return log Z and the forces."""
    log_normalizer = repulsion.compute_log_normalizer()
    repulsion.add_forces(0, layout.n_padded)
    return log_normalizer, layout.unpack_scores(repulsion.forces, n_axes)


def assert_rows_close(actual, expected, tolerance):
    """Assert that each row's error is small beside the longest row."""
    errors = np.linalg.norm(actual - expected, axis=1)
    assert errors.max() < tolerance * np.linalg.norm(expected, axis=1).max()


@pytest.mark.parametrize(
    ("potential", "n_axes", "row_major"),
    [
        *((potential, 2, False) for potential in Potential),
        (Potential.CAUCHY, 3, False),
        (Potential.UMAP, 1, True),
        (Potential.UMAP, 5, True),
        *((Potential.SATURATING, n_axes, True) for n_axes in (3, 10, 19)),
    ],
)
def test_edge_forces_match_gradient_of_potential(potential, n_axes, row_major):
    rng = np.random.default_rng(0)
    weights, scores = make_sparse_weights(rng), rng.normal(size=(N, n_axes))
    layout, edges, _ = pack_problem(weights, scores, rng)
    positions = layout.pack_scores(scores, row_major)
    term, forces = EdgeForces(edges, potential, A, B), np.zeros_like(positions)
    for block in (0, 8), (8, layout.n_padded):
        term.bind_forces(positions, forces, 3.0)(*block)

    def compute_loss(scores):
        return np.sum(weights * POTENTIALS[potential](compute_squared_distances(scores)))

    tolerance = 0.02 if potential is Potential.UMAP else 1e-4  # Its power is approximate.
    expected = -3 * estimate_gradient(compute_loss, scores) / 4
    assert_rows_close(layout.unpack_scores(forces, n_axes), expected, tolerance)
    assert term.compute_loss(positions) == pytest.approx(compute_loss(scores), rel=tolerance)


@pytest.mark.parametrize("n_axes", [1, 2, 5, 19])
@pytest.mark.parametrize("scale", [0.1, 3])  # At the first, most forces are clipped.
def test_negative_sampling_matches_clipped_gradient(n_axes, scale, monkeypatch):
    monkeypatch.setattr(negative_sampling, "_MAX_POOL_ROWS", 16)  # The third group wraps around.
    rng, layout = np.random.default_rng(0), MemoryLayout(np.arange(N))
    scores, weights = scale * rng.normal(size=(N, n_axes)) / n_axes**0.5, rng.random(N)
    positions = layout.pack_scores(scores, row_major=True)
    term = negative_sampling.NegativeSampling(
        layout.pack_rows(weights), N, n_axes, (A, B), 8, positions.shape[2]
    )
    term.draw_samples(positions, 1)
    forces = np.zeros_like(positions)
    for block in (0, 8), (8, layout.n_padded):
        term.bind_forces(positions, forces, 2.0)(*block)

    samples = term.pool[:, :n_axes].reshape(2, 8, n_axes)[np.arange(N) // 8 % 2]
    assert cdist(samples.reshape(-1, n_axes), scores).min(axis=1).max() < 1e-5
    differences = scores[:, None] - samples
    s = np.square(differences).sum(axis=2) + 1e-3
    factors = weights[:, None] / 8 * np.minimum(B / (s * (1 + A * s**B)), 3 / np.sqrt(s))
    expected = 2 * np.einsum("ij,ijk->ik", factors, differences)
    assert_rows_close(layout.unpack_scores(forces, n_axes), expected, 0.06)
    expected_loss = weights @ np.log1p(1 / (A * s**B)).mean(axis=1)
    assert term.compute_loss(positions) == pytest.approx(expected_loss, rel=0.02)


def test_negative_samples_are_uniform_and_depend_on_seed():
    positions = MemoryLayout(np.arange(N)).pack_scores(np.arange(N)[:, None])
    term = negative_sampling.NegativeSampling(np.ones(4096), N, 1, (A, B), 32, 2)
    samples = []
    for seed in 5, 2**62:
        term.draw_samples(positions, seed)
        samples.append(term.pool[:, 0].astype(int))
    assert chisquare(np.bincount(N * samples[0] + samples[1], minlength=N * N)).pvalue > 0.01


@pytest.mark.parametrize("n_axes", [2, 5])
def test_density_force_matches_gradient_of_correlation(n_axes):
    rng = np.random.default_rng(0)
    weights = make_sparse_weights(rng)
    scores, distances = rng.normal(size=(N, n_axes)), squareform(rng.random(N * (N - 1) // 2))
    layout, edges, _ = pack_problem(weights, scores, rng)
    weights, positions = (weights + weights.T) / 2, layout.pack_scores(scores, row_major=True)
    options = solvers.DensityOptions(csr_array(distances), 1e-4, 0.3, 0.1)  # Nothing is clipped.
    term = DensityCorrelation(options, csr_array(weights), layout, edges, A, B)
    forces = np.zeros_like(positions)
    term.update_radii(positions)
    for block in (0, 8), (8, layout.n_padded):
        for call in term.bind_forces(positions, forces):
            call(*block)

    def compute_correlation(scores):
        s = compute_squared_distances(scores)
        radii = np.log(np.average(s, axis=1, weights=(weights > 0) / (1 + A * s**B)))
        input_radii = zscore(np.log(np.average(distances**2, axis=1, weights=weights)))
        return np.mean(input_radii * radii) / np.sqrt(radii.var() + 0.1)

    expected = 1e-4 * weights.sum() / 4 * estimate_gradient(compute_correlation, scores)
    assert_rows_close(layout.unpack_scores(forces, n_axes), expected, 0.05)


def test_cyclic_repulsion_matches_numpy_across_blocks():
    rng, n = np.random.default_rng(0), 515
    scores, cycle = rng.normal(size=(n, 10)), rng.permutation(n).astype(np.int32)
    layout, pairs = MemoryLayout(np.arange(n)), np.zeros((n, n))
    for shift in range(1, 21):
        pairs[cycle, np.roll(cycle, -shift)] = 1
    w = pairs / (2 + compute_squared_distances(scores))
    factors = w**2 + w.T**2
    positions, term = layout.pack_scores(scores, True), CyclicRepulsion(cycle, 20, 10)
    term.add_forces(positions, forces := np.zeros_like(positions))
    expected = factors.sum(axis=1, keepdims=True) * scores - factors @ scores
    assert_rows_close(layout.unpack_scores(forces, 10), expected, 1e-5)
    assert term.compute_loss(positions) == pytest.approx(w.sum(), rel=1e-5)


def test_pacmap_pair_weights_follow_three_phases():
    assert pacmap_optimizer.compute_pair_weights(0) == (2 * 10, 1000 * 10_000, -1)
    assert pacmap_optimizer.compute_pair_weights(150) == (3 * 10, 3 * 10_000, -1)
    assert pacmap_optimizer.compute_pair_weights(200) == (10, 0, -1)


@pytest.mark.parametrize(("n_axes", "far_count"), [(1, 8), (2, 5), (3, 26)])
def test_pacmap_forces_match_gradient_of_published_loss(n_axes, far_count, monkeypatch):
    rng, identity = np.random.default_rng(0), solvers.RowPermutation(np.arange(N))
    scores = 3 * rng.normal(size=(N, n_axes))
    partners = [(np.arange(N)[:, None] + rng.integers(1, N, (N, k))) % N for k in (4, 2)]
    pair_graphs = [solvers.count_pairs(indices, identity) for indices in partners]
    far_pairs = solvers.sample_far_pairs(partners[0], far_count, identity, rng)
    far_counts = far_pairs.corrections.toarray() / 2
    for shift in range(1, far_count + 1):
        far_counts[far_pairs.cycle, np.roll(far_pairs.cycle, -shift)] += 1
    layout, recorded_forces = MemoryLayout.from_graph(pair_graphs[0]), []

    def record_forces(adam, terms, learning_rate):
        forces = adam.forces
        for bind in terms:
            bind(adam.positions, forces)[0](0, layout.n_padded)
        recorded_forces.append(layout.unpack_scores(forces, n_axes))
        forces.fill(0)

    def compute_loss(scores, near_weight, mid_near_weight):
        t = 1 + compute_squared_distances(scores)
        near, mid_near = (np.take_along_axis(t, indices, 1) for indices in partners)
        return (
            near_weight * np.sum(near / (10 + near))
            + mid_near_weight * np.sum(mid_near / (10_000 + mid_near))
            + np.sum(far_counts / (1 + t))
        )

    monkeypatch.setattr(pacmap_optimizer.Adam, "take_step", record_forces)
    task = SimpleNamespace(n_rows=N, n_components=n_axes, progress=lambda steps, description: steps)
    _, history = solvers.optimize_pacmap(task, pair_graphs, far_pairs, 4, scores, 201)
    for step, weights in {0: (2, 1000), 50: (2, 501.5), 100: (3, 3), 200: (1, 0)}.items():
        expected = -estimate_gradient(lambda y, w=weights: compute_loss(y, *w), scores) / 2
        np.testing.assert_allclose(recorded_forces[step], expected, atol=1e-4, rtol=1e-4)
    assert history[-1] == pytest.approx(compute_loss(scores, 1, 0) / N, rel=1e-5)


@pytest.mark.parametrize("n_axes", [1, 2, 3])
@pytest.mark.parametrize("method", ["tsne", "symmetric_sne", "sne"])
def test_kl_divergence_and_forces_match_definition(method, n_axes):
    rng = np.random.default_rng(1)
    conditional, scores = make_sparse_weights(rng), rng.normal(size=(N, n_axes))
    p = (conditional if method == "sne" else (conditional + conditional.T) / 2) / N

    def compute_kl(scores):
        squared = compute_squared_distances(scores)
        w = 1 / (1 + squared) if method == "tsne" else np.exp(-squared)
        np.fill_diagonal(w, 0)
        return rel_entr(p, w / (N * w.sum(1, keepdims=True) if method == "sne" else w.sum())).sum()

    layout, edges, positions = pack_problem(conditional, scores, rng)
    if method == "tsne":
        attraction = EdgeForces(edges, Potential.CAUCHY)
        repulsion = solvers.ExactRepulsion(positions, N)
    else:
        attraction = EdgeForces(edges, Potential.GAUSSIAN)
        repulsion = solvers.GaussianRepulsion(positions, N, conditional=method == "sne")
    divergence = solvers.KlDivergence(attraction, repulsion, -rel_entr(p, 1).sum())
    log_normalizer = divergence.accumulate_forces(1.0)
    actual = log_normalizer + divergence.compute_attractive_loss() - divergence.entropy
    assert actual == pytest.approx(compute_kl(scores), abs=1e-3)
    repulsion.add_forces(0, layout.n_padded)
    expected = -N / 4 * estimate_gradient(compute_kl, scores)
    np.testing.assert_allclose(layout.unpack_scores(divergence.forces, n_axes), expected, atol=1e-4)


@pytest.mark.parametrize("shape", [(7, 7), (24, 39), (33, 16), (90, 61), (150, 25)])
def test_grid_convolution_matches_scipy(shape):
    def compute_kernel(squared_cells):
        return 1 / (1 + 0.25 * squared_cells)

    grid = GridConvolution(tuple(map(find_transform_size, shape)), 3, compute_kernel, (1.0,))
    layers = np.random.default_rng(0).random((3, *shape))
    grid.extent[:], grid.charges[:] = shape, 0
    grid.charges[:, : shape[0], : shape[1]] = layers
    x, y = (np.arange(1 - size, size) ** 2 for size in shape)
    expected = fftconvolve(layers.sum(0), compute_kernel(x[:, None] + y) - grid.offset, "same")
    KernelSequence(*grid.stages).run_stages()
    assert grid.sum_energies() == pytest.approx(np.sum(layers * expected), rel=1e-5)
    np.testing.assert_allclose(grid.potential[: shape[0], : shape[1]], expected, rtol=1e-5)


@pytest.mark.parametrize("scale", [0.01, 1, 10])
@pytest.mark.parametrize(("n_axes", "tolerance"), [(1, 0.02), (2, 0.02), (3, 0.05)])
def test_fft_and_tree_repulsion_approximate_exact_sum(n_axes, tolerance, scale):
    rng, n = np.random.default_rng(2), 701
    centers = 3 * rng.normal(size=(4, n_axes))
    scores = scale * (centers[np.arange(n) % 4] + 0.4 * rng.normal(size=(n, n_axes)))
    w = 1 / (1 + compute_squared_distances(scores)) - np.eye(n)
    expected = n * ((w**2).sum(axis=1, keepdims=True) * scores - w**2 @ scores) / w.sum()
    layout = MemoryLayout(np.arange(n))
    if n_axes == 3:
        repulsion = solvers.TreeRepulsion(layout.pack_scores(scores), n)
    else:
        repulsion = solvers.FftRepulsion(layout.pack_scores(scores), n, n_axes)
    log_normalizer, actual = evaluate_repulsion(repulsion, layout, n_axes)
    assert log_normalizer == pytest.approx(np.log(w.sum()), abs=tolerance / 2)
    assert np.linalg.norm(actual - expected) < tolerance * np.linalg.norm(expected)


def test_tree_repulsion_is_independent_of_near_list_capacity(monkeypatch):
    layout, scores = MemoryLayout(np.arange(701)), np.random.default_rng(0).normal(0, 3, (701, 3))
    repulsion = solvers.TreeRepulsion(layout.pack_scores(scores), 701)
    repulsion.compute_sums()
    assert repulsion.near_leaves[:, 0].max() > 3
    monkeypatch.setattr(tree_repulsion, "_MAX_NEAR_LEAVES", 3)
    truncated = solvers.TreeRepulsion(layout.pack_scores(scores), 701)
    for _ in range(2):  # The second step reuses the far field.
        truncated.compute_sums()
        np.testing.assert_allclose(truncated.raw_forces, repulsion.raw_forces, atol=1e-4)
        np.testing.assert_allclose(truncated.row_sums, repulsion.row_sums, rtol=1e-5)


@pytest.mark.parametrize("scale", [0.05, 1.5, 1e4])  # The last is too wide for a grid.
@pytest.mark.parametrize("n_axes", [1, 2, 3])
@pytest.mark.parametrize("conditional", [False, True])
def test_gaussian_grid_repulsion_approximates_exact_sum(conditional, n_axes, scale):
    rng, n = np.random.default_rng(3), 701
    scores = scale * rng.uniform(-2, 2, (4, n_axes))[np.arange(n) % 4]
    scores = (scores + min(scale, 1) * rng.uniform(-2, 2, (n, n_axes))).astype(np.float32)
    w = np.exp(-compute_squared_distances(scores)) - np.eye(n)
    sums = w.sum(axis=1, keepdims=True) if conditional else w.sum() / n
    q = (w / sums + (w / sums).T) / 2
    expected = q.sum(axis=1, keepdims=True) * scores - q @ scores
    layout = MemoryLayout(np.arange(n))
    repulsion = solvers.GaussianGridRepulsion(layout.pack_scores(scores), n, conditional, n_axes)
    log_normalizer, actual = evaluate_repulsion(repulsion, layout, n_axes)
    assert log_normalizer == pytest.approx(np.log(n * sums).mean(), abs=2e-3)
    assert np.linalg.norm(actual - expected) < 0.02 * np.linalg.norm(expected)
