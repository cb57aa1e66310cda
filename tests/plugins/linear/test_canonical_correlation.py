import numpy as np
import pytest
from scipy import linalg
from sklearn.datasets import load_iris, load_linnerud

import drkit


def test_cca_correlations_are_cosines_of_principal_angles(make_views):
    X, Y = make_views(200, 6, 4)
    scores, info = drkit.reduce(X, "cca", 4, y=Y)
    angles = linalg.subspace_angles(X - X.mean(axis=0), Y - Y.mean(axis=0))
    np.testing.assert_allclose(info.correlations, np.cos(angles)[::-1])
    np.testing.assert_allclose(np.cov(scores.T), np.eye(4), atol=1e-10)
    np.testing.assert_allclose(info.y_scores, (Y - info.y_mean) @ info.y_components.T)


@pytest.mark.parametrize("shape", [(100, 6, 4), (20, 40, 30)])
def test_cca_with_shrinkage_solves_generalized_eigenproblem(make_views, shape):
    X, Y = make_views(*shape)
    p, R = X.shape[1], np.corrcoef(X.T, Y.T)
    shrunk = 0.7 * R + 0.3 * np.eye(len(R))
    between = R[:p, p:] @ np.linalg.solve(shrunk[p:, p:], R[p:, :p])
    expected = X / X.std(axis=0) @ linalg.eigh(between, shrunk[:p, :p])[1][:, :-3:-1]
    scores, _ = drkit.reduce(X, "cca", y=Y, shrinkage=0.3)
    np.testing.assert_allclose(np.abs(np.corrcoef(scores.T, expected.T).diagonal(2)), 1)


def test_cca_default_shrinkage_generalizes_on_wide_views(make_views):
    X, Y = make_views(400, 100, 80)
    _, info = drkit.reduce(X[:40], "cca", 1, y=Y[:40])
    y_variate = (Y[40:] - info.y_mean) @ info.y_components[0]
    assert np.corrcoef(info.transform(X[40:])[:, 0], y_variate)[0, 1] > 0.95
    with pytest.warns(drkit.DrkitWarning, match="noise"):
        drkit.reduce(X[:40], "cca", y=Y[:40], shrinkage=0)


def test_cca_rejects_constant_y():
    with pytest.raises(drkit.InputError, match=" y "):
        drkit.reduce(load_iris().data, "cca", y=np.full((150, 2), 0.3))


def test_cca_default_matches_r_on_linnerud():
    X, Y = load_linnerud(return_X_y=True)
    _, info = drkit.reduce(X, "cca", 3, y=Y)
    expected = [0.79560815442, 0.20055604111, 0.07257028621]  # R 4.2.2: cancor(X, Y)$cor
    np.testing.assert_allclose(info.correlations, expected)
    assert not info.notes


def test_cca_notes_only_automatic_shrinkage():
    X, Y = (table[:12] for table in load_linnerud(return_X_y=True))
    (note,) = drkit.reduce(X, "cca", y=Y)[1].notes
    assert note.code == "shrunk_covariance"
    assert "shrinkage=0" in note.message
    assert not drkit.reduce(X, "cca", y=Y, shrinkage=0.2)[1].notes
