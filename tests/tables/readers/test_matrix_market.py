"""Matrix Market files and 10x directories."""

import gzip

import pytest
from numpy.testing import assert_array_equal

from drkit import DrkitWarning, InputError, read_table

pytestmark = pytest.mark.usefixtures("in_process")

MATRIX = "%%MatrixMarket matrix coordinate integer general\n%note\n3 2 3\n1 2 5\n2 1 6\n3 1 7\n"
FEATURES = "E1\tACTB\tGene Expression\nE2\tCD3\tAntibody Capture\nE3\tLYZ\tGene Expression\n"


def write_10x_files(directory, prefix="", barcodes="AA-1\nAC-1\n"):
    for name, text in {
        "matrix.mtx": MATRIX,
        "features.tsv": FEATURES,
        "barcodes.tsv": barcodes,
    }.items():
        (directory / f"{prefix}{name}.gz").write_bytes(gzip.compress(text.encode()))


def test_matrix_is_read_as_stored_or_transposed(write_file):
    path = write_file(MATRIX, "counts.txt")
    assert_array_equal(read_table(path, skip_rows=[1, 2]).X.toarray(), [[0, 5], [6, 0], [7, 0]])
    assert_array_equal(read_table(path, transpose=True).X.toarray(), [[0, 6, 7], [5, 0, 0]])
    with pytest.raises(InputError, match="cannot leave out"):
        read_table(path, skip_rows=4)


@pytest.mark.parametrize("prefix", ["", "GSM1_"])
def test_10x_directory_has_cells_as_samples(tmp_path, prefix):
    write_10x_files(tmp_path, prefix)
    table = read_table(tmp_path)
    assert_array_equal(table.X.toarray(), [[0, 7], [5, 0]])
    assert (table.feature_names, table.ids.tolist()) == (("ACTB", "LYZ"), ["AA-1", "AC-1"])
    assert read_table(tmp_path, variable="antibody capture").feature_names == ("CD3",)
    with pytest.warns(DrkitWarning, match="rows of a 10x matrix are genes"):
        read_table(tmp_path / f"{prefix}matrix.mtx.gz")


def test_inconsistent_10x_directory_raises(tmp_path):
    write_10x_files(tmp_path, barcodes="AA-1\n")
    with pytest.raises(InputError, match=r"barcodes\.tsv\.gz has fewer names than the 2"):
        read_table(tmp_path)
    (tmp_path / "features.tsv.gz").unlink()
    with pytest.raises(InputError, match=r"no features\.tsv or genes\.tsv"):
        read_table(tmp_path)
    write_10x_files(tmp_path, "other_")
    with pytest.raises(InputError, match="several matrices"):
        read_table(tmp_path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (MATRIX.removesuffix("3 1 7\n"), "Truncated"),
        (MATRIX.replace("3 1 7", "4 1 7"), "out of bounds"),
        ("%%MatrixMarket matrix coordinate complex general\n1 1 1\n1 1 2 3\n", "complex"),
    ],
    ids=range(3),
)
def test_damaged_or_complex_matrix_raises(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write_file(content, "t.mtx"))
