"""Each graph method against scikit-learn, or its paper written out with dense matrices."""

import numpy as np
import pytest
from scipy import linalg
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.manifold import LocallyLinearEmbedding, spectral_embedding, trustworthiness

import drkit

N, K = 200, 12
X = drkit.datasets.twin_peaks(N)[0]
DISTANCES = cdist(X, X)
NEIGHBORS = np.argsort(DISTANCES, axis=1)[:, 1 : K + 1]


def compute_subspace_distance(A, B):
    """Compute the sine of the largest angle between the spans of the centered columns."""
    return np.sin(linalg.subspace_angles(A - A.mean(axis=0), B - B.mean(axis=0)).max())


def build_heat_weights():
    W = np.zeros((N, N))
    for i, neighbors in enumerate(NEIGHBORS):
        W[i, neighbors] = np.exp(-((DISTANCES[i, neighbors] / DISTANCES[i, neighbors[-1]]) ** 2))
    return (W + W.T) / 2


def build_laplacian_cost():
    W = build_heat_weights()
    return np.diag(W.sum(axis=1)) - W, W.sum(axis=1)


def build_lle_cost():
    R = np.eye(N)
    for i, neighbors in enumerate(NEIGHBORS):
        G = (X[neighbors] - X[i]) @ (X[neighbors] - X[i]).T
        weights = np.linalg.solve(G + 1e-3 * np.trace(G) * np.eye(K), np.ones(K))
        R[i, neighbors] = -weights / weights.sum()
    return R.T @ R, np.ones(N)


def build_tangent_cost(local_cost):
    M, mass = np.zeros((N, N)), np.zeros(N)
    for i, neighbors in enumerate(NEIGHBORS):
        neighborhood = [i, *neighbors]
        u, v = (
            np.linalg.svd(X[neighbors] - X[neighbors].mean(axis=0))[2][:2]
            @ (X[neighborhood] - X[i]).T
        )
        Q = np.linalg.qr(np.column_stack([np.ones(K + 1), u, v, u * u, u * v, v * v]))[0]
        M[np.ix_(neighborhood, neighborhood)] += local_cost(Q)
        mass[neighborhood] += 1
    return M, mass


def build_ltsa_cost():
    return build_tangent_cost(lambda Q: np.eye(K + 1) - Q[:, :3] @ Q[:, :3].T)


def build_hessian_cost():
    return build_tangent_cost(lambda Q: Q[:, 3:] @ Q[:, 3:].T + 0.01 * (np.eye(K + 1) - Q @ Q.T))


@pytest.mark.parametrize(
    ("method", "build_cost"),
    [
        ("laplacian_eigenmaps", build_laplacian_cost),
        ("lle", build_lle_cost),
        ("ltsa", build_ltsa_cost),
        ("hessian_lle", build_hessian_cost),
    ],
)
def test_scores_are_lowest_eigenvectors_of_cost_matrix(method, build_cost):
    M, mass = build_cost()
    values, vectors = linalg.eigh(M, np.diag(mass), subset_by_index=(1, 2))
    scores, info = drkit.reduce(X, method)
    np.testing.assert_allclose(np.abs(scores), np.abs(vectors) * mass.sum() ** 0.5, atol=1e-6)
    np.testing.assert_allclose(info.eigenvalues, values, rtol=1e-6)
    np.testing.assert_array_equal(info.graph.indices, NEIGHBORS)


@pytest.mark.parametrize(
    ("method", "build_cost"),
    [("lpp", build_laplacian_cost), ("npe", build_lle_cost), ("lltsa", build_ltsa_cost)],
)
def test_linear_forms_minimize_cost_over_projections(method, build_cost):
    M, mass = build_cost()
    Z = X - np.average(X, axis=0, weights=mass)
    values, vectors = linalg.eigh(Z.T @ M @ Z, (Z.T * mass) @ Z, subset_by_index=(0, 1))
    scores, info = drkit.reduce(X, method)
    np.testing.assert_allclose(info.eigenvalues, values, rtol=1e-6)
    np.testing.assert_allclose(abs(info.components.T), abs(vectors) * mass.sum() ** 0.5, atol=1e-6)
    np.testing.assert_allclose(scores, (X - X.mean(axis=0)) @ info.components.T, atol=1e-9)


@pytest.mark.parametrize("method", ["lpp", "npe", "lltsa"])
def test_linear_forms_transform_new_rows_of_wide_data(method):
    rng = np.random.default_rng(0)
    latent = rng.normal(size=(90, 2))
    wide = latent @ rng.normal(size=(2, 500)) + rng.normal(0, 0.3, (90, 500))
    assert (
        compute_subspace_distance(
            drkit.reduce(wide[:60], method)[1].transform(wide[60:]), latent[60:]
        )
        < 0.2
    )


def test_laplacian_eigenmaps_matches_sklearn_on_same_graph():
    reference = spectral_embedding(build_heat_weights(), n_components=3, random_state=0)
    assert compute_subspace_distance(drkit.reduce(X, "laplacian_eigenmaps", 3)[0], reference) < 1e-6


@pytest.mark.parametrize(
    ("method", "params", "variant", "tolerance"),
    [
        ("lle", {}, "standard", 1e-4),
        # These differ in whether a row belongs to its own neighborhood, or in the row weights.
        ("lle", {"variant": "modified"}, "modified", 0.05),
        ("ltsa", {}, "ltsa", 0.05),
        ("hessian_lle", {}, "hessian", 0.05),
    ],
)
def test_lle_variants_match_sklearn(method, params, variant, tolerance):
    roll = drkit.datasets.swiss_roll(800, noise=0)[0]
    reference = LocallyLinearEmbedding(n_neighbors=10, method=variant, random_state=0)
    scores = drkit.reduce(roll, method, n_neighbors=10, **params)[0]
    assert compute_subspace_distance(scores, reference.fit_transform(roll)) < tolerance


@pytest.mark.parametrize(("alpha", "t"), [(0, 1), (0.5, 3), (1, 2)])
@pytest.mark.parametrize("variant", ["auto", "robust"])
def test_full_diffusion_map_preserves_diffusion_distances(alpha, t, variant):
    rows, n = X[:40], 40
    W = np.exp(-0.2 * cdist(rows, rows, "sqeuclidean")) - (variant == "robust") * np.eye(n)
    W /= np.outer(W.sum(axis=1), W.sum(axis=1)) ** alpha
    transitions = np.linalg.matrix_power(W / W.sum(axis=1, keepdims=True), t)
    # Zero columns only raise the limit on the number of components.
    padded = np.pad(rows, ((0, 0), (0, n)))
    params = {"gamma": 0.2, "alpha": alpha, "t": t, "variant": variant}
    scores = drkit.reduce(padded, "dm", n - 1, n_neighbors=n - 1, **params)[0]
    np.testing.assert_allclose(pdist(scores), pdist(transitions / np.sqrt(W.sum(axis=0) / W.sum())))


def test_diffusion_maps_with_gamma_gives_coifman_lafon_eigenvalues():
    wine = load_wine().data
    wine = (wine - wine.mean(axis=0)) / wine.std(axis=0, ddof=1)
    info = drkit.reduce(wine, "diffusion_maps", gamma=0.16, n_neighbors=len(wine) - 1)[1]
    np.testing.assert_allclose(info.eigenvalues, [0.943, 0.909], atol=5e-4)


def test_diffusion_maps_recorded_parameters_reproduce_default_fit():
    scores, info = drkit.reduce(X, "diffusion_maps")
    np.testing.assert_array_equal(scores, drkit.reduce(X, "diffusion_maps", **info.params)[0])


def test_diffusion_maps_alpha_corrects_nonuniform_sampling():
    uniform = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    angle = uniform + 0.5 * np.sin(uniform)
    circle = np.column_stack([np.cos(angle), np.sin(angle)])
    corrected, uncorrected = (
        drkit.reduce(circle, "dm", alpha=alpha, gamma=50)[0] for alpha in (1, 0)
    )
    assert (
        compute_subspace_distance(corrected, circle)
        < 0.05
        < 0.2
        < compute_subspace_distance(uncorrected, circle)
    )


def test_diffusion_maps_preserves_structure_of_weakly_connected_group():
    iris, species = load_iris(return_X_y=True)
    scores, info = drkit.reduce(iris, "diffusion_maps")
    assert "faint_links" in [note.code for note in info.notes]
    assert scores[species == 0].std(axis=0).min() > 0.1 * scores.std()
    assert trustworthiness(iris[species == 0], scores[species == 0]) > 0.8


@pytest.mark.parametrize("method", ["ltsa", "hessian_lle"])
def test_tangent_methods_give_no_spikes_at_high_intrinsic_dimension(method):
    digits = load_digits().data[:400]
    scores, info = drkit.reduce(digits, method)
    assert info.params["reg"] > 0
    assert np.abs(scores).max() < 6
    assert trustworthiness(digits, scores) > 0.85


def test_auto_n_neighbors_is_smallest_connecting_k():
    rows = np.vstack([X, X[:20] + 10])
    info = drkit.reduce(rows, "lle", n_neighbors="auto")[1]
    assert (info.params["n_neighbors"], info.graph.n_connected_components) == (20, 1)
    assert drkit.reduce(X, "lle", n_neighbors="auto")[1].params["n_neighbors"] == 12


@pytest.mark.parametrize(("n_neighbors", "variant"), [(12, "modified"), (3, "standard")])
def test_lle_auto_variant_is_modified_on_many_rows(monkeypatch, n_neighbors, variant):
    rows = np.random.default_rng(0).normal(size=(60, 4))
    assert drkit.reduce(rows, "lle")[1].params["variant"] == "standard"
    monkeypatch.setattr("drkit_plugins.spectral.lle._MAX_STANDARD_ROWS", 59)
    scores, info = drkit.reduce(rows, "lle", n_neighbors=n_neighbors)
    assert info.params["variant"] == variant
    assert ("variant_changed" in [note.code for note in info.notes]) == (variant == "modified")
    np.testing.assert_array_equal(scores, drkit.reduce(rows, "lle", **info.params)[0])


@pytest.mark.parametrize(("method", "params"), [("ltsa", {}), ("lle", {"variant": "modified"})])
def test_default_n_neighbors_grows_with_components_to_prevent_spikes(method, params):
    rows = np.random.default_rng(0).normal(size=(500, 12)) * 0.8 ** np.arange(12)
    scores, info = drkit.reduce(rows, method, 11, **params)
    spiky, _ = drkit.reduce(rows, method, 11, n_neighbors=12, **params)
    assert info.params["n_neighbors"] == 22
    assert np.abs(scores).max() < 8 < np.abs(spiky).max()


def test_standard_lle_rejects_graph_with_large_separator(monkeypatch):
    monkeypatch.setattr("drkit.numerics.SLOW_SEPARATOR_SIZE", 20)
    rows = np.random.default_rng(0).normal(size=(100, 8))
    with pytest.raises(drkit.InputError, match='variant="modified"'):
        drkit.reduce(rows, "lle", variant="standard")
    assert drkit.reduce(rows, "lle", variant="modified")[1].converged
    assert drkit.reduce(rows, "npe")[1].converged


@pytest.mark.parametrize(
    ("linear", "nonlinear", "params"),
    [
        ("lpp", "laplacian_eigenmaps", {"width": 0.5}),
        ("npe", "lle", {"reg": 0.1}),
        ("npe", "lle", {"variant": "modified"}),
        ("lltsa", "ltsa", {"reg": 0.1}),
    ],
)
def test_linear_form_with_full_rank_features_matches_nonlinear_method(linear, nonlinear, params):
    # With n - 1 principal axes, every centered coordinate is a projection.
    rows = np.random.default_rng(0).normal(size=(30, 40)) * 0.9 ** np.arange(40)
    actual = drkit.reduce(rows, linear, n_principal=29, **params)[1].eigenvalues
    expected = drkit.reduce(rows, nonlinear, **params)[1].eigenvalues
    np.testing.assert_allclose(actual, expected, rtol=1e-6)
