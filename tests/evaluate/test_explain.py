import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import drkit

RNG = np.random.default_rng(0)
SCORES = RNG.uniform(-1, 1, (800, 2))
FRAME = pd.DataFrame(
    {
        "decreasing": -SCORES[:, 0],
        "quadratic": SCORES[:, 1] ** 2,
        "interaction": SCORES.prod(axis=1),
        "noise": RNG.normal(size=800),
        "constant": 1.0,
    }
)


def test_explain_detects_linear_and_nonlinear_dependence():
    result = drkit.explain(FRAME, SCORES)
    np.testing.assert_allclose(result.axes, [[1, 0], [0, 1], [0, 0], [0, 0], [0, 0]], atol=0.06)
    np.testing.assert_allclose(result.overall, [1, 1, 1, 0, 0], atol=0.1)
    expected = np.corrcoef(FRAME.iloc[:, :4].T, SCORES.T)[:4, 4:]
    np.testing.assert_allclose(result.correlations[:4], expected, atol=1e-9)


def test_explain_contrasts_each_cluster_with_other_rows():
    right = SCORES[:, 0] > 0.5
    result = drkit.explain(sparse.csr_array(FRAME), SCORES, np.where(right, "right", "rest"))
    column = FRAME["decreasing"]
    expected = (column[right].mean() - column[~right].mean()) / column.std(ddof=0)
    assert result.clusters.loc[0, "right"] == pytest.approx(expected)
    assert drkit.explain(FRAME, SCORES, 4).clusters.shape == (5, 4)


def test_explain_uses_table_labels_but_not_measurements_as_clusters():
    X, y = FRAME.to_numpy(), SCORES[:, 0]
    assert drkit.explain(drkit.Table(X, y=y > 0), SCORES).clusters.shape == (5, 2)
    assert drkit.explain(drkit.Table(X, y=y), SCORES).clusters is None


def test_explain_rejects_scores_with_wrong_row_count():
    with pytest.raises(drkit.InputError, match="800 rows"):
        drkit.explain(FRAME, SCORES[1:])


def test_explain_returns_the_cluster_of_each_row():
    result = drkit.explain(FRAME, SCORES, 3)
    repeated = drkit.explain(FRAME, SCORES, result.assignments)
    assert set(result.assignments) == set(result.clusters.columns) == {0, 1, 2}
    pd.testing.assert_frame_equal(repeated.clusters, result.clusters)
    assert drkit.explain(FRAME, SCORES).assignments is None


def test_explain_describes_a_categorical_column_as_one_feature():
    band = pd.Series(np.array(["low", "middle", "high"])[np.digitize(SCORES[:, 0], [-0.5, 0.5])])
    is_right = SCORES[:, 0] > 0.25
    frame = FRAME.assign(band=band, flag=~is_right)
    result = drkit.explain(frame, SCORES, np.where(is_right, "right", "left"))
    assert list(result.axes.index) == list(frame.columns)
    np.testing.assert_allclose(result.axes.loc["band"], [1, 0], atol=0.08)
    axis = pd.Series(SCORES[:, 0])
    eta = axis.groupby(band).transform("mean").std() / axis.std()
    assert result.correlations.loc["band", "dim1"] == pytest.approx(eta)

    is_high = (band == "high").to_numpy()
    shares = [is_high[is_right].mean(), is_high[~is_right].mean()]
    np.testing.assert_allclose(result.level_shares.loc[("band", "high"), "right"], shares)
    assert result.clusters.loc["band", "right"] == pytest.approx(
        -np.diff(shares)[0] / is_high.std()
    )
    assert result.clusters.loc["flag", "right"] == pytest.approx(-1 / is_right.std())
    assert "band=high (+" in repr(result).splitlines()[-1]

    table = drkit.Table(FRAME.to_numpy(), tuple(FRAME), categories={"band": band.to_numpy()})
    pd.testing.assert_series_equal(drkit.explain(table, SCORES).overall, result.overall[:-1])
