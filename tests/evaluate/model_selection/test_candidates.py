import numpy as np

from drkit.evaluate.model_selection.candidates import resolve_candidates
from drkit.evaluate.model_selection.dataset import read_dataset

X = np.random.default_rng(0).normal(size=(90, 6))


def get_default_methods(y):
    data = read_dataset(X, y, "auto", False, "error", 0)
    return {candidate.label for candidate in resolve_candidates(None, None, None, data)}


def test_default_methods_depend_on_target():
    assert "pca" in get_default_methods(None)
    assert "lda" in get_default_methods(np.arange(90) % 3)
    assert "lda" not in get_default_methods(None) | get_default_methods(X[:, 0])
