import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, KFold

import drkit
from drkit.evaluate.model_selection.dataset import read_dataset
from drkit.evaluate.model_selection.splitting import Splitter

X = np.random.default_rng(0).normal(size=(60, 3))
Y = np.arange(60) % 3


def build_splitter(X, y, groups=None, seed=0):
    return Splitter.from_dataset(read_dataset(X, y, "auto", False, "error", seed), [], groups)


def split_rows(X, y, cv=5, groups=None, seed=0):
    notes = []
    folds = build_splitter(X, y, groups, seed).split(cv, np.arange(len(X)), notes)
    return folds, [note.code for note in notes]


@given(sizes=st.lists(st.integers(2, 12), min_size=3, max_size=5), seed=st.integers(0, 99))
def test_split_balances_classes_and_fold_sizes(sizes, seed):
    y = np.repeat(np.arange(len(sizes)), sizes)
    folds, _ = split_rows(X[: len(y)], y, seed=seed)
    counts = np.array([np.bincount(y[fold.test], minlength=len(sizes)) for fold in folds])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(y)))
    assert all(sorted([*fold.train, *fold.test]) == list(range(len(y))) for fold in folds)


@given(seed=st.integers(0, 99))
def test_split_keeps_groups_and_duplicates_together(seed):
    rng = np.random.default_rng(seed)
    source = np.append(np.arange(54), rng.integers(54, size=6))
    groups, y = rng.integers(30, size=60), np.where(rng.random(60) < 0.2, np.nan, Y)
    for fold in split_rows(X[source], y, groups=groups, seed=seed)[0]:
        assert not {*groups[fold.train]} & {*groups[fold.test]}
        assert not {*source[fold.train]} & {*source[fold.test]}
        assert np.isfinite(y[fold.test]).all()


def test_split_never_tests_singleton_classes_or_unlabeled_rows():
    folds, notes = split_rows(X, ["singleton", None, *"ab" * 29])
    assert all({0, 1} <= set(fold.train) for fold in folds)
    assert sum(len(fold.test) for fold in folds) == 58
    assert notes == ["lone_classes", "unlabelled_rows"]


def test_split_never_tests_class_confined_to_one_group():
    groups = np.arange(60) // 6
    y = np.where(groups == 0, 2, groups % 2)
    folds, notes = split_rows(X, y, 3, groups)
    assert all(set(range(6)) <= set(fold.train) for fold in folds)
    assert notes == ["lone_classes"]
    with pytest.raises(drkit.InputError, match="two groups, in classes of two or more"):
        split_rows(X, Y, groups=Y)


def test_split_limits_fold_count_to_group_count():
    folds, notes = split_rows(X, Y, groups=np.arange(60) // 20)
    assert (len(folds), notes) == (3, ["fewer_folds"])


def test_split_follows_splitter_and_keeps_unlabeled_rows_with_their_group():
    folds, _ = split_rows(X, Y, KFold(3))
    assert [fold.test.tolist() for fold in folds] == np.arange(60).reshape(3, 20).tolist()
    groups, y = np.arange(60) // 6, np.where(np.arange(60) % 6, Y, np.nan)
    for fold in split_rows(X, y, GroupKFold(5), groups)[0]:
        assert not {*groups[fold.train]} & {*groups[fold.test]}
        assert len(fold.train) == 48


def test_split_reports_duplicates_across_user_folds():
    assert split_rows(np.vstack([X[:30], X[:30]]), Y, KFold(2))[1] == ["duplicates_split"]


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"cv": 1}, "from 2 up"),
        ({"cv": "five"}, "cv must be"),
        ({"cv": [(range(40), range(30, 60))]}, "leak"),
        ({"cv": [(range(40), range(40, 70))]}, "cannot split"),
        ({"cv": KFold(3), "groups": np.arange(60) % 4}, "one group on both sides"),
        ({"groups": np.zeros(60)}, "two groups"),
        ({"groups": [1, 2]}, "groups has 2 rows"),
        ({"groups": [None] * 60}, "groups has missing values"),
        ({"y": list(map(str, range(60)))}, "classes of two or more"),
    ],
)
def test_split_rejects_invalid_input(overrides, message):
    with pytest.raises(drkit.InputError, match=message):
        split_rows(**{"X": X, "y": Y} | overrides)


def test_subsample_keeps_proportions_and_small_classes():
    y = np.repeat([0, 1, 2], [38, 20, 2])
    assert np.bincount(y[build_splitter(X, y).draw_subsample(29)]).tolist() == [18, 9, 2]
    assert np.bincount(y[build_splitter(X, y).draw_subsample(4)]).tolist() == [3, 3, 2]


def test_split_separates_coincidences_but_not_copies_of_discrete_rows():
    rng = np.random.default_rng(0)
    assert split_rows(rng.integers(2, size=(60, 3)), Y)[1] == []
    copies = np.repeat(rng.integers(2, size=(60, 10)), 3, axis=0)
    assert split_rows(copies, np.repeat(Y, 3))[1] == ["duplicates_together"]


def test_split_balances_folds_despite_one_large_set_of_equal_rows():
    folds, notes = split_rows(np.where(np.arange(60)[:, None] < 30, 0, X), Y)
    assert ([len(fold.test) for fold in folds], notes) == ([12] * 5, ["duplicates_split"])


def test_permutation_and_effective_size_follow_the_groups():
    groups, rows, rng = np.arange(60) // 6, np.arange(60), np.random.default_rng(0)
    for y, expected_count in ((groups % 2, 10), (Y, 60)):
        splitter = build_splitter(X, y, groups)
        permuted = splitter.permute_target(rows, rng).values
        assert (permuted != y).any()
        contents = [sorted(np.sort(v.reshape(10, 6)).tolist()) for v in (permuted, y)]
        assert contents[0] == contents[1]
        folds = splitter.split(5, rows, [])
        assert splitter.count_independent_rows(folds) == pytest.approx(expected_count)
