"""Principal components of counts, categories and mixed tables, under chi-squared weights."""

import drkit
from drkit_plugins.correspondence.correspondence_analysis import CorrespondenceAnalysis
from drkit_plugins.correspondence.famd import FAMD
from drkit_plugins.correspondence.mca import MCA


@drkit.hookimpl
def drkit_methods() -> list[type[drkit.Method]]:
    return [CorrespondenceAnalysis, MCA, FAMD]
