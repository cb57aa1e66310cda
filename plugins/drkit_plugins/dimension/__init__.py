"""Dimension estimators: from the covariance spectrum, and from the growth of neighborhoods."""

import drkit
from drkit_plugins.dimension.minka import Minka
from drkit_plugins.dimension.neighbors import MaximumLikelihood, NearestNeighbor, TwoNN
from drkit_plugins.dimension.power_law import CorrelationDimension, PackingNumbers, SpanningTree
from drkit_plugins.dimension.spectrum import Eigenvalues, Elbow, Parallel, Variance


@drkit.hookimpl
def drkit_dimension_estimators() -> list[type[drkit.DimensionEstimator]]:
    return [
        Parallel,
        Variance,
        Elbow,
        Eigenvalues,
        Minka,
        MaximumLikelihood,
        TwoNN,
        NearestNeighbor,
        CorrelationDimension,
        PackingNumbers,
        SpanningTree,
    ]
