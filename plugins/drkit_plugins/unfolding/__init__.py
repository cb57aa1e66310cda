"""Methods that unfold a neighbor graph by a semidefinite program, without an external solver."""

import drkit
from drkit_plugins.unfolding.conformal_eigenmaps import ConformalEigenmaps
from drkit_plugins.unfolding.fast_mvu import FastMVU
from drkit_plugins.unfolding.landmark_mvu import LandmarkMVU
from drkit_plugins.unfolding.mvu import MVU


@drkit.hookimpl
def drkit_methods() -> list[type[drkit.Method]]:
    return [MVU, LandmarkMVU, FastMVU, ConformalEigenmaps]
