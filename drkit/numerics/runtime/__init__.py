"""Threads, compilation, memory limits and SIMD instructions."""

import time

import lazy_loader

#: When drkit's core loaded this package, which is before it loads any plugin or kernel. A source
#: file that changed after this time may differ from the code in memory.
IMPORT_TIME_NS = time.time_ns()

# drkit.numerics exports simd as a module.
__getattr__ = lazy_loader.attach(__name__, submodules=["simd"])[0]
