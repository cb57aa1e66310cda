"""Quality measures."""

import drkit
from drkit_plugins.measures.distances import DistanceRankCorrelation, Stress, TripletAccuracy
from drkit_plugins.measures.labels import (
    CentroidRankCorrelation,
    ClusterAgreement,
    LabelContinuity,
    LabelTrustworthiness,
)
from drkit_plugins.measures.neighborhoods import (
    Continuity,
    NeighborRecall,
    RowTrustworthiness,
    Trustworthiness,
)
from drkit_plugins.measures.reconstruction import ReconstructionError
from drkit_plugins.measures.rnx import RnxArea, RnxCurve


@drkit.hookimpl
def drkit_measures() -> list[type[drkit.Measure]]:
    return [
        Trustworthiness,
        Continuity,
        NeighborRecall,
        RnxArea,
        DistanceRankCorrelation,
        Stress,
        TripletAccuracy,
        CentroidRankCorrelation,
        LabelTrustworthiness,
        LabelContinuity,
        ClusterAgreement,
        ReconstructionError,
        RnxCurve,
        RowTrustworthiness,
    ]
