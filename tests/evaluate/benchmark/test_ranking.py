import itertools

import numpy as np
import pytest
from scipy import stats

import drkit
from drkit.evaluate.benchmark.ranking import adjust_by_holm
from drkit.evaluate.benchmark.records import build_benchmark

# Demšar (2006), table 6: the AUC of four variants of C4.5 on 14 data sets. The paper prints 0.975
# twice for the 13th data set, but ranks C4.5+cf first of the two, hence 0.9751.
DEMSAR_AUC = {
    "C4.5": [763, 599, 954, 628, 882, 936, 661, 583, 775, 1000, 940, 619, 972, 957],
    "C4.5+m": [768, 591, 971, 661, 888, 931, 668, 583, 838, 1000, 962, 666, 981, 978],
    "C4.5+cf": [771, 590, 968, 654, 886, 916, 609, 563, 866, 1000, 965, 614, 975.1, 946],
    "C4.5+m+cf": [798, 569, 967, 657, 898, 931, 685, 625, 875, 1000, 962, 669, 975, 970],
}


def build_result(scores, **columns):
    """Build a benchmark from each method's values by data set: a number, a status, or a list."""
    rows = [
        {"dataset": f"d{index}", "method": method, "seed": seed, "requested_components": 2}
        | ({"status": value} if isinstance(value, str) else {"status": "ok"})
        | ({} if isinstance(value, str) else dict.fromkeys(["cv_score", "purity", "loss"], value))
        | {name: values[method] for name, values in columns.items() if method in values}
        for method, values in scores.items()
        for index, cell in enumerate(values)
        for seed, value in enumerate(cell if isinstance(cell, list) else [cell])
    ]
    names = dict.fromkeys(row["dataset"] for row in rows)
    manifest = {
        "datasets": [{"dataset": name, "n_classes": 2} for name in names],
        "measures": [("purity", "label", True, ""), ("loss", "global", False, "")],
        "notes": [],
        "rows": rows,
    }
    return build_benchmark(manifest, {})


@pytest.mark.parametrize("seed_count", [1, 3])
def test_statistics_reproduce_demsar_for_any_seed_count(seed_count):
    result = build_result(
        {name: [[v / 1000] * seed_count for v in values] for name, values in DEMSAR_AUC.items()}
    )
    ranks = result.compute_ranks("cv_score")
    assert ranks.round(3).to_dict() == dict(zip(DEMSAR_AUC, [3.143, 2, 2.893, 1.964], strict=True))
    assert ranks.index[0] == "C4.5+m+cf"
    test = result.run_friedman_test()
    # The paper's statistic has no correction for its one tie of four and three ties of two.
    assert test.statistic * (1 - (60 + 3 * 6) / (14 * 60)) == pytest.approx(9.28, abs=0.005)
    assert (test.p_value, test.dataset_count) == (pytest.approx(0.0167216, abs=1e-7), 14)
    ranking = result.rank_methods()
    assert ranking.compute_critical_difference(0.05) == pytest.approx(1.25, abs=0.005)
    assert ranking.compute_critical_difference(0.10) == pytest.approx(1.12, abs=0.005)
    pair = result.run_wilcoxon_tests(reference="C4.5+m").set_index("other").loc["C4.5"]
    assert (pair.statistic, pair.wins, pair.ties, pair.losses) == (12, 10, 2, 2)  # Its table 2.
    assert pair.p_value < 0.01 < pair.p_holm < 0.05


def test_holm_reproduces_derrac():
    """Derrac, García, Molina and Herrera (2011), table 16, which rounds to six decimals."""
    p_values = [0.000006, 0.000332, 0.009823, 0.014171, 0.083642, 0.141093, 0.518605, 0.660706]
    expected = [0.000050, 0.002324, 0.058940, 0.070857, 0.334569, 0.423278, 1, 1]
    assert adjust_by_holm(np.array(p_values[::-1])) == pytest.approx(expected[::-1], abs=4e-6)


def test_wilcoxon_matches_enumeration_with_failure_as_largest_loss():
    result = build_result({"a": [0.9, 0.8, 0.7, 0.6, 0.5, "timeout"], "b": [0.1] * 6})
    sums = [np.dot(signs, range(1, 7)) for signs in itertools.product([0, 1], repeat=6)]
    row = result.run_wilcoxon_tests().iloc[0]
    assert (row.method, row.statistic) == ("a", 6)
    assert row.p_value == pytest.approx(2 * np.mean(np.array(sums) <= 6))


def test_failed_seed_and_undefined_value_rank_last_in_both_directions():
    scores = {"a": [[0.9, "crashed"]], "b": [[0.2, 0.2]], "c": [[0.3, 0.3]], "d": [[np.nan, 0.9]]}
    result = build_result(scores)
    assert result.compute_ranks().to_dict() == {"c": 1, "b": 2, "a": 3.5, "d": 3.5}
    assert result.compute_ranks("loss").to_dict() == {"b": 1, "c": 2, "a": 3.5, "d": 3.5}


def test_inapplicable_method_is_neither_penalized_nor_favored():
    skipped = "not_applicable"
    scores = {"a": [3, 3], "b": [2, 2], "c": [1, 1], "d": [4, skipped], "e": [skipped] * 2}
    ranking = build_result(scores).rank_methods()
    assert ranking.ranks.loc["d1"].dropna().to_dict() == {"a": 1, "b": 2.5, "c": 4}
    assert (ranking.mean_ranks["d"], list(ranking.excluded)) == (1, ["e"])
    assert ranking.run_friedman_test().methods == ("a", "b", "c")
    assert ranking.run_wilcoxon_tests("d").wins.tolist() == [1, 1, 1]


def test_methods_are_ranked_only_where_comparable():
    result = build_result(
        {"plain": [1], "viewer": [2], "trained": [3], "wide": [4]},
        view_only={"viewer": True},
        supervised={"trained": True},
        requested_components={"wide": 10},
    )
    assert list(result.compute_ranks("cv_score").index) == ["trained", "plain"]
    assert list(result.compute_ranks("label").index) == ["viewer", "plain"]
    assert list(result.compute_ranks("global").index) == ["plain", "viewer", "trained"]
    assert list(result.compute_ranks("cv_score", "any").index) == ["wide", "trained", "plain"]
    assert list(result.compute_ranks("cv_score", 10).index) == ["wide"]
    with pytest.raises(drkit.InputError, match="dimension is 2, not 5"):
        result.compute_ranks("cv_score", 5)
    with pytest.raises(drkit.InputError, match="Did you mean 'purity'"):
        result.compute_ranks("purty")
    with pytest.raises(drkit.InputError, match="at least 2 data sets"):
        result.run_friedman_test()


def test_round_off_is_a_tie():
    result = build_result({"a": [0.3] * 4, "b": [0.1 + 0.2] * 4, "c": [0.3] * 4})
    assert set(result.compute_ranks()) == {2}
    assert result.run_friedman_test().p_value == 1
    assert set(result.run_wilcoxon_tests().p_value) == {1}


def test_interval_matches_t_test():
    values = [0.7, 0.8, 0.75, 0.9]
    intervals = build_result({"a": [values], "b": [[0.5, "failed"]]}).compute_intervals()
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert intervals.loc[("d0", "a"), ["low", "high"]].tolist() == pytest.approx(expected)
    assert intervals.loc[("d0", "b")].isna().tolist() == [False, True, True, False]


@pytest.mark.parametrize("seed", range(3))
def test_each_dataset_has_the_same_mean_rank(seed):
    cells = np.array([0.1, 0.2, 0.3, "failed", "not_applicable"], object)
    rows = np.random.default_rng(seed).choice(cells, (2 + seed, 8))
    ranks = (
        build_result(dict(zip("abcd", rows, strict=False)) | {"e": [0.2] * 8}).rank_methods().ranks
    )
    np.testing.assert_allclose(ranks.mean(axis=1), [(ranks.shape[1] + 1) / 2] * 8)
    assert 1 - 1e-9 <= ranks.min(axis=None) <= ranks.max(axis=None) <= ranks.shape[1] + 1e-9
