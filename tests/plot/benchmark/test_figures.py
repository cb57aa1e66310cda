import io
import itertools

import numpy as np
import pandas as pd
import pytest

from drkit.errors import InputError
from drkit.plot.benchmark import draw_critical_difference, draw_pareto_front, draw_rank_heatmap
from drkit.plot.benchmark.critical_difference import find_cliques
from drkit.plot.benchmark.pareto import compute_typical_times, find_pareto_front
from tests.plot.benchmark.results import MARKUP_NAMES, build_mixed_result, build_result

FIGURES = [draw_critical_difference, draw_pareto_front, draw_rank_heatmap]


def get_footnote(figure):
    return figure.texts[1].get_text().replace("\n", " ")


def list_bars(figure):
    return [line for ax in figure.axes for line in ax.lines if line.get_gid()]


def test_cliques_are_the_maximal_runs_without_a_significant_pair():
    rng = np.random.default_rng(0)
    for density in np.linspace(0, 1, 40):
        matrix = np.triu(rng.random((7, 7)) < density**2, 1)
        pairs = itertools.combinations(range(7), 2)
        runs = [(a, b) for a, b in pairs if not matrix[a : b + 1, a : b + 1].any()]
        expected = [(a, b) for a, b in runs if sum(c <= a and b <= d for c, d in runs) == 1]
        assert find_cliques(matrix) == expected


def test_bars_follow_the_named_test():
    # Holm's p is 3 * 2**-9 for each pair. Nemenyi's difference is 2.343 * sqrt(12 / 60) = 1.05.
    result = build_result({"c": [0.7] * 10, "a": [0.9] * 10, "b": [0.8] * 10})
    wilcoxon, nemenyi = (draw_critical_difference(result, test=t) for t in ("wilcoxon", "nemenyi"))
    assert not list_bars(wilcoxon)
    assert "Wilcoxon signed-rank tests with Holm's correction" in get_footnote(wilcoxon)
    assert [list(bar.get_xdata()) for bar in list_bars(nemenyi)] == [[1, 2], [2, 3]]
    assert "Nemenyi's test (alpha = 0.05, critical difference 1.05)" in get_footnote(nemenyi)


@pytest.mark.parametrize(("dataset_count", "bar_count"), [(6, 1), (7, 0)])
def test_footnote_states_when_no_pair_can_be_significant(dataset_count, bar_count):
    scores = {name: [index / 10] * dataset_count for index, name in enumerate("abc")}
    figure = draw_critical_difference(build_result(scores))
    assert len(list_bars(figure)) == bar_count
    assert get_footnote(figure).count("on fewer than 7 data sets") == bar_count


def test_many_methods_get_one_row_each():
    scores = {f"m{index}": [0.9 if index > 6 else 0.5] * 14 for index in range(13)}
    figure = draw_critical_difference(build_result(scores))
    assert figure.axes[0].get_yticklabels()[0].get_text() == "m7  3.50"
    assert [list(bar.get_ydata()) for bar in list_bars(figure)] == [[0, 5], [6, 12]]


def test_heatmap_marks_failures_and_inapplicable_cells():
    ax = draw_rank_heatmap(build_mixed_result()).axes[0]
    assert [label.get_text() for label in ax.get_yticklabels()] == ["first", "second", "partial"]
    assert [text.get_text() for text in ax.texts] == [*"1212133T", "n/a"]


def test_pareto_front_keeps_ties_and_drops_dominated_points():
    points = np.array([[1, 3], [1, 3], [1, 4], [2, 3], [3, 1]])
    assert find_pareto_front(points).tolist() == [True, True, False, False, True]


def test_omitting_a_large_dataset_does_not_lower_the_time():
    times = pd.DataFrame({"a": [1.0, 100.0], "b": [2.0, np.nan], "c": np.nan})
    np.testing.assert_allclose(compute_typical_times(times), [10, 20, np.nan])


@pytest.mark.parametrize(("overrides", "label"), [({}, "CPU"), ({"cpu_seconds": 0}, "seconds")])
def test_pareto_line_joins_the_undominated_methods(overrides, label):
    scores = {"best": [0.9], "fast": [0.8], "dominated": [0.7], "broken": ["failed"]}
    result = build_result(scores, {"best": 10, "fast": 1, "dominated": 2}, {"fast": overrides})
    figure = draw_pareto_front(result)
    np.testing.assert_allclose(figure.axes[0].lines[0].get_xydata(), [[1, 2], [10, 1]])
    assert figure.axes[0].get_xlabel().startswith(label)
    assert "Failed on every data set: broken." in get_footnote(figure)


@pytest.mark.parametrize("draw_figure", FIGURES)
def test_names_are_literal_and_exclusions_are_listed(draw_figure):
    # Mathtext would raise on each of these names.
    name = MARKUP_NAMES[0]
    scores = {name: [0.9], f"{name}2": ["failed"], f"{name}3": [0.5]}
    result = build_result(scores, overrides={f"{name}3": {"view_only": True}}, datasets=[name])
    figure = draw_figure(result)
    figure.savefig(io.BytesIO(), format="svg")
    assert f"Not ranked: {name}3. A view-only method" in get_footnote(figure)


@pytest.mark.parametrize("draw_figure", FIGURES)
def test_single_failed_method_is_drawn(draw_figure):
    figure = draw_figure(build_result({"only": ["crashed"]}), "local")
    figure.draw_without_rendering()
    assert "local measures" in figure.texts[0].get_text()


def test_invalid_arguments_raise():
    result = build_mixed_result()
    for keywords, message in [({"test": "t"}, "wilcoxon"), ({"alpha": 5}, "alpha")]:
        with pytest.raises(InputError, match=message):
            draw_critical_difference(result, **keywords)
    with pytest.raises(InputError, match="run_benchmark; got a DataFrame"):
        draw_rank_heatmap(result.table)
