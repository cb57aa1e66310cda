import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import drkit
from drkit.core.model.migration import migrate_fields

MODELS = Path(__file__).parents[1] / "models"


@pytest.mark.parametrize("method", ["srda", "pca"])
def test_format_1_model_keeps_nearest_rule_when_saved_again(method, tmp_path):
    drkit.load(MODELS / f"{method}-format1.drkit").save(tmp_path / "model")
    with zipfile.ZipFile(tmp_path / "model") as archive:
        assert json.loads(archive.read("model.json"))["format_version"] == 2
    info, expected = drkit.load(tmp_path / "model"), np.load(MODELS / f"{method}-format1.npz")
    assert info.default_rule == "nearest"
    assert list(info.predict(expected["new"])) == list(expected["y"])
    nearest_centroids = info.classes[info.class_distances(expected["new"]).argmin(axis=1)]
    assert list(info.predict(expected["new"], "centroid")) == list(nearest_centroids)
    with pytest.raises(drkit.InputError, match=r"no held-out scores.*format 1"):
        info.predict_proba(expected["new"])


def test_format_1_read_options_become_schema():
    reading = {"label": "kind", "id": "sample", "missing_codes": (-9999,)}
    stored = {"reading": reading, "feature_names": ("a",), "labelled": None}
    migrated = migrate_fields(stored, 1, 2)
    assert "reading" not in migrated
    assert dict(migrated["schema"].columns) == {"a": "feature", "kind": "label", "sample": "id"}
    assert migrated["schema"].missing_codes == (-9999,)
