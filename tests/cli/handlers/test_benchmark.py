from pathlib import Path

import numpy as np
import pandas as pd

import drkit

SUITE = """
seeds = 1
cv = 2
measures = ["stress"]

[methods]
pca = { n_components = [2, 3] }
"my projection" = "random_projection"

[datasets]
iris = { builtin = "iris", max_rows = 60 }
arrays = { path = "arrays.npz", max_rows = 30, subsample_seed = 3 }

[datasets.plants]
path = "../plants.csv"
label = "kind"
exclude = "rare"
groups = "date"
missing = "median"
standardize = true
"""
INVALID_SUITE = """
methods = ["pca", "umpa", { method = "tsne", perplexty = [5] }, 3]
seed = 2
cv = "five"
measures = ["stres"]
standardize = "yes"

[datasets]
absent = "absent.csv"
gaps = { path = "plants.csv", label = "kind" }
column = { path = "plants.csv", label = "knd" }
typo = { builtin = "iris", max_row = 5, missing = "zero" }
unknown = { builtin = "irs" }
empty = {}
"""


def test_suite_file_runs_and_its_directory_is_summarized(run_command, plants):
    Path("study").mkdir()
    Path("study/suite.toml").write_text(SUITE)
    np.savez("study/arrays.npz", X=np.random.default_rng(0).normal(size=(50, 4)), y=[0, 1] * 25)
    record = run_command("benchmark study/suite.toml -j 1 --json -o table.csv").json
    assert [row["n_samples"] for row in record["datasets"]] == [60, 30, 90]
    table = pd.read_csv("table.csv")
    assert list(table.method[:3]) == ["pca(n_components=2)", "pca(n_components=3)", "my projection"]
    assert (table.status == "ok").all()
    options = {"cv": 2, "groups": plants.date, "missing": "median", "standardize": True}
    features = plants.drop(columns=["id", "date", "rare", "kind"])
    expected = drkit.compare(features, plants.kind, "pca", n_jobs=1, measures="stress", **options)
    columns = ["cv_score", "stress"]
    np.testing.assert_allclose(
        table.loc[6, columns].tolist(), expected.table.loc["pca", columns].tolist()
    )
    summary = run_command("benchmark study/suite-results --json --report page.html --export paper")
    assert summary.json["ranks"] == record["ranks"]
    assert "Ranking by global measures" in Path("page.html").read_text("utf-8")
    assert "random (control)" in Path("paper/global-table.tex").read_text("utf-8")
    assert Path("paper/cv_score-ranks.pdf").read_bytes().startswith(b"%PDF")
    assert len(list(Path("paper").iterdir())) == 12


def test_builtin_suite_needs_no_file(run_command):
    options = "--seeds 1 --max-folds 1 --max-rows 60 --measures stress -j 1 --json"
    record = run_command(f"benchmark --methods random_projection,pca {options}").json
    assert [row["n_samples"] for row in record["datasets"]] == [60] * 15
    assert [(row["method"], row["failures"]) for row in record["ranks"]] == [
        ("pca", 0),
        ("random_projection", 0),
    ]
    assert not list(Path().iterdir())


def test_every_mistake_is_reported_with_its_key(run_command, plants):
    Path("suite.toml").write_text(INVALID_SUITE)
    result = run_command("benchmark suite.toml")
    keys = ["methods[1]", "methods[2]", "methods[3]", "seed", "cv", "measures", "standardize"]
    keys += [f"datasets.{key}" for key in ("absent.path", "gaps", "column", "unknown", "empty")]
    keys += ["datasets.typo.max_row", "datasets.typo.missing"]
    assert [key for key in keys if f" {key}: " not in result.stderr] == []
    assert 'missing = "median"' in result.stderr
    assert result.status == 1
    assert not Path("suite-results").exists()
    Path("suite.toml").write_text("methods = [pca]")
    assert "line 1" in run_command("benchmark suite.toml").stderr
    assert "--methods" in run_command("benchmark").stderr
