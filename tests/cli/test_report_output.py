from pathlib import Path


def test_reduce_writes_a_page_that_names_its_input_and_options(run_command, plants):
    run_command("reduce plants.csv -o scores.csv --report page.html")
    page = Path("page.html").read_text("utf-8")
    assert "Input: plants.csv, 90 rows" in page
    assert "pass --no-feature-values" in page
    run_command("reduce plants.csv -o scores.csv --report page.html --no-feature-values")
    assert "<li>no feature values" in Path("page.html").read_text("utf-8")


def test_page_of_a_stream_shows_its_sample(run_command, plants):
    run_command("reduce plants.csv -o scores.csv --sample-rows 40 --report page.html")
    assert "40 rows (the fit had 90 rows)" in Path("page.html").read_text("utf-8")


def test_omitting_feature_values_needs_a_report(run_command, plants):
    for command in ("reduce", "compare"):
        assert "needs --report" in run_command(f"{command} plants.csv --no-feature-values").stderr
