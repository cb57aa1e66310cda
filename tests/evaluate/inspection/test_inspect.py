import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_blobs, make_circles

import drkit

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(RNG.normal(size=(240, 12)), columns=list("abcdefghijkl"))


def collect_findings(X, y=None):
    return {note.code: note.message for note in drkit.inspect(X, y).findings}


def test_inspect_reports_no_problem_in_clean_table():
    assert set(collect_findings(CLEAN)) == {"connected_graph", "flat"}
    assert list(drkit.inspect(CLEAN).suggestions) == ["pca"]


def test_inspect_does_not_flag_distinct_integer_amounts_as_ids():
    for amounts in (1e5 * CLEAN.c, 1e4 * np.exp(CLEAN.c)):
        assert "id_like_columns" not in collect_findings(CLEAN.assign(c=amounts.round()))


@pytest.mark.parametrize(
    ("code", "X", "expected_text"),
    [
        ("missing_values", CLEAN.assign(c=CLEAN.c.mask(CLEAN.index < 24)), "10.0%, in column 'c'"),
        ("missing_values", CLEAN.assign(c=np.nan), "100.0%"),
        ("text_columns", CLEAN.assign(site="x"), "'site'"),
        ("constant_columns", CLEAN.assign(c=0.1), "'c'"),
        ("id_like_columns", CLEAN.assign(c=RNG.permutation(240) + 1000), "'c'"),
        ("label_like_columns", CLEAN.assign(c=CLEAN.index % 3), "'c'"),
        ("dominant_column", CLEAN.assign(c=CLEAN.c * 100), "'c'"),
        ("outlying_channels", CLEAN.assign(c=CLEAN.c / 100), "'c'"),
        ("mixed_units", CLEAN * np.logspace(0, 3, 12), "standardize"),
        ("correlated_blocks", CLEAN.assign(c=CLEAN.a + CLEAN.c / 10), "'a', 'c'"),
        ("outlying_rows", CLEAN.mul(np.where(CLEAN.index == 17, 20, 1), axis=0), "17."),
        ("duplicate_rows", pd.concat([CLEAN, CLEAN[:7]]), "7 duplicate rows"),
        ("near_duplicates", pd.concat([CLEAN, CLEAN[:3] + 1e-4]), "6 of"),
        ("looks_transposed", (CLEAN + 3 * np.arange(12)).T, "transpose"),
        ("disconnected_graph", CLEAN.add(CLEAN.index % 2 * 50, axis=0), "120 neighbors"),
    ],
)
def test_inspect_reports_and_locates_problem(code, X, expected_text):
    assert expected_text in collect_findings(X)[code]


def test_inspect_suggests_isomap_for_swiss_roll():
    assert "isomap" in drkit.inspect(drkit.datasets.swiss_roll(800).X).suggestions


def test_inspect_suggests_kernel_discriminant_for_nonlinear_classes_only():
    rings = make_circles(200, noise=0.05, factor=0.5, random_state=0)
    assert next(iter(drkit.inspect(*rings).suggestions)) == "kernel_srda"
    assert next(iter(drkit.inspect(*make_blobs(200, 5, random_state=0)).suggestions)) == "srda"


def test_inspect_reports_class_sizes_and_label_leak():
    y = np.r_[7, np.arange(239) % 2]
    findings = collect_findings(CLEAN.assign(c=y), y)
    assert "3 classes of 1 to 120 rows" in findings["class_sizes"]
    assert "7" in findings["small_classes"]
    assert "'c'" in findings["possible_leak"]


def test_inspect_suggests_truncated_svd_for_sparse_input():
    X = sparse.random_array((200, 300), density=0.05, rng=0)
    assert "truncated_svd" in drkit.inspect(X, np.arange(200) % 2).suggestions


def test_checkup_text_keeps_parameters():
    checkup = drkit.inspect(CLEAN * np.logspace(0, 3, 12))
    assert "standardize" in checkup.format_text().parameters
    assert repr(checkup) == checkup.format_text()


def test_findings_state_their_scaling_and_quote_no_accuracy():
    findings = {note.code: note.message for note in drkit.inspect(CLEAN, CLEAN.index % 2).findings}
    for code in ("connected_graph", "flat", "linear_boundaries"):
        assert "with z-scored columns" in findings[code]
    assert "srda" not in findings["linear_boundaries"]
    assert "%" not in findings["linear_boundaries"]
