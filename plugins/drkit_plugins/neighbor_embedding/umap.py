from dataclasses import replace

import drkit
from drkit_plugins.neighbor_embedding.base import TRAITS
from drkit_plugins.neighbor_embedding.umap_base import MAX_SMALL_DATA_ROWS, FuzzyEmbedding

# A heuristic: on so few rows, half the epochs give an embedding of the same quality.
_MAX_SHORT_RUN_ROWS = 250


class UMAP(FuzzyEmbedding):
    """Compact clusters from a neighbor graph, for visualization or as features.

    Neighbors attract and randomly sampled rows repel. It separates clusters more clearly than
    t-SNE, preserves fewer of the very nearest neighbors, and supports any number of components. The
    sizes of clusters and the distances between them carry little information. It uses y only with
    `supervised=True`.

    `n_epochs=None` is 200 up to 250 rows and 400 up to 10,000. Above that it is 200, or up to 300
    for a curve or a surface. In umap-learn's engine it is 500 up to 10,000 rows and 200 above.
    `transform` optimizes each new row against the fixed embedding, and the model stores the
    training rows.

    Departures from the paper: the fuzzy graph and the similarity curve are those of the authors'
    umap-learn, and the optimizer is not. Every edge acts in every epoch through Adam, where
    umap-learn samples edges for stochastic gradient descent. The attraction is softened at short
    distances, and a curve or a surface has an additional quadratic attraction in the early epochs.
    With over 500 rows and several components, the repulsion starts weak, peaks, and ends at
    umap-learn's, or at 2.8 times that above 10,000 rows; a curve or a surface has no peak. The
    default initialization is smoothed PCA. `engine="umap-learn", init="spectral"` runs the original
    optimizer from a spectral embedding.
    """

    name = "umap"
    axis_prefix = "UMAP "
    traits = replace(TRAITS, view_only=False, reference="McInnes, Healy and Melville 2018")

    def get_default_epochs(self, task: drkit.Task, flatness: float) -> int:
        is_large = task.n_rows > MAX_SMALL_DATA_ROWS
        if self.engine == "umap-learn":
            return 200 if is_large else 500
        if is_large:  # The fewest that reach umap-learn's recall in the benchmarks.
            return 200 + round(100 * flatness)
        return 200 if task.n_rows <= _MAX_SHORT_RUN_ROWS else 400
