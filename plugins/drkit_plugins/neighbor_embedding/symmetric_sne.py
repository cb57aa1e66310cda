from dataclasses import replace

from drkit_plugins.neighbor_embedding.base import TRAITS
from drkit_plugins.neighbor_embedding.sne_base import StochasticEmbedding


class SymmetricSNE(StochasticEmbedding):
    """SNE with one joint probability for each pair of rows.

    It minimizes a single KL divergence between joint distributions, as t-SNE does, but with
    Gaussian similarities in the embedding, so clusters stay crowded together. `solver="auto"` sums
    the repulsion exactly up to 500 rows, and on a grid above that.

    Departures from the paper: affinities cover only the nearest 3 x `perplexity` rows, and the
    initialization and the optimizer are those of `tsne`. Data with over 100 columns is first
    reduced to 50 principal components. A note reports that step and the grid, which
    `pca_components=None` and `solver="exact"` turn off.
    """

    name = "symmetric_sne"
    aliases = ("SymSNE",)
    traits = replace(TRAITS, max_components=3, reference="Cook, Sutskever, Mnih and Hinton 2007")
