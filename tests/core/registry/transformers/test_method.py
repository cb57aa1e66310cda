"""scikit-learn transformers as methods of reduce, compare, tune and stability."""

import pickle
from importlib.metadata import EntryPoint

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import make_column_transformer
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import NMF, PCA, KernelPCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectFromModel, SelectKBest, f_regression
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.manifold import Isomap, SpectralEmbedding
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import MinMaxScaler, PolynomialFeatures, StandardScaler
from sklearn.random_projection import GaussianRandomProjection

import drkit
from drkit.core.registry.discovery import Registry

RNG = np.random.default_rng(0)
Y = np.arange(60) % 3
X = RNG.normal(size=(60, 12)) + np.eye(3, 12)[Y] * 2
X_NEW = RNG.normal(size=(7, 12))
FAST = {"n_jobs": 1, "cv": 3}

Select = drkit.wrap_transformer(SelectKBest, "select")


class TargetProbe(TransformerMixin, BaseEstimator):
    """Like umap-learn's UMAP, it changes its output if it receives y."""

    def fit(self, X, y=None):
        self.offset_ = 0 if y is None else 100
        return self

    def transform(self, X):
        return X[:, :2] + self.offset_


@pytest.mark.parametrize(
    ("transformer", "is_supervised"),
    [
        (PCA(), False),
        (PCA(0.8, whiten=True), False),
        (KernelPCA(3, kernel="rbf"), False),
        (PolynomialFeatures(), False),  # More columns than rows.
        (make_pipeline(IterativeImputer(Ridge()), PCA(2)), False),
        (SelectKBest(k=4), True),
        (SelectKBest(f_regression, k=4), True),
        (SelectFromModel(LogisticRegression()), True),
        (LinearDiscriminantAnalysis(), True),
        (PLSRegression(3), True),
        (make_pipeline(StandardScaler(), SelectKBest(k=5), PCA(3)), True),
        (make_union(PCA(2), SelectKBest(k=1)), True),
    ],
    ids=lambda value: type(value).__name__,
)
def test_reduce_equals_the_transformer(transformer, is_supervised):
    scores, info = drkit.reduce(X, transformer, y=Y)
    expected = clone(transformer).fit(X, Y)
    np.testing.assert_allclose(scores, expected.transform(X), atol=1e-9)
    np.testing.assert_allclose(info.transform(X_NEW), expected.transform(X_NEW), atol=1e-9)
    assert (info.supervised, info.transform_kind) == (is_supervised, "exact")
    assert not hasattr(transformer, "n_features_in_")
    assert np.array_equal(pickle.loads(pickle.dumps(info)).predict(X_NEW), info.predict(X_NEW))


def test_n_components_and_parameters_reach_the_transformer():
    pipeline = make_pipeline(SelectKBest(), PCA(5))
    scores, info = drkit.reduce(X, pipeline, 2, y=Y, selectkbest__k=4)
    expected = make_pipeline(SelectKBest(k=4), PCA(2)).fit(X, Y)
    np.testing.assert_allclose(scores, expected.transform(X), atol=1e-9)
    np.testing.assert_allclose(info.inverse_transform(scores), expected.inverse_transform(scores))
    assert (info.method, info.params["pca__n_components"]) == ("SelectKBest-PCA", 2)
    assert pipeline[0].k == 10


def test_column_transformer_selects_columns_by_name():
    frame = pd.DataFrame(X).add_prefix("c")
    transformer = make_column_transformer((PCA(2), ["c0", "c1", "c2"]), (StandardScaler(), ["c5"]))
    scores, info = drkit.reduce(frame, transformer)
    np.testing.assert_allclose(scores, transformer.fit_transform(frame), atol=1e-9)
    np.testing.assert_allclose(info.transform(frame.iloc[:, ::-1]), scores, atol=1e-9)
    result = drkit.compare(frame, Y, transformer, measures=[], **FAST)
    assert result.table.cv_score["ColumnTransformer"] > 0.6


def test_unsupervised_steps_never_receive_y():
    for transformer in (
        TargetProbe(),
        make_pipeline(SelectKBest(k=3), TargetProbe()),
        make_union(SelectKBest(k=3), make_pipeline(StandardScaler(), TargetProbe())),
    ):
        scores, info = drkit.reduce(X, transformer, y=Y)
        assert max(scores.max(), info.transform(X_NEW).max()) < 50
    scores, info = drkit.reduce(X, drkit.wrap_transformer(TargetProbe, y="labels"), y=Y)
    assert scores.min() > 50
    assert info.supervised


def test_input_formats_follow_the_tags():
    scores, info = drkit.reduce(sparse.csr_array(X), make_pipeline(TruncatedSVD(3), PCA(2)))
    assert info.preprocessing.sparse
    with_missing = np.where(X > 3, np.nan, X)
    pipeline = make_pipeline(SimpleImputer(), PCA(2))
    scores, _ = drkit.reduce(with_missing, pipeline)
    np.testing.assert_allclose(scores, pipeline.fit_transform(with_missing), atol=1e-9)
    assert drkit.reduce(np.abs(X), NMF(2, tol=0.1), standardize=True)[0].min() >= 0
    scores, info = drkit.reduce(cdist(X, X), Isomap(metric="precomputed"))
    expected = Isomap().fit(X).transform(X_NEW)
    np.testing.assert_allclose(info.transform(cdist(X_NEW, X)), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("transformer", "keywords", "message"),
    [
        (KNeighborsClassifier(), {}, "neither transform nor fit_transform"),
        (LinearDiscriminantAnalysis(), {}, "needs y"),
        (SelectKBest(), {}, "may need y"),
        (StandardScaler(), {"n_components": 2}, "gives 12 columns"),
        (PCA(), {"whitten": True}, "Did you mean 'whiten'"),
        (PCA(40), {}, "PCA failed: n_components=40"),
        (drkit.Reducer(standardize=True), {}, "Pass standardize to the function"),
    ],
)
def test_invalid_use_is_an_input_error(transformer, keywords, message):
    with pytest.raises(drkit.InputError, match=message):
        drkit.reduce(X, transformer, **keywords)


def test_own_estimator_resolves_to_its_method():
    scores, info = drkit.reduce(X, drkit.Reducer("pca", 3, whiten=True))
    assert info.method == "pca"
    np.testing.assert_array_equal(scores, drkit.reduce(X, "pca", 3, whiten=True)[0])


def test_compatible_estimator_keeps_its_conventions():
    transformer = drkit.estimators.KernelPCA(2, kernel="rbf")
    np.testing.assert_allclose(drkit.reduce(X, transformer)[0], transformer.fit_transform(X))


@pytest.mark.parametrize(
    "transformer",
    [PCA(3), LinearDiscriminantAnalysis(), make_pipeline(StandardScaler(), SelectKBest(k=4))],
    ids=lambda value: type(value).__name__,
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_affine_transformer_is_saved_as_a_linear_map(transformer, dtype, tmp_path):
    _, info = drkit.reduce((X + 50).astype(dtype), transformer, y=Y)
    info.save(tmp_path / "model")
    loaded, rows = drkit.load(tmp_path / "model"), (X_NEW + 50).astype(dtype)
    assert isinstance(loaded.map, drkit.LinearMap)
    tolerance = 1e3 * np.finfo(dtype).eps * 50
    np.testing.assert_allclose(loaded.transform(rows), info.transform(rows), atol=tolerance)
    assert np.array_equal(loaded.predict(rows), info.predict(rows))
    assert loaded.score_outliers(rows).shape == info.score_outliers(rows).shape


@pytest.mark.parametrize(
    "transformer",
    [KernelPCA(2, kernel="rbf"), MinMaxScaler(clip=True), SimpleImputer(), Isomap()],
    ids=lambda value: type(value).__name__,
)
def test_other_transformer_says_why_it_cannot_be_saved(transformer, tmp_path):
    with pytest.raises(drkit.DrkitError, match="transform is not an affine function"):
        drkit.reduce(X, transformer)[1].save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_entry_point_can_name_a_wrapped_class(monkeypatch):
    monkeypatch.setattr(EntryPoint, "load", lambda _: Select)
    registry = Registry([EntryPoint("select", "package:Select", "drkit")])
    assert not registry.problems
    assert registry.methods["select"].traits.y == "labels"
    assert drkit.reduce(X, registry.methods["select"](k=3), y=Y)[0].shape == (60, 3)


def test_compare_equals_cross_val_score():
    pipeline = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis())
    folds, model = list(StratifiedKFold(3).split(X, Y)), KNeighborsClassifier()
    result = drkit.compare(X, Y, pipeline, folds, model=model, measures=[], n_jobs=1)
    row = pickle.loads(pickle.dumps(result)).results["StandardScaler-LinearDiscriminantAnalysis"]
    expected = cross_val_score(make_pipeline(pipeline, model), X, Y, cv=folds)
    np.testing.assert_allclose(row.fold_scores, expected)
    assert row.supervised


def test_in_fold_selection_scores_at_chance_on_random_labels():
    noise, labels = np.random.default_rng(1).normal(size=(80, 2000)), np.arange(80) % 2
    leaked = SelectKBest(k=20).fit_transform(noise, labels)
    assert cross_val_score(KNeighborsClassifier(), leaked, labels).mean() > 0.8
    result = drkit.compare(noise, labels, SelectKBest(k=20), measures=[], **FAST)
    assert result.table.cv_score["SelectKBest"] == pytest.approx(0.5, abs=0.13)
    assert result.recommended is None


def test_compare_bounds_only_unset_dimensions_and_reports_interpolation():
    methods = [PCA(), PCA(6), LinearDiscriminantAnalysis(), SpectralEmbedding(n_neighbors=20)]
    result = drkit.compare(X, Y, methods, n_components=4, measures=[], **FAST)
    assert result.table.n_components[:4].to_dict() == {
        "PCA(n_components=4)": 4,
        "PCA(n_components=6)": 6,
        "LinearDiscriminantAnalysis": 2,
        "SpectralEmbedding": 4,
    }
    assert [note.code for note in result.notes] == ["interpolated_test_rows"]
    assert "SpectralEmbedding has no transform" in str(result)


def test_tune_searches_nested_parameters_and_an_unset_dimension():
    pipeline = make_pipeline(SelectKBest(), StandardScaler())
    tuning = drkit.tune(X, Y, pipeline, {"selectkbest__k": [1, 3]}, inner_cv=2, **FAST)
    assert tuning.best_params == {"selectkbest__k": 3}
    assert drkit.reduce(X, tuning.method, tuning.n_components, y=Y)[0].shape == (60, 3)
    assert drkit.tune(X, Y, PCA(), inner_cv=2, **FAST).parameters == ("n_components",)


def test_seeds_are_reproducible_and_stability_varies_a_fixed_one():
    scores = [drkit.reduce(X, GaussianRandomProjection(2), random_state=s)[0] for s in (0, 0, 1)]
    assert np.array_equal(scores[0], scores[1])
    assert not np.allclose(scores[0], scores[2])
    seeded = GaussianRandomProjection(2, random_state=5)
    np.testing.assert_allclose(drkit.reduce(X, seeded)[0], seeded.fit_transform(X))
    assert drkit.stability(X, seeded, n_jobs=1).stable_range is None
    assert drkit.stability(X, PCA(2), n_jobs=1).stable_range is not None
