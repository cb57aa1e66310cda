import signal
import subprocess
import sys
import weakref

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist, pdist
from scipy.special import entr, rel_entr, softmax
from scipy.stats import spearmanr
from sklearn.datasets import load_digits, make_blobs, make_swiss_roll
from sklearn.manifold import TSNE, trustworthiness
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import drkit
from drkit_plugins.neighbor_embedding import sne_base, solvers
from drkit_plugins.neighbor_embedding.solvers import EdgeForces, row_order
from drkit_plugins.neighbor_embedding.solvers.symmetrization import DirectedGraph

DIGITS, LABELS = load_digits(return_X_y=True)
X, Y = DIGITS[:600], LABELS[:600]
FAST_METHODS = ["tsne", "umap", "pacmap"]


def compute_exact_kl(scores):
    """Compute t-SNE's objective on X, without sparsification or approximation."""
    graph = drkit.knn_graph(X, 90)
    permutation = solvers.RowPermutation.from_graph(graph)
    directed, _ = solvers.compute_perplexity_affinities(graph, permutation, 30)
    p = directed.add_transpose().toarray() / len(X)
    w = 1 / (1 + cdist(scores, scores, "sqeuclidean")) - np.eye(len(X))
    return rel_entr(p, w / w.sum()).sum()


@pytest.mark.parametrize(
    ("method", "min_trustworthiness"),
    [("tsne", 0.99), ("umap", 0.985), ("pacmap", 0.975), ("sne", 0.93), ("symmetric_sne", 0.93)],
)
def test_fit_preserves_neighbors_and_decreases_loss(method, min_trustworthiness):
    scores, info = drkit.reduce(X, method)
    assert trustworthiness(X, scores) > min_trustworthiness
    assert info.loss_history[-1] < info.loss_history[0]
    assert info.diagnostics.get("converged", True)


def test_tsne_reaches_kl_divergence_of_scikit_learn():
    expected = TSNE(random_state=0).fit(X[:200]).kl_divergence_
    assert drkit.reduce(X[:200], "tsne")[1].kl_divergence < expected + 0.02


@pytest.mark.parametrize("n_components", [1, 2, 3])
def test_approximate_tsne_reaches_and_reports_exact_kl_divergence(n_components):
    exact, exact_info = drkit.reduce(X, "tsne", n_components)
    approximate, approximate_info = drkit.reduce(X, "tsne", n_components, solver="approximate")
    assert (exact_info.params["solver"], approximate_info.params["solver"]) == (
        "exact",
        "approximate",
    )
    assert exact_info.kl_divergence == pytest.approx(compute_exact_kl(exact), abs=1e-3)
    assert approximate_info.kl_divergence == pytest.approx(compute_exact_kl(approximate), abs=0.04)
    assert compute_exact_kl(approximate) < 1.1 * compute_exact_kl(exact)


def test_sne_reports_mean_kl_divergence_of_rows():
    rows = X[:31]  # The perplexity shrinks to 10.
    squared_distances = cdist(rows, rows, "sqeuclidean") + np.diag(np.full(31, np.inf))

    def compute_probabilities(row):
        rate = brentq(lambda rate: entr(softmax(-rate * row)).sum() - np.log(10), 1e-6, 1)
        return softmax(-rate * row)

    p = np.array([compute_probabilities(row) for row in squared_distances])
    scores, info = drkit.reduce(rows, "sne")
    w = np.exp(-cdist(scores, scores, "sqeuclidean")) - np.eye(31)
    expected = rel_entr(p, w / w.sum(axis=1, keepdims=True)).sum() / 31
    assert info.kl_divergence == pytest.approx(expected, abs=5e-3)


@pytest.mark.parametrize("method", ["sne", "symmetric_sne"])
@pytest.mark.parametrize("n_components", [1, 2, 3])
def test_approximate_sne_reaches_exact_kl_divergence(method, n_components):
    exact, approximate = (
        drkit.reduce(X[:400], method, n_components, solver=solver)[1].kl_divergence
        for solver in ("exact", "approximate")
    )
    assert approximate == pytest.approx(exact, abs=0.03)


@pytest.mark.parametrize("method", ["sne", "symmetric_sne"])
@pytest.mark.parametrize("case", ["hubs", "outliers"])
@pytest.mark.filterwarnings("ignore:.*of the variance")
def test_sne_converges_with_hubs_and_outliers(method, case):
    rng = np.random.default_rng(1)
    rows = rng.normal(size=(300, 200)) if case == "hubs" else rng.standard_cauchy((300, 5))
    if case == "hubs":
        rows[:3] /= 10  # These are among the nearest neighbors of every row.
    _, info = drkit.reduce(rows, method)
    assert info.converged
    assert info.kl_divergence == pytest.approx(info.loss_history.min(), abs=0.02)


def test_tsne_warns_at_max_iter():
    with pytest.warns(drkit.DrkitWarning, match="converged"):
        _, info = drkit.reduce(X[:100], "tsne", max_iter=30)
    assert (info.n_iter, info.converged) == (30, False)


def test_tether_preserves_arrangement_of_disconnected_clusters():
    centers = np.random.default_rng(0).normal(size=(12, 2)) * [60, 20]
    rows = make_blobs(480, centers=centers, cluster_std=0.3, random_state=0)[0]

    def compute_correlation(**params):
        scores, _ = drkit.reduce(rows, "tsne", perplexity=10, **params)
        return spearmanr(pdist(rows[::4]), pdist(scores[::4])).statistic

    assert compute_correlation() > compute_correlation(tether=0) + 0.05


def test_random_init_disables_tether():
    expected, _ = drkit.reduce(X[:60], "tsne", init="random", tether=0)
    actual, _ = drkit.reduce(X[:60], "tsne", init="random")
    assert np.array_equal(actual, expected)


def test_final_exaggeration_separates_clusters():
    def compute_relative_cluster_size(exaggeration):
        scores, _ = drkit.reduce(X, "tsne", exaggeration=exaggeration)
        return np.median([scores[c == Y].std(axis=0).sum() for c in range(10)]) / scores.std()

    assert compute_relative_cluster_size(3.0) < 0.9 * compute_relative_cluster_size(1.0)


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("tsne", {"max_iter": 40}),
        ("tsne", {"max_iter": 4, "n_components": 3}),
        ("sne", {"max_iter": 10}),
        ("umap", {"n_epochs": 20}),
        ("densmap", {"n_epochs": 10, "n_components": 5}),
        ("pacmap", {"max_iter": 201}),
    ],
)
@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
def test_scores_are_identical_for_any_thread_count(method, params):
    rows = make_blobs(8300, 3, random_state=0)[0]  # Several blocks at every stage.
    serial, parallel = (drkit.reduce(rows, method, n_jobs=n, **params)[0] for n in (1, 3))
    assert np.array_equal(serial, parallel)


@pytest.mark.parametrize(
    ("method", "n_components", "params"),
    [
        *(("tsne", k, {"solver": "approximate", "max_iter": 30}) for k in (2, 3)),
        ("sne", 2, {"max_iter": 10}),
        ("densmap", 2, {"n_epochs": 20}),
        ("pacmap", 2, {"max_iter": 201}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*stopped before it converged")
def test_embedding_of_many_blocks_is_identical_for_any_thread_count(method, n_components, params):
    rows = np.random.default_rng(0).normal(size=(1500, 5))
    expected, actual = (
        drkit.reduce(rows, method, n_components, n_jobs=n_jobs, **params) for n_jobs in (1, 3)
    )
    np.testing.assert_array_equal(actual[0], expected[0])
    np.testing.assert_array_equal(actual[1].loss_history, expected[1].loss_history)


def test_pca_preprocessing_is_identical_for_any_thread_count():
    wide = X @ np.random.default_rng(0).normal(size=(64, 300))
    scores, info = drkit.reduce(wide, "tsne", n_jobs=1)
    assert info.params["pca_components"] == 50
    assert np.array_equal(drkit.reduce(wide, "tsne", n_jobs=3)[0], scores)
    np.testing.assert_allclose(info.transform(wide), scores, atol=1e-3)


@pytest.mark.parametrize(
    ("convert", "metric", "expected"),
    [(np.asarray, "euclidean", 50), (csr_array, "euclidean", 50), (np.asarray, "cosine", None)],
)
def test_pca_preprocessing_applies_only_to_euclidean_metric(convert, metric, expected):
    wide = convert(np.random.default_rng(0).random((80, 120)))
    assert drkit.reduce(wide, "tsne", metric=metric)[1].params["pca_components"] == expected


@pytest.mark.parametrize(
    ("shape", "params", "expected"),
    [
        ((500, 100), {}, []),
        ((501, 100), {}, ["approximate_solver"]),
        ((501, 100), {"solver": "approximate"}, []),
        ((100, 101), {}, ["principal_subspace"]),
        ((100, 101), {"pca_components": 50}, []),
    ],
)
def test_size_dependent_default_adds_note(shape, params, expected):
    _, info = drkit.reduce(np.random.default_rng(0).random(shape), "symmetric_sne", **params)
    assert [note.code for note in info.notes] == expected


@pytest.mark.parametrize("method", [*FAST_METHODS, "sne"])
def test_permuted_rows_are_returned_in_input_order(method, monkeypatch):
    monkeypatch.setattr(row_order, "_MAX_UNPERMUTED_ROWS", 0)
    params = {"y": Y[:300], "supervised": True} if method == "umap" else {}
    scores, _ = drkit.reduce(X[:300], method, **params)
    assert trustworthiness(X[:300], scores) > 0.93


@pytest.mark.parametrize("method", FAST_METHODS)
def test_transform_maps_new_rows_into_their_class(method):
    scores, info = drkit.reduce(DIGITS[::2], method)
    classifier = KNeighborsClassifier().fit(scores, LABELS[::2])
    assert classifier.score(info.transform(DIGITS[1::2]), LABELS[1::2]) > 0.94


@pytest.mark.parametrize("method", FAST_METHODS)
def test_transform_maps_intermediate_row_into_one_cluster(method):
    rows = make_blobs(200, centers=[[-8, 0], [8, 0]], cluster_std=0.5, random_state=0)[0]
    scores, info = drkit.reduce(rows, method)
    between = info.transform(np.column_stack([np.linspace(-1, 1, 21), np.zeros(21)]))
    assert cdist(between, scores).min(axis=1).max() < 0.1 * pdist(scores).max()


def test_umap_preserves_shape_of_curve():
    t = np.linspace(0, 1.5 * np.pi, 3000)
    arc = np.column_stack([np.cos(t), np.sin(t)])
    scores, _ = drkit.reduce(arc, "umap")
    assert spearmanr(pdist(arc[::30]), pdist(scores[::30])).statistic > 0.95


def test_umap_does_not_tear_swiss_roll():
    roll = make_swiss_roll(3000, noise=0.05, random_state=1)[0]
    scores, info = drkit.reduce(roll, "umap")
    edge_lengths = np.linalg.norm(scores[info.graph.indices] - scores[:, None], axis=2)
    assert np.quantile(edge_lengths, 0.998) < 0.24 * pdist(scores[::10]).max()


def test_umap_min_dist_and_spread_set_neighbor_distance():
    def compute_median_distance(**params):
        return np.median(drkit.knn_graph(drkit.reduce(X, "umap", **params)[0], 1).distances)

    assert compute_median_distance(min_dist=0.8) > 2 * compute_median_distance(min_dist=0.0)
    assert compute_median_distance(min_dist=0.3, spread=3) == pytest.approx(
        3 * compute_median_distance(), rel=0.1
    )


def test_umap_uses_labels_only_if_supervised():
    rng = np.random.default_rng(0)
    noise, labels = rng.normal(size=(300, 6)), rng.integers(2, size=300)
    unsupervised, info = drkit.reduce(noise, "umap", y=labels)
    assert np.array_equal(unsupervised, drkit.reduce(noise, "umap")[0])
    assert not info.supervised
    separated, info = drkit.reduce(noise, "umap", y=labels, supervised=True)
    assert info.supervised
    assert KNeighborsClassifier(15).fit(separated, labels).score(separated, labels) > 0.95
    with pytest.raises(drkit.InputError, match=r"^umap needs y\b.*label"):
        drkit.reduce(noise, "umap", supervised=True)


@pytest.mark.parametrize("unit", [1e-6, 1.0])
def test_densmap_preserves_relative_cluster_size(unit, monkeypatch):
    shuffled = solvers.RowPermutation(np.random.default_rng(0).permutation(200))
    monkeypatch.setattr(solvers.RowPermutation, "from_graph", lambda graph: shuffled)
    rows = np.random.default_rng(0).normal(size=(200, 5))
    rows[100:] = 6 * rows[100:] + 50

    def compute_size_ratio(method):
        scores, _ = drkit.reduce(unit * rows, method)
        return scores[100:].std(axis=0).sum() / scores[:100].std(axis=0).sum()

    assert compute_size_ratio("umap") < 1.5
    assert compute_size_ratio("densmap") > 2.2


@pytest.mark.parametrize("case", ["continuous", "tied", "unlabeled"])
def test_supervised_umap_orders_rows_by_numeric_target(case):
    rng = np.random.default_rng(0)
    noise, y = rng.normal(size=(300, 6)), rng.normal(size=300)
    y = y.round() if case == "tied" else y
    y[250:] = np.nan if case == "unlabeled" else y[250:]
    scores, info = drkit.reduce(noise, "umap", y=y, supervised=True, target_metric="euclidean")
    assert KNeighborsRegressor().fit(scores[:250], y[:250]).score(scores[:250], y[:250]) > 0.6
    assert np.diff(info.fuzzy_graph.indptr).max() < 80  # No row is every tied row's neighbor.


@pytest.mark.parametrize("y", [np.ones(50), np.append(1, np.full(49, np.nan))])
def test_constant_numeric_target_raises_input_error(y):
    with pytest.raises(drkit.InputError, match="two distinct values"):
        drkit.reduce(X[:50], "umap", y=y, supervised=True, target_metric="l1")


@pytest.mark.parametrize(("max_edges_per_row", "expected"), [(90, 90), (50, 50), (10, 45)])
def test_tsne_bounds_and_releases_neighbor_graph(max_edges_per_row, expected, monkeypatch):
    compute_affinities, graphs = solvers.compute_perplexity_affinities, []
    add_transpose, is_released = DirectedGraph.add_transpose, []

    def record_graph(graph, *arguments):
        assert graph.n_neighbors == expected
        graphs.append(weakref.ref(graph))
        return compute_affinities(graph, *arguments)

    def record_release(directed):
        is_released.append(graphs[0]() is None)
        return add_transpose(directed)

    monkeypatch.setattr(sne_base, "_MAX_GRAPH_EDGES", 200 * max_edges_per_row)
    monkeypatch.setattr(solvers, "compute_perplexity_affinities", record_graph)
    monkeypatch.setattr(DirectedGraph, "add_transpose", record_release)
    _, info = drkit.reduce(X[:200], "tsne", tol=1)
    assert is_released[-1]
    assert any(f"cover {expected} " in str(note) for note in info.notes) == (expected < 90)


def test_fuzzy_graph_is_aligned_with_input_rows(monkeypatch):
    expected = drkit.reduce(X[:100], "umap", n_epochs=1)[1].fuzzy_graph.toarray()
    monkeypatch.setattr(row_order, "_MAX_UNPERMUTED_ROWS", 0)
    _, info = drkit.reduce(np.vstack([X[:1], X[:100]]), "umap", n_epochs=1)
    actual, distinct = info.fuzzy_graph.toarray(), np.r_[0, 2:101]
    assert np.array_equal(actual[0], actual[1])
    np.testing.assert_allclose(actual[np.ix_(distinct, distinct)], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("method", "params", "pattern"),
    [
        ("umap", {"target_weight": 0.5}, "target_weight has no effect"),
        ("umap", {"target_weight": 0.9, "supervised": False}, "target_weight has no effect"),
        ("densmap", {"target_metric": "l2"}, "target_metric has no effect"),
        ("tsne", {"tether": 0.3, "init": "random"}, "tether=0.3 has no effect"),
        ("pacmap", {"pca_components": 5, "metric": "cosine"}, "pca_components only with"),
    ],
)
def test_parameter_without_effect_raises_input_error(method, params, pattern):
    with pytest.raises(drkit.InputError, match=pattern):
        drkit.reduce(X[:50], method, y=Y[:50], **params)


@pytest.mark.parametrize("method", FAST_METHODS)
def test_recorded_params_reproduce_scores(method):
    expected, info = drkit.reduce(X[:100], method, init="random", metric="cosine")
    assert np.array_equal(drkit.reduce(X[:100], method, **info.params)[0], expected)


def test_umap_improves_with_more_components():
    scores_2d, scores_7d = (drkit.reduce(X, "umap", k)[0] for k in (2, 7))
    assert trustworthiness(X, scores_7d) > trustworthiness(X, scores_2d)
    assert np.linalg.matrix_rank(scores_7d - scores_7d.mean(axis=0), rtol=0.05) == 7


@pytest.mark.parametrize("method", FAST_METHODS)
def test_parallel_rows_get_equal_scores_under_cosine(method):
    scores, _ = drkit.reduce(np.vstack([X[:100], 2 * X[:5]]), method, metric="cosine")
    assert np.array_equal(scores[100:], scores[:5])


@pytest.mark.parametrize(
    ("method", "params", "pattern"),
    [
        ("tsne", {"perplexity": 80}, "perplexity"),
        ("tsne", {"n_components": 4}, "n_components"),
        ("umap", {"n_neighbors": 80}, "n_neighbors"),
        ("umap", {"min_dist": 2}, "spread"),
        ("pacmap", {"n_neighbors": 80}, "n_neighbors"),
    ],
)
def test_infeasible_parameter_raises_input_error(method, params, pattern):
    with pytest.raises(drkit.InputError, match=pattern):
        drkit.reduce(X[:50], method, **params)


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("tsne", {"max_iter": 10**5, "tol": 0}),
        ("umap", {"n_epochs": 10**5}),
        ("pacmap", {"max_iter": 10**5}),
    ],
)
def test_progress_is_displayed_and_sigint_interrupts_fit(method, params, monkeypatch, capsys):
    compute_loss, calls = EdgeForces.compute_loss, []

    def compute_loss_and_interrupt(*arguments):
        calls.append(None)
        if len(calls) == 2:
            signal.raise_signal(signal.SIGINT)
        return compute_loss(*arguments)

    monkeypatch.setattr(EdgeForces, "compute_loss", compute_loss_and_interrupt)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            drkit.reduce(X, method, progress=True, **params)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert len(calls) == 2
    assert f"{method}: " in capsys.readouterr().err


def test_later_process_loads_all_kernels_from_cache():
    fits = f"""
import drkit, numpy
for method in {FAST_METHODS}:
    drkit.reduce(numpy.random.default_rng(0).random((50, 3)), method)
"""
    setup = "from numba.core import event; listener = event.RecordingListener()"
    script = f"{setup}; event.register('numba:compile', listener){fits}print(len(listener.buffer))"
    compile_counts = []
    # The first run may compile, and so may one whose cache entry another process just replaced.
    while len(compile_counts) < 3 and "0" not in compile_counts:
        compile_counts.append(
            subprocess.check_output([sys.executable, "-c", script], text=True).strip()
        )
    assert compile_counts[-1] == "0"
