"""The built-in benchmark suite: labeled data sets that need no download."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from drkit.core.inputs.validation import check_integer
from drkit.datasets import manifolds
from drkit.datasets.cells import demo
from drkit.errors import InputError, format_list, format_suggestion
from drkit.numerics import Array

# Rows. Heuristic: enough to sample a manifold, and few enough for a run of a minute.
DEFAULT_MAX_ROWS = 500


def build_benchmark_suite(
    names: Iterable[str] | None = None, max_rows: int = DEFAULT_MAX_ROWS
) -> dict[str, dict[str, Any]]:
    """Build the ``datasets`` argument of `drkit.run_benchmark` from bundled and synthetic data.

    The real data sets are scikit-learn's ``iris``, ``wine``, ``breast_cancer`` and ``digits``. The
    simulated ones are ``cells`` (`demo`), ``noisy_classes`` (5 classes in 8 of 100 columns),
    ``hierarchy`` (clusters of clusters in 50 columns) and ``counts`` (logarithms of word counts in
    300 columns). The manifolds are ``swiss_roll``, ``broken_swiss_roll``, ``helix``,
    ``twin_peaks``, ``clusters``, ``intersecting`` and ``difficult``.

    Parameters
    ----------
    names : iterable of str, optional
        The data sets to include. By default, all 15.
    max_rows : int, default 500
        The size of the synthetic data sets, and of the subsample of a larger real one.

    Returns
    -------
    dict of str to dict
        Each data set with its options. Those with columns in different units are standardized.
    """
    max_rows = check_integer("max_rows", max_rows, 3)
    names = list(_BUILDERS) if names is None else [names] if isinstance(names, str) else list(names)
    for name in names:
        if not isinstance(name, str) or name not in _BUILDERS:
            hint = format_suggestion(str(name), _BUILDERS) or f" See {format_list(_BUILDERS, 20)}."
            raise InputError(f"There is no built-in data set {name!r}.{hint}")
    return {
        name: {
            "data": _BUILDERS[name](max_rows),
            "target": "labels",
            "standardize": name in ("wine", "breast_cancer", "cells"),
            "max_rows": max_rows,
        }
        for name in names
    }


def _load_bundled(name: str, row_count: int) -> Any:
    from sklearn import datasets

    return getattr(datasets, f"load_{name}")(return_X_y=True)


def _read_cells(row_count: int) -> Any:
    return demo()


def _sample_noisy_classes(row_count: int) -> tuple[Array, Array]:
    """The directions of largest variance are noise, which only the labels can reveal."""
    rng, labels = np.random.default_rng(1), np.arange(row_count) % 5
    centers = 1.5 * rng.normal(size=(5, 8))
    X = rng.normal(size=(row_count, 100)) * np.linspace(1, 2.5, 100)
    X[:, :8] += centers[labels]
    return X, labels


def _sample_hierarchy(row_count: int) -> tuple[Array, Array]:
    rng, labels = np.random.default_rng(2), np.arange(row_count) % 12
    centers = 3 * rng.normal(size=(3, 50)).repeat(4, axis=0) + 0.7 * rng.normal(size=(12, 50))
    return centers[labels] + rng.normal(size=(row_count, 50)), labels


def _sample_counts(row_count: int) -> tuple[Array, Array]:
    """Each document mixes 6 topics and has its own length. Its label is its main topic."""
    rng = np.random.default_rng(3)
    topics = rng.dirichlet(np.full(300, 0.2), 6)
    mixtures = rng.dirichlet(np.full(6, 0.3), row_count)
    lengths = rng.lognormal(4.5, 0.5, (row_count, 1))
    return np.log1p(rng.poisson(lengths * mixtures @ topics)), mixtures.argmax(axis=1)


_BUILDERS: dict[str, Callable[[int], Any]] = {
    **{name: partial(_load_bundled, name) for name in ("iris", "wine", "breast_cancer", "digits")},
    "cells": _read_cells,
    "noisy_classes": _sample_noisy_classes,
    "hierarchy": _sample_hierarchy,
    "counts": _sample_counts,
    "swiss_roll": manifolds.swiss_roll,
    "broken_swiss_roll": manifolds.broken_swiss_roll,
    "helix": manifolds.helix,
    "twin_peaks": manifolds.twin_peaks,
    "clusters": manifolds.clusters,
    "intersecting": manifolds.intersecting,
    "difficult": manifolds.difficult,
}
DATASET_NAMES = tuple(_BUILDERS)
