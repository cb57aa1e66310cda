import re

from tests.plot.benchmark.results import MARKUP_NAMES, build_mixed_result, build_result


def parse_rows(markdown):
    lines = [line for line in markdown.splitlines() if line.startswith("|")]
    rows = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]
    return [rows[0], *rows[2:]]


def test_summary_separates_the_groups_and_marks_exclusions():
    text = build_mixed_result().to_markdown()
    header, first, second, partial, view = parse_rows(text)
    assert header[:5] == ["method", "held-out", "local", "global", "label"]
    assert first[:2] == ["first", "**1.33**"]
    assert second[4] == view[1] == "excluded"
    assert partial[-2:] == ["2", "1"]
    assert "Not ranked: view. A view-only method" in text


def test_measure_table_has_statuses_and_the_control():
    assert parse_rows(build_mixed_result().to_markdown("cv_score")) == [
        ["method", "mean rank", "set0", "set1", "set2"],
        ["first", "**1.33**", "**0.900**", "0.800", "**0.900**"],
        ["second", "2.00", "0.800", "**0.900**", "0.700"],
        ["partial", "3.00", "0.500", "timeout", "n/a"],
        ["random (control)", "", "0.100", "0.100", "0.100"],
    ]


def test_mean_over_fewer_datasets_is_never_the_best():
    result = build_result({"a": [0.8, 0.6], "b": [0.99, "failed"]})
    assert [row[2] for row in parse_rows(result.to_markdown("global"))] == [
        *("stress", "**0.300**", r"0.010\*", "0.900")
    ]


def test_names_are_escaped():
    result = build_result({name: [0.5] for name in [*MARKUP_NAMES, "_a_b_"]})
    assert [row[0] for row in parse_rows(result.to_markdown())[1:]] == [
        r"\$\\frac\{\$ a_b \& 5% #1 \~^",
        r"\[x\] \| \*y\* \`z\` --",
        r"\</script\>\<img src=a\> \{\{ 1 \}\} " + "\"'",
        r"\_a_b\_",
    ]
    latex = result.to_latex()
    assert (
        r"\$\textbackslash{}frac\{\$ a\_b \& 5\% \#1 \textasciitilde{}\textasciicircum{}" in latex
    )
    assert r"{[}x{]} \textbar{} {*}y{*} \textasciigrave{}z\textasciigrave{} -{}-{} &" in latex


def test_large_latex_table_is_split_without_losing_a_cell():
    scores = {f"m{row}": [row + column / 1000 for column in range(20)] for row in range(56)}
    latex = build_result(scores).to_latex("cv_score")
    for specification, body in re.findall(r"begin{tabular}{(\w+)}(.*?)end{tabular}", latex, re.S):
        assert len(specification) <= 10
        assert body.count("\\\\") <= 51
    expected = [f"{value:.3f}" for values in scores.values() for value in values] + ["0.100"] * 20
    assert sorted(re.findall(r"\d+\.\d{3}", latex)) == sorted(expected)
