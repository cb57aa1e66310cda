import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import drkit
from drkit.core.inputs.label_order import build_label_order_notes
from drkit.core.inputs.targets import read_labels

RNG = np.random.default_rng(0)
AGES = RNG.integers(18, size=600)
X = RNG.normal(size=(600, 6)) + np.outer(AGES / AGES.std(), [1, 0, 0, 0, 0, 0])


@pytest.mark.parametrize("to_matrix", [np.array, sparse.csr_array])
def test_only_numbers_in_the_order_of_a_feature_are_noted(to_matrix):
    notes = build_label_order_notes(to_matrix(X), read_labels(AGES))
    assert [note.code for note in notes] == ["ordered_labels"]
    class_numbers = np.random.default_rng(1).permutation(18)[AGES]
    for y in (class_numbers, pd.Categorical(AGES), AGES.astype(str), AGES // 2):
        assert not build_label_order_notes(to_matrix(X), read_labels(y))


def test_constant_feature_has_no_trend_in_classes_that_are_numbered_by_size():
    y = np.repeat(range(30), np.linspace(3000, 2900, 30).astype(int))
    assert not build_label_order_notes(np.full((len(y), 1), 0.1, np.float32), read_labels(y))


def test_reduce_and_compare_raise_but_a_classifier_does_not():
    with pytest.raises(drkit.InputError, match="a feature rises or falls"):
        drkit.reduce(X, "lda", y=AGES)
    with pytest.raises(drkit.InputError, match=r"a feature rises.*'numeric'.*target='labels'"):
        drkit.compare(X, AGES, ["pca"], cv=2, measures=[], n_jobs=1)
    assert not drkit.Classifier("lda").fit(X, AGES).info_.notes


def test_inspect_reports_uniform_ages_unless_they_are_declared_as_labels():
    for target, expected in (("auto", True), ("labels", False)):
        codes = [note.code for note in drkit.inspect(X, AGES, target=target).findings]
        assert ("ordered_labels" in codes) == expected


def test_levels_of_a_balanced_design_only_warn():
    doses = np.arange(600) % 15
    with pytest.warns(drkit.DrkitWarning, match="a feature rises or falls"):
        info = drkit.reduce(X + doses[:, None], "lda", y=doses)[1]
    assert len(info.classes) == 15
