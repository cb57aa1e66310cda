import sys
import threading
from types import ModuleType, SimpleNamespace

import numpy as np
import pytest
from scipy import sparse
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import drkit
from drkit.core.registry.discovery import resolve_method
from drkit.evaluate.benchmark.fingerprint import compute_fingerprint
from drkit_plugins.linear import solvers

HELPER = "def shift(X):\n    return X + 1\ndef unused():\n    return 5\n"
SOURCE = """
import drkit
import numba

SCALE = 2

@numba.njit
def scale(X):
    return SCALE * X

class Mine(drkit.Method):
    name = "mine"
    power: int = 1
    offset: int = 0

    def fit(self, task):
        return drkit.Fit(helper.shift(scale(task.X[:, :2])) ** self.power)
"""


def hash_source(monkeypatch, source, helper_source):
    modules = {name: ModuleType(name) for name in ("own_helper", "own_methods")}
    modules["own_methods"].helper = modules["own_helper"]
    for (name, module), text in zip(modules.items(), (helper_source, source), strict=True):
        monkeypatch.setitem(sys.modules, name, module)
        exec(text, vars(module))
    return compute_fingerprint(modules["own_methods"].Mine())


@pytest.mark.parametrize(
    ("old", "new", "is_changed"),
    [
        (":2]", "1:3]", True),
        ("SCALE = 2", "SCALE = 3", True),
        ("SCALE * X", "SCALE / X", True),
        ("X + 1", "X + 2", True),
        ("power: int = 1", "power: int = 2", True),
        ("return 5", "return 6", False),
        (
            "class Mine",
            "class Other(drkit.Method):\n    name = 'other'\n# Comment\nclass Mine",
            False,
        ),
    ],
)
def test_hash_follows_the_code_that_a_method_uses(monkeypatch, old, new, is_changed):
    before = hash_source(monkeypatch, SOURCE, HELPER)
    after = hash_source(monkeypatch, SOURCE.replace(old, new), HELPER.replace(old, new))
    assert (before != after) == is_changed


def test_hash_depends_on_content_and_not_on_identity():
    def build_values():
        X = np.arange(600.0).reshape(30, 20)
        steps = [(np.abs, 2), (np.sqrt, 2), (np.abs, 3), (lambda X: X + 1, 2), (lambda X: X - 1, 2)]
        pipelines = [make_pipeline(FunctionTransformer(f), PCA(count)) for f, count in steps]
        arrays = [X, X.T, X.reshape(20, 30), X + (X == 300), sparse.csr_array(X), X.astype(object)]
        return [*arrays, *(resolve_method(pipeline, {}) for pipeline in pipelines)]

    hashes = [compute_fingerprint(value) for value in build_values()]
    assert hashes == [compute_fingerprint(value) for value in build_values()]
    assert len(set(hashes)) == len(hashes)


def test_hash_includes_solvers_that_are_not_imported_yet(monkeypatch):
    method = drkit.methods()["ica"]()
    before = compute_fingerprint(method)
    for name in solvers.__all__:
        monkeypatch.delitem(vars(solvers), name, raising=False)
    assert compute_fingerprint(method) == before
    for name in solvers.__all__:
        monkeypatch.setitem(vars(solvers), name, None)
    assert compute_fingerprint(method) != before


def test_address_of_a_resource_is_not_hashed():
    resources = [SimpleNamespace(lock=threading.Lock(), address=address) for address in (1, 2)]
    assert compute_fingerprint(resources[0]) == compute_fingerprint(resources[1])
