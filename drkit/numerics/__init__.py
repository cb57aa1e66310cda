"""Numerical building blocks of the first-party methods, supported for every plugin.

Write ``from drkit import numerics`` and call ``numerics.<name>``: each name is imported at its
first use, so that listing the methods loads neither SciPy nor numba.
"""

import lazy_loader

# __init__.pyi lists the public names.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
