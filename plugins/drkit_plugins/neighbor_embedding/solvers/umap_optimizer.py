"""UMAP's optimizer: the expected attraction of all edges, against negative samples."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.optimize import curve_fit
from scipy.special import ive

import drkit
from drkit.numerics import (
    ANGULAR_METRICS,
    Array,
    KernelCall,
    KnnGraph,
    Sparse,
    jit_kernel,
    run_kernels,
)
from drkit_plugins.neighbor_embedding.solvers.adam import Adam, Term, build_term
from drkit_plugins.neighbor_embedding.solvers.density import DensityCorrelation, DensityOptions
from drkit_plugins.neighbor_embedding.solvers.edge_forces import (
    LOSS_PERIOD,
    EdgeForces,
    Potential,
)
from drkit_plugins.neighbor_embedding.solvers.memory_layout import BLOCK_ROWS, Edges, MemoryLayout
from drkit_plugins.neighbor_embedding.solvers.negative_sampling import NegativeSampling

# Lengths are in units of the embedding at spread=1. The umap-clusters/* and umap/F50 benchmark
# cases selected the constants of this module.

# A row's total negative-sample weight over its total edge weight, at these fractions of the epochs.
# Clusters contract under the weak repulsion, and move apart under the strong one. A peak of 12
# separates them more, and leaves a third more of the neighbors far apart.
_REPULSION_PROGRESS, _EARLY_REPULSIONS = (0, 0.2, 0.4, 0.7), (0.5, 7, 7)
# The last value, in small and in large data. 2.5 is umap-learn's; 7 adds 0.02 of recall.
_FINAL_REPULSIONS = (2.5, 7)
# On fewer rows the peak costs up to 0.02 of recall. In one dimension it scatters the neighborhoods.
_MAX_CONSTANT_REPULSION_ROWS = 500
# For each row and epoch. 32 adds up to 0.025 of recall in small data, and less in large data.
_NEGATIVE_SAMPLE_COUNTS = (32, 16)
# The rate decays quadratically to 0. Higher separates clusters more, and loses global structure.
_INITIAL_LEARNING_RATE = 2.0
# The initial standard deviation at a flatness of 0 and of 1. At 10, clusters of Fashion-MNIST are
# torn apart; at 8, the repulsion inflates a curve out of its shape.
_INITIAL_STDS = (8.0, 12.0)
# In one dimension rows cannot pass around each other, so the rate and the scale get this factor.
_SCALE_1D = 8.0
_SMOOTHING_TIME = 50  # Expected random-walk steps. Longer gathers clusters, and erases detail.
_UNSMOOTHED_WEIGHT = 0.03  # Keeps the rows and the axes that smoothing merges distinct.

# Fractions of the epochs, and the weight there of the quadratic attraction on a curve or a surface.
_STIFFNESS_SCHEDULE = (0, 0.6), (15, 0)
# The excess of the intrinsic dimension over the embedding's, at a flatness of 1 and of 0.
_EXCESS_DIMENSION_RANGE = (0.4, 0.9)
_SAMPLE_ROWS = 4096  # Rows from which the intrinsic dimension is estimated.


@dataclass(frozen=True, eq=False)
class UmapProblem:
    """The input of a layout optimizer. ``affinities`` and ``initial`` are in the permuted order."""

    affinities: Sparse
    initial: Array
    smooth_initial: bool
    a: float  #: with ``b``, the parameters of the similarity 1 / (1 + a d^2b)
    b: float
    flatness: float  #: the result of ``estimate_flatness``
    density: DensityOptions | None = None  #: for densMAP


@lru_cache
def fit_similarity_curve(min_dist: float) -> tuple[float, float]:
    """Fit a and b of 1 / (1 + a d^2b) to min(1, exp(min_dist - d)), for ``spread=1``."""
    distances = np.linspace(0, 3, 300)
    targets = np.minimum(1, np.exp(min_dist - distances))
    (a, b), _ = curve_fit(lambda d, a, b: 1 / (1 + a * d ** (2 * b)), distances, targets)
    return float(a), float(b)


def optimize_umap(
    task: drkit.Task, problem: UmapProblem, n_epochs: int, is_large: bool
) -> tuple[Array, Array]:
    """Return the scores and the history of the loss per row, without densMAP's term."""
    flatness = problem.flatness
    curve, scale = (problem.a, problem.b), _SCALE_1D if task.n_components == 1 else 1
    layout = MemoryLayout.from_graph(problem.affinities)
    edges = layout.pack_edges(problem.affinities)
    attraction = EdgeForces(edges, Potential.UMAP, *curve)
    initial = layout.pack_scores(problem.initial, row_major=True)
    sizes = _NEGATIVE_SAMPLE_COUNTS[is_large], initial.shape[2]
    repulsion = NegativeSampling(edges.row_sums, task.n_rows, task.n_components, curve, *sizes)
    # UMAP's attraction decays with distance, so a stretched edge breaks. A quadratic one does not.
    quadratic = EdgeForces(edges, Potential.GAUSSIAN)
    progress = np.arange(n_epochs) / n_epochs
    stiffnesses = (flatness * np.interp(progress, *_STIFFNESS_SCHEDULE)).tolist()
    repulsion_weights = [_FINAL_REPULSIONS[0]] * n_epochs
    if task.n_components > 1 and task.n_rows > _MAX_CONSTANT_REPULSION_ROWS:
        # A curve or a surface has no clusters to separate, and the peak would tear it.
        ceiling = np.interp(flatness, (0, 1), (max(_EARLY_REPULSIONS), _FINAL_REPULSIONS[0]))
        schedule = (*np.minimum(_EARLY_REPULSIONS, ceiling), _FINAL_REPULSIONS[is_large])
        repulsion_weights = np.interp(progress, _REPULSION_PROGRESS, schedule).tolist()
    learning_rates = (scale * _INITIAL_LEARNING_RATE * (1 - progress) ** 2).tolist()
    density, density_start = None, n_epochs
    if problem.density:
        density = DensityCorrelation(problem.density, problem.affinities, layout, edges, *curve)
        density_start -= round(problem.density.epoch_fraction * n_epochs)

    if problem.smooth_initial:
        _smooth_positions(edges, initial, task.n_rows)
    initial *= scale * np.interp(flatness, (0, 1), _INITIAL_STDS)
    adam, history = Adam(initial, beta1=0.8, beta2=0.9), []
    seeds = task.rng.integers(2**63, size=n_epochs).tolist()
    repulsion_weight, stiffness = np.zeros(()), np.zeros(())
    main_terms: tuple[Term, ...] = (
        build_term(attraction.bind_forces, np.ones(())),
        build_term(repulsion.bind_forces, repulsion_weight),
    )
    all_terms = (*main_terms, build_term(quadratic.bind_forces, stiffness))
    for epoch in task.progress(range(n_epochs), "epochs"):
        repulsion.draw_samples(adam.positions, seeds[epoch])
        repulsion_weight[()], stiffness[()] = repulsion_weights[epoch], stiffnesses[epoch]
        terms = all_terms if stiffnesses[epoch] else main_terms
        if density and epoch >= density_start:
            density.update_radii(adam.positions)
            terms += (density.bind_forces,)
        if (n_epochs - 1 - epoch) % LOSS_PERIOD == 0:
            repulsive_loss = repulsion_weights[-1] * repulsion.compute_loss(adam.positions)
            history.append(attraction.compute_loss(adam.positions) + repulsive_loss)
        adam.take_step(terms, learning_rates[epoch])
    return layout.unpack_scores(adam.positions, task.n_components), np.array(history) / task.n_rows


def estimate_flatness(graph: KnnGraph, n_components: int) -> float:
    """Return 1 for a curve or a surface that embeds without a cut, down to 0 for higher dimensions.

    The intrinsic dimension is Levina and Bickel's (2004): 1 / mean log(d_k / d_j), over j < k.
    """
    distances = graph.distances[:: 1 + len(graph.distances) // _SAMPLE_ROWS]
    distances = distances[distances[:, 0] > 0].astype(np.float64)
    power = 2 if graph.metric in ANGULAR_METRICS else 1  # These distances are squared chords.
    log_ratios = np.log(distances[:, -1:] / distances[:, :-1]) / power
    if not log_ratios.any():
        return 0.0
    excess_dimension = 1 / log_ratios.mean() - min(n_components, 2)
    return float(np.interp(excess_dimension, _EXCESS_DIMENSION_RANGE, (1, 0)))


def _smooth_positions(edges: Edges, positions: Array, n_rows: int) -> None:
    """Smooth along the edges in place, so that each cluster starts connected, at the same scale."""
    smoothed = apply_heat_kernel(edges, positions, _SMOOTHING_TIME)[0, :n_rows]
    # Along the first axis, einsum is several times faster than mean and std.
    smoothed -= (np.einsum("ij->j", smoothed, dtype=np.float64) / n_rows).astype(np.float32)
    variances = np.einsum("ij,ij->j", smoothed, smoothed, dtype=np.float64) / n_rows
    positions *= _UNSMOOTHED_WEIGHT
    positions[0, :n_rows] += smoothed / float(np.sqrt(variances.max()) + 1e-9)


def apply_heat_kernel(edges: Edges, positions: Array, time: float) -> Array:
    """Compute exp(t (P - I)) positions for the random walk P on ``edges``.

    It sums the Chebyshev series e^-t (I_0(t) + 2 sum I_k(t) T_k(P)), to 0.999 of its weight.
    """
    coefficients = (2 * ive(np.arange(4 + int(3.4 * time**0.5)), time)).tolist()
    quadratic = EdgeForces(edges, Potential.GAUSSIAN)  # Its force is D (P - I) positions.
    previous, term, forces = np.zeros_like(positions), positions.copy(), np.zeros_like(positions)
    total: Array = coefficients[0] / 2 * positions
    for degree in range(1, len(coefficients)):
        arrays = (term, forces, edges.row_sums, previous, total)
        advance = KernelCall(_advance_series, *arrays, min(degree, 2), coefficients[degree])
        run_kernels([quadratic.bind_forces(term, forces, 1.0), advance], len(term[0]), BLOCK_ROWS)
        previous, term = term, previous
    return total


@jit_kernel
def _advance_series(
    term: Array,
    forces: Array,
    degrees: Array,
    previous: Array,
    total: Array,
    factor: int,
    coefficient: float,
    start: int,
    stop: int,
) -> None:
    """Overwrite T_(k-2) with T_k = ``factor`` P T_(k-1) - T_(k-2), and clear ``forces``."""
    for row in range(start, stop):
        scale = 1 / degrees[row] if degrees[row] else 0
        for axis in range(term.shape[2]):
            product = term[0, row, axis] + scale * forces[0, row, axis]
            previous[0, row, axis] = factor * product - previous[0, row, axis]
            total[0, row, axis] += coefficient * previous[0, row, axis]
            forces[0, row, axis] = 0
