"""A script gives the same results with a class of drkit as with the original."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.linalg import subspace_angles
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist, pdist
from sklearn import (
    cross_decomposition,
    decomposition,
    discriminant_analysis,
    manifold,
    neighbors,
    random_projection,
)
from sklearn.datasets import load_digits, load_iris, load_wine, make_s_curve
from sklearn.preprocessing import scale

from drkit import estimators

pytestmark = pytest.mark.filterwarnings("ignore")

DIGITS, DIGIT_LABELS = (array[:300] for array in load_digits(return_X_y=True))
RAW_WINE, WINE_LABELS = load_wine(return_X_y=True)
WINE = scale(RAW_WINE)
S_CURVE = make_s_curve(400, random_state=0)[0]
MODULES = (
    cross_decomposition,
    decomposition,
    discriminant_analysis,
    manifold,
    neighbors,
    random_projection,
)


def fit_both(name, X, y=None, **params):
    """Return the estimators and the scores: drkit's first, then the original's."""
    original = next(getattr(module, name) for module in MODULES if hasattr(module, name))(**params)
    estimator = getattr(estimators, name)(**params)
    return estimator, original, estimator.fit_transform(X, y), original.fit_transform(X, y)


def assert_close(actual, expected, tolerance=1e-6):
    actual, expected = (a.toarray() if sparse.issparse(a) else a for a in (actual, expected))
    assert np.shape(actual) == np.shape(expected)
    np.testing.assert_allclose(actual, expected, atol=tolerance * np.abs(expected).max() + 1e-12)


def assert_attributes_close(estimator, original, names, tolerance=1e-6):
    for name in names.split():
        assert_close(getattr(estimator, name), getattr(original, name), tolerance)


def align_signs(scores, expected):
    return scores * np.sign((scores * expected).sum(axis=0))


@pytest.mark.parametrize(
    "params",
    [{}, {"n_components": 3, "whiten": True}, {"n_components": 0.9}, {"n_components": "mle"}],
    ids=str,
)
def test_pca(params):
    pca, original, scores, expected = fit_both("PCA", WINE + 5, svd_solver="full", **params)
    assert_close(scores, expected)
    names = "components_ explained_variance_ explained_variance_ratio_ singular_values_ mean_"
    assert_attributes_close(pca, original, f"{names} noise_variance_ n_components_ n_samples_")
    assert_close(pca.transform(WINE), original.transform(WINE))
    assert_close(pca.inverse_transform(scores), original.inverse_transform(scores))
    assert_close(pca.score_samples(WINE), original.score_samples(WINE))
    assert_close(pca.get_covariance(), original.get_covariance())
    assert list(pca.get_feature_names_out()) == list(original.get_feature_names_out())


@pytest.mark.parametrize("X", [DIGITS, DIGITS[:20]], ids=["constant columns", "wide"])
def test_pca_completes_components_beyond_rank(X):
    pca, original, scores, expected = fit_both("PCA", X)
    assert pca.info_.n_components < pca.n_components_ == min(X.shape)
    assert_close(scores, expected)
    assert_attributes_close(pca, original, "explained_variance_ratio_ singular_values_")
    assert_close(pca.components_ @ pca.components_.T, np.eye(min(X.shape)))
    assert_close(pca.transform(X + 1), (X + 1 - pca.mean_) @ pca.components_.T)
    assert_close(pca.inverse_transform(scores), X)


def test_incremental_pca():
    pca, original = estimators.IncrementalPCA(), decomposition.IncrementalPCA()
    for batch in np.array_split(RAW_WINE, 3):
        pca.partial_fit(batch)
        original.partial_fit(batch)
    assert_attributes_close(pca, original, "components_ explained_variance_ mean_ n_samples_seen_")
    assert_close(pca.transform(RAW_WINE), original.transform(RAW_WINE))


def test_truncated_svd():
    X = sparse.csr_matrix(DIGITS)
    svd, original, scores, expected = fit_both("TruncatedSVD", X, algorithm="arpack")
    assert_close(scores, expected)
    names = "components_ explained_variance_ explained_variance_ratio_ singular_values_"
    assert_attributes_close(svd, original, names)


@pytest.mark.parametrize(
    "params",
    [
        {},
        {"n_components": 15},
        {"n_components": 2, "kernel": "poly"},
        {"n_components": 3, "kernel": "rbf", "fit_inverse_transform": True, "alpha": 0.1},
    ],
    ids=str,
)
def test_kernel_pca(params):
    kpca, original, scores, expected = fit_both("KernelPCA", WINE, **params)
    assert_close(scores, expected)
    assert_attributes_close(kpca, original, "eigenvalues_ gamma_")
    assert_close(kpca.eigenvectors_[:, :2], original.eigenvectors_[:, :2])
    assert_close(kpca.transform(WINE + 0.1), original.transform(WINE + 0.1))
    if kpca.fit_inverse_transform:
        assert_close(kpca.inverse_transform(scores), original.inverse_transform(scores))


@pytest.mark.parametrize("rotation", [None, "varimax", "quartimax"])
def test_factor_analysis(rotation):
    X = (WINE + 1) * np.linspace(1, 2, 13)
    params = {"n_components": 2, "rotation": rotation, "tol": 1e-9}
    model, original, scores, expected = fit_both("FactorAnalysis", X, **params)
    assert_close(scores, expected, 1e-3)
    assert_attributes_close(model, original, "components_ noise_variance_ mean_", 1e-3)
    assert_close(model.loglike_[-1], original.loglike_[-1])
    assert_close(model.score(X), original.score(X))


@pytest.mark.parametrize("whiten", ["unit-variance", "arbitrary-variance"])
def test_fast_ica(whiten):
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(1000, 3)) @ rng.normal(size=(3, 3))
    ica, original, scores, expected = fit_both("FastICA", X, whiten=whiten, random_state=0)
    permutation = np.round(np.corrcoef(scores.T, expected.T)[:3, 3:])
    assert_close(scores @ permutation, expected, 0.01)
    assert_close(ica.mixing_ @ permutation, original.mixing_, 0.01)
    assert_close((X - ica.mean_) @ ica.components_.T, scores)


def test_nmf():
    nmf, original, scores, _ = fit_both("NMF", DIGITS[:100], n_components=4, init="nndsvda")
    assert nmf.reconstruction_err_ <= 1.001 * original.reconstruction_err_
    assert_close(np.linalg.norm(DIGITS[:100] - scores @ nmf.components_), nmf.reconstruction_err_)


def test_sparse_pca():
    model, original, scores, expected = fit_both("SparsePCA", WINE, n_components=2, alpha=2)
    permutation = np.round(model.components_ @ original.components_.T)
    assert_close(permutation.T @ model.components_, original.components_, 0.01)
    assert_close(scores @ permutation, expected, 0.01)
    assert_close(model.inverse_transform(scores), scores @ model.components_ + model.mean_)


def test_sparse_pca_with_a_penalty_that_zeroes_every_component():
    model, original, scores, expected = fit_both("SparsePCA", WINE + 1, n_components=3, alpha=100)
    assert_close(scores, expected)
    assert_close(model.transform(WINE), original.transform(WINE))
    assert_attributes_close(model, original, "components_ mean_")
    assert "zero_components" in [note.code for note in model.info_.notes]


@pytest.mark.parametrize("is_scaled", [True, False])
@pytest.mark.parametrize(
    ("name", "targets"), [("PLSRegression", 8), ("PLSRegression", [8, 9, 10]), ("CCA", [8, 9, 10])]
)
def test_cross_decomposition(name, targets, is_scaled):
    X, y = RAW_WINE[:, :8], RAW_WINE[:, targets]
    model, original, scores, expected = fit_both(name, X, y, scale=is_scaled, tol=1e-20)
    assert_close(scores, expected)
    assert_close(model.transform(X[:5], y[:5]), original.transform(X[:5], y[:5]))
    assert_close(model.predict(X), original.predict(X))
    assert_close(*(np.hstack(m.inverse_transform(*scores)) for m in (model, original)))
    names = "x_weights_ y_weights_ x_loadings_ y_loadings_ x_rotations_ y_rotations_"
    assert_attributes_close(model, original, f"{names} coef_ intercept_")
    if name == "PLSRegression":
        assert_attributes_close(model, original, "x_scores_ y_scores_")


@pytest.mark.parametrize("name", ["GaussianRandomProjection", "SparseRandomProjection"])
def test_random_projection(name):
    X = sparse.random_array((300, 400), density=0.2, format="csr", rng=0)
    model, original, scores, expected = fit_both(name, X, eps=0.5, random_state=0)
    assert scores.shape == expected.shape == (300, 273)
    assert sparse.issparse(scores) == sparse.issparse(expected)
    assert_close(scores, X @ model.components_.T)
    assert_close(*((sparse.csr_array(m.components_) ** 2).sum() for m in (model, original)), 0.1)
    assert_close(model.transform(model.inverse_transform(scores)), scores)
    with pytest.raises(ValueError, match=r"eps=0\.1 needs 4,888 components"):
        getattr(estimators, name)().fit(X)


def test_neighborhood_components_analysis():
    name = "NeighborhoodComponentsAnalysis"
    nca, _, *results = fit_both(name, WINE + 3, WINE_LABELS, n_components=2)
    assert_close(results[0], (WINE + 3) @ nca.components_.T)
    classifier = neighbors.KNeighborsClassifier(3)
    accuracy, expected = (classifier.fit(Z, WINE_LABELS).score(Z, WINE_LABELS) for Z in results)
    assert accuracy >= expected - 0.02


@pytest.mark.parametrize(
    ("X", "y", "params"),
    [
        (RAW_WINE, WINE_LABELS, {"n_components": 1, "store_covariance": True}),
        (RAW_WINE, WINE_LABELS, {"priors": np.array([0.2, 0.3, 0.5]), "store_covariance": True}),
        (RAW_WINE, np.where(WINE_LABELS, "a", "b"), {}),
        (DIGITS, DIGIT_LABELS, {}),
        (DIGITS[:40], DIGIT_LABELS[:40], {}),
    ],
    ids=["one axis", "priors", "two classes", "constant columns", "wide"],
)
def test_linear_discriminant_analysis(X, y, params):
    lda, original, scores, expected = fit_both("LinearDiscriminantAnalysis", X, y, **params)
    assert_close(align_signs(scores, expected), expected)
    names = "coef_ intercept_ means_ priors_ xbar_ explained_variance_ratio_"
    assert_attributes_close(lda, original, names + " covariance_" * lda.store_covariance)
    new = X + 0.1
    assert_close(lda.transform(new), (new - lda.xbar_) @ lda.scalings_[:, : scores.shape[1]])
    assert_close(lda.decision_function(new), original.decision_function(new))
    assert_close(lda.predict_proba(new), original.predict_proba(new))
    assert list(lda.predict(new)) == list(original.predict(new))


@pytest.mark.parametrize("params", [{}, {"solver": "eigen", "shrinkage": 0.3}], ids=str)
def test_linear_discriminant_analysis_skips_unlabeled_rows(params):
    is_labeled = np.arange(len(WINE)) % 3 > 0
    lda = estimators.LinearDiscriminantAnalysis(**params)
    scores = lda.fit_transform(WINE, np.where(is_labeled, WINE_LABELS, np.nan))
    original = discriminant_analysis.LinearDiscriminantAnalysis(**params)
    original.fit(WINE[is_labeled], WINE_LABELS[is_labeled])
    assert_close(lda.predict_proba(WINE), original.predict_proba(WINE))
    assert_close(scores, lda.transform(WINE))


@pytest.mark.parametrize("shrinkage", [None, 0.3, 1.0])
def test_linear_discriminant_analysis_with_eigen_solver(shrinkage):
    params = {"solver": "eigen", "shrinkage": shrinkage}
    lda, original, scores, expected = fit_both(
        "LinearDiscriminantAnalysis", RAW_WINE, WINE_LABELS, **params
    )
    assert_close(lda.predict_proba(RAW_WINE), original.predict_proba(RAW_WINE), 1e-4)
    assert_close(lda.covariance_, original.covariance_, 1e-4)
    if shrinkage is None:
        assert_close(align_signs(scores, expected), expected)


@pytest.mark.parametrize("params", [{"n_neighbors": 10}, {"p": 1}], ids=str)
def test_isomap(params):
    isomap, original, scores, expected = fit_both("Isomap", WINE, **params)
    assert_close(scores, expected)
    assert_attributes_close(isomap, original, "embedding_ dist_matrix_")
    # The rows that would shorten a path differ: drkit allows no shortcut through a new row.
    assert np.median(abs(isomap.transform(WINE + 0.1) - original.transform(WINE + 0.1))) < 1e-6
    assert_close(isomap.reconstruction_error(), original.reconstruction_error())


def test_isomap_distances_include_duplicate_rows():
    order = np.r_[0, 1, 0, 2:100]
    expected = estimators.Isomap().fit(WINE[:100]).dist_matrix_[np.ix_(order, order)]
    assert_close(estimators.Isomap().fit(WINE[order]).dist_matrix_, expected)


@pytest.mark.parametrize("method", ["standard", "modified", "hessian", "ltsa"])
def test_locally_linear_embedding(method):
    params = {"n_neighbors": 10, "method": method, "eigen_solver": "dense"}
    lle, original, scores, expected = fit_both("LocallyLinearEmbedding", S_CURVE, **params)
    assert_close(np.linalg.norm(scores, axis=0), np.ones(2))
    assert_close(lle.transform(S_CURVE), scores)
    if method == "standard":
        assert_close(align_signs(scores, expected), expected, 1e-4)
        assert_close(lle.reconstruction_error_, original.reconstruction_error_, 1e-4)
    assert subspace_angles(scores, expected).max() < 0.05


@pytest.mark.parametrize(
    ("X", "params"),
    [
        (WINE, {}),
        (WINE, {"n_neighbors": 10}),
        (WINE, {"affinity": "rbf"}),
        (np.exp(-cdist(WINE, WINE)), {"affinity": "precomputed"}),
    ],
)
def test_spectral_embedding(X, params):
    model, original, scores, expected = fit_both("SpectralEmbedding", X, **params)
    assert_close(scores, expected, 1e-5)
    assert_attributes_close(model, original, "embedding_ affinity_matrix_", 1e-5)
    if "affinity" in params:
        with pytest.raises(ValueError, match="transform needs affinity='nearest_neighbors'"):
            model.transform(X)


def test_classical_mds():
    mds, original, *_ = fit_both("ClassicalMDS", WINE, metric="cityblock")
    assert_attributes_close(mds, original, "embedding_ eigenvalues_")


@pytest.mark.parametrize(
    "params", [{}, {"normalized_stress": True}, {"metric_mds": False}], ids=str
)
def test_mds(params):
    distances = cdist(WINE[::4], WINE[::4])
    mds, original, scores, expected = fit_both("MDS", distances, metric="precomputed", **params)
    assert_close(mds.stress_, original.stress_, 0.02)
    assert procrustes(scores, expected)[2] < 0.02
    assert_close(pdist(scores).mean(), pdist(expected).mean(), 0.01)


def test_tsne():
    X = DIGITS[:60]
    tsne, original, scores, expected = fit_both(
        "TSNE", X, perplexity=15, method="exact", max_iter=300, verbose=0
    )
    assert tsne.embedding_ is scores
    assert tsne.kl_divergence_ < 1.1 * original.kl_divergence_
    assert manifold.trustworthiness(X, scores) > manifold.trustworthiness(X, expected) - 0.01


def test_attributes_are_in_original_units_after_standardize():
    frame = pd.DataFrame(*load_iris(return_X_y=True)[:1], columns=list("abcd"))
    labels = load_iris().target
    assert_close(estimators.PCA(standardize=True).fit(frame).mean_, frame.mean().to_numpy())
    lda = estimators.LinearDiscriminantAnalysis(standardize=True).fit(frame, labels)
    original = discriminant_analysis.LinearDiscriminantAnalysis().fit(frame, labels)
    assert_attributes_close(lda, original, "coef_ intercept_ means_ xbar_")
    assert_close(lda.predict_proba(frame[list("dcba")]), original.predict_proba(frame))
