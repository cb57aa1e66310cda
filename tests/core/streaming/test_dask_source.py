"""Dask input, in threads and on a cluster of separate processes."""

import os
import sys
import types

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow.dataset
import pytest
import zarr
from distributed import Client, LocalCluster

import drkit
from drkit.cli import main
from tests.core.streaming.labeled_data import generate_classes

X, Y = generate_classes()
FRAME = pd.DataFrame(X, columns=list("abcdefgh"))
EXPECTED = drkit.reduce(X, "srda", y=Y, standardize=True)[0]
SLICES = [slice(0, 0), slice(0, 500), slice(0, 0), slice(500, 900)]


def assert_matches(lazy, y):
    scores, info = drkit.reduce(lazy, "srda", y=y, standardize=True, sample_rows=60)
    assert isinstance(scores, da.Array)
    assert scores.shape == EXPECTED.shape
    np.testing.assert_allclose(scores.compute(), EXPECTED, atol=1e-7)
    return info


@pytest.mark.parametrize("y_format", ["array", "dask array", "dask series"])
@pytest.mark.parametrize(
    "x_format", ["rows", "tiles", "unknown lengths", "frame", "empty partition"]
)
def test_dask_formats_of_x_and_y_match_in_memory_fit(x_format, y_format):
    lazy = {
        "rows": lambda: da.from_array(X, (200, -1)),
        "tiles": lambda: da.from_array(X, (200, 3)),
        "unknown lengths": lambda: dd.from_pandas(FRAME, 5).values,
        "frame": lambda: dd.from_pandas(FRAME, 3),
        "empty partition": lambda: dd.from_map(lambda rows: FRAME[rows], SLICES),
    }[x_format]()
    y = {
        "array": Y,
        "dask array": da.from_array(Y.astype(str), 170),
        "dask series": dd.from_pandas(pd.Series(Y), 3),
    }[y_format]
    assert_matches(lazy, y)


def test_parquet_and_zarr_match_in_memory_fit(tmp_path):
    dd.from_pandas(FRAME.assign(kind=Y), 12).to_parquet(tmp_path / "parts", write_index=False)
    info = assert_matches(tmp_path / "parts", "kind")
    assert info.feature_names == tuple("abcdefgh")
    assert list(info.predict(tmp_path / "parts").compute()) == list(info.predict(X))
    FRAME.to_parquet(tmp_path / "one.parquet", row_group_size=100)
    assert_matches(str(tmp_path / "one.parquet"), Y)
    assert_matches(pyarrow.dataset.dataset(tmp_path / "one.parquet"), Y)
    stored = zarr.create_array(tmp_path / "X.zarr", data=X, chunks=(100, 4))
    assert_matches(stored, Y)
    assert_matches(tmp_path / "X.zarr", Y)


def test_estimator_and_loaded_model_transform_lazily(tmp_path):
    lazy = da.from_array(X.astype(np.float32), (250, -1))
    reducer = drkit.Reducer("pca", sample_rows=50).fit(lazy)
    reducer.info_.save(tmp_path / "model")
    for scores in (reducer.transform(lazy), drkit.load(tmp_path / "model").transform(lazy)):
        assert isinstance(scores, da.Array)
        assert scores.dtype == scores.compute().dtype == np.float32
        np.testing.assert_allclose(scores, drkit.reduce(X)[0], atol=1e-4)


def test_invalid_lazy_input_raises(tmp_path):
    frame = dd.from_pandas(FRAME.assign(kind=Y), 3)
    (tmp_path / "bad.parquet").write_text("no table")
    for lazy, y, message in [
        (frame, None, "not numbers in column 'kind'"),
        (frame, "knid", "no column 'knid'.*Did you mean 'kind'"),
        (da.ones(9), None, "samples x features"),
        (da.ones((0, 3)), None, "no rows"),
        (da.from_array(X), da.ones(5), "y has 5 rows"),
        (tmp_path / "bad.parquet", None, "Cannot open"),
        (tmp_path / "absent.zarr", None, "Cannot open"),
    ]:
        with pytest.raises(drkit.InputError, match=message):
            drkit.reduce(lazy, y=y)


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as local_cluster:
        yield local_cluster


@pytest.mark.xdist_group("cluster")
def test_cluster_result_is_bit_identical_after_worker_crash(cluster, tmp_path):
    def crash_once(block, block_id=None):
        if block_id[0] == 5 and not (tmp_path / "crashed").exists():
            (tmp_path / "crashed").touch()
            os._exit(1)
        return block

    lazy = da.from_array(X, (100, -1))
    local = drkit.reduce(lazy, "kernel_pca", sample_rows=200)[0].compute()
    with Client(cluster):
        assert_matches(lazy.map_blocks(crash_once, meta=X[:0]), Y)
        remote = drkit.reduce(lazy, "kernel_pca", sample_rows=200)[0].compute()
    assert (tmp_path / "crashed").exists()
    np.testing.assert_array_equal(remote, local)


@pytest.mark.xdist_group("cluster")
def test_worker_without_plugin_names_missing_module(cluster, monkeypatch):
    plugin = types.ModuleType("client_only")
    monkeypatch.setitem(sys.modules, "client_only", plugin)
    plugin.CustomMap = type("CustomMap", (drkit.LinearMap,), {"__module__": "client_only"})

    class Sketch(drkit.Method):
        name = "sketch"

        def fit(self, task):
            mapping = plugin.CustomMap(np.eye(task.n_features, 2))
            return drkit.Fit(mapping.transform(task.X), map=mapping)

    lazy = da.from_array(X, (300, -1))
    np.testing.assert_array_equal(drkit.reduce(lazy, Sketch(), sample_rows=50)[0], X[:, :2])
    with Client(cluster), pytest.raises(drkit.DrkitError, match="lacks the module 'client_only'"):
        drkit.reduce(lazy, Sketch())[0].compute()


@pytest.mark.xdist_group("cluster")
def test_command_line_runs_on_cluster(cluster, tmp_path):
    FRAME.assign(kind=Y).to_csv(tmp_path / "table.csv", index=False)
    arguments = [str(tmp_path / "table.csv"), "-m", "srda", "-o", str(tmp_path / "scores.csv")]
    options = ["--scheduler", cluster.scheduler_address, "--sample-rows", "50"]
    assert main(["reduce", *arguments, *options]) == 0
    np.testing.assert_allclose(pd.read_csv(tmp_path / "scores.csv").iloc[:, 1:], EXPECTED, 0, 1e-7)


@pytest.mark.parametrize("file_format", ["parquet", "ipc"])
def test_filter_of_arrow_dataset_is_applied(tmp_path, file_format):
    values = np.random.default_rng(0).normal(size=(60, 3))
    table = pyarrow.table({**dict(zip("abc", values.T, strict=True)), "fold": np.arange(60) // 20})
    options = {"format": file_format, "partitioning_flavor": "hive", "preserve_order": True}
    pyarrow.dataset.write_dataset(table, tmp_path, partitioning=["fold"], **options)
    dataset = pyarrow.dataset.dataset(tmp_path, format=file_format, partitioning="hive")
    is_training = (pyarrow.dataset.field("fold") < 2) & (pyarrow.dataset.field("a") > 0)
    scores, info = drkit.reduce(dataset.filter(is_training), "pca")
    assert info.feature_names == ("a", "b", "c")
    expected = drkit.reduce(values[:40][values[:40, 0] > 0], "pca")[0]
    np.testing.assert_allclose(scores.compute(), expected, atol=1e-9)


def test_partition_key_and_categorical_are_labels_but_not_features(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 2)), columns=["a", "b"])
    frame.assign(year=np.arange(30) // 10).to_parquet(tmp_path / "hive", partition_cols=["year"])
    info = drkit.reduce(tmp_path / "hive", "lda", y="year")[1]
    assert (info.feature_names, list(info.classes)) == (("a", "b"), [0, 1, 2])
    frame.assign(cluster=pd.Categorical([4, 9] * 15)).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(drkit.InputError, match="not numbers in column 'cluster'"):
        drkit.reduce(tmp_path / "t.parquet", "pca")
