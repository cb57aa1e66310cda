"""Example data: a demo table, manifolds with known coordinates, and a benchmark suite."""

from drkit.datasets.cells import DEMO_PATH, demo
from drkit.datasets.manifolds import (
    Manifold,
    broken_swiss_roll,
    changing_swiss_roll,
    clusters,
    difficult,
    helix,
    intersecting,
    swiss_roll,
    twin_peaks,
)
from drkit.datasets.suite import build_benchmark_suite

__all__ = [
    "DEMO_PATH",
    "Manifold",
    "broken_swiss_roll",
    "build_benchmark_suite",
    "changing_swiss_roll",
    "clusters",
    "demo",
    "difficult",
    "helix",
    "intersecting",
    "swiss_roll",
    "twin_peaks",
]
