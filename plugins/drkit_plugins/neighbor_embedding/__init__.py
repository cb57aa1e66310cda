"""Neighbor embeddings: neighbors attract each other, and all other rows repel."""

import drkit
from drkit_plugins.neighbor_embedding.densmap import DensMAP
from drkit_plugins.neighbor_embedding.pacmap import PaCMAP
from drkit_plugins.neighbor_embedding.sne import SNE
from drkit_plugins.neighbor_embedding.symmetric_sne import SymmetricSNE
from drkit_plugins.neighbor_embedding.tsne import TSNE
from drkit_plugins.neighbor_embedding.umap import UMAP


@drkit.hookimpl
def drkit_methods() -> list[type[drkit.Method]]:
    return [TSNE, SNE, SymmetricSNE, UMAP, DensMAP, PaCMAP]
