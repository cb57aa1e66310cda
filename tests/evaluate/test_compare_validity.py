"""A comparison scores the model that a user would save, and finds no signal in random labels."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.metrics import confusion_matrix, log_loss, roc_auc_score
from sklearn.model_selection import KFold

import drkit
from drkit.cli import main

pytestmark = [
    pytest.mark.usefixtures("single_worker"),
    pytest.mark.filterwarnings("ignore:Excluded from the features"),
]

Y = np.array(["b", "a", "c"])[np.arange(90) % 3]
X = np.random.default_rng(0).normal(size=(90, 6)) + 2 * np.eye(3, 6)[np.arange(90) % 3]


def make_study(seed):
    """Make 40 subjects with 5 similar rows each, sorted by a label that no feature predicts."""
    rng = np.random.default_rng(seed)
    subjects = np.repeat(np.arange(40), 5)
    frame = pd.DataFrame(rng.normal(size=(40, 30))[subjects] + rng.normal(0, 0.2, (200, 30)))
    frame = frame.add_prefix("v")
    frame.insert(0, "no", np.sort(rng.choice(260, 200, replace=False)))
    frame.insert(0, "patient_id", subjects + 100)
    return frame, np.where(subjects < 20, "sick", "well")


def read_study(frame, y, directory):
    unique_ids = [f"S{row}" for row in range(len(y))]
    frame.assign(sample_id=unique_ids, label=y).to_csv(directory / "study.csv", index=False)
    return drkit.read_table(directory / "study.csv")


def test_random_labels_score_at_chance_despite_subjects_sorting_and_ids(tmp_path):
    containers = [
        lambda frame, y: frame,
        lambda frame, y: (
            frame.astype({"patient_id": str}).set_index("patient_id").rename_axis(None)
        ),
        lambda frame, y: pl.from_pandas(frame.astype({"patient_id": str})),
        lambda frame, y: read_study(frame, y, tmp_path),
    ]
    results = []
    for seed in range(8):
        frame, y = make_study(seed)
        result = drkit.compare(containers[seed % 4](frame, y), y, ["pca", "srda"], measures=[])
        assert result.shape == (200, 30)
        assert all(not {*fold.train // 5} & {*fold.test // 5} for fold in result.folds)
        results.append(result)
    # The mean of 8 x 40 subjects has a standard error of 0.04.
    means = sum(result.table.cv_score for result in results) / len(results)
    np.testing.assert_allclose(means, 0.5, atol=0.1)
    assert [result.recommended for result in results] == [None] * 8
    leaky = drkit.compare(frame, y, "srda", measures=[], standardize=True, detect_ids=False)
    assert leaky.table.cv_score["srda"] > 0.95


def test_tune_groups_by_id_and_excludes_counter():
    frame, y = make_study(0)
    result = drkit.tune(frame, y, "pca", {"n_components": [2, 20]}, cv=4, inner_cv=2)
    assert result.table.cv_score.max() < 0.7
    assert {note.code for note in result.notes} == {"grouped_by_id", "ids_excluded"}


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_folds_that_separate_an_id_are_reported():
    frame, y = make_study(0)
    with pytest.raises(drkit.InputError, match=r"both sides.*detect_ids=False"):
        drkit.compare(frame, y, "pca", cv=KFold(3, shuffle=True, random_state=0))
    with pytest.raises(drkit.InputError, match="crossed"):
        drkit.compare(frame.assign(visit_id=np.arange(200) % 5), y, "pca")
    with pytest.warns(drkit.DrkitWarning, match="groups separates rows"):
        drkit.compare(frame, y, "pca", cv=2, groups=np.arange(200) % 5, measures=[])
    with pytest.raises(drkit.InputError, match="index of groups"):
        drkit.compare(frame[::-1], y, groups=frame.patient_id)


@pytest.mark.parametrize("method", ["pca", "srda"])
def test_default_scores_are_those_of_the_fitted_model(method):
    result = drkit.compare(X, Y, method, cv=3, measures=[])
    losses = drkit.compare(X, Y, method, cv=3, measures=[], scoring="neg_log_loss")
    actual, predicted = [], []
    for index, fold in enumerate(result.folds):
        info = drkit.reduce(X[fold.train], method, y=Y[fold.train])[1]
        actual, predicted = (
            [*actual, *Y[fold.test]],
            [*predicted, *info.predict(X[fold.test], "auto")],
        )
        loss = log_loss(Y[fold.test], info.predict_proba(X[fold.test]))
        assert losses.results[method].fold_scores[index] == pytest.approx(-loss)
    assert result.table.cv_score[method] == pytest.approx(np.mean(np.equal(actual, predicted)))
    for comparison in (result, losses):
        matrix = comparison.compute_confusion_matrix()
        np.testing.assert_array_equal(matrix, confusion_matrix(actual, predicted))
    assert matrix.index.tolist() == ["a", "b", "c"]


def test_auc_on_wide_data_is_that_of_the_axis():
    y = np.arange(60) % 3 == 0
    wide = np.random.default_rng(0).normal(size=(60, 3000)) + np.outer(y, np.arange(3000) < 60)
    result = drkit.compare(wide, y, "srda", cv=3, scoring="roc_auc", measures=[])
    for fold, score in zip(result.folds, result.results["srda"].fold_scores, strict=True):
        distances = drkit.reduce(wide[fold.train], "srda", y=y[fold.train])[1].class_distances
        assert score == pytest.approx(
            roc_auc_score(y[fold.test], distances(wide[fold.test]) @ [1, -1])
        )
    assert result.table.cv_score["srda"] > 0.85


@pytest.mark.parametrize("model", ["auto", "knn"])
def test_sorted_discrete_rows_score_near_the_bayes_rate(model):
    rng = np.random.default_rng(0)
    binary = rng.integers(2, size=(1000, 3))
    y = binary[:, 0] ^ (rng.random(1000) < 0.1)
    order = np.argsort(y)
    table = drkit.compare(binary[order], y[order], "lda", model=model, measures=[]).table
    np.testing.assert_allclose(table.cv_score, [0.9, 0.9, 0.5], atol=0.04)


def test_recommendation_names_ties_and_permutations_give_p_values(tmp_path):
    methods = {"lda": "lda", "copy": "lda", "one axis": drkit.Reducer("random_projection", 1)}
    result = drkit.compare(X, Y, methods, measures=[])
    assert (result.recommended, result.ties) == ("lda", ("copy",))
    result.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(text in page for text in ("It is tied with", "Confusion matrix of copy"))
    with pytest.raises(drkit.InputError, match="name must be one of"):
        result.compute_confusion_matrix("pca")
    signal, noise = (
        drkit.compare(X, y, "lda", cv=2, n_permutations=19, measures=[]) for y in (Y, np.sort(Y))
    )
    assert (signal.table.p_value["lda"], signal.recommended) == (0.05, "lda")
    assert noise.table.p_value["lda"] > 0.1
    noise.to_html(tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text()
    assert all(text in page for text in ("No method is recommended", "p-value"))


@pytest.mark.parametrize("command", ["compare", "tune -g n_components=2,3"])
def test_command_line_groups_by_id_and_reports_test_results(command, tmp_path, capsys):
    read_study(*make_study(0), tmp_path)
    options = "-m pca --cv 2 --jobs 1 --permutations 1 --confusion --json"
    name, *grid = command.split()
    main([name, str(tmp_path / "study.csv"), *grid, *options.split()])
    record = json.loads(capsys.readouterr().out)
    assert record["recommended"] is None
    assert np.sum(record["confusion_matrix"]["counts"], axis=1).tolist() == [100, 100]
    assert "p_value" in str(record)


def test_table_of_distances_is_compared_as_precomputed(tmp_path, capsys):
    names = [f"s{row}" for row in range(30)]
    distances = np.linalg.norm(X[:30, None] - X[:30], axis=2)
    pd.DataFrame(distances, names, names).to_csv(tmp_path / "distances.csv")
    main(["compare", str(tmp_path / "distances.csv"), *["-m", "mds", "--jobs", "1", "--json"]])
    assert "'status': 'ok'" in str(json.loads(capsys.readouterr().out))
    table = drkit.read_table(tmp_path / "distances.csv")
    expected = drkit.reduce(distances, "mds", metric="precomputed")[0]
    np.testing.assert_allclose(drkit.compare(table, methods="mds").scores["mds"], expected)
    with pytest.raises(drkit.InputError, match="distance matrix"):
        drkit.compare(table, methods="pca")
