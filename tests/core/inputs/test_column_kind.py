import numpy as np
import pandas as pd
import polars as pl
import pytest

import drkit
from drkit import estimators
from drkit.core.inputs.targets import infer_column_kind, may_be_class_numbers, read_labels

RNG = np.random.default_rng(0)
AGES = np.round(RNG.normal(45, 12, 400)).astype(int)
COUNTS = RNG.poisson(3, 400)
X = RNG.normal(size=(400, 3))


def draw_columns(rng):
    """Return columns, each with the kinds that are acceptable. None is an InputError."""
    ratings = np.repeat(np.arange(3, 9), [10, 53, 681, 638, 199, 18])
    sizes = np.sort(50 + 2000 // np.arange(1, 31) ** 2 + rng.integers(50, size=30))[::-1]
    return {
        "digits": (rng.integers(10, size=300), {"labels"}),
        "letters": (rng.integers(26, size=2000), {"labels"}),
        "faces": (np.arange(400) // 4, {"labels"}),
        "unequal classes": (np.repeat(range(12), [90, 9, 300, 40] * 3), {"labels"}),
        "ratings": (ratings, {"labels"}),
        "doses": (rng.choice([0.5, 1.5], 50), {"labels"}),
        "pandas categorical": (pd.Series(AGES, dtype="category"), {"labels"}),
        "polars text": (pl.Series(AGES).cast(pl.String), {"labels"}),
        "score": (np.clip(np.round(rng.normal(50, 20, 1500)), 0, 100), {"numeric"}),
        "uniform score": (rng.integers(101, size=1500), {None}),
        "ages": (rng.integers(18, 80, 500), {"numeric"}),
        "student ages": (rng.integers(18, 30, 500), {None}),
        "temperatures": (np.round(rng.normal(37, 0.6, 900), 1), {"numeric"}),
        "half stars": (rng.integers(1, 11, 200) / 2, {None}),
        "small counts": (rng.poisson(1.5, 500), {None}),
        "counts": (rng.poisson(4, 500), {None}),
        "skewed counts": (rng.geometric(0.1, 900) - 1, {None, "numeric"}),
        "counts with excess zeros": (rng.poisson(8, 3000) * rng.integers(2, size=3000), {None}),
        "counts from 1": (rng.geometric(0.3, 5000), {None}),
        "topics numbered by size": (np.repeat(range(1, 31), sizes), {"labels"}),
        "few rows of many classes": (np.repeat(np.delete(range(1, 41), 9), [1, 3, 2] * 13), {None}),
        "subject numbers": (np.repeat(range(101, 141), rng.integers(3, 7, 40)), {None}),
    }


@pytest.mark.parametrize("seed", range(5))
def test_infer_column_kind_classifies_or_raises(seed):
    for name, (column, expected) in draw_columns(np.random.default_rng(seed)).items():
        try:
            kind = infer_column_kind(read_labels(column))
        except drkit.InputError:
            kind = None
        assert kind in expected, name


def test_ambiguous_column_stops_calls_that_score_it():
    for function in (drkit.compare, drkit.tune):
        with pytest.raises(drkit.InputError, match=r"target='labels'.*target='numeric'"):
            function(X, COUNTS)
    with pytest.raises(drkit.InputError, match="cross_validation needs its parameter target"):
        drkit.estimate_dimension(X, "cv", y=COUNTS)
    assert drkit.estimate_dimension(X, "cv", y=COUNTS, target="numeric").dimension >= 1
    assert "ambiguous_target" in [note.code for note in drkit.inspect(X, COUNTS).findings]
    assert len(drkit.reduce(X, "pca", y=COUNTS)[1].classes) == len(set(COUNTS))


def test_reduce_does_not_take_ages_as_classes_unless_declared():
    assert drkit.reduce(X, "pca", y=AGES)[1].classes is None
    for keywords in ({"y": pd.Categorical(AGES)}, {"y": AGES, "target": "labels"}):
        for method, params in (("pca", {}), ("lda", {}), ("lda", {"sample_rows": 300})):
            info = drkit.reduce(X, method, **keywords, **params)[1]
            assert info.classes.tolist() == sorted(set(AGES))


@pytest.mark.parametrize(("y", "verb"), [(AGES, "look like"), (COUNTS, "may be")])
def test_discriminant_rejects_measurements_unless_a_classifier_declares_them(y, verb):
    with pytest.raises(drkit.InputError, match=f"{verb} measurements.*pls.*target='labels'"):
        drkit.reduce(X, "lda", y=y)
    with pytest.raises(drkit.InputError, match=f"{verb} measurements"):
        drkit.stability(X, "lda", y=y)
    for model in (
        drkit.Classifier("lda").fit(X, y),
        drkit.Classifier("lda").partial_fit(X, y),
        drkit.Reducer("lda", target="labels").fit(X, y),
        estimators.LinearDiscriminantAnalysis(solver="eigen", shrinkage=0.1).fit(X, y),
    ):
        assert model.info_.classes.tolist() == sorted(set(y))


def test_target_selects_the_reading():
    assert drkit.reduce(X, "pca", y=COUNTS, target="numeric")[1].classes is None
    assert len(drkit.reduce(X, "pls", y=COUNTS, target="labels")[1].y_mean) == len(set(COUNTS))
    with pytest.raises(drkit.InputError, match="lda takes only class labels"):
        drkit.reduce(X, "lda", y=COUNTS, target="numeric")


@pytest.mark.parametrize("seed", range(5))
def test_samples_of_class_numbers_pass_as_labels_but_measurements_do_not(seed):
    rng = np.random.default_rng(seed)
    topics = np.repeat(range(1, 66), 5 + 4000 // np.arange(1, 66) ** 2)
    samples = [rng.choice(topics, size) for size in (30, 100, 1000)]
    samples += [topics[np.isin(topics, rng.choice(65, 10) + 1)], rng.integers(1, 41, 50)]
    assert all(may_be_class_numbers(read_labels(y)) for y in samples)
    columns = draw_columns(rng)
    for name in ("score", "uniform score", "ages", "student ages", "half stars", "counts"):
        assert not may_be_class_numbers(read_labels(columns[name][0])), name
