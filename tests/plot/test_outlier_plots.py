import numpy as np
import pandas as pd
import pytest

import drkit
from drkit.plot.outlier_plots import outlier_contributions, outliers


def score_rows(method, **options):
    table = pd.DataFrame(np.random.default_rng(0).uniform(size=(90, 4)), columns=list("ab$d"))
    new = table[80:].copy()
    new.loc[83, "$"] = 50
    return drkit.reduce(table[:80], method)[1].score_outliers(new, **options)


@pytest.mark.parametrize(("method", "statistic"), [("pca", "q"), ("kernel_pca", "distance")])
def test_outliers_draws_flagged_rows_and_limit(method, statistic):
    frame = score_rows(method)
    figure = outliers(frame)
    figure.draw_without_rendering()
    ax = figure.axes[0]
    np.testing.assert_allclose(ax.collections[1].get_offsets()[:, 1], frame[statistic][[83]])
    assert ax.lines[0].get_ydata()[0] == frame[f"{statistic}_limit"][83]


def test_contributions_start_with_faulty_feature():
    ax = outlier_contributions(score_rows("kernel_pca", contributions=True), top=2).axes[0]
    assert len(ax.patches) == 2
    assert ax.get_yticklabels()[0].get_text() == "$"


def test_invalid_results_are_rejected():
    with pytest.raises(drkit.InputError, match="contributions=True"):
        outlier_contributions(score_rows("pca"))
    with pytest.raises(drkit.InputError, match="row=3"):
        outlier_contributions(score_rows("pca"), 3)
    with pytest.raises(drkit.InputError, match="score_outliers"):
        outliers(pd.DataFrame({"q": [1]}))
