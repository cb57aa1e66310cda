import numpy as np
import pytest
from scipy import sparse
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist
from scipy.stats import entropy, spearmanr
from sklearn.manifold import smacof

import drkit
from drkit import numerics
from drkit_plugins.distance import solvers
from drkit_plugins.distance.solvers.spectrum import estimate_spectrum

X = drkit.datasets.twin_peaks(100)[0]


def compute_transitions():
    D = cdist(X, X)
    K = np.exp(-((D / np.sort(D, axis=1)[:, 5, None]) ** 40))
    K[K < 1e-4] = 0
    return (K + K.T) / (K + K.T).sum(axis=1, keepdims=True)


@pytest.mark.parametrize(("t", "gamma"), [(13, 1), (6, 0), (20, -1)])
def test_embedding_is_metric_mds_of_potential_distances(t, gamma):
    P = np.linalg.matrix_power(compute_transitions(), t)
    potentials = -np.log(P + 1e-7) if gamma == 1 else P ** ((1 - gamma) / 2)
    scores = drkit.reduce(X, "phate", t=t, gamma=gamma)[0]
    expected = smacof(cdist(potentials, potentials), init=scores, n_init=1)[0]
    assert procrustes(scores, expected)[2] < 1e-3


def test_auto_time_is_knee_of_von_neumann_entropy():
    info = drkit.reduce(X, "phate")[1]
    spectrum, t = np.abs(np.linalg.eigvals(compute_transitions())), info.params["t"]
    curve = np.array([entropy(spectrum**time) for time in range(101)])
    np.testing.assert_allclose(info.entropy, curve, atol=1e-4)
    assert (curve[1] - curve[t]) / (t - 1) > 5 * (curve[t] - curve[100]) / (100 - t)


@pytest.mark.parametrize("n_landmarks", [450, 150])
def test_noisy_branches_are_separated_and_ordered(n_landmarks):
    rng = np.random.default_rng(0)
    branch, age = np.arange(450) % 3, rng.random(450)
    tree = np.eye(20)[branch] * age[:, None] + rng.normal(0, 0.03, (450, 20))
    scores = drkit.reduce(tree, "phate", n_landmarks=n_landmarks)[0]
    root_distances = np.linalg.norm(scores - scores[age < 0.05].mean(axis=0), axis=1)
    assert spearmanr(root_distances, age)[0] > 0.85
    tips = [scores[(branch == b) & (age > 0.5)].mean(axis=0) for b in range(3)]
    np.testing.assert_array_equal(cdist(scores, tips).argmin(axis=1)[age > 0.3], branch[age > 0.3])


def test_estimated_entropy_has_knee_of_exact_spectrum():
    X = drkit.datasets.twin_peaks(800)[0]
    affinities = solvers.compute_alpha_decay_kernel(
        numerics.search_graph(X, 40, "euclidean", True), 5, 40
    )
    expected_time, expected = solvers.find_entropy_knee(affinities)
    actual_time, actual = solvers.find_entropy_knee(affinities, np.random.default_rng(0))
    assert abs(actual_time - expected_time) <= 1
    np.testing.assert_allclose(actual, expected, atol=0.08)


def test_estimated_spectrum_of_diagonal_matrix_is_exact():
    values = np.repeat([1, 0.5, -0.25, 0], [3, 10, 7, 12])
    nodes, counts = estimate_spectrum(
        sparse.diags_array(values, format="csr"), np.random.default_rng(0)
    )
    for power in (0, 1, 2, 9):
        assert counts @ nodes**power == pytest.approx(np.sum(values**power), rel=1e-4)


@pytest.mark.parametrize("landmarks", [[0, 5], [0, 5, 12]])
def test_rows_are_assigned_to_nearest_landmark_across_connected_components(landmarks):
    X = np.append(np.arange(10.0), 100 + np.arange(5.0))[:, None]
    graph = numerics.search_graph(X, 2, "euclidean", True)
    clusters = solvers.assign_to_landmarks(X, graph, np.array(landmarks))
    np.testing.assert_array_equal(clusters.indices, cdist(X, X[landmarks]).argmin(axis=1))


@pytest.mark.parametrize("landmark_count", [3, 30])
def test_rows_are_assigned_by_shortest_path(landmark_count):
    graph, landmarks = numerics.search_graph(X, 6, "euclidean", True), np.arange(landmark_count)
    paths = sparse.csgraph.dijkstra(graph.to_sparse(), directed=False, indices=landmarks)
    actual = solvers.assign_to_landmarks(X, graph, landmarks).indices
    np.testing.assert_array_equal(actual, paths.argmin(axis=0))
