import numpy as np
import pytest
from scipy.linalg import eigh
from sklearn.datasets import make_blobs
from sklearn.manifold import trustworthiness

import drkit
from drkit_plugins.neighbor_embedding import solvers
from drkit_plugins.neighbor_embedding.solvers import row_order

METHODS = ["tsne", "umap", "pacmap"]
BLOBS, LABELS = make_blobs(300, 8, centers=6, cluster_std=0.3, random_state=0)


@pytest.mark.parametrize("method", METHODS)
def test_array_init_sets_arrangement_of_clusters_and_is_saved(method, tmp_path, monkeypatch):
    monkeypatch.setattr(row_order, "_MAX_UNPERMUTED_ROWS", 0)
    rows = np.r_[0, 0, 1:300]  # With a duplicate, which the fit excludes.
    init = 1e6 * np.column_stack([np.cos(LABELS), np.sin(LABELS)])[rows]
    scores, info = drkit.reduce(BLOBS[rows], method, init=init)
    if method == "pacmap":  # Its mid-near pairs rearrange the clusters, but keep the orientation.
        assert (
            np.corrcoef(drkit.reduce(BLOBS[rows], method, init=-init)[0].T, scores.T)[0, 2] < -0.9
        )
    else:
        assert np.corrcoef(init.T, scores.T).diagonal(2).min() > 0.9
    info.save(tmp_path / "model.drkit")
    assert np.array_equal(drkit.load(tmp_path / "model.drkit").params["init"], init)


@pytest.mark.parametrize(
    ("init", "pattern"),
    [
        (BLOBS[:10, :2], "init has 10 rows, but X has 300"),
        (BLOBS[:, :3], "got 3 for n_components=2"),
        (np.ones((300, 2)), "not all equal"),
        (np.full((300, 2), np.nan), "finite numbers"),
        (BLOBS[:, 0], "shape"),
        ("laplacian", "'spectral'"),
    ],
)
def test_invalid_init_raises_input_error(init, pattern):
    with pytest.raises(drkit.InputError, match=pattern):
        drkit.reduce(BLOBS, "umap", init=init)


def test_spectral_init_matches_dense_laplacian_eigenvectors():
    rng = np.random.default_rng(0)
    graph = drkit.knn_graph(rng.random((200, 2)) * [1.5, 1], 14)
    permutation = solvers.RowPermutation(rng.permutation(200))
    affinities = solvers.compute_fuzzy_affinities(graph, permutation)
    task = drkit.Task(method=None, X=np.zeros((200, 1)), requested_components=2, rng=rng)
    actual = solvers.compute_initial_scores(task, "spectral", affinities, permutation)
    degrees = np.diag(affinities.sum(axis=1))
    expected = eigh(degrees - affinities.toarray(), degrees)[1][:, 1:3]
    assert np.abs(np.corrcoef(actual.T, expected.T).diagonal(2)).min() > 0.999


@pytest.mark.parametrize("method", METHODS)
def test_spectral_init_embeds_disconnected_graph(method):
    assert trustworthiness(BLOBS, drkit.reduce(BLOBS, method, init="spectral")[0]) > 0.96
