"""Combine the aligned charts of all connected components into one encoder and one decoder."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from drkit.numerics import Array, arrange_normalized_components, list_component_rows
from drkit_plugins.latent.mixture import Mixture, MixtureMap
from drkit_plugins.latent.solvers.alignment import AlignedCharts
from drkit_plugins.latent.solvers.mixture_ppca import regress_charts

# Relative to the variance of the scores. A heuristic that keeps the covariance of each chart's
# scores invertible, and is too small to smooth the decoder.
_JITTER = 1e-6


def build_chart_maps(
    X: Array, component_labels: Array, alignments: list[AlignedCharts]
) -> tuple[MixtureMap, MixtureMap]:
    """Build the encoder and the decoder, with the connected components laid out without overlap."""
    components = list(zip(list_component_rows(component_labels), alignments, strict=True))
    local_scores = np.empty((len(X), alignments[0].mapping.centres.shape[1]))
    for rows, charts in components:
        local_scores[rows] = charts.mapping.transform(X[rows])
    scores = arrange_normalized_components(local_scores, component_labels)
    encoders, decoders = [], []
    for rows, charts in components:
        local, arranged, mapping = local_scores[rows], scores[rows], charts.mapping
        scale = np.sqrt(arranged.var(axis=0).sum() / (local.var(axis=0).sum() or 1))
        centers = scale * (mapping.centres - local.mean(axis=0)) + arranged.mean(axis=0)
        weights, frames = mapping.weights * len(rows) / len(X), scale * mapping.frames
        encoders.append(replace(mapping, weights=weights, centres=centers, frames=frames))
        sample = rows[charts.sample]
        decoders.append(_fit_decoder(X[sample], scores[sample], charts.responsibilities, weights))
    return _concatenate_maps(encoders), _concatenate_maps(decoders)


def _fit_decoder(X: Array, scores: Array, responsibilities: Array, weights: Array) -> MixtureMap:
    """Model E[x] given the scores: in each chart, they are Gaussian and x is affine in them."""
    chart_count, k = len(weights), scores.shape[1]
    jitter = _JITTER * (scores.var() or 1)
    experts, centers, frames = regress_charts(X, responsibilities, scores.T, jitter * np.eye(k), 0)
    gate = Mixture(weights, centers, frames.mT, np.full((chart_count, k), jitter))
    adjacent = np.ones((chart_count, chart_count), bool)
    return MixtureMap.from_mixture(gate, experts.means, experts.loadings.mT, adjacent)


def _concatenate_maps(mappings: list[MixtureMap]) -> MixtureMap:
    """Concatenate the charts. Those of different mappings are not adjacent."""
    names = ("weights", "means", "loadings", "noise", "centres", "frames")
    arrays = {name: np.concatenate([getattr(part, name) for part in mappings]) for name in names}
    adjacent = block_diag(*(part.adjacent for part in mappings))
    return MixtureMap(**arrays, adjacent=adjacent, overlap=mappings[0].overlap)
