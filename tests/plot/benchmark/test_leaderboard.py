import pytest

from drkit.errors import InputError
from drkit.plot.benchmark import export_benchmark
from tests.plot.benchmark.results import MARKUP_NAMES, build_result
from tests.plot.report.browsers import start_chromium

NAME = MARKUP_NAMES[2]


@pytest.fixture(scope="module")
def result():
    scores = {"a": [0.9, 10.0], NAME: [0.8, 9.0], "c": [0.7, "timeout"], "d": [0.6, -2.0]}
    return build_result(scores, datasets=["first", NAME], measures=[])


@pytest.fixture(scope="module")
def page_path(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("leaderboard") / "page.html"
    result.to_html(path, title=NAME)
    return path


@pytest.fixture
def browser(tmp_path):
    with start_chromium(tmp_path) as driver:
        yield driver


def test_page_is_small_and_has_the_environment_and_the_failures(page_path):
    page = page_path.read_text("utf-8")
    for expected in ("host, 2 cores", "drkit 9.9", "2020-02-03", "The reason for timeout."):
        assert expected in page
    assert "<img src=a>" not in page
    assert "://" not in page
    assert len(page) < 60_000


def test_table_sorts_numbers_and_keeps_failures_and_the_control_last(page_path, browser):
    browser.get(page_path.as_uri())
    assert browser.execute_script("return document.querySelector('h1').textContent") == NAME
    widths = browser.execute_script("return [...document.images].map(i => i.naturalWidth)")
    assert [width > 0 for width in widths] == [True, True]
    table = browser.find_elements("css selector", ".scores")[1]
    for expected in (["-2.000", "9.000", "10.000"], ["10.000", "9.000", "-2.000"]):
        table.find_elements("css selector", "button")[-1].click()
        cells = table.find_elements("css selector", "td:last-child")
        assert [cell.text for cell in cells] == [*expected, "timeout", "0.100"]


def test_export_rejects_a_file_as_its_directory(result, page_path):
    with pytest.raises(InputError, match="Cannot create the directory"):
        export_benchmark(result, page_path)
