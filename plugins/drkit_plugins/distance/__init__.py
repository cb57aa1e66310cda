"""Methods that preserve the distances between rows: direct, geodesic or diffusion distances."""

import drkit
from drkit_plugins.distance.isomap import Isomap
from drkit_plugins.distance.landmark_isomap import LandmarkIsomap
from drkit_plugins.distance.mds import ClassicalMDS
from drkit_plugins.distance.metric_mds import MetricMDS
from drkit_plugins.distance.nonmetric_mds import NonmetricMDS
from drkit_plugins.distance.phate import PHATE
from drkit_plugins.distance.sammon import Sammon
from drkit_plugins.distance.spe import StochasticProximityEmbedding


@drkit.hookimpl
def drkit_methods() -> list[type[drkit.Method]]:
    return [
        ClassicalMDS,
        MetricMDS,
        NonmetricMDS,
        Sammon,
        StochasticProximityEmbedding,
        Isomap,
        LandmarkIsomap,
        PHATE,
    ]
