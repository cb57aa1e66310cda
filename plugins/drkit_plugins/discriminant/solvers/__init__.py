"""Solvers of the family. Each name loads at its first use, as most need SciPy or numba."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
