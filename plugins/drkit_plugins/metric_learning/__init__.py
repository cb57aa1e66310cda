"""Metric learning: linear projections under which a row's neighbors have its label."""

import drkit
from drkit_plugins.metric_learning.lmnn import LMNN
from drkit_plugins.metric_learning.mcml import MCML
from drkit_plugins.metric_learning.nca import NCA


@drkit.hookimpl
def drkit_methods() -> list[type[drkit.Method]]:
    return [NCA, MCML, LMNN]
