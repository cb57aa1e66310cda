import numpy as np
import pandas as pd
import pytest

SCORE_COLUMNS = ["dim1", "dim2"]


@pytest.mark.parametrize(
    ("codes", "options"), [("--missing-codes -9999,-1e9", "--stream"), ("", "")]
)
def test_transform_matches_columns_by_name_and_reuses_preprocessing(
    run_command, plants, codes, options
):
    coded = plants.fillna({"mass, dry": -9999})
    coded.to_csv("coded.csv", index=False)
    expected = run_command(f"reduce coded.csv -m srda {codes} --save m").frame
    new_rows = coded.iloc[4:9, ::-1].drop(columns=["kind", "rare"]).assign(extra=1.5)
    new_rows.rename(columns=str.upper).to_csv("new.csv", sep="\t", index=False)
    result = run_command(f"transform m new.csv {options}")
    np.testing.assert_allclose(result.frame[SCORE_COLUMNS], expected[SCORE_COLUMNS][4:9])
    np.testing.assert_allclose(result.run_script()["scores"], expected[SCORE_COLUMNS][4:9])


def test_transform_imputes_single_row(run_command, plants):
    expected = run_command("reduce plants.csv --save m").frame
    plants[5:6].to_csv("one.csv", index=False)
    actual = run_command("transform m one.csv").frame
    pd.testing.assert_frame_equal(actual, expected[5:6].reset_index(drop=True))


def test_columns_without_header_are_matched_by_position(run_command, plants):
    numbers = plants.iloc[:, 2:7].assign(kind=np.arange(90) % 3)
    numbers.to_csv("bare.csv", header=False, index=False)
    expected = run_command("reduce bare.csv --label last -m lda --save m").frame
    pd.testing.assert_frame_equal(run_command("transform m bare.csv").frame, expected)
    numbers.iloc[:, :-1].to_csv("unlabeled.csv", header=False, index=False)
    assert list(run_command("predict m unlabeled.csv").frame.predicted) == list(numbers.kind)


def test_predict_labels_held_out_rows(run_command, plants):
    plants[:60].to_csv("train.csv", index=False)
    plants[60:].to_csv("test.csv", index=False)
    run_command("reduce train.csv -m srda --save m")
    result = run_command("predict m test.csv --rule centroid --distances")
    assert (
        list(result.frame.predicted)
        == list(plants.kind[60:])
        == list(result.run_script()["labels"])
    )
    nearest = result.frame.filter(like="distance").idxmin(axis=1)
    assert list(nearest) == [f"distance to {kind}" for kind in plants.kind[60:]]


def test_invalid_use_of_model_reports_cause(run_command, plants):
    run_command("reduce plants.csv --no-label --save m.csv")
    plants.drop(columns="area").to_csv("short.csv", index=False)
    assert "'area' (which the model needs)" in run_command("transform m.csv short.csv").stderr
    assert "without class labels" in run_command("predict m.csv plants.csv").stderr
    assert "also an input" in run_command("transform m.csv plants.csv -o m.csv").stderr


@pytest.mark.parametrize("options", ["", "--stream"])
def test_transform_replays_decimal_mark_and_missing_codes(run_command, tmp_path, options):
    rows = ["2.100\t-9", "1.950\t-9"] + [f"{1800 + i * i},5\t{i - 15}" for i in range(30)]
    (tmp_path / "training.tsv").write_text("\n".join(["a\tb", *rows]))
    expected = run_command(f"reduce training.tsv --save model.drkit {options}").frame
    (tmp_path / "later.tsv").write_text("\n".join(["a\tb", *rows[:2]]))
    result = run_command(f"transform model.drkit later.tsv {options}")
    np.testing.assert_allclose(result.frame, expected[:2])
    np.testing.assert_allclose(result.run_script()["scores"], expected[:2])
