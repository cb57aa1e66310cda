"""Unsupported and damaged files raise InputError, and never crash the process."""

import warnings

import numpy as np
import pytest
import scipy.io
from hypothesis import given
from hypothesis import strategies as st

from drkit import InputError, read_table
from drkit.tables.write import write_table
from tests.tables.sample_data import FRAME, X


@pytest.mark.parametrize(("name", "advice"), [("t.zip", "Unpack"), ("t.JSON", "Convert it")])
def test_unsupported_format_raises_with_advice(write_file, name, advice):
    with pytest.raises(InputError, match=advice):
        read_table(write_file("[1]", name))


@pytest.mark.parametrize("name", ["t.xlsx", "t.parquet", "t.npz", "t.mat"])
def test_truncated_file_raises(tmp_path, name):
    path = tmp_path / name
    {
        "t.xlsx": FRAME.to_excel,
        "t.parquet": FRAME.to_parquet,
        "t.npz": lambda path: np.savez(path, X=X),
        "t.mat": lambda path: scipy.io.savemat(path, {"study": {"fea": X}}),
    }[name](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="damaged"):
        read_table(path)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".npy", ".npz"])
@given(edits=st.lists(st.tuples(st.floats(0, 0.999), st.integers(0, 255)), min_size=1, max_size=4))
def test_corrupted_file_is_read_or_raises(tmp_path, suffix, edits):
    path, matrix = (
        tmp_path / f"table{suffix}",
        np.random.default_rng(0).normal(size=(8, 3)).round(2),
    )
    if suffix.startswith(".np"):
        (np.save if suffix == ".npy" else np.savez)(path, matrix)
    else:
        write_table({"id": list("abcdefgh"), "x": matrix}, path)
    content = bytearray(path.read_bytes())
    for position, byte in edits:
        content[int(position * len(content))] = byte
    path.write_bytes(content)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            table = read_table(path)
        except InputError as error:
            assert path.name in str(error) or "=" in str(error)  # noqa: PT017
        else:
            assert table.X.ndim == 2
            assert table.X.dtype.kind == "f"


def test_crash_of_matlab_reader_raises(tmp_path):
    path = tmp_path / "table.mat"
    write_table({"x": np.eye(3)}, path)
    content = bytearray(path.read_bytes())
    content[-8 * 9 - 8] = 0  # The type of the nine numbers that end the file.
    path.write_bytes(content)
    with pytest.raises(InputError, match="damaged"):
        read_table(path)
