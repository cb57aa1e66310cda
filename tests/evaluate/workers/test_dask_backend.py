import importlib.metadata
import itertools
import os
import time
from contextlib import suppress
from pathlib import Path

import cloudpickle
import dask
import joblib
import numpy as np
import pandas as pd
import psutil
import pytest
from distributed import Client, LocalCluster

import drkit

pytestmark = pytest.mark.xdist_group("joblib-cluster")

Y = np.arange(90) % 3
X = np.random.default_rng(0).normal(size=(90, 200)) + 3 * np.eye(3, 200)[Y]


class RandomProjection(drkit.GraphMethod):
    """Depends on the seed and on the shared graph, and records its parent's process ID."""

    name = "random_projection"
    traits = drkit.Traits(graph=True)
    output_directory: str

    def fit(self, task):
        Path(self.output_directory, str(os.getppid())).touch()
        size = self.build_neighbor_graph(task).distances.mean()
        weights = size * task.rng.normal(size=(task.n_features, 2))
        return drkit.Fit(task.X @ weights, map=drkit.LinearMap(weights))


class KillsDaskWorker(RandomProjection):
    """Kills the Dask worker on which it is first fitted."""

    worker_pids: tuple[int, ...]

    def fit(self, task):
        if os.getppid() in self.worker_pids:
            with suppress(FileExistsError):
                Path(self.output_directory, "killed").mkdir()
                psutil.Process(os.getppid()).kill()
                time.sleep(60)
        return super().fit(task)


class Crash(drkit.Method):
    name = "crash"

    def fit(self, task):
        os._exit(1)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    dashboard_options = {
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    # LocalCluster shuts down a worker that takes over 15 s to restart, as on a busy machine.
    long_timeout = dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"})
    with (
        long_timeout,
        LocalCluster(**options, **dashboard_options) as cluster,
        Client(cluster) as client,
    ):
        yield client


def call_on_cluster(function):
    with joblib.parallel_config(backend="dask"):
        return function()


def assert_tables_equal(local, remote):
    costs = ["seconds", "peak_mb"]
    tables = (result.table.drop(columns=costs, errors="ignore") for result in (local, remote))
    pd.testing.assert_frame_equal(*tables, check_exact=True)


def test_cluster_benchmark_matches_local_benchmark(client, tmp_path):
    client.wait_for_workers(2)  # With one thread, joblib runs the jobs in the caller.

    def run_benchmark(directory=None):
        method = RandomProjection(output_directory=str(tmp_path))
        result = drkit.run_benchmark({"a": (X, Y)}, method, 2, directory, cv=2, measures="stress")
        return result.table.drop(columns=["seconds", "cpu_seconds", "peak_mb", "finished"])

    remote = call_on_cluster(lambda: run_benchmark(tmp_path / "out"))
    assert str(os.getpid()) not in {path.name for path in tmp_path.iterdir()}
    assert (drkit.load_benchmark(tmp_path / "out").table.status == "ok").all()
    with joblib.parallel_config(n_jobs=1):
        pd.testing.assert_frame_equal(remote, run_benchmark(), check_exact=True)


def test_cluster_tables_match_local_tables(client, tmp_path):
    method, sizes = RandomProjection(output_directory=str(tmp_path)), {"n_neighbors": [4, 8]}
    for run_evaluation in (
        lambda: drkit.compare(X, Y, ["pca", method], cv=3),
        lambda: drkit.tune(X, Y, method, sizes, cv=2, inner_cv=2),
        lambda: drkit.stability(X, method, sweep=sizes, n_seeds=2, n_clusters=3),
    ):
        with joblib.parallel_config(n_jobs=1):
            local = run_evaluation()
        assert (local.table.status == "ok").all()
        for path in tmp_path.iterdir():
            path.unlink()
        assert_tables_equal(local, call_on_cluster(run_evaluation))
        parents = {int(path.name) for path in tmp_path.iterdir()}
        assert parents
        assert parents <= set(client.run(os.getpid).values())


def test_data_is_sent_once(client, tmp_path, monkeypatch):
    sent, submit = [], client.submit

    def record_submit(function, *args, **options):
        sent.append(cloudpickle.dumps((args, options)))
        return submit(function, *args, **options)

    monkeypatch.setattr(client, "submit", record_submit)
    monkeypatch.setattr(client, "scatter", lambda *args, **options: pytest.fail("scattered"))
    methods = [RandomProjection(output_directory=str(tmp_path), n_neighbors=k) for k in (4, 8)]
    call_on_cluster(lambda: drkit.compare(X, Y, methods, cv=3, measures=[]))
    assert len(sent) > 15
    assert sum(X[0].tobytes() in message for message in sent) == 1


def test_missing_plugin_on_worker_raises(client, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)  # The cluster has started, and will not see it.
    (tmp_path / "drkit_absent.py").write_text(
        "import drkit\n"
        "class Absent(drkit.Method):\n"
        "    name = 'absent'\n"
        "    def fit(self, task): return drkit.Fit(task.X[:, :2])\n"
    )
    method = importlib.import_module("drkit_absent").Absent()
    with pytest.raises(drkit.DrkitError, match="cannot import 'drkit_absent'"):
        call_on_cluster(lambda: drkit.compare(X, Y, method))


@pytest.mark.parametrize(
    ("worker_version", "message"),
    [("0.0.1", "has drkit 0.0.1"), (importlib.metadata.PackageNotFoundError(), "has no drkit")],
)
def test_different_drkit_version_on_worker_raises(client, monkeypatch, worker_version, message):
    monkeypatch.setattr(client, "run", lambda *args, **options: {"node": worker_version})
    with pytest.raises(drkit.DrkitError, match=f"worker at node {message}"):
        call_on_cluster(lambda: drkit.compare(X, Y, "pca"))


def test_crashing_method_does_not_kill_dask_worker(client):
    worker_pids = client.run(os.getpid)
    table = call_on_cluster(lambda: drkit.compare(X, None, Crash(), measures=[])).table
    assert table.status["crash"] == "crashed"
    assert client.run(os.getpid) == worker_pids


def test_cluster_may_shrink_to_one_thread_at_any_point(client, tmp_path, monkeypatch):
    def run_evaluation():
        return drkit.compare(X, None, RandomProjection(output_directory=str(tmp_path)), measures=[])

    for query_count in range(3):
        sizes = itertools.chain([2] * query_count, itertools.repeat(1))
        monkeypatch.setattr(client, "ncores", lambda sizes=sizes: {"all": next(sizes)})
        assert_tables_equal(run_evaluation(), call_on_cluster(run_evaluation))


def test_killed_dask_worker_does_not_change_table(client, tmp_path):
    worker_pids = tuple(client.run(os.getpid).values())
    method = KillsDaskWorker(output_directory=str(tmp_path), worker_pids=worker_pids)

    def run_evaluation():
        return drkit.compare(X, Y, method, cv=3)

    local = run_evaluation()
    assert_tables_equal(local, call_on_cluster(run_evaluation))
    assert (local.table.status == "ok").all()
    assert sum(map(psutil.pid_exists, worker_pids)) == 1
