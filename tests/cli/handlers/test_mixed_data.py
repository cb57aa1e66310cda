import numpy as np
import pandas as pd
import pytest

import drkit

pytestmark = pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")


@pytest.fixture
def birds(tmp_path):
    """Write birds.csv, and later.csv with its first rows and reversed columns."""
    rng = np.random.default_rng(0)
    kinds = np.arange(60) % 3
    frame = pd.DataFrame(
        {
            "island": np.array(["north", "south"])[rng.integers(2, size=60)],
            "mass": (4000 + 300 * (kinds + rng.normal(size=60))).round(1),
            "color": np.array(["gray", "black", "white"], object)[kinds],
            "bill": (40 + rng.normal(size=60)).round(2),
            "flock": rng.integers(1, 5, 60),
            "label": np.array(["a", "b", "c"])[kinds],
        }
    )
    frame.loc[[3, 20], "mass"] = np.nan
    frame.loc[[4], "color"] = None
    frame.to_csv(tmp_path / "birds.csv", index=False)
    frame.iloc[:8, -2::-1].to_csv(tmp_path / "later.csv", index=False)
    return frame


def get_scores(result):
    return result.frame.filter(like="dim").to_numpy()


@pytest.mark.parametrize(
    "options",
    [
        "-m famd",
        "-m famd --stream --sample-rows 30 --weights flock",
        "-m mca --features island,color,flock",
        "-m mca --features island,color --stream",
        "-m mds --metric gower",
        "--categorical one_hot --weights flock --complete-rows",
        "--categorical one_hot --stream --sample-rows 30",
        "--normalization hellinger --stream --sample-rows 30",
    ],
)
def test_saved_model_and_printed_code_reproduce_scores(run_command, birds, options):
    result = run_command(f"reduce birds.csv {options} --save m.drkit --loadings loadings.csv")
    scores, info = get_scores(result), drkit.load("m.drkit")
    np.testing.assert_allclose(result.run_script()["scores"], scores, atol=1e-5)
    assert ("color" in info.feature_names) == ("hellinger" not in options)
    assert ("flock" in info.feature_names) != ("--weights" in options or "color --s" in options)
    expected_names = info.diagnostics.get("column_names", info.encoded_names)
    assert list(pd.read_csv("loadings.csv")["feature"]) == list(expected_names)

    later = run_command("transform m.drkit later.csv")
    np.testing.assert_allclose(get_scores(later)[:3], scores[:3], atol=1e-5)
    np.testing.assert_allclose(later.run_script()["scores"], get_scores(later), atol=1e-5)


def test_weights_column_equals_repeated_rows(run_command, birds):
    birds.loc[birds.index.repeat(birds["flock"])].to_csv("repeated.csv", index=False)
    expected = get_scores(run_command("reduce repeated.csv -m famd --exclude flock"))
    scores = get_scores(run_command("reduce birds.csv -m famd --weights flock"))
    np.testing.assert_allclose(np.repeat(scores, birds["flock"], axis=0), expected, atol=1e-5)


def test_predict_reads_categories_for_model_from_frame(run_command, birds):
    X = birds.drop(columns="label")
    info = drkit.reduce(X, "famd", 4, y=birds["label"], missing="median")[1]
    info.save("m.drkit")
    result = run_command("predict m.drkit later.csv")
    assert list(result.frame["predicted"]) == list(info.predict(X[:8]))
    assert list(result.run_script()["labels"]) == list(info.predict(X[:8]))


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", True),
        ("--categorical one_hot", True),
        ("--normalization clr", False),
        ("--normalization clr --standardize", True),
        ("-m ca", False),
        ("-m mds --metric braycurtis", False),
        ("-m mds -p metric=hellinger", False),
    ],
)
def test_default_standardization_suits_method(run_command, birds, options, expected):
    result = run_command(f"reduce birds.csv {options}")
    assert result.status == 0
    assert f"standardize={expected}" in result.stderr


def test_unused_categories_are_mentioned_with_their_option(run_command, birds):
    assert "only with --categorical 'one_hot'" in run_command("reduce birds.csv").stderr


def test_compare_forwards_encoding_and_weights(run_command, birds):
    options = "-m pca,famd --categorical one_hot --weights flock -j 1 --cv 2 -o table.csv"
    result = run_command(f"compare birds.csv {options}")
    comparison = result.run_script()["result"]
    assert comparison.shape == (60, 4)
    assert set(comparison.table["status"]) == {"ok"}
    np.testing.assert_allclose(pd.read_csv("table.csv")["cv_score"], comparison.table["cv_score"])
