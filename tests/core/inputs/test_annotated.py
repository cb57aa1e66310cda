"""AnnData as input. anndata has no build for every supported Python version."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import drkit
from drkit.core.streaming import anndata_source, dispatch

anndata = pytest.importorskip("anndata")

RNG = np.random.default_rng(0)
KINDS = np.array(["B", "NK", "T"])[np.arange(90) % 3]
X = RNG.poisson(RNG.uniform(0.2, 6, (3, 8))[np.arange(90) % 3]).astype(np.float32)
GENES = tuple(f"gene{j}" for j in range(8))


def build_anndata(to_matrix=np.array):
    obs = pd.DataFrame({"kind": pd.Categorical(KINDS)}, [f"cell{i}" for i in range(90)])
    return anndata.AnnData(to_matrix(X), obs, pd.DataFrame(index=list(GENES)))


def reopen_backed(data, directory):
    data.write_h5ad(directory / "data.h5ad")
    return anndata.read_h5ad(directory / "data.h5ad", backed="r")


@pytest.mark.parametrize("is_backed", [False, True])
@pytest.mark.parametrize("to_matrix", [np.array, sparse.csr_matrix, sparse.csc_array])
def test_reduce_equals_the_fit_on_the_matrix(to_matrix, is_backed, tmp_path):
    data = build_anndata(to_matrix)
    data = reopen_backed(data, tmp_path) if is_backed else data
    scores, info = drkit.reduce(data, "srda", y="kind")
    assert scores.dtype == np.float32
    assert_allclose(scores, drkit.reduce(to_matrix(X), "srda", y=KINDS)[0], atol=1e-4)
    assert info.feature_names == GENES
    assert info.classes.tolist() == ["B", "NK", "T"]
    assert_allclose(info.transform(data[::2]), scores[::2], atol=1e-4)
    assert_allclose(info.transform(data[:, list(GENES[::-1])]), scores, atol=1e-4)
    with pytest.raises(drkit.InputError, match=r"lacks columns .*'gene7'"):
        info.transform(data[:, :7])


@pytest.mark.parametrize("is_backed", [False, True])
def test_raw_has_its_own_genes_and_shares_obs(is_backed, tmp_path):
    data = build_anndata(sparse.csr_matrix)
    data.raw = data
    data = data[:, :3].copy()
    data = reopen_backed(data, tmp_path) if is_backed else data
    scores, info = drkit.reduce(data[10:].raw, "lda", y="kind")
    assert info.feature_names == GENES
    assert_allclose(scores, drkit.reduce(X[10:], "lda", y=KINDS[10:])[0], atol=1e-3)


@pytest.mark.parametrize("to_matrix", [np.array, sparse.csr_matrix])
def test_backed_matrix_that_exceeds_memory_is_read_in_blocks(to_matrix, tmp_path, monkeypatch):
    data = reopen_backed(build_anndata(to_matrix), tmp_path)
    monkeypatch.setattr(dispatch, "get_available_memory", lambda: 1000)
    monkeypatch.setattr(anndata_source, "BLOCK_ENTRIES", 100)
    assert dispatch.is_blockwise(data)
    scores, info = drkit.reduce(data, "lda", y="kind")
    assert_allclose(scores, drkit.reduce(X, "lda", y=KINDS)[0], atol=1e-3)
    assert info.feature_names == GENES
    assert info.predict(data).tolist() == info.predict(X).tolist()


def test_evaluation_equals_that_of_the_matrix():
    data, options = build_anndata(), {"n_jobs": 1, "cv": 2}
    assert drkit.inspect(data, "kind").suggestions == drkit.inspect(X, KINDS).suggestions
    assert tuple(drkit.inspect(data).columns.index) == GENES
    actual = drkit.compare(data, "kind", ["pca"], measures=[], **options)
    expected = drkit.compare(X, KINDS, ["pca"], measures=[], **options)
    assert actual.table.cv_score.equals(expected.table.cv_score)
    options |= {"grid": {"n_components": [1, 2]}, "inner_cv": 2}
    assert drkit.tune(data, y="kind", **options).score == drkit.tune(X, y=KINDS, **options).score
    scores, info = drkit.reduce(data)
    assert str(drkit.quality(data, scores, info=info)) == str(drkit.quality(X, scores, info=info))


def test_compare_keeps_the_cells_of_a_patient_in_one_fold():
    data, patients = build_anndata(), np.arange(90) // 9
    data.obs["patient"] = patients
    for fold in drkit.compare(data, "kind", ["pca"], measures=[], n_jobs=1).folds:
        assert not set(patients[fold.train]) & set(patients[fold.test])


def test_groups_name_a_column_of_obs():
    data, batches = build_anndata(), np.arange(90) // 30
    data.obs["batch"] = batches
    result = drkit.compare(data, "kind", ["pca"], groups="batch", cv=3, measures=[], n_jobs=1)
    assert [len(set(batches[fold.test])) for fold in result.folds] == [1, 1, 1]
    assert (result.label_name, result.ids.tolist()) == ("kind", data.obs_names.tolist())


def test_anndata_is_a_second_view():
    data = build_anndata()
    scores = drkit.reduce(data[:, :4], "canonical_correlation", y=data[:, 4:])[0]
    assert_allclose(scores, drkit.reduce(X[:, :4], "canonical_correlation", y=X[:, 4:])[0])


def test_invalid_input_names_the_cause():
    data = build_anndata()
    with pytest.raises(drkit.InputError, match=r"y names no column of obs: got 'kinds'.*'kind'"):
        drkit.reduce(data, y="kinds")
    with pytest.raises(drkit.InputError, match=r"another order than X\.obs_names"):
        drkit.reduce(data, y=data.obs["kind"][::-1])
    with pytest.raises(drkit.InputError, match="has no X"):
        drkit.reduce(anndata.AnnData(obs=data.obs))
