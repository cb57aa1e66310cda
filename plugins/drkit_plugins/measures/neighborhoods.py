"""Measures of each row's k nearest neighbors (Venna and Kaski 2001)."""

import numpy as np

import drkit
from drkit.numerics import Array


class Trustworthiness(drkit.Measure):
    """How near in the data the neighbors in the embedding are. 1 is best; chance is 0.5."""

    name = "trustworthiness"
    group = "local"

    def measure(self, embedding: drkit.Embedding) -> float:
        return float(_score_rows(embedding.data_ranks, embedding.n_rows).mean())


class Continuity(drkit.Measure):
    """How near in the embedding the neighbors in the data are. 1 is best; chance is 0.5."""

    name = "continuity"
    group = "local"

    def measure(self, embedding: drkit.Embedding) -> float:
        return float(_score_rows(embedding.embedding_ranks, embedding.n_rows).mean())


class NeighborRecall(drkit.Measure):
    """The fraction of each row's nearest neighbors that the embedding preserves."""

    name = "neighbor_recall"
    group = "local"
    aliases = ("recall", "neighbour_recall")

    def measure(self, embedding: drkit.Embedding) -> float:
        return float(np.mean(embedding.data_ranks <= embedding.n_neighbors))


class RowTrustworthiness(drkit.Measure):
    """The trustworthiness of each row; NaN for a row outside the sample."""

    name = "row_trustworthiness"
    scalar = False

    def measure(self, embedding: drkit.Embedding) -> Array:
        values = np.full(embedding.n_rows, np.nan)
        values[embedding.rows] = _score_rows(embedding.data_ranks, embedding.n_rows)
        return values


def _score_rows(ranks: Array, n: int) -> Array:
    """Compute 1 - sum_j max(0, rank_j - k), with the sum relative to the k farthest rows."""
    k = ranks.shape[1]
    return np.asarray(1 - np.maximum(ranks - k, 0).sum(axis=1) / (k * (2 * n - 3 * k - 1) / 2))
