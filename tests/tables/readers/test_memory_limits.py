"""Small files that demand terabytes, or crash their reader, raise an error under a memory limit."""

import bz2
import gzip
import importlib.util
import io
import json
import os
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlsxwriter
from scipy import sparse

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")


READ_SCRIPT = """
import json, pathlib, resource, sys, psutil, drkit, drkit.tables.read
limit = psutil.Process().memory_info().vms + 3 * 2**30
resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
messages = {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        (drkit.load if path.suffix == ".drkit" else drkit.read_table)(path)
    except drkit.DrkitError as error:
        messages[path.name] = str(error)
print(json.dumps(messages))
"""


def build_npy_header(*shape, dtype="<f8"):
    stream = io.BytesIO()
    header = {"shape": shape, "descr": dtype, "fortran_order": False}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue()


def make_zip_writer(member, content, **declared):
    def write_file(path):
        with zipfile.ZipFile(path, "w") as file:
            file.writestr(member, content)
            for field, value in declared.items():
                setattr(file.getinfo(member), field, value)

    return write_file


def make_bytes_writer(content):
    return lambda path: path.write_bytes(content)


def make_sparse_writer(*shape):
    return lambda path: sparse.save_npz(path, sparse.coo_array(([1], ([0], [0])), shape=shape))


def write_distant_cell(path):
    with xlsxwriter.Workbook(path) as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, 1)
        sheet.write(2**20 - 1, 90, 1)


def write_unallocated_chunks(path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("X", (10**5, 10**4), "f8", chunks=(100, 100))


def write_overstated_row_count(path):
    """The footer's counts, which are variable-length integers, grow from 2**20 to 2**34."""
    pyarrow.parquet.write_table(pa.table({"a": np.zeros(2**20 - 1)}), path)
    content = path.read_bytes()
    length = int.from_bytes(content[-8:-4], "little")
    footer = content[-8 - length : -8].replace(b"\xfe\xff\x7f", b"\xfe\xff\xff\xff\x7f")
    path.write_bytes(content[: -8 - length] + footer + len(footer).to_bytes(4, "little") + b"PAR1")


ZEROS = bz2.compress(bytes(2**16))
MATRIX_MARKET = b"%%MatrixMarket matrix coordinate real general\n"


FILES = {
    "huge.npy": (make_bytes_writer(build_npy_header(10**6, 10**6)), "damaged"),
    "no-rows.npy": (make_bytes_writer(build_npy_header(0, 10**9)), "is empty"),
    "no-bytes.npy": (make_bytes_writer(build_npy_header(10**5, 10**5, dtype="|S0")), "is empty"),
    "huge.npz": (
        make_zip_writer("X.npy", build_npy_header(10**5, 10**5), file_size=8 * 10**10),
        "80.0 GB",
    ),
    "bzip.npz": (
        make_zip_writer("X.npy", ZEROS, compress_type=zipfile.ZIP_BZIP2),
        "compression method",
    ),
    "wide.npz": (make_sparse_writer(3, 10**8), "100,000,000 columns"),
    "tall.npz": (make_sparse_writer(10**10, 3), "10,000,000,000 rows"),
    "line.csv.gz": (make_bytes_writer(gzip.compress(b"0," * 2**21) * 2000), "line is longer"),
    "distant.xlsx": (write_distant_cell, "cell far from the table"),
    "rows.parquet": (write_overstated_row_count, "17,179,869,183"),
    "tall.mtx": (make_bytes_writer(MATRIX_MARKET + b"10000000000 3 0\n"), "10,000,000,000 rows"),
    "entries.mtx": (make_bytes_writer(MATRIX_MARKET + b"9 9 10000000000\n"), "more than fits"),
    "wide.svm": (make_bytes_writer(b"1 2000000000:1\n"), "2,000,000,001 columns"),
    "line.gct.gz": (make_bytes_writer(gzip.compress(b"0\t" * 2**21) * 2000), "longer than 32 MB"),
    "header.arff.gz": (make_bytes_writer(gzip.compress(b"0" * 2**22 + b"\n") * 2000), "header is"),
    "bzip.drkit": (
        make_zip_writer("model.json", ZEROS, compress_type=zipfile.ZIP_BZIP2),
        "compressed",
    ),
    "huge.drkit": (
        make_zip_writer("model.json", "{}", file_size=2**40, compress_size=2**40),
        "smaller than the sum",
    ),
    "deep.drkit": (make_zip_writer("model.json", "[" * 10**6), "damaged"),
}
if importlib.util.find_spec("h5py"):
    FILES["chunks.mat"] = (write_unallocated_chunks, "more than fits")
if importlib.util.find_spec("anndata"):
    FILES["chunks.h5ad"] = (write_unallocated_chunks, "damaged")


def test_oversized_files_raise_with_cause(tmp_path):
    for name, (write_file, _) in FILES.items():
        write_file(tmp_path / name)
    thread_limits = {"OMP_NUM_THREADS": "2", "MALLOC_ARENA_MAX": "2"}  # They take address space.
    command = [sys.executable, "-c", READ_SCRIPT, tmp_path]
    result = subprocess.run(command, env=os.environ | thread_limits, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    messages = json.loads(result.stdout)
    for name, (_, cause) in FILES.items():
        assert name in messages[name]
        assert cause in messages[name]
