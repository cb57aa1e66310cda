import numpy as np
import pandas as pd
import pytest

import drkit
from drkit.plot.report import build_report
from tests.plot.report import browsers
from tests.plot.report.page_driver import Page


@pytest.fixture(scope="session", params=["chromium", "firefox"])
def browser(request, tmp_path_factory):
    directory = tmp_path_factory.mktemp(request.param)
    with getattr(browsers, f"start_{request.param}")(directory) as driver:
        yield driver, directory


@pytest.fixture(params=["laptop", "phone"])
def page(request, browser):
    driver, directory = browser
    browsers.set_device(driver, request.param == "phone")
    yield Page(driver, request.param == "phone", directory)
    if driver.name != "firefox":  # It has no log. A blocked request would be logged too.
        assert [entry for entry in driver.get_log("browser") if entry["level"] == "SEVERE"] == []


@pytest.fixture(scope="session")
def comparison_path(markup_comparison, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "comparison.html"
    markup_comparison.to_html(path)
    return path


@pytest.fixture(scope="session")
def mixed_fit(blobs):
    """A frame with a missing value, an offset, a category and awkward text; its labels and fit."""
    rng = np.random.default_rng(1)
    ids = ["85715", "857155", "9857156", "Smith, J", "a b", "=1+1", "007", 'x"y', "-5", "'@z"]
    frame = blobs[0].set_axis(pd.Index([*ids, *blobs[0].index[10:]], name="code"))
    y = blobs[1].set_axis(frame.index)
    sites = np.where((y == "ant") & (rng.random(90) < 0.8), "=north", rng.choice(["s", "w"], 90))
    frame = frame.assign(site=sites, **{"+time": 1e9 + rng.normal(size=90), "flat": 1.0})
    frame.iloc[3, 4] = np.nan
    return frame, y, *drkit.reduce(frame, "pca", 2, y=y, categorical="one_hot", missing="mean")


@pytest.fixture(scope="session")
def fit_report(mixed_fit):
    frame, y, scores, info = mixed_fit
    metadata = {"batch": np.where(np.arange(90) < 45, "early", "\tlate")}
    return build_report(frame, scores, info, y=y, metadata=metadata, source="insects.csv")


@pytest.fixture(scope="session")
def fit_path(fit_report, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "fit.html"
    fit_report.save(path)
    return path
