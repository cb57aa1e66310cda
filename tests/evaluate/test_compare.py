import os
import pickle
import time

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import drkit

pytestmark = pytest.mark.usefixtures("single_worker")

RNG = np.random.default_rng(0)
Y = np.arange(90) % 3
X = RNG.normal(size=(90, 6)) + 1.5 * np.eye(3, 6)[Y]
SUPERVISED = [name for name, method in drkit.methods().items() if method.traits.y != "none"]


class RandomProjection(drkit.Method):
    name = "random_projection"

    def fit(self, task):
        weights = task.rng.normal(size=(task.n_features, task.n_components))
        return drkit.Fit(task.X @ weights, map=drkit.LinearMap(weights))


class ViewOnly(drkit.Method):
    name = "view_only"
    traits = drkit.Traits(view_only=True)

    def fit(self, task):
        return drkit.Fit(task.X[:, :2], map=drkit.LinearMap(np.eye(task.n_features, 2)))


class CopiesLabels(drkit.Method):
    name = "copies_labels"
    traits = drkit.Traits(y="labels", needs_y=True)

    def fit(self, task):
        return drkit.Fit(task.y[:, None] * 1.0)


class Broken(drkit.Method):
    name = "broken"
    failure_mode: str

    def fit(self, task):
        if self.failure_mode == "crash":
            os._exit(1)
        if self.failure_mode == "hang":
            time.sleep(600)
        if task.n_rows < len(X):
            raise ValueError("too few rows")
        return drkit.Fit(task.X[:, :2])


class NeighborMean(drkit.GraphMethod):
    name = "neighbor_mean"
    traits = drkit.Traits(graph=True, precomputed=True)

    def fit(self, task):
        graph = self.build_neighbor_graph(task)
        return drkit.Fit(graph.distances.mean(axis=1, keepdims=True), {"graph": graph})


def get_index_pairs(result):
    return [(fold.train, fold.test) for fold in result.folds]


def drop_cost_columns(result):
    return result.table.drop(columns=["seconds", "peak_mb"])


def test_fold_scores_match_sklearn_pipelines():
    missing_mask = np.random.default_rng(1).random(X.shape) < 0.1
    incomplete = np.where(missing_mask, np.nan, X * np.arange(1, 7))
    options = {"cv": StratifiedKFold(4, shuffle=True, random_state=0), "scoring": "neg_log_loss"}
    model = LogisticRegression()
    result = drkit.compare(
        incomplete, Y, ["pca"], standardize=True, missing="median", model=model, **options
    )
    scale = FunctionTransformer(lambda Z: Z * np.sqrt(1 - 4 / (3 * len(Y))))  # To ddof=1.
    preprocessing = SimpleImputer(strategy="median"), StandardScaler(), scale
    rows = {"pca": [PCA(2), model], "no_reduction": [model]}
    np.testing.assert_allclose(result.results["chance"].fold_scores, -np.log(3))
    for name, steps in rows.items():
        expected = cross_val_score(make_pipeline(*preprocessing, *steps), incomplete, Y, **options)
        np.testing.assert_allclose(result.results[name].fold_scores, expected, rtol=1e-3)
        assert result.table.loc[name, "cv_std"] == pytest.approx(expected.std(), abs=1e-3)


def test_embeddings_and_measures_match_reduce_and_quality():
    result = drkit.compare(X, methods=["pca", RandomProjection()], standardize=True, random_state=3)
    for name, method in {"pca": "pca", "random_projection": RandomProjection()}.items():
        scores, info = drkit.reduce(X, method, standardize=True, random_state=3)
        np.testing.assert_allclose(result.scores[name], scores, atol=1e-12)
        for measure, value in drkit.quality(X, scores, info=info).items():
            np.testing.assert_allclose(result.results[name].quality[measure], value)
    assert list(result.table.index) == ["pca", "random_projection"]
    assert (result.table.seconds > 0).all()
    assert result.recommended == "pca"


@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
def test_supervised_methods_score_at_chance_on_shuffled_labels():
    rng = np.random.default_rng(2)
    classes = np.arange(60) % 3
    wide = rng.normal(size=(60, 80)) + 2 * np.eye(3, 80)[classes]
    shuffled = rng.permutation(classes)
    label_methods = [name for name in SUPERVISED if drkit.methods()[name].traits.y != "view"]
    table = drkit.compare(wide, shuffled, [*label_methods, CopiesLabels()], cv=3, measures=[]).table
    view_methods = [name for name in SUPERVISED if name not in label_methods]
    assert (table.status == "ok").all(), table.reason[table.status != "ok"].to_dict()
    assert table.supervised.iloc[:-2].all()
    # Chance is 1/3 with a standard error of 0.06; scoring the training embedding would give 1.
    assert (table.cv_score < 0.53).all(), table.cv_score.to_dict()
    if view_methods:
        table = drkit.compare(wide, np.eye(3)[shuffled], view_methods, cv=3, measures=[]).table
        assert (table.cv_score < 0.1).all(), table.to_string()


def test_dimension_is_estimated_inside_each_fold():
    class ByRows(drkit.DimensionEstimator):
        name = "by_rows"

        def estimate(self, task, method):
            return drkit.Dimension(5 if task.n_rows == len(X) else 1)

    estimated, fixed = (drkit.compare(X, Y, "pca", n_components=k).table for k in (ByRows(), 1))
    assert estimated.n_components["pca"] == 5
    assert estimated.cv_score["pca"] == fixed.cv_score["pca"]


def test_duplicates_and_groups_do_not_leak():
    rows, labels = np.repeat(X[:60], 5, axis=0), np.repeat(RNG.permutation(Y[:60]), 5)
    jittered = rows + 1e-3 * np.random.default_rng(3).normal(size=rows.shape)

    def compute_best_score(rows, **options):
        return drkit.compare(rows, labels, "pca", measures=[], **options).table.cv_score.max()

    assert compute_best_score(rows) < 0.55
    assert compute_best_score(jittered, groups=np.arange(300) // 5) < 0.55
    assert compute_best_score(jittered) > 0.9


def test_failures_become_rows():
    broken = {mode: Broken(failure_mode=mode) for mode in ("crash", "hang", "fold")}
    result = drkit.compare(X, Y, broken | {"pca": "pca"}, cv=2, time_limit=2)
    assert result.table.status.tolist() == ["crashed", "timeout", "failed", "ok", "ok", "ok"]
    assert result.table.reason["fold"] == "In fold 1: ValueError: too few rows"
    assert result.table.cv_score.isna().tolist() == [True] * 3 + [False] * 3
    assert result.recommended == "pca"
    assert "hang: Stopped at the time limit of 2 s." in repr(result)


def test_table_is_independent_of_worker_count():
    methods = ["pca", RandomProjection(), NeighborMean(), NeighborMean(n_neighbors=5)]
    serial, parallel = (drkit.compare(X, Y, methods, n_jobs=n) for n in (1, 2))
    pd.testing.assert_frame_equal(
        drop_cost_columns(serial), drop_cost_columns(parallel), check_exact=True
    )
    assert "neighbor_mean(n_neighbors=5)" in serial.table.index
    assert (serial.table.status == "ok").all()


def test_view_only_method_is_never_recommended():
    result = drkit.compare(X * [5, 5, 1, 1, 1, 20], Y, [ViewOnly(), "pca"], n_components=2)
    assert result.table.cv_score["view_only"] > result.table.cv_score["pca"]
    assert result.recommended == "pca"
    assert "view only" in repr(result)
    assert drkit.compare(X, Y, ViewOnly()).recommended is None


def test_precomputed_input_is_sliced_on_both_axes():
    y = np.where(np.arange(90) < 6, np.nan, Y)
    direct = drkit.compare(X, y, NeighborMean(), model="knn").table
    precomputed = drkit.compare(cdist(X, X), y, [NeighborMean(), "pca"], metric="precomputed").table
    assert precomputed.cv_score["no_reduction"] == direct.cv_score["no_reduction"]
    assert precomputed.status.tolist() == ["ok", "failed", "ok", "ok"]
    assert precomputed.rnx_auc.iloc[0] == pytest.approx(direct.rnx_auc.iloc[0])
    assert "precomputed" in precomputed.reason["pca"]


def test_table_is_independent_of_input_container():
    expected = drop_cost_columns(drkit.compare(X, Y, "pca"))
    names, ids = np.array(["a", "b", "c"], object)[Y], np.arange(90) + 100
    table = drkit.compare(drkit.Table(X, y=names, label_name="kind", ids=ids), methods="pca")
    frame = drkit.compare(pd.DataFrame(X, ids), pd.Series(names, name="kind"), "pca")
    for result in (table, frame, drkit.compare(sparse.csr_matrix(X), list(Y), "pca")):
        pd.testing.assert_frame_equal(drop_cost_columns(result), expected)
    for result in (table, pickle.loads(pickle.dumps(frame))):
        assert (result.label_name, result.shape) == ("kind", (90, 6))
        assert (result.y == names).all()
        assert (result.ids == ids).all()


def test_checkup_matches_inspect():
    counts = np.arange(90) % 15
    for y, target in ((Y, "auto"), (counts, "numeric"), (X[:, :2], "auto")):
        result = drkit.compare(X, y, "pca", target=target, cv=2, measures=[])
        assert "checkup" not in vars(result)
        assert result.checkup.findings == drkit.inspect(X, y, target=target).findings
        assert ("pls" in result.checkup.suggestions) == (result.target == "numeric")
    assert drkit.compare(cdist(X, X), None, NeighborMean(), metric="precomputed").checkup is None


def test_knn_model_matches_sklearn():
    for y, model in ((Y, KNeighborsClassifier()), (X[:, 0] + 0.3 * X[:, 1], KNeighborsRegressor())):
        result = drkit.compare(X, y, ["pca", CopiesLabels()], model="knn")
        expected = cross_val_score(make_pipeline(PCA(2), model), X, y, cv=get_index_pairs(result))
        np.testing.assert_allclose(result.results["pca"].fold_scores, expected)
    assert (result.target, result.scoring) == ("numeric", "r2")
    assert "needs class labels" in result.table.reason["copies_labels"]


@pytest.mark.parametrize("y", [X[:, 0] > 0.5, 1000 + 50 * X[:, 0], X[:, :2]])
def test_linear_svm_learns_linear_targets_at_any_scale(y):
    table = drkit.compare(X * 1e-5, y, "pca", n_components=6, model="svm", measures=[]).table
    assert table.cv_score["pca"] > 0.9 > table.cv_score["chance"]


def test_reducer_overrides_n_components_and_count_is_upper_bound():
    table = drkit.compare(X, Y, [drkit.Reducer("pca", 3), "pca", "lda"], n_components=4).table
    expected = {"pca(n_components=3)": 3, "pca(n_components=4)": 4, "lda": 2, "no_reduction": 6}
    assert table.n_components.dropna().to_dict() == expected


def test_column_observed_only_in_test_rows_fails_no_fold():
    rare = np.column_stack([X, [1.0] + [np.nan] * 89])
    assert (drkit.compare(rare, Y, "pca", missing="mean").table.status == "ok").all()


def test_failure_reason_keeps_parameters():
    result = drkit.compare(X, X[:, 0], CopiesLabels(), cv=2, measures=[])
    assert result.format_text().parameters == ("target",)
    assert repr(result) == result.format_text()


def test_failing_measure_affects_only_its_column():
    class Faulty(drkit.Measure):
        name = "faulty"

        def measure(self, embedding):
            raise KeyError("oops")

    result = drkit.compare(X, methods="pca", measures=[Faulty(), "stress"])
    assert result.table.loc["pca", ["faulty", "stress"]].isna().tolist() == [True, False]
    assert "oops" in str(result.results["pca"].notes[-1])


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"methods": ["pcaa"]}, "Did you mean 'pca'"),
        ({"methods": []}, "no method"),
        ({"methods": ["pca", "pca"]}, "Two rows"),
        ({"y": "pca"}, "one value per row"),
        ({"y": Y[1:]}, "89 rows"),
        ({"y": Y * 0}, "two distinct values"),
        ({"X": np.where(X > 3, np.nan, X)}, "missing='median'"),
        ({"n_components": 0}, "n_components must"),
        ({"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        ({"model": "forest"}, "model must"),
        ({"metric": "precomputed"}, "square"),
        ({"time_limit": 0}, "time_limit must"),
        ({"n_jobs": 0}, "n_jobs must"),
    ],
)
def test_compare_rejects_invalid_input_before_fitting(overrides, message):
    with pytest.raises(drkit.InputError, match=message):
        drkit.compare(**{"X": X, "y": Y, "methods": "pca"} | overrides)
