import io
import json
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import drkit
from drkit.core.registry.discovery import get_registry

X = np.random.default_rng(0).normal(size=(30, 4))
SCORES, INFO = drkit.reduce(X, y=["a", "b"] * 15, standardize=True, missing="median")


@pytest.fixture(scope="module")
def model_path(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.drkit"
    INFO.save(path)
    return path


def rewrite_archive(model_path, edit=lambda document: None, members=None):
    """Copy the file with an edited document or replaced members, and valid zip checksums."""
    with zipfile.ZipFile(model_path) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    document = json.loads(contents["model.json"])
    edit(document)
    path = model_path.with_name("edited.drkit")
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in (
            contents | {"model.json": json.dumps(document)} | (members or {})
        ).items():
            archive.writestr(name, data)
    return path


def test_load_restores_all_fields(model_path):
    loaded = drkit.load(model_path)
    np.testing.assert_array_equal(loaded.transform(X), INFO.transform(X))
    np.testing.assert_array_equal(loaded.predict(X), INFO.predict(X))
    assert (loaded.params, loaded.notes) == (INFO.params, INFO.notes)
    np.testing.assert_equal(dict(loaded.diagnostics), dict(INFO.diagnostics))


def test_load_rejects_newer_format(model_path):
    with pytest.raises(drkit.InputError, match="newer drkit"):
        drkit.load(rewrite_archive(model_path, lambda document: document.update(format_version=99)))


def test_load_names_package_of_unknown_mapping(model_path):
    path = rewrite_archive(
        model_path, lambda document: document["model"]["map"].update(package="drkit-x")
    )
    with pytest.raises(drkit.InputError, match="Install or upgrade the package 'drkit-x'"):
        drkit.load(path)


@pytest.mark.parametrize("array", [np.array([{"pickled": 1}]), np.zeros(1000)])
def test_load_rejects_replaced_array(model_path, array):
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=True)
    with pytest.raises(drkit.InputError, match="damaged"):
        drkit.load(rewrite_archive(model_path, members={"0.npy": stream.getvalue()}))


@pytest.mark.parametrize("field", ["map", "preprocessing", "notes", "n_components", "labelled"])
def test_load_rejects_field_of_wrong_type(model_path, field):
    with pytest.raises(drkit.InputError, match="damaged"):
        drkit.load(
            rewrite_archive(model_path, lambda document: document["model"].update({field: "x"}))
        )


@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_corrupted_file_raises_or_loads_unchanged(model_path, fraction, bit_mask, truncate):
    data = bytearray(model_path.read_bytes())
    index = int(fraction * len(data))
    data[index] ^= bit_mask
    damaged = model_path.with_name("damaged.drkit")
    damaged.write_bytes(data[:index] if truncate else data)
    try:
        loaded = drkit.load(damaged)
    except drkit.InputError:
        return
    np.testing.assert_array_equal(loaded.transform(X), INFO.transform(X))


@dataclass(frozen=True, eq=False)
class OldScaling(drkit.Map):
    key = "scaling"
    divisor: float

    def transform(self, X):
        return X[:, :2] / self.divisor


@dataclass(frozen=True, eq=False)
class Scaling(drkit.Map):
    key = "scaling"
    version = 2
    factor: float

    def transform(self, X):
        return X[:, :2] * self.factor

    @classmethod
    def upgrade(cls, stored, version):
        return {"factor": 1 / stored["divisor"]}


class Scaler(drkit.Method):
    name = "scaler"

    def fit(self, task):
        return drkit.Fit(task.X[:, :2] * 2, map=OldScaling(0.5))


def test_custom_mapping_requires_registration_and_upgrades(tmp_path, monkeypatch):
    _, info = drkit.reduce(X, Scaler())
    with pytest.raises(drkit.DrkitError, match="map_types"):
        info.save(tmp_path / "model")
    monkeypatch.setitem(get_registry().maps, ("drkit-scaler", "scaling"), OldScaling)
    info.save(tmp_path / "model")
    monkeypatch.setitem(get_registry().maps, ("drkit-scaler", "scaling"), Scaling)
    np.testing.assert_array_equal(drkit.load(tmp_path / "model").transform(X), 2 * X[:, :2])


def test_save_and_load_reject_invalid_paths(tmp_path):
    with pytest.raises(drkit.DrkitError, match="Cannot write"):
        INFO.save(tmp_path / "absent" / "model")
    with pytest.raises(drkit.DrkitError, match="directory"):
        INFO.save(tmp_path)
    with pytest.raises(drkit.InputError, match="Cannot read"):
        drkit.load(tmp_path / "absent")
