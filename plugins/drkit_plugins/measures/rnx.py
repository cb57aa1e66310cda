"""Neighborhood preservation at every size (Lee, Peluffo-Ordonez and Verleysen 2015)."""

import numpy as np

import drkit
from drkit.numerics import Array


class RnxCurve(drkit.Measure):
    """For K = 1 .. n-2, the fraction of K neighbors preserved, scaled so that chance is 0."""

    name = "rnx_curve"
    scalar = False

    def measure(self, embedding: drkit.Embedding) -> Array:
        n_others, sizes = embedding.n_rows - 1, np.arange(1, embedding.n_rows - 1)
        return np.asarray((n_others * embedding.overlap_curve[:-1] - sizes) / (n_others - sizes))


class RnxArea(drkit.Measure):
    """The area under the R_NX curve against log K. 1 is best; chance is 0."""

    name = "rnx_auc"
    group = "local"

    def measure(self, embedding: drkit.Embedding) -> float:
        curve = RnxCurve().measure(embedding)
        return float(np.average(curve, weights=1 / np.arange(1, len(curve) + 1)))
