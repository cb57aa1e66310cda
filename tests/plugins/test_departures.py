"""A fit reports where it departs from its paper: in its docstring, and by size in a note."""

from importlib import import_module

import numpy as np
import pytest

import drkit

FAMILIES = ["distance", "spectral", "latent", "unfolding", "metric_learning", "correspondence"]


def list_note_codes(result):
    return [note.code for note in result.notes]


def make_rows(row_count):
    return np.random.default_rng(0).random((row_count, 3))


@pytest.mark.parametrize("family", FAMILIES)
def test_docstrings_state_departures(family):
    for method in import_module(f"drkit_plugins.{family}").drkit_methods():
        assert method.__doc__.count("\n\nDepartures from the paper: ") == 1, method.name


@pytest.mark.parametrize(
    ("method", "constant", "params"),
    [
        ("isomap", "distance.base._MAX_EXACT_ROWS_PER_LANDMARK", {}),
        ("mds", "distance.base._MAX_EXACT_ROWS_PER_LANDMARK", {"metric": "cosine"}),
        ("sammon", "distance.stress_base._MAX_EXACT_ROWS_PER_LANDMARK", {"n_landmarks": 50}),
    ],
)
def test_only_automatic_switch_to_landmarks_is_noted(monkeypatch, method, constant, params):
    monkeypatch.setattr("drkit_plugins.distance.base._MIN_LANDMARKS", 128)
    monkeypatch.setattr(f"drkit_plugins.{constant}", 1)
    for row_count, solver in ((200, "auto"), (200, "approximate"), (50, "auto")):
        info = drkit.reduce(make_rows(row_count), method, solver=solver, **params)[1]
        is_expected = (row_count, solver) == (200, "auto")
        assert ("approximate_solver" in list_note_codes(info)) == is_expected


@pytest.mark.parametrize(
    ("method", "row_count", "params", "code"),
    [
        ("kernel_pca", 2001, {}, "approximate_solver"),
        ("phate", 2001, {"t": 1}, "approximate_solver"),
        ("gplvm", 80, {"max_rows": 50}, "sampled"),
        ("llc", 2001, {"n_charts": 3}, "sampled"),
    ],
)
def test_switch_by_size_is_noted(method, row_count, params, code):
    assert code in list_note_codes(drkit.reduce(make_rows(row_count), method, **params)[1])
    assert code not in list_note_codes(drkit.reduce(make_rows(50), method, **params)[1])


@pytest.mark.parametrize("name", ["correlation_dimension", "packing_numbers", "gmst"])
def test_sampled_dimension_estimate_is_noted(name):
    for size, expected in ((50, ["sampled"]), (60, [])):
        result = drkit.estimate_dimension(make_rows(60), name, n_samples=size)
        assert list_note_codes(result) == expected
