from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import loadmat
from scipy.spatial.distance import pdist, squareform
from sklearn.decomposition import PCA
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import drkit

SCORE_COLUMNS = ["dim1", "dim2"]


def test_default_pipeline_is_median_then_z_score_then_pca(run_command, plants):
    result = run_command("reduce plants.csv")
    pipeline = make_pipeline(SimpleImputer(strategy="median"), StandardScaler(), PCA(2))
    assert list(result.frame) == ["id", "kind", "date", *SCORE_COLUMNS]
    assert list(result.frame.id) == list(plants.id)
    # StandardScaler divides by n, not n - 1.
    expected = pipeline.fit_transform(plants.iloc[:, 2:7]) * np.sqrt(1 - 1 / len(plants))
    np.testing.assert_allclose(abs(result.frame[SCORE_COLUMNS]), abs(expected))
    assert "more than 50% empty: 'rare'" in result.stderr


@pytest.mark.parametrize(
    "options",
    [
        "-m srda --label KIND -p alpha=2.5",
        "-m t-SNE -k 2 -p perplexity=8 --seed 3",
        "-k 80% --no-standardize --missing mean --exclude area",
        "-k parallel --complete-rows",
        "-m ppca --features '\"mass, dry\",area:ratio'",
        "-m cca --view pH,ratio",
        "-m lda --stream --sample-rows 30",
        "-m kernel_pca --sample-rows 40 --complete-rows --missing error",
    ],
)
def test_printed_script_reproduces_scores(run_command, plants, options):
    result = run_command(f"reduce plants.csv {options}")
    np.testing.assert_allclose(
        result.frame.filter(like="dim"), result.run_script()["scores"], atol=1e-9
    )


def test_complete_rows_applies_after_dropping_empty_columns(run_command, plants):
    for options in ("", "--stream"):
        assert len(run_command(f"reduce plants.csv --complete-rows {options}").frame) == 85


@pytest.mark.parametrize("name", ["plants.xlsx", "plants.parquet", "semicolons.csv"])
def test_file_formats_give_same_scores(run_command, plants, name):
    plants.to_excel("plants.xlsx", index=False)
    plants.to_parquet("plants.parquet")
    plants.to_csv("semicolons.csv", sep=";", decimal=",", encoding="utf-16", index=False)
    expected = run_command("reduce plants.csv").frame
    pd.testing.assert_frame_equal(run_command(f"reduce {name}").frame, expected)


@pytest.mark.parametrize("name", ["plants.csv", "plants.parquet"])
def test_streaming_matches_in_memory_output(run_command, plants, name, monkeypatch):
    plants.to_parquet("plants.parquet")
    monkeypatch.setattr("drkit.tables.read._BLOCK_CELLS", 200)
    line = f"reduce {name} -m srda --pcs 3 --missing mean"
    streamed = run_command(f"{line} --sample-rows 20")
    assert "exact for all 90 rows" in streamed.stderr
    pd.testing.assert_frame_equal(streamed.frame, run_command(line).frame)


def test_optional_outputs_match_saved_model(run_command, plants):
    files = "-o s.mat --loadings l.xlsx --diagnostics d.parquet --save m.drkit --plot p.png"
    result = run_command(f"reduce plants.csv --pcs 3 {files}")
    info = drkit.load("m.drkit")
    assert (result.status, result.stdout) == (0, "")
    saved = loadmat("s.mat")
    np.testing.assert_allclose(saved["dim"], saved["pc"][:, :2])
    loadings = pd.read_excel("l.xlsx", engine="openpyxl", index_col="feature")
    assert tuple(loadings.index) == info.feature_names
    np.testing.assert_allclose(loadings, info.loadings)
    ratios = pd.read_parquet("d.parquet").query("name == 'explained_variance_ratio'")
    assert list(ratios.row) == [1, 2]
    np.testing.assert_allclose(ratios.value, info.explained_variance_ratio)
    assert Path("p.png").read_bytes().startswith(b"\x89PNG")


def test_loadings_of_nonlinear_method_are_correlations(run_command, plants):
    scores = run_command("reduce plants.csv -m isomap --loadings l.csv --diagnostics d.csv").frame
    loadings = pd.read_csv("l.csv", index_col="feature")
    assert loadings.dim1["area"] == pytest.approx(plants.area.corr(scores.dim1))
    assert "residual_variance" in set(pd.read_csv("d.csv").name)


def test_json_holds_params_rows_and_notes(run_command, plants):
    result = run_command("reduce plants.csv -m srda --json -q")
    assert result.stderr == ""
    assert result.json["params"]["alpha"] > 0
    assert result.json["rows"]["kind"] == list(plants.kind)
    assert np.shape(result.json["rows"]["dim"]) == (90, 2)
    assert "mostly_empty" in [note["code"] for note in result.json["notes"]]


def test_metadata_columns_are_renamed_and_escaped(run_command, plants):
    plants.rename(columns={"kind": "dim1"}).replace("oak", "=1+1").to_csv("odd.csv", index=False)
    frame = run_command("reduce odd.csv").frame
    assert frame["dim1 (input)"][0] == "'=1+1"
    assert frame.dim1.dtype == float


def test_precomputed_distances_are_not_rescaled(run_command):
    points = np.random.default_rng(0).normal(size=(12, 2))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    np.savetxt("distances.txt", distances)
    scores = run_command("reduce distances.txt -m mds -p metric=precomputed").frame.to_numpy()
    np.testing.assert_allclose(np.linalg.norm(scores[:, None] - scores, axis=2), distances, 0, 1e-6)


@pytest.mark.parametrize(
    ("options", "standardize"), [("", False), ("--stream", False), ("--standardize", True)]
)
def test_sparse_counts_are_not_z_scored_by_default(run_command, options, standardize):
    X = sparse.csr_array(np.random.default_rng(0).poisson(np.linspace(0.1, 1, 12), (40, 12)))
    sparse.save_npz("counts.npz", X)
    expected = drkit.reduce(X, "pca", standardize=standardize)[0]
    actual = run_command(f"reduce counts.npz {options}").frame[SCORE_COLUMNS]
    np.testing.assert_allclose(actual, expected, atol=1e-8)


def test_symmetric_matrix_is_distances_or_rejected(run_command):
    points, names = np.random.default_rng(0).normal(size=(8, 2)), [*"abcdefgh"]
    pd.DataFrame(squareform(pdist(points)), names, names).to_csv("distances.csv")
    result = run_command("reduce distances.csv -m mds")
    np.testing.assert_allclose(pdist(result.frame[SCORE_COLUMNS]), pdist(points))
    assert "precomputed distances" in result.stderr
    assert "is a distance matrix" in run_command("reduce distances.csv -m pca").stderr
    pd.DataFrame(np.corrcoef(points.reshape(4, 4)), names[:4], names[:4]).to_csv("r.csv")
    assert "is a correlation matrix" in run_command("reduce r.csv -m factor_analysis").stderr
    assert run_command("reduce r.csv --features 2:last").status == 0


def test_saved_schema_can_be_edited_and_passed(run_command, plants):
    run_command("reduce plants.csv --save-schema schema.json")
    path = Path("schema.json")
    path.write_text(path.read_text().replace('"pH": "feature"', '"pH": "excluded"'))
    expected = run_command("reduce plants.csv --exclude pH").frame
    pd.testing.assert_frame_equal(
        run_command("reduce plants.csv --schema schema.json").frame, expected
    )


def test_target_declares_how_numeric_labels_are_read(run_command, plants):
    plants.assign(kind=np.arange(90) % 3).to_csv("coded.csv", index=False)
    result = run_command("reduce coded.csv -m lda --label kind --target labels")
    assert "target='labels'" in result.stderr
    assert list(result.run_script()["info"].classes) == [0, 1, 2]
    assert run_command("reduce coded.csv -m lda --label kind --target numeric").status == 1
