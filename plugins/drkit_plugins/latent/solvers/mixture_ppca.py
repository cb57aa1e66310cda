"""Cover a connected component with charts, by a mixture of PPCA (Tipping and Bishop 1999)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

import drkit
from drkit.numerics import Array, compute_dense_eigenpairs, select_random_landmarks
from drkit_plugins.latent.mixture import Mixture, compute_responsibilities
from drkit_plugins.latent.solvers.initialization import select_covering_rows

_LLOYD_STEPS = 5  # A heuristic: the clusters only initialize EM, so they need not converge.
# Sampled rows per initial center. A heuristic: more cover the data better, but hold more outliers.
_CANDIDATES_PER_CENTER = 8
# The size of the sample for EM, in rows. Heuristics that trade time against estimation error.
_SAMPLED_ROWS_PER_UNKNOWN = 30
_MIN_SAMPLE_SIZE = 2000
# Relative to a chart's largest responsibility. A heuristic: skipping lighter rows saves time.
_MIN_RELATIVE_WEIGHT = 1e-3
# Relative to the squared median neighborhood radius. A heuristic: on noise-free data, a lower floor
# gives charts that are too thin to overlap.
_MIN_NOISE_FRACTION = 0.01


@dataclass(frozen=True, eq=False, repr=False)
class MixtureFit:
    """A mixture, with the rows that it was fitted to."""

    X: Array
    graph: drkit.KnnGraph
    mixture: Mixture
    sample: Array  #: the indices of the rows that EM runs on
    assignments: Array  #: each row's most likely chart
    adjacent: Array  #: (charts, charts): whether two may be responsible for the same row
    min_noise: float
    losses: Array  #: the mean of -log p(x), after each EM step with the final number of charts
    converged: bool

    def extract_sample(self) -> tuple[Array, Array]:
        """Return the sampled rows, and a (charts, rows) mask of the charts allowed for each."""
        return self.X[self.sample], self.adjacent[:, self.assignments[self.sample]]


def fit_mixture(
    task: drkit.Task, X: Array, graph: drkit.KnnGraph, chart_count: int, tol: float, max_iter: int
) -> MixtureFit:
    """Run EM from one chart per graph cluster. A chart takes only rows of neighboring clusters."""
    rank, radius = task.n_components, np.median(graph.distances.max(axis=1))
    min_noise = float(_MIN_NOISE_FRACTION * radius**2 / X.shape[1])
    clusters = _cluster_graph(X, graph, chart_count, task.rng)
    chart_count = clusters.max() + 1
    sample_size = _SAMPLED_ROWS_PER_UNKNOWN * chart_count * (rank + 1)
    sample = select_random_landmarks(len(X), max(_MIN_SAMPLE_SIZE, sample_size), task.rng)
    rows, covers = X[sample], _build_cluster_adjacency(graph, clusters, chart_count)
    is_allowed = covers[:, clusters[sample]]
    mixture = fit_local_ppca(X, clusters == np.arange(chart_count)[:, None], rank, min_noise)
    log_joint, factors = mixture.infer_factors(rows)
    responsibilities, log_density = compute_responsibilities(log_joint, is_allowed)
    losses = [-log_density.mean()]
    for _ in task.progress(range(max_iter), "fitting charts"):
        covariances, counts = mixture.covariances, responsibilities.sum(axis=1)
        # A chart with too few rows to determine its plane would collapse and overlap no other.
        if len(counts) > 1 and counts.min() < 2 * (rank + 1):
            keep_mask = np.arange(len(counts)) != counts.argmin()
            covers = covers[keep_mask] | ~covers[keep_mask].any(axis=0)
            is_allowed = covers[:, clusters[sample]]
            factors, covariances = factors[keep_mask], covariances[keep_mask]
            responsibilities = compute_responsibilities(log_joint[keep_mask], is_allowed)[0]
            losses.clear()
        mixture = regress_charts(rows, responsibilities, factors, covariances, 0)[0]
        noise = np.maximum(mixture.noise.mean(axis=1, keepdims=True), min_noise)
        mixture = replace(mixture, noise=np.broadcast_to(noise, mixture.means.shape))
        log_joint, factors = mixture.infer_factors(rows)
        responsibilities, log_density = compute_responsibilities(log_joint, is_allowed)
        losses.append(-log_density.mean())
        if has_converged(losses, tol):
            break
    assignments = np.where(covers[:, clusters], mixture.infer_factors(X)[0], -np.inf).argmax(axis=0)
    adjacent = _expand_adjacency(_build_cluster_adjacency(graph, assignments, len(log_joint)))
    status = np.array(losses), has_converged(losses, tol)
    return MixtureFit(X, graph, mixture, sample, assignments, adjacent, min_noise, *status)


def has_converged(losses: Sequence[float], tol: float) -> bool:
    """Return whether the last step decreased the loss by less than ``tol``."""
    return len(losses) > 1 and bool(losses[-2] - losses[-1] < tol)


def regress_charts(
    X: Array, responsibilities: Array, latent: Array, latent_covariances: Array, min_noise: float
) -> tuple[Mixture, Array, Array]:
    """Run the M-step: fit the mixture to each row's responsibilities and latent coordinates.

    ``latent`` has shape (factors, rows), for each chart or for all; ``latent_covariances`` is its
    mean posterior covariance in each chart. Also return the centers and frames for which
    latent = center + frame z, where z are the new factors.
    """
    counts = responsibilities.sum(axis=1)
    weights = responsibilities / counts[:, None]
    means = weights @ X
    centers = latent @ weights[:, :, None]
    centered = latent - centers
    weighted = centered * weights[:, None]
    frames = np.linalg.cholesky(weighted @ centered.mT + latent_covariances)
    cross_covariances = (weighted.reshape(-1, len(X)) @ X).reshape(*weighted.shape[:2], -1)
    loadings = np.linalg.solve(frames, cross_covariances)
    noise = weights @ X**2 - means**2 - (loadings**2).sum(axis=1)
    mixture = Mixture(counts / len(X), means, loadings, np.maximum(noise, min_noise))
    return mixture, centers[:, :, 0], frames


def fit_local_ppca(X: Array, responsibilities: Array, rank: int, min_noise: float) -> Mixture:
    """Fit each chart in closed form, by PPCA of the rows weighted by its responsibilities."""
    chart_count, feature_count = len(responsibilities), X.shape[1]
    means, noise = np.empty((2, chart_count, feature_count))
    loadings = np.empty((chart_count, rank, feature_count))
    for chart, row_weights in enumerate(responsibilities):
        members = np.flatnonzero(row_weights > _MIN_RELATIVE_WEIGHT * row_weights.max())
        rows, weights = X[members], row_weights[members] / row_weights[members].sum()
        means[chart] = weights @ rows
        rows -= means[chart]
        rows *= np.sqrt(weights)[:, None]
        covariance = rows.T @ rows
        variances, axes = compute_dense_eigenpairs(covariance, rank)
        residual = (covariance.trace() - variances.sum()) / max(1, feature_count - rank)
        noise[chart] = noise_variance = max(residual, min_noise)
        loadings[chart] = axes * np.sqrt(np.maximum(variances - noise_variance, min_noise))[:, None]
    return Mixture(responsibilities.mean(axis=1), means, loadings, noise)


def _cluster_graph(
    X: Array, graph: drkit.KnnGraph, cluster_count: int, rng: np.random.Generator
) -> Array:
    """Label the rows by k-means under geodesic distance, so that no cluster spans a fold."""
    adjacency = graph.to_sparse()

    def assign_clusters(centers: Array) -> Array:
        sources = dijkstra(adjacency, False, centers, return_predecessors=True, min_only=True)[2]
        return np.unique(sources, return_inverse=True)[1]

    # With random centers, a dense cluster may get so many charts that none overlaps the rest. The
    # max-min centers come from a sample, which holds few outliers.
    candidates = select_random_landmarks(len(X), _CANDIDATES_PER_CENTER * cluster_count, rng)
    clusters = assign_clusters(candidates[select_covering_rows(X[candidates], cluster_count, rng)])
    for _ in range(_LLOYD_STEPS):
        sizes = np.bincount(clusters)
        averaging = sparse.csr_array((1 / sizes[clusters], (clusters, np.arange(len(X)))))
        squared_distances = np.square(X - (averaging @ X)[clusters]).sum(axis=1)
        centers = np.lexsort((squared_distances, clusters))[np.cumsum(sizes) - sizes]
        clusters = assign_clusters(centers)
    return clusters


def _build_cluster_adjacency(graph: drkit.KnnGraph, clusters: Array, cluster_count: int) -> Array:
    """Flag each pair of clusters that an edge of the graph joins, and the diagonal."""
    adjacency = np.eye(cluster_count, dtype=bool)
    adjacency[clusters[:, None], clusters[graph.indices]] = True
    return adjacency | adjacency.T


def _expand_adjacency(adjacency: Array) -> Array:
    """Flag the pairs of charts within two hops, or three if most pairs are within two.

    Such data has no distant folds to separate, and the restriction would only isolate a cluster.
    """
    two_hops: Array = adjacency @ adjacency
    return adjacency @ two_hops if two_hops.mean() > 0.5 else two_hops
