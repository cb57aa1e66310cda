import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import linalg
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.decomposition import PCA, FactorAnalysis
from sklearn.manifold._locally_linear import barycenter_kneighbors_graph

import drkit
from drkit_plugins.latent.cfa import CFA
from drkit_plugins.latent.mixture import Mixture, MixtureMap, temper_responsibilities
from drkit_plugins.latent.solvers.coordinated_em import VariationalPosterior, run_e_step, run_m_step
from drkit_plugins.latent.solvers.mixture_ppca import fit_mixture

CHART_METHODS = ["llc", "manifold_charting", "cfa"]
SEEDS = st.integers(0, 2**31)


def make_mixture(rng, n_charts=3, n_factors=2, n_features=4):
    return Mixture(
        rng.dirichlet(np.full(n_charts, 5)),
        rng.normal(size=(n_charts, n_features)),
        rng.normal(size=(n_charts, n_factors, n_features)),
        rng.uniform(0.1, 1, (n_charts, n_features)),
    )


def fit_2d_mixture(X, n_charts, tol=1e-3):
    task = drkit.Task(method=CFA(), X=X, requested_components=2, rng=np.random.default_rng(0))
    return fit_mixture(task, X, drkit.knn_graph(X, 10), n_charts, tol, max_iter=500)


def compute_min_r2(scores, coordinates):
    """Return the lowest R^2 of a true coordinate, as an affine function of the scores."""
    design = np.column_stack([scores, np.ones(len(scores))])
    residuals = coordinates - design @ np.linalg.lstsq(design, coordinates)[0]
    return (1 - residuals.var(axis=0) / coordinates.var(axis=0)).min()


def fit_charts(method):
    """Return a small fit, its projected rows, and their responsibilities and local coordinates."""
    X = drkit.datasets.twin_peaks(200).X
    scores, info = drkit.reduce(X, method, n_charts=5)
    projection, charts = info.map.steps
    rows = projection.transform(X)
    log_joint, factors = charts.infer_factors(rows)
    responsibilities = temper_responsibilities(
        log_joint, charts.adjacent[:, log_joint.argmax(axis=0)], charts.overlap
    )
    local = np.concatenate([factors, np.ones_like(factors[:, :1])], axis=1)
    return scores, info, rows, responsibilities, local


def assert_lowest_solutions(scores, info, cost, U):
    """Assert that the scores are the lowest non-constant solutions of cost v = t U'U v."""
    values, vectors = linalg.eigh(cost, U.T @ U)
    np.testing.assert_allclose(info.eigenvalues, values[1:3], rtol=1e-4)
    np.testing.assert_allclose(abs(scores), abs(U @ vectors[:, 1:3]) * len(U) ** 0.5, atol=1e-4)


@given(SEEDS)
def test_inference_matches_dense_gaussians(seed):
    rng = np.random.default_rng(seed)
    mixture, X = make_mixture(rng), rng.normal(size=(7, 4))
    log_joint, factors = mixture.infer_factors(X)
    for c, (mean, loadings) in enumerate(zip(mixture.means, mixture.loadings, strict=True)):
        covariance = loadings.T @ loadings + np.diag(mixture.noise[c])
        expected = np.log(mixture.weights[c]) + multivariate_normal(mean, covariance).logpdf(X)
        np.testing.assert_allclose(log_joint[c], expected)
        np.testing.assert_allclose(factors[c], loadings @ np.linalg.solve(covariance, (X - mean).T))


@given(SEEDS, st.integers(1, 8))
def test_tempering_spreads_each_row_over_overlap_allowed_charts(seed, overlap):
    rng = np.random.default_rng(seed)
    log_joint, is_allowed = rng.normal(0, 100, (6, 9)), rng.random((6, 9)) < 0.7
    is_allowed[0] = True
    responsibilities = temper_responsibilities(log_joint, is_allowed, overlap)
    np.testing.assert_allclose(responsibilities.sum(axis=0), 1)
    assert (responsibilities[~is_allowed] < 1e-15).all()
    is_substantial = responsibilities > 0.13 * responsibilities.max(axis=0)
    assert (is_substantial.sum(axis=0) >= np.minimum(overlap, is_allowed.sum(axis=0))).all()


def test_one_chart_is_probabilistic_pca():
    X = np.random.default_rng(0).normal(size=(2000, 5)) * [3, 2, 1, 0.8, 0.6]
    assert -fit_2d_mixture(X, 1).losses[-1] == pytest.approx(PCA(2).fit(X).score(X), abs=1e-5)


def test_em_loss_is_monotonic():
    losses = fit_2d_mixture(drkit.datasets.swiss_roll(600).X, 12, tol=1e-5).losses
    assert len(losses) > 5
    assert (np.diff(losses) <= 1e-10).all()


def test_llc_minimizes_lle_cost_over_charts():
    scores, info, rows, responsibilities, local = fit_charts("llc")
    U = (local * responsibilities[:, None]).reshape(-1, len(rows)).T
    residuals = U - barycenter_kneighbors_graph(rows, 12, reg=1e-3) @ U
    assert_lowest_solutions(scores, info, residuals.T @ residuals, U)


def test_charting_minimizes_pairwise_chart_disagreement():
    scores, info, rows, responsibilities, local = fit_charts("ManifoldChart")
    cost = np.zeros((15, 15))
    for a, b in zip(*np.triu_indices(5, 1), strict=True):
        differences = np.zeros(local.shape)
        differences[a], differences[b] = local[a], -local[b]
        differences = differences.reshape(15, -1)
        cost += (differences * responsibilities[a] * responsibilities[b]) @ differences.T
    assert_lowest_solutions(
        scores, info, cost, (local * responsibilities[:, None]).reshape(-1, len(rows)).T
    )


def test_cfa_objective_equals_expected_log_joint_plus_entropy():
    rng = np.random.default_rng(0)
    X, centers, frames = (
        rng.normal(size=(6, 4)),
        rng.normal(size=(3, 2)),
        rng.normal(size=(3, 2, 2)),
    )
    model = MixtureMap.from_mixture(make_mixture(rng), centers, frames, np.ones((3, 3), bool))
    initial = VariationalPosterior(rng.dirichlet(np.ones(3), 6).T, None, None)
    posterior, loss = run_e_step(X, model, initial, np.ones((3, 6), bool), is_clamped=False)
    bounds = np.empty((3, 6))
    for c, n in np.ndindex(3, 6):
        # Under chart c, g and x are jointly Gaussian.
        mixing = np.vstack([frames[c], model.loadings[c].T])
        covariance = mixing @ mixing.T + np.diag([0, 0, *model.noise[c]])
        joint = multivariate_normal([*centers[c], *model.means[c]], covariance)
        bounds[c, n] = (
            np.log(model.weights[c])
            + joint.logpdf([*posterior.positions[:, n], *X[n]])
            - 0.5 * np.vdot(np.linalg.inv(covariance)[:2, :2], posterior.covariances[n])
            + multivariate_normal(cov=posterior.covariances[n]).entropy()
        )
    assert -loss == pytest.approx(logsumexp(bounds, axis=0).mean())
    np.testing.assert_allclose(
        posterior.responsibilities, np.exp(bounds - logsumexp(bounds, axis=0)), atol=1e-9
    )


def test_cfa_em_step_matches_explicit_updates():
    """Chart c draws g ~ N(kappa, S), and then x ~ N(mu + L (g - kappa), diag(psi))."""
    rng = np.random.default_rng(0)
    X, G, factors = rng.normal(size=(40, 4)), rng.normal(size=(40, 2)), rng.normal(size=(40, 2, 2))
    posterior = VariationalPosterior(
        rng.dirichlet(np.ones(3), 40).T, G.T, factors @ factors.mT / 10
    )
    model = run_m_step(X, fit_2d_mixture(X, 1), posterior)
    updated, _ = run_e_step(X, model, posterior, np.ones((3, 40), bool), is_clamped=False)
    precisions, weighted_means = np.zeros((40, 2, 2)), np.zeros((40, 2))
    for c, q in enumerate(posterior.responsibilities):
        w = q / q.sum()
        kappa, mu, covariance = w @ G, w @ X, np.tensordot(w, posterior.covariances, 1)
        g, x = G - kappa, X - mu
        S = (g.T * w) @ g + covariance
        L = (x.T * w) @ g @ np.linalg.inv(S)
        psi = w @ (x - g @ L.T) ** 2 + np.diag(L @ covariance @ L.T)
        assert model.weights[c] == pytest.approx(q.mean())
        np.testing.assert_allclose([*model.centres[c], *model.means[c]], [*kappa, *mu])
        np.testing.assert_allclose(model.frames[c] @ model.frames[c].T, S)
        np.testing.assert_allclose(model.loadings[c].T, L @ model.frames[c])
        np.testing.assert_allclose(model.noise[c], psi)
        V = np.linalg.inv(S) + (L.T / psi) @ L
        precisions += q[:, None, None] * V
        weighted_means += q[:, None] * (kappa @ V + (x / psi) @ L)
    np.testing.assert_allclose(updated.covariances, np.linalg.inv(precisions))
    np.testing.assert_allclose(
        np.einsum("nij,jn->ni", precisions, updated.positions), weighted_means
    )


def test_cfa_loss_is_monotonic():
    losses = drkit.reduce(drkit.datasets.twin_peaks(400).X, "cfa")[1].loss_history
    assert len(losses) > 5
    assert (np.diff(losses) <= 1e-10).all()


def test_cfa_with_one_chart_is_factor_analysis():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2)) @ rng.normal(size=(2, 8)) + rng.normal(size=(300, 8))
    fit = fit_2d_mixture(X, 1)
    posterior = VariationalPosterior(np.ones((1, 300)), X.T[:2], np.tile(np.eye(2), (300, 1, 1)))
    for _ in range(300):
        posterior, loss = run_e_step(
            X, run_m_step(X, fit, posterior), posterior, np.ones((1, 300), bool), False
        )
    reference = FactorAnalysis(2, tol=1e-6, svd_method="lapack").fit(X)
    assert -loss == pytest.approx(reference.score(X), abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", CHART_METHODS)
def test_charts_unroll_transform_and_invert_swiss_roll(method, seed):
    roll = drkit.datasets.swiss_roll(2000, random_state=seed)
    scores, info = drkit.reduce(roll.X[:1500], method, random_state=seed)
    new_scores = info.transform(roll.X[1500:])
    assert compute_min_r2(np.vstack([scores, new_scores]), roll.coordinates) > 0.97
    assert (
        np.median(np.linalg.norm(info.inverse_transform(new_scores) - roll.X[1500:], axis=1)) < 0.5
    )


@pytest.mark.parametrize("method", CHART_METHODS)
def test_connected_components_are_unrolled_without_overlap(method):
    roll = drkit.datasets.broken_swiss_roll(1500)
    scores, info = drkit.reduce(roll.X, method)
    is_first = info.graph.piece_of_row == 0
    for mask in (is_first, ~is_first):
        assert compute_min_r2(scores[mask], roll.coordinates[mask]) > 0.9
    low, high = sorted(
        (scores[is_first], scores[~is_first]), key=lambda part: part.min(axis=0).sum()
    )
    assert (low.max(axis=0) < high.min(axis=0)).any()


@pytest.mark.parametrize("method", CHART_METHODS)
def test_connected_components_smaller_than_n_components_keep_full_rank(method):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 8)) + 100 * rng.normal(size=(15, 8)).repeat(4, axis=0)
    scores, _ = drkit.reduce(X, method, 5, n_neighbors=3)
    components = scores.reshape(15, 4, 5)
    assert (np.linalg.matrix_rank(components[:, 1:] - components[:, :1], rtol=1e-3) == 3).all()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("method", CHART_METHODS[:2])
def test_no_digit_class_dominates_an_axis(method, seed):
    X, y = load_digits(return_X_y=True)
    scores, _ = drkit.reduce(X, method, random_state=seed)
    min_variance = min(np.linalg.eigvalsh(np.cov(scores[y != digit].T))[0] for digit in range(10))
    assert min_variance**0.5 > 0.5


@pytest.mark.parametrize("seed", range(2))
def test_llc_axes_are_not_dominated_by_few_rows(seed):
    scores, _ = drkit.reduce(load_breast_cancer().data, "llc", standardize=True, random_state=seed)
    interdecile_range = np.subtract(*np.quantile(scores, [0.9, 0.1], axis=0))
    assert (interdecile_range > 0.15 * np.ptp(scores, axis=0)).all()


@pytest.mark.parametrize("method", CHART_METHODS)
def test_sampled_em_unrolls_all_rows(method):
    roll = drkit.datasets.swiss_roll(6000)
    assert len(fit_2d_mixture(roll.X, 30, tol=1).sample) < 3000
    scores, info = drkit.reduce(roll.X, method, n_charts=30)
    assert compute_min_r2(scores, roll.coordinates) > 0.95
    assert np.median(np.linalg.norm(info.inverse_transform(scores) - roll.X, axis=1)) < 1


@pytest.mark.parametrize("method", CHART_METHODS)
def test_outliers_create_no_shortcuts(method):
    roll = drkit.datasets.swiss_roll(1000)
    X = np.vstack([roll.X, np.random.default_rng(0).normal(0, 60, (5, 3))])
    assert compute_min_r2(drkit.reduce(X, method)[0][:1000], roll.coordinates) > 0.97


def test_too_many_charts_are_rejected():
    with pytest.raises(drkit.InputError, match=r"n_charts=50.*at most 16"):
        drkit.reduce(drkit.datasets.swiss_roll(100).X, "llc", n_charts=50)
