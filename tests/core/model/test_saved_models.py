"""Models that earlier releases saved load and reproduce their stored results."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pytest

import drkit
from drkit.core.registry.discovery import get_registry

MODELS = sorted((Path(__file__).parents[1] / "models").glob("*.drkit"))


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_saved_model_reproduces_stored_results(path):
    info, expected = drkit.load(path), np.load(path.with_suffix(".npz"))
    for actual, name in [
        (info.transform(expected["new"]), "scores"),
        (np.asarray(info.inverse_transform(expected["scores"]), float), "rows"),
    ]:
        np.testing.assert_allclose(actual, expected[name], atol=1e-3 * expected[name].std())
    assert list(info.predict(expected["new"])) == list(expected["y"])
    assert list(info.diagnostics) == list(expected["diagnostics"])


def test_saved_models_cover_all_map_types():
    documents = "".join(zipfile.ZipFile(path).read("model.json").decode() for path in MODELS)
    stored = set(re.findall(r'"key": "(\w+)", "version": (\d+)', documents))
    maps = (
        map_type for (package, _), map_type in get_registry().maps.items() if package == "drkit"
    )
    assert {(map_type.key, str(map_type.version)) for map_type in maps} <= stored, (
        "run models/add.py"
    )
