"""GCT, GEO series matrix and featureCounts files."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from drkit import InputError, read_table
from drkit.tables.readers import text_lines

# The first gene counts up like a row counter, and is a feature all the same.
EXPECTED = np.array([[0, 1, 2, 3, 4, 5], [7, 1, 8, 2, 8, 1], [3, 1, 4, 1, 5, 9]]).T
SAMPLES = [f"s{i}" for i in range(6)]


def join_cells(*cells):
    return "\t".join(map(str, cells)) + "\n"


def format_genes(*annotations):
    return "".join(join_cells(f"g{j}", *annotations, *EXPECTED[:, j]) for j in range(3))


GCT_1_2 = "#1.2\t\t\n3\t6\t\n" + join_cells("Name", "Description", *SAMPLES) + format_genes('5" x')
GCT_1_3 = (
    "#1.3\n3\t6\t2\t2\n"
    + join_cells("id", "entrez", "symbol", *SAMPLES)
    + join_cells("line", "na", "na", *"ababab")
    + join_cells("dose", "", "", *range(6))
    + format_genes(207, "AKT1")
)
GEO = (
    '!Series_title\t"A study"\n\n'
    + join_cells("!Sample_taxid_ch1", *['"3702"'] * 6)
    + join_cells("!Sample_characteristics_ch1", '"age: 3"', *['"tissue: leaf"'] * 5)
    + join_cells("!Sample_characteristics_ch1", '"tissue: root"', *['""'] * 5)
    + "!series_matrix_table_begin\n"
    + join_cells('"ID_REF"', *(f'"{name}"' for name in SAMPLES))
    + format_genes()
    + "!series_matrix_table_end\n"
)
FEATURECOUNTS = (
    '# Program:featureCounts v2.0.6; Command:"featureCounts" "--extraAttributes" "entrez"\n'
    + join_cells("Geneid", "Chr", "Start", "End", "Strand", "Length", "entrez", *SAMPLES)
    + format_genes(1, 100, 400, "+", 301, 207)
)
FILES = {"gct_1_2": GCT_1_2, "gct_1_3": GCT_1_3, "geo": GEO, "featurecounts": FEATURECOUNTS}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("transpose", [None, True])
def test_columns_are_samples_and_annotations_are_no_numbers(
    write_file, monkeypatch, kind, transpose
):
    monkeypatch.setattr(text_lines, "_CHUNK_LENGTH", 300)
    content = gzip.compress(FILES[kind].replace("\n", "\r\n").encode("utf-8-sig"))
    table = read_table(write_file(content, "t.txt.gz"), transpose=transpose)
    assert_array_equal(table.X, EXPECTED)
    assert (table.feature_names, table.ids.tolist()) == (("g0", "g1", "g2"), SAMPLES)


@pytest.mark.parametrize("kind", FILES)
def test_explicit_transpose_false_keeps_genes_in_rows(write_file, kind):
    table = read_table(write_file(FILES[kind]), transpose=False)
    assert_array_equal(table.X, EXPECTED.T)
    assert (table.feature_names, table.ids.tolist()) == (tuple(SAMPLES), ["g0", "g1", "g2"])


def test_sample_annotations_are_labels(write_file):
    table = read_table(write_file(GCT_1_3), label="line", header=3)
    assert (table.y.tolist(), list(table.set_aside)) == (list("ababab"), ["dose"])
    table = read_table(write_file(GEO), label="tissue")
    assert (table.y.tolist(), list(table.set_aside)) == (["root"] + ["leaf"] * 5, ["age"])


def test_selectors_name_genes_or_columns_of_file(write_file):
    table = read_table(write_file(FEATURECOUNTS), exclude=["Start", "Length", "s1", "g1"])
    assert_array_equal(table.X, EXPECTED[[0, 2, 3, 4, 5]][:, [0, 2]])
    path = write_file(GCT_1_3.replace("AKT1\t7", "TP53\t7").replace("AKT1\t3", "MYC\t3"))
    table = read_table(path, label="line", id="symbol", features=["s1:s3", "MYC", "TP53"])
    assert_array_equal(table.X, EXPECTED[1:4, [2, 1]])
    assert (table.ids.tolist(), table.y.tolist()) == (SAMPLES[1:4], list("bab"))
    assert_array_equal(read_table(path, schema=table.schema).X, EXPECTED[:, [2, 1]])


def test_missing_values_and_skipped_rows(write_file):
    content = GEO.replace("\t7\t1\t8", "\tnull\t\tlow")
    table = read_table(write_file(content), missing_codes="low", skip_rows=8)
    assert_array_equal(table.X[:, 0], [np.nan, np.nan, np.nan, 2, 8, 1])
    assert table.feature_names == ("g1", "g2")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GCT_1_3.replace("3\t6\t2", "4\t6\t2"), "declares 4 rows, but the file holds 3"),
        (GCT_1_3.replace("3\t6\t2", "2\t6\t2"), "declares 2 rows, but more follow"),
        (GCT_1_3.replace("3\t6\t2", "3\t5\t2"), "has 9 cells where the second line declares 8"),
        (GCT_1_3.replace("\t2\t2\n", "\t2\t99999999999\n"), "ends before its sample annotations"),
        (GCT_1_2.replace("\t7\t", "\t1,250\t"), "Row 5 has '1,250' in column 3"),
        (FEATURECOUNTS[:-3], "Row 5 has 12 cells where the header declares 13"),
        (GEO.removesuffix("!series_matrix_table_end\n"), "truncated"),
        (GEO.replace(format_genes(), ""), "supplementary files"),
        (GEO.replace("A study", "Étude").encode("cp1252"), "encoding="),
    ],
    ids=range(9),
)
def test_damaged_file_raises_with_cause(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_table(write_file(content))
