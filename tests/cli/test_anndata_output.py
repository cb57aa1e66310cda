"""Commands that write .h5ad. anndata has no build for every supported Python version."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import drkit
from drkit.tables.write import write_table

anndata = pytest.importorskip("anndata")
h5py = pytest.importorskip("h5py")

X = np.random.default_rng(0).poisson(2, (40, 6)).astype(np.float32)


@pytest.fixture(autouse=True)
def read_in_process(monkeypatch):
    """Skip the reader's child process, whose imports would take most of each test's time."""
    from drkit.tables.isolated.h5ad import load_matrix

    target = "drkit.tables.readers.arrays.read_in_subprocess"
    monkeypatch.setattr(target, lambda _, *arguments: load_matrix(*arguments))


@pytest.fixture
def cells(tmp_path):
    """Write cells.h5ad: counts in raw, and the logarithms of four of its genes in X."""
    obs = pd.DataFrame({"kind": pd.Categorical(["B", "T"] * 20), "id": np.arange(40) // 10})
    obs.index = [f"cell{i}" for i in range(40)]
    data = anndata.AnnData(sparse.csr_matrix(X), obs, pd.DataFrame(index=list("pqrstu")))
    data.raw = data
    data = data[:, :4].copy()
    data.X, data.uns["study"], data.obsm["X_umap"] = np.log1p(X[:, :4]), "pilot", X[:, :2]
    data.write_h5ad(tmp_path / "cells.h5ad", compression="gzip")
    return data


def run_and_read(run_command, line):
    result = run_command(f"{line} -o result.h5ad")
    assert result.status == 0, result.stderr
    return anndata.read_h5ad("result.h5ad")


@pytest.mark.parametrize("options", ["", "--stream"])
def test_output_is_the_input_with_scores(run_command, cells, options):
    original = Path("cells.h5ad").read_bytes()
    result = run_and_read(run_command, f"reduce cells.h5ad --pcs 3 {options}")
    assert_allclose(result.obsm["X_pca"], drkit.reduce(cells, standardize=True)[0], atol=1e-4)
    assert set(result.obsm) == {"X_pca", "X_pcs", "X_umap"}
    assert result.obs.equals(cells.obs)
    assert result.uns["study"] == "pilot"
    assert_array_equal(result.X, cells.X)
    assert_array_equal(result.raw.X.toarray(), X)
    assert Path("cells.h5ad").read_bytes() == original
    with h5py.File("result.h5ad") as file:
        assert file["X"].compression == "gzip"


def test_model_replays_raw_and_adds_predictions_to_obs(run_command, cells):
    line = "reduce cells.h5ad --variable raw --no-standardize -l kind --save model"
    scores = run_and_read(run_command, line).obsm["X_pca"]
    assert_allclose(scores, drkit.reduce(X)[0], atol=1e-3)
    transformed = run_and_read(run_command, "transform model cells.h5ad")
    assert_allclose(transformed.obsm["X_pca"], scores, atol=1e-3)
    obs = run_and_read(run_command, "predict model cells.h5ad").obs
    assert obs["predicted"].tolist() == drkit.load("model").predict(X).tolist()
    assert obs.drop(columns="predicted").equals(cells.obs)


def test_obs_names_are_the_ids_despite_a_column_named_id(run_command, cells):
    assert drkit.read_table("cells.h5ad").ids.tolist() == cells.obs_names.tolist()


def test_cluster_names_stay_text(run_command, cells):
    cells.obs["leiden"] = pd.Categorical(["0", "0", "1", None] * 10)
    cells.write_h5ad("cells.h5ad")
    assert drkit.read_table("cells.h5ad", label="leiden").y[:4].tolist() == ["0", "0", "1", None]
    assert drkit.read_table("cells.h5ad", label="id").y[-1] == 3


def test_incomplete_rows_get_missing_scores(run_command, cells):
    cells.X[3, 1] = np.nan
    cells.write_h5ad("cells.h5ad")
    scores = run_and_read(run_command, "reduce cells.h5ad --complete-rows").obsm["X_pca"]
    expected = drkit.reduce(np.delete(cells.X, 3, axis=0), standardize=True)[0]
    assert_allclose(scores, np.insert(expected, 3, np.nan, axis=0), atol=1e-4)


def test_scores_of_genes_go_to_varm(run_command, cells):
    result = run_and_read(run_command, "reduce cells.h5ad --transpose --no-standardize")
    assert_allclose(result.varm["X_pca"], drkit.reduce(cells.X.T)[0], atol=1e-4)


def test_replaced_entry_is_reported(run_command, cells):
    cells.obsm["X_pca"] = np.zeros((40, 5))
    cells.write_h5ad("cells.h5ad")
    assert "replace obsm['X_pca']" in run_command("reduce cells.h5ad -o result.h5ad").stderr
    assert anndata.read_h5ad("result.h5ad").obsm["X_pca"].shape == (40, 2)


def test_linked_file_is_not_modified(run_command, cells):
    with h5py.File("cells.h5ad", "r+") as file, h5py.File("other.h5", "w") as other:
        file.copy("obsm", other)
        del file["obsm"]
        file["obsm"] = h5py.ExternalLink("other.h5", "obsm")
    original = Path("other.h5").read_bytes()
    assert set(run_and_read(run_command, "reduce cells.h5ad").obsm) == {"X_pca", "X_umap"}
    assert Path("other.h5").read_bytes() == original


@pytest.mark.parametrize("options", ["", "--stream"])
def test_other_format_becomes_a_new_anndata(run_command, plants, options):
    result = run_and_read(run_command, f"reduce plants.csv {options}")
    expected = run_command(f"reduce plants.csv {options}").frame
    assert_allclose(result.obsm["X_pca"], expected[["dim1", "dim2"]])
    assert result.obs_names.tolist() == plants["id"].tolist()
    assert result.obs["kind"].tolist() == plants["kind"].tolist()
    assert_array_equal(result.X, plants[result.var_names])


def test_repeated_ids_and_names_with_slashes_are_kept_in_obs(run_command):
    frame = pd.DataFrame(X, columns=list("pqrstu")).assign(id=["a", "b"] * 20)
    frame.assign(**{"site/arm": ["x", None] * 20}).to_csv("table.csv", index=False)
    obs = run_and_read(run_command, "reduce table.csv --id id -l site/arm").obs
    assert obs["id"].tolist() == ["a", "b"] * 20
    assert obs["site_arm"].isna().tolist() == [False, True] * 20


def test_input_is_never_overwritten_and_a_failure_keeps_the_output(run_command, cells, monkeypatch):
    assert "also an input" in run_command("reduce cells.h5ad -o ./cells.h5ad").stderr

    def raise_disk_full(*arguments):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("drkit.tables.anndata_writer.write_elem", raise_disk_full)
    Path("result.h5ad").write_text("earlier")
    assert "No space left" in run_command("reduce cells.h5ad -o result.h5ad").stderr
    assert Path("result.h5ad").read_text() == "earlier"
    assert sorted(path.name for path in Path().iterdir()) == ["cells.h5ad", "result.h5ad"]


def test_write_table_puts_vectors_in_obs_and_matrices_in_obsm(tmp_path):
    write_table({"kind": ["a", None], "n": [1, 2], "dim": X[:2]}, tmp_path / "t.h5ad")
    result = anndata.read_h5ad(tmp_path / "t.h5ad")
    assert result.obs["kind"].isna().tolist() == [False, True]
    assert result.obs["n"].tolist() == [1, 2]
    assert_array_equal(result.obsm["dim"], X[:2])
