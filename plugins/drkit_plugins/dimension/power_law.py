"""Estimators that fit a power law on a random sample of the rows."""

from collections.abc import Callable
from typing import Annotated

import numpy as np
import pydantic

import drkit
from drkit.numerics import Array
from drkit_plugins.dimension import solvers
from drkit_plugins.dimension.base import IntrinsicEstimator, build_dimension, fit_exponent

SampleSize = Annotated[int, pydantic.Field(ge=8, le=10_000, description="Maximum sample size.")]


class CorrelationDimension(IntrinsicEstimator):
    """From the fraction of pairs within r, which grows as r^d (Grassberger and Procaccia 1983).

    The dimension is the limit of that exponent as r tends to 0, and on real data the exponent
    depends on r. By default it is fitted over the radii within which a row has 1 to 10 neighbors on
    average. scikit-dimension's `CorrInt` takes the median distances to the 10th and the 20th
    neighbor, which `neighbor_ranks=(10, 20)` reproduces on up to `n_samples` distinct rows.

    Those larger radii reach more of the data's boundary, and usually give a lower estimate: 3.1
    against 6.1 on 1,500 MNIST images, and 13.2 against 14.3 on 1,500 rows of a 20-dimensional cube.
    They are less sensitive to noise: 1.1 against 1.9 on 1,000 rows of `datasets.helix`.
    """

    name = "correlation_dimension"
    aliases = ("corr_dim",)
    n_samples: SampleSize = 2500
    neighbor_ranks: tuple[pydantic.PositiveInt, pydantic.PositiveInt] | None = pydantic.Field(
        None,
        description="Two ranks k1 < k2: the radii are the median distances to those neighbors. "
        "None is 12 radii that hold 1 to 10 neighbors on average.",
    )

    def estimate(self, task: drkit.Task, method: drkit.Method | None) -> drkit.Dimension:
        distances = self.compute_sample_distances(task, self.n_samples)
        n = len(distances)
        pairs = distances[np.triu(np.ones((n, n), bool), 1)]
        if ranks := self.neighbor_ranks:
            if not ranks[0] < ranks[1] < n:
                raise task.refusal(
                    f"needs neighbor_ranks with k1 < k2 < {n}, the sample size; got {ranks}"
                )
            radii = np.median(np.partition(distances, ranks, axis=1)[:, ranks], axis=0)
            counts = np.array([np.count_nonzero(pairs < radius) for radius in radii])
        else:
            counts = np.unique(np.geomspace(n / 2, min(5 * n, len(pairs) / 2), 12).astype(int))
            radii = np.sort(np.partition(pairs, counts[-1])[: counts[-1]])[counts - 1]
        curve = {"radius": radii, "pair_share": (fractions := counts / len(pairs))}
        return build_dimension(task, fit_exponent(fractions, radii), **curve)


class PackingNumbers(IntrinsicEstimator):
    """From the number of rows in an r-separated subset, which falls as r^-d (Kegl 2002).

    A sample has too few rows to fill a fine packing, which would bias the estimate downward. Each
    packing is therefore drawn from twice as many rows as it keeps, so all have the same bias.
    """

    name = "packing_numbers"
    n_samples: SampleSize = 2000

    def estimate(self, task: drkit.Task, method: drkit.Method | None) -> drkit.Dimension:
        distances = self.compute_sample_distances(task, self.n_samples)
        sizes, radii = _average_subsets(solvers.find_halving_radius, distances, task.rng, 1 / 8)
        exponent = fit_exponent(sizes / 2, radii)
        return build_dimension(task, -exponent, radius=radii, packing_number=sizes / 2)


class SpanningTree(IntrinsicEstimator):
    """From the geodesic minimum spanning tree of m rows, whose length grows as m^(1 - 1/d).

    The estimator of Costa and Hero 2004.
    """

    name = "gmst"
    aliases = ("spanning_tree", "geodesic_spanning_tree")
    n_neighbors: int = pydantic.Field(20, ge=2, description="Neighbors per row in the graph.")
    n_samples: SampleSize = 1500

    def estimate(self, task: drkit.Task, method: drkit.Method | None) -> drkit.Dimension:
        distances = self.compute_sample_distances(task, self.n_samples)
        paths = solvers.compute_geodesics(distances, task.limit("n_neighbors", len(distances) - 1))
        sizes, lengths = _average_subsets(solvers.compute_tree_length, paths, task.rng, 1 / 4)
        return build_dimension(task, 1 - fit_exponent(sizes, lengths), n_rows=sizes, length=lengths)


def _average_subsets(
    statistic: Callable[[Array], float], D: Array, rng: np.random.Generator, min_fraction: float
) -> tuple[Array, Array]:
    """Return five subset sizes, and the mean statistic of random submatrices of the distances D."""
    n = len(D)
    sizes = np.unique(np.geomspace(max(4, n * min_fraction), n, 5).round().astype(int))
    means = np.empty(len(sizes))
    for i, size in enumerate(sizes):
        subsets = (rng.permutation(n)[:size] for _ in range(1 + 6 * (n - size) // size))
        means[i] = np.mean([statistic(D[np.ix_(rows, rows)]) for rows in subsets])
    return sizes, means
