"""NumPy, Matlab and AnnData files."""

import sys

import numpy as np
import pandas as pd
import pytest
import scipy.io
from numpy.testing import assert_array_equal
from scipy import sparse

from drkit import InputError, read_table
from drkit.tables.write import write_table
from tests.tables.sample_data import FRAME, LABELS, X


def test_npy_npz_and_sparse_npz_are_read(tmp_path):
    np.save(tmp_path / "t.npy", X.T.astype(np.float32))
    np.save(tmp_path / "y.npy", LABELS)
    table = read_table(tmp_path / "t.npy", transpose=True, labels_file=tmp_path / "y.npy")
    assert_array_equal(table.X, X.astype(np.float32), strict=True)
    assert table.y.tolist() == LABELS

    np.savez(tmp_path / "t.npz", train=X, test=X[:2], y=LABELS, feature_names=["p", "q", "r"])
    with pytest.raises(InputError, match="variable="):
        read_table(tmp_path / "t.npz")
    table = read_table(tmp_path / "t.npz", label="y", variable="train")
    assert (table.feature_names, table.y.tolist()) == (("p", "q", "r"), LABELS)

    sparse.save_npz(tmp_path / "s.npz", sparse.coo_array(X))
    table = read_table(tmp_path / "s.npz", complete_rows=True)
    assert_array_equal(table.X.toarray(), np.delete(X, 1, axis=0))


def test_pickled_array_is_rejected(tmp_path):
    np.save(tmp_path / "t.npy", np.array([{}], dtype=object))
    with pytest.raises(InputError, match="Object arrays"):
        read_table(tmp_path / "t.npy")


def save_matlab_7_3(path, matrix):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path, "w", userblock_size=512) as file:
        if sparse.issparse(matrix):
            group = file.create_group("fea")
            group.attrs["MATLAB_sparse"] = np.uint64(matrix.shape[0])
            group["data"] = matrix.data
            group["ir"], group["jc"] = matrix.indices.astype("u8"), matrix.indptr.astype("u8")
        else:
            file["fea"] = matrix.T
        cells = []
        for i, label in enumerate(LABELS):
            cell = file.create_dataset(f"#refs#/{i}", data=[[ord(c)] for c in label], dtype="u2")
            cell.attrs["MATLAB_class"] = np.bytes_("char")
            cells.append(cell.ref)
        file.create_dataset("gnd", data=[cells], dtype=h5py.ref_dtype)
        file["gnd"].attrs["MATLAB_class"] = np.bytes_("cell")


def save_matlab_5(path, matrix):
    scipy.io.savemat(path, {"study": {"fea": matrix}, "gnd": np.array(LABELS, dtype=object)})


@pytest.mark.parametrize("save_matlab", [save_matlab_5, save_matlab_7_3])
@pytest.mark.parametrize("matrix_type", [np.asarray, sparse.csc_array])
def test_matlab_matrix_and_cell_labels_are_read(tmp_path, save_matlab, matrix_type):
    save_matlab(tmp_path / "t.mat", matrix_type(X))
    table = read_table(tmp_path / "t.mat", label="gnd")
    assert_array_equal(table.X if matrix_type is np.asarray else table.X.toarray(), X)
    assert table.y.tolist() == LABELS


def test_matlab_7_3_struct_array_is_skipped_and_complex_matrix_is_rejected(tmp_path):
    h5py = pytest.importorskip("h5py")
    save_matlab_7_3(tmp_path / "t.mat", X)
    with h5py.File(tmp_path / "t.mat", "a") as file:
        references = [[file["fea"].ref] * 2] * 3
        file.create_dataset("trials/signal", data=references, dtype=h5py.ref_dtype)
        file["X"] = np.rec.fromarrays([X.T, X.T], names="real,imag")
    assert_array_equal(read_table(tmp_path / "t.mat", variable="fea").X, X)
    with pytest.raises(InputError, match=r"complex128 and shape \(6, 3\)"):
        read_table(tmp_path / "t.mat")


@pytest.mark.filterwarnings("ignore")
def test_anndata_matrix_and_metadata_are_read(tmp_path):
    anndata = pytest.importorskip("anndata")
    anndata.settings.allow_write_nullable_strings = True
    genes = pd.DataFrame(index=["p", "q", "r"])
    data = anndata.AnnData(sparse.csr_matrix(X), FRAME[["kind"]], genes, obsm={"pca": X[:, :2]})
    data.write_h5ad(tmp_path / "t.h5ad")
    table = read_table(tmp_path / "t.h5ad", label="kind", features=["r", "p"])
    assert_array_equal(table.X.toarray(), X[:, [2, 0]])
    assert (table.y.tolist(), table.ids.tolist()) == (LABELS, FRAME.index.tolist())
    assert_array_equal(read_table(tmp_path / "t.h5ad", variable="pca").X, X[:, :2])


@pytest.fixture
def without_hdf5_packages(tmp_path, monkeypatch):
    """Make h5py and anndata fail to import, in this process and in its children."""
    for package in ("h5py", "anndata"):
        monkeypatch.setitem(sys.modules, package, None)
        (tmp_path / f"{package}.py").write_text(f"raise ModuleNotFoundError(name={package!r})")
    monkeypatch.syspath_prepend(tmp_path)


def test_matlab_5_round_trips_without_h5py(tmp_path, without_hdf5_packages):
    write_table({"x": X, "y": LABELS}, tmp_path / "t.mat")
    table = read_table(tmp_path / "t.mat", label="y")
    assert_array_equal(table.X, X)
    assert table.y.tolist() == LABELS


@pytest.mark.parametrize(
    ("name", "user_block", "package"),
    [("t.mat", b"MATLAB 7.3 MAT-file".ljust(512), "h5py"), ("t.h5ad", b"", "anndata")],
    ids=["matlab", "anndata"],
)
def test_hdf5_file_names_missing_package(
    write_file, without_hdf5_packages, name, user_block, package
):
    path = write_file(user_block + b"\x89HDF\r\n\x1a\n" + bytes(100), name)
    with pytest.raises(InputError, match=f"package {package}, which is not installed") as raised:
        read_table(path)
    assert "damaged" not in str(raised.value)
