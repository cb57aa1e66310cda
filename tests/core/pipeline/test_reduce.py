import dataclasses

import numpy as np
import pydantic
import pytest
from scipy.spatial.distance import cdist

import drkit

X = np.random.default_rng(0).normal(size=(60, 5))
LABELS = np.arange(60) % 3


class Spy(drkit.Method):
    """Report the task's contents as diagnostics."""

    name = "spy"
    width: int = pydantic.Field(100, gt=0)
    converged: bool = True

    def fit(self, task):
        for _ in task.progress(range(3), "searching"):
            task.limit("width", task.n_rows)
        noise = task.rng.normal(0, 0.01, (task.n_rows, task.n_components))
        return drkit.Fit(
            task.X[:, : task.n_components] + noise,
            {"received_y": task.y, "row_count": task.n_rows, "converged": self.converged},
            row_diagnostics={"first_column": task.X[:, 0]},
        )


class SupervisedSpy(Spy):
    traits = drkit.Traits(y="labels", needs_y=True, distinct_rows=True)


def test_unsupervised_method_predicts_without_receiving_y():
    _, info = drkit.reduce(X, Spy(), y=LABELS)
    assert info.received_y is None
    assert not info.supervised
    np.testing.assert_array_equal(info.predict(X, "nearest"), LABELS)


def test_limit_clips_default_and_rejects_explicit_value():
    assert drkit.reduce(X, Spy())[1].params["width"] == 60
    with pytest.raises(drkit.InputError, match="at most 60"):
        drkit.reduce(X, Spy(), width=100)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"whitten": True}, "Did you mean 'whiten'"),
        ({"standardise": True}, "Did you mean 'standardize'"),
        ({"whiten": "perhaps"}, "whiten='perhaps' is not valid"),
        ({"method": "pcaa"}, "Did you mean 'pca'"),
        ({"method": 3}, "a name, a drkit.Method or a scikit-learn transformer"),
        ({"missing": "drop"}, "'median'"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"random_state": "x"}, "random_state"),
        ({"graph": drkit.knn_graph(X)}, "no neighbor graph"),
        ({"n_components": 6}, "at most 5"),
        ({"n_components": "paralel"}, "Did you mean 'parallel'"),
        ({"n_components": 0.5, "method": Spy()}, "no variances"),
        *[({"n_components": k}, "positive integer") for k in (0, -1, 1.0, 2.5, True, [2])],
    ],
)
def test_invalid_keywords_raise(keywords, message):
    with pytest.raises(drkit.InputError, match=message):
        drkit.reduce(X, **keywords)


@pytest.mark.parametrize(
    ("keywords", "expected"),
    [
        ({"n_components": 0}, "n_components"),
        ({"n_components": 6}, "n_components"),
        ({"missing": "drop"}, "missing"),
        ({"standardize": "yes"}, "standardize"),
        ({"standardise": True}, "standardize"),
        ({"random_state": "x"}, "random_state"),
        ({"sample_rows": 3}, "sample_rows"),
        ({"method": "lda"}, "y"),
        ({"y": [0, 1]}, "y"),
    ],
)
def test_errors_carry_parameter_names(keywords, expected):
    with pytest.raises(drkit.InputError) as caught:
        drkit.reduce(X, **keywords)
    assert caught.value.parameters == (expected,)


def test_n_components_accepts_estimator_name():
    rng = np.random.default_rng(0)
    low_rank = rng.normal(size=(200, 3)) @ rng.normal(size=(3, 20)) + rng.normal(0, 0.3, (200, 20))
    assert drkit.reduce(low_rank, n_components="parallel")[0].shape == (200, 3)


def test_duplicate_rows_get_equal_scores_from_noisy_method():
    scores, _ = drkit.reduce(np.vstack([X, X[:5]]), Spy())
    np.testing.assert_array_equal(scores[60:], scores[:5])


def test_duplicate_and_unlabeled_rows_are_excluded_from_fit_but_scored():
    rows = np.vstack([X, X[:5]])
    y = [None if row in (7, 8) else row % 3 for row in range(65)]
    scores, info = drkit.reduce(rows, SupervisedSpy(), y=y)
    assert info.row_count == 58
    np.testing.assert_allclose(scores, rows[:, :2], atol=0.3)
    np.testing.assert_array_equal(np.isnan(info.first_column), [label is None for label in y])
    np.testing.assert_array_equal(info.first_column[9:], rows[9:, 0])


def test_precomputed_transform_takes_columns_of_duplicate_rows():
    rows = np.vstack([X[:3], X])
    scores, info = drkit.reduce(cdist(rows, rows), "isomap", metric="precomputed")
    np.testing.assert_allclose(info.transform(cdist(X, rows)), scores[3:], atol=1e-6)
    with pytest.raises(drkit.InputError, match="precomputed"):
        info.inverse_transform(scores)


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [(X, "square"), (np.triu(cdist(X, X)), "symmetric"), (np.exp(-cdist(X, X)), "diagonal")],
)
def test_invalid_precomputed_input_raises(matrix, cause):
    with pytest.raises(drkit.InputError, match=cause):
        drkit.reduce(matrix, "isomap", metric="precomputed")


def test_user_graph_sets_metric():
    graph = drkit.knn_graph(X, 12, metric="cosine")
    scores, info = drkit.reduce(X, "isomap", graph=graph)
    assert info.params["metric"] == "cosine"
    np.testing.assert_allclose(scores, drkit.reduce(X, "isomap", metric="cosine")[0], atol=1e-9)
    with pytest.raises(drkit.InputError, match="metric is cosine"):
        drkit.reduce(X, "isomap", graph=graph, metric="euclidean")
    with pytest.raises(drkit.InputError, match="60 rows"):
        drkit.reduce(X[:50], "isomap", graph=graph)


def test_non_convergence_warns():
    with pytest.warns(drkit.DrkitWarning, match="before it converged"):
        drkit.reduce(X, Spy(converged=False))


@pytest.mark.parametrize("scores", [np.zeros((59, 2)), np.zeros(60), np.full((60, 2), np.nan)])
def test_invalid_scores_raise(scores):
    class Faulty(drkit.Method):
        name = "faulty"

        def fit(self, task):
            return drkit.Fit(scores)

    with pytest.raises(drkit.DrkitError, match="faulty returned scores"):
        drkit.reduce(X, Faulty())


@pytest.mark.parametrize(("progress", "is_shown"), [(True, True), (False, False), ("auto", False)])
def test_progress_goes_to_stderr(progress, is_shown, capsys):
    drkit.reduce(X, Spy(), progress=progress)
    output = capsys.readouterr()
    assert ("spy: searching" in output.err) == is_shown
    assert not output.out


def test_info_is_immutable_with_short_repr():
    _, info = drkit.reduce(X)
    with pytest.raises(dataclasses.FrozenInstanceError):
        info.method = "other"
    with pytest.raises(TypeError):
        info.params["whiten"] = True
    with pytest.raises(ValueError, match="read-only"):
        info.components[0] = 0
    assert repr(info).startswith("pca: 60 x 5 -> 2")
    assert len(repr(info).splitlines()) < 10


def test_default_inverse_of_linear_map_is_least_squares():
    class Slice(drkit.Method):
        name = "slice"
        traits = drkit.Traits(linear=True)

        def fit(self, task):
            mapping = drkit.LinearMap(np.eye(5, 2) * [1, 1e6])
            return drkit.Fit(mapping.transform(task.X), map=mapping)

    scores, info = drkit.reduce(X + 3, Slice())
    design = np.column_stack([scores, np.ones(60)])
    expected = design @ np.linalg.lstsq(design, X + 3)[0]
    np.testing.assert_allclose(info.inverse_transform(scores), expected, atol=1e-8)


def test_predict_matches_centroids_and_warns_out_of_range():
    rows = X + 5 * np.eye(5)[LABELS]
    scores, info = drkit.reduce(rows, y=LABELS)
    centroids = np.array([scores[label == LABELS].mean(axis=0) for label in range(3)])
    np.testing.assert_allclose(info.class_distances(rows), cdist(scores, centroids))
    np.testing.assert_array_equal(
        info.predict(rows, "centroid"), cdist(scores, centroids).argmin(1)
    )
    within = np.square(scores - centroids[LABELS]).sum()
    assert info.between_within_ratio == pytest.approx(np.square(scores).sum() / within - 1)
    with pytest.warns(drkit.DrkitWarning, match="far outside"):
        info.predict(rows * 100)
    with pytest.raises(drkit.InputError, match="without class labels"):
        drkit.reduce(rows)[1].predict(rows)


def test_semi_supervised_fit_warns_of_class_minus_one():
    X, y = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 3 - 1
    with pytest.warns(drkit.DrkitWarning, match="-1, which is taken as a class"):
        drkit.reduce(X, "spectral_regression", y=y)
    for labels in (np.where(y < 0, np.nan, y), np.where(y < 0, -1, 1)):
        notes = drkit.reduce(X, "spectral_regression", y=labels)[1].notes
        assert "minus_one_label" not in [note.code for note in notes]


class StoresScores(drkit.Method):
    """A linear method whose diagnostics hold its scores."""

    name = "stores_scores"
    traits = drkit.Traits(linear=True)

    def fit(self, task):
        projection = drkit.LinearMap(np.eye(task.n_features, task.n_components))
        scores = projection.transform(task.X)
        return drkit.Fit(scores, {"first_axis": scores[:, 0]}, projection)


@pytest.mark.parametrize("max_deferred_entries", [0, 2**20])
def test_modifying_scores_does_not_change_model(max_deferred_entries, monkeypatch):
    monkeypatch.setattr("drkit.core.model.outliers._MAX_DEFERRED_ENTRIES", max_deferred_entries)
    scores, info = drkit.reduce(X, StoresScores(), 2)
    scores[:] = 0
    np.testing.assert_array_equal(info.diagnostics["first_axis"], X[:, 0])
    scores, info = drkit.reduce(X, "pca", 2)
    scores[:] = 0
    assert info.score_outliers(X).equals(drkit.reduce(X, "pca", 2)[1].score_outliers(X))
