import numpy as np
import pytest


@pytest.mark.parametrize(
    "options", ["--outliers", "--contributions --false-alarm-rate 0.001 --stream"]
)
def test_transform_flags_outliers(run_command, plants, options):
    assert run_command("reduce plants.csv --save model.drkit").status == 0
    plants.loc[7, "pH"] = 500
    plants.to_csv("new.csv", index=False)
    frame = run_command(f"transform model.drkit new.csv {options}").frame
    assert list(np.flatnonzero(frame.is_outlier)) == [7]
    assert {"id", "dim1", "t2", "t2_limit", "q", "q_limit"} <= set(frame)
    assert ("q: pH" in frame) == ("--contributions" in options)


def test_invalid_false_alarm_rate_names_option(run_command, plants):
    run_command("reduce plants.csv --save model.drkit")
    result = run_command("transform model.drkit plants.csv --false-alarm-rate 0")
    assert result.status != 0
    assert "--false-alarm-rate must be" in result.stderr
