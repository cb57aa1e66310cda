import numpy as np


def test_predict_writes_probability_of_each_class(run_command, plants):
    plants[:60].to_csv("train.csv", index=False)
    plants[60:].to_csv("test.csv", index=False)
    run_command("reduce train.csv -m srda --save m")
    result = run_command("predict m test.csv --probabilities")
    probabilities = result.frame.filter(like="probability of")
    assert list(probabilities.idxmax(axis=1)) == [f"probability of {k}" for k in plants.kind[60:]]
    np.testing.assert_allclose(probabilities, result.run_script()["probabilities"])
