import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier, kneighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import drkit

pytestmark = pytest.mark.usefixtures("single_worker")

Y = np.arange(90) % 3
NOISE = np.random.default_rng(0).normal(size=(90, 30))
X = NOISE[:, :8] + 1.5 * np.eye(3, 8)[Y]


class SelectColumn(drkit.Method):
    name = "column"
    column: int = 0

    def fit(self, task):
        weights = np.eye(task.n_features)[:, [self.column]]
        return drkit.Fit(task.X @ weights, map=drkit.LinearMap(weights))

    def search_space(self, n_rows, n_features):
        return {"column": range(n_features)}


def test_nested_score_matches_sklearn_nested_grid_search():
    outer, inner, sizes = StratifiedKFold(4), StratifiedKFold(3), [1, 2, 4, 8]
    result = drkit.tune(
        X,
        Y,
        "pca",
        {"n_components": sizes},
        cv=outer,
        inner_cv=inner,
        standardize=True,
        model="knn",
    )
    pipeline = make_pipeline(StandardScaler(), PCA(), KNeighborsClassifier())
    search = GridSearchCV(pipeline, {"pca__n_components": sizes}, cv=inner)
    nested = cross_validate(search, X, Y, cv=outer, return_estimator=True)
    np.testing.assert_allclose(result.fold_scores, nested["test_score"])
    expected = [fitted.best_params_["pca__n_components"] for fitted in nested["estimator"]]
    assert [params["n_components"] for params in result.fold_params] == expected
    search.set_params(cv=outer).fit(X, Y)
    np.testing.assert_allclose(result.table.cv_score, search.cv_results_["mean_test_score"])
    assert result.n_components == search.best_params_["pca__n_components"]


def test_nested_score_stays_at_chance_on_noise():
    result = drkit.tune(NOISE, Y, SelectColumn(), n_components=1, cv=3, inner_cv=2)
    assert result.score < 0.4 < result.table.cv_score.max()
    assert result.chance == pytest.approx(1 / 3)
    assert result.recommended is None
    assert "No setting is recommended" in repr(result)


def test_ties_p_value_and_confusion_matrix_describe_nested_search():
    signal = np.column_stack([NOISE[:, 0], NOISE[:, 1:3] + 20 * Y[:, None]])
    options = {"n_components": 1, "cv": 3, "inner_cv": 2, "n_permutations": 2}
    result = drkit.tune(signal, Y, SelectColumn(), **options)
    assert (result.recommended, result.ties) == ({"column": 1}, ({"column": 2},))
    assert result.p_value == pytest.approx(1 / 3)
    np.testing.assert_array_equal(result.compute_confusion_matrix(), 30 * np.eye(3))
    assert "tied with column=2" in repr(result)
    assert "chance is 0.333" in repr(result)


def test_srda_search_includes_alpha():
    assert "alpha" in drkit.tune(X, Y, "srda", cv=2, inner_cv=2).parameters


def test_default_grid_is_searched_on_subsample():
    signal = np.column_stack([NOISE[:, :2], NOISE[:, 2] + 9 * Y])
    result = drkit.tune(signal, Y, SelectColumn(), n_components=1, subsample=45)
    assert (result.best_params, result.method) == ({"column": 2}, SelectColumn(column=2))
    assert (result.n_rows, result.score) == (45, 1)
    assert "Best: column=2." in repr(result)


@pytest.mark.parametrize("scoring", [None, "stress"])
def test_quality_measure_selects_setting_without_y(scoring):
    result = drkit.tune(NOISE[:, :3] * [1, 20, 1], method=SelectColumn(), scoring=scoring, cv=2)
    assert result.best_params == {"column": 1}


def test_failing_setting_becomes_row():
    result = drkit.tune(X, Y, "pca", {"n_components": [99, 2]}, cv=2)
    assert result.table.status.tolist() == ["failed", "ok"]
    assert result.n_components == 2
    assert result.format_text().parameters == ("n_components",)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"grid": {"whitten": [True]}}, "Did you mean 'whiten'"),
        ({"grid": {"n_components": 3}}, "list of values"),
        ({"grid": {"n_components": [99]}}, "Every setting failed"),
        ({"inner_cv": 1}, "^inner_cv must be"),
        ({"y": None, "n_permutations": 5}, "n_permutations needs a y"),
        ({"n_components": 2}, "nothing to search"),
        ({"y": None, "scoring": "accuracy"}, "quality measure"),
    ],
)
def test_tune_rejects_invalid_input(overrides, message):
    with pytest.raises(drkit.InputError, match=message):
        drkit.tune(**{"X": X, "y": Y} | overrides)


class SelectColumnWithoutMap(SelectColumn):
    name = "column_without_map"

    def fit(self, task):
        return drkit.Fit(task.X[:, [self.column]])


@pytest.mark.parametrize(
    ("method", "expected"), [(SelectColumn(), False), (SelectColumnWithoutMap(), True)]
)
def test_result_names_interpolated_test_rows(method, expected):
    tuning = drkit.tune(X, Y, method, {"column": [0, 5]}, n_components=1, cv=2, inner_cv=2)
    assert ("has no transform of its own" in str(tuning)) == expected


def test_sparse_precomputed_input_is_rejected_with_the_alternatives():
    distances = kneighbors_graph(X, 10, mode="distance")
    with pytest.raises(drkit.InputError, match=r"is sparse.*dense matrix.*Only reduce"):
        drkit.tune(distances, Y, "isomap", metric="precomputed")
