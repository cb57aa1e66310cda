"""Latent variable models, each with a mapping for new rows and an inverse mapping."""

import drkit
from drkit_plugins.latent.autoencoder import Autoencoder
from drkit_plugins.latent.cfa import CFA
from drkit_plugins.latent.gplvm import GPLVM
from drkit_plugins.latent.llc import LLC
from drkit_plugins.latent.manifold_charting import ManifoldCharting


@drkit.hookimpl
def drkit_methods() -> list[type[drkit.Method]]:
    return [LLC, ManifoldCharting, CFA, GPLVM, Autoencoder]
