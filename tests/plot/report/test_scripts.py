"""The page in Chromium and Firefox, on a laptop and on a phone."""

import csv
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread
from scipy.spatial.distance import cdist

import drkit
from drkit.plot.colors import PALETTE
from drkit.plot.report import build_report
from drkit.tables.formula_escaping import escape_formulas
from tests.plot.markup import LABELS, METHOD, NAME, format_row_id
from tests.plot.report.browsers import set_device

pytestmark = pytest.mark.xdist_group("browser")
BLUE, ORANGE, GREEN = COLORS = list(PALETTE[:3])


def format_class_ids(code):
    return ", ".join(f'"{format_row_id(row)}"' for row in range(code, 90, 3))


def get_effects(page):
    """Map each listed feature, without its level, to its effect."""
    names = [text.split(" = ")[0] for text in page.get_texts("#contrasts button")]
    return pd.Series(page.get_properties("#contrasts data", "value"), names).astype(float)


def test_selection_is_linked_across_embeddings_and_markup_stays_text(page, comparison_path):
    from selenium.webdriver import Keys

    page.load_file(comparison_path)
    assert page.get_texts("#legend button") == LABELS
    assert sorted(page.get_texts("article .method")) == [METHOD, "lda"]
    ants, bees = (page.find_pixels(0, color) for color in (BLUE, ORANGE))
    cats = page.find_pixels(1, GREEN)

    page.draw_around(0, ants)
    page.wait_for_count("30 of 90 rows selected")
    assert page.get_selected_ids() == format_class_ids(0)
    assert page.find_colors(0) == page.find_colors(1) == [BLUE]
    assert page.get_texts("#composition") == [f"{NAME}: {LABELS[0]} 100%"]
    if not page.is_phone:
        page.draw_around(0, bees, key=Keys.SHIFT)
        page.wait_for_count("60 of 90 rows selected")

    page.draw_around(1, cats, "box")
    page.wait_until(lambda: page.get_selected_ids() == format_class_ids(2))
    page.click_element("#clear")
    assert page.find_colors(0) == COLORS
    page.draw_around(0, ants, "zoom")
    page.wait_until(lambda: page.find_colors(0) == [BLUE])
    page.click_element(".reset")
    assert page.find_colors(0) == COLORS
    assert page.find_elements("img, i, u, s, em") == []


def test_explanation_equals_explain(page, fit_path, mixed_fit):
    frame, y, scores, _ = mixed_fit
    expected = drkit.explain(frame, scores, y)
    page.load_file(fit_path)
    bees = page.find_pixels(0, ORANGE)
    page.draw_around(0, page.find_pixels(0, BLUE))
    page.wait_for_count("30 of 90 rows selected")
    effects = get_effects(page)
    assert effects.abs().is_monotonic_decreasing
    np.testing.assert_allclose(effects[frame.columns], expected.clusters["ant"], atol=1e-6)
    shares = expected.level_shares.loc[("site", "=north"), "ant"]
    site = next(text for text in page.get_texts("#contrasts li") if "site = =north" in text)
    assert f"{shares['cluster']:.0%} vs {shares['rest']:.0%}" in site
    assert len(page.find_elements("#contrasts path")) == 2 * len(effects)

    page.click_element("#set-reference")
    page.draw_around(0, bees)
    page.wait_for_count("30 of 90 rows selected")
    numbers = frame.drop(columns=["site", "flat"]).pipe(lambda X: X.fillna(X.mean()))
    differences = (numbers[y == "bee"].mean() - numbers[y == "ant"].mean()) / numbers.std(ddof=0)
    np.testing.assert_allclose(get_effects(page)[numbers.columns], differences, atol=1e-5)


def test_find_matches_ids_exactly_and_in_lists(page, fit_path):
    page.load_file(fit_path).find_elements("#find")[0].send_keys("85715")
    page.wait_for_count("1 of 90 rows selected")
    listed = '85715, "Smith, J", a b, 007, "x""y"'
    for query, expected in {
        " 85715\t": "85715",
        "0085715": "85715",
        "8571": "85715, 857155, 9857156",
        "smith, j": '"Smith, J"',
        listed: listed,
        "S11 s12\na b\r\n85715;absent": "85715, a b, s11, s12",
    }.items():
        page.paste_query(query)
        assert page.get_selected_ids() == expected
    assert page.get_texts("#unmatched") == ["Not found: absent"]


def test_pointer_prefers_highlighted_row_and_pins_it(page, fit_path, mixed_fit):
    frame, _, scores, info = mixed_fit
    page.load_file(fit_path)
    distances = cdist(scores, scores) + 1e9 * np.eye(90)
    row, adjacent = np.unravel_index(distances[10:, 10:].argmin(), (80, 80)) + np.array([10, 10])
    page.paste_query(frame.index[adjacent])
    pixel = page.find_pixels(0, COLORS[adjacent % 3]).mean(axis=0) + 0.5
    page.paste_query(frame.index[row])
    if not page.is_phone:
        page.move_pointer(0, [pixel], presses=False)
        page.wait_until(lambda: page.find_elements("#tooltip")[0].is_displayed())
        assert page.get_texts("#tooltip")[0].startswith(f"{frame.index[row]} kind: ")
    page.move_pointer(0, [pixel])
    page.wait_until(lambda: page.get_texts("#pinned-name") == [frame.index[row]])
    assert page.find_elements("#pinned-name")[0].is_displayed()

    X = info.preprocessing.apply(info.preprocessing.read_features(frame, None))
    neighbors = frame.index[np.argsort(cdist(X[[row]], X)[0])[1:11]]
    assert page.get_texts("#neighbors button") == list(neighbors)
    assert len(page.find_elements(".overlay .neighbor")) == 10
    page.click_element("#select-neighbors")
    page.wait_for_count("11 of 90 rows selected")


def test_classes_combine_hide_isolate_and_merge(page, comparison_path):
    page.load_file(comparison_path)
    for index in (0, 1):
        page.click_element("#legend button", index)
    page.wait_for_count("60 of 90 rows selected")
    page.click_element("#isolate")
    assert page.find_colors(1) == [BLUE, ORANGE]
    assert page.get_texts("#legend .hidden-class") == [LABELS[2]]
    page.click_element("#legend button")
    page.click_element("#hide")
    assert page.find_colors(1) == [ORANGE]
    page.click_element("#show-all")

    for index in (1, 2):
        page.click_element("#legend button", index)
    page.click_element("#merge")
    assert page.get_texts("#legend button") == [LABELS[0], f"{LABELS[1]} + {LABELS[2]}"]
    assert page.find_colors(1) == [BLUE, ORANGE]
    page.select_coloring("lda held-out errors")
    assert page.find_colors(1) == [BLUE]
    page.select_coloring("lda held-out prediction")
    assert page.find_colors(1) == COLORS


def test_any_column_colors_and_back_restores_a_consistent_page(page, fit_path):
    page.load_file(fit_path)
    ants = page.find_pixels(0, BLUE)
    page.select_coloring("a")  # It is high for the ants only.
    bright = np.vstack([page.find_pixels(0, color) for color in ("#5ec962", "#b5de2b")])
    assert len(bright) > 20
    assert cdist(bright, ants).min(axis=1).max() < 8
    page.select_coloring("row trustworthiness")
    assert page.find_elements("#legend .colorbar")
    page.select_coloring("batch")
    assert page.get_texts("#legend button") == ["late", "early"]

    page.find_elements("#find")[0].send_keys("s11")
    page.driver.get("about:blank")
    page.driver.back()
    page.wait_until_painted()
    state = [
        *page.get_texts("#coloring option:checked, #count"),
        *page.get_properties("#find", "value"),
        len(page.get_texts("#legend button")),
    ]
    assert state in (["kind", "No selection", "", 3], ["batch", "1 of 90 rows selected", "s11", 2])


def test_exports_hold_the_selection_and_the_legend(page, fit_path, mixed_fit):
    frame, y, scores, _ = mixed_fit
    page.load_file(fit_path)
    image = imread(io.BytesIO(page.download_file(".export-png", "pca.png")))[..., :3]
    title, plot, legend = image[:100], image[200:1950, 130:1900], image[200:, 1950:]
    assert (title < 0.3).all(axis=2).sum() > 1000
    for color in COLORS:
        for part in (plot, legend):
            assert (np.abs(part - to_rgb(color)) < 0.13).all(axis=2).sum() > 300

    for index in range(3):
        page.click_element("#legend button", index)
    text = page.download_file("#export-csv", "selection.csv").decode("utf-8-sig")
    header, *rows = csv.reader(io.StringIO(text))
    columns = dict(zip(header, zip(*rows, strict=True), strict=True))
    texts = {"code": frame.index, "kind": y, "site": frame.site}
    for name, values in (texts | {"batch": np.repeat(["early", "\tlate"], 45)}).items():
        assert list(columns[name]) == escape_formulas(pa.array(list(values), "string")).to_pylist()
    assert columns["code"][5] == "'=1+1"
    numbers = {"'+time": frame["+time"], "e": frame.e, "pca dim2": scores[:, 1]}
    for name, values in numbers.items():
        np.testing.assert_array_equal([float(cell or "nan") for cell in columns[name]], values)


@pytest.fixture(scope="module")
def notebook_path(tmp_path_factory):
    """A notebook's output: one axis of random numbers with random labels, without their values."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 3)), rng.choice(["left", "right"], 300)
    report = build_report(X, *drkit.reduce(X, "pca", 1), y=y, feature_values=False)
    path = tmp_path_factory.mktemp("report") / "notebook.html"
    viewport = '<meta name="viewport" content="width=device-width">'
    path.write_text(f'<meta charset="utf-8">{viewport}{report._repr_html_()}', "utf-8")
    return path


def test_one_axis_shows_overlapping_classes_inside_a_notebook(page, notebook_path):
    page.driver.get(notebook_path.as_uri())
    page.driver.switch_to.frame(0)
    page.wait_until_painted()
    height = page.get_properties("canvas", "height")[0]
    heights = [page.find_pixels(0, color)[:, 1] / height for color in (BLUE, ORANGE)]
    assert [np.median(part[part > 0.62]) for part in heights] == pytest.approx([0.8] * 2, abs=0.04)
    assert all(part.min() < 0.3 for part in heights)  # The densities and their names.
    page.paste_query("row 7, 300")
    assert page.get_selected_ids() == "7, 300"
    assert "holds no feature values" in page.get_texts("#selection")[0]
    assert not page.find_elements("#explanation")[0].is_displayed()


def test_table_shows_names_with_scores_and_a_swipe_scrolls(page, comparison_path):
    page.load_file(comparison_path)
    script = """
        const scroller = document.querySelector("#ranking .scroll");
        scroller.scrollIntoView();
        scroller.scrollLeft = arguments[0];
        return [".method", arguments[1]].map(selector => {
            const element = scroller.querySelector(selector), box = element.getClientRects()[0];
            return [box.left + 2, box.right - 2].every(
                x => document.elementFromPoint(x, box.top + 5) === element);
        });"""
    assert page.run_script(script, 0, "td.criterion") == [True, True]
    assert page.run_script(script, 5000, "td:last-child") == [True, True]
    overflow = "return document.body.scrollWidth - document.documentElement.clientWidth"
    assert page.run_script(overflow) <= 0
    if page.is_phone:
        page.move_pointer(0, [(170, 170)])
        start = page.run_script("return scrollY")
        page.move_pointer(0, [(300, 300), (200, 200), (20, 150), (20, 20), (300, 20)])
        assert page.get_selected_ids() == ""
        if page.driver.name != "firefox":  # Its synthetic touches never scroll.
            page.wait_until(lambda: page.run_script("return scrollY") != start)


def test_print_layout_fits_the_table_on_the_sheet(browser, comparison_path):
    driver = browser[0]
    set_device(driver, is_phone=False)
    driver.get(comparison_path.as_uri())
    script = """
        for (const {media} of document.styleSheets[0].cssRules)
            if (media?.mediaText === "print") media.mediaText = "all";
        document.body.style.width = "680px"; // A4 with margins of 15 mm
        const table = document.querySelector("#ranking table");
        return table.getBoundingClientRect().width;"""
    assert driver.execute_script(script) <= 680
