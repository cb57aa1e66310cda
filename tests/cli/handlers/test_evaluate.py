from pathlib import Path

import numpy as np
import pandas as pd


def test_compare_writes_outputs_and_equivalent_script(run_command, plants):
    options = "-m pca,srda -m lda -p srda.alpha=3 -p whiten=true --cv 3 --groups date"
    result = run_command(f"compare plants.csv {options} -o t.csv --report r.html --plot g.png")
    assert "Recommended for features" in result.stdout
    expected = result.run_script()["result"]
    assert expected.results["srda"].params["alpha"] == 3
    assert expected.results["pca"].params["whiten"]
    assert not set(plants.date[expected.folds[0].train]) & set(plants.date[expected.folds[0].test])
    np.testing.assert_allclose(pd.read_csv("t.csv").cv_score, expected.table.cv_score)
    assert "srda" in Path("r.html").read_text("utf-8")
    assert Path("g.png").stat().st_size


def test_compare_prints_json(run_command, plants):
    record = run_command("compare plants.csv -m pca --no-label --json").json
    assert record["recommended"] == record["table"][0]["method"] == "pca"
    assert record["table"][0]["cv_score"] is None


def test_tune_searches_grid(run_command, plants):
    result = run_command("tune plants.csv -g k=1,3 --cv 2 --json -o t.csv --plot t.png")
    assert result.json["score"] == result.run_script()["result"].score
    assert list(pd.read_csv("t.csv").n_components) == [1, 3]


def test_stability_sweeps_parameter(run_command, plants):
    line = "stability plants.csv --sweep whiten=false,true --seeds 2 --json --plot s.png"
    assert [row["seed_neighbors"] for row in run_command(line).json["table"]] == [1, 1]


def test_dimension_prints_estimate(run_command):
    rng = np.random.default_rng(0)
    np.save("x.npy", rng.normal(size=(200, 3)) @ rng.normal(size=(3, 12)) + rng.random((200, 12)))
    result = run_command("dimension x.npy -o curve.csv --plot scree.png")
    assert result.stdout == "3\n"
    assert result.run_script()["result"].dimension == 3
    assert len(pd.read_csv("curve.csv")) > 3


def test_inspect_reports_columns(run_command, plants):
    assert "Suggested methods" in run_command("inspect plants.csv").stdout
    record = run_command("inspect plants.csv --json -o columns.csv").json
    assert (record["n_samples"], record["n_features"]) == (90, 6)
    assert list(pd.read_csv("columns.csv").feature) == list(plants.columns[2:8])
