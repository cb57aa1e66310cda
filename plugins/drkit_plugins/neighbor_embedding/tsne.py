from dataclasses import replace

import drkit
from drkit.numerics import Array
from drkit_plugins.neighbor_embedding import sne_base, solvers
from drkit_plugins.neighbor_embedding.base import TRAITS


class TSNE(sne_base.StochasticEmbedding):
    """A visualization that preserves each row's nearest neighbors.

    Neighbors attract and all rows repel, under a heavy-tailed similarity that separates clusters.
    It is the first choice for viewing fine structure. The sizes of clusters and the distances
    between them carry little information, and the scores are not suitable as features for another
    model. `tether` is a weak penalty toward the initialization that keeps weakly connected
    clusters from drifting; `tether=0` is the published objective.

    `solver="auto"` sums the repulsion exactly up to 3,000 rows. Above that it uses an FFT on a
    grid, or a k-d tree in three dimensions, and merges the weakest affinities into fewer
    edges. `transform` optimizes each new row against the fixed embedding, and the model stores the
    training rows.

    Departures from the paper: as in scikit-learn's default, affinities cover only the nearest 3 x
    `perplexity` rows, and the initialization is PCA. Unlike there, that count falls by up to half
    where the graph would exceed 500 million edges, data with over 100 columns is first reduced to
    50 principal components, `tether` adds a penalty, the early exaggeration is shorter and decays
    gradually, the momentum is 0.9 throughout, and steps are clipped. A note reports the PCA step
    and the approximate solver. `pca_components=None`, `tether=0` and `solver="exact"` turn these
    three off.
    """

    name = "tsne"
    axis_prefix = "t-SNE "
    traits = replace(TRAITS, max_components=3, reference="van der Maaten and Hinton 2008")
    initial_std = 0.1
    max_exact_rows = 3000
    sparsify_threshold = 0.4  # A heuristic: higher leaves fewer edges, and coarser affinities.

    early_exaggeration: sne_base.EarlyExaggeration = 12.0
    early_exaggeration_iter: sne_base.EarlyExaggerationIter = 100
    tether: sne_base.Tether = 0.15

    def build_forces(
        self, task: drkit.Task, edges: solvers.Edges, positions: Array
    ) -> tuple[solvers.EdgeForces, solvers.Repulsion]:
        attraction = solvers.EdgeForces(edges, solvers.Potential.CAUCHY)
        if self.is_exact(task):
            return attraction, solvers.ExactRepulsion(positions, task.n_rows)
        if task.n_components == 3:
            return attraction, solvers.TreeRepulsion(positions, task.n_rows)
        return attraction, solvers.FftRepulsion(positions, task.n_rows, task.n_components)
