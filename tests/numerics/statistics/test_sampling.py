import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from drkit.numerics.statistics.sampling import (
    draw_stratified_sample,
    invert_permutation,
    rank_within_class,
)


@given(st.lists(st.integers(-1, 300), min_size=1, max_size=40))
def test_rank_within_class_counts_earlier_equal_codes(codes):
    expected = [codes[:i].count(code) for i, code in enumerate(codes)]
    assert rank_within_class(np.array(codes)).tolist() == expected


@given(st.lists(st.integers(1, 200), min_size=1, max_size=6), st.integers(1, 5), st.integers(0, 99))
def test_stratified_sample_keeps_class_proportions(sizes, group_size, seed):
    rng, sizes = np.random.default_rng(seed), np.array(sizes)
    codes = rng.permutation(np.repeat(np.arange(len(sizes)) - 1, sizes))
    sample_size = max(len(codes) // 3, np.minimum(sizes, group_size).sum())
    rows = draw_stratified_sample(codes, sample_size, rng, group_size)
    assert len(rows) == sample_size
    assert (np.diff(rows) > 0).all()
    counts = np.bincount(codes[rows] + 1)
    assert (counts >= np.minimum(sizes, group_size)).all()
    assert (counts <= sizes * sample_size / len(codes) + 2 * group_size).all()


def test_small_sample_keeps_groups_complete():
    codes = np.arange(400) % 200
    rows = draw_stratified_sample(codes, 20, np.random.default_rng(0), 2)
    assert len(set(codes[rows])) == 10


@given(st.permutations(range(12)))
def test_invert_permutation_matches_argsort(order):
    np.testing.assert_array_equal(invert_permutation(np.array(order)), np.argsort(order))
