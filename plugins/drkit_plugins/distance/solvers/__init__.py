"""The parts of this family that need SciPy or numba."""
