from dataclasses import replace

from drkit_plugins.neighbor_embedding.base import TRAITS
from drkit_plugins.neighbor_embedding.sne_base import StochasticEmbedding


class SNE(StochasticEmbedding):
    """Stochastic neighbor embedding, the predecessor of t-SNE.

    Each row has a Gaussian distribution over its neighbors, in the data and in the embedding, and
    the method minimizes the mean KL divergence between the two. It shows a smooth continuum well,
    but crowds clusters together, which t-SNE does not. `solver="auto"` sums the repulsion exactly
    up to 500 rows, and on a grid above that.

    Departures from the paper: affinities cover only the nearest 3 x `perplexity` rows, and the
    initialization and the optimizer are those of `tsne`. Data with over 100 columns is first
    reduced to 50 principal components. A note reports that step and the grid, which
    `pca_components=None` and `solver="exact"` turn off.
    """

    name = "sne"
    aliases = ("stochastic_neighbor_embedding",)
    traits = replace(TRAITS, max_components=3, reference="Hinton and Roweis 2002")
    conditional = True
