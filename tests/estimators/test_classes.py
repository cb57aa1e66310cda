"""What every class has: a derived signature, a current stub, and scikit-learn's protocol."""

import inspect
import pickle
import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn import (
    cross_decomposition,
    decomposition,
    discriminant_analysis,
    manifold,
    neighbors,
    random_projection,
)
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import drkit
from drkit import estimators
from drkit.core.registry.catalog import Catalog, Entry
from drkit.estimators.catalog import COMPATIBLE_CLASSES, get_method_names

X, Y = load_iris(return_X_y=True)
ORIGINALS = {
    name: getattr(module, name)
    for module in (
        cross_decomposition,
        decomposition,
        discriminant_analysis,
        manifold,
        neighbors,
        random_projection,
    )
    for name in COMPATIBLE_CLASSES
    if name in module.__all__
}
CHECKED = [estimators.PCA(), estimators.LinearDiscriminantAnalysis(), estimators.SRDA()]


def list_expected_failures(estimator):
    if not isinstance(estimator, estimators.SRDA):
        return {}
    reason = "alpha is selected on held-out rows, where copies of a row would validate each other."
    return {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}


@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
@estimator_checks.parametrize_with_checks(
    [*CHECKED, estimators.LocallyLinearEmbedding()], expected_failed_checks=list_expected_failures
)
def test_classes_pass_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore::drkit.DrkitWarning")
@pytest.mark.parametrize("estimator", [*CHECKED, drkit.Reducer()], ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_set_output_transform_pandas,
    ],
)
def test_feature_names_pass_scikit_learn_checks(estimator, check):
    check(type(estimator).__name__, estimator)


def test_stub_is_current():
    generator = runpy.run_path(str(Path(__file__).parents[2] / "docs/generate/estimator_stub.py"))
    actual = generator["STUB_PATH"].read_text("utf-8")
    assert actual == generator["render_stub"](), "run docs/generate/estimator_stub.py"


def test_every_method_has_a_class_with_its_fields():
    assert sorted(get_method_names().values()) == sorted(drkit.methods())
    for name, method_name in get_method_names().items():
        estimator = getattr(estimators, name)()
        assert type(pickle.loads(pickle.dumps(clone(estimator)))) is type(estimator)
        assert method_name in estimator.method_names
        if name not in COMPATIBLE_CLASSES:
            assert estimator.get_params().items() >= dict(drkit.methods()[method_name]()).items()


@pytest.mark.parametrize("name", ORIGINALS)
def test_signature_accepts_all_keywords_and_defaults_of_original(name):
    original, estimator_class = ORIGINALS[name], COMPATIBLE_CLASSES[name]
    estimator_class(**original().get_params())._resolve_method()
    expected, actual = (
        [p.name for p in inspect.signature(c).parameters.values() if p.kind is not p.KEYWORD_ONLY]
        for c in (original, estimator_class)
    )
    assert actual == expected[: len(actual)]
    assert original().n_components == estimator_class().n_components


def test_docstring_describes_fields():
    field = drkit.methods()["srda"].model_fields["whiten"]
    assert f"whiten : bool, default True\n    {field.description}" in estimators.SRDA.__doc__


def test_derived_class_equals_reduce_and_exposes_diagnostics():
    model = estimators.DiffusionMaps(3, n_neighbors=60, standardize=True)
    with pytest.raises(NotFittedError):
        _ = model.eigenvalues_
    scores, info = drkit.reduce(X, "diffusion_maps", 3, n_neighbors=60, standardize=True)
    np.testing.assert_array_equal(model.fit(X).embedding_, scores)
    np.testing.assert_array_equal(model.eigenvalues_, info.eigenvalues)
    assert "eigenvalues_" in dir(model)
    assert not hasattr(model, "components_")
    assert repr(model) == "DiffusionMaps(n_components=3, n_neighbors=60, standardize=True)"


def test_mapping_is_one_new_row():
    frame = load_iris(as_frame=True).data
    pca = estimators.PCA(2).fit(frame)
    np.testing.assert_allclose(pca.transform(dict(frame.iloc[7])), pca.transform(frame)[7:8])


def test_fitted_attribute_cannot_be_replaced():
    pca = estimators.PCA().fit(X)
    with pytest.raises(AttributeError, match="components_ is read-only"):
        pca.components_ = -pca.components_


class PCA(drkit.Method):
    """A third-party method whose class name is taken."""

    name = "first_columns"
    factor: float

    def fit(self, task):
        return drkit.Fit(self.factor * task.X[:, : task.n_components], {"factor": self.factor})


def test_third_party_method_gets_a_class(monkeypatch):
    methods = Catalog("method", [Entry(PCA, "acme-tools", "family")], [])
    for module in (estimators.catalog, estimators.base):
        monkeypatch.setattr(module, "get_registry", lambda: SimpleNamespace(methods=methods))
    monkeypatch.setattr(estimators.catalog, "get_method_names", get_method_names.__wrapped__)
    model = estimators.AcmeToolsFirstColumns(3, factor=2.0)
    np.testing.assert_allclose(model.fit_transform(X), 2 * X[:, :3])
    assert model.factor_ == 2
    assert estimators.PCA is COMPATIBLE_CLASSES["PCA"]
    with pytest.raises(TypeError, match="factor"):
        estimators.AcmeToolsFirstColumns()


def test_discriminant_is_classifier_and_transformer():
    model = estimators.SRDA(rule="centroid").fit(X, Y)
    assert is_classifier(model)
    assert model.transform(X).shape == (150, 2)
    np.testing.assert_array_equal(model.predict(X), model.info_.predict(X, "centroid"))


def test_classifier_takes_labels_of_table():
    lda = estimators.LinearDiscriminantAnalysis().fit(drkit.Table(X, y=Y), None)
    assert lda.score(X, Y) == 0.98


def test_closed_form_counts_as_one_iteration():
    assert estimators.PPCA().fit(X).n_iter_ == 1


def test_grid_search_refits_converted_model():
    pipeline = make_pipeline(estimators.PCA(), estimators.LinearDiscriminantAnalysis())
    search = GridSearchCV(pipeline, {"pca__n_components": [1, 4]}, error_score="raise").fit(X, Y)
    assert search.best_params_ == {"pca__n_components": 4}
    pca = estimators.PCA().fit(np.hstack([X, X]))
    assert pca.set_params(n_components=1).fit(X).transform(X).shape == (150, 1)


def test_subclass_with_own_constructor_works():
    class WhitenedPCA(estimators.PCA):
        def __init__(self, count=2):
            super().__init__(count, whiten=True)
            self.count = count

    scores = clone(WhitenedPCA(3)).fit_transform(X)
    np.testing.assert_allclose(scores.std(axis=0, ddof=1), np.ones(3))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (estimators.NMF(beta_loss="kullback-leibler"), "NMF does not implement beta_loss='kull"),
        (estimators.UMAP(set_op_mix_ratio=0.25), "set_op_mix_ratio=0.25; it supports 1.0"),
        (estimators.UMAP(precomputed_knn=(X, X, None)), "does not implement precomputed_knn"),
        (estimators.UMAP(metric="unknown"), "metric='unknown' is not valid"),
        (estimators.FastICA(w_init=np.eye(4)), "does not implement w_init"),
        (estimators.Isomap(radius=1.0), "does not implement radius"),
        (estimators.PCA(5), "n_components=5: the shape of X allows at most 4"),
        (estimators.PCA(0), "n_components"),
        (estimators.LinearDiscriminantAnalysis(n_components=3), "which is 2"),
    ],
)
def test_unsupported_value_is_rejected_by_fit(estimator, message):
    with pytest.raises(drkit.InputError, match=message):
        estimator.fit(X, Y)


def test_unknown_names_are_rejected():
    with pytest.raises(TypeError, match=r"PCA.*unexpected keyword argument 'withen'"):
        estimators.PCA(withen=True)
    with pytest.raises(ValueError, match="Invalid parameter 'withen'"):
        estimators.PCA().set_params(withen=True)
    with pytest.raises(ImportError):
        from drkit.estimators import Unknown  # noqa: F401
