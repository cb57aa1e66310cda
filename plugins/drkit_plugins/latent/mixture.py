"""A mixture of factor analyzers, and the map that averages affine functions of their factors.

Each analyzer is a chart: a linear patch of the manifold, with the factors as its coordinates.
Arrays over rows have the chart as first axis and the row as last, so that one matrix product
serves all charts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np

import drkit
from drkit.numerics import Array, Matrix, run_blocks

_BLOCK_ENTRIES = 2**17  # 1 MiB of float64. A heuristic, so that a block stays in the CPU cache.
_MIN_EXPONENT = -40.0  # exp(-40) = 4e-18 is below the float64 round-off of a sum of 1.
# In nats, between the first and the last chart that must overlap on a row. A heuristic: a smaller
# value couples the charts more strongly, and makes them less local.
_MAX_LOG_RATIO = 2.0


@dataclass(frozen=True, eq=False, repr=False)
class Mixture:
    """With probability weights[c], x = means[c] + z loadings[c] + noise, for standard normal z."""

    weights: Array  #: (charts,)
    means: Array  #: (charts, features)
    loadings: Array  #: (charts, factors, features)
    noise: Array  #: variances, (charts, features)

    @cached_property
    def precisions(self) -> Array:
        """The posterior precision of each chart's factors, which is the same for every row."""
        scaled = self.loadings / self.noise[:, None]
        return np.asarray(np.eye(scaled.shape[1]) + scaled @ self.loadings.mT)

    @cached_property
    def covariances(self) -> Array:
        """The posterior covariance of each chart's factors."""
        return np.linalg.inv(self.precisions)

    def infer_factors(self, X: Array) -> tuple[Array, Array]:
        """Return log p(x, chart) as (charts, rows), and E[z] as (charts, factors, rows)."""
        chart_count, factor_count, feature_count = self.loadings.shape
        scaled = self.loadings / self.noise[:, None]
        projected = (scaled.reshape(-1, feature_count) @ X.T).reshape(chart_count, factor_count, -1)
        projected -= scaled @ self.means[:, :, None]
        factors = self.covariances @ projected
        # By Woodbury's identity, the squared Mahalanobis distance is that under the noise alone,
        # minus projected . factors.
        log_joint = np.hstack([-0.5 / self.noise, self.means / self.noise]) @ np.hstack([X**2, X]).T
        log_joint += 0.5 * np.einsum("cfn,cfn->cn", projected, factors)
        constants = (self.means**2 / self.noise + np.log(2 * np.pi * self.noise)).sum(axis=1)
        constants += np.linalg.slogdet(self.precisions)[1]
        log_joint += (np.log(self.weights) - 0.5 * constants)[:, None]
        return log_joint, factors


@dataclass(frozen=True, eq=False, repr=False)
class MixtureMap(Mixture, drkit.Map):
    """x -> sum_c r_c(x) (centres[c] + frames[c] z_c(x)), for responsibilities r and factors z.

    Only a row's most likely chart and those adjacent to it are responsible for the row. The plane
    of a distant chart may intersect the data, and must not contribute.
    """

    key = "mixture"
    centres: Array  #: (charts, outputs)
    frames: Array  #: (charts, outputs, factors)
    adjacent: Array  #: (charts, charts)
    overlap: int  #: as in `temper_responsibilities`; with 1, r_c(x) is the posterior of chart c

    @classmethod
    def from_mixture(
        cls, mixture: Mixture, centers: Array, frames: Array, adjacent: Array, overlap: int = 1
    ) -> Self:
        parameters = (mixture.weights, mixture.means, mixture.loadings, mixture.noise)
        return cls(*parameters, centers, frames, adjacent, overlap)

    @property
    def kind(self) -> Literal["exact"]:
        return "exact"

    def transform(self, X: Matrix) -> Array:
        def transform_block(start: int, stop: int) -> Array:
            log_joint, factors = self.infer_factors(np.asarray(X[start:stop], np.float64))
            is_allowed = self.adjacent[:, log_joint.argmax(axis=0)]
            weights = temper_responsibilities(log_joint, is_allowed, self.overlap)
            linear_term = np.tensordot(factors * weights[:, None], self.frames, ((0, 1), (0, 2)))
            return np.asarray(linear_term + weights.T @ self.centres)

        block_size = max(64, _BLOCK_ENTRIES // self.loadings[:, :, 0].size)
        return np.vstack(run_blocks(transform_block, X.shape[0], block_size))


def compute_responsibilities(log_joint: Array, is_allowed: Array) -> tuple[Array, Array]:
    """Return the softmax over each row's allowed charts, and the log of its normalizer.

    No responsibility is exactly 0, so that every chart has a mean, and none is subnormal, which
    would slow matrix products.
    """
    weights = np.where(is_allowed, log_joint, -np.inf)
    maximum = weights.max(axis=0)
    weights -= maximum
    np.exp(np.maximum(weights, _MIN_EXPONENT, out=weights), out=weights)
    totals = weights.sum(axis=0)
    weights /= totals
    return weights, maximum + np.log(totals)


def temper_responsibilities(log_joint: Array, is_allowed: Array, overlap: int) -> Array:
    """Raise each row's temperature until its ``overlap`` most likely charts all have weight.

    In high dimensions, one chart takes nearly all of a row's posterior, and nothing couples the
    charts to be aligned.
    """
    ranked = np.sort(np.where(is_allowed, log_joint, -np.inf), axis=0)
    last = np.take_along_axis(ranked, -np.minimum(overlap, is_allowed.sum(axis=0))[None], axis=0)
    temperature = np.maximum((ranked[-1] - last) / _MAX_LOG_RATIO, 1)
    return compute_responsibilities(log_joint / temperature, is_allowed)[0]
