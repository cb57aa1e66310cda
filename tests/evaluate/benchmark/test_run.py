import importlib
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest
from sklearn.decomposition import PCA

import drkit

pytestmark = pytest.mark.usefixtures("single_worker")

Y = np.arange(60) % 3
X = np.random.default_rng(0).normal(size=(60, 20)) + 4 * np.eye(3, 20)[Y]
DATASETS = {"first": (X, Y), "second": (X[:, ::-1] ** 2, Y)}
FAST = {"cv": 2, "measures": ["stress"]}
VOLATILE_COLUMNS = ["seconds", "cpu_seconds", "peak_mb", "finished"]


class Recorded(drkit.Method):
    """Appends a line to a file for each fit."""

    name = "recorded"
    path: str
    column: int = 0

    def fit(self, task):
        with open(self.path, "a") as stream:
            stream.write(f"{self.column}\n")
        weights = np.eye(task.n_features, 2, -self.column)
        return drkit.Fit(task.X @ weights, map=drkit.LinearMap(weights))


class Faulty(drkit.Method):
    name = "faulty"
    fault: str

    def fit(self, task):
        if self.fault == "sleep":
            time.sleep(0.3)
        elif task.n_rows < len(X):
            raise ValueError("No folds.")
        return drkit.Fit(task.X[:, :2])


def pop_fits(path):
    columns = set(path.read_text().split()) if path.exists() else set()
    path.unlink(missing_ok=True)
    return columns


def test_rows_equal_those_of_compare():
    methods, measures = ["pca", "isomap", "lda"], ["trustworthiness", "reconstruction_error"]
    options = {"n_components": 2, "cv": 3, "standardize": True, "measures": measures}
    result = drkit.run_benchmark({"only": (X, Y)}, methods, [4, 7], **options)
    assert result.table[["method", "seed"]].to_numpy().tolist() == [
        [method, seed] for method in methods for seed in (4, 7)
    ]
    columns = ["cv_score", "cv_std", "n_components", "supervised", *measures]
    expected = drkit.compare(X, Y, methods, random_state=7, **options).table.loc[methods, columns]
    actual = result.table.query("seed == 7").set_index("method")[columns]
    pd.testing.assert_frame_equal(actual, expected)
    assert result.control.trustworthiness.between(0.4, 0.6).all()
    assert result.control.cv_score.max() < 0.55


def test_only_missing_or_changed_results_are_computed(tmp_path):
    log, directory = tmp_path / "fits", tmp_path / "out"
    methods = {"=a": Recorded(path=str(log))}

    def run_study(datasets=DATASETS, **options):
        return drkit.run_benchmark(datasets, methods, 1, directory, **FAST | options)

    first = run_study()
    assert pop_fits(log) == {"0"}
    for result in (run_study(), drkit.load_benchmark(directory)):
        for name in ("table", "control", "datasets", "measures"):
            pd.testing.assert_frame_equal(getattr(result, name), getattr(first, name))
    pd.testing.assert_frame_equal(pd.read_parquet(directory / "table.parquet"), first.table)
    assert f"numpy {np.__version__}" in first.table.versions[0]
    run_study({"renamed": (X.copy(), list(Y))}, measures=[])
    assert not pop_fits(log)

    methods["b"] = Recorded(path=str(log), column=1)
    run_study()
    assert pop_fits(log) == {"1"}
    changes = [{"cv": 3}, {"standardize": True}, {"n_components": 3}, {"measures": ["continuity"]}]
    changes += [{"datasets": {"first": data}} for data in [(X + (X > 5), Y), (X, np.roll(Y, 1))]]
    for change in changes:
        run_study(**change)
        assert pop_fits(log) == {"0", "1"}, change

    run_study()
    for path in (directory / "results").iterdir():
        json.loads(path.read_text(), parse_constant=pytest.fail)
        path.write_text('{"status": ')
    with pytest.raises(drkit.InputError, match="has not finished 'first', 'second'"):
        drkit.load_benchmark(directory)
    assert (run_study().table.status == "ok").all()


STUDY = """
import os, pathlib, time
import numpy as np
import drkit

class Blocking(drkit.Method):
    name = "blocking"

    def fit(self, task):
        with open("fits", "a") as stream:
            stream.write(f"{task.n_features}\\n")
        if task.n_features == 5 and os.path.exists("block"):
            pathlib.Path(f"worker-{os.getpid()}").touch()
            time.sleep(600)
        weights = task.rng.normal(size=(task.n_features, 2))
        return drkit.Fit(task.X @ weights, map=drkit.LinearMap(weights))

def run_study(directory):
    X = np.random.default_rng(0).normal(size=(40, 5))
    datasets, methods = {"a": X[:, :4], "b": X}, ["pca", Blocking]
    return drkit.run_benchmark(datasets, methods, 2, directory, measures="stress", n_jobs=1)
"""


def wait_for_worker(directory, process):
    while not (markers := list(directory.glob("worker-*"))):
        assert process.poll() is None
        time.sleep(0.02)
    markers[0].unlink()
    return psutil.Process(int(markers[0].name.removeprefix("worker-")))


def test_killed_run_resumes_to_the_same_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("killed_study.py").write_text(STUDY)
    Path("block").touch()
    process = subprocess.Popen(
        [sys.executable, "-c", "import killed_study as s; s.run_study('out')"]
    )
    try:
        # The signal reaches a worker first, and the run has time to see that as a crash.
        wait_for_worker(tmp_path, process).kill()
        wait_for_worker(tmp_path, process)
    finally:
        process.kill()
        process.wait()
    os.remove("block")
    assert pop_fits(Path("fits")) == {"4", "5"}
    with pytest.warns(drkit.DrkitWarning, match="has not finished 'b'"):
        assert list(drkit.load_benchmark("out").datasets.index) == ["a"]

    study = importlib.import_module("killed_study")
    resumed = study.run_study("out").table.drop(columns=VOLATILE_COLUMNS)
    assert pop_fits(Path("fits")) == {"5"}
    assert (resumed.status == "ok").all()
    expected = study.run_study(None).table.drop(columns=VOLATILE_COLUMNS)
    pd.testing.assert_frame_equal(resumed, expected, check_exact=True)


def test_failures_are_stored_rows_and_a_timeout_is_retried_under_a_higher_limit(tmp_path):
    methods = {"raises": Faulty(fault="raise"), "pca": "pca", "sleeps": Faulty(fault="sleep")}

    def run_study(methods, time_limit):
        datasets = {"only": (X, Y)}
        return drkit.run_benchmark(datasets, methods, 1, tmp_path, time_limit=time_limit, **FAST)

    run_study({name: methods[name] for name in ("raises", "pca")}, None)
    result = run_study(methods, 0.1)
    assert result.table.status.tolist() == ["failed", "ok", "timeout"]
    assert "raises on only: In fold 1: ValueError: No folds." in repr(result)
    assert result.compute_ranks("stress").to_dict() == {"pca": 1, "raises": 2.5, "sleeps": 2.5}
    pd.testing.assert_frame_equal(run_study(methods, 0.1).table, result.table)
    assert run_study(methods, None).table.status.tolist() == ["failed", "ok", "ok"]


def test_each_kind_of_dataset_and_method(tmp_path):
    pd.DataFrame(X).add_prefix("x").to_csv(tmp_path / "table.csv", index=False)
    datasets = {
        "table": {"data": drkit.Table(X**2, y=Y), "max_rows": 30},
        "numeric": (X, X[:, 0] + X[:, 1]),
        "file": tmp_path / "table.csv",
        "distances": {"data": (np.linalg.norm(X - X[:, None], axis=2), Y), "metric": "precomputed"},
    }
    methods = [("mds", {"n_components": [2, 3]}), "lda", "nmf", PCA(4)]
    result = drkit.run_benchmark(datasets, methods, 1, **FAST)
    assert result.datasets.n_samples.tolist() == [30, 60, 60, 60]
    assert result.datasets.scoring.fillna("").tolist() == ["accuracy", "r2", "", "accuracy"]
    assert set(result.table.status) == {"ok", "not_applicable"}
    assert result.table.query("status == 'ok'").groupby("method").dataset.agg(list).to_dict() == {
        "mds(n_components=2)": list(datasets),
        "mds(n_components=3)": list(datasets),
        "lda": ["table"],
        "nmf": ["table"],
        "PCA": ["table", "numeric", "file"],
    }
    ranking = result.rank_methods()
    assert list(ranking.ranks.index) == ["table", "numeric", "distances"]
    assert set(ranking.excluded) == {"mds(n_components=3)", "PCA"}
    assert "nmf skips 'numeric', 'file'. The method needs non-negative data." in repr(result)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"datasets": [(X, Y)]}, "datasets must be a dict"),
        ({"datasets": {"a": (X, Y[1:]), "b": "absent.csv"}}, r"(?s)datasets\.a: .*datasets\.b: "),
        ({"datasets": {"a": {"data": X, "max_row": 9}}}, "Did you mean 'max_rows'"),
        ({"methods": {"umap": {"n_neighbours": [5]}}}, "n_neighbors"),
        ({"methods": ["pca", "pca"]}, "Two methods would be named 'pca'"),
        ({"seeds": [1, 1]}, "distinct seeds"),
        ({"cv": 1}, "cv must be an integer from 2"),
        ({"measures": "rnx_curve"}, "needs scalar measures"),
        ({"standardise": True}, "Did you mean 'standardize'"),
    ],
)
def test_invalid_input_is_rejected_before_any_output(tmp_path, change, message):
    arguments = {"datasets": DATASETS, "methods": "pca", "output_directory": tmp_path / "out"}
    with pytest.raises(drkit.InputError, match=message):
        drkit.run_benchmark(**arguments | change)
    assert not list(tmp_path.iterdir())


def test_file_of_another_program_is_not_replaced(tmp_path):
    (tmp_path / "benchmark.json").write_text("{}")
    with pytest.raises(drkit.InputError, match="not a drkit benchmark"):
        drkit.run_benchmark(DATASETS, "pca", 1, tmp_path, **FAST)
    assert (tmp_path / "benchmark.json").read_text() == "{}"
