"""The family's numerical code. It imports SciPy and numba, so each name loads at its first use."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
